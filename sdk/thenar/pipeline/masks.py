"""The mask stage: which embedded hands have enough left to be compared."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from thenar.backends import EXPOSURE, Picture, Tensors
from thenar.geometry.regions import REGION_SHARES, Floats
from thenar.geometry.surfaces import scored_cells
from thenar.matching.blocks import MIN_OVERLAP
from thenar.model.bundle import Bundle
from thenar.pipeline.align import Aligned, Placement
from thenar.pipeline.keypoints import Refused
from thenar.pipeline.packer import BURNT_OUT_LEVEL, smoothness
from thenar.template.value import Maps

VISIBLE = "visible"

_MOST_BLUR = 0.2
_MOST_COVERED_SHARE = 0.6


class MaskedHand(NamedTuple):
    number: int
    """Its place in the embed stage's outputs."""
    placement: Placement
    blur: float
    overexposed: float
    """The share of the hand that is burnt out."""
    brightness: float
    """The median level of its skin, of 255."""


class Masked(NamedTuple):
    hands: list[MaskedHand]
    refused: list[Refused]
    """Those of which too little is left."""


def mask(aligned: Aligned, outputs: Tensors, bundle: Bundle) -> Masked:
    """Judges each hand by what the packer left of it."""
    if not aligned.hands:
        return Masked([], [])
    visible = outputs[VISIBLE] > 0
    counts = visible.sum(axis=1)
    burnt_out = (visible & (outputs[EXPOSURE] >= BURNT_OUT_LEVEL)).sum(axis=1)
    # Against the light, the rims of the digits are bright and the skin is not.
    levels = np.sort(np.where(visible, outputs[EXPOSURE], np.uint8(255)), kind="stable")
    measures = np.column_stack(
        [
            outputs["shares"] @ REGION_SHARES,
            _blur(outputs["smoothness"], bundle.sharp_smoothness),
            burnt_out / np.maximum(counts, 1),
            levels[np.arange(len(levels)), counts // 2],
        ]
    ).tolist()
    hands, refused = [], []
    for number, placement in enumerate(aligned.hands):
        share, blur, overexposed, brightness = measures[number]
        if share < MIN_OVERLAP:
            reason = "too little of a hand's skin shows"
            refused.append(Refused(placement.photo, placement.box, reason))
        elif blur > _MOST_BLUR:
            reason = "it is too blurred to show its creases"
            refused.append(Refused(placement.photo, placement.box, reason))
        else:
            hands.append(MaskedHand(number, placement, blur, overexposed, brightness))
    return Masked(hands, refused)


def visible_cells(photos: Sequence[Picture], aligned: Aligned, bundle: Bundle) -> Floats:
    """(hands, cells): one for each cell that its photo records and its surface lets be scored."""
    views, owners = aligned.views, [photos[hand.photo] for hand in aligned.hands]
    # (hands, 2, cells), since NumPy is slow over rows of two.
    offsets = (aligned.keypoints @ views.axes).swapaxes(1, 2) @ bundle.cell_weights.T
    centres = offsets + views.centres[..., None].astype(np.float32)
    sizes = np.array([photo.size for photo in owners], np.float32)[..., None]
    within = (centres >= 0) & (centres <= sizes)
    visible = within[:, 0] & within[:, 1] & [scored_cells(hand.surface) for hand in aligned.hands]
    for number, photo in enumerate(owners):
        if photo.missing is not None:
            (left, top, width, height), (x, y) = photo.missing, centres[number]
            visible[number] &= (x < left) | (x > left + width) | (y < top) | (y > top + height)
    return visible.astype(np.float32)


def uncovered(aligned: Aligned) -> Floats:
    """(hands, 1). A patch of a cover can pass for skin, but the localizer sees it as a whole."""
    return np.array([[hand.cover < _MOST_COVERED_SHARE] for hand in aligned.hands], np.float32)


def blur_of(maps: tuple[Maps, Maps], sharp_smoothness: float) -> float:
    """Of one hand's masked maps."""
    measured = np.column_stack([smoothness(part.features[None]) for part in maps])
    return float(_blur(measured, sharp_smoothness)[0])


def _blur(measured: Floats, sharp_smoothness: float) -> Floats:
    """How much more the coarse maps' neighbouring cells agree than a sharp photo's do."""
    return np.maximum(measured.max(axis=1) - np.float32(sharp_smoothness), 0)
