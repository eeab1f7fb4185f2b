"""Draws what was found on a photo."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from thenar.media.pixels import Photo
from thenar.report.words import hand_text
from thenar.template.value import Template

_COLOUR = (0, 230, 120)
_SMALLEST_PICTURE_PIXELS = 640
_SMALLEST_FONT_PIXELS = 14
_FONT_PER_PICTURE = 1 / 70
_LINE_PER_HAND = 1 / 160


def annotated(photo: Photo, hands: Sequence[Template], first: int = 0) -> Image.Image:
    """The photo with each hand's box, keypoints, number, side, surface and quality.

    Args:
        photo: A small one is enlarged, so that the words can be read.
        hands: Those found in it.
        first: The first hand's number.
    """
    image = Image.fromarray(photo.pixels)
    zoom = max(_SMALLEST_PICTURE_PIXELS / max(image.size), 1)
    image = image.resize((round(image.width * zoom), round(image.height * zoom)))
    scale = zoom / photo.reduction
    pen = ImageDraw.Draw(image)
    font = ImageFont.load_default(max(_SMALLEST_FONT_PIXELS, max(image.size) * _FONT_PER_PICTURE))
    for number, hand in enumerate(hands, first):
        x, y, width, height = (length * scale for length in hand.box)
        line = max(round(max(width, height) * _LINE_PER_HAND), 1)
        pen.rectangle((x, y, x + width, y + height), outline=_COLOUR, width=line)
        placed = ~np.isnan(hand.keypoints).any(axis=1)
        for point in hand.keypoints[placed] * scale:
            pen.circle(point.tolist(), 1.3 * line, fill=_COLOUR)

        label = f"{number}: {hand_text(hand)}, quality {hand.quality:.2f}"
        _, _, label_width, label_height = pen.textbbox((0, 0), label, font)
        left = max(min(x, image.width - label_width), 0)
        top = max(y - label_height - 2 * line, 0)
        pen.text((left, top), label, "white", font, stroke_width=2, stroke_fill="black")
    return image


def sheet(pictures: Sequence[Image.Image], width: int = 640, across: int = 3) -> Image.Image:
    """Frames of one size in a grid, each `width` pixels wide, and `across` of them to a row."""
    height = max(round(pictures[0].height * width / pictures[0].width), 1)
    columns = min(across, len(pictures))
    rows = math.ceil(len(pictures) / columns)
    grid = Image.new("RGB", (columns * width, rows * height))
    for number, picture in enumerate(pictures):
        row, column = divmod(number, columns)
        grid.paste(picture.resize((width, height)), (column * width, row * height))
    return grid
