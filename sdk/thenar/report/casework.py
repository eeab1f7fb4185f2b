"""One printable page for a match, or for a search."""

import os
from datetime import datetime, timezone
from xml.etree.ElementTree import Element

import numpy as np

from thenar import __version__
from thenar.backends.region_pictures import aligned, source_of
from thenar.calibration.compare import Subject, compare
from thenar.calibration.conditions import conditions
from thenar.calibration.scales import calibration_for
from thenar.errors import ImageError
from thenar.gallery.store import Candidates
from thenar.matching.scoring import Hands, Match
from thenar.pipeline.select import place_of
from thenar.report import pictures
from thenar.report.page import bullets, figure, page, row, table, tag
from thenar.report.plots import Axis, plot
from thenar.report.record import Record as Record
from thenar.report.words import NOT_A_VERDICT, candidate_rows, meaning, quality_text

_SHOWN_CANDIDATES = 5
_LIMITS = (
    "A score measures how alike two photos' creases are. It does not say that they are of one "
    "person, and must not be the only ground for suspecting anyone.",
    "A false-match rate is how often strangers score as high. It is not the chance that these two "
    "are strangers. That depends on the rest of the evidence.",
    "Rates and ratios hold for the population that is named, and for others only as far as they "
    "are like it. Relatives and twins have not been measured.",
    "The more hands are searched, the more strangers score high. A search can also miss a hand.",
    "A low score does not rule a person out: poor photos and changed poses lower it.",
    "Thenar compares creases, not friction ridges. It cannot tell a forged or generated photo.",
)
_KEY = (
    "Blue: the creases agree. Orange: they differ. Grey: not compared. "
    "Strangers agree in patches too."
)


def match_page(a: Subject, b: Subject, result: Match, record: Record) -> bytes:
    return page(
        "Thenar: comparison of two hands",
        tag("p", NOT_A_VERDICT, class_="note"),
        *_comparison(a, b, result, record, ("A", "B"), "h2"),
        *_closing(a, result.hands, record),
    )


def search_page(probe: Subject, found: Candidates, hands: Hands, record: Record) -> bytes:
    sections = []
    for rank, candidate in enumerate(found[:_SHOWN_CANDIDATES], 1):
        other = Subject(candidate.template, candidate.source)
        result = compare(probe, other, "elastic", hands, record.calibration)
        title = tag(
            "h2", f"Candidate {rank}" + (f": {candidate.person}" if candidate.person else "")
        )
        parts = _comparison(probe, other, result, record, ("Probe", "Candidate"), "h3")
        sections.append(tag("section", title, *parts))
    return page(
        "Thenar: search for a hand",
        tag("p", NOT_A_VERDICT, class_="note"),
        tag("p", f"Probe: {_name(probe)}, SHA-256 {probe.template.source_sha256}."),
        tag("p", f"The {len(found)} most alike of {found.searched:,} hands searched:"),
        table(candidate_rows(found)),
        *_closing(probe, hands, record),
        *sections,
    )


def _comparison(
    a: Subject, b: Subject, result: Match, record: Record, names: tuple[str, str], heading: str
) -> list[Element]:
    both, photos, strips = [*zip(names, (a, b), strict=True)], [], []
    for name, (template, image) in both:
        try:
            if image is None:
                raise ImageError("only its template was given")
            photo = source_of(image, template, pictures.ZOOM)
        except ImageError as error:
            photos.append(figure(tag("p", f"No picture: {error}."), name))
            continue
        strip = pictures.strip(aligned(photo, template, pictures.ZOOM))
        photos.append(figure(pictures.picture(pictures.close_up(photo, template), name), name))
        strips.append(figure(pictures.picture(strip, f"{name}, aligned"), name))
    agreement = pictures.strip(pictures.agreement(a.template, b.template))
    warnings = [
        f"{n}: {', '.join(s.template.quality_reasons)}."
        for n, s in both
        if s.template.quality_reasons
    ]
    facts = {
        "score": f"{result.score:.3f}",
        **meaning(result),
        "compared": f"{result.overlap:.0%} of a hand",
    }
    regions = [
        [name, f"{result.regions[name]:.3f}" if name in result.regions else "not compared"]
        for name in a.template.shown
    ]
    return [
        table([[key.capitalize(), value] for key, value in facts.items()], header=False),
        *(tag("p", note, class_="note") for note in (*result.notes, *warnings)),
        row(*photos),
        table(
            [
                ["", *names],
                ["File", _name(a), _name(b)],
                ["SHA-256", *(s.template.source_sha256 or "not known" for s in (a, b))],
                ["Side and box", *(place_of(s.template) for s in (a, b))],
                ["Quality, 0 to 1", *(quality_text(s.template) for s in (a, b))],
            ]
        ),
        tag(heading, "Aligned regions, shown as a right hand's: palm, little finger to thumb"),
        *([row(*strips)] if strips else []),
        row(
            figure(pictures.picture(agreement, "Where they agree"), _KEY),
            tag("figure", table([["Region", "Score"], *regions])),
        ),
        *_among_strangers(a, b, result, record, heading),
    ]


def _among_strangers(
    a: Subject, b: Subject, result: Match, record: Record, heading: str
) -> list[Element]:
    calibration = calibration_for(a.template, record.calibration)
    if not (calibration and result.false_match_rate):
        return []
    scale, scores = calibration.scale_for(a.template, result.hands), np.linspace(-0.1, 1, 550)
    standardised = scale.standardised(scores, conditions([a.template], [b.template])[0, 0])
    measured = standardised <= scale.tail[-1]
    top = max(np.ceil(max(result.score, scores[measured].max(initial=0)) * 10 + 0.2), 3)
    chart = plot(
        Axis("Score", [n / 10 for n in range(-1, int(top) + 1)]),
        Axis(
            "Strangers who score as high", (1e-5, 1e-4, 1e-3, 0.01, 0.1, 1), percent=True, log=True
        ),
        {
            "strangers": zip(scores[measured], scale.rate(standardised[measured]), strict=True),
            "this score": [(result.score, 1e-5), (result.score, 1)],
        },
    )
    caption = (
        "For pairs that share these regions at this quality. The line ends where the data does."
    )
    return [tag(heading, "The score among strangers"), figure(chart, caption)]


def _closing(subject: Subject, hands: Hands, record: Record) -> list[Element]:
    calibration = calibration_for(subject.template, record.calibration)
    used = f"{calibration.id}: {calibration.population}" if calibration else "none"
    facts: list[list[object]] = [
        ["Command", tag("code", record.command)],
        ["Folder", os.getcwd()],
        ["Version", f"Thenar {__version__}"],
        ["Model", subject.template.model_id],
        ["Method", f"{record.method}, {hands} hands"],
        ["Calibration", used if record.method == "elastic" else "none"],
        ["Back end", record.backend],
        ["Made", datetime.now(timezone.utc).strftime("%Y-%m-%d %H:%M UTC")],
    ]
    return [tag("h2", "Limits"), bullets(_LIMITS), tag("h2", "Record"), table(facts, header=False)]


def _name(subject: Subject) -> str:
    return (
        os.fspath(subject.image) if isinstance(subject.image, str | os.PathLike) else "a template"
    )
