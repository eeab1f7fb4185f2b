"""Surface, side and false hands: python benchmarks/surfaces.py DATA/eval

It ends with drawn hands that close further and further, since no set has real grips.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import torch

import thenar
from thenar.geometry.frames import Frame
from thenar.support.labels import read_labels
from thenar_export.drawing.render import render
from thenar_export.drawing.skin import back_skin, random_people
from thenar_export.generator import Generator
from thenar_export.pixels import to_bytes

_PALM_SETS = ("studio", "rough", "sharp", "rig", "snapshots")
_BACK_SETS = ("dorsal", "dorsal-rough", "dorsal-sharp", "dorsal-snapshots")
_CURL_DEGREES = (0, 30, 45, 60, 75, 90)  # of the fingertips, out of the hand's plane
_DRAWN_HANDS = 24
_DRAWN_PIXELS = 240
_WALL_GREY = 0.45


def labelled_set(folder: Path, surface: str, recognizer: thenar.Recognizer, every: int) -> None:
    """Each photo shows one hand, so any other answer counts as wrong."""
    labels = read_labels(folder / "labels.csv")[::every]
    found = [outcome.templates for outcome in recognizer.embed_many(x.path for x in labels)]
    pairs = zip(labels, found, strict=True)
    alone = [(label, hands[0]) for label, hands in pairs if len(hands) == 1]
    surfaces = sum(hand.surface == surface for _, hand in alone)
    sides = sum(hand.side == label.side for label, hand in alone)
    print(
        f"{folder.name}: {len(labels)} photos, {found.count([])} refused, "
        f"{sum(len(hands) > 1 for hands in found)} with several hands; "
        f"surface right {surfaces / len(labels):.1%}, side right {sides / len(labels):.1%}",
        flush=True,
    )


def false_hands(folder: Path, recognizer: thenar.Recognizer) -> None:
    empty = sorted((folder / "empty").glob("*.jpg"))
    print(f"empty: {sum(len(recognizer.embed_all(p)) for p in empty)} hands in {len(empty)} photos")
    cluttered = recognizer.embed_all(folder / "odd" / "one-palm-and-clutter.jpg")
    print(f"one palm and clutter: {len(cluttered)} found")


def grips(recognizer: thenar.Recognizer) -> None:
    """The same backs at each curl. A drawing only foreshortens its fingers."""
    people = random_people(Generator("grips"), _DRAWN_HANDS)
    skin = back_skin(people, _DRAWN_PIXELS, Generator("skin"))
    for degrees in _CURL_DEGREES:
        curl = torch.full((_DRAWN_HANDS, 5), math.radians(degrees))
        curl[:, 0] /= 2  # A thumb closes sideways more than it bends away.
        drawn, points = render(skin, people.joints, people.girth, Generator("pose"), curl=curl)
        photos = to_bytes(_WALL_GREY + (drawn[:, :3] - _WALL_GREY) * drawn[:, 3:])
        wanted = (points.numpy() + 1) * _DRAWN_PIXELS / 2
        errors = [
            np.linalg.norm(hand.keypoints - truth, axis=1).mean() / (2 * Frame.around(truth).radius)
            for photo, truth in zip(photos.permute(0, 2, 3, 1).numpy(), wanted, strict=True)
            for hand in recognizer.embed_all(photo)[:1]
            if hand.surface == "back"
        ]
        print(
            f"drawn backs curled by {degrees} degrees: {len(errors)} of {_DRAWN_HANDS} found, "
            f"keypoints off by {np.median(errors or [np.nan]):.1%} of the frame"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", help="a bundle's folder")
    parser.add_argument("--every", type=int, default=1, help="take only every so many photos")
    options = parser.parse_args()
    recognizer = thenar.Recognizer(options.model)
    for surface, names in (("palm", _PALM_SETS), ("back", _BACK_SETS)):
        for name in names:
            labelled_set(options.folder / name, surface, recognizer, options.every)
    false_hands(options.folder, recognizer)
    grips(recognizer)


if __name__ == "__main__":
    main()
