"""Runs the localizer on a frame, and again on a better one, until its keypoints settle."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from thenar.backends import PhotoBatch
from thenar.geometry.frames import Frame
from thenar.geometry.regions import Floats
from thenar.geometry.views import Views, frames_around
from thenar.model.outputs import Verdict

_MOST_PASSES = 3
# Keypoints have settled when their frame moves by less than this share of its radius.
_SETTLED_SHARE = 0.08
# Two passes that agree err differently, so the earlier one keeps this weight.
_EARLIER_WEIGHT = 0.4
# Probabilities of an open hand.
SURE = 0.85
POSSIBLE = 0.2
_HOPELESS = 0.08


class Pose(NamedTuple):
    """The localizer's answer for one crop."""

    keypoints: Floats
    """(42, 2), in the upright photo's pixels."""
    frame: Frame
    """Around the keypoints."""
    verdict: Verdict


def settle(batch: PhotoBatch, photos: Sequence[int], frames: Sequence[Frame]) -> list[Pose]:
    """Crops each frame again, in the next batch, for as long as its keypoints call for that.

    Args:
        batch: The photos.
        photos: For each frame, its photo's place in the batch.
        frames: Where hands may be.

    Returns:
        The last pose of each frame.
    """
    poses: dict[int, Pose] = {}
    unsettled = dict(enumerate(frames))
    for _ in range(_MOST_PASSES):
        found = localize(batch, [photos[n] for n in unsettled], [*unsettled.values()])
        for n, pose in zip(unsettled, found, strict=True):
            poses[n] = _averaged(poses[n], pose) if n in poses else pose
        following = {n: _next_frame(frame, poses[n]) for n, frame in unsettled.items()}
        unsettled = {n: frame for n, frame in following.items() if frame is not None}
        if not unsettled:
            break
    return [*poses.values()]


def localize(batch: PhotoBatch, photos: Sequence[int], frames: Sequence[Frame]) -> list[Pose]:
    """One pass of `settle`."""
    views = Views.of_frames(photos, frames, batch.bundle.shape("localizer", "crops")[0])
    (outputs,) = batch.run("localizer", [views], replicate=False)
    keypoints = views.to_photo(outputs["keypoints"])  # (crops, 42, 2)
    verdicts = [Verdict(*row) for row in outputs["seen"].tolist()]
    return [*map(Pose, keypoints, frames_around(keypoints), verdicts)]


def _averaged(earlier: Pose, later: Pose) -> Pose:
    """The later pose, drawn towards the earlier one if both are sure and they agree."""
    if min(earlier.verdict.placed, later.verdict.placed) <= SURE:
        return later
    steps = earlier.keypoints - later.keypoints
    if np.hypot(*steps.T).mean() >= _SETTLED_SHARE * later.frame.radius:
        return later
    keypoints = later.keypoints + _EARLIER_WEIGHT * steps
    return Pose(keypoints, frames_around(keypoints[None])[0], later.verdict)


def _next_frame(frame: Frame, pose: Pose) -> Frame | None:
    """A better crop than this one, or None if there is no reason to try another."""
    placed, mirrored = pose.verdict.placed, pose.verdict.mirrored
    if mirrored > placed:
        return frame.flipped() if mirrored >= POSSIBLE else None
    if placed < _HOPELESS:
        return None
    moved = max(
        math.dist(pose.frame.centre.tolist(), frame.centre.tolist()),
        math.dist(pose.frame.up.tolist(), frame.up.tolist()),
    )
    is_settled = moved < _SETTLED_SHARE * frame.radius and not POSSIBLE < placed < SURE
    return None if is_settled else pose.frame
