"""Compares fine creases, after registration has laid one photo's on the other's."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from thenar.geometry.regions import Floats
from thenar.matching import registration
from thenar.matching.registration import Array, Grid, Shifted, gaussian_weights, tile_weights

# In fine cells. Each map makes half of the farthest shift, and one cell is for the last step.
_MARGIN_CELLS = 7
_FIELD_SIGMA_TILES = 0.7
_WINDOW_SIGMA_TILES = 0.8
# What registration leaves over is taken up by windows that may each step one cell, at this price.
_STEP_WEIGHT = 0.9


class Prepared(NamedTuple):
    """The palms or the digits of a few templates, laid out for comparing."""

    cells: Array
    """(maps * regions * padded rows * padded columns, channels)"""
    shifted: Shifted


class Registered(NamedTuple):
    """Every pair's two maps, moved to meet. Each array has one more row and column than a map."""

    first: Array
    """(first maps, second maps, regions, rows, columns, channels)"""
    second: Array
    first_offsets: Array
    """(2, first maps, second maps, regions, rows, columns): where each cell came from, in cells."""
    second_offsets: Array


class Step(NamedTuple):
    """What a window may still move by: a weight, and the cells to take of each registered map."""

    weight: float
    first: tuple[Any, ...]
    second: tuple[Any, ...]


def prepare(maps: Array, grid: Grid, xp: Any) -> Prepared:
    """From floats of (n, regions, rows, columns, channels)."""
    count, regions, _, _, channels = maps.shape
    down, across = grid.fine_per_cell
    # Rows are added in pairs, and then the cells along each row, as one product.
    rows = (maps[:, :, 0::down] + maps[:, :, 1::down]).reshape(count, regions, grid.cells[0], -1)
    halved = (rows @ xp.asarray(_column_sums(grid.cells[1], across, channels))).reshape(count, -1)
    shown = (halved != 0).sum(1, dtype=halved.dtype)
    halved = halved * xp.sqrt(shown / (channels * (halved * halved).sum(1) + 1))[:, None]
    halved = halved.reshape(count, regions, *grid.cells, channels)
    padded = registration.pad(maps, (_MARGIN_CELLS, _MARGIN_CELLS), xp)
    return Prepared(padded.reshape(-1, channels), registration.shifted_tiles(halved, grid, xp))


def register(first: Prepared, second: Prepared, grid: Grid, xp: Any) -> Registered:
    field = registration.deformation(first.shifted, second.shifted, grid, xp)
    _, firsts, seconds, regions, *_ = field.shape
    spread_rows, spread_columns, halves, places = map(xp.asarray, _constants(grid, regions))
    half_shifts = spread_rows @ (field * halves) @ spread_columns
    padded_rows, padded_columns = (length + 2 * _MARGIN_CELLS for length in grid.fine_cells)

    def moved(maps: Prepared, numbers: Array, offsets: Array) -> Array:
        within = xp.asarray(offsets[0] * padded_columns + offsets[1] + places, dtype=xp.int64)
        return xp.take(maps.cells, within + numbers * (regions * padded_rows * padded_columns), 0)

    # Rounding both a quarter late lets them differ by an odd number of cells too.
    back, forth = xp.floor(0.75 - half_shifts), xp.floor(0.75 + half_shifts)
    return Registered(
        moved(first, xp.arange(firsts).reshape(-1, 1, 1, 1, 1), back),
        moved(second, xp.arange(seconds).reshape(-1, 1, 1, 1), forth),
        back,
        forth,
    )


def window_products(registered: Registered, grid: Grid, xp: Any) -> Array:
    """(first maps, second maps, regions, steps, windows): each window's product at each step."""
    pairs, (tile_rows, tile_columns) = registered.first.shape[:3], grid.tiles
    bands = (*pairs, tile_rows, grid.fine_cells[0] // tile_rows, -1)
    by_band = [
        xp.einsum(
            "...ij,...ij->...j",
            registered.first[step.first].reshape(bands),
            registered.second[step.second].reshape(bands),
        )
        for step in steps(grid)
    ]
    # (..., steps, tile rows, a row's values) -> (..., steps, tiles) -> (..., steps, windows)
    by_band = xp.stack(by_band, 3)
    by_tile = by_band.reshape(*by_band.shape[:3], -1, by_band.shape[-1]) @ xp.asarray(
        _column_sums(tile_columns, by_band.shape[-1] // tile_columns, 1)
    )
    by_tile = by_tile.reshape(*pairs, len(steps(grid)), -1)
    weights = np.array([[step.weight] for step in steps(grid)], np.float32)
    return by_tile @ xp.asarray(window_weights(grid).T) * xp.asarray(weights)


def products(first: Prepared, second: Prepared, grid: Grid, xp: Any) -> Array:
    """(first maps, second maps, regions): the sum of each window's best product."""
    return xp.amax(window_products(register(first, second, grid, xp), grid, xp), 3).sum(3)


@cache
def steps(grid: Grid) -> list[Step]:
    """No step, and then one cell each way. A digit's cells are too wide to step sideways."""
    here = (..., slice(-1), slice(-1), slice(None))
    below = (..., slice(1, None), slice(-1), slice(None))
    beside = (..., slice(-1), slice(1, None), slice(None))
    found = [Step(1.0, here, here)]
    for there in (below, beside) if grid.fine_per_cell[1] > 1 else (below,):
        found += [Step(_STEP_WEIGHT, here, there), Step(_STEP_WEIGHT, there, here)]
    return found


@cache
def window_weights(grid: Grid) -> Floats:
    """(windows, tiles). A tile's weights sum to one."""
    weights = tile_weights(grid, _WINDOW_SIGMA_TILES)
    return weights / weights.sum(axis=0)


@cache
def _column_sums(columns: int, across: int, channels: int) -> Floats:
    """Adds each `across` neighbouring cells of a row, channel by channel."""
    cell = np.tile(np.eye(channels), (across, 1))
    return np.kron(np.eye(columns), cell).astype(np.float32)


@cache
def _constants(grid: Grid, regions: int) -> list[Floats]:
    """What spreads a field over rows and over columns, what halves it, and each cell's place."""
    spreads = []
    for tiles, cells in zip(grid.tiles, grid.fine_cells, strict=True):
        weights = gaussian_weights(tiles, cells, _FIELD_SIGMA_TILES)
        spreads.append(np.vstack([weights, weights[-1:]]))
    halves = np.reshape(grid.fine_per_cell, (2, 1, 1, 1, 1, 1)) / 2
    rows, columns = (length + 2 * _MARGIN_CELLS for length in grid.fine_cells)
    inner = slice(_MARGIN_CELLS, 1 - _MARGIN_CELLS)
    places = np.arange(regions * rows * columns).reshape(regions, rows, columns)[:, inner, inner]
    return [np.ascontiguousarray(x, np.float32) for x in (spreads[0], spreads[1].T, halves, places)]
