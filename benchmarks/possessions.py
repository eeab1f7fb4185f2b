"""Backs with nails and ring zones painted over: python benchmarks/possessions.py DATA/eval

Each photo gets a colour of its own, so that polish and rings can no longer link two photos.
"""

import random
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import thenar
from protocol import altered, embedded, summary
from thenar.geometry.regions import DIGITS, spline_weights

# Of a digit's length in 100 rows, from its tip.
_GRID = (100, 9)
_FINGER_ZONES = (slice(0, 20), slice(83, 100))
_THUMB_ZONES = (slice(0, 30),)


def painted(photo: Image.Image, hand: thenar.Template, rng: random.Random) -> Image.Image:
    pixels, colour = np.array(photo.convert("RGB")), [rng.randrange(256) for _ in range(3)]
    for digit in DIGITS:
        places = (spline_weights(digit, _GRID) @ hand.keypoints[digit.points]).reshape(*_GRID, 2)
        for rows in _THUMB_ZONES if digit.name == "thumb" else _FINGER_ZONES:
            outline = cv2.convexHull(places[rows].reshape(-1, 2).astype(np.int32))
            cv2.fillConvexPoly(pixels, outline, colour)
    return Image.fromarray(pixels)


def main(folder: Path) -> None:
    recognizer = thenar.Recognizer()
    study = embedded(folder / "dorsal", recognizer)
    print(f"dorsal: {summary(study)}", flush=True)
    print(f"painted: {summary(altered(study, recognizer, painted))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
