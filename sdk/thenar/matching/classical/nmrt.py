"""The neighbourhood-matching Radon transform: each pixel is coded by its darkest line."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import PALM_SIZE, Floats, Pixels

_ANGLES = 10
_LINE_WIDTH_PIXELS = 4
_LATTICE_PIXELS = 16
_REACH_PIXELS = 8
# No code equals these, nor they each other.
_FIRST_PADDING = 254
_SECOND_PADDING = 255
_SIDE = PALM_SIZE[0]
_SHIFTS = np.arange(-_REACH_PIXELS, _REACH_PIXELS + 1)


def codes(palm: Pixels) -> Pixels:
    """From a grey 128 x 128 palm."""
    sums = [cv2.filter2D(palm, cv2.CV_32F, line) for line in _lines()]
    return np.argmin(sums, axis=0).astype(np.uint8)


def agreement(a: Pixels, b: Pixels) -> Floats:
    """The share of equal codes in the overlap, with `b` moved by each shift: (down, right)."""
    # With rows this far apart, a shift is an offset along one long line.
    beside, above_and_below = (0, _REACH_PIXELS), (_REACH_PIXELS + 1, _REACH_PIXELS + 1)
    first = np.pad(a, [(0, 0), beside], constant_values=_FIRST_PADDING).ravel()
    second = np.pad(b, [above_and_below, beside], constant_values=_SECOND_PADDING).ravel()
    starts = (_REACH_PIXELS + 1 + _SHIFTS[:, None]) * (_SIDE + _REACH_PIXELS) + _SHIFTS
    equal = [np.count_nonzero(first == second[n : n + len(first)]) for n in starts.ravel().tolist()]
    overlap = np.outer(_SIDE - abs(_SHIFTS), _SIDE - abs(_SHIFTS))
    return (np.reshape(equal, overlap.shape) / overlap).astype(np.float32)


def score(a: Pixels, b: Pixels) -> float:
    """One minus the paper's distance, so that higher is more alike."""
    return float(agreement(a, b).max())


def shift(a: Pixels, b: Pixels) -> NDArray[np.intp]:
    """(x, y): where `b` shows what `a` shows at the origin."""
    surface = agreement(a, b)
    return _SHIFTS[[*np.unravel_index(surface.argmax(), surface.shape)]][::-1]


@cache
def _lines() -> Floats:
    line = np.arange(_LATTICE_PIXELS) - (_LATTICE_PIXELS - 1) / 2
    angles = np.arange(_ANGLES)[:, None, None] * np.pi / _ANGLES
    across = np.abs(line[:, None] * np.cos(angles) + line * np.sin(angles))
    masks = (_LINE_WIDTH_PIXELS / 2 + 0.5 - across).clip(0, 1)
    return (masks / masks.sum(axis=(1, 2), keepdims=True)).astype(np.float32)
