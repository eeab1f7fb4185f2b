"""Makes one score of the likenesses of coarse and fine creases, on one scale for all cameras.

From each likeness it takes what strangers would reach with two such photos, and counts the rest in
strangers' deviations. Each then weighs as much as both photos resolve of it.
"""

from typing import NamedTuple

import numpy as np

from thenar.geometry.regions import Floats
from thenar.template.detail import BASELINE_RANK, LOG_SIGNAL, LOG_SPREAD, SHADING_SLOPE, FineMaps


class Weights(NamedTuple):
    """For each of `COMPONENTS`: fine palm, coarse palm, descriptor, fine digits, coarse digits."""

    fixed: tuple[float, ...]
    signal_powers: tuple[float, ...] = (0, 0, 0, 0, 0)
    """With one, the weight is also in proportion to what both photos resolve."""
    deviations_at_a_half: float = 18.0
    """A pair that stands so far above strangers scores about a half."""


SAME_PALM = Weights(fixed=(0.075, 0.35, 0, 0.035, 0.25), signal_powers=(1, 0, 0, 1, 0))
# The training photos have no sharp backs, so strangers' backs stand higher than their traits say.
SAME_BACK = Weights(fixed=(0.6, 1, 0, 0.4, 0.6), deviations_at_a_half=25.0)
OPPOSITE = Weights(fixed=(0.3, 1, 1, 0.6, 0.5))
# How strangers' likenesses go together, on the training photos.
_CORRELATIONS = np.array(
    [
        [1.0, 0.3, 0.2, 0.1, 0.1],
        [0.3, 1.0, 0.3, 0.1, 0.4],
        [0.2, 0.3, 1.0, 0.1, 0.2],
        [0.1, 0.1, 0.1, 1.0, 0.2],
        [0.1, 0.4, 0.2, 0.2, 1.0],
    ],
    np.float32,
)
_TINY = 1e-6


class Likenesses(NamedTuple):
    """Each is (parts, components, first templates, second templates)."""

    values: Floats
    """One for a photo against itself."""
    shares: Floats
    """How much of the component's regions both photos show."""


class PairTraits(NamedTuple):
    """Each is (components, first templates, second templates), where all of a component shows."""

    baseline: Floats
    spread: Floats
    weight: Floats
    deviations_at_a_half: float


def shared_shading(first: FineMaps, second: FineMaps) -> Floats:
    """(first templates, second templates): zero for unrelated light, and one for the same."""
    ours, theirs = (side.shading.astype(np.float32) for side in (first, second))
    norms = np.outer(np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1))
    # Not by BLAS, whose threads would spin and slow ours.
    correlation = np.einsum("ac,bc->ab", ours, theirs) / (norms + _TINY)
    # Strangers gain most where the light is nearly the same.
    return correlation * (1 + correlation) / 2


def pair_traits(first: FineMaps, second: FineMaps, weights: Weights) -> PairTraits:
    ours, theirs = first.traits.transpose(1, 0, 2), second.traits.transpose(1, 0, 2)

    def sum_of(trait: int) -> Floats:
        return ours[:, :, None, trait] + theirs[:, None, :, trait]

    baseline = ours[..., :BASELINE_RANK] @ theirs[..., :BASELINE_RANK].swapaxes(1, 2)
    baseline += sum_of(SHADING_SLOPE) * shared_shading(first, second)
    fixed, powers = np.array([weights.fixed, weights.signal_powers], np.float32)[..., None, None]
    weight = fixed * np.exp(powers * sum_of(LOG_SIGNAL))
    return PairTraits(baseline, np.exp(sum_of(LOG_SPREAD)), weight, weights.deviations_at_a_half)


def fused(likenesses: Likenesses, traits: PairTraits) -> Floats:
    """(parts, first templates, second templates): near zero for strangers, and at most one."""
    # Less skin leaves more to chance.
    certainty = np.sqrt(likenesses.shares)
    deviations = (likenesses.values - traits.baseline) / traits.spread * certainty
    weights = traits.weight * certainty
    weights /= weights.sum(axis=1, keepdims=True) + _TINY * _TINY
    variance = np.einsum("pkab,kl,plab->pab", weights, _CORRELATIONS, weights)
    total = (weights * deviations).sum(axis=1) / np.sqrt(variance + _TINY)
    # This is close to one for all but copies of a photo, whose score it lifts to one.
    unlikeness = 1 - (weights * likenesses.values).sum(axis=1).clip(0, 1) ** 2
    return total / (np.abs(total) + traits.deviations_at_a_half * unlikeness + _TINY)
