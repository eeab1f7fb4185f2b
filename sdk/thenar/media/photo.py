"""Turns whatever the caller has into upright 8-bit RGB pixels."""

import hashlib
import os
from dataclasses import replace
from typing import Any, Protocol, TypeGuard

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from thenar.media.failures import reading, unsupported
from thenar.media.formats.parts import Still
from thenar.media.opening import parts_of
from thenar.media.pillow import array_of, turn_of
from thenar.media.pixels import (
    Photo,
    check_size,
    photo_of,
    reduced,
    reduction_for,
)
from thenar.media.sources import Encoded, open_source


class GpuArray(Protocol):
    """An array of CuPy, PyTorch, pycuda or Numba."""

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


ImageSource = Encoded | NDArray[Any] | Image.Image | GpuArray


def load(source: ImageSource, hand_span: float | None = None) -> Photo:
    """Gives a photo's primary picture.

    Args:
        source: A path, which may lead into containers; a file's bytes; an array; or a PIL image.
        hand_span: The hand's size in pixels, if it is known. No more pixels are kept than it needs.

    Raises:
        ImageError: If it is not a still that can be read.
    """
    with reading(source):
        if not is_encoded(source):
            return _from_memory(source, hand_span)
        with open_source(source) as file:
            sha256, parts = parts_of(file, stills_only=True)
            primary = next(parts)
            if not isinstance(primary, Still):
                raise unsupported("it holds only a sequence of frames: give it to embed_many")
            return replace(primary.decode(hand_span), sha256=sha256, timestamp=None, clip=None)


def is_encoded(source: object) -> TypeGuard[Encoded]:
    """Whether it is a file or a file's bytes, and not pixels."""
    return isinstance(source, str | os.PathLike | bytes | bytearray | memoryview)


def _from_memory(source: object, hand_span: float | None) -> Photo:
    if isinstance(source, np.ndarray):
        photo = photo_of(_checked_copy(source), None)
    elif isinstance(source, Image.Image):
        check_size(*source.size)
        photo = photo_of(array_of(source), None, turn_of(source))
    elif hasattr(source, "__cuda_array_interface__"):
        raise unsupported("it is on the GPU, and the back end is the CPU's: copy it to the host")
    else:
        raise unsupported(
            f"expected a path, bytes, array or PIL image, not {type(source).__name__}"
        )
    reduction = reduction_for(photo.size, hand_span)
    sha256 = hashlib.sha256(photo.pixels.data).hexdigest()
    return Photo(reduced(photo.pixels, reduction), photo.size, reduction, sha256)


def _checked_copy(array: NDArray[Any]) -> NDArray[np.uint8]:
    """Always a copy, so that the caller may refill its buffer."""
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4))):
        raise unsupported(f"an array must be rows x columns x 1, 3 or 4, not {array.shape}")
    check_size(array.shape[1], array.shape[0])
    if array.dtype.kind != "u" or array.itemsize > 2:
        raise unsupported(
            f"an array must be uint8 or uint16, not {array.dtype}, whose range is unknown"
        )
    return (array >> 8 if array.itemsize == 2 else array).astype(np.uint8, order="C")
