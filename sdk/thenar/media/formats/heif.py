"""HEIC and HEIF: every picture of a burst, and the clip of a motion photo or a sequence."""

import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np

from thenar.errors import ImageError
from thenar.geometry.regions import Pixels
from thenar.media.damage import Area, surviving, with_missing
from thenar.media.formats import video
from thenar.media.formats.parts import Part, Still
from thenar.media.pixels import Photo, check_size, photo_of, to_rgb
from thenar.media.tracks import mp4

_HEVC_BRANDS = (b"hei", b"hev")
_GENERAL_BRANDS = (b"mif1", b"mif2", b"msf1")
_AV1_BRANDS = {b"avif", b"avis"}
# Phones store a picture in tiles. libheif leaves those that it cannot decode at zero luma and
# chroma, and does not say so. That is green of one of these levels, by the file's colour matrix.
_LOST_TILE_GREENS = (77, 84, 89, 94, 135, 136)
_SMALLEST_TILE_PIXELS = 32
# A lost tile's colour bleeds so far into its neighbours.
_BLEEDING_PIXELS = 4


def accepts(start: bytes) -> bool:
    major, *compatible = mp4.brands(start) or [b""]
    if major in _GENERAL_BRANDS:
        return _AV1_BRANDS.isdisjoint(compatible)
    return major.startswith(_HEVC_BRANDS)


def parts(data: bytes) -> Iterator[Part]:
    file = io.BytesIO(data)
    boxes = mp4.top_level_kinds(file)
    is_sequence = b"moov" in boxes
    if b"meta" in boxes or not is_sequence:
        content = _surviving_content(data)
        pictures = header(content or data)
        others = [index for index in range(len(pictures)) if index != pictures.primary_index]
        for index in (pictures.primary_index, *others):
            yield Still(partial(_decode, content or data, index, cut_off=bool(content)))
    yield from video.parts(file) if is_sequence else video.appended_parts(data)


def header(data: bytes) -> Any:
    """pi-heif's list of the file's pictures, not yet decoded."""
    import pi_heif

    return pi_heif.open_heif(io.BytesIO(data))


def _surviving_content(data: bytes) -> bytes | None:
    """None if the file is whole. Zeros at its end may be only the padding of its EXIF data."""
    stated_bytes = mp4.data_end(io.BytesIO(data))
    content = surviving(data, stated_bytes)
    if content and len(data) >= stated_bytes:
        exif = (header(data).info.get("exif") or b"").rstrip(b"\0")
        if exif and content.endswith(exif.removeprefix(b"Exif\0\0")):
            return None
    return content


def _decode(data: bytes, index: int, hand_span: float | None, *, cut_off: bool) -> Photo:
    # Opened anew, since the list keeps every picture that it has decoded.
    picture = header(data)[index]
    check_size(*picture.size)
    # libheif turns it upright. The copy outlives the decoder's buffer, and drops rows' padding.
    width, height = picture.size
    pixels = to_rgb(np.array(np.asarray(picture)[:height, :width]))
    photo, lost = photo_of(pixels, hand_span), _lost_tiles(pixels)
    if lost == (0, 0, width, height):
        raise ImageError("too little of it can be decoded")
    if lost or cut_off:
        return with_missing(photo, lost, "cut off" if cut_off else "damaged")
    return photo


def _lost_tiles(pixels: Pixels) -> Area | None:
    """The box around all the tiles that were not decoded."""
    sample = pixels[::_SMALLEST_TILE_PIXELS, ::_SMALLEST_TILE_PIXELS]
    greens = sample[~sample[..., ::2].any(axis=2), 1]
    greens = greens[np.isin(greens, _LOST_TILE_GREENS)]
    if not len(greens):
        return None
    colour = np.array([0, np.bincount(greens).argmax(), 0], np.uint8)
    tile = np.ones((_SMALLEST_TILE_PIXELS,) * 2, np.uint8)
    lost = cv2.morphologyEx(cv2.inRange(pixels, colour, colour), cv2.MORPH_OPEN, tile)
    if not lost.any():
        return None
    around = np.ones((2 * _BLEEDING_PIXELS + 1,) * 2, np.uint8)
    left, top, width, height = cv2.boundingRect(cv2.dilate(lost, around))
    return left, top, width, height
