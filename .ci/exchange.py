"""Checks that templates and galleries move between platforms, on the photos in this folder.

`make NAME` stores this platform's templates and gallery. `use NAME` holds another platform's
against this one's own.
"""

import platform
import sys
from pathlib import Path

import thenar

# Of a photo's score against itself.
LEAST_SHARE = 0.9


def make(name: str, photos: list[Path]) -> None:
    with thenar.Gallery(f"{name}.db") as gallery:
        for photo in photos:
            template = thenar.embed(photo)
            Path(f"{name}-{photo.stem}.thenar").write_bytes(template.to_bytes())
            gallery.add(template, person=photo.stem, source=photo.absolute())


def use(name: str, photos: list[Path]) -> None:
    shares = []
    with thenar.Gallery(f"{name}.db", create=False) as gallery:
        for photo in photos:
            ours = thenar.embed(photo)
            theirs = thenar.Template.from_bytes(Path(f"{name}-{photo.stem}.thenar").read_bytes())
            shares.append(thenar.match(ours, theirs).score / thenar.match(ours, ours).score)
            assert gallery.search(ours)[0].person == photo.stem
        assert gallery.erase(person=photos[0].stem) == 1
        gallery.add(photos[0], person="added here")
        assert gallery.search(photos[0])[0].person == "added here"
    here = f"{platform.system()} {platform.machine()}"
    print(f"{here} uses the {name} gallery, and its templates score {min(shares):.3f} or more")
    assert min(shares) >= LEAST_SHARE


if __name__ == "__main__":
    action = {"make": make, "use": use}[sys.argv[1]]
    action(sys.argv[2], sorted(Path().glob("*.jpg")))
