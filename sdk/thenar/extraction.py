"""From a photo to a template: locate, crop, align and embed, leave out what is hidden."""

from dataclasses import dataclass

import cv2
import numpy as np

from thenar.backends import Backend, Cells
from thenar.bundle import Bundle
from thenar.errors import NoHandError
from thenar.framing import Frame, Pyramid
from thenar.geometry import (
    DIGITS,
    KEYPOINTS,
    PALM,
    Box,
    Floats,
    Region,
    Side,
    side_of,
    spline_weights,
)
from thenar.image import Photo, Pixels
from thenar.locating import confirm, locate
from thenar.matching import MIN_OVERLAP, MIN_REGION_OVERLAP, REGION_SHARES
from thenar.template import Maps, Template, pack

# Below these sizes in pixels, no crease is left to compare.
_SMALLEST_FRAME = 48
_SMALLEST_PALM = 32
_LEAST_SKIN_LOGIT = -0.5
_OFF_CROP = 9.0


@dataclass(frozen=True)
class Extractor:
    bundle: Bundle
    backend: Backend

    def hand(
        self,
        photo: Photo,
        side: Side | None = None,
        box: Box | None = None,
        keypoints: Floats | None = None,
    ) -> Template:
        pyramid = Pyramid(photo)
        if keypoints is None:
            keypoints = locate(self.backend, pyramid, box, side)
        else:
            confirm(self.backend, pyramid, keypoints)
        frame = Frame.around(keypoints)
        if 2 * frame.radius < _SMALLEST_FRAME:
            raise NoHandError("the hand is too small in the photo to show its creases")
        # A black edge would look like the same crease in every hand that the frame cuts.
        crop = pyramid.crop(frame, self.bundle.crop_size, border=cv2.BORDER_REPLICATE)
        low, high = np.clip([keypoints.min(axis=0), keypoints.max(axis=0)], 0, photo.size).tolist()
        return pack(
            self._maps(photo, crop, frame.to_crop(keypoints), keypoints),
            kind="hand",
            side=side or side_of(keypoints),
            box=(low[0], low[1], high[0] - low[0], high[1] - low[1]),
            keypoints=keypoints,
            model_id=self.bundle.model_id,
            source_sha256=photo.sha256,
        )

    def palm(self, photo: Photo, side: Side | None) -> Template:
        (width, height), size = photo.size, self.bundle.crop_size
        if min(width, height) < _SMALLEST_PALM:
            raise NoHandError(f"a cropped palm needs {_SMALLEST_PALM} pixels a side or more")
        anchors = np.array(PALM.anchors, dtype=np.float32)
        corner, axes = np.zeros(2), np.diag([width, height]).astype(np.float32)
        if side == "left":
            corner[0], axes[0, 0] = width, -width
        keypoints = np.full((KEYPOINTS, 2), np.nan, dtype=np.float32)
        keypoints[PALM.points] = corner + anchors @ axes
        # At the aligner's own resolution, its samples fall exactly on the pixels.
        rows, columns = PALM.size
        crop = Pyramid(photo).sample(corner, axes / rows, (columns, rows), cv2.BORDER_REPLICATE)
        crop = np.pad(crop, [(0, size - rows), (0, size - columns), (0, 0)])
        in_crop = np.full_like(keypoints, _OFF_CROP)
        in_crop[PALM.points] = 2 * anchors * rows / size - 1
        return pack(
            self._maps(photo, crop, in_crop, keypoints),
            kind="palm",
            side=side,
            box=(0, 0, width, height),
            keypoints=keypoints,
            model_id=self.bundle.model_id,
            source_sha256=photo.sha256,
        )

    def _maps(
        self, photo: Photo, crop: Pixels, in_crop: Floats, in_photo: Floats
    ) -> tuple[Maps, Maps]:
        if self.bundle.grey:
            crop = np.asarray(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), np.uint8)[..., None]
        palm, digits = self.backend.describe(crop[None], in_crop[None])
        maps = _shown(palm, (PALM,), photo, in_photo), _shown(digits, DIGITS, photo, in_photo)
        if np.concatenate([m.shown.mean(axis=(1, 2)) for m in maps]) @ REGION_SHARES < MIN_OVERLAP:
            raise NoHandError("too little of a palm's skin shows")
        return maps


def _shown(cells: Cells, regions: tuple[Region, ...], photo: Photo, keypoints: Floats) -> Maps:
    """Keeps the cells that lie within the photo and look like skin."""
    features, skin, baseline = (output[0] for output in cells)
    centres = np.stack([spline_weights(r, skin.shape[1:]) @ keypoints[r.points] for r in regions])
    mask = photo.contains(centres).reshape(skin.shape) & (skin > _LEAST_SKIN_LOGIT)
    share = mask.mean(axis=(1, 2), keepdims=True)
    baselines = (baseline * mask).mean(axis=(1, 2)) / np.maximum(share.ravel(), 1e-3)
    if finer := features.shape[1] // skin.shape[1]:
        mask = (mask & (share >= MIN_REGION_OVERLAP)).repeat(finer, axis=1).repeat(finer, axis=2)
        return Maps(features, mask, baselines)
    # A dense embedding module gives one cell for the whole region.
    return Maps(features, share > 0.5, baselines)
