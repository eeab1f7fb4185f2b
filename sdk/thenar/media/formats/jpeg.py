"""JPEG, with the further pictures of an MPO file and the clip of a motion photo."""

import io
import math
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import simplejpeg

from thenar.errors import ImageError
from thenar.geometry.regions import Pixels
from thenar.media.damage import SECTOR_BYTES, Fault, find_gap, with_gap
from thenar.media.formats import video
from thenar.media.formats.parts import Part, Still
from thenar.media.pillow import array_of, pillow_module, quiet, turn_of
from thenar.media.pixels import (
    UPRIGHT,
    Photo,
    check_size,
    reduced,
    reduction_for,
    to_rgb,
    turned,
)

# A large JPEG is searched at half its size, where the smallest hands still show.
HALVED_FROM_PIXELS = 2048
_MOST_DECODER_REDUCTION = 8
_START = b"\xff\xd8\xff"
END = b"\xff\xd9"
_SEGMENT_HEADER_BYTES = 4
_MP_ENTRIES_TAG = 0xB002
# Of libjpeg's complaints, those that mean lost data. The others are about harmless oddities.
_LOST_DATA = re.compile(r"premature end|bad (huffman|arithmetic)|instead of RST", re.IGNORECASE)
_GAIN_MAP = re.compile(rb"hdrgm:|HDRGainMap|apdi:AuxiliaryImageType")


def accepts(start: bytes) -> bool:
    return start.startswith(_START)


def parts(data: bytes) -> Iterator[Part]:
    yield Still(partial(_decode, data, may_halve=True))
    if b"MPF\0" in data[: 1 << 20]:
        for further in _further_pictures(data):
            yield Still(partial(_decode, further, may_halve=False))
    if not data.endswith(END):
        yield from video.appended_parts(data)


def header(data: bytes) -> Any:
    """Pillow's image, not yet decoded."""
    with quiet():
        return pillow_module("JpegImagePlugin").JpegImageFile(io.BytesIO(data))


def has_blank_sector(data: bytes, image: Any) -> bool:
    """Whether a sector's worth of zeros lies in the picture's data, as damage often leaves."""
    start = _metadata_bytes(image)
    # Some cameras pad the end of the data with zeros.
    return bytes(SECTOR_BYTES) in data[start : data.find(END, start)].rstrip(b"\0")


def _decode(data: bytes, hand_span: float | None, *, may_halve: bool) -> Photo:
    if not accepts(data):
        raise ImageError("it is not where the file's index says, or the file is cut off")
    image = header(data)
    width, height = image.size
    check_size(width, height)
    halved = may_halve and hand_span is None and min(width, height) >= HALVED_FROM_PIXELS
    reduction = 2 if halved else reduction_for(image.size, hand_span)
    in_decoder = min(reduction, _MOST_DECODER_REDUCTION)
    stored, fault = _pixels(data, image, in_decoder)

    turn = turn_of(image) if image.info.keys() & {"exif", "xmp"} else UPRIGHT
    photo = Photo(
        pixels=reduced(turned(stored, turn), reduction // in_decoder),
        size=(height, width) if turn.transpose else (width, height),
        reduction=reduction,
        encoded=data if halved else None,
    )
    if fault is None:
        return photo
    return with_gap(photo, find_gap(stored, in_decoder), turn, fault)


def _pixels(data: bytes, image: Any, reduction: int) -> tuple[Pixels, Fault | None]:
    """The stored picture, and the file's fault if data was lost.

    simplejpeg is the quickest and tells of damage, but stops at it. Pillow goes on in silence.
    """
    width, height = (math.ceil(length / reduction) for length in image.size)
    fault: Fault | None = None
    # Zeros are what an unfinished download or a carved file ends in, and they decode to noise.
    content = data.rstrip(b"\0") if data.endswith(b"\0") else data
    try:
        pixels = simplejpeg.decode_jpeg(content, min_width=width, min_height=height, strict=True)
        # Only Pillow turns CMYK into the colours that viewers show.
        if image.mode != "CMYK":
            return np.asarray(pixels), None
    except ValueError as complaint:
        if not _has_end(content, image):
            fault = "cut off"
        elif _LOST_DATA.search(str(complaint)) or has_blank_sector(content, image):
            fault = "damaged"
    image = header(content + END)
    image.draft(None, (max(image.width // reduction, 1), max(image.height // reduction, 1)))
    return to_rgb(array_of(image)), fault


def _has_end(content: bytes, image: Any) -> bool:
    """The thumbnail in the metadata has an end marker of its own, which does not count."""
    return content.find(END, _metadata_bytes(image)) >= 0


def _metadata_bytes(image: Any) -> int:
    return sum(_SEGMENT_HEADER_BYTES + len(segment) for _, segment in image.applist)


def _further_pictures(data: bytes) -> Iterator[bytes]:
    """Those that a multi-picture index lists, but for previews and maps of gain or depth."""
    with quiet():
        image = pillow_module("JpegImagePlugin").jpeg_factory(io.BytesIO(data))
    if image.format != "MPO":
        return
    # Offsets count from the index, which follows its four-byte name.
    index = next(segment for _, segment in image.applist if segment.startswith(b"MPF\0"))
    base = data.index(index) + 4
    for entry in image.mpinfo[_MP_ENTRIES_TAG][1:]:
        start = base + entry["DataOffset"]
        picture = data[start : start + entry["Size"]]
        is_preview = entry["Attribute"]["MPType"].startswith("Large Thumbnail")
        if not is_preview and not _GAIN_MAP.search(picture[: 1 << 16]):
            yield picture
