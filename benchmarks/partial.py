"""Hands of which only a part shows: python benchmarks/partial.py DATA/eval [BUNDLE]

First the probes' palms are painted over in the photos. Then regions are hidden in their templates,
with the minimum overlap lifted to see below it.
"""

import random
import sys
from functools import partial
from pathlib import Path

from PIL import Image, ImageDraw

import thenar
from protocol import altered, embedded, summary, with_probes
from thenar.geometry.regions import REGIONS
from thenar.matching import blocks
from thenar.template.packing import without

_OUTLINE = [0, 1, 2, 5, 8, 7, 6, 3]
_SHOWN = {
    "five digits": "little ring middle index thumb",
    "palm": "palm",
    "three digits": "ring middle index",
    "two digits": "middle index",
    "one digit": "middle",
}


def covered(
    covers: list[Image.Image], photo: Image.Image, hand: thenar.Template, rng: random.Random
) -> Image.Image:
    mask = Image.new("L", photo.size)
    ImageDraw.Draw(mask).polygon(hand.keypoints[_OUTLINE].ravel().tolist(), 255)
    return Image.composite(rng.choice(covers).convert("RGB").resize(photo.size), photo, mask)


def main(folder: Path, recognizer: thenar.Recognizer) -> None:
    whole = embedded(folder / "studio", recognizer)
    covers: dict[str, list[Image.Image]] = {
        "plain": [Image.new("RGB", (1, 1), c) for c in ("black", "white", "grey", "blue", "tan")],
        "photos": [*map(Image.open, sorted((folder / "empty").glob("*.jpg")))],
    }
    for name, pictures in covers.items():
        study = altered(whole, recognizer, partial(covered, pictures), gallery_too=False)
        probes = [t for n in study.trial().probes if (t := study.templates[n])]
        noticed = sum("palm hidden" in probe.quality_reasons for probe in probes)
        print(f"covered by {name}: noticed {noticed} of {len(probes)}, {summary(study)}")
    blocks.MIN_OVERLAP = 1e-3
    for name, shown in _SHOWN.items():
        hidden = [region.name for region in REGIONS if region.name not in shown]
        print(f"{name}: {summary(with_probes(whole, partial(without, regions=hidden)))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), thenar.Recognizer(sys.argv[2] if sys.argv[2:] else None))
