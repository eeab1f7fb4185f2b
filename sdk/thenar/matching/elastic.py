"""The elastic matcher's arithmetic, for NumPy arrays when scoring and for tensors when training.

Two photos of a hand never align exactly, so a feature map is compared in overlapping windows, each
at the shift that suits it best. Each map makes half of a shift, so their order does not matter.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, reduce

import numpy as np

from thenar.geometry.regions import PALM_SIZE, Array, Floats

# In a region's pixels.
_TILE = 16
_PALM_REACH, _DIGIT_REACH = (16, 16), (16, 4)
_WINDOWS_ALONG = 5
_WINDOW_SIGMA = 15
_FARTHEST_DISCOUNT = 0.12

# For an offset (down, right): (regions, tiles across, tiles down, a tile's values, count).
# With the count innermost, BLAS multiplies them twice as fast.
Tiles = Callable[[int, int], Array]


@dataclass(frozen=True)
class Plan:
    tile: int
    """Cells along the side of a tile. Tiles are multiplied, then summed into windows."""
    margin: tuple[int, int]
    """Rows and columns of zeros that a map needs on each side."""
    shifts: tuple[tuple[int, int], ...]
    windows: Floats
    """(shifts, windows, tiles). With no shift, a tile's weights sum to one."""


@cache
def plan(rows: int, columns: int, *, rigid: bool = False) -> Plan:
    """For maps of this many cells. A rigid plan gives the plain dot product."""
    cell = PALM_SIZE[0] // rows
    tile = max(_TILE // cell, 1)
    reach = np.array((0, 0) if rigid else _PALM_REACH if rows == columns else _DIGIT_REACH) // cell
    # Column by column, so that each sideways copy of a map is needed only once.
    shifts = _lattice(*2 * reach[::-1] + 1)[:, ::-1] - reach
    size, counts = (
        np.array([columns, rows]) * cell,
        (_WINDOWS_ALONG if rows == columns else 1, _WINDOWS_ALONG),
    )
    tiles = (_lattice(columns // tile, rows // tile) + 0.5) * tile * cell
    centres = (_lattice(*counts) + 0.5) * size / counts
    weights = np.exp(-((centres[:, None] - tiles) ** 2).sum(axis=-1) / (2 * _WINDOW_SIGMA**2))
    # Tiny weights would become denormal floats, which are very slow to multiply.
    weights = (weights / weights.sum(axis=0)).round(7)
    discount = 1 - _FARTHEST_DISCOUNT * ((shifts * cell / _PALM_REACH[0]) ** 2).sum(axis=-1)
    windows = (discount[:, None, None] * weights).astype(np.float32)
    margin = (reach + 1) // 2
    return Plan(tile, (margin[0], margin[1]), tuple(map(tuple, shifts.tolist())), windows)


def elastic_product(
    first: Tiles,
    second: Tiles,
    plan: Plan,
    windows: Array,
    maximum: Callable[[Array, Array], Array],
) -> Array:
    """For each region and pair of maps, the sum of each window's best product."""
    return reduce(maximum, window_products(first, second, plan, windows)).sum(2)


def window_products(first: Tiles, second: Tiles, plan: Plan, windows: Array) -> Iterator[Array]:
    """For each shift: (regions, first maps, windows, second maps)."""
    for (down, right), weights in zip(plan.shifts, windows, strict=True):
        back = -(down // 2), -(right // 2)
        products = first(*back).swapaxes(3, 4) @ second(back[0] + down, back[1] + right)
        # Many small products, since BLAS would spread a large one over threads of its own.
        yield weights @ products.reshape(len(products), -1, *products.shape[3:]).swapaxes(1, 2)


def tiles_of(maps: Array, plan: Plan, to_floats: Callable[[Array], Array]) -> Tiles:
    """From maps of (regions, rows, columns, channels, count), with the plan's margins.

    `to_floats` may reuse its buffer, so tiles are good only until the next ones are asked for.
    """
    regions, height, width, channels, count = maps.shape
    (top, left), line = plan.margin, plan.tile * channels

    # Within an upright strip a tile is contiguous at any height, so only sideways offsets copy.
    @lru_cache(1)
    def strips(right: int) -> Array:
        cut = maps[:, :, left + right : width - left + right].reshape(
            regions, height, -1, line * count
        )
        return to_floats(cut.swapaxes(1, 2)).reshape(regions, -1, height * line, count)

    @lru_cache(1)
    def at(down: int, right: int) -> Array:
        cut = strips(right)[:, :, (top + down) * line : (height - top + down) * line]
        return cut.reshape(*cut.shape[:2], -1, plan.tile * line, count)

    return at


def _lattice(outer: int, inner: int) -> Array:
    return np.indices((outer, inner)).reshape(2, -1).T
