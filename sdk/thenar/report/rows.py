"""The rows of an export: the same facts, whichever format they are written in."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from thenar.calibration.compare import Subject
from thenar.errors import ImageError
from thenar.gallery.results import Candidates, Clusters, StoredHand
from thenar.matching.blocks import Hands
from thenar.media.capture import Capture, capture_of
from thenar.media.failures import reading
from thenar.media.hashes import BLOCK_BYTES, Hasher
from thenar.media.photo import ImageSource, is_encoded
from thenar.media.sources import open_source
from thenar.report.links import joining_links
from thenar.report.originals import NOT_THE_SAME_FILE, Original, read_originals
from thenar.report.record import Record

Row = dict[str, Any]


@dataclass(frozen=True)
class _HitColumns:
    rank: int
    score: float
    false_match_rate: float | None
    rate_is_bound: bool | None
    expected_false_candidates: float | None
    hands: Hands
    reference: str
    reference_sha256: str | None
    other_frames: int


@dataclass(frozen=True)
class _MemberColumns:
    group: int
    group_size: int
    score: float
    false_match_rate: float
    rate_is_bound: bool
    linked_to: str
    weakest_score: float
    weakest_false_match_rate: float


@dataclass(frozen=True)
class _HandColumns:
    source: str | None
    copies: tuple[str, ...]
    md5: str | None
    sha1: str | None
    sha256: str | None
    person: str | None
    surface: str
    side: str | None
    box_x: float
    box_y: float
    box_width: float
    box_height: float
    picture: int
    timestamp: float | None
    captured: str | None
    camera: str | None
    quality: float
    warnings: tuple[str, ...]
    hand: str
    gallery: str
    id: int
    case: str
    exhibit: str


HIT_COLUMNS = [field.name for field in (*fields(_HitColumns), *fields(_HandColumns))]
MEMBER_COLUMNS = [field.name for field in (*fields(_MemberColumns), *fields(_HandColumns))]


class _FileFacts(NamedTuple):
    md5: str | None
    sha1: str | None
    capture: Capture


def of_hits(
    references: Sequence[Subject], found: Candidates, hands: Hands, record: Record
) -> list[Row]:
    """A row of `HIT_COLUMNS` for each hit, in the search's order."""
    table = []
    for rank, (hit, described) in enumerate(zip(found, _describe(found, record), strict=True), 1):
        rate, reference = hit.false_match_rate, Original.of(references[hit.reference])
        columns = _HitColumns(
            rank=rank,
            score=hit.score,
            false_match_rate=rate.value if rate else None,
            rate_is_bound=rate.is_bound if rate else None,
            expected_false_candidates=hit.expected_false_candidates,
            hands=hands,
            reference=reference.name,
            reference_sha256=reference.template.source_sha256,
            other_frames=hit.other_frames,
        )
        table.append(vars(columns) | vars(described))
    return table


def of_members(clusters: Clusters, record: Record) -> list[Row]:
    """A row of `MEMBER_COLUMNS` for each hand of each group."""
    described = iter(_describe([hand for cluster in clusters for hand in cluster], record))
    table = []
    for number, cluster in enumerate(clusters, 1):
        for _hand, partner, link in joining_links(cluster):
            columns = _MemberColumns(
                group=number,
                group_size=len(cluster),
                score=link.score,
                false_match_rate=link.false_match_rate.value,
                rate_is_bound=link.false_match_rate.is_bound,
                linked_to=Original.of(partner).key,
                weakest_score=cluster.weakest_link.score,
                weakest_false_match_rate=cluster.weakest_link.false_match_rate.value,
            )
            table.append(vars(columns) | vars(next(described)))
    return table


def _describe(hands: Sequence[StoredHand], record: Record) -> list[_HandColumns]:
    """The files are read again for their capture times, and for hashes that the gallery lacks."""
    originals = [Original.of(hand) for hand in hands]

    def read(file: ImageSource, numbers: list[int]) -> list[_FileFacts]:
        return [_file_facts(file, hands[numbers[0]].template.source_sha256)] * len(numbers)

    described = []
    outcomes = read_originals(originals, read, record.may_read)
    for hand, original, facts in zip(hands, originals, outcomes, strict=True):
        warnings = hand.warnings
        if isinstance(facts, ImageError):
            warnings += (f"its file was not read again: {facts}",)
            facts = _FileFacts(hand.md5, hand.sha1, Capture())
        x, y, width, height = (round(length, 2) for length in hand.box)
        described.append(
            _HandColumns(
                source=hand.source,
                copies=hand.copies,
                md5=facts.md5,
                sha1=facts.sha1,
                sha256=hand.sha256,
                person=hand.person,
                surface=hand.surface,
                side=hand.side,
                box_x=x,
                box_y=y,
                box_width=width,
                box_height=height,
                picture=hand.template.picture,
                timestamp=hand.timestamp,
                captured=facts.capture.time,
                camera=facts.capture.camera,
                quality=round(hand.template.quality, 3),
                warnings=warnings,
                hand=original.key,
                gallery=hand.gallery,
                id=hand.id,
                case=record.details.case,
                exhibit=record.details.exhibit,
            )
        )
    return described


def _file_facts(file: ImageSource, sha256: str | None) -> _FileFacts:
    assert is_encoded(file), "a gallery's hands have paths"
    hasher = Hasher()
    with reading(file), open_source(file) as stream:
        while block := stream.read(BLOCK_BYTES):
            hasher.update(block)
    hashes = hasher.result()
    if hashes.sha256 != sha256:
        raise ImageError(NOT_THE_SAME_FILE)
    return _FileFacts(hashes.md5, hashes.sha1, capture_of(file))
