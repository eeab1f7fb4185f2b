"""The keypoints stage: from candidates to hands, or to the reasons that they are none."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from thenar.backends import PhotoBatch, Picture
from thenar.errors import NoHandError
from thenar.geometry.frames import Frame
from thenar.geometry.regions import Box, Floats, Side, Surface
from thenar.geometry.views import frames_around
from thenar.media.pixels import HAND_PIXELS
from thenar.model.outputs import Verdict
from thenar.pipeline.detect import Detection
from thenar.pipeline.poses import POSSIBLE, SURE, Pose, localize, settle
from thenar.pipeline.results import NO_HAND

_WORTH_DECODING = 0.5  # the probability of an open hand, at fewer pixels than the photo has
# Every real back in training has its fingers together, so the localizer doubts spread ones.
_BACK_ODDS_FACTOR = 16.0
_SLIGHT_DOUBT = 1 / 3  # the probability that a back's thumb is on the other side
# Cushions and faces can fool either network, but seldom both: their log-odds must add up to this.
_LEAST_EVIDENCE = 1.8
# The odds must be higher by this power of the places that were searched.
_PLACES_POWER = 0.8
# Two hands' centres are at least this share of the larger one's radius apart.
_APART_SHARE = 0.55
# A photo's search ends when so many candidates in a row, each below these log-odds, were no hand.
_MOST_MISSES = 6
_LIKELY_PRESENCE = 0.7
_FIST = "it shows a fist, not an open hand"
_BACK = "it shows the back of a hand, and this model describes only palms"
_UNSURE = "it is not clearly an open hand"


class Hand(NamedTuple):
    photo: int
    """Its photo's place in the batch."""
    keypoints: Floats
    """(42, 2), in the upright photo's pixels."""
    frame: Frame
    surface: Surface
    cover: float
    """The share of the palm that something covers."""


class Refused(NamedTuple):
    """A hand that was seen, and why it gives no template."""

    photo: int
    box: Box
    reason: str


class Located(NamedTuple):
    """What the stage made of one photo's candidates."""

    hands: list[Hand]
    refused: list[Refused]
    small: list[Detection]
    """Those that need more pixels than were decoded."""
    refusal: str | None
    """Why the likeliest candidate that is no usable hand is none."""


