"""An evaluation as tables, and as a page with plots."""

from thenar.evaluation.measuring import COMMON_FMR, Evaluation
from thenar.evaluation.trial import RANKS, Figures
from thenar.report.page import render
from thenar.report.plots import Axis, Plot, plot
from thenar.report.words import Rows

METHOD = (
    "Brackets hold 95% intervals, from resampling people. A refused photo counts as a miss. "
    "The figures describe these photos, and others only as far as they are like them."
)
_COLUMNS = ["Probes", "Rank-1", "EER"]
_MOST_LISTED = 200
_STEPS_ON_AXIS = 5


def tables(result: Evaluation) -> dict[str, Rows]:
    """Each table by its title, with its header as the first row. Empty ones are left out."""
    by_region = [[name, *_cells(figures)] for name, figures in result.regions.items()]
    by_quality = [[f"{share:.0%}", *_cells(rest)] for share, rest in result.discarding.items()]
    found: dict[str, Rows] = {
        "Overall": _overall(result),
        "By region": [["Region", *_COLUMNS], *by_region],
        "Without the lowest-quality probes": [["Dropped", *_COLUMNS], *by_quality],
    }
    for column, groups in result.groups.items():
        rows: Rows = [[column, *_COLUMNS, "FMR", "FNMR"]]
        for name, group in groups.items():
            rows.append([name, *_cells(group.figures), group.fmr, group.fnmr])
        found[f"By {column}; FMR and FNMR where the whole set's FMR is {COMMON_FMR:.0%}"] = rows
    return {title: rows for title, rows in found.items() if len(rows) > 1}


def evaluation_page(result: Evaluation) -> bytes:
    """One self-contained HTML file."""
    curves = {"whole": result.overall} | result.regions
    return render(
        "evaluation.html",
        result=result,
        method=METHOD,
        most_listed=_MOST_LISTED,
        tables=tables(result),
        cmc=_cmc_plot(curves),
        det=_det_plot(curves),
    )


def _overall(result: Evaluation) -> Rows:
    overall = result.overall
    rows: Rows = [
        ["Measure", "Result"],
        ["Photos", f"{result.photos:,} of {result.people:,} people"],
        ["Refused", f"{len(result.refusals):,}"],
        ["Pairs", f"{overall.genuine_pairs:,} genuine, {overall.impostor_pairs:,} impostor"],
        ["Rank-1", overall.rank1],
        [f"Rank-{RANKS}", overall.rank30],
        ["EER", overall.eer],
    ]
    rows += [[f"FNMR at FMR {100 * fmr:g}%", fnmr] for fmr, fnmr in overall.fnmr_at_fmr.items()]
    for fpir, fnir in overall.fnir_at_fpir.items():
        rows.append([f"FNIR at FPIR {100 * fpir:g}%", fnir])
    return rows


def _cells(figures: Figures) -> list[object]:
    return [figures.probes, figures.rank1, figures.eer]


def _cmc_plot(curves: dict[str, Figures]) -> Plot:
    lowest = min(figures.cmc[0] for figures in curves.values())
    step = next(
        step for step in (0.01, 0.02, 0.05, 0.1, 0.2) if 1 - _STEPS_ON_AXIS * step <= lowest
    )
    shares = [round(1 - step * steps, 2) for steps in range(_STEPS_ON_AXIS, -1, -1)]
    return plot(
        Axis("Rank", (1, 5, 10, 15, 20, 25, RANKS)),
        Axis("Probes found", shares, percent=True),
        {name: enumerate(figures.cmc, 1) for name, figures in curves.items()},
    )


def _det_plot(curves: dict[str, Figures]) -> Plot:
    lines = {
        name: [(fmr, fnmr) for _threshold, fmr, fnmr in figures.det if fmr]
        for name, figures in curves.items()
    }
    return plot(
        Axis("False match rate", (1e-5, 1e-4, 1e-3, 0.01, 0.1, 1), percent=True, log=True),
        Axis("False non-match rate", (1e-3, 0.01, 0.1, 1), percent=True, log=True),
        lines,
    )
