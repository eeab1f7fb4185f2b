"""Decides which parts of an embedded hand can be judged."""

import numpy as np
from numpy.typing import NDArray

from thenar.backends import Cells, Description
from thenar.errors import NoHandError
from thenar.geometry.regions import REGION_SHARES, Floats
from thenar.matching.scoring import MIN_OVERLAP, MIN_REGION_OVERLAP
from thenar.template.value import Maps

_LEAST_SKIN_LOGIT = -0.5
_BURNT_OUT = 252
# Where the pixels are flat, features are close to zero.
_LEAST_ENERGY = 1e-3
_MOST_BLUR = 0.2
_MOST_COVER = 0.6


def usable_maps(description: Description, palm_cover: float) -> tuple[Maps, Maps]:
    """Leaves out what is beyond the photo, is not skin or is blank. Raises if little is left."""
    # A patch of a cover can pass for skin, but the localizer sees the cover as a whole.
    maps = _usable(description.palm, palm_cover < _MOST_COVER), _usable(description.digits, True)
    shares = np.concatenate([part.shown.mean(axis=(1, 2)) for part in maps])
    if shares @ REGION_SHARES < MIN_OVERLAP:
        raise NoHandError("too little of a palm's skin shows")
    return maps


def checked_blur(maps: tuple[Maps, Maps], sharp_smoothness: float) -> float:
    blur = max(0.0, *(_smoothness(part.features) - sharp_smoothness for part in maps))
    if blur > _MOST_BLUR:
        raise NoHandError("it is too blurred to show its creases")
    return blur


def overexposed_share(description: Description, inside: NDArray[np.bool_]) -> float:
    """`inside` says which cells lie within the photo."""
    exposure = np.append(description.palm.exposure, description.digits.exposure)
    return float((exposure[inside] >= _BURNT_OUT).sum() / max(inside.sum(), 1))


def _usable(cells: Cells, uncovered: bool) -> Maps:
    features, skin, baseline, exposure = cells
    # The rims of highlights look alike in every hand.
    mask = (exposure < _BURNT_OUT) & (skin > _LEAST_SKIN_LOGIT) & uncovered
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

    down, across = (
        dot(features[:, 1:], features[:, :-1]),
        dot(features[:, :, 1:], features[:, :, :-1]),
    )
    return (down + across) / (2 * dot(features, features) + 1e-6)
