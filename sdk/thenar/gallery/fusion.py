"""Joins a hand's scores against several references of one person."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from thenar.calibration.compare import false_match_rates
from thenar.calibration.scales import Calibration
from thenar.gallery.rarity import rarities
from thenar.geometry.regions import Floats
from thenar.matching.blocks import Hands
from thenar.matching.scoring import FalseMatchRate
from thenar.template.value import Template


class Fused(NamedTuple):
    """For each stored hand."""

    scores: NDArray[np.float64]
    """Their `rarities`, or their plain scores if the model has no calibration."""
    nearest: NDArray[np.intp]
    """The index of the reference that it is most like."""
    rates: list[FalseMatchRate] | None


def fuse(
    references: Sequence[Template],
    stored: Sequence[Template],
    scores: Floats,
    hands: Hands,
    calibration: Calibration | None,
) -> Fused:
    """Each stored hand counts by the reference that it is most like.

    A stranger has as many chances as there are references, so the rate is multiplied by their
    number. That holds however alike the references are.

    Args:
        references: Templates of one framing, as `as_calibrated` gives them.
        stored: Templates of that framing, each comparable with one reference at least.
        scores: (references, stored), with NaN where a pair is not comparable.
        hands: Whether the same or opposite hands were compared.
        calibration: A lab's own, in place of the shipped one.
    """
    rates = false_match_rates(references, stored, scores, hands, calibration)
    evidence = scores.astype(np.float64) if rates is None else rarities(rates)
    nearest = np.nanargmax(evidence, axis=0)
    fused = np.nanmax(evidence, axis=0)
    if rates is None:
        return Fused(fused, nearest, None)
    chances = np.isfinite(scores).sum(axis=0).tolist()
    allowed = []
    for column, row in enumerate(nearest.tolist()):
        rate = rates.of(row, column)
        value = min(rate.value * chances[column], 1.0)
        allowed.append(FalseMatchRate(value, rate.is_bound, rate.population))
    return Fused(fused, nearest, allowed)
