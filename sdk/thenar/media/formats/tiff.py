"""TIFF, page by page. Most camera RAW files are TIFFs too, and are handed to their own module."""

import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from PIL import ExifTags

from thenar.errors import ImageError
from thenar.media.failures import unsupported
from thenar.media.formats import common, raw
from thenar.media.formats.parts import Part, Still, unread
from thenar.media.pillow import array_of, pillow_module, quiet, turn_of
from thenar.media.pixels import Photo, check_size, photo_of, to_rgb

Tag = ExifTags.Base

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"II\0*", b"MM*\0")
_REDUCED_COPY_FLAG = 1
_COLOUR_FILTER_ARRAY = 32803
_WEBP_COMPRESSION = 50001
_CANON_MARK = slice(8, 10)


def accepts(start: bytes) -> bool:
    return start.startswith(_SIGNATURES)


def parts(data: bytes) -> Iterator[Part]:
    if _is_raw(data):
        yield from raw.parts(data)
        return
    opener = partial(_header, data)
    image = opener(False)
    first_is_reduced = _is_reduced_copy(image.tag_v2)
    if first_is_reduced and Tag.SubIFDs in image.tag_v2:
        raise unsupported("only its thumbnail is in a form that is read")
    has_full_page = False
    for failure in common.each_frame(image):
        if failure:
            yield unread(failure)
        elif not _is_reduced_copy(image.tag_v2):
            has_full_page = True
            yield _page(data, image, opener)
    if not has_full_page and first_is_reduced:
        yield _page(data, opener(False), opener)


def first_directory(data: bytes) -> Any:
    """The tags of the first page, as Pillow's Exif. It need not be a page that Pillow reads."""
    tags = pillow_module("Image").Exif()
    with quiet():
        tags.load_from_fp(io.BytesIO(data))
    return tags


def _header(data: bytes, lenient: bool) -> Any:
    try:
        with quiet():
            return pillow_module("TiffImagePlugin", lenient=lenient).TiffImageFile(io.BytesIO(data))
    except SyntaxError as error:
        if isinstance(error.__cause__, KeyError) and isinstance(error.__cause__.args[0], int):
            raise unsupported(f"TIFF compression {error.__cause__} is not read") from error
        raise


def _is_raw(data: bytes) -> bool:
    """Pillow would take a RAW file's thumbnail for the picture."""
    if data[_CANON_MARK] == b"CR":
        return True
    try:
        tags = first_directory(data)
        with quiet():
            is_mosaic = tags.get(Tag.PhotometricInterpretation) == _COLOUR_FILTER_ARRAY
            is_elsewhere = _is_reduced_copy(tags) or Tag.ImageWidth not in tags
    except Exception:
        # Opening it as a TIFF will say what is wrong.
        return False
    return Tag.DNGVersion in tags or is_mosaic or (Tag.Make in tags and is_elsewhere)


def _is_reduced_copy(tags: Any) -> bool:
    return bool(tags.get(Tag.NewSubfileType, 0) & _REDUCED_COPY_FLAG)


def _page(data: bytes, image: Any, opener: common.Opener) -> Still:
    if image.tag_v2.get(Tag.Compression) == _WEBP_COMPRESSION:
        return Still(partial(_decode_webp_page, data, image))
    return Still(partial(common.decode, data, image, opener))


def _decode_webp_page(data: bytes, image: Any, hand_span: float | None) -> Photo:
    """The wheels' libtiff lacks WebP. Each strip or tile is a whole WebP file."""
    tags = image.tag_v2
    width, height = tags[Tag.ImageWidth], tags[Tag.ImageLength]
    check_size(width, height)
    tile_width = tags.get(Tag.TileWidth, width)
    tile_height = tags.get(Tag.TileLength) or min(tags.get(Tag.RowsPerStrip, height), height)
    offsets = tags.get(Tag.TileOffsets) or tags[Tag.StripOffsets]
    lengths = tags.get(Tag.TileByteCounts) or tags[Tag.StripByteCounts]
    corners = ((y, x) for y in range(0, height, tile_height) for x in range(0, width, tile_width))

    stored = np.empty((height, width, 3), np.uint8)
    for (top, left), offset, length in zip(corners, offsets, lengths, strict=True):
        encoded = io.BytesIO(data[offset : offset + length])
        tile = pillow_module("WebPImagePlugin").WebPImageFile(encoded)
        if tile.width > tile_width or tile.height > tile_height:
            raise ImageError("a tile is larger than the TIFF says")
        area = stored[top : top + tile_height, left : left + tile_width]
        area[:] = to_rgb(array_of(tile))[: area.shape[0], : area.shape[1]]
    return photo_of(stored, hand_span, turn_of(image))
