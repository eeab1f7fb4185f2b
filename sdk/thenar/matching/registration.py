"""Finds the smooth deformation that lays one region's creases on another's.

Each tile of a map is correlated with the other map at every shift. Neighbouring tiles then
persuade each other, so that a tile of bare skin follows those that show a crease. The two maps
each make half of the move, so their order does not matter.

The arithmetic takes any array library, as `xp`: NumPy here, and PyTorch for a GPU's graph.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from thenar.geometry.regions import Floats

Array = Any

_WINDOW_SIGMA_TILES = 0.6
_NEIGHBOUR_SIGMA_TILES = 1.0
_ROUNDS = 2
# Of a tile's neighbours together, where the tile's own correlations weigh one.
_NEIGHBOUR_WEIGHT = 3.0
# These two are in units of correlation.
_COST_PER_SQUARED_CELL = 0.0008
_SOFTNESS = 0.02
_LARGEST_POWER = 80


@dataclass(frozen=True)
class Grid:
    """How a region's halved map, whose cells are four pixels a side, is cut and moved."""

    cells: tuple[int, int]
    """Rows and columns, as in all of these."""
    tile: tuple[int, int]
    reach: tuple[int, int]
    """The farthest shift, in cells."""
    fine_per_cell: tuple[int, int]
    """How many cells of the fine map lie in one of these."""

    @property
    def tiles(self) -> tuple[int, int]:
        return self.cells[0] // self.tile[0], self.cells[1] // self.tile[1]

    @property
    def fine_cells(self) -> tuple[int, int]:
        return self.cells[0] * self.fine_per_cell[0], self.cells[1] * self.fine_per_cell[1]


PALM_GRID = Grid(cells=(32, 32), tile=(4, 4), reach=(5, 5), fine_per_cell=(2, 2))
DIGIT_GRID = Grid(cells=(32, 8), tile=(4, 8), reach=(5, 1), fine_per_cell=(2, 1))


class Shifted(NamedTuple):
    """A few maps' tiles, each as (regions, tiles, shifts * maps, a tile's values).

    One map's vertical shifts times another's horizontal ones give every shift in one product.
    """

    vertical: Array
    horizontal: Array


def shifted_tiles(maps: Array, grid: Grid, xp: Any) -> Shifted:
    """From halved maps of (n, regions, rows, columns, channels), with a mean square of one."""
    count, regions, rows, columns, _ = maps.shape
    tile_rows, tile_columns = grid.tiles
    # Scaled so that the sum of two tiles' products, one for each way round, is a correlation.
    padded = pad(maps * (2 * grid.tile[0] * grid.tile[1]) ** -0.5, grid.reach, xp)

    def tiles(down: int, right: int) -> Array:
        """(regions, tile rows, tile columns, n, a tile's rows, a row's values)"""
        top, left = grid.reach[0] + down, grid.reach[1] + right
        cut = padded[:, :, top : top + rows, left : left + columns]
        cut = cut.reshape(count, regions, tile_rows, grid.tile[0], tile_columns, -1)
        return cut.swapaxes(3, 4).swapaxes(0, 1).swapaxes(1, 2).swapaxes(2, 3)

    def stacked(copies: list[Array]) -> Array:
        shape = (regions, tile_rows * tile_columns, len(copies) * count, -1)
        together = xp.empty(
            (*copies[0].shape[:3], len(copies), *copies[0].shape[3:]), dtype=maps.dtype
        )
        for number, copy in enumerate(copies):
            together[:, :, :, number] = copy
        return together.reshape(shape)

    return Shifted(
        stacked([tiles(down, 0) for down in _steps(grid.reach[0])]),
        stacked([tiles(0, right) for right in _steps(grid.reach[1])]),
    )


