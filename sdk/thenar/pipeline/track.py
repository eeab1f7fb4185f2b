"""Follows each hand through a video, and keeps its few best templates."""

import math
import os
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from thenar.backends import Picture
from thenar.errors import ArgumentError
from thenar.matching.scoring import score_matrix
from thenar.media.pictures import SAMPLES_PER_SECOND
from thenar.media.video import VideoReader
from thenar.pipeline.decode import in_batches, pixel_bytes
from thenar.pipeline.extract import Extractor
from thenar.pipeline.results import Extraction, UnusableHand
from thenar.template.value import Template

_TEMPLATES_A_TRACK = 3
_LONGEST_GAP_SECONDS = 2.0
# Being in one place is not enough: after a cut, someone else's hand may be there. Strangers stay
# below this score.
SAME_HAND = 0.25


@dataclass(frozen=True)
class Track:
    """One hand, for as long as it stays in view."""

    templates: list[Template]
    """Best first, each with its `timestamp`."""
    start: float
    """Seconds from the start of the video, as `end` is."""
    end: float


@dataclass(frozen=True)
class Video:
    """The hands in a video."""

    tracks: list[Track]
    """In the order in which they appear. A hand that leaves and returns has several."""
    seconds: float
    """How much was read."""
    problem: str | None
    """Says so if the video breaks off."""
    unusable: list[UnusableHand] = field(default_factory=list)
    """The start of each stretch in which a hand was seen but could not be used."""

    @property
    def templates(self) -> list[Template]:
        """Those of every track, in the tracks' order."""
        return [template for track in self.tracks for template in track.templates]


class Tracker:
    """Joins the hands of successive frames into tracks."""

    def __init__(self, per_second: float = SAMPLES_PER_SECOND) -> None:
        self.tracks: list[Track] = []
        self.unusable: list[UnusableHand] = []
        self._gap_seconds = max(_LONGEST_GAP_SECONDS, 1.5 / per_second)
        self._clip: int | None = None
        # By track number, for the tracks that may still go on.
        self._latest: dict[int, Template] = {}
        self._reason_last_seen: dict[str, float] = {}

    def add(self, frame: Picture, extraction: Extraction) -> None:
        """Takes the next frame. No track goes on from one clip to another."""
        seconds = frame.timestamp or 0.0
        if frame.clip != self._clip:
            self._clip, self._latest, self._reason_last_seen = frame.clip, {}, {}
        self._latest = {
            number: latest
            for number, latest in self._latest.items()
            if seconds - self.tracks[number].end <= self._gap_seconds
        }
        hands = extraction.templates
        for hand, number in zip(hands, self._continued_tracks(hands), strict=True):
            if number is None:
                number = len(self.tracks)
                self.tracks.append(Track([], seconds, seconds))
            track = self.tracks[number]
            best = sorted([*track.templates, hand], key=lambda template: -template.quality)
            self.tracks[number] = Track(best[:_TEMPLATES_A_TRACK], track.start, seconds)
            self._latest[number] = hand
        self.unusable += [
            hand
            for hand in extraction.unusable
            if seconds - self._reason_last_seen.get(hand.reason, -math.inf) > self._gap_seconds
        ]
        self._reason_last_seen |= {hand.reason: seconds for hand in extraction.unusable}

    def _continued_tracks(self, hands: list[Template]) -> list[int | None]:
        """The track that each hand continues, going by that track's latest and best templates."""
        continued: list[int | None] = [None] * len(hands)
        if not hands or not self._latest:
            return continued
        numbers = [*self._latest]
        references = [t for n in numbers for t in (self._latest[n], self.tracks[n].templates[0])]
        scores = np.nan_to_num(score_matrix(hands, references))
        scores = scores.reshape(len(hands), len(numbers), 2).max(axis=-1)
        while scores.max() >= SAME_HAND:
            hand, track = np.unravel_index(scores.argmax(), scores.shape)
            continued[hand] = numbers[track]
            scores[hand] = scores[:, track] = 0
        return continued


def follow(extractor: Extractor, path: str | os.PathLike[str], per_second: float) -> Video:
    """Samples `per_second` frames of each second of a video, and tracks the hands in them."""
    if not (isinstance(per_second, Real) and 0 < per_second < math.inf):
        raise ArgumentError(f"per_second must be a number above zero, not {per_second!r}")
    reader, tracker = VideoReader(path), Tracker(float(per_second))
    frames = (frame for _, frame in reader.frames(float(per_second)))
    for batch in in_batches(frames, pixel_bytes, extractor.backend):
        for frame, extraction in zip(batch, extractor.extract(batch), strict=True):
            tracker.add(frame, extraction)
    return Video(tracker.tracks, reader.seconds, reader.problem, tracker.unusable)
