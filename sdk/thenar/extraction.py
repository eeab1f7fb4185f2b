"""From a photo to a template: locate, crop, align and embed, leave out what is hidden."""

from dataclasses import dataclass

import cv2
import numpy as np

from thenar.backends import Backend
from thenar.bundle import Bundle
from thenar.errors import NoHandError
from thenar.framing import Frame, Pyramid
from thenar.geometry import KEYPOINTS, PALM, Box, Floats, Side, side_of
from thenar.image import Photo, Pixels
from thenar.locating import confirm, locate
from thenar.template import Maps, Template, pack
from thenar.usable import checked_blur, usable_maps

# Below these sizes in pixels, no crease is left to compare.
_SMALLEST_FRAME = 48
_SMALLEST_PALM = 32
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
        maps = self._maps(photo, crop, frame.to_crop(keypoints), keypoints)
        return pack(
            maps,
            blur=checked_blur(maps, self.bundle.sharp_smoothness),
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
        maps = self._maps(photo, crop, in_crop, keypoints)
        return pack(
            maps,
            blur=checked_blur(maps, self.bundle.sharp_smoothness),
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
        return usable_maps(palm, digits, photo, in_photo)
