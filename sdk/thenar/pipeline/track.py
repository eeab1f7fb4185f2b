"""Follows each hand through a video, and keeps its few best templates."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from thenar.errors import ArgumentError
from thenar.matching.scoring import score_matrix
from thenar.media.video import SAMPLES_PER_SECOND, VideoReader
from thenar.pipeline.extract import Scanner
from thenar.template.value import Template, stamped

_KEPT = 3
_LONGEST_GAP_SECONDS = 2.0
# Being in one place is not enough: after a cut, someone else's hand may be there. Strangers stay
# below this score.
SAME_HAND = 0.25


@dataclass(frozen=True)
class Track:
    templates: list[Template]
    """Best first, each with its `timestamp`."""
    start: float
    end: float


@dataclass(frozen=True)
class Video:
    tracks: list[Track]
    """In the order in which they appear. A hand that leaves and returns has several."""
    seconds: float
    """How much was read."""
    problem: str | None
    """Says so if the video breaks off."""

    @property
    def templates(self) -> list[Template]:
        return [template for track in self.tracks for template in track.templates]


def follow(
    scanner: Scanner,
    path: str | os.PathLike[str],
    per_second: float = SAMPLES_PER_SECOND,
    on_frame: Callable[[], object] = lambda: None,
) -> Video:
    if not (isinstance(per_second, int | float) and 0 < per_second < math.inf):
        raise ArgumentError(f"per_second must be a number above zero, not {per_second!r}")
    reader, tracks, latest = VideoReader(path), list[Track](), dict[int, Template]()
    gap = max(_LONGEST_GAP_SECONDS, 1.5 / per_second)
    for seconds, photo in reader.frames(per_second):
        latest = {n: last for n, last in latest.items() if seconds - tracks[n].end <= gap}
        hands = [stamped(hand, seconds) for hand in scanner.scan([photo])[0].templates]
        owners = _owners(hands, {n: (last, tracks[n].templates[0]) for n, last in latest.items()})
        for hand, n in zip(hands, owners, strict=True):
            if n is None:
                n = len(tracks)
                tracks.append(Track([], seconds, seconds))
            best = sorted([*tracks[n].templates, hand], key=lambda template: -template.quality)
            tracks[n], latest[n] = Track(best[:_KEPT], tracks[n].start, seconds), hand
        on_frame()
    return Video(tracks, reader.seconds, reader.problem)


def _owners(hands: list[Template], live: dict[int, tuple[Template, Template]]) -> list[int | None]:
    """The track that each hand continues, judged by that track's latest and best templates."""
    owners: list[int | None] = [None] * len(hands)
    if hands and live:
        scores = score_matrix(hands, [template for pair in live.values() for template in pair])
        scores = np.nan_to_num(scores).reshape(len(hands), -1, 2).max(axis=-1)
        while scores.max() >= SAME_HAND:
            hand, track = np.unravel_index(scores.argmax(), scores.shape)
            owners[hand], scores[hand], scores[:, track] = [*live][track], 0, 0
    return owners
