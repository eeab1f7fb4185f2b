"""The mask stage: which parts of each embedded hand can be compared."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from thenar.backends import EXPOSURE, Picture, Tensors
from thenar.geometry.regions import REGION_SHARES, Floats, Pixels, inside
from thenar.geometry.surfaces import scored_cells
from thenar.matching.scoring import MIN_OVERLAP, MIN_REGION_OVERLAP
from thenar.model.bundle import Bundle
from thenar.pipeline.align import Aligned, Placement
from thenar.pipeline.keypoints import Refused
from thenar.template.value import Maps

VISIBLE = "visible"

_LEAST_SKIN_LOGIT = -0.5
_BURNT_OUT_LEVEL = 252
# Where the pixels are flat, features are close to zero.
_LEAST_ENERGY = 1e-3
_MOST_BLUR = 0.2
_MOST_COVERED_SHARE = 0.6


class MaskedHand(NamedTuple):
    number: int
    """Its place in the embed stage's outputs."""
    placement: Placement
    maps: tuple[Maps, Maps]
    """The palm's, and the digits'."""
    blur: float
    overexposed: float
    """The share of the hand that is burnt out."""
    brightness: float
    """The median level of its skin, of 255."""


class Masked(NamedTuple):
    hands: list[MaskedHand]
    refused: list[Refused]
    """Those of which too little is left."""


def mask(photos: Sequence[Picture], aligned: Aligned, outputs: Tensors, bundle: Bundle) -> Masked:
    """Leaves out what is beyond the photo, missing from its file, not skin, or blank."""
    hands, refused = [], []
    for number, placement in enumerate(aligned.hands):
        tensors = {name: values[number] for name, values in outputs.items()}
        in_photo = outputs[VISIBLE][number] > 0
        exposure = np.where(in_photo, tensors[EXPOSURE], np.uint8(255))
        palm_cells = tensors["palm_skin"].size
        # A patch of a cover can pass for skin, but the localizer sees the cover as a whole.
        uncovered = placement.cover < _MOST_COVERED_SHARE
        maps = (
            _usable(tensors, "palm", exposure[:palm_cells], uncovered),
            _usable(tensors, "digit", exposure[palm_cells:], uncovered=True),
        )
        shares = np.concatenate([part.shown.mean(axis=(1, 2)) for part in maps])
        blur = blur_of(maps, bundle.sharp_smoothness)
        if shares @ REGION_SHARES < MIN_OVERLAP:
            reason = "too little of a hand's skin shows"
            refused.append(Refused(placement.photo, placement.box, reason))
        elif blur > _MOST_BLUR:
            reason = "it is too blurred to show its creases"
            refused.append(Refused(placement.photo, placement.box, reason))
        else:
            levels = exposure[in_photo]
            overexposed = np.count_nonzero(levels >= _BURNT_OUT_LEVEL) / len(levels)
            # Against the light, the rims of the digits are bright and the skin is not.
            brightness = float(np.partition(levels, len(levels) // 2)[len(levels) // 2])
            hands.append(MaskedHand(number, placement, maps, blur, overexposed, brightness))
    return Masked(hands, refused)


def visible_cells(photos: Sequence[Picture], aligned: Aligned, bundle: Bundle) -> Floats:
    """(hands, cells): one for each cell that its photo records and its surface lets be scored."""
    centres = aligned.views.to_photo(bundle.cell_weights @ aligned.keypoints)
    cells = [
        _recorded(points, photos[hand.photo]) & scored_cells(hand.surface)
        for points, hand in zip(centres, aligned.hands, strict=True)
    ]
    return np.array(cells, np.float32)


def blur_of(maps: tuple[Maps, Maps], sharp_smoothness: float) -> float:
    """How much more the coarse maps' neighbouring cells agree than a sharp photo's do."""
    return max(0.0, *(_smoothness(part.features) - sharp_smoothness for part in maps))


def _recorded(points: Floats, photo: Picture) -> NDArray[np.bool_]:
    """Which points lie in the photo, and outside what a cut-off file lacks."""
    recorded = inside(points, photo.size)
    if photo.missing is not None:
        left, top, width, height = photo.missing
        x, y = points.T
        recorded &= ~((x >= left) & (x <= left + width) & (y >= top) & (y <= top + height))
    return recorded


def _usable(tensors: Tensors, part: str, exposure: Pixels, uncovered: bool) -> Maps:
    features = tensors[f"{part}_features"]  # (regions, finer rows, finer columns, channels)
    skin = tensors[f"{part}_skin"]  # (regions, rows, columns): the logit of skin
    baseline = tensors[f"{part}_baseline"]  # The same: each cell's part in strangers' scores.
    # The rims of highlights look alike in every hand.
    mask = (exposure.reshape(skin.shape) < _BURNT_OUT_LEVEL) & (skin > _LEAST_SKIN_LOGIT)
    mask &= uncovered
    baselines = (baseline * mask).sum(axis=(1, 2)) / np.maximum(mask.sum(axis=(1, 2)), 1)
    if finer := features.shape[1] // skin.shape[1]:
        mask = mask.repeat(finer, axis=1).repeat(finer, axis=2)
    else:
        # A dense embedding module gives one cell for the whole region.
        mask = mask.mean(axis=(1, 2), keepdims=True) > 0.5
    channels = features.shape[-1]
    energy = np.square(features).reshape(-1, channels) @ np.ones(channels, np.float32)
    mask &= energy.reshape(mask.shape) > _LEAST_ENERGY * channels
    mask &= mask.mean(axis=(1, 2), keepdims=True) >= MIN_REGION_OVERLAP
    return Maps(features * mask[..., None], mask, baselines)


def _smoothness(features: Floats) -> float:
    """The correlation of neighbouring cells."""

    def dot(a: Floats, b: Floats) -> float:
        return float(np.einsum("rijc,rijc->", a, b))

    down = dot(features[:, 1:], features[:, :-1])
    across = dot(features[:, :, 1:], features[:, :, :-1])
    return (down + across) / (2 * dot(features, features) + 1e-6)
