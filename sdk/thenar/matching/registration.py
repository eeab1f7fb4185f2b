"""Finds the smooth deformation that lays one region's creases on another's.

Each tile of a map is correlated with the other map at every shift. Neighbouring tiles then
persuade each other, so that a tile of bare skin follows those that show a crease. The two maps
each make half of the move, so their order does not matter.

The arithmetic takes any array library, as `xp`: NumPy here, or PyTorch on a GPU. The pairs lie
innermost in memory, so that each operation runs over long rows.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from thenar.geometry.regions import Array, Floats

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


class Strips:
    """A few maps, cut into upright strips of tiles. With rows and columns swapped, lying ones."""

    def __init__(self, maps: Array, tile: tuple[int, int], reach: tuple[int, int], xp: Any) -> None:
        """From (regions, rows, columns, channels, maps), with `reach` cells of zeros around."""
        self._maps, self._tile, self.reach, self._xp = maps, tile, reach, xp

    def moved_along(self, step: int) -> Array:
        """(regions, strips, tiles along, a tile's values, maps). It copies nothing."""
        regions, strips, rows, line, count = self._strips.shape
        cut = self._strips[:, :, self.reach[0] + step : rows - self.reach[0] + step]
        return cut.reshape(regions, strips, -1, self._tile[0] * line, count)

    @cached_property
    def moved_across(self) -> Array:
        """(regions, strips, tiles along, steps * maps, a tile's values), each step backwards."""
        (top, left), (height, width) = self.reach, self._tile
        maps = contiguous(self._xp.moveaxis(self._maps[:, top:-top], -1, 1))
        regions, count, rows, columns, channels = maps.shape
        strips, tiles, steps = (columns - 2 * left) // width, rows // height, _steps(left)
        shape = regions, strips, tiles, len(steps), count, height, width * channels
        copies = self._xp.empty(shape, dtype=maps.dtype)
        # Seen in the maps' own order, so that each step is one copy.
        targets = self._xp.moveaxis(copies, (3, 4, 2, 5), (0, 2, 3, 4))
        for step, target in zip(steps, targets, strict=True):
            target[...] = maps[:, :, :, left - step : columns - left - step].reshape(target.shape)
        return copies.reshape(regions, strips, tiles, len(steps) * count, -1)

    @cached_property
    def _strips(self) -> Array:
        """(regions, strips, rows, a row's values, maps)"""
        cut = self._maps[:, :, self.reach[1] : -self.reach[1]]
        regions, rows, _, channels, count = cut.shape
        strips = cut.reshape(regions, rows, -1, self._tile[1] * channels, count)
        return contiguous(strips.swapaxes(1, 2))


class Shifted(NamedTuple):
    """One map's vertical shifts times another's horizontal ones give every shift."""

    upright: Strips
    lying: Strips


def shifted_tiles(maps: Array, grid: Grid, xp: Any) -> Shifted:
    """From halved maps of (regions, rows, columns, channels, n), with a mean square of one."""
    # Scaled so that the sum of two tiles' products, one for each way round, is a correlation.
    padded = pad(maps * (2 * math.prod(grid.tile)) ** -0.5, grid.reach, xp)
    return Shifted(
        Strips(padded, grid.tile, grid.reach, xp),
        Strips(padded.swapaxes(1, 2), grid.tile[::-1], grid.reach[::-1], xp),
    )


def deformation(first: Shifted, second: Shifted, grid: Grid, xp: Any) -> Array:
    """How far each tile's skin lies in the second map from where it lies in the first.

    Returns:
        (2, first maps, second maps, regions, tile rows, tile columns): down, then right, in cells.
    """
    # Arrays are (shifts down, shifts right, tile rows, tile columns, regions, firsts, seconds).
    correlations = _correlations(first, second, xp)
    shape, spare = correlations.shape, xp.empty_like(correlations)
    # Each round adds the neighbours' beliefs to a tile's own, and so they grow by this much.
    growth = 1 + _NEIGHBOUR_WEIGHT
    scale = 1 / (_SOFTNESS * growth)
    own = _mixed(correlations, _WINDOW_SIGMA_TILES, scale, spare, xp)
    own -= constant(xp, _distance_costs, grid, scale)
    belief, reached, size = own, xp.empty_like(own), 1.0
    for _ in range(_ROUNDS):
        _within_a_step(belief, reached, spare, xp)
        belief = _mixed(reached, _NEIGHBOUR_SIGMA_TILES, _NEIGHBOUR_WEIGHT / size, spare, xp)
        belief += own
        size = growth

    # A soft arg-max places a tile between the whole shifts.
    likelihoods = xp.exp(xp.clip(belief, -_LARGEST_POWER, _LARGEST_POWER, out=belief), out=belief)
    by_row = likelihoods.reshape(shape[0] * shape[1], shape[2], -1).swapaxes(0, 1)
    sums = constant(xp, _moments, grid) @ by_row
    field = (sums[:, 1:] / sums[:, :1]).reshape(shape[2], 2, *shape[3:])
    return xp.moveaxis(field, (0, 2, 3), (4, 5, 3))


def pad(maps: Array, margin: tuple[int, int], xp: Any) -> Array:
    """(any, rows, columns, ...), with so many rows and columns of zeros around."""
    (count, rows, columns, *rest), (top, left) = maps.shape, margin
    padded = xp.zeros((count, rows + 2 * top, columns + 2 * left, *rest), dtype=maps.dtype)
    padded[:, top : top + rows, left : left + columns] = maps
    return padded


@cache
def constant(xp: Any, make: Callable[..., Any], *arguments: Hashable) -> Array:
    """What `make` gives, copied to the library's device once, since each copy makes a GPU wait."""
    return xp.asarray(make(*arguments))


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


def _shifts(grid: Grid) -> Floats:
    """(2, shifts down, shifts right)"""
    return np.array(np.meshgrid(*map(_steps, grid.reach), indexing="ij"), np.float32)


def _distance_costs(grid: Grid, scale: float) -> Floats:
    costs = scale * _COST_PER_SQUARED_CELL * np.square(_shifts(grid)).sum(axis=0)
    return costs.reshape(*costs.shape, 1, 1, 1, 1, 1)


def _moments(grid: Grid) -> Floats:
    """(3, shifts): what sums likelihoods, and weighs them by their shift down and right."""
    shifts = _shifts(grid).reshape(2, -1)
    return np.vstack([np.ones_like(shifts[0]), shifts])


def _correlations(first: Shifted, second: Shifted, xp: Any) -> Array:
    upright, lying = (_one_way(*pair, xp) for pair in zip(first, second, strict=True))
    upright = xp.moveaxis(upright, (4, 3, 2), (1, 2, 3))
    both = xp.empty(upright.shape, dtype=upright.dtype)
    return xp.add(upright, xp.moveaxis(lying, (4, 1), (0, 4)), out=both)


def _one_way(first: Strips, second: Strips, xp: Any) -> Array:
    """(steps along, regions, strips, tiles along, steps across, first maps, second maps)"""
    along, across = map(_steps, first.reach)
    ours, theirs = first.moved_across, [second.moved_along(step) for step in along]
    seconds = theirs[0].shape[-1]
    products = xp.empty((len(along), *ours.shape[:-1], seconds), dtype=ours.dtype)
    for tiles, product in zip(theirs, products, strict=True):
        xp.matmul(ours, tiles, out=product)
    return products.reshape(*products.shape[:4], len(across), -1, seconds)


def _mixed(scores: Array, sigma: float, weight: float, spare: Array, xp: Any) -> Array:
    """Mixes each tile's scores with its neighbours', in place."""
    # Many small products, since BLAS would spread a large one over threads of its own.
    downs, rights, rows, columns = scores.shape[:4]
    by_row, by_column = (downs * rights, rows, -1), (downs * rights * rows, columns, -1)
    weights = constant(xp, gaussian_weights, rows, rows, sigma) * weight
    xp.matmul(weights, scores.reshape(by_row), out=spare.reshape(by_row))
    if columns == 1:
        scores[...] = spare
    else:
        weights = constant(xp, gaussian_weights, columns, columns, sigma)
        xp.matmul(weights, spare.reshape(by_column), out=scores.reshape(by_column))
    return scores


def _within_a_step(scores: Array, best: Array, spare: Array, xp: Any) -> None:
    """For each shift, the best score among those beside it: skin stretches a little."""
    for source, pairs, target in (
        (scores, spare, best),
        [array.swapaxes(0, 1) for array in (best, spare, best)],
    ):
        xp.maximum(source[:-1], source[1:], out=pairs[:-1])
        xp.maximum(pairs[:-2], pairs[1:-1], out=target[1:-1])
        target[0], target[-1] = pairs[0], pairs[-2]


def contiguous(values: Array) -> Array:
    """Flattening copies only what is not, in either library."""
    return values.reshape(-1).reshape(values.shape)


def _steps(reach: int) -> range:
    return range(-reach, reach + 1)
