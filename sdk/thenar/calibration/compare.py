"""One pair's result, by any method, with what is needed to read it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from thenar.calibration.conditions import Doubles, conditions
from thenar.calibration.scales import Calibration, calibration_for, scale_name
from thenar.errors import ArgumentError, NotComparableError, check_choice
from thenar.geometry.regions import REGION_SHARES, Floats
from thenar.matching import scoring
from thenar.matching.blocks import Hands, Method
from thenar.matching.classical.matchers import MATCHERS, Classical
from thenar.matching.scoring import FalseMatchRate, LikelihoodRatio, Match
from thenar.media.photo import ImageSource
from thenar.template.packing import without_detail
from thenar.template.value import Template, has_detail

AnyMethod = Method | Classical
METHODS = (*get_args(Method), *MATCHERS)

OPPOSITE_IS_WEAK = "Opposite hands are only weak, supporting evidence, on a scale of their own."
_OUTSIDE = "No likelihood ratio: these photos show less, or are poorer, than the calibration's."
_EARLIER_TEMPLATE = "One template is from an earlier model, so only coarse creases were compared."
EARLIER_CALIBRATION = (
    "The calibration is from an earlier model, so only coarse creases were compared: "
    "calibrate again for far fewer errors."
)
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
    log_ratios: Doubles | None = None
    """Base-10 logs of likelihood ratios, if a lab's calibration gives any."""
    is_clipped: NDArray[np.bool_] | None = None

    def likelihood_ratio(self, probe: int, reference: int) -> LikelihoodRatio | None:
        """None also for a pair that is poorer than the calibration's photos."""
        if self.log_ratios is None or self.is_clipped is None:
            return None
        log = float(self.log_ratios[probe, reference])
        if math.isnan(log):
            return None
        return LikelihoodRatio(10**log, bool(self.is_clipped[probe, reference]))

    def of(self, probe: int, reference: int) -> FalseMatchRate:
        pair = probe, reference
        return FalseMatchRate(float(self.values[pair]), bool(self.is_bound[pair]), self.population)


def compare(
    a: Subject, b: Subject, method: AnyMethod, hands: Hands, calibration: Calibration | None = None
) -> Match:
    """One pair's score, with its false-match rate, any likelihood ratio, and its notes."""
    check_choices(method, hands)
    if calibration and method != "elastic":
        raise ArgumentError(f"a calibration is for the method elastic, not {method}")
    first, second = (as_calibrated(subject.template, hands, calibration) for subject in (a, b))
    if method in ("elastic", "cosine"):
        result = scoring.match(first, second, method, hands)
    else:
        result = _classical_match(a, b, method, hands)
    notes = []
    if hands == "opposite":
        notes.append(OPPOSITE_IS_WEAK)
        if first.side and first.side == second.side:
            notes.append(_ONE_SIDE.format(first.side))
    if method == "elastic":
        if first is not a.template and second is not b.template:
            notes.append(EARLIER_CALIBRATION)
        elif has_detail(a.template) != has_detail(b.template):
            notes.append(_EARLIER_TEMPLATE)
        scores = np.array([[result.score]], np.float32)
        if rates := false_match_rates([first], [second], scores, hands, calibration):
            ratio = rates.likelihood_ratio(0, 0)
            result = replace(result, false_match_rate=rates.of(0, 0), likelihood_ratio=ratio)
            if rates.log_ratios is not None and not ratio:
                notes.append(_OUTSIDE)
    return replace(result, notes=tuple(notes))


def as_calibrated(template: Template, hands: Hands, calibration: Calibration | None) -> Template:
    """Without its fine maps, if the calibration is of an earlier model that gave none."""
    if not isinstance(calibration, Calibration):
        return template
    knows_fine = scale_name(template, hands, fine=True) in calibration.scales
    return template if knows_fine else without_detail(template)


def _classical_match(a: Subject, b: Subject, method: AnyMethod, hands: Hands) -> Match:
    scoring.check_framing(a.template, b.template)
    score = matrix([a], [b], method, hands).item()
    if math.isnan(score):
        raise NotComparableError(f"{method} needs both photos to show most of the palm")
    shown = min(subject.template.shown["palm"] for subject in (a, b))
    return Match(score, {"palm": score}, float(shown * REGION_SHARES[0]), hands)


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
        probes: Templates of one framing, as `as_calibrated` gives them.
        references: The other side of each pair.
        scores: `score_matrix(probes, references, hands=hands)`.
        hands: Whether the same or opposite hands were compared.
        calibration: A lab's own, in place of the shipped one.

    Returns:
        The rates, or None if the model has no calibration.
    """
    used = calibration_for(probes[0], calibration)
    if not used:
        return None
    found = conditions(probes, references)
    fine = np.outer([*map(has_detail, probes)], [*map(has_detail, references)])
    names = {scale_name(probes[0], hands, fine=is_fine) for is_fine in np.unique(fine).tolist()}
    # A bundle's own rates cover only what its photos showed.
    if not calibration and not names <= used.scales.keys():
        return None
    values, standardised, log_ratios = np.full((3, *np.shape(scores)), np.nan)
    is_bound, is_clipped = np.zeros((2, *np.shape(scores)), np.bool_)
    has_ratios, population = False, used.population
    for is_fine in np.unique(fine).tolist():
        scale = used.scale_for(probes[0], hands, fine=is_fine)
        pairs = np.broadcast_to(fine == is_fine, values.shape)
        above = scale.standardised(scores, found)
        standardised[pairs], values[pairs] = above[pairs], scale.rate(above[pairs])
        is_bound[pairs] = above[pairs] >= scale.tail[-1]
        population = scale.population or used.population
        if scale.ratios:
            logs = np.where(scale.ratios.cover(found), scale.ratios.logs(above), np.nan)
            log_ratios[pairs], has_ratios = logs[pairs], True
            is_clipped[pairs] = np.isin(logs[pairs], scale.ratios.bounds)
    return Rates(
        values, is_bound, standardised, population, log_ratios if has_ratios else None, is_clipped
    )
