"""A template's regions as pictures, for the classical matchers and for people to look at."""

import os

import cv2
import numpy as np

from thenar.errors import ImageError
from thenar.framing import Frame, Pyramid
from thenar.geometry import REGIONS, spline_weights
from thenar.image import ImageSource, Photo, Pixels, load, name_of
from thenar.template import Template
from thenar.video import Reel


def source_of(image: ImageSource, template: Template, zoom: int = 1) -> Photo:
    """The photo, or the video's frame, that the template was made from."""
    if template.timestamp is not None and isinstance(image, str | os.PathLike):
        (photo,) = Reel(image).frames_at([template.timestamp])
    else:
        photo = load(image, max(template.box[2:]) / zoom)
    if template.source_sha256 not in (None, photo.sha256):
        raise ImageError(f"{name_of(image)} is not the file that the template was made from")
    return photo


def aligned(image: ImageSource | Photo, template: Template, zoom: int = 1) -> list[Pixels]:
    """RGB, and as a right hand's: the palm, then any digits. `zoom` multiplies their sizes."""
    photo = image if isinstance(image, Photo) else source_of(image, template, zoom)
    regions = REGIONS[: 1 if template.kind == "palm" else None]
    if template.kind == "palm":
        palm = cv2.resize(
            photo.pixels, np.multiply(regions[0].size, zoom).tolist(), interpolation=cv2.INTER_AREA
        )
        return [np.ascontiguousarray(palm[:, ::-1] if template.side == "left" else palm, np.uint8)]
    frame, size = Frame.around(template.keypoints), 256 * zoom
    crop = Pyramid(photo).crop(frame.view(size), replicate=True)
    points, pictures = (frame.to_crop(template.keypoints) + 1) * size / 2 - 0.5, []
    for region in regions:
        rows, columns = (zoom * length for length in region.size)
        grid = spline_weights(region, (rows, columns)) @ points[region.points]
        x, y = np.ascontiguousarray(grid.T).reshape(2, rows, columns)
        pictures.append(
            np.asarray(
                cv2.remap(crop, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE), np.uint8
            )
        )
    return pictures