def find_keypoints(
    batch: PhotoBatch,
    candidates: Sequence[Sequence[Detection]],
    side: Side | None,
    known: Sequence[Sequence[Hand]] | None = None,
) -> list[Located]:
    """Tries each photo's candidates, likeliest first, and skips those that a hand explains.

    Args:
        batch: The photos.
        candidates: Each photo's, likeliest first.
        side: What the caller says that the hands are.
        known: Each photo's hands from an earlier pass, which are not found again.

    Returns:
        What each photo shows.
    """
    queues = [
        _CandidateQueue(number, photo, candidates[number], known[number] if known else (), side)
        for number, photo in enumerate(batch.photos)
    ]
    waiting, least_share = queues, 1
    while waiting := [queue for queue in waiting if queue.has_more()]:
        # Spare room in the batch goes to later candidates, in case they turn out to be needed.
        share = max(batch.capacity // len(waiting), least_share)
        # Each round is a wait for a GPU, so photos that need a second one get through most at once.
        least_share = min(batch.capacity, _MOST_MISSES)
        taken = [(queue, candidate) for queue in waiting for candidate in queue.take(share)]
        frames = [candidate.frame for _, candidate in taken]
        poses = settle(batch, [queue.number for queue, _ in taken], frames)
        for (queue, candidate), pose in zip(taken, poses, strict=True):
            queue.record(candidate, pose)
    return [queue.located() for queue in queues]


def confirm_keypoints(batch: PhotoBatch, keypoints: Floats, surface: Surface | None) -> Hand:
    """The caller's own keypoints in a batch's one photo, which get the benefit of the doubt.

    Raises:
        NoHandError: They outline no hand, or not the surface that was asked for.
    """
    (frame,) = frames_around(keypoints[None])
    (pose,) = localize(batch, [0], [frame])
    verdict = pose.verdict
    if verdict.placed < POSSIBLE:
        raise NoHandError(f"at these keypoints, {_reason(verdict)}")
    shown, back = _surface(pose, None), _back_share(verdict)
    if surface not in (None, shown) and max(back, 1 - back) >= SURE:
        raise NoHandError(f"at these keypoints, it shows a {shown}")
    return Hand(0, keypoints, frame, surface or shown, verdict.cover)


def box_around(points: Floats, photo_size: tuple[int, int]) -> Box:
    """The upright box of these points, cut to the photo."""
    corners = np.clip([points.min(axis=0), points.max(axis=0)], 0, photo_size)
    (left, top), (right, bottom) = corners.tolist()
    return left, top, right - left, bottom - top


class _CandidateQueue:
    """One photo's candidates. The result is the same however many are taken at once."""

    def __init__(
        self,
        number: int,
        photo: Picture,
        candidates: Sequence[Detection],
        known: Sequence[Hand],
        side: Side | None,
    ) -> None:
        self.number = number
        self._photo = photo
        self._side = side
        self._waiting = deque(candidates)
        self._hands = list(known)
        self._known_count = len(known)
        self._unusable: list[tuple[Detection, str]] = []
        self._small: list[Detection] = []
        self._refusal: str | None = None
        self._misses = 0

    def has_more(self) -> bool:
        while self._waiting and self._is_needless(self._waiting[0]):
            self._waiting.popleft()
        return bool(self._waiting)

    def take(self, most: int) -> list[Detection]:
        taken: list[Detection] = []
        while len(taken) < most and self.has_more():
            taken.append(self._waiting.popleft())
        return taken

    def record(self, candidate: Detection, pose: Pose) -> None:
        if self._is_needless(candidate):
            return
        placed = pose.verdict.placed
        if self._needs_more_pixels(candidate):
            # Decoding again costs as much as dozens of crops, so false alarms end here.
            accepted = placed >= _WORTH_DECODING
            if accepted:
                self._small.append(candidate._replace(frame=pose.frame))
        else:
            accepted = _is_sure(_open_hand(pose.verdict), candidate)
            if accepted and not any(_overlap(pose.frame, hand.frame) for hand in self._hands):
                surface = _surface(pose, self._side)
                hand = Hand(self.number, pose.keypoints, pose.frame, surface, pose.verdict.cover)
                self._hands.append(hand)
        if accepted:
            self._misses = 0
        else:
            self._record_miss(candidate, pose)

    def located(self) -> Located:
        refused = [
            Refused(self.number, box_around(_outline(candidate.frame), self._photo.size), reason)
            for candidate, reason in self._unusable
            if not self._is_explained(candidate)
        ]
        small = [candidate for candidate in self._small if not self._is_explained(candidate)]
        return Located(self._hands[self._known_count :], refused, small, self._refusal)

    def _record_miss(self, candidate: Detection, pose: Pose) -> None:
        self._refusal = self._refusal or _reason(pose.verdict)
        self._misses += candidate.presence < _LIKELY_PRESENCE
        is_hand = _is_sure(_unusable(pose.verdict), candidate)
        if is_hand and not any(_overlap(candidate.frame, c.frame) for c, _ in self._unusable):
            self._unusable.append((candidate, _reason(pose.verdict)))

    def _needs_more_pixels(self, candidate: Detection) -> bool:
        span = 2 * candidate.frame.radius
        return bool(self._photo.encoded) and span < HAND_PIXELS * self._photo.reduction

    def _is_needless(self, candidate: Detection) -> bool:
        return self._misses >= _MOST_MISSES or self._is_explained(candidate)

    def _is_explained(self, candidate: Detection) -> bool:
        """It is a hand that was found or, being faint and on top of one, a finger or a knuckle."""
        for hand in self._hands:
            if _overlap(candidate.frame, hand.frame):
                return True
            if candidate.presence < _LIKELY_PRESENCE:
                centre = candidate.frame.centre.tolist()
                if cv2.pointPolygonTest(cv2.convexHull(hand.keypoints), centre, False) > 0:
                    return True
        return False


def _surface(pose: Pose, side: Side | None) -> Surface:
    """Where the skin leaves it in doubt, the caller's side and the outline tell the surface."""
    back = _back_share(pose.verdict)
    if side and 1 - SURE < back < SURE:
        return "palm" if pose.frame.mirrored == (side == "left") else "back"
    return "back" if back > 0.5 else "palm"


def _back_share(verdict: Verdict) -> float:
    """The probability that an open hand shows its back."""
    back = _BACK_ODDS_FACTOR * verdict.placed_back
    return back / (back + verdict.right_palm)


def _open_hand(verdict: Verdict) -> float:
    """The probability of an open hand. A slight doubt of a back's side is no doubt of that."""
    if verdict.thumb_on_left is None or verdict.thumb_on_left > _SLIGHT_DOUBT:
        return verdict.placed
    return verdict.right_palm + verdict.back


def _is_sure(probability: float, candidate: Detection) -> bool:
    least_odds = math.exp(_LEAST_EVIDENCE - candidate.presence) * candidate.places**_PLACES_POWER
    return probability >= SURE and probability >= (1 - probability) * least_odds


def _overlap(a: Frame, b: Frame) -> bool:
    distance = math.dist(a.centre.tolist(), b.centre.tolist())
    return distance < _APART_SHARE * max(a.radius, b.radius)


def _outline(frame: Frame) -> Floats:
    """Two corners of the upright square that is as large as the frame."""
    return np.array([frame.centre - frame.radius, frame.centre + frame.radius], np.float32)


def _unusable(verdict: Verdict) -> float:
    """The probability of a hand that this model cannot describe."""
    return max(verdict.fist, verdict.back if verdict.thumb_on_left is None else 0.0)


def _reason(verdict: Verdict) -> str:
    likeliest = max(
        verdict.right_palm, verdict.left_palm, verdict.back, verdict.fist, verdict.nothing
    )
    if likeliest == verdict.nothing:
        return NO_HAND
    if likeliest == _unusable(verdict):
        return _FIST if likeliest == verdict.fist else _BACK
    return _UNSURE
