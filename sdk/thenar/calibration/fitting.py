"""Fits a scale to scored pairs: what strangers score and, with true pairs, likelihood ratios."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from thenar.calibration.conditions import Doubles, terms
from thenar.calibration.likelihood import elub, logistic
from thenar.calibration.scales import Ratios, Scale

# A rate is estimated only where this many strangers' pairs, and of this many couples, reach it.
_LEAST_PAIRS = 30
_LEAST_COUPLES = 3
_COMMON_RATES = (0.999, 0.99, 0.9, 0.75)
_RARE_RATES = 40
# Keeps a condition that hardly varies in the data from mattering elsewhere.
_RIDGE = 1e-4
# For a bell curve, the log of a deviation's size averages this much below the log of the spread.
_LOG_SPREAD_OFFSET = 0.64


class Pairs(NamedTuple):
    scores: Doubles
    conditions: Doubles
    people: NDArray[np.intp]
    """(pairs, 2)"""

    def where(self, mask: NDArray[np.bool_]) -> "Pairs":
        return Pairs(self.scores[mask], self.conditions[mask], self.people[mask])


class Strangers(NamedTuple):
    """One source's impostors."""

    whole: Pairs
    partial: Pairs
    """With regions hidden, so that the rates hold for partial hands too."""

    def joined(self) -> Pairs:
        return Pairs._make(map(np.concatenate, zip(self.whole, self.partial, strict=True)))


def fit(genuine: Pairs, strangers: Strangers) -> Scale:
    """Rates, and likelihood ratios within the bounds that so many pairs support."""
    scale = fit_strangers(strangers)
    same = scale.standardised(genuine.scores, genuine.conditions)
    different = scale.standardised(strangers.whole.scores, strangers.whole.conditions)
    slope, offset = logistic(same, different)
    low, high = elub(slope * same + offset, slope * different + offset)
    # Pairs that share people are not independent, so they support less than their number suggests.
    low = max(low, -math.log10(len(np.unique(genuine.people))))
    high = min(high, -math.log10(scale.rates[-1]))
    least = genuine.conditions.min(axis=0).tolist()
    return replace(scale, ratios=Ratios([slope, offset], [low, high], least))


def fit_strangers(*sources: Strangers) -> Scale:
    """Rates alone.

    Photos of one source look more alike than others, and some sources more than others. So the
    level is that of the source whose strangers score highest, and only the tail's shape is pooled.
    """
    joined = [source.joined() for source in sources]
    bells = [_bell(pairs) for pairs in joined]
    whole_pairs = sum(len(source.whole.scores) for source in sources)
    couples = sum(map(_couples, joined))
    rarest = min(max(_LEAST_PAIRS / whole_pairs, _LEAST_COUPLES / couples), 0.5)
    rates = np.concatenate([_COMMON_RATES, np.geomspace(0.5, rarest, _RARE_RATES)])
    pooled = [b.standardised(p.scores, p.conditions) for b, p in zip(bells, joined, strict=True)]
    tail = np.quantile(np.concatenate(pooled), 1 - rates)
    high_score = max(np.quantile(pairs.scores, 0.99) for pairs in joined)

    def rarity(bell: Scale) -> float:
        return sum(float(bell.standardised(high_score, p.conditions).mean()) for p in joined)

    return replace(min(bells, key=rarity), tail=tail.tolist(), rates=rates.tolist())


def log_ratios(scale: Scale, pairs: Pairs) -> Doubles:
    assert scale.ratios
    return scale.ratios.logs(scale.standardised(pairs.scores, pairs.conditions))


def _couples(pairs: Pairs) -> int:
    return len(np.unique(np.sort(pairs.people, axis=1) @ [pairs.people.max() + 1, 1]))


def _bell(pairs: Pairs) -> Scale:
    """The mean and the spread of strangers' scores, with no tail yet."""
    known = terms(pairs.conditions)
    varies = np.arange(known.shape[1]) > 0
    centre = known.mean(axis=0) * varies
    design = known - centre
    ridge = np.diag(_RIDGE * len(design) * varies)

    def regressed(values: Doubles) -> Doubles:
        weights = np.linalg.solve(design.T @ design + ridge, design.T @ values)
        weights[0] -= weights @ centre
        return weights

    mean = regressed(pairs.scores)
    log_deviations = np.log(np.abs(pairs.scores - known @ mean) + 1e-4)
    return Scale(mean.tolist(), regressed(log_deviations + _LOG_SPREAD_OFFSET).tolist(), [], [])
