"""A trial's pairs with their scores and conditions, as a calibration is fitted on them."""

import math
from collections.abc import Sequence

import numpy as np

from thenar.calibration.conditions import conditions
from thenar.calibration.fitting import Pairs
from thenar.errors import CalibrationError
from thenar.evaluation.trial import Mask, Trial
from thenar.matching.blocks import Hands
from thenar.matching.scoring import score_matrix
from thenar.template.packing import without
from thenar.template.value import Template

Found = Sequence[Template | None]
"""A template for each of a trial's photos, or None where it was refused."""

_MOST_PAIRS = 1_000_000
_FOUR_FINGERS = ("little", "ring", "middle", "index")
_HIDDEN_REGIONS = (
    ("palm",),
    (*_FOUR_FINGERS, "thumb"),
    ("palm", "little"),
    ("palm", "thumb"),
    ("little", "ring"),
    ("index", "thumb"),
)


def pairs_of(
    templates: Found, trial: Trial, hands: Hands, probes: Found | None = None
) -> tuple[Pairs, Pairs]:
    """The genuine and the impostor pairs that have a score. `probes` replaces that side's."""
    ours = [(probes or templates)[number] for number in trial.probes]
    theirs = [templates[number] for number in trial.gallery]
    kept_rows, kept_columns = (np.array([*map(bool, side)]) for side in (ours, theirs))
    first, second = [*filter(None, ours)], [*filter(None, theirs)]
    if not (first and second):
        raise CalibrationError("too little data: no photo was accepted")
    scores, found = score_matrix(first, second, hands=hands), conditions(first, second)

    def of(kind: Mask) -> Pairs:
        rows, columns = trial.pairs(kind & kept_rows[:, None] & kept_columns)
        step = math.ceil(len(rows) / _MOST_PAIRS) or 1
        rows, columns = rows[::step], columns[::step]
        places = kept_rows.cumsum()[rows] - 1, kept_columns.cumsum()[columns] - 1
        people = trial.person[trial.probes[rows]], trial.person[trial.gallery[columns]]
        pairs = Pairs(scores[places].astype(float), found[places], np.column_stack(people))
        return pairs.where(np.isfinite(pairs.scores))

    return of(trial.genuine), of(trial.impostor)


def partial_impostors(templates: Found, trial: Trial, hands: Hands, every: int = 1) -> Pairs:
    """With some regions of each probe hidden. Of the photos, only one in `every` is a probe."""
    hidden: list[Template | None] = [None] * len(templates)
    for turn, number in enumerate(trial.probes[::every]):
        template = templates[number]
        if template and template.kind == "hand":
            template = without(template, _HIDDEN_REGIONS[turn % len(_HIDDEN_REGIONS)])
        hidden[number] = template
    _, impostors = pairs_of(templates, trial, hands, hidden)
    return impostors
