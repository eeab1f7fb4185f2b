"""The align stage: each hand's upright crop, and where its regions lie in that crop."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from thenar.backends import Picture
from thenar.errors import NoHandError
from thenar.geometry.frames import View
from thenar.geometry.regions import KEYPOINTS, PALM, Box, Floats, Side, Surface
from thenar.geometry.views import Views
from thenar.pipeline.keypoints import Hand, Refused
from thenar.template.encoding import Kind

# Below these sizes, no crease is left to compare.
_SMALLEST_FRAME_PIXELS = 48
_SMALLEST_PALM_PIXELS = 32
# Far outside a crop, whose points run from -1 to 1.
_OFF_CROP = 9.0


class Placement(NamedTuple):
    """All that a template says of a hand besides its features."""

    photo: int
    """Its photo's place in the batch."""
    kind: Kind
    surface: Surface
    side: Side | None
    box: Box
    keypoints: Floats
    """(42, 2), in the upright photo's pixels."""
    cover: float
    """The share of the palm that something covers."""


class Aligned(NamedTuple):
    hands: list[Placement]
    views: Views
    """The crop of each hand."""
    keypoints: Floats
    """(hands, 42, 2), in the crops."""
    refused: list[Refused]
    """The hands that were left out."""


def align(
    photos: Sequence[Picture], hands: Sequence[Hand], crop_size: int, side: Side | None
) -> Aligned:
    """Places whole hands in square crops of `crop_size` pixels. A given `side` is recorded."""
    keypoints = np.array([hand.keypoints for hand in hands], np.float32).reshape(-1, KEYPOINTS, 2)
    sizes = np.array([photos[hand.photo].size for hand in hands]).reshape(-1, 2)
    top_lefts = np.minimum(np.maximum(keypoints.min(axis=1), 0), sizes)
    bottom_rights = np.minimum(np.maximum(keypoints.max(axis=1), 0), sizes)
    boxes = np.concatenate([top_lefts, bottom_rights - top_lefts], axis=1).tolist()
    kept, placements, refused = [], [], []
    for number, (hand, box) in enumerate(zip(hands, map(tuple, boxes), strict=True)):
        if 2 * hand.frame.radius < _SMALLEST_FRAME_PIXELS:
            reason = "the hand is too small in the photo to show its creases"
            refused.append(Refused(hand.photo, box, reason))
            continue
        kept.append(number)
        placements.append(
            Placement(
                hand.photo,
                "hand",
                hand.surface,
                side or _side(hand),
                box,
                hand.keypoints,
                hand.cover,
            )
        )
    frames = [hands[number].frame for number in kept]
    views = Views.of_frames([hand.photo for hand in placements], frames, crop_size)
    return Aligned(placements, views, views.from_photo(keypoints[kept]), refused)


def align_cropped_palm(photo: Picture, crop_size: int, side: Side | None) -> Aligned:
    """Takes the whole photo as the palm's region, and puts the digits out of sight.

    Raises:
        NoHandError: The photo is too small.
    """
    width, height = photo.size
    if min(width, height) < _SMALLEST_PALM_PIXELS:
        raise NoHandError(f"a cropped palm needs {_SMALLEST_PALM_PIXELS} pixels a side or more")
    # The palm fills the crop's corner at the aligner's own size, so samples fall on its pixels.
    share = PALM.size[0] / crop_size
    axes = np.diag([-width if side == "left" else width, height]) / (2 * share)
    centre = (1 - share) * axes.sum(axis=0) + (width / 2, height / 2)
    view = View(centre, axes, (crop_size, crop_size))
    in_crop = np.full((KEYPOINTS, 2), _OFF_CROP, dtype=np.float32)
    in_crop[PALM.points] = 2 * share * np.array(PALM.anchors) - 1
    keypoints = np.full_like(in_crop, np.nan)
    keypoints[PALM.points] = view.to_photo(in_crop[PALM.points])
    placement = Placement(0, "palm", "palm", side, (0, 0, width, height), keypoints, 0.0)
    return Aligned([placement], Views.of([0], [view]), in_crop[None], [])


def _side(hand: Hand) -> Side:
    # The back of a right hand has the outline of a left palm.
    return "left" if hand.frame.mirrored == (hand.surface == "palm") else "right"
