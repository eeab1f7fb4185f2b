"""The report for court: one comparison, on pages that print."""

import math

import numpy as np

from thenar.calibration.compare import Subject, as_calibrated, false_match_rates
from thenar.geometry.regions import PALM, REGIONS
from thenar.matching.explain import RegionComparison, explain
from thenar.matching.scoring import Match
from thenar.report import creases, words
from thenar.report.illustrate import Illustration, Sizes, add_comparison, illustrate
from thenar.report.originals import Original
from thenar.report.page import render
from thenar.report.pictures import data_uri
from thenar.report.plots import Axis, Plot, plot
from thenar.report.record import Record
from thenar.template.value import Template

# Printed at half a page's width, these have 300 pixels to the inch.
_SIZES = Sizes(crop=768, whole=0, palm=1024, digits=768, jpeg_quality=90)
_MAP_HEIGHT = 512
_SCORES_PLOTTED = np.linspace(-0.2, 1, 481, dtype=np.float32)
_RATE_TICKS = (1e-5, 1e-4, 1e-3, 0.01, 0.1, 1)


def match_page(a: Subject, b: Subject, result: Match, record: Record) -> bytes:
    """The report of one comparison.

    Args:
        a: The first hand. Its pictures come from its `image`, unless that file has changed.
        b: The second hand.
        result: What `compare(a, b, ...)` gave.
        record: The case, and how the result was made.

    Returns:
        One self-contained HTML file, which runs no script.
    """
    hands = [Illustration(Original.of(subject), _SIZES) for subject in (a, b)]
    scored = [as_calibrated(hand.template, result.hands, record.calibration) for hand in (a, b)]
    # Another method's score does not come from these creases, so they would mislead.
    regions = explain(*scored) if record.method == "elastic" else []
    add_comparison("AB", hands[0], hands[1], regions)
    illustrate(hands, record.may_read)
    return render(
        "court.html",
        record=record,
        record_facts=record.facts(a.template, result.hands),
        result=result,
        meaning=words.meaning(result),
        not_a_verdict=words.NOT_A_VERDICT,
        surface=a.template.surface,
        hands=dict(zip("AB", hands, strict=True)),
        region_scores=_region_scores(a.template, result),
        maps=_agreement_maps(regions),
        strangers=_among_strangers(scored[0], scored[1], result, record),
    )


def _region_scores(template: Template, result: Match) -> dict[str, str]:
    rows = {}
    for region in REGIONS if template.kind == "hand" else [PALM]:
        score = result.regions.get(region.name)
        name = words.region_text(region.name, template).capitalize()
        rows[name] = "not compared" if score is None else f"{score:.3f}"
    return rows


def _agreement_maps(regions: list[RegionComparison]) -> list[str]:
    """The palm's and the digits', as far as they were compared."""
    maps = {
        creases.region_named(region.name): creases.agreement_map(region, _MAP_HEIGHT)
        for region in regions
    }
    both = maps.get(PALM), creases.digits_in_a_row(maps)
    return [data_uri(picture, _SIZES.jpeg_quality) for picture in both if picture is not None]


def _among_strangers(a: Template, b: Template, result: Match, record: Record) -> Plot | None:
    """The rate that this pair would be given at each score, as far as the data goes."""
    if result.false_match_rate is None:
        return None
    scores = _SCORES_PLOTTED
    rates = false_match_rates(
        [a], [b] * len(scores), scores[None], result.hands, record.calibration
    )
    if rates is None:
        return None
    measured = ~rates.is_bound[0]
    lowest = min(result.score, -0.1)
    highest = max(result.score + 0.02, scores[measured].max(initial=0.3))
    tenths = range(math.floor(10 * lowest), math.ceil(10 * highest) + 1)
    return plot(
        Axis("Score", [tenth / 10 for tenth in tenths]),
        Axis("Strangers who score as high", _RATE_TICKS, percent=True, log=True),
        {
            "strangers": zip(scores[measured], rates.values[0, measured], strict=True),
            "this score": [(result.score, _RATE_TICKS[0]), (result.score, 1)],
        },
    )
