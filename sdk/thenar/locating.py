"""From a photo to its palm's keypoints, or to the reason that it has none."""

import math

from thenar.backends import Sight
from thenar.errors import NoHandError
from thenar.finding import candidates
from thenar.framing import Frame
from thenar.geometry import Box, Floats, Side
from thenar.outputs import LOCALIZER_SIZE, Seen

_PASSES = 3
_SETTLED = 0.15
# Probabilities of a palm.
_SURE, _POSSIBLE, _HOPELESS = 0.85, 0.2, 0.02
# Cushions and faces can fool either network, but seldom both: their log-odds must add up to this.
_LEAST_EVIDENCE = 3.4
_REASONS = {
    Seen.BACK: "it shows the back of a hand, not a palm",
    Seen.FIST: "it shows a fist, not an open palm",
    Seen.NOTHING: "no hand was found",
}
_UNSURE = "it is not clearly an open palm"


def locate(sight: Sight, box: Box | None, side: Side | None) -> Floats:
    refusals = []
    for frame, presence in candidates(sight, box):
        if side is not None and frame.mirrored != (side == "left"):
            frame = frame.flipped()
        keypoints, seen = _settle(sight, frame)
        palm = float(seen[Seen.RIGHT_PALM])
        if palm >= _SURE and palm >= (1 - palm) * math.exp(_LEAST_EVIDENCE - presence):
            return keypoints
        refusals.append(_reason(seen))
    raise NoHandError(refusals[0] if refusals else _REASONS[Seen.NOTHING])


def confirm(sight: Sight, keypoints: Floats) -> None:
    """The caller's own keypoints get the benefit of the doubt, but cannot make a palm of a back."""
    _, seen = _look(sight, Frame.around(keypoints))
    if seen[Seen.RIGHT_PALM] < _POSSIBLE:
        raise NoHandError(f"at these keypoints, {_reason(seen)}")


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
    return _REASONS.get(Seen(int(seen.argmax())), _UNSURE)
