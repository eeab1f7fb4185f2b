"""`calibrate`: fits false-match rates and likelihood ratios, and tests them on people left out."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from thenar.api import shared_recognizer
from thenar.calibration.compare import check_choices
from thenar.calibration.conditions import Doubles, conditions, terms
from thenar.calibration.likelihood import cllr, cllr_min, elub, logistic
from thenar.calibration.scales import Calibration, Ratios, Scale
from thenar.errors import CalibrationError
from thenar.evaluation.study import Study
from thenar.evaluation.trial import Mask, Trial
from thenar.geometry.regions import REGIONS
from thenar.matching.scoring import Hands, score_matrix
from thenar.recognizer import Recognizer
from thenar.template.value import Template, without

LEAST_PEOPLE, LEAST_GENUINE = 30, 100
_FOLDS = 5
_MOST_PAIRS = 1_000_000
# A rate is estimated only where this many strangers' pairs, and of this many couples, reach it.
_LEAST_PAIRS, _LEAST_COUPLES = 30, 3
_NAMES = [region.name for region in REGIONS]
_HIDDEN = (_NAMES[:1], _NAMES[1:], _NAMES[:2], [_NAMES[0], _NAMES[-1]], _NAMES[1:3], _NAMES[4:])


class Pairs(NamedTuple):
    scores: Doubles
    conditions: Doubles
    people: np.ndarray
    """(pairs, 2)"""

    def where(self, mask: Mask) -> "Pairs":
        return Pairs(*(part[mask] for part in self))


@dataclass(frozen=True)
class Calibrated:
    calibration: Calibration
    people: int
    genuine_pairs: int
    impostor_pairs: int
    cllr: float
    """On people left out of the fit, as are the rest."""
    cllr_min: float
    tippett: list[tuple[float, float, float]]
    """A ratio's base-10 log, and the shares of genuine and of impostor pairs that exceed it."""
    warnings: list[str]


def calibrate(
    labels: str | os.PathLike[str],
    *,
    hands: Hands = "same",
    palm: bool = False,
    population: str | None = None,
    recognizer: Recognizer | None = None,
) -> Calibrated:
    """`labels` is as for `evaluate`. `population` describes the people and photos, for reports."""
    check_choices("elastic", hands)
    study = Study.embed(labels, recognizer or shared_recognizer(), palm)
    return calibrate_study(study, hands, population or os.path.basename(os.path.abspath(labels)))


def calibrate_study(study: Study, hands: Hands, population: str) -> Calibrated:
    trial, accepted = study.trial(hands), [t for t in study.templates if t]
    genuine, impostor = pairs_of(study.templates, trial, hands)
    people = np.unique(genuine.people)
    if len(people) < LEAST_PEOPLE or len(genuine.scores) < LEAST_GENUINE:
        raise CalibrationError(
            f"too little data: {len(genuine.scores)} genuine pairs of {len(people)} people, and a "
            f"calibration needs {LEAST_GENUINE} of {LEAST_PEOPLE} or more"
        )
    partial = partial_pairs(study.templates, trial, hands)
    fold, tested = np.zeros(trial.people, int), list[list[Doubles]]()
    fold[np.argsort(~np.isin(np.arange(trial.people), people), kind="stable")] = (
        np.arange(trial.people) % _FOLDS
    )
    for n in range(_FOLDS):
        scale = fit(
            *(p.where((fold[p.people] != n).all(axis=1)) for p in (genuine, impostor, partial))
        )
        tested.append(
            [
                log_ratios(scale, p.where((fold[p.people] == n).all(axis=1)))
                for p in (genuine, impostor)
            ]
        )
    same, different = (np.concatenate(logs) for logs in zip(*tested, strict=True))
    levels = np.linspace(
        min(same.min(), different.min()) - 0.1, max(same.max(), different.max()) + 0.1, 200
    )
    words = f"{population} ({len(accepted):,} photos of {trial.people:,} people)"
    scales = {f"{accepted[0].kind} {hands}": fit(genuine, impostor, partial)}
    return Calibrated(
        Calibration(accepted[0].model_id, words, scales),
        len(people),
        len(genuine.scores),
        len(impostor.scores),
        cllr(same, different),
        cllr_min(same, different),
        [(x, float((same > x).mean()), float((different > x).mean())) for x in levels.tolist()],
        study.warnings(),
    )


