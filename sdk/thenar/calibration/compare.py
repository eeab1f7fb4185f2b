"""One pair's result, by any method, with what is needed to read it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from thenar.calibration.conditions import Doubles, conditions
from thenar.calibration.scales import Calibration, calibration_for
from thenar.errors import ArgumentError, NotComparableError, check_choice
from thenar.geometry.regions import REGION_SHARES, Floats
from thenar.matching import scoring
from thenar.matching.classical.matchers import MATCHERS, Classical
from thenar.matching.scoring import FalseMatchRate, Hands, Match, Method
from thenar.media.photo import ImageSource
from thenar.template.value import Template

AnyMethod = Method | Classical
METHODS = (*get_args(Method), *MATCHERS)

OPPOSITE_IS_WEAK = "Opposite hands are only weak, supporting evidence, on a scale of their own."
_OUTSIDE = "No likelihood ratio: these photos show less, or are poorer, than the calibration's."
_ONE_SIDE = "Both photos show a {} hand: one may be mirrored, or they may not be opposite hands."


class Subject(NamedTuple):
    template: Template
    image: ImageSource | None = None


class Rates(NamedTuple):
    """Each array is (probes, references), with NaN where a pair has no score."""

    values: Doubles
    is_bound: NDArray[np.bool_]
    """The score lies beyond the data, which shows only that the rate is no more than its value."""
    standardised: Doubles
    """Strangers' deviations above their mean. It goes on rising where the rate is a bound."""
    population: str

    def of(self, probe: int, reference: int) -> FalseMatchRate:
        pair = probe, reference
        return FalseMatchRate(float(self.values[pair]), bool(self.is_bound[pair]), self.population)


def compare(
    a: Subject, b: Subject, method: AnyMethod, hands: Hands, calibration: Calibration | None = None
) -> Match:
    check_choices(method, hands)
    if calibration and method != "elastic":
        raise ArgumentError(f"a calibration is for the method elastic, not {method}")
    if method in ("elastic", "cosine"):
        result = scoring.match(a.template, b.template, method, hands)
    else:
        scoring.check_framing(a.template, b.template)
        if math.isnan(score := matrix([a], [b], method, hands).item()):
            raise NotComparableError(f"{method} needs both photos to show most of the palm")
        shown = min(subject.template.shown["palm"] for subject in (a, b))
        result = Match(score, {"palm": score}, float(shown * REGION_SHARES[0]), hands)
    notes = []
    if hands == "opposite":
        side = a.template.side
        notes = [
            OPPOSITE_IS_WEAK,
            *([_ONE_SIDE.format(side)] if side and side == b.template.side else []),
        ]
    if method == "elastic" and (used := calibration_for(a.template, calibration)):
        scale, found = used.scale_for(a.template, hands), conditions([a.template], [b.template])
        rate, ratio = used.weigh(scale, result.score, found[0, 0])
        result = replace(result, false_match_rate=rate, likelihood_ratio=ratio)
        notes += [_OUTSIDE] if scale.ratios and not ratio else []
    return replace(result, notes=tuple(notes))


def matrix(
    probes: list[Subject], references: list[Subject], method: AnyMethod, hands: Hands
) -> Floats:
    check_choices(method, hands)
    ours, theirs = ([subject.template for subject in side] for side in (probes, references))
    if method in ("elastic", "cosine"):
        return scoring.score_matrix(ours, theirs, method, hands)
    matcher, features = MATCHERS[method], []
    for template, image in (*probes, *references):
        if image is None:
            raise ArgumentError(f"the method {method} needs the photos, not their templates")
        features.append(matcher.features_of(image, template))
    wanted = scoring.framed_alike(ours, theirs)
    return matcher.matrix(features[: len(probes)], features[len(probes) :], wanted)


def check_choices(method: AnyMethod, hands: Hands) -> None:
    check_choice("method", method, METHODS)
    check_choice("hands", hands, get_args(Hands))


def false_match_rates(
    probes: Sequence[Template],
    references: Sequence[Template],
    scores: Floats,
    hands: Hands = "same",
    calibration: Calibration | None = None,
) -> Rates | None:
    """What share of strangers would reach each score.

    Args:
        probes: Templates of one framing, as the references are.
        references: The other side of each pair.
        scores: `score_matrix(probes, references, hands=hands)`.
        hands: Whether the same or opposite hands were compared.
        calibration: A lab's own, in place of the shipped one.

    Returns:
        The rates, or None if the model has no calibration.
    """
    if not (used := calibration_for(probes[0], calibration)):
        return None
    scale = used.scale_for(probes[0], hands)
    standardised = scale.standardised(scores, conditions(probes, references))
    return Rates(
        scale.rate(standardised), standardised >= scale.tail[-1], standardised, used.population
    )
