"""Draws what was found on a photo."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from thenar.media.photo import Photo
from thenar.template.value import Template

_COLOUR, _SMALLEST = (0, 230, 120), 640


def annotated(
    photo: Photo,
    hands: Sequence[Template],
    first: int | None = 0,
    area: Sequence[int] | None = None,
) -> Image.Image:
    """Each hand's box and keypoints and, unless `first` is None, its number, side and quality.

    `area` is the left, top, right and bottom of the part to draw, in the photo's held pixels.
    """
    left, top, right, bottom = area or (0, 0, *photo.pixels.shape[1::-1])
    image = Image.fromarray(photo.pixels[top : bottom + 1, left : right + 1])
    zoom = max(_SMALLEST / max(image.size), 1)
    image = image.resize((round(image.width * zoom), round(image.height * zoom)))
    pen, scale = ImageDraw.Draw(image), zoom / photo.reduction
    font = ImageFont.load_default(max(14, max(image.size) // 70))
    for n, hand in enumerate(hands):
        x, y, width, height = (
            np.multiply(hand.box, scale) - (left * zoom, top * zoom, 0, 0)
        ).tolist()
        line = max(round(max(width, height) / 160), 1)
        pen.rectangle((x, y, x + width, y + height), outline=_COLOUR, width=line)
        for point in hand.keypoints[~np.isnan(hand.keypoints).any(axis=1)] * scale:
            pen.circle((point - (left * zoom, top * zoom)).tolist(), 1.3 * line, fill=_COLOUR)
        if first is not None:
            words = f"{first + n}: {hand.side or 'palm'}, quality {hand.quality:.2f}"
            _, _, wide, high = pen.textbbox((0, 0), words, font)
            corner = max(min(x, image.width - wide), 0), max(y - high - 2 * line, 0)
            pen.text(corner, words, "white", font, stroke_width=2, stroke_fill="black")
    return image


def sheet(pictures: Sequence[Image.Image], width: int = 640, across: int = 3) -> Image.Image:
    """Frames of one size, in a grid."""
    height = max(round(pictures[0].height * width / pictures[0].width), 1)
    across = min(across, len(pictures))
    result = Image.new("RGB", (across * width, -(-len(pictures) // across) * height))
    for n, picture in enumerate(pictures):
        result.paste(picture.resize((width, height)), (n % across * width, n // across * height))
    return result
