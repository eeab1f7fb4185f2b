"""Sentences and tables that the commands and the pages share."""

import math
from collections.abc import Iterable

from thenar.calibration.compare import Subject
from thenar.gallery.results import Candidate, Candidates, Cluster, Clusters, StoredHand
from thenar.matching.scoring import FalseMatchRate, LikelihoodRatio, Match
from thenar.report.originals import Original
from thenar.template.value import Template

Rows = list[list[object]]
"""A table whose first row is its header."""

NOT_A_VERDICT = "Higher is more alike. A score is a lead for an examiner, not a verdict."
A_GROUP_IS_A_LEAD = (
    "A group is a lead for an examiner, not a verdict. One hand may be split in two."
)


def counted(count: int, noun: str) -> str:
    """Such as "1 hand" or "1,200 hands"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def hand_text(template: Template) -> str:
    """Such as "right palm" or "back of a left hand"."""
    side = f"{template.side} " if template.side else ""
    return f"back of a {side}hand" if template.surface == "back" else f"{side}palm"


def place_text(template: Template) -> str:
    """Such as "right palm at 40 12 310 420, 3.2 s": the hand, its box, and its time in a video."""
    box = " ".join(f"{length:.0f}" for length in template.box)
    picture = f", picture {template.picture}" if template.picture else ""
    time = "" if template.timestamp is None else f", {template.timestamp:.1f} s"
    return f"{hand_text(template)} at {box}{picture}{time}"


def region_text(name: str, template: Template) -> str:
    """The region that the matcher calls the palm is, from the other side, the back."""
    return template.surface if name == "palm" else name


def quality_text(template: Template) -> str:
    """The quality, and what lowers it."""
    reasons = ", ".join(template.quality_reasons)
    return f"{template.quality:.2f}" + (f" ({reasons})" if reasons else "")


def rate_text(rate: FalseMatchRate | None) -> str:
    """Such as "about 1 in 2,300". It is rounded to the higher rate, so as never to overstate."""
    if rate is None:
        return "not known for this model and method"
    one_in = _rounded_down(1 / rate.value)
    if one_in < 2:
        return "more than half"
    return f"{'no more than' if rate.is_bound else 'about'} 1 in {math.floor(one_in):,}"


def ratio_text(ratio: LikelihoodRatio) -> str:
    """A sentence that puts the ratio the right way round: it is of the score, not of the people."""
    times = f"{_rounded_down(max(ratio.value, 1 / ratio.value)):,g}"
    which = "one person as from two" if ratio.value >= 1 else "two people as from one"
    limit = " (the most that the data can support)" if ratio.is_bound else ""
    return f"this score is {times} times as probable if the hands are from {which}{limit}"


def expected_text(candidate: Candidate) -> str:
    """How many strangers would score as high in a search of this size."""
    expected, rate = candidate.expected_false_candidates, candidate.false_match_rate
    if expected is None or rate is None:
        return "not known"
    number = f"{expected:,.0f}" if expected >= 10 else f"{expected:.2g}"
    return f"{'up to' if rate.is_bound else 'about'} {number}"


def meaning(result: Match) -> dict[str, str]:
    """What a score means, as a table's rows."""
    rows = {"strangers who score as high": rate_text(result.false_match_rate)}
    if result.false_match_rate:
        rows["among"] = result.false_match_rate.population
    if result.likelihood_ratio:
        rows["likelihood ratio"] = ratio_text(result.likelihood_ratio)
    return rows


def searched_text(found: Candidates) -> str:
    """How many hands were compared, and whose scores the rates come from."""
    surfaces = found.searched_by_surface
    searched = f"Searched {counted(found.searched, 'hand')}"
    if "back" in surfaces:
        searched += ": " + " and ".join(counted(count, name) for name, count in surfaces.items())
    if len(found.references) > 1:
        searched += f", with {len(found.references)} references"
    return f"{searched}.{_populations_text(hit.false_match_rate for hit in found)}"


def clustered_text(clusters: Clusters) -> str:
    """How many hands were grouped and how many were not."""
    grouped = counted(sum(map(len, clusters)), "hand")
    among = _populations_text(cluster.weakest_link.false_match_rate for cluster in clusters)
    return (
        f"{counted(len(clusters), 'group')}, with {grouped} of the {clusters.searched:,} "
        f"considered; {clusters.alone:,} in no group.{among}"
    )


def cluster_text(cluster: Cluster) -> str:
    """A group's size, and the link that it can least be trusted for."""
    files = {path for hand in cluster for path in Original.of(hand).paths}
    link = cluster.weakest_link
    return (
        f"{counted(len(cluster), 'hand')} in {counted(len(files), 'file')}. Its weakest link "
        f"scores {link.score:.3f}; strangers who score as high: {rate_text(link.false_match_rate)}."
    )


def candidate_rows(found: Candidates) -> Rows:
    """A search's result, for a terminal."""
    rows: Rows = [["Rank", "Score", "Strangers expected this high", "Person", "File", "Hand"]]
    for rank, hit in enumerate(found, 1):
        rows.append([rank, f"{hit.score:.3f}", expected_text(hit), *hand_cells(hit)])
    if len(found.references) > 1:
        nearest = ["Reference", *(hit.reference + 1 for hit in found)]
        for row, reference in zip(rows, nearest, strict=True):
            row.insert(2, reference)
    return rows


def hand_cells(hand: StoredHand) -> list[object]:
    """A stored hand's person, file and place, for a terminal."""
    source = hand.source or ""
    if hand.copies:
        source += f" (and {len(hand.copies)} more)"
    return [hand.person or "", source, place_text(hand.template)]


def file_warnings(hands: Iterable[Subject | StoredHand]) -> list[str]:
    """What was odd about these hands' files, each with its file's name, and each said once."""
    lines = []
    for hand in hands:
        warnings = hand.warnings if isinstance(hand, StoredHand) else hand.template.warnings
        lines += [f"{Original.of(hand).name}: {warning}" for warning in warnings]
    return list(dict.fromkeys(lines))


def _populations_text(rates: Iterable[FalseMatchRate | None]) -> str:
    populations = dict.fromkeys(rate.population for rate in rates if rate)
    return f" Strangers' scores are from {'; and '.join(populations)}." if populations else ""


def _rounded_down(value: float) -> float:
    """To two figures."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.floor(value / unit + 1e-9) * unit
