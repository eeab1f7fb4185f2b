"""Checks a caller's arguments, such as where the hand is."""

import os
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from thenar.errors import ArgumentError
from thenar.geometry.frames import Frame
from thenar.geometry.regions import KEYPOINTS, Box, Floats

_FARTHEST_PIXELS = 1e7
_MOST_CHANNELS = 4


def checked_number(name: str, value: int | None, *, least: int) -> int | None:
    """A whole number of Python's or NumPy's, as an int."""
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise ArgumentError(f"{name} must be a whole number from {least} up, not {value!r}")
    return int(value)


def is_one_image(given: object) -> bool:
    """Whether it is an image where a list was due. A stack of images is such a list."""
    if isinstance(given, str | os.PathLike | bytes | bytearray | memoryview | Image.Image):
        return True
    shape: tuple[int, ...] = getattr(given, "shape", ())
    return len(shape) == 2 or (len(shape) == 3 and shape[-1] <= _MOST_CHANNELS)


def checked_box(box: ArrayLike) -> Box:
    x, y, width, height = _numbers("box", box, (4,)).tolist()
    if min(width, height) < 1:
        raise ArgumentError(
            f"box is (x, y, width, height) in pixels, and {width} x {height} is empty"
        )
    return x, y, width, height


def checked_keypoints(keypoints: ArrayLike) -> Floats:
    points = _numbers("keypoints", keypoints, (KEYPOINTS, 2))
    if Frame.around(points).radius < 2:
        raise ArgumentError("keypoints must outline a hand, in the upright photo's pixels")
    return points


def _numbers(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ArgumentError(f"{name} must be numbers: {error}") from error
    if array.shape != shape:
        raise ArgumentError(f"{name} must have the shape {shape}, not {array.shape}")
    if not (np.abs(array) < _FARTHEST_PIXELS).all():
        raise ArgumentError(f"{name} must be finite, and below {_FARTHEST_PIXELS:,.0f} pixels")
    return array.astype(np.float32)
