"""A calibration's figures, and a page with its Tippett plot."""

import math

from thenar.evaluation.calibrate import Calibrated
from thenar.report.page import render
from thenar.report.plots import Axis, Plot, plot

METHOD = (
    "Cllr is measured on people left out of the fit: 0 is perfect, and 1 is no use. "
    "Its distance from Cllr-min is what miscalibration costs."
)


def facts(result: Calibrated) -> dict[str, str]:
    """The figures as a table's rows, for the terminal and the page alike."""
    # Any later scale is for templates of an earlier model.
    name, scale = next(iter(result.calibration.scales.items()))
    assert scale.ratios, "calibrate always fits likelihood ratios"
    lowest, highest = (10**bound for bound in scale.ratios.bounds)
    return {
        "Calibration": f"{result.calibration.id}, for {name.split()[1]} hands",
        "Model": result.calibration.model_id,
        "Population": result.calibration.population,
        "Pairs": f"{result.genuine_pairs:,} genuine, {result.impostor_pairs:,} impostor",
        "Cllr": f"{result.cllr:.3f}",
        "Cllr-min": f"{result.cllr_min:.3f}",
        "Likelihood ratios": f"from {lowest:.2g} to {highest:,.0f}",
    }


def calibration_page(result: Calibrated) -> bytes:
    """One self-contained HTML file."""
    return render(
        "calibration.html",
        warnings=result.warnings,
        facts=facts(result),
        method=METHOD,
        tippett=_tippett_plot(result),
    )


def _tippett_plot(result: Calibrated) -> Plot:
    log_ratios, genuine, impostor = zip(*result.tippett, strict=True)
    powers = range(math.floor(min(log_ratios)), math.ceil(max(log_ratios)) + 1)
    return plot(
        Axis("Likelihood ratio, as a power of ten", powers),
        Axis("Pairs with a higher ratio", (0, 0.25, 0.5, 0.75, 1), percent=True),
        {
            "one person": zip(log_ratios, genuine, strict=True),
            "two people": zip(log_ratios, impostor, strict=True),
        },
    )
