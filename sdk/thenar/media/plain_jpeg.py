"""Picks out the JPEGs that a GPU's decoder may be given in place of ours."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass

from thenar.media import formats
from thenar.media.formats import jpeg
from thenar.media.photo import ImageSource, is_encoded
from thenar.media.pillow import turn_of
from thenar.media.pixels import Turn, check_size
from thenar.media.sources import open_source


@dataclass(frozen=True)
class PlainJpeg:
    """A whole JPEG file with one picture, in grey or ordinary colour.

    Attributes:
        content: The file.
        sha256: Of the file.
        size: The upright picture's width and height.
        turn: What makes the stored picture upright.
    """

    content: bytes
    sha256: str
    size: tuple[int, int]
    turn: Turn


def plain_jpeg(source: ImageSource) -> PlainJpeg | None:
    """Judges without decoding, so some damage goes unseen. It never raises."""
    if not is_encoded(source):
        return None
    with suppress(Exception), open_source(source) as file:
        if not jpeg.accepts(file.read(formats.START_BYTES)):
            return None
        data = formats.read_whole(file)
        image = jpeg.header(data)
        check_size(*image.size)
        is_ordinary = image.mode in ("L", "RGB") and image.info.get("adobe_transform", 1) == 1
        has_one_picture = sum(1 for _ in jpeg.parts(data)) == 1
        is_whole = data.endswith(jpeg.END) and not jpeg.has_blank_sector(data, image)
        if is_ordinary and has_one_picture and is_whole:
            turn = turn_of(image)
            size = image.size[::-1] if turn.transpose else image.size
            return PlainJpeg(data, hashlib.sha256(data).hexdigest(), size, turn)
    return None
