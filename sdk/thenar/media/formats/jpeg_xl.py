"""JPEG XL, decoded by libjxl, which also turns it upright.

No binding of libjxl that is free of GPL code has wheels for every platform, so pyproject.toml
picks one of two.
"""

import importlib.util
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thenar.errors import ImageError
from thenar.media.failures import unsupported
from thenar.media.formats.parts import Part, Still, unread
from thenar.media.pixels import check_size, photo_of

_SIGNATURES = (b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n")


def accepts(start: bytes) -> bool:
    return start.startswith(_SIGNATURES)


def parts(data: bytes) -> Iterator[Part]:
    if importlib.util.find_spec("pylibjxl"):
        stored, animated = _decode_with_pylibjxl(data)
    elif importlib.util.find_spec("jxlpy"):
        stored, animated = _decode_with_jxlpy(data)
    else:
        raise unsupported("JPEG XL has no decoder for this platform and version of Python")
    yield Still(lambda hand_span: photo_of(stored, hand_span))
    if animated:
        yield unread(unsupported("only one frame of a JPEG XL animation is read"))


def _decode_with_pylibjxl(data: bytes) -> tuple[NDArray[Any], bool]:
    import pylibjxl

    header = pylibjxl.probe(data)
    check_size(header["width"], header["height"])
    return pylibjxl.decode(data), header["have_animation"]


def _decode_with_jxlpy(data: bytes) -> tuple[NDArray[Any], bool]:
    import jxlpy

    decoder = jxlpy.JXLPyDecoder(data, keep_orientation=False)
    header = decoder.get_info()
    width, height = header["xsize"], header["ysize"]
    check_size(width, height)
    frame = decoder.get_frame()
    if not frame:
        raise ImageError("its JPEG XL data is damaged or cut off")
    channels = header["num_color_channels"] + bool(header["alpha_bits"])
    sample_bytes = len(frame) // (width * height * channels)
    stored = np.frombuffer(frame, f"u{sample_bytes}").reshape(height, width, channels)
    return stored, bool(header["have_animation"])
