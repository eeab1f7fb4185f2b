"""HEIC and HEIF: every picture of a burst, and the clip of a motion photo or a sequence."""

import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from thenar.media.formats import video
from thenar.media.formats.parts import Part, Still
from thenar.media.pixels import Photo, check_size, photo_of
from thenar.media.tracks import mp4

_HEVC_BRANDS = (b"hei", b"hev")
_GENERAL_BRANDS = (b"mif1", b"mif2", b"msf1")
_AV1_BRANDS = {b"avif", b"avis"}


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
        pictures = header(data)
        others = [index for index in range(len(pictures)) if index != pictures.primary_index]
        for index in (pictures.primary_index, *others):
            yield Still(partial(_decode, data, index))
    yield from video.parts(file) if is_sequence else video.appended_parts(data)


def header(data: bytes) -> Any:
    """pi-heif's list of the file's pictures, not yet decoded."""
    import pi_heif

    return pi_heif.open_heif(io.BytesIO(data))


def _decode(data: bytes, index: int, hand_span: float | None) -> Photo:
    # Opened anew, since the list keeps every picture that it has decoded.
    picture = header(data)[index]
    check_size(*picture.size)
    # libheif turns it upright. The copy outlives the decoder's buffer, and drops rows' padding.
    width, height = picture.size
    return photo_of(np.array(np.asarray(picture)[:height, :width]), hand_span)
