"""`evaluate`: the figures overall, by region, by group and by quality."""

import os
from dataclasses import dataclass

import numpy as np

from thenar.calibration.compare import AnyMethod, check_choices
from thenar.evaluation.rates import Rate, share
from thenar.evaluation.study import Study
from thenar.evaluation.trial import Figures, Trial
from thenar.geometry.regions import Floats
from thenar.matching.blocks import Hands
from thenar.recognizer import Recognizer, shared_recognizer

COMMON_FMR = 0.01
_MOST_GROUPS = 24
_DISCARDED = (0.0, 0.1, 0.2, 0.3)


@dataclass(frozen=True)
class Group:
    """The figures for the photos that share one value of a column."""

    figures: Figures
    fmr: Rate
    """At the threshold where the whole set's FMR is 1%, as is `fnmr`."""
    fnmr: Rate


@dataclass(frozen=True)
class Evaluation:
    """The error rates on a set of labelled photos: overall, and by region, group and quality."""

    model_id: str
    hands: Hands
    method: str
    photos: int
    people: int
    overall: Figures
    regions: dict[str, Figures]
    groups: dict[str, dict[str, Group]]
    """By the probe's side and the table's extra columns, then by their values."""
    discarding: dict[float, Figures]
    """Among accepted photos, without this share of the probes: those of the lowest quality."""
    refusals: dict[str, str]
    warnings: list[str]


def evaluate(
    labels: str | os.PathLike[str],
    *,
    hands: Hands = "same",
    method: AnyMethod = "elastic",
    palm: bool = False,
    recognizer: Recognizer | None = None,
) -> Evaluation:
    """Measures error rates on labelled photos.

    Args:
        labels: A CSV, or a folder with a folder for each person.
        hands: Whether to pair the same hand or opposite ones.
        method: The matcher.
        palm: The photos are cropped palms.
        recognizer: What embeds the photos, if not the shipped model.

    Returns:
        The figures overall, by region, by group and by quality, each with its interval.

    Raises:
        LabelError: The labels cannot be used, or give no genuine or no impostor pair.
    """
    check_choices(method, hands)
    recognizer = recognizer or shared_recognizer()
    return measure(Study.embed(labels, recognizer, palm), recognizer.model_id, method, hands)


def measure(
    study: Study, model_id: str, method: AnyMethod = "elastic", hands: Hands = "same"
) -> Evaluation:
    trial, warnings = study.trial(hands), study.warnings()
    parts = study.scores(trial, method, hands)
    scores, groups = parts.pop("hand"), {}
    columns: dict[str, list[str]] = {"side": [side or "" for side in study.sides()]}
    columns |= {name: [x.extra[name] for x in study.labels] for name in study.labels[0].extra}
    for column, cells in columns.items():
        if len({cell.lower() for cell in cells}) > _MOST_GROUPS:
            warnings.append(f"column {column!r} is left out: it has over {_MOST_GROUPS} values")
        elif found := _groups(trial, scores, [cell or "(blank)" for cell in cells]):
            groups[column] = found
    return Evaluation(
        model_id=model_id,
        hands=hands,
        method=method,
        photos=len(study.labels),
        people=trial.people,
        overall=trial.figures(scores),
        regions={
            name: trial.figures(part) for name, part in parts.items() if np.isfinite(part).any()
        },
        groups=groups,
        discarding=_discarding(study, trial, scores),
        refusals=study.refusals,
        warnings=warnings,
    )


def _groups(trial: Trial, scores: Floats, cells: list[str]) -> dict[str, Group]:
    values, names = np.char.lower(cells), {cell.lower(): cell for cell in reversed(cells)}
    # Where a column describes people, strangers from other groups would make a group look safer.
    personal = len(set(zip(trial.person, values, strict=True))) == trial.people
    threshold, groups = trial.curve(scores).threshold_at(COMMON_FMR), {}
    for value, name in sorted(names.items()):
        part = trial.among(values == value, values == value if personal else None)
        if part.measurable:
            curve = part.curve(scores)
            fmr = share(curve.impostor.values > threshold, curve.impostor.people, trial.people)
            fnmr = share(curve.genuine.values <= threshold, curve.genuine.people, trial.people)
            groups[name] = Group(part.figures(scores), fmr, fnmr)
    return groups


def _discarding(study: Study, trial: Trial, scores: Floats) -> dict[float, Figures]:
    quality = np.array([template.quality if template else -1 for template in study.templates])
    accepted = quality >= 0
    if not (ranked := quality[trial.probes][accepted[trial.probes]]).size:
        return {}
    parts = {s: trial.among(quality >= np.quantile(ranked, s), accepted) for s in _DISCARDED}
    return {dropped: part.figures(scores) for dropped, part in parts.items() if part.measurable}