def deformation(first: Shifted, second: Shifted, grid: Grid, xp: Any) -> Array:
    """How far each tile's skin lies in the second map from where it lies in the first.

    Returns:
        (2, first maps, second maps, regions, tile rows, tile columns): down, then right, in cells.
    """
    # Arrays are (regions, shifts up, first maps, tiles, shifts right, second maps).
    up, right = (np.array(_steps(reach), np.float32) for reach in grid.reach)
    own = _mixed(
        _correlations(first, second, grid, xp), tile_weights(grid, _WINDOW_SIGMA_TILES), xp
    )
    own -= xp.asarray(_distance_costs(grid, own.shape[-1])).reshape(len(up), 1, 1, len(right), -1)
    # Each round adds the neighbours' beliefs to a tile's own, and so they grow by this much.
    belief, size = own, 1.0
    for _ in range(_ROUNDS):
        weights = tile_weights(grid, _NEIGHBOUR_SIGMA_TILES) * np.float32(_NEIGHBOUR_WEIGHT / size)
        belief, size = _mixed(_within_a_step(belief, xp), weights, xp), 1 + _NEIGHBOUR_WEIGHT
        belief += own

    # A soft arg-max places a tile between the whole shifts.
    belief *= 1 / (_SOFTNESS * size)
    likelihoods = xp.exp(xp.clip(belief, -_LARGEST_POWER, _LARGEST_POWER, out=belief), out=belief)
    regions, _, firsts, tiles, _, seconds = likelihoods.shape
    moments = xp.asarray(np.stack([np.ones_like(up), -up]))
    by_column = (moments @ likelihoods.reshape(regions, len(up), -1)).reshape(
        regions, 2, firsts, tiles, len(right), seconds
    )
    total, down = by_column[:, 0].sum(3), by_column[:, 1].sum(3)
    field = xp.stack([down, xp.asarray(right) @ by_column[:, 0]]) / total
    return xp.moveaxis(field, (1, 3), (3, 4)).reshape(2, firsts, seconds, regions, *grid.tiles)


def pad(maps: Array, margin: tuple[int, int], xp: Any) -> Array:
    """(n, regions, rows, columns, channels), with so many rows and columns of zeros around."""
    (count, regions, rows, columns, channels), (top, left) = maps.shape, margin
    padded = xp.zeros(
        (count, regions, rows + 2 * top, columns + 2 * left, channels), dtype=maps.dtype
    )
    padded[:, :, top : top + rows, left : left + columns] = maps
    return padded


@cache
def gaussian_weights(source: int, target: int, sigma: float) -> Floats:
    """(target, source): smooths a line of values, and resamples it. Sigma is in source steps."""
    places = (np.arange(target) + 0.5) * source / target - 0.5
    weights = np.exp(-((places[:, None] - np.arange(source)) ** 2) / (2 * sigma**2))
    # Tiny weights would become denormal floats, which are very slow to multiply.
    return (weights / weights.sum(axis=1, keepdims=True)).round(4).astype(np.float32)


@cache
def tile_weights(grid: Grid, sigma: float) -> Floats:
    """(tiles, tiles): each tile's Gaussian neighbourhood."""
    rows, columns = (gaussian_weights(count, count, sigma) for count in grid.tiles)
    return np.kron(rows, columns).astype(np.float32)


@cache
def _distance_costs(grid: Grid, maps: int) -> Floats:
    """For each shift, and repeated for each map, since NumPy is slow to broadcast short rows."""
    up, right = (np.array(_steps(reach), np.float32) for reach in grid.reach)
    return (_COST_PER_SQUARED_CELL * (up[:, None] ** 2 + right**2)).repeat(maps)


def _correlations(first: Shifted, second: Shifted, grid: Grid, xp: Any) -> Array:
    regions, tiles = first.vertical.shape[:2]
    ups, rights = (2 * reach + 1 for reach in grid.reach)
    count = first.vertical.shape[2] // ups
    both = first.vertical @ second.horizontal.swapaxes(2, 3)
    both = both.reshape(regions, tiles, ups, count, rights, -1)
    other_way = first.horizontal @ second.vertical.swapaxes(2, 3)
    # Moving the first map one way is moving the second the other.
    other_way = other_way.reshape(regions, tiles, rights, count, ups, -1).swapaxes(2, 4)
    both += xp.flip(other_way, (2, 4))
    return xp.moveaxis(both, 1, 3)


def _mixed(scores: Array, weights: Floats, xp: Any) -> Array:
    """Each tile's scores, mixed with its neighbours'."""
    # Many small products, since BLAS would spread a large one over threads of its own.
    flat = scores.reshape(*scores.shape[:4], -1)
    mixed = xp.empty(flat.shape, dtype=flat.dtype)
    return xp.matmul(xp.asarray(weights), flat, out=mixed).reshape(scores.shape)


def _within_a_step(scores: Array, xp: Any) -> Array:
    """For each shift, the best score among those beside it: skin stretches a little."""
    for axis in (1, 4):
        scores = xp.moveaxis(scores, axis, 0)
        best, pairs = xp.empty_like(scores), xp.maximum(scores[:-1], scores[1:])
        xp.maximum(pairs[:-1], pairs[1:], out=best[1:-1])
        best[0], best[-1] = pairs[0], pairs[-1]
        scores = xp.moveaxis(best, 0, axis)
    return scores


def _steps(reach: int) -> range:
    return range(-reach, reach + 1)
