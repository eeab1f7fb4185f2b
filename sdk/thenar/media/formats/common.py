"""The formats that Pillow both recognises and decodes, with every frame of an animation."""

import io
import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from thenar.errors import ImageError
from thenar.media.damage import Fault, find_gap, gap_between, surviving, with_gap
from thenar.media.failures import as_image_error, unsupported
from thenar.media.formats.parts import Part, Still, unread
from thenar.media.pillow import array_of, pillow_module, quiet, turn_of
from thenar.media.pixels import Photo, check_size, photo_of
from thenar.media.tracks import mp4

# Pillow's plugins, by their names for their formats. Its others read textures, icons and
# scientific data, or start other programs.
_PLUGINS = {
    "PNG": "PngImagePlugin",
    "GIF": "GifImagePlugin",
    "BMP": "BmpImagePlugin",
    "WEBP": "WebPImagePlugin",
    "AVIF": "AvifImagePlugin",
    "JPEG2000": "Jpeg2KImagePlugin",
    "PSD": "PsdImagePlugin",
    "PPM": "PpmImagePlugin",
}
_ANIMATED = ("PNG", "GIF", "WEBP", "AVIF")
# Text can start with their two-letter signatures.
_WEAK_SIGNATURES = ("BMP", "PPM")
# These decoders leave a cut-off picture's rows blank. The others give all or nothing.
_ROW_BY_ROW = ("PNG", "GIF", "BMP", "PPM", "TIFF")
# What a cut-off WebP or AVIF is filled out with. A decoder may refuse what follows from some.
_FILLERS = [bytes([value]) for value in range(0, 0x100, 0x11)]
_RIFF_HEADER_BYTES = 8
_RIFF_LENGTH = slice(4, _RIFF_HEADER_BYTES)
_MOST_COMPLETED_BYTES = 64 << 20

MAX_PICTURES = 10_000
MAX_PIXELS_IN_ALL = 20_000_000_000

# The brightest high byte of a 14-bit value.
_DIM_HIGH_BYTE = 63
_PNG_BIT_DEPTH_OFFSET = 24
_TIFF_BITS_PER_SAMPLE = 258

# Opens the file anew, with the strict or the lenient Pillow.
Opener = Callable[[bool], Any]


def accepts(start: bytes) -> bool:
    return _format_of(start) is not None


def parts(data: bytes) -> Iterator[Part]:
    stated_bytes = _stated_bytes(data)
    if content := surviving(data, stated_bytes):
        yield from _cut_off_parts(content, stated_bytes, is_short=len(data) < stated_bytes)
        return
    opener = partial(header, data)
    image = opener(False)
    with quiet():
        animated = image.format in _ANIMATED and _has_second_frame(opener)
    if not animated:
        yield Still(partial(decode, data, image, opener))
        return

    seconds = 0.0

    def decode_frame(start: float, hand_span: float | None) -> Photo:
        return replace(decode(data, image, opener, hand_span), timestamp=start, clip=0)

    for failure in each_frame(image):
        yield unread(failure) if failure else Still(partial(decode_frame, seconds))
        seconds += (image.info.get("duration") or 0) / 1000


def header(data: bytes, lenient: bool = False) -> Any:
    """Pillow's image, not yet decoded."""
    name = _format_of(data[:64])
    assert name
    pillow_module(_PLUGINS[name], lenient=lenient)
    factory, _ = pillow_module("Image", lenient=lenient).OPEN[name]
    try:
        with quiet():
            return factory(io.BytesIO(data))
    except Exception as error:
        if name in _WEAK_SIGNATURES:
            raise unsupported(f"it starts as a {name} does, but is none that is read") from error
        if name == "PNG" and not lenient and isinstance(error, SyntaxError | ValueError):
            # Damaged metadata comes before the pixels, which do not need it.
            return header(data, lenient=True)
        raise


def each_frame(image: Any) -> Iterator[ImageError | None]:
    """Moves the image to each of its frames or pages. Ends with an error if some are unread."""
    pixels = 0
    for number in itertools.count():
        try:
            with quiet():
                image.seek(number)
        except EOFError:
            if number < _stated_frames(image):
                yield ImageError("the file breaks off before it")
            return
        except Exception as error:
            failure = as_image_error(error)
            yield ImageError(f"{failure}; any pictures after it were not read", failure.kind)
            return
        pixels += image.width * image.height
        if number == MAX_PICTURES or pixels > MAX_PIXELS_IN_ALL:
            limit = f"{MAX_PICTURES:,} pictures or {MAX_PIXELS_IN_ALL:,} pixels in a file"
            yield unsupported(f"it and those after it are past the limit of {limit}")
            return
        yield None


