"""The shapes of the results, for the OpenAPI document. report/plain.py makes their values."""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from thenar.frontend.service.jobs import JobState
from thenar.frontend.service.params import Box, Point
from thenar.geometry.regions import Side, Surface
from thenar.matching.blocks import Hands
from thenar.matching.scoring import FalseMatchRate, LikelihoodRatio


class ErrorObject(Struct):
    """The code is stable, and the message is for people."""

    code: int
    message: str
    data: dict[str, Any] | UnsetType = UNSET


class ErrorReply(Struct):
    error: ErrorObject


class HandFacts(Struct):
    """What a template says of its hand."""

    kind: Literal["hand", "palm"]
    surface: Surface
    side: Side | None
    box: Box
    regions: list[str]
    quality: float
    quality_reasons: list[str]
    keypoints: list[Point | None]
    timestamp: float | None
    picture: int
    warnings: list[str]
    model_id: str
    source_sha256: str | None


class EmbeddedHand(HandFacts):
    """A hand, with its template's bytes in base64."""

    template: str


class AddedHand(HandFacts):
    """A hand, with its record's id."""

    id: int


class UnusableFacts(Struct):
    """A hand that was seen, but cannot be used."""

    box: Box
    reason: str
    picture: int
    timestamp: float | None


class AllHands(Struct):
    """Every hand in a photo or a video. `problem` says why it was read only in part."""

    hands: list[EmbeddedHand]
    unusable: list[UnusableFacts]
    warnings: list[str]
    problem: str | None


class MatchResult(Struct):
    """A score is a lead for an examiner, not a verdict."""

    score: float
    regions: dict[str, float]
    overlap: float
    hands: Hands
    notes: list[str]
    warnings: list[str]
    false_match_rate: FalseMatchRate | None
    likelihood_ratio: LikelihoodRatio | None
    report: str | UnsetType = UNSET


class RecordFacts(Struct):
    """A gallery's record."""

    id: int
    gallery: str
    person: str | None
    source: str | None
    copies: list[str]
    source_sha256: str | None
    sha1: str | None
    md5: str | None
    surface: Surface
    side: Side | None
    box: Box
    timestamp: float | None
    picture: int
    quality: float
    warnings: list[str]


class CandidateFacts(RecordFacts):
    """A record that a search found. `scores` has one for each reference."""

    score: float
    reference: int
    scores: list[float | None]
    fused_score: float
    false_match_rate: FalseMatchRate | None
    expected_false_candidates: float | None
    other_frames: int


class SearchResult(Struct):
    """The candidates, best first, and how many hands they were chosen from."""

    candidates: list[CandidateFacts]
    searched: int
    searched_by_surface: dict[str, int]
    warnings: list[str]
    report: str | UnsetType = UNSET


class EraseResult(Struct):
    erased: int


class HandsPage(Struct):
    """`next_after` is the next page's `after`, or null on the last page."""

    hands: list[RecordFacts]
    next_after: int | None
    warnings: list[str]


class LinkFacts(Struct):
    """A score between the records with the ids `a` and `b`."""

    a: int
    b: int
    score: float
    false_match_rate: FalseMatchRate


class ClusterFacts(Struct):
    hands: list[RecordFacts]
    weakest_link: LinkFacts


class ClusterResult(Struct):
    """The groups, largest first, out of `searched` hands. `alone` are in no group."""

    clusters: list[ClusterFacts]
    searched: int
    alone: int
    warnings: list[str]
    report: str | UnsetType = UNSET


class JobStatus(Struct):
    """`done` and `total` count files. A finished job has `totals`, and a failed one `error`."""

    job: str
    state: JobState
    done: int
    total: int
    totals: dict[str, Any] | None
    error: ErrorObject | None


class InfoResult(Struct):
    """`templates` is null while there is no gallery."""

    version: str
    protocol: int
    methods: list[str]
    model_id: str
    backend: str
    precision: str
    calibration: str | None
    templates: int | None
