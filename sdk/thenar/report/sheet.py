"""The contact sheet: a search's hits or a gallery's groups, for an examiner to review and mark."""

from collections.abc import Sequence
from dataclasses import dataclass

from thenar.calibration.compare import OPPOSITE_IS_WEAK, Subject, as_calibrated
from thenar.gallery.results import Candidates, Cluster, Clusters, StoredHand
from thenar.matching.blocks import Hands
from thenar.matching.explain import explain
from thenar.matching.scoring import FalseMatchRate
from thenar.report import words
from thenar.report.illustrate import Illustration, Sizes, add_comparison, illustrate
from thenar.report.links import joining_links
from thenar.report.originals import Original
from thenar.report.page import render
from thenar.report.record import Record

MAX_HANDS = 10_000
"""More would make a file that browsers cannot open."""
DETAILED_PAIRS = 50
"""So many pairs have large pictures and their creases, at about 400 KB a pair."""

_DETAILED = Sizes(crop=640, whole=960, palm=512, digits=384, jpeg_quality=80)
_PLAIN = Sizes(crop=320, whole=400, palm=0, digits=0, jpeg_quality=72)


@dataclass(frozen=True)
class Card:
    """One hand on the sheet, which is judged against its `partner`."""

    label: str
    hand: StoredHand
    pictures: Illustration
    partner: Illustration
    score: float
    rate: FalseMatchRate | None
    comparison: dict[str, str]
    """What else is known of the pair, as a table's rows."""
    expected: str = ""
    """How many strangers would score as high in a search of this size."""
    is_weakest: bool = False


@dataclass(frozen=True)
class Section:
    """All of a search's hits, or one group."""

    title: str
    summary: str
    cards: list[Card]
    partners: list[Illustration]
    """Saved marks are loaded only if they were made against one of these hands."""


def search_page(
    references: Sequence[Subject], found: Candidates, hands: Hands, record: Record
) -> bytes:
    """The contact sheet of a search.

    Args:
        references: The hands that were searched for, in the order that the search had them.
        found: The search's result.
        hands: Whether it was for the same hand or the opposite one.
        record: The case, and how the result was made.

    Returns:
        One self-contained HTML file, which makes no request.
    """
    wanted = [Illustration(Original.of(reference), _PLAIN) for reference in references]
    cards = []
    for rank, hit in enumerate(found, 1):
        comparison = {}
        if len(wanted) > 1:
            comparison["Score against each reference"] = _scores_text(hit.scores)
        if hit.other_frames:
            comparison["Other hits in this video"] = f"{hit.other_frames:,}"
        cards.append(
            Card(
                label=str(rank),
                hand=hit,
                pictures=Illustration(Original.of(hit), _PLAIN),
                partner=wanted[hit.reference],
                score=hit.score,
                rate=hit.false_match_rate,
                comparison=comparison,
                expected=words.expected_text(hit),
            )
        )
    notes = [OPPOSITE_IS_WEAK] if hands == "opposite" else []
    return _sheet(
        [Section("Hits", "", cards, wanted)],
        record,
        references=wanted,
        detailed=cards[:DETAILED_PAIRS],
        hands=hands,
        summary=f"{words.searched_text(found)} {words.NOT_A_VERDICT}",
        warnings=[*notes, *found.warnings],
    )


def cluster_page(clusters: Clusters, record: Record) -> bytes:
    """The contact sheet of a gallery's groups, largest first, up to `MAX_HANDS` hands.

    Args:
        clusters: What `Gallery.cluster` gave.
        record: The case, and how the result was made.

    Returns:
        One self-contained HTML file, which makes no request.
    """
    sections: list[Section] = []
    room = MAX_HANDS
    for number, cluster in enumerate(clusters, 1):
        if len(cluster) <= room:
            sections.append(_group(number, cluster))
            room -= len(cluster)
    warnings = list(clusters.warnings)
    if left_out := len(clusters) - len(sections):
        warnings.append(
            f"a sheet holds {MAX_HANDS:,} hands, so it leaves out {left_out:,} of the groups: "
            "an export has them all"
        )
    cards = [card for section in sections for card in section.cards]
    # The weakest links are where a wrong join would be.
    doubtful = sorted(cards, key=lambda card: (not card.is_weakest, card.score))
    return _sheet(
        sections,
        record,
        references=[],
        detailed=doubtful[:DETAILED_PAIRS],
        hands="same",
        summary=f"{words.clustered_text(clusters)} {words.A_GROUP_IS_A_LEAD}",
        warnings=warnings,
    )


def _group(number: int, cluster: Cluster) -> Section:
    pictures = {hand.id: Illustration(Original.of(hand), _PLAIN) for hand in cluster}
    cards = []
    for place, (hand, partner, link) in enumerate(joining_links(cluster), 1):
        cards.append(
            Card(
                label=f"{number}.{place}",
                hand=hand,
                pictures=pictures[hand.id],
                partner=pictures[partner.id],
                score=link.score,
                rate=link.false_match_rate,
                comparison={},
                is_weakest=place > 1 and link == cluster.weakest_link,
            )
        )
    return Section(f"Group {number}", words.cluster_text(cluster), cards, [*pictures.values()])


def _scores_text(scores: Sequence[float | None]) -> str:
    compared = [(number, score) for number, score in enumerate(scores, 1) if score is not None]
    return ", ".join(f"R{number}: {score:.3f}" for number, score in compared)


def _sheet(
    sections: list[Section],
    record: Record,
    *,
    references: list[Illustration],
    detailed: list[Card],
    hands: Hands,
    summary: str,
    warnings: list[str],
) -> bytes:
    for card in detailed:
        card.partner.sizes = card.pictures.sizes = _DETAILED
        pair = card.partner.original.template, card.hand.template
        regions = explain(*(as_calibrated(hand, hands, record.calibration) for hand in pair))
        add_comparison(card.label, card.partner, card.pictures, regions)
    cards = [card for section in sections for card in section.cards]
    shown = [*references, *(card.pictures for card in cards)]
    illustrate(shown, record.may_read)

    labels = {hand: f"R{number}" for number, hand in enumerate(references, 1)}
    labels |= {card.pictures: card.label for card in cards}
    templates = [hand.original.template for hand in shown]
    return render(
        "sheet.html",
        record=record,
        record_facts=record.facts(next(iter(templates), None), hands),
        summary=summary,
        warnings=warnings,
        references=references,
        sections=sections,
        labels=labels,
        surfaces={template.surface for template in templates},
        detailed_pairs=DETAILED_PAIRS,
        words=words,
    )
