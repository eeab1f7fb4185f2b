"""The plan of the elastic matcher, shared by scoring and by training.

Two photos of a hand never align exactly, so a feature map is compared in overlapping windows, each
at the shift that suits it best. A window sits midway between the two cells that it pairs, which
makes the score the same whichever map comes first.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from thenar.geometry import Floats

_WINDOW_SPACING = 4
_WINDOW_SIGMA = 2.6
_FAR_SHIFT_DISCOUNT = 0.2


@dataclass(frozen=True)
class Plan:
    partners: NDArray[np.intp]
    """(cells, shifts): the cell that each cell meets at each shift; `cells` means off the map."""
    windows: Floats
    """(shifts, windows, cells): each cell's weight. With no shift, a cell's weights sum to one."""


@cache
def plan(rows: int, columns: int) -> Plan:
    """How to match maps of this many cells. With a single cell, it is a plain dot product."""
    size = np.array([rows, columns])
    # A finger slides along its length less than a palm's skin does, and hardly sideways.
    reach = size * 3 // 16 if rows == columns else size // [8, 4]
    cells = _lattice(size)
    shifts = _lattice(2 * reach + 1) - reach
    met = cells[:, None] + shifts
    on_map = ((met >= 0) & (met < size)).all(axis=-1)
    partners = np.where(on_map, met[..., 0] * columns + met[..., 1], len(cells))

    counts = np.maximum(size // _WINDOW_SPACING, 1)
    centres = (_lattice(counts) + 0.5) * size / counts - 0.5
    midpoints = cells + shifts[:, None] / 2
    distances = ((midpoints[:, None] - centres[:, None]) ** 2).sum(axis=-1)
    windows = np.exp(-distances / (2 * _WINDOW_SIGMA**2))
    windows /= windows.sum(axis=1, keepdims=True)
    windows *= 1 - _FAR_SHIFT_DISCOUNT * (shifts**2).sum(axis=-1)[:, None, None] / 9
    # Tiny weights become denormal floats, which are very slow to multiply.
    return Plan(partners, np.where(windows < 1e-12, 0, windows).astype(np.float32))


def _lattice(size: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.indices(tuple(size)).reshape(2, -1).T
