"""From a candidate to its palm's keypoints, or to the reason that it is no palm."""

import math
from typing import NamedTuple

from thenar.backends import Sight
from thenar.errors import NoHandError
from thenar.geometry.frames import Frame
from thenar.geometry.regions import Floats, Side
from thenar.model.outputs import LOCALIZER_SIZE, Seen
from thenar.pipeline.detect import Candidate

_PASSES = 3
_SETTLED = 0.15
# Probabilities of a palm.
_SURE, _POSSIBLE, _HOPELESS = 0.85, 0.2, 0.08
# Cushions and faces can fool either network, but seldom both: their log-odds must add up to this.
_LEAST_EVIDENCE = 1.8
_WORTH_DECODING = 0.5
NO_HAND = "no hand was found"
_REASONS = {
    Seen.BACK: "it shows the back of a hand, not a palm",
    Seen.FIST: "it shows a fist, not an open palm",
    Seen.NOTHING: NO_HAND,
}
_UNSURE = "it is not clearly an open palm"


class Located(NamedTuple):
    keypoints: Floats
    cover: float
    """The share of the palm that something covers."""


def locate(sight: Sight, candidate: Candidate, side: Side | None) -> Located:
    frame, presence = candidate
    if side is not None and frame.mirrored != (side == "left"):
        frame = frame.flipped()
    keypoints, seen = _settle(sight, frame)
    palm = float(seen[Seen.RIGHT_PALM])
    if palm < _SURE or palm < (1 - palm) * math.exp(_LEAST_EVIDENCE - presence):
        raise NoHandError(_reason(seen))
    return _located(keypoints, seen)


def possible(sight: Sight, candidate: Candidate) -> Candidate:
    """A lenient look, at fewer pixels than the photo has."""
    keypoints, seen = _settle(sight, candidate.frame)
    if seen[Seen.RIGHT_PALM] < _WORTH_DECODING:
        raise NoHandError(_reason(seen))
    return candidate._replace(frame=Frame.around(keypoints))


def confirm(sight: Sight, keypoints: Floats) -> Located:
    """The caller's own keypoints get the benefit of the doubt, but cannot make a palm of a back."""
    _, seen = _look(sight, Frame.around(keypoints))
    if seen[Seen.RIGHT_PALM] < _POSSIBLE:
        raise NoHandError(f"at these keypoints, {_reason(seen)}")
    return _located(keypoints, seen)


def _located(keypoints: Floats, seen: Floats) -> Located:
    # A localizer that does not notice covers has no output after its classes.
    return Located(keypoints, float(seen[len(Seen) :].sum()))


def _settle(sight: Sight, frame: Frame) -> tuple[Floats, Floats]:
    """Look again for as long as the keypoints call for a different crop."""
    for _ in range(_PASSES):
        keypoints, seen = _look(sight, frame)
        if seen[Seen.LEFT_PALM] > seen[Seen.RIGHT_PALM]:
            if seen[Seen.LEFT_PALM] < _POSSIBLE:
                break
            frame = frame.flipped()
            continue
        better = Frame.around(keypoints)
        moved = max(math.dist(better.centre, frame.centre), math.dist(better.up, frame.up))
        palm = seen[Seen.RIGHT_PALM]
        if palm < _HOPELESS or (moved < _SETTLED * frame.radius and not _POSSIBLE < palm < _SURE):
            break
        frame = better
    return keypoints, seen


def _look(sight: Sight, frame: Frame) -> tuple[Floats, Floats]:
    view = frame.view(LOCALIZER_SIZE)
    keypoints, seen = sight.localize(view)
    return view.to_photo(keypoints), seen


def _reason(seen: Floats) -> str:
    return _REASONS.get(Seen(int(seen[: len(Seen)].argmax())), _UNSURE)
