"""What a score was made of, cell by cell, for reports to draw."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import REGIONS, Floats
from thenar.matching.scoring import match
from thenar.template.value import Template, unpack


@dataclass(frozen=True)
class RegionComparison:
    """Each array is (rows, columns, ...), over the cells on which the two photos were laid."""

    name: str
    points_a: Floats
    """Where each cell lies in the first photo's aligned region: x and y, in its pixels."""
    points_b: Floats
    lines_a: Floats
    """How strong a crease the first photo shows there, from 0 to 1."""
    lines_b: Floats
    agreement: Floats
    """From -1 to 1."""
    compared: NDArray[np.bool_]


def explain(a: Template, b: Template) -> list[RegionComparison]:
    """The regions that both templates show, in order."""
    scored, found = match(a, b).regions, []
    maps = [
        (part.features[:, n] / np.float32(7), part.shown[:, n].all(axis=0))
        for part in unpack([a, b])
        for n in range(part.shown.shape[1])
    ]
    for region, (features, shown) in zip(REGIONS, maps, strict=True):
        if region.name in scored:
            cell = region.size[0] / len(shown)
            points = ((np.dstack(np.indices(shown.shape)[::-1]) + 0.5) * cell).astype(np.float32)
            lines = (-features.mean(axis=-1) * 2).clip(0, 1)
            agreement = (features.prod(axis=0).mean(axis=-1) * 4).clip(-1, 1)
            found.append(
                RegionComparison(region.name, points, points, lines[0], lines[1], agreement, shown)
            )
    return found
