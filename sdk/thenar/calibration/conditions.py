"""What two photos share, and how good they are: strangers' scores depend on both."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import REGION_SHARES
from thenar.matching.blocks import MIN_OVERLAP, MIN_REGION_OVERLAP
from thenar.template.value import Template, shown_cells

Doubles = NDArray[np.float64]

CONDITIONS = ("palm shared", "digits shared", "lower quality", "higher quality")
TERMS = len(CONDITIONS) + 2


def conditions(probes: Sequence[Template], references: Sequence[Template]) -> Doubles:
    """(probes, references, `CONDITIONS`)"""
    shares = []
    for ours, theirs in zip(shown_cells(probes), shown_cells(references), strict=True):
        a, b = (m.reshape(*m.shape[:2], -1).swapaxes(0, 1).astype("f4") for m in (ours, theirs))
        shared = a @ b.swapaxes(1, 2) / a.shape[-1]
        shares.append((shared * (shared >= MIN_REGION_OVERLAP)).mean(axis=0))
    qualities = [[template.quality for template in side] for side in (probes, references)]
    return np.dstack([*shares, np.minimum.outer(*qualities), np.maximum.outer(*qualities)])


def terms(found: Doubles) -> Doubles:
    """The mean and the spread's log are linear in these. Less overlap leaves more to chance."""
    overlap = found[..., :1] * REGION_SHARES[0] + found[..., 1:2] * (1 - REGION_SHARES[0])
    chance = np.maximum(overlap, MIN_OVERLAP) ** -0.5
    return np.concatenate([np.ones_like(chance), chance, found], axis=-1)
