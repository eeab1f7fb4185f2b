"""Error rates, with 95% intervals from resampling people."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import Floats

Indices = NDArray[np.intp]
Doubles = NDArray[np.float64]

_RESAMPLES = 1000
_THRESHOLDS = 200
_Z = 1.959964
# A rate is given only if the trials hold at least this many errors of that kind.
_LEAST_ERRORS = 3


@dataclass(frozen=True)
class Rate:
    """A share from 0 to 1, with the ends of its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2%} ({100 * self.low:.2f} to {100 * self.high:.2f})"


@dataclass(frozen=True)
class Scores:
    values: Floats
    """Minus infinity where there is no score."""
    people: tuple[Indices, ...]
    """The one person, or the two, behind each."""


@dataclass(frozen=True)
class Curve:
    """A score at or above a threshold is a match, and a missing one never is."""

    genuine: Scores
    impostor: Scores
    people: int

    def eer(self) -> Rate:
        fmr, fnmr = self._exact
        crossing = np.abs(fmr - fnmr).argmin()
        fmrs, fnmrs = self._resampled
        at = np.arange(_RESAMPLES), np.abs(fmrs - fnmrs).argmin(axis=1)
        value = float(fmr[crossing] + fnmr[crossing]) / 2
        return _rate(value, (fmrs[at] + fnmrs[at]) / 2, len(self.genuine.values))

    def fnmr_at(self, fmr: float) -> Rate | None:
        if len(self.impostor.values) * fmr < _LEAST_ERRORS:
            return None
        value, resampled = (
            np.where(fmrs <= fmr + 1e-12, fnmrs, 1).min(axis=-1)
            for fmrs, fnmrs in (self._exact, self._resampled)
        )
        return _rate(float(value), resampled, len(self.genuine.values))

    def threshold_at(self, fmr: float) -> float:
        """The highest impostor score that must not match."""
        return float(self._sorted[1][-int(len(self.impostor.values) * fmr + 1e-9) - 1])

    def det(self) -> list[tuple[float, float, float]]:
        """Threshold, FMR and FNMR."""
        thresholds = self._grid[:-1]
        return [*map(tuple, np.column_stack([thresholds, *self._rates(thresholds)]).tolist())]

    @cached_property
    def _sorted(self) -> tuple[Floats, Floats]:
        return np.sort(self.genuine.values), np.sort(self.impostor.values)

    def _rates(self, thresholds: Floats) -> tuple[Doubles, Doubles]:
        genuine, impostor = (np.searchsorted(s, thresholds) / len(s) for s in self._sorted)
        return 1 - impostor, genuine

    @cached_property
    def _exact(self) -> tuple[Doubles, Doubles]:
        return self._rates(_thresholds(np.concatenate(self._sorted)))

    @cached_property
    def _grid(self) -> Floats:
        """Dense in both tails, where the rates that matter lie."""
        genuine, impostor = (
            scores[np.geomspace(1, len(scores), _THRESHOLDS).astype(int) - 1]
            for scores in (self._sorted[0], self._sorted[1][::-1])
        )
        return _thresholds(np.concatenate([genuine, impostor]))

    @cached_property
    def _resampled(self) -> tuple[Doubles, Doubles]:
        impostor, genuine = (
            _shares_below(scores, self._grid, self.people)
            for scores in (self.impostor, self.genuine)
        )
        return 1 - impostor, genuine


def share(hits: NDArray[np.bool_], people: tuple[Indices, ...], count: int) -> Rate:
    misses = Scores((~hits).astype(np.float32), people)
    resampled = _shares_below(misses, np.array([0.5], np.float32), count)[:, 0]
    return _rate(float(hits.mean()), resampled, len(hits))


def _thresholds(scores: Floats) -> Floats:
    return np.append(np.unique(scores[np.isfinite(scores)]), np.float32(np.inf))


def _shares_below(scores: Scores, thresholds: Floats, people: int) -> Doubles:
    """(resamples, thresholds)

    A pair of people drawn a and b times counts a + b - 1 times. To first order that is a * b, and
    it costs one pass over the pairs, not one for each resample.
    """
    bins, size = np.searchsorted(thresholds, scores.values, side="right"), len(thresholds) + 1
    each = sum(np.bincount(who * size + bins, minlength=people * size) for who in scores.people)
    below = np.reshape(each, (people, size)).cumsum(axis=1).astype(float)
    counts = _draws(people) @ below - (1 - 1 / len(scores.people)) * below.sum(axis=0)
    # A resample may hold none of a small group's people.
    counts = np.where(counts[:, -1:] > 0, counts, below.sum(axis=0))
    return (counts[:, :-1] / counts[:, -1:]).clip(0, 1)


@cache
def _draws(people: int) -> Doubles:
    rng = np.random.default_rng(0)
    return rng.multinomial(people, np.full(people, 1 / people), _RESAMPLES).astype(float)


def _rate(value: float, resampled: Doubles, trials: int) -> Rate:
    """Never narrower than Wilson's interval: resampling no errors would promise none."""
    spread = _Z**2 / trials
    middle = (value + spread / 2) / (1 + spread)
    half = math.sqrt(spread * value * (1 - value) + spread**2 / 4) / (1 + spread)
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    return Rate(value, max(min(low, middle - half), 0), min(max(high, middle + half, value), 1))
