"""Decides which parts of an embedded hand can be judged."""

import numpy as np
from numpy.typing import NDArray

from thenar.backends import Cells
from thenar.errors import NoHandError
from thenar.geometry import DIGITS, PALM, Floats, Region, spline_weights
from thenar.image import Photo
from thenar.matching import MIN_OVERLAP, MIN_REGION_OVERLAP, REGION_SHARES
from thenar.template import Maps

_LEAST_SKIN_LOGIT = -0.5
_BURNT_OUT = 252
# Where the pixels are flat, features are close to zero.
_LEAST_ENERGY = 1e-3
_MOST_BLUR = 0.2


def usable_maps(palm: Cells, digits: Cells, photo: Photo, keypoints: Floats) -> tuple[Maps, Maps]:
    """Leaves out what is beyond the photo, is not skin or is blank. Raises if little is left."""
    maps = _usable(palm, (PALM,), photo, keypoints), _usable(digits, DIGITS, photo, keypoints)
    shares = np.concatenate([part.shown.mean(axis=(1, 2)) for part in maps])
    if shares @ REGION_SHARES < MIN_OVERLAP:
        raise NoHandError("too little of a palm's skin shows")
    return maps


def checked_blur(maps: tuple[Maps, Maps], sharp_smoothness: float) -> float:
    blur = max(0.0, *(_smoothness(part.features) - sharp_smoothness for part in maps))
    if blur > _MOST_BLUR:
        raise NoHandError("it is too blurred to show its creases")
    return blur


def _usable(cells: Cells, regions: tuple[Region, ...], photo: Photo, keypoints: Floats) -> Maps:
    features, skin, baseline = (output[0] for output in cells)
    centres = np.stack([spline_weights(r, skin.shape[1:]) @ keypoints[r.points] for r in regions])
    mask = _recorded(photo, centres).reshape(skin.shape) & (skin > _LEAST_SKIN_LOGIT)
    baselines = (baseline * mask).sum(axis=(1, 2)) / np.maximum(mask.sum(axis=(1, 2)), 1)
    if finer := features.shape[1] // skin.shape[1]:
        mask = mask.repeat(finer, axis=1).repeat(finer, axis=2)
    else:
        # A dense embedding module gives one cell for the whole region.
        mask = mask.mean(axis=(1, 2), keepdims=True) > 0.5
    mask &= np.einsum("rijc,rijc->rij", features, features) > _LEAST_ENERGY * features.shape[-1]
    mask &= mask.mean(axis=(1, 2), keepdims=True) >= MIN_REGION_OVERLAP
    return Maps(features * mask[..., None], mask, baselines)


def _recorded(photo: Photo, points: Floats) -> NDArray[np.bool_]:
    """Within the photo and not burnt out: the rims of highlights look alike in every hand."""
    inside = photo.contains(points)
    x, y = (points[inside].T * (0.9999 / photo.reduction)).astype(np.intp)
    inside[inside] = photo.pixels[y, x, 1] < _BURNT_OUT
    return inside


def _smoothness(features: Floats) -> float:
    """The correlation of neighbouring cells."""

    def dot(a: Floats, b: Floats) -> float:
        return float(np.einsum("rijc,rijc->", a, b))

    down, across = (
        dot(features[:, 1:], features[:, :-1]),
        dot(features[:, :, 1:], features[:, :, :-1]),
    )
    return (down + across) / (2 * dot(features, features) + 1e-6)
