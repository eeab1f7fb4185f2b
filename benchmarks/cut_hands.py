"""Probes that the photo's frame cuts: python benchmarks/cut_hands.py DATA/eval [SET ...]"""

import argparse
import random
from pathlib import Path

import numpy as np
from PIL import Image

import thenar
from protocol import altered, embedded, summary
from thenar.geometry.regions import DIGITS

# Shares of the hand's box.
_CUT_FROM_EACH_SIDE = 1 / 5
_CUT_WITH_LITTLE_FINGER = 1 / 3


def close_up(photo: Image.Image, hand: thenar.Template, _: random.Random) -> Image.Image:
    """A fifth of the hand's box is cut from each of its four sides."""
    corner, size = np.array(hand.box[:2]), np.array(hand.box[2:])
    margin = _CUT_FROM_EACH_SIDE * size
    return photo.crop((*(corner + margin), *(corner + size - margin)))


def without_little_finger(
    photo: Image.Image, hand: thenar.Template, _: random.Random
) -> Image.Image:
    """A third of the hand's box is cut off, on the side where the little finger is."""
    centres = {digit.name: hand.keypoints[digit.points].mean(axis=0) for digit in DIGITS}
    little, index = centres["little"], centres["index"]
    axis = int(np.abs(little - index).argmax())
    start, length = hand.box[axis], hand.box[axis + 2]
    left_top, right_bottom = [0.0, 0.0], [*map(float, photo.size)]
    if little[axis] < index[axis]:
        left_top[axis] = start + _CUT_WITH_LITTLE_FINGER * length
    else:
        right_bottom[axis] = start + (1 - _CUT_WITH_LITTLE_FINGER) * length
    return photo.crop((left_top[0], left_top[1], right_bottom[0], right_bottom[1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=["rig", "sharp", "dorsal-sharp"])
    parser.add_argument("--model", help="a bundle's folder")
    options = parser.parse_args()
    recognizer = thenar.Recognizer(options.model)
    for name in options.sets:
        whole = embedded(options.folder / name, recognizer)
        for cut in (close_up, without_little_finger):
            study = altered(whole, recognizer, cut, gallery_too=False)
            print(f"{name}, {cut.__name__}: {summary(study)}", flush=True)


if __name__ == "__main__":
    main()
