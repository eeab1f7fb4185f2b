"""Sentences that the commands and the pages share."""

import math
from collections.abc import Sequence

from thenar.gallery.searching import Candidate
from thenar.matching.scoring import FalseMatchRate, LikelihoodRatio, Match
from thenar.pipeline.select import place_of
from thenar.template.value import Template

NOT_A_VERDICT = "Higher is more alike. A score is a lead for an examiner, not a verdict."


def quality_text(template: Template) -> str:
    reasons = ", ".join(template.quality_reasons)
    return f"{template.quality:.2f}" + (f" ({reasons})" if reasons else "")


def rate_text(rate: FalseMatchRate | None) -> str:
    if rate is None:
        return "not known for this model and method"
    # Rounded towards the higher rate, so as never to overstate.
    times = _rounded_down(1 / rate.value)
    if times < 2:
        return "more than half"
    return f"{'no more than' if rate.is_bound else 'about'} 1 in {times:,.0f}"


def ratio_text(ratio: LikelihoodRatio) -> str:
    times = f"{_rounded_down(max(ratio.value, 1 / ratio.value)):,g}"
    which = "one person as from two" if ratio.value >= 1 else "two people as from one"
    limit = " (the most that the data can support)" if ratio.is_bound else ""
    return f"this score is {times} times as probable if the hands are from {which}{limit}"


def expected_text(expected: float | None, rate: FalseMatchRate | None) -> str:
    if expected is None or rate is None:
        return "not known"
    number = f"{expected:,.0f}" if expected >= 10 else f"{expected:.2g}"
    return f"{'up to' if rate.is_bound else 'about'} {number}"


def meaning(result: Match) -> dict[str, str]:
    rows = {"strangers who score as high": rate_text(result.false_match_rate)}
    if result.false_match_rate:
        rows["among"] = result.false_match_rate.population
    if result.likelihood_ratio:
        rows["likelihood ratio"] = ratio_text(result.likelihood_ratio)
    return rows


def candidate_rows(found: Sequence[Candidate]) -> list[list[object]]:
    rows: list[list[object]] = [
        ["Rank", "Score", "Strangers expected this high", "Person", "File", "Hand"]
    ]
    for rank, c in enumerate(found, 1):
        expected = expected_text(c.expected_false_candidates, c.false_match_rate)
        source = (c.source or "") + (f" (and {len(c.copies)} more)" if c.copies else "")
        rows.append(
            [rank, f"{c.score:.3f}", expected, c.person or "", source, place_of(c.template)]
        )
    return rows


def _rounded_down(value: float) -> float:
    """To two figures."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.floor(value / unit + 1e-9) * unit
