"""The pictures of a casework report."""

import base64
import io
from collections.abc import Sequence
from xml.etree.ElementTree import Element

import cv2
import numpy as np
from PIL import Image

from thenar.geometry.regions import REGIONS, Pixels
from thenar.matching.elastic import plan
from thenar.matching.scoring import MIN_REGION_OVERLAP
from thenar.media.photo import Photo
from thenar.report.drawing import annotated
from thenar.report.page import tag
from thenar.template.value import Template, unpack

ZOOM = 2
_GAP, _LONGEST = 10, 900
# Local likeness, and its colours: orange, pale and blue.
_LEVELS = (0.1, 0.32, 0.6)
_COLOURS = np.array([(230, 120, 20), (245, 245, 245), (0, 95, 175)])
_NOT_COMPARED = 110


def picture(image: Image.Image, description: str) -> Element:
    image.thumbnail((_LONGEST, _LONGEST))
    image.save(file := io.BytesIO(), "JPEG", quality=90)
    data = base64.b64encode(file.getvalue()).decode()
    return tag("img", src=f"data:image/jpeg;base64,{data}", alt=description)


def close_up(photo: Photo, template: Template) -> Image.Image:
    """The hand with its keypoints, and some of what is around it."""
    x, y, width, height = template.box
    margin = 0.3 * max(width, height)
    corners = np.clip(
        [(x - margin, y - margin), (x + width + margin, y + height + margin)], 0, photo.size
    )
    return annotated(
        photo, [template], None, (corners.ravel() // photo.reduction).astype(int).tolist()
    )


def strip(regions: Sequence[Pixels]) -> Image.Image:
    """The palm and the digits side by side."""
    spaced = [np.pad(r, [(0, 0), (0, _GAP), (0, 0)], constant_values=255) for r in regions]
    return Image.fromarray(np.hstack(spaced)[:, :-_GAP])


def agreement(a: Template, b: Template) -> list[Pixels]:
    """For each region, how alike the two are around each cell, at the shift that suits it best."""
    maps = [
        (part.features[:, n].astype(np.float32), part.shown[0, n] & part.shown[1, n])
        for part in unpack([a, b])
        for n in range(part.shown.shape[1])
    ]
    pictures = []
    for region, (features, shown) in zip(
        REGIONS[: 1 if a.kind == "palm" else None], maps, strict=False
    ):
        likeness = _local_likeness(*features, sigma=12 * len(shown) / region.size[0])
        colours = np.dstack([np.interp(likeness, _LEVELS, channel) for channel in _COLOURS.T])
        colours[~shown | (shown.mean() < MIN_REGION_OVERLAP)] = _NOT_COMPARED
        size = [ZOOM * length for length in region.size[::-1]]
        pictures.append(np.asarray(cv2.resize(colours.astype(np.uint8), size), np.uint8))
    return pictures


def _local_likeness(ours: np.ndarray, theirs: np.ndarray, *, sigma: float) -> np.ndarray:
    def around(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur((x * y).sum(axis=-1), (0, 0), sigma)

    (rows, columns, _), best = ours.shape, np.zeros(ours.shape[:2])
    padded = np.pad(theirs, [(rows, rows), (columns, columns), (0, 0)])
    for down, right in plan(rows, columns).shifts:
        moved = padded[rows + down :, columns + right :][:rows, :columns]
        energy = np.sqrt(around(ours, ours) * around(moved, moved)) + 1
        best = np.maximum(best, around(ours, moved) / energy)
    return best
