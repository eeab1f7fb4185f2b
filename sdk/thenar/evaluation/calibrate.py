"""`calibrate`: fits false-match rates and likelihood ratios, and tests them on people left out."""

import os
from collections import Counter
from dataclasses import dataclass

import numpy as np

from thenar.calibration.compare import check_choices
from thenar.calibration.conditions import Doubles
from thenar.calibration.fitting import Pairs, Strangers, fit, fit_strangers, log_ratios
from thenar.calibration.likelihood import cllr, cllr_min
from thenar.calibration.scales import Calibration, scale_name
from thenar.errors import CalibrationError
from thenar.evaluation.pairs import Found, pairs_of, partial_impostors
from thenar.evaluation.study import Study
from thenar.evaluation.trial import Trial
from thenar.matching.blocks import Hands
from thenar.recognizer import Recognizer, shared_recognizer
from thenar.template.packing import without_detail
from thenar.template.value import Template, has_detail

LEAST_PEOPLE = 30
LEAST_GENUINE_PAIRS = 100
LEAST_PEOPLE_FOR_RATES = 3
_FOLDS = 5
_TIPPETT_POINTS = 200


@dataclass(frozen=True)
class Calibrated:
    """A new calibration, and how well it did on people who were left out of its fit."""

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
    """Fits false-match rates and likelihood ratios to a lab's own labelled photos.

    Args:
        labels: As for `evaluate`. The photos should all be of palms, or all of backs.
        hands: Whether the calibration is for the same hand or for opposite ones.
        palm: The photos are cropped palms.
        population: The people and photos, in words for reports.
        recognizer: What embeds the photos, if not the shipped model.

    Returns:
        The calibration, and how well it did on people who were left out of the fit.

    Raises:
        CalibrationError: There are too few people or genuine pairs.
        LabelError: The labels cannot be used.
    """
    check_choices("elastic", hands)
    study = Study.embed(labels, recognizer or shared_recognizer(), palm)
    return calibrate_study(study, hands, population or os.path.basename(os.path.abspath(labels)))


def calibrate_study(study: Study, hands: Hands, population: str) -> Calibrated:
    """For the surface that most of the photos show."""
    trial, templates = study.trial(hands), _of_commonest_surface(study.templates)
    genuine, impostor = pairs_of(templates, trial, hands)
    people = np.unique(genuine.people)
    if len(people) < LEAST_PEOPLE or len(genuine.scores) < LEAST_GENUINE_PAIRS:
        raise CalibrationError(
            f"too little data: {len(genuine.scores)} genuine pairs of {len(people)} people, and a "
            f"calibration needs {LEAST_GENUINE_PAIRS} of {LEAST_PEOPLE} or more"
        )
    strangers = Strangers(impostor, partial_impostors(templates, trial, hands))
    same, different = _cross_validated(genuine, strangers, trial.people)
    example = next(filter(None, templates))
    scales = {scale_name(example, hands, fine=has_detail(example)): fit(genuine, strangers)}
    if has_detail(example):
        # A gallery may still hold templates of an earlier model.
        coarse = [template and without_detail(template) for template in templates]
        true_pairs, whole = pairs_of(coarse, trial, hands)
        strangers = Strangers(whole, partial_impostors(coarse, trial, hands))
        scales[scale_name(example, hands, fine=False)] = fit(true_pairs, strangers)
    words = _described(population, templates, trial)
    return Calibrated(
        Calibration(example.model_id, words, scales, example.family),
        len(people),
        len(genuine.scores),
        len(impostor.scores),
        cllr(same, different),
        cllr_min(same, different),
        _tippett(same, different),
        study.warnings(),
    )


def fit_rates(
    labels: str | os.PathLike[str], *, recognizer: Recognizer, population: str
) -> Calibration:
    """Same-hand false-match rates alone, for a new bundle. They need no genuine pair.

    Raises:
        CalibrationError: The photos show too few people.
    """
    study = Study.embed(labels, recognizer, palm=False)
    templates = _of_commonest_surface(study.templates)
    people = [label.person for label in study.labels]
    if len({p for p, t in zip(people, templates, strict=True) if t}) < LEAST_PEOPLE_FOR_RATES:
        raise CalibrationError(f"too little data: rates need {LEAST_PEOPLE_FOR_RATES} people")
    trial = Trial.of(people, study.sides(), [None] * len(people))
    _, whole = pairs_of(templates, trial, "same")
    scale = fit_strangers(Strangers(whole, partial_impostors(templates, trial, "same")))
    example = next(filter(None, templates))
    scales = {scale_name(example, "same", fine=has_detail(example)): scale}
    words = _described(population, templates, trial)
    return Calibration(example.model_id, words, scales, example.family)


def _of_commonest_surface(templates: Found) -> list[Template | None]:
    surfaces = Counter(template.surface for template in templates if template)
    commonest = max(surfaces, key=surfaces.__getitem__, default=None)
    return [t if t and t.surface == commonest else None for t in templates]


def _described(population: str, templates: Found, trial: Trial) -> str:
    return f"{population} ({sum(map(bool, templates)):,} photos of {trial.people:,} people)"


def _cross_validated(genuine: Pairs, strangers: Strangers, people: int) -> tuple[Doubles, Doubles]:
    """The logs of the genuine and the impostor pairs' ratios, each fitted on other people."""
    # People with a genuine pair are dealt out first, so that every fold has some.
    order = np.argsort(~np.isin(np.arange(people), genuine.people), kind="stable")
    fold_of = np.empty(people, np.intp)
    fold_of[order] = np.arange(people) % _FOLDS
    same: list[Doubles] = []
    different: list[Doubles] = []
    for fold in range(_FOLDS):
        known, *others = (
            p.where((fold_of[p.people] != fold).all(1)) for p in (genuine, *strangers)
        )
        scale = fit(known, Strangers(*others))
        for logs, pairs in ((same, genuine), (different, strangers.whole)):
            logs.append(log_ratios(scale, pairs.where((fold_of[pairs.people] == fold).all(1))))
    return np.concatenate(same), np.concatenate(different)


def _tippett(same: Doubles, different: Doubles) -> list[tuple[float, float, float]]:
    every = np.concatenate([same, different])
    levels = np.linspace(every.min() - 0.1, every.max() + 0.1, _TIPPETT_POINTS).tolist()
    return [(x, float((same > x).mean()), float((different > x).mean())) for x in levels]
