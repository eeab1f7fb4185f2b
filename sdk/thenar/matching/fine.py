"""Compares fine creases, after registration has laid one photo's on the other's.

The maps stay bytes, from -7 to 7, so a cell's four channels move as one 32-bit word.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import Array, Floats
from thenar.matching import registration
from thenar.matching.registration import (
    Grid,
    Shifted,
    constant,
    contiguous,
    gaussian_weights,
    tile_weights,
)
from thenar.template.detail import CHANNELS

# In fine cells. Each map makes half of the farthest shift, and one cell is for the last step.
_MARGIN_CELLS = 7
_FIELD_SIGMA_TILES = 0.7
_WINDOW_SIGMA_TILES = 0.8
# What registration leaves over is taken up by windows that may each step one cell, at this price.
_STEP_WEIGHT = 0.9


class Prepared(NamedTuple):
    """The palms or the digits of a few templates, laid out for comparing."""

    cells: Array
    """(maps, regions * padded rows * padded columns), of 32-bit words."""
    shifted: Shifted


class Registered(NamedTuple):
    """Every pair's two maps, moved to meet. Each array has one more row and column than a map."""

    first: Array
    """(first maps, second maps, regions, rows, columns, channels)"""
    second: Array
    shifts: Array
    """(2, first maps, second maps, regions, rows, columns): down and right, in whole cells."""

    @property
    def first_offsets(self) -> Array:
        """Where each cell came from."""
        return self.second_offsets - self.shifts

    @property
    def second_offsets(self) -> Array:
        return _larger_half(self.shifts)


class Step(NamedTuple):
    """What a window may still move by: a weight, and each registered map's cells down and right."""

    weight: float
    first: tuple[int, int]
    second: tuple[int, int]


def prepare(maps: Array, grid: Grid, xp: Any) -> Prepared:
    """From bytes of (n, regions, rows, columns, channels)."""
    count, regions, rows, columns, _ = maps.shape
    down, across = grid.fine_per_cell
    summed_rows = sum((maps[:, :, n::down] for n in range(1, down)), maps[:, :, ::down])
    turned = contiguous(xp.moveaxis(summed_rows, 0, -1))
    halved = sum((turned[:, :, n::across] for n in range(1, across)), turned[:, :, ::across])
    halved = xp.asarray(halved, dtype=xp.float32)
    flat = halved.reshape(-1, count)
    shown = xp.asarray(flat != 0, dtype=xp.float32).sum(0)
    halved *= xp.sqrt(shown / (CHANNELS * (flat * flat).sum(0) + 1))
    cells = maps.view(xp.int32).reshape(count * regions, rows, columns)
    padded = registration.pad(cells, (_MARGIN_CELLS, _MARGIN_CELLS), xp)
    return Prepared(padded.reshape(count, -1), registration.shifted_tiles(halved, grid, xp))


def register(first: Prepared, second: Prepared, grid: Grid, xp: Any) -> Registered:
    field = contiguous(registration.deformation(first.shifted, second.shifted, grid, xp))
    _, firsts, seconds, regions, *_ = field.shape
    field *= constant(xp, _fine_per_cell, grid)
    spread = constant(xp, _spread, grid, 0) @ (field @ constant(xp, _spread, grid, 1).T)
    shifts = xp.asarray(xp.round(spread, out=spread), dtype=xp.int16)
    padded_columns = grid.fine_cells[1] + 2 * _MARGIN_CELLS

    def moved(maps: Prepared, numbers: Array, places: Array) -> Array:
        places = xp.asarray(places, dtype=xp.int64)
        places += numbers * maps.cells.shape[1]
        return xp.take(maps.cells, places, mode="wrap")[..., None].view(xp.int8)

    down, right = _larger_half(shifts)
    theirs = down * padded_columns + right + constant(xp, _places, grid, regions)
    ours = theirs - (shifts[0] * padded_columns + shifts[1])
    return Registered(
        moved(first, xp.arange(firsts).reshape(-1, 1, 1, 1, 1), ours),
        moved(second, xp.arange(seconds).reshape(-1, 1, 1, 1), theirs),
        shifts,
    )


