"""The sums that a same-hand score is made of, for a block of templates against another."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import Floats
from thenar.matching.elastic import Tiles, elastic_product, plan, tiles_of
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
    overlap: Floats

    def score(self) -> Floats:
        """The cosine, rescaled so that strangers average zero and identical maps still give one."""
        most = np.sqrt(self.first_energy * self.second_energy)
        return np.minimum((self.product - self.expected) / np.maximum(most - self.expected, 1), 1)

    def total(self, regions: slice = slice(None)) -> "Terms":
        return Terms(*(term[regions].sum(axis=0) for term in self))


class Batch:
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
        cells = (regions, -1, math.gcd(rows * columns, _CELLS_AT_ONCE), count)
        energy = np.square(features).sum(axis=3, dtype=np.int16)
        self.energy = energy.astype(np.float32).reshape(cells)
        self.shown = np.moveaxis(maps.shown, 0, -1).astype(np.float32, order="C").reshape(cells)
        self.baselines, self.blur = (level * (not rigid) for level in (maps.baselines.T, blur))

    def against(self, other: "Batch") -> Floats:
        windows = self.plan.windows
        product = elastic_product(self._tiles(), other._tiles(), self.plan, windows, np.maximum)
        energies = summed(self.energy, other.shown), summed(self.shown, other.energy)
        baseline = self.baselines[:, :, None] + other.baselines[:, None]
        # Two blurred hands look alike; a blurred one and a sharp one do not.
        baseline += np.minimum.outer(self.blur, other.blur)
        expected = np.minimum(baseline, _HIGHEST_BASELINE) * np.sqrt(energies[0] * energies[1])
        overlap = summed(self.shown, other.shown) / math.prod(self.shown.shape[1:3])
        return np.stack([product, expected, *energies, overlap])

    def _tiles(self) -> Tiles:
        # One buffer for every strip: fresh memory costs more than the conversion does.
        buffer = np.empty(self.padded.size, np.float32)

        def to_floats(strip: NDArray[np.int8]) -> Floats:
            floats = buffer[: strip.size].reshape(strip.shape)
            floats[:] = strip
            return floats

        return tiles_of(self.padded, self.plan, to_floats)


def summed(ours: Floats, theirs: Floats) -> Floats:
    """All dot products of two arrays of (..., pieces, a piece's values, count).

    In pieces, since BLAS would spread a large product over threads that then spin and slow ours.
    """
    return (ours.swapaxes(-1, -2) @ theirs).sum(axis=-3)