def decode(data: bytes, image: Any, opener: Opener, hand_span: float | None) -> Photo:
    """Decodes the frame that the image is at, or as much of it as the file holds."""
    check_size(*image.size)
    try:
        stored = array_of(image)
    except (OSError, SyntaxError, ValueError) as error:
        # A frame that is drawn over others has no blank rows to show where its data ends.
        drawn_over = image.format != "TIFF" and image.tell() > 0
        hopeless = drawn_over or image.format not in _ROW_BY_ROW
        if hopeless or as_image_error(error).kind != "corrupt":
            raise
        fault: Fault = "cut off" if "truncated" in str(error).lower() else "damaged"
        return _salvage(opener(True), image.tell(), fault, hand_span)
    if _is_16_bit_colour(data, image) and stored[..., :3].max() <= _DIM_HIGH_BYTE:
        stored = _all_16_bits(data, image.tell(), stored)
    return photo_of(stored, hand_span, turn_of(image))


def _format_of(start: bytes) -> str | None:
    for name, plugin in _PLUGINS.items():
        pillow_module(plugin)
        _, recognises = pillow_module("Image").OPEN[name]
        if recognises(start):
            return name
    return None


def _stated_bytes(data: bytes) -> int:
    """A WebP's or an AVIF's length as its header has it, and 0 for the other formats."""
    name = _format_of(data[:64])
    if name == "WEBP":
        return _RIFF_HEADER_BYTES + int.from_bytes(data[_RIFF_LENGTH], "little")
    return mp4.data_end(io.BytesIO(data)) if name == "AVIF" else 0


def _cut_off_parts(content: bytes, stated_bytes: int, *, is_short: bool) -> Iterator[Part]:
    """These two decoders refuse a short file, and make up pixels from whatever fills it out."""

    def decodings() -> Iterator[NDArray[Any]]:
        for filler in _FILLERS:
            with suppress(OSError, SyntaxError, RuntimeError):
                filled = header(content.ljust(stated_bytes, filler))
                if filled.size == image.size:
                    yield array_of(filled)

    def decode_first(hand_span: float | None) -> Photo:
        check_size(*image.size)
        pair = [*itertools.islice(decodings(), 2)]
        if len(pair) < 2 or pair[0].shape != pair[1].shape:
            raise ImageError("it is cut off")
        gap, turn = gap_between(*pair), turn_of(image)
        photo = photo_of(pair[0], hand_span, turn)
        # Zeros that the picture does not need may be the padding of its metadata.
        return with_gap(photo, gap, turn, "cut off") if gap.share or is_short else photo

    if stated_bytes > _MOST_COMPLETED_BYTES:
        raise ImageError("it is cut off")
    image = header(content.ljust(stated_bytes, b"\0"))
    yield Still(decode_first)
    if image.is_animated:
        yield unread(ImageError("the file is cut off, so only its first frame was read"))


def _has_second_frame(opener: Opener) -> bool:
    try:
        return bool(opener(False).is_animated)
    except Exception:
        # Looking for it met damage, which reading the frames will report.
        return True


def _stated_frames(image: Any) -> int:
    """A GIF or a TIFF states no number, and counting would only meet the same end."""
    return 0 if image.format in ("GIF", "TIFF") else image.n_frames


def _salvage(image: Any, frame: int, fault: Fault, hand_span: float | None) -> Photo:
    with quiet():
        image.seek(frame)
    stored = array_of(image)
    gap = find_gap(stored, 1, bottom_up=image.format == "BMP" and _is_blank(stored[0]))
    turn = turn_of(image)
    return with_gap(photo_of(stored, hand_span, turn), gap, turn, fault)


def _is_blank(row: NDArray[Any]) -> bool:
    return bool((row == row[-1]).all())


def _is_16_bit_colour(data: bytes, image: Any) -> bool:
    """Pillow keeps only the high bytes of these."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return 16 in image.tag_v2.get(_TIFF_BITS_PER_SAMPLE, ())
    return image.format == "PNG" and image.tell() == 0 and data[_PNG_BIT_DEPTH_OFFSET] == 16


def _all_16_bits(data: bytes, page: int, high_bytes: NDArray[Any]) -> NDArray[Any]:
    encoded = np.frombuffer(data, np.uint8)
    if page == 0:
        deep = cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED)
    else:
        _, pages = cv2.imdecodemulti(encoded, cv2.IMREAD_UNCHANGED, None, (page, page + 1))
        deep = pages[0] if pages else None
    if deep is None or deep.ndim != 3 or deep.shape[:2] != high_bytes.shape[:2]:
        return high_bytes
    return cv2.cvtColor(deep, cv2.COLOR_BGRA2RGBA if deep.shape[2] == 4 else cv2.COLOR_BGR2RGB)
