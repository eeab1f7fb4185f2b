"""Cuts pictures out of a photo, and puts them into a page."""

import base64
import io
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from thenar.geometry.frames import Frame
from thenar.geometry.regions import Floats, Pixels
from thenar.media.pixels import Photo
from thenar.template.value import Template

BLANK = (214, 216, 219)
"""The colour of what is not in the photo, or is held back."""

# How much shows around the keypoints, as a share of the hand's length.
_MARGIN = 0.07
# Cubic sampling looks this many pixels to each side.
_KERNEL_REACH = 3


def data_uri(pixels: Pixels, quality: int) -> str:
    """A JPEG of this quality, from 1 to 95, as an image's `src`."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def sample(photo: Photo, positions: Floats) -> Pixels:
    """The photo's colours at these positions, smoothed first if they skip pixels.

    Args:
        photo: It may be held at less than its full size.
        positions: (rows, columns, 2): x and y in the full-size photo's pixels.

    Returns:
        (rows, columns, 3)
    """
    height, width = photo.pixels.shape[:2]
    x, y = (plane / photo.reduction for plane in cv2.split(positions))
    left = int(np.clip(x.min() - _KERNEL_REACH, 0, width - 1))
    top = int(np.clip(y.min() - _KERNEL_REACH, 0, height - 1))
    right = int(np.clip(x.max() + _KERNEL_REACH, left + 1, width))
    bottom = int(np.clip(y.max() + _KERNEL_REACH, top + 1, height))
    part = photo.pixels[top:bottom, left:right]

    middle_column = positions[:, positions.shape[1] // 2] / photo.reduction
    step = np.linalg.norm(np.diff(middle_column, axis=0), axis=-1).mean()
    reduction = max(round(float(step)), 1)
    if reduction > 1:
        part = np.asarray(Image.fromarray(part).reduce(reduction))
    # OpenCV counts from the centre of the first pixel, and we from its corner.
    colours = cv2.remap(
        part,
        (x - left) / reduction - 0.5,
        (y - top) / reduction - 0.5,
        cv2.INTER_CUBIC,
        borderMode=cv2.BORDER_REPLICATE,
    )
    colours[(x < 0) | (y < 0) | (x > width) | (y > height)] = BLANK
    return np.asarray(colours, np.uint8)


def hand_crop(photo: Photo, template: Template, size: int) -> Pixels:
    """The hand alone, fingers up and never mirrored, in a square of `size` pixels.

    What lies around the hand is blanked, since it may be distressing.
    """
    if template.kind == "palm":
        return whole_picture(photo, size)
    turn = replace(Frame.around(template.keypoints), mirrored=False)
    points = turn.to_crop(template.keypoints)
    low, high = points.min(axis=0), points.max(axis=0)
    span = float((high - low).max()) * (1 + 2 * _MARGIN)
    corner = (low + high - span) / 2

    steps = (np.arange(size, dtype=np.float32) + 0.5) * span / size
    in_frame = np.dstack(np.meshgrid(corner[0] + steps, corner[1] + steps))
    crop = sample(photo, turn.view(size).to_photo(in_frame))

    outline = cv2.convexHull(((points - corner) * size / span).round().astype(np.int32))
    near_hand = np.zeros((size, size), np.uint8)
    cv2.fillConvexPoly(near_hand, outline, 1)
    cv2.polylines(near_hand, [outline], True, 1, thickness=round(1.7 * _MARGIN * size))
    blank = np.array(Image.new("RGB", (size, size), BLANK))
    return np.asarray(cv2.copyTo(crop, near_hand, blank), np.uint8)


def whole_picture(photo: Photo, size: int, template: Template | None = None) -> Pixels:
    """The photo at no more than `size` pixels a side, with a box around the template's hand."""
    image = Image.fromarray(photo.pixels)
    image.thumbnail((size, size), Image.Resampling.BOX)
    pixels = np.array(image)
    if template:
        x, y, width, height = (round(n * image.width / photo.size[0]) for n in template.box)
        for colour, thickness in (((0, 0, 0), 3), ((255, 255, 255), 1)):
            cv2.rectangle(pixels, (x, y), (x + width, y + height), colour, thickness)
    return pixels
