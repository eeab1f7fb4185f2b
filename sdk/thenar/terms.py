"""The sums that a same-hand score is made of, for a block of templates against another."""

from typing import NamedTuple

import numpy as np

from thenar.elastic import elastic_product, plan, tiles_of
from thenar.geometry import Floats
from thenar.template import Maps

_HIGHEST_BASELINE = 0.9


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
        # Turned while they are still bytes.
        features = np.ascontiguousarray(np.moveaxis(maps.features, 0, -1)).astype(np.float32)
        padded = np.zeros(size, np.float32)
        padded[:, top : top + rows, left : left + columns] = features
        self.tiles = tiles_of(padded, self.plan)
        energy = np.einsum("rijcn,rijcn->rijn", features, features)
        self.energy = energy.reshape(regions, -1, count).swapaxes(1, 2)
        self.shown = maps.shown.reshape(count, regions, -1).swapaxes(0, 1).astype(np.float32)
        self.baselines, self.blur = (level * (not rigid) for level in (maps.baselines.T, blur))

    def against(self, other: "Batch") -> Floats:
        product = elastic_product(self.tiles, other.tiles, self.plan, self.plan.windows, np.maximum)
        shown, energy = other.shown.swapaxes(1, 2), other.energy.swapaxes(1, 2)
        energies = self.energy @ shown, self.shown @ energy
        baseline = self.baselines[:, :, None] + other.baselines[:, None]
        # Two blurred hands look alike; a blurred one and a sharp one do not.
        baseline += np.minimum.outer(self.blur, other.blur)
        expected = np.minimum(baseline, _HIGHEST_BASELINE) * np.sqrt(energies[0] * energies[1])
        return np.stack([product, expected, *energies, self.shown @ shown / shown.shape[1]])
