"""From keypoints to a template: align, embed, and leave out what is hidden."""

from typing import Any

import numpy as np

from thenar.backends import Sight
from thenar.errors import NoHandError
from thenar.geometry.frames import Frame, View
from thenar.geometry.regions import KEYPOINTS, PALM, Floats, Side, inside, side_of
from thenar.model.bundle import Bundle
from thenar.pipeline.keypoints import Located
from thenar.pipeline.masks import checked_blur, overexposed_share, usable_maps
from thenar.template.value import Template, pack

# Below these sizes in pixels, no crease is left to compare.
_SMALLEST_FRAME = 48
_SMALLEST_PALM = 32
_OFF_CROP = 9.0


def extract_hand(bundle: Bundle, sight: Sight, located: Located, side: Side | None) -> Template:
    keypoints, cover = located
    frame = Frame.around(keypoints)
    if 2 * frame.radius < _SMALLEST_FRAME:
        raise NoHandError("the hand is too small in the photo to show its creases")
    corners = np.clip([keypoints.min(axis=0), keypoints.max(axis=0)], 0, sight.photo.size)
    return _template(
        bundle,
        sight,
        frame.view(bundle.crop_size),
        frame.to_crop(keypoints),
        cover,
        kind="hand",
        side=side or side_of(keypoints),
        box=(*corners[0], *corners[1] - corners[0]),
        keypoints=keypoints,
    )


def extract_palm(bundle: Bundle, sight: Sight, side: Side | None) -> Template:
    (width, height), size = sight.photo.size, bundle.crop_size
    if min(width, height) < _SMALLEST_PALM:
        raise NoHandError(f"a cropped palm needs {_SMALLEST_PALM} pixels a side or more")
    # The palm fills the crop's corner at the aligner's own size, so samples fall on its pixels.
    share = PALM.size[0] / size
    axes = np.diag([-width if side == "left" else width, height]) / (2 * share)
    view = View((1 - share) * axes.sum(axis=0) + (width / 2, height / 2), axes, (size, size))
    in_crop = np.full((KEYPOINTS, 2), _OFF_CROP, dtype=np.float32)
    in_crop[PALM.points] = 2 * share * np.array(PALM.anchors) - 1
    keypoints = np.full_like(in_crop, np.nan)
    keypoints[PALM.points] = view.to_photo(in_crop[PALM.points])
    box = (0, 0, width, height)
    return _template(
        bundle, sight, view, in_crop, 0, kind="palm", side=side, box=box, keypoints=keypoints
    )


def _template(
    bundle: Bundle, sight: Sight, view: View, in_crop: Floats, cover: float, **place: Any
) -> Template:
    description = sight.describe(view, in_crop)
    maps = usable_maps(description, cover)
    in_photo = inside(view.to_photo(bundle.cell_weights @ in_crop), sight.photo.size)
    return pack(
        maps,
        blur=checked_blur(maps, bundle.sharp_smoothness),
        overexposed=overexposed_share(description, in_photo),
        opposite=description.opposite,
        model_id=bundle.model_id,
        source_sha256=sight.photo.sha256,
        **place,
    )
