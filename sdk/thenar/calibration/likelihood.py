"""Likelihood ratios from scores, their limits, and their cost. All ratios are base-10 logs."""

import math

import numpy as np

from thenar.calibration.conditions import Doubles

_STEP = 0.01


def logistic(same: Doubles, different: Doubles) -> tuple[float, float]:
    """The slope and offset of the line that gives the least Cllr."""
    values = np.concatenate([same, different])
    design = np.column_stack([values, np.ones_like(values)])
    counts = [len(same), len(different)]
    # Platt's softened targets keep the slope finite when the two kinds do not overlap.
    targets = np.repeat([1 - 1 / (counts[0] + 2), 1 / (counts[1] + 2)], counts)
    weights, line = np.repeat(0.5 / np.array(counts), counts), np.zeros(2)
    for _ in range(60):
        belief = (1 + np.tanh(design @ line / 2)) / 2
        curvature = (design.T * weights * belief * (1 - belief)) @ design + 1e-9 * np.eye(2)
        line -= (step := np.linalg.solve(curvature, design.T @ (weights * (belief - targets))))
        if np.abs(step).max() < 1e-8:
            break
    slope, offset = (line / math.log(10)).tolist()
    return slope, offset


def elub(same: Doubles, different: Doubles) -> tuple[float, float]:
    """Vergeer and others' empirical lower and upper bounds.

    Between them, deciding by the ratio costs no more than having no evidence, even if the next
    case of each kind were as misleading as can be.
    """
    ordered = np.sort(same), np.sort(different)

    def farthest(limit: float) -> float:
        thresholds = np.arange(0, min(abs(limit), 12) + _STEP / 2, _STEP) * np.sign(limit)
        below = [np.searchsorted(ratios, thresholds, side="right") for ratios in ordered]
        missed = (below[0] + 1) / (len(same) + 1)
        mistaken = (len(different) - below[1] + 1) / (len(different) + 1)
        safe = missed + 10**thresholds * mistaken <= np.minimum(10**thresholds, 1)
        return float(thresholds[max(np.append(safe, False).argmin() - 1, 0)])

    every = np.concatenate(ordered)
    return farthest(min(every.min(), 0)), farthest(max(every.max(), 0))


def cllr(same: Doubles, different: Doubles) -> float:
    """0 for perfect ratios, and 1 for always saying 1."""
    costs = (np.logaddexp2(0, ratios * math.log2(10)).mean() for ratios in (-same, different))
    return float(sum(costs) / 2)


def cllr_min(same: Doubles, different: Doubles) -> float:
    """The Cllr of the best rescaling that keeps their order, by pooling adjacent violators."""
    levels, level = np.unique(np.concatenate([same, different]), return_inverse=True)
    shares = [np.bincount(n, minlength=len(levels)) / len(n) for n in np.split(level, [len(same)])]
    pools: list[tuple[float, float]] = []
    for ours, theirs in zip(*(share.tolist() for share in shares), strict=True):
        while pools and pools[-1][0] * theirs >= ours * pools[-1][1]:
            earlier = pools.pop()
            ours, theirs = ours + earlier[0], theirs + earlier[1]
        pools.append((ours, theirs))
    return sum(part * math.log2(sum(pool) / part) for pool in pools for part in pool if part) / 2