def pairs_of(
    templates: Sequence[Template | None],
    trial: Trial,
    hands: Hands,
    probes: Sequence[Template | None] | None = None,
) -> tuple[Pairs, Pairs]:
    """The genuine and the impostor pairs that have a score. `probes` replaces that side's."""
    ours, theirs = probes or templates, templates
    kept = [
        np.array([side[n] is not None for n in numbers])
        for side, numbers in ((ours, trial.probes), (theirs, trial.gallery))
    ]
    a, b = (
        [t for n in numbers if (t := side[n])]
        for side, numbers in ((ours, trial.probes), (theirs, trial.gallery))
    )
    if not (a and b):
        raise CalibrationError("too little data: no photo was accepted")
    scores, found = score_matrix(a, b, hands=hands), conditions(a, b)

    def of(kind: Mask) -> Pairs:
        rows, columns = trial.pairs(kind & kept[0][:, None] & kept[1])
        rows, columns = (n[:: math.ceil(len(rows) / _MOST_PAIRS) or 1] for n in (rows, columns))
        at = kept[0].cumsum()[rows] - 1, kept[1].cumsum()[columns] - 1
        people = np.column_stack(
            [trial.person[trial.probes[rows]], trial.person[trial.gallery[columns]]]
        )
        return Pairs(scores[at].astype(float), found[at], people).where(np.isfinite(scores[at]))

    return of(trial.genuine), of(trial.impostor)


def partial_pairs(templates: Sequence[Template | None], trial: Trial, hands: Hands) -> Pairs:
    """Impostors with regions hidden, so that the rates hold for partial hands too."""
    hidden = [
        t and (without(t, _HIDDEN[n % len(_HIDDEN)]) if t.kind == "hand" else t)
        for n, t in enumerate(templates)
    ]
    return pairs_of(templates, trial, hands, hidden)[1]


def fit(genuine: Pairs, impostor: Pairs, partial: Pairs) -> Scale:
    scale = fit_strangers((impostor, partial))
    same, different = (scale.standardised(p.scores, p.conditions) for p in (genuine, impostor))
    slope, offset = logistic(same, different)
    low, high = elub(slope * same + offset, slope * different + offset)
    # Pairs that share people are not independent, so they support less than their number suggests.
    bounds = [
        max(low, -math.log10(len(np.unique(genuine.people)))),
        min(high, -math.log10(scale.rates[-1])),
    ]
    return replace(
        scale, ratios=Ratios([slope, offset], bounds, genuine.conditions.min(axis=0).tolist())
    )


def fit_strangers(*sources: tuple[Pairs, Pairs]) -> Scale:
    """From each source's impostors, whole and partial.

    Photos of one source look more alike than others, and some sources more than others. So the
    level is that of the source whose strangers score highest, and only the tail's shape is pooled.
    """
    joined = [Pairs(*map(np.concatenate, zip(*source, strict=True))) for source in sources]
    bells = [_bell(pairs) for pairs in joined]
    couples = sum(
        len(np.unique(np.sort(p.people, axis=1) @ [p.people.max() + 1, 1])) for p in joined
    )
    whole = sum(len(impostor.scores) for impostor, _ in sources)
    least = min(max(_LEAST_PAIRS / whole, _LEAST_COUPLES / couples), 0.5)
    rates = np.concatenate([[0.999, 0.99, 0.9, 0.75], np.geomspace(0.5, least, 40)])
    pooled = [b.standardised(p.scores, p.conditions) for b, p in zip(bells, joined, strict=True)]
    tail = np.quantile(np.concatenate(pooled), 1 - rates)
    high = max(np.quantile(pairs.scores, 0.99) for pairs in joined)
    worst = min(bells, key=lambda b: sum(b.standardised(high, p.conditions).mean() for p in joined))
    return replace(worst, tail=tail.tolist(), rates=rates.tolist())


def _bell(pairs: Pairs) -> Scale:
    """The mean and the spread of strangers' scores, with no tail yet."""
    known = terms(pairs.conditions)
    centre = known.mean(axis=0) * (np.arange(known.shape[1]) > 0)

    def regressed(values: Doubles) -> Doubles:
        # The ridge keeps a condition that hardly varies here from mattering elsewhere.
        design = known - centre
        ridge = np.diag(1e-4 * len(design) * (np.arange(len(centre)) > 0))
        weights = np.linalg.solve(design.T @ design + ridge, design.T @ values)
        weights[0] -= weights @ centre
        return weights

    mean = regressed(pairs.scores)
    # For a bell curve, the log of a deviation's size averages 0.64 below the log of the spread.
    log_spread = regressed(np.log(np.abs(pairs.scores - known @ mean) + 1e-4) + 0.64)
    return Scale(mean.tolist(), log_spread.tolist(), [], [])


def log_ratios(scale: Scale, pairs: Pairs) -> Doubles:
    assert scale.ratios
    return scale.ratios.logs(scale.standardised(pairs.scores, pairs.conditions))
