"""Draw this folder's pictures again: python examples/draw_hands.py [examples] [case] [readme]

With no argument it draws them all. It needs the [train] extra.
"""

import shutil
import sys
from pathlib import Path

from PIL import Image
from PIL.ExifTags import IFD, Base

import thenar
from thenar.media.photo import load
from thenar.report.drawing import annotated
from thenar_export.drawing.photo import draw_photo

HERE = Path(__file__).parent
CASE = HERE / "case"
SUSPECT = 2
QUALITY = 90
# Each of the phone's photos: who it shows, the pose, and whether it shows the back.
ON_THE_PHONE = [
    (21, 0, False),
    (SUSPECT, 4, False),
    (22, 0, False),
    (21, 1, False),
    (SUSPECT, 5, True),
    (SUSPECT, 6, False),
    (23, 0, True),
    (24, 0, False),
    (SUSPECT, 7, False),
    (21, 2, False),
]


def draw_examples() -> None:
    photos = {
        "person1_right_a.jpg": draw_photo(2, "right", pose=0),
        "person1_right_b.jpg": draw_photo(2, "right", pose=1),
        "person1_left.jpg": draw_photo(2, "left"),
        "person2_right.jpg": draw_photo(9, "right"),
        "person2_back.jpg": draw_photo(9, "left", pose=2, back=True),
    }
    for name, photo in photos.items():
        photo.save(HERE / name, quality=QUALITY)


def draw_case() -> None:
    """A suspect's photos, and a phone's with their times and camera."""
    for folder in ("suspect", "phone/DCIM", "phone/Sent"):
        (CASE / folder).mkdir(parents=True, exist_ok=True)
    draw_photo(SUSPECT, pose=2).save(CASE / "suspect/palm_1.jpg", quality=QUALITY)
    draw_photo(SUSPECT, pose=3).save(CASE / "suspect/palm_2.jpg", quality=QUALITY)
    draw_photo(SUSPECT, pose=8, back=True).save(CASE / "suspect/back.jpg", quality=QUALITY)
    for number, (person, pose, back) in enumerate(ON_THE_PHONE, 1):
        exif = Image.Exif()
        exif[Base.Model] = "Drawn, with no camera"
        exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = f"2026:03:{number:02} 14:30:00"
        photo = draw_photo(person, pose=pose, back=back)
        photo.save(CASE / f"phone/DCIM/IMG_{number:04}.jpg", quality=QUALITY, exif=exif)
    shutil.copy(CASE / "phone/DCIM/IMG_0002.jpg", CASE / "phone/Sent/photo.jpg")


def draw_readme_picture() -> None:
    """What `thenar embed --draw` shows of two palms and a back."""
    names = ["person1_left.jpg", "person2_right.jpg", "person2_back.jpg"]
    photos = [Image.open(HERE / name) for name in names]
    width, height = photos[0].size
    scene = Image.new("RGB", (width * len(photos), height))
    for number, photo in enumerate(photos):
        scene.paste(photo, (width * number, 0))
    picture = annotated(load(scene), thenar.embed_all(scene))
    picture.save(HERE.parent / "docs/hands.jpg", quality=85)


if __name__ == "__main__":
    jobs = {"examples": draw_examples, "case": draw_case, "readme": draw_readme_picture}
    for job in sys.argv[1:] or jobs:
        jobs[job]()