def window_products(registered: Registered, grid: Grid, xp: Any) -> Array:
    """(first maps, second maps, regions, steps, windows): each window's product at each step."""
    *pairs, rows, columns, _ = registered.first.shape
    line, tile_rows = columns * CHANNELS, grid.tiles[0]

    def bands(maps: Array, step: tuple[int, int]) -> Array:
        """(maps, tile rows, 2, values): the upper and the lower half of each row of tiles."""
        start = step[0] * line + step[1] * CHANNELS
        flat = maps.reshape(-1, rows * line)[:, start : start + (rows - 1) * line]
        return flat.reshape(len(flat), tile_rows, 2, -1)

    count, found = math.prod(pairs), steps(grid)
    by_column = xp.empty((len(found), count, tile_rows, line), dtype=xp.int16)
    for step, sums in zip(found, by_column, strict=True):
        products = bands(registered.first, step.first) * bands(registered.second, step.second)
        # A byte holds the sum of two products, and no more.
        halves = xp.asarray(products[:, :, 0] + products[:, :, 1], dtype=xp.int16)
        halves = halves.reshape(count, tile_rows, 2, -1)
        halves = (halves[:, :, 0] + halves[:, :, 1]).reshape(count, tile_rows, 2, -1)
        xp.add(halves[:, :, 0], halves[:, :, 1], out=sums)
    by_column = xp.asarray(by_column, dtype=xp.float32).reshape(-1, pairs[2] * tile_rows, line)
    by_tile = (by_column @ constant(xp, _tile_sums, grid)).reshape(len(found), count, -1)
    by_window = by_tile @ constant(xp, _weights_by_step, grid)
    return by_window.swapaxes(0, 1).reshape(*pairs, len(found), -1)


def products(first: Prepared, second: Prepared, grid: Grid, xp: Any) -> Array:
    """(first maps, second maps, regions): the sum of each window's best product."""
    return xp.amax(window_products(register(first, second, grid, xp), grid, xp), 3).sum(3)


@cache
def steps(grid: Grid) -> list[Step]:
    """No step, and then one cell each way. A digit's cells are too wide to step sideways."""
    here, below, beside = (0, 0), (1, 0), (0, 1)
    found = [Step(1.0, here, here)]
    for there in (below, beside) if grid.fine_per_cell[1] > 1 else (below,):
        found += [Step(_STEP_WEIGHT, here, there), Step(_STEP_WEIGHT, there, here)]
    return found


def _larger_half(shifts: Array) -> Array:
    """The second map's part of each shift."""
    return (shifts + 1) >> 1


def _weights_by_step(grid: Grid) -> Floats:
    """(steps, tiles, windows). With no step, a tile's weights sum to one."""
    weights = tile_weights(grid, _WINDOW_SIGMA_TILES)
    return np.array([step.weight * (weights / weights.sum(axis=0)).T for step in steps(grid)])


def _tile_sums(grid: Grid) -> Floats:
    """(a registered row's values, tile columns). The extra cell is in no tile."""
    tiles, cells = grid.tiles[1], grid.fine_cells[1]
    sums = np.eye(tiles, dtype=np.float32).repeat(cells // tiles * CHANNELS, axis=0)
    return np.pad(sums, [(0, CHANNELS), (0, 0)])


def _fine_per_cell(grid: Grid) -> Floats:
    return np.array(grid.fine_per_cell, np.float32).reshape(2, 1, 1, 1, 1, 1)


def _spread(grid: Grid, axis: int) -> Floats:
    """(registered cells, tiles): spreads a field over rows or over columns."""
    weights = gaussian_weights(grid.tiles[axis], grid.fine_cells[axis], _FIELD_SIGMA_TILES)
    return np.vstack([weights, weights[-1:]])


def _places(grid: Grid, regions: int) -> NDArray[np.int16]:
    """(regions, rows, columns): where each registered cell lies among a prepared map's."""
    rows, columns = (length + 2 * _MARGIN_CELLS for length in grid.fine_cells)
    inner = slice(_MARGIN_CELLS, 1 - _MARGIN_CELLS)
    places = np.arange(regions * rows * columns).reshape(regions, rows, columns)
    return places[:, inner, inner].astype(np.int16)
