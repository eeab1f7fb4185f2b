"""A template's regions as pictures, for the classical matchers and for people to look at."""

import cv2
import numpy as np

from thenar.backends.aligner import sample_regions
from thenar.backends.pyramid import Pyramid
from thenar.errors import ImageError
from thenar.geometry.frames import Frame
from thenar.geometry.regions import PALM_SIZE, Pixels
from thenar.media.failures import name_of
from thenar.media.photo import ImageSource
from thenar.media.pictures import load_picture
from thenar.media.pixels import HAND_PIXELS, Photo
from thenar.template.value import Template


def source_of(image: ImageSource, template: Template, zoom: int = 1) -> Photo:
    """The photo, or the video's frame, that the template was made from."""
    hand_span = max(template.box[2:]) / zoom
    photo = load_picture(image, template.picture, template.timestamp, hand_span)
    if template.source_sha256 not in (None, photo.sha256):
        raise ImageError(f"{name_of(image)} is not the file that the template was made from")
    return photo


def aligned(image: ImageSource | Photo, template: Template, zoom: int = 1) -> list[Pixels]:
    """RGB, and as a right hand's: the palm, then any digits. `zoom` multiplies their sizes."""
    photo = image if isinstance(image, Photo) else source_of(image, template, zoom)
    if template.kind == "palm":
        size = [zoom * length for length in PALM_SIZE]
        palm = cv2.resize(photo.pixels, size, interpolation=cv2.INTER_AREA)
        return [np.ascontiguousarray(palm[:, ::-1] if template.side == "left" else palm, np.uint8)]
    frame = Frame.around(template.keypoints)
    crop = Pyramid(photo).crop(frame.view(HAND_PIXELS * zoom), replicate=True)
    palms, digits = sample_regions(crop, frame.to_crop(template.keypoints), zoom)
    return [*palms, *digits]
