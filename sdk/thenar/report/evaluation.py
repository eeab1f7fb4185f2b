"""An evaluation as tables, and as a page with plots."""

from thenar.evaluation.measuring import COMMON_FMR, Evaluation
from thenar.evaluation.trial import RANKS, Figures
from thenar.report.page import Rows, bullets, figure, page, row, table, tag
from thenar.report.plots import Axis, plot

METHOD = (
    "Brackets hold 95% intervals, from resampling people. A refused photo counts as a miss. "
    "The figures describe these photos, and others only as far as they are like them."
)
_COLUMNS = ["Probes", "Rank-1", "EER"]
_MOST_LISTED = 200


def tables(result: Evaluation) -> dict[str, Rows]:
    overall = result.overall
    found: dict[str, Rows] = {
        "Overall": [
            ["Measure", "Result"],
            ["Photos", f"{result.photos:,} of {result.people:,} people"],
            ["Refused", f"{len(result.refusals):,}"],
            ["Pairs", f"{overall.genuine_pairs:,} genuine, {overall.impostor_pairs:,} impostor"],
            ["Rank-1", overall.rank1],
            [f"Rank-{RANKS}", overall.rank30],
            ["EER", overall.eer],
            *([f"FNMR at FMR {100 * x:g}%", rate] for x, rate in overall.fnmr_at_fmr.items()),
            *([f"FNIR at FPIR {100 * x:g}%", rate] for x, rate in overall.fnir_at_fpir.items()),
        ],
        "By region": [["Region", *_COLUMNS], *([n, *_cells(f)] for n, f in result.regions.items())],
        "Without the lowest-quality probes": [
            ["Dropped", *_COLUMNS],
            *([f"{share:.0%}", *_cells(figures)] for share, figures in result.discarding.items()),
        ],
    }
    for column, groups in result.groups.items():
        found[f"By {column}; FMR and FNMR where the whole set's FMR is {COMMON_FMR:.0%}"] = [
            [column, *_COLUMNS, "FMR", "FNMR"],
            *([name, *_cells(g.figures), g.fmr, g.fnmr] for name, g in groups.items()),
        ]
    return {title: rows for title, rows in found.items() if len(rows) > 1}


def evaluation_page(result: Evaluation) -> bytes:
    """One self-contained HTML file."""
    curves = {"whole": result.overall} | result.regions
    cmc = plot(
        Axis("Rank", (1, 5, 10, 15, 20, 25, RANKS)),
        Axis("Probes found", _from(min(f.cmc[0] for f in curves.values())), percent=True),
        {name: enumerate(figures.cmc, 1) for name, figures in curves.items()},
    )
    det = plot(
        Axis("False match rate", (1e-5, 1e-4, 1e-3, 0.01, 0.1, 1), percent=True, log=True),
        Axis("False non-match rate", (1e-3, 0.01, 0.1, 1), percent=True, log=True),
        {name: [point[1:] for point in f.det if point[1]] for name, f in curves.items()},
    )
    first, *rest = ([tag("h2", title), table(rows)] for title, rows in tables(result).items())
    refusals = [f"{file}: {why}" for file, why in result.refusals.items()][:_MOST_LISTED]
    return page(
        "Thenar: error rates",
        tag(
            "p", f"Model {result.model_id}, {result.hands} hands, method {result.method}. {METHOD}"
        ),
        *(tag("p", f"Warning: {line}", class_="note") for line in result.warnings[:_MOST_LISTED]),
        *first,
        row(
            figure(cmc, "Cumulative match characteristic"), figure(det, "Detection error trade-off")
        ),
        *(part for section in rest for part in section),
        *([tag("h2", "Refused photos"), bullets(refusals)] if refusals else []),
    )


def _cells(figures: Figures) -> list[object]:
    return [figures.probes, figures.rank1, figures.eer]


def _from(lowest: float) -> list[float]:
    step = next(step for step in (0.01, 0.02, 0.05, 0.1, 0.2) if 1 - 5 * step <= lowest)
    return [round(1 - step * n, 2) for n in range(5, -1, -1)]
