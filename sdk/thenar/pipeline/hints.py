"""Checks what a caller says about where the hand is."""

import numpy as np
from numpy.typing import ArrayLike

from thenar.errors import ArgumentError
from thenar.geometry.frames import Frame
from thenar.geometry.regions import KEYPOINTS, Box, Floats

_FARTHEST = 1e7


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
    if not (np.abs(array) < _FARTHEST).all():
        raise ArgumentError(f"{name} must be finite, and below {_FARTHEST:,.0f} pixels")
    return array.astype(np.float32)
