"""A calibration's figures, and a page with its Tippett plot."""

import math

from thenar.evaluation.calibrate import Calibrated
from thenar.report.page import figure, page, table, tag
from thenar.report.plots import Axis, plot

METHOD = (
    "Cllr is measured on people left out of the fit: 0 is perfect, and 1 is no use. "
    "Its distance from Cllr-min is what miscalibration costs."
)


def facts(result: Calibrated) -> dict[str, str]:
    ((name, scale),) = result.calibration.scales.items()
    assert scale.ratios
    low, high = (10**bound for bound in scale.ratios.bounds)
    return {
        "Calibration": f"{result.calibration.id}, for {name.split()[1]} hands",
        "Model": result.calibration.model_id,
        "Population": result.calibration.population,
        "Pairs": f"{result.genuine_pairs:,} genuine, {result.impostor_pairs:,} impostor",
        "Cllr": f"{result.cllr:.3f}",
        "Cllr-min": f"{result.cllr_min:.3f}",
        "Likelihood ratios": f"from {low:.2g} to {high:,.0f}",
    }


def calibration_page(result: Calibrated) -> bytes:
    ticks = range(math.floor(result.tippett[0][0]), math.ceil(result.tippett[-1][0]) + 1)
    chart = plot(
        Axis("Likelihood ratio, as a power of ten", ticks),
        Axis("Pairs with a higher ratio", (0, 0.25, 0.5, 0.75, 1), percent=True),
        {
            "one person": [(x, share) for x, share, _ in result.tippett],
            "two people": [(x, share) for x, _, share in result.tippett],
        },
    )
    return page(
        "Thenar: calibration",
        *(tag("p", f"Warning: {line}", class_="note") for line in result.warnings),
        table([*facts(result).items()], header=False),
        tag("p", METHOD),
        figure(chart, "Tippett plot, on people left out of the fit"),
    )
