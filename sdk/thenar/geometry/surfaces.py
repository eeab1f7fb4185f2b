"""Which cells of a hand's regions may be scored, on its palm and on its back."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import DIGIT_SIZE, DIGITS, PALM_SIZE, Floats, Surface

_CELL_PIXELS = 8
# Rows of cells, from the tip, between the nail and where rings sit. Polish and rings repeat within
# a sitting, and anyone can wear them.
_BACK_FINGER_ROWS = slice(4, 13)
_BACK_THUMB_ROWS = slice(6, 14)


@cache
def scored_cells(surface: Surface) -> NDArray[np.bool_]:
    """One value for each 8-pixel cell: the palm's, row by row, and then each digit's."""
    palm = np.ones(np.floor_divide(PALM_SIZE, _CELL_PIXELS), np.bool_)
    digits = np.full((len(DIGITS), *np.floor_divide(DIGIT_SIZE, _CELL_PIXELS)), surface == "palm")
    digits[:-1, _BACK_FINGER_ROWS] = True
    digits[-1, _BACK_THUMB_ROWS] = True
    return np.append(palm, digits)


@cache
def scored_shares(surface: Surface) -> Floats:
    """The share of each region that may be scored."""
    palm, digits = np.split(scored_cells(surface), [np.prod(PALM_SIZE) // _CELL_PIXELS**2])
    return np.append(palm.mean(), digits.reshape(len(DIGITS), -1).mean(axis=1)).astype(np.float32)
