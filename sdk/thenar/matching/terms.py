"""The sums that a score is made of, for a block of templates against another."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thenar.backends.arrays import ArrayLibrary
from thenar.geometry.regions import Array, Floats
from thenar.matching import fine
from thenar.matching.elastic import Tiles, elastic_product, plan, tiles_of
from thenar.matching.registration import Grid
from thenar.template.value import Maps

_HIGHEST_BASELINE = 0.9
_CELLS_AT_ONCE = 64


class Terms(NamedTuple):
    """Each is (regions, first templates, second templates), or a sum over the regions."""

    product: Floats
    expected: Floats
    """The product that two strangers would have."""
    first_energy: Floats
    second_energy: Floats

    def score(self) -> Floats:
        """The cosine, rescaled so that strangers average zero and identical maps still give one."""
        most = np.sqrt(self.first_energy * self.second_energy)
        return np.minimum((self.product - self.expected) / np.maximum(most - self.expected, 1), 1)


def joined(palm: Terms, digits: Terms) -> Terms:
    return Terms(*map(np.concatenate, zip(palm, digits, strict=True)))


class CoarseBatch:
    """The palms or the digits of a few templates, laid out for matrix products."""

    def __init__(self, maps: Maps, blur: Floats, *, rigid: bool) -> None:
        count, regions, rows, columns, channels = maps.features.shape
        self.plan = plan(rows, columns, rigid=rigid)
        top, left = self.plan.margin
        size = (regions, rows + 2 * top, columns + 2 * left, channels, count)
        # Bytes are quicker to turn and to keep. They become floats a strip at a time.
        self.padded = np.zeros(size, np.int8)
        features = self.padded[:, top : top + rows, left : left + columns]
        features[:] = np.moveaxis(maps.features, 0, -1)
        self.energy = _in_pieces(np.square(features).sum(axis=3, dtype=np.int16))
        self.shown = _in_pieces(np.moveaxis(maps.shown, 0, -1))
        self.baselines = maps.baselines.T * (not rigid)
        self.blur = blur * (not rigid)

    def overlap(self, other: "CoarseBatch") -> Floats:
        """The share of each region that both show: (regions, ours, theirs)."""
        return summed(self.shown, other.shown) / np.float32(math.prod(self.shown.shape[1:3]))

    def against(self, other: "CoarseBatch", library: ArrayLibrary) -> Terms:
        xp = library.xp
        with library.computing():
            tiles, windows = (self._tiles(xp), other._tiles(xp)), xp.asarray(self.plan.windows)
            product = elastic_product(*tiles, self.plan, windows, xp.maximum)
        product = library.to_host(product)
        ours, theirs = summed(self.energy, other.shown), summed(self.shown, other.energy)
        baseline = self.baselines[:, :, None] + other.baselines[:, None]
        # Two blurred hands look alike; a blurred one and a sharp one do not.
        baseline += np.minimum.outer(self.blur, other.blur)
        expected = np.minimum(baseline, _HIGHEST_BASELINE) * np.sqrt(ours * theirs)
        return Terms(product, expected, ours, theirs)

    def _tiles(self, xp: Any) -> Tiles:
        # One buffer for every strip: fresh memory costs more than the conversion does.
        buffer = xp.empty(self.padded.size, dtype=xp.float32)

        def to_floats(strip: Array) -> Array:
            floats = buffer[: math.prod(strip.shape)].reshape(strip.shape)
            floats[:] = strip
            return floats

        return tiles_of(xp.asarray(self.padded), self.plan, to_floats)


class FineBatch:
    """The same templates' fine maps, (n, regions, rows, columns, channels)."""

    def __init__(self, maps: NDArray[np.int8], coarse: CoarseBatch, grid: Grid) -> None:
        self.maps, self.grid, self.shown = np.ascontiguousarray(maps), grid, coarse.shown
        # A byte holds the sum of two squares, and no more.
        squares = np.square(self.maps).view(np.uint8)
        by_cell = (squares[:, :, 0::2] + squares[:, :, 1::2]).astype(np.float32)
        by_cell = by_cell.reshape(*by_cell.shape[:2], math.prod(grid.cells), -1)
        energy = by_cell @ np.ones(by_cell.shape[-1], np.float32)
        self.energy = _in_pieces(np.moveaxis(energy, 0, -1)[:, None])

    def against(self, other: "FineBatch", library: ArrayLibrary) -> Terms:
        # Cropped palms have no digits, and a covered hand no palm.
        if self.shown.any() and other.shown.any():
            with library.computing():
                product = self._products(other, library)
            product = library.to_host(product)
        else:
            product = np.zeros((len(self.maps), len(other.maps), len(self.shown)), np.float32)
        product = np.moveaxis(product, -1, 0)
        energies = summed(self.energy, other.shown), summed(self.shown, other.energy)
        return Terms(product, np.zeros_like(product), *energies)

    def _products(self, other: "FineBatch", library: ArrayLibrary) -> Array:
        """(ours, theirs, regions)"""
        xp, rows = library.xp, min(len(self.maps), library.registered[0])
        ours = [*self._prepared(rows, xp)]
        columns = [
            xp.concatenate([fine.products(first, second, self.grid, xp) for first in ours])
            for second in other._prepared(math.prod(library.registered) // rows, xp)
        ]
        return xp.concatenate(columns, 1)

    def _prepared(self, count: int, xp: Any) -> Iterator[fine.Prepared]:
        maps = xp.asarray(self.maps)
        for start in range(0, len(maps), count):
            yield fine.prepare(maps[start : start + count], self.grid, xp)


def summed(ours: Floats, theirs: Floats) -> Floats:
    """All dot products of two arrays of (..., pieces, a piece's values, count).

    In pieces, since BLAS would spread a large product over threads that then spin and slow ours.
    """
    return (ours.swapaxes(-1, -2) @ theirs).sum(axis=-3)


def _in_pieces(cells: NDArray[Any]) -> Floats:
    """(regions, rows, columns, count), as `summed` takes it."""
    regions, rows, columns, count = cells.shape
    piece = math.gcd(rows * columns, _CELLS_AT_ONCE)
    return cells.astype(np.float32, order="C").reshape(regions, -1, piece, count)
