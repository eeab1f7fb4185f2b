"""From a photo to its palm's keypoints, or to the reason that it has none."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from thenar.backends import Backend
from thenar.errors import NoHandError
from thenar.framing import Frame, Pyramid
from thenar.geometry import Box, Floats, Side
from thenar.outputs import FINDER_SIZE, FINDER_STRIDE, LOCALIZER_SIZE, Found, Seen

_LONGEST_SEARCH = 16 * FINDER_SIZE
_BOX_MARGIN = 1.3
_CANDIDATES = 3
_LEAST_PRESENCE = -3.0
_PASSES = 3
_SETTLED = 0.15
_SURE_OF_PALM = 0.8
_REASONS = {
    Seen.BACK: "it shows the back of a hand, not a palm",
    Seen.FIST: "it shows a fist, not an open palm",
    Seen.NOTHING: "no hand was found",
}
_UNSURE = "it is not clearly an open palm"


def locate(backend: Backend, pyramid: Pyramid, box: Box | None, side: Side | None) -> Floats:
    refusals = []
    for frame in _candidates(backend, pyramid, box):
        if side is not None and frame.mirrored != (side == "left"):
            frame = frame.flipped()
        keypoints, seen = _settle(backend, pyramid, frame)
        if seen[Seen.RIGHT_PALM] >= _SURE_OF_PALM:
            return keypoints
        refusals.append(_reason(seen))
    raise NoHandError(refusals[0] if refusals else _REASONS[Seen.NOTHING])


def confirm(backend: Backend, pyramid: Pyramid, keypoints: Floats) -> None:
    """The caller's own keypoints get the benefit of the doubt, but cannot make a palm of a back."""
    _, seen = _look(backend, pyramid, Frame.around(keypoints))
    if seen[Seen.RIGHT_PALM] < 1 - _SURE_OF_PALM:
        raise NoHandError(f"at these keypoints, {_reason(seen)}")


def _candidates(backend: Backend, pyramid: Pyramid, box: Box | None) -> Iterator[Frame]:
    """The finder's likeliest frames, each well away from those before it."""
    corner, extent = np.zeros(2), np.array(pyramid.photo.size)
    if box is not None:
        extent = np.full(2, max(box[2:]) * _BOX_MARGIN)
        corner = np.add(box[:2], (box[2:] - extent) / 2)
    step = max(extent.min() / FINDER_SIZE, extent.max() / _LONGEST_SEARCH)
    width, height = (math.ceil(n / step / FINDER_STRIDE - 1e-6) * FINDER_STRIDE for n in extent)
    steps = np.eye(2, dtype=np.float32) * np.float32(step)
    cells = backend.find(
        pyramid.sample(corner, steps, (width, height), cv2.BORDER_REPLICATE)[None]
    )[0]

    places = np.indices(cells.shape[1::-1]).T + 0.5
    centres = corner + (places + cells[..., Found.OFFSET]) * step * FINDER_STRIDE
    presence = cells[..., Found.PRESENCE].copy()
    if box is not None:
        presence[
            ((centres < box[:2]) | (centres > np.add(box[:2], box[2:]))).any(axis=-1)
        ] = -np.inf
    for _ in range(_CANDIDATES):
        best = np.unravel_index(presence.argmax(), presence.shape)
        if presence[best] < _LEAST_PRESENCE:
            return
        radius = math.exp(cells[best][Found.LOG_RADIUS]) * step * FINDER_STRIDE
        fingers, thumb = cells[best][Found.TO_FINGERS], cells[best][Found.TO_THUMB]
        up = fingers * radius / (math.hypot(*fingers) + 1e-9)
        yield Frame(centres[best], up, bool(fingers[0] * thumb[1] < fingers[1] * thumb[0]))
        presence[np.linalg.norm(centres - centres[best], axis=-1) < 0.7 * radius] = -np.inf


def _settle(backend: Backend, pyramid: Pyramid, frame: Frame) -> tuple[Floats, Floats]:
    """Look again for as long as the keypoints call for a different crop."""
    for _ in range(_PASSES):
        keypoints, seen = _look(backend, pyramid, frame)
        if seen[Seen.LEFT_PALM] > seen[Seen.RIGHT_PALM]:
            if seen[Seen.LEFT_PALM] < 1 - _SURE_OF_PALM:
                break
            frame = frame.flipped()
            continue
        better = Frame.around(keypoints)
        moved = max(math.dist(better.centre, frame.centre), math.dist(better.up, frame.up))
        doubt = min(seen[Seen.RIGHT_PALM], 1 - seen[Seen.RIGHT_PALM])
        if seen[Seen.RIGHT_PALM] < 0.02 or (
            moved < _SETTLED * frame.radius and doubt < 1 - _SURE_OF_PALM
        ):
            break
        frame = better
    return keypoints, seen


def _look(backend: Backend, pyramid: Pyramid, frame: Frame) -> tuple[Floats, Floats]:
    keypoints, seen = backend.localize(pyramid.crop(frame, LOCALIZER_SIZE)[None])
    return frame.to_photo(keypoints[0]), seen[0]


def _reason(seen: Floats) -> str:
    return _REASONS.get(Seen(int(seen.argmax())), _UNSURE)
