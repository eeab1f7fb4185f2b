"""Turns whatever the caller has into upright 8-bit RGB pixels."""

import hashlib
import io
import os
import stat
from dataclasses import dataclass
from typing import IO, Any, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from thenar.errors import ImageError
from thenar.geometry.regions import Pixels
from thenar.media.decoding import decode, open_image


class GpuArray(Protocol):
    """An array of CuPy, PyTorch, pycuda or Numba."""

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


Encoded = str | os.PathLike[str] | bytes | bytearray | memoryview
ImageSource = Encoded | NDArray[Any] | Image.Image | GpuArray

MAX_PIXELS = 120_000_000
# A thin strip costs far more than its pixels, and OpenCV 4 cannot sample a longer one.
MAX_SIDE = 32_766
MAX_FILE_BYTES = 1 << 30
# No network uses more of a hand than this.
HAND_PIXELS = 256
# A large JPEG is searched at half its size, where the smallest hands still show.
_HALVED_FROM = 2048


@dataclass(frozen=True)
class Photo:
    pixels: Pixels
    """(rows, columns, 3), smaller than `size` by the factor `reduction`."""
    size: tuple[int, int]
    """The upright photo's full width and height."""
    reduction: int
    sha256: str
    encoded: bytes | None = None
    """The file, if a small hand may need it decoded again."""


def load(source: ImageSource, hand_span: float | None = None) -> Photo:
    """Keeps only as many pixels as a hand needs; `hand_span` is its size, if that is known."""
    try:
        if isinstance(source, str | os.PathLike):
            # Opening a pipe or a device could block for ever.
            if not stat.S_ISREG(os.stat(source).st_mode):
                raise ImageError("not a regular file")
            with open(source, "rb") as stream:
                return _from_stream(stream, hand_span)
        if isinstance(source, bytes | bytearray | memoryview):
            return _from_stream(io.BytesIO(source), hand_span)
        if isinstance(source, np.ndarray):
            pixels = _from_array(source)
        elif isinstance(source, Image.Image):
            check_size(*source.size)
            pixels = decode(source)
        elif hasattr(source, "__cuda_array_interface__"):
            raise ImageError("it is on the GPU, and the back end is the CPU's: copy it to the host")
        else:
            raise ImageError(
                f"expected a path, bytes, array or PIL image, not {type(source).__name__}"
            )
        reduction = reduction_for(size := (pixels.shape[1], pixels.shape[0]), hand_span)
        sha256 = hashlib.sha256(pixels.data).hexdigest()
        return Photo(_reduced(pixels, reduction), size, reduction, sha256)
    # Decoders raise a dozen kinds of exception for damaged files.
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise ImageError(f"cannot read {name_of(source)}: {reason}") from error


def name_of(source: ImageSource) -> str:
    return repr(os.fspath(source)) if isinstance(source, str | os.PathLike) else "the image"


def sha256_of(stream: IO[bytes]) -> str:
    stream.seek(0)
    digest = hashlib.sha256()
    while block := stream.read(1 << 18):
        digest.update(block)
    return digest.hexdigest()


def _from_stream(stream: IO[bytes], hand_span: float | None) -> Photo:
    if stream.seek(0, os.SEEK_END) > MAX_FILE_BYTES:
        raise ImageError(f"the file is over the limit of {MAX_FILE_BYTES:,} bytes")
    stream.seek(0)
    image = open_image(stream)
    size = image.size
    check_size(*size)
    reduction, decoded_at = reduction_for(size, hand_span), 1
    if halved := hand_span is None and image.format == "JPEG" and min(size) >= _HALVED_FROM:
        reduction = 2
    if image.format == "JPEG" and reduction > 1:
        image.draft(None, (max(size[0] // reduction, 1), max(size[1] // reduction, 1)))
        decoded_at = round(max(size) / max(image.size))
    pixels = decode(image)
    if (pixels.shape[1] > pixels.shape[0]) != (size[0] > size[1]):
        size = size[::-1]
    pixels = _reduced(pixels, reduction // decoded_at)
    stream.seek(0)
    encoded = stream.read() if halved else None
    sha256 = hashlib.sha256(encoded).hexdigest() if encoded else sha256_of(stream)
    return Photo(pixels, size, max(reduction, decoded_at), sha256, encoded)


def _from_array(array: NDArray[Any]) -> Pixels:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise ImageError(f"an array must be rows x columns x 1, 3 or 4, not {array.shape}")
    check_size(array.shape[1], array.shape[0])
    if array.dtype.kind != "u" or array.itemsize > 2:
        raise ImageError(
            f"an array must be uint8 or uint16, not {array.dtype}, whose range is unknown"
        )
    # Always a copy, so that the caller may refill its buffer.
    array = (array >> 8 if array.itemsize == 2 else array).astype(np.uint8, order="C")
    return array if array.shape[2:] == (3,) else decode(Image.fromarray(array))


def _reduced(pixels: Pixels, factor: int) -> Pixels:
    return np.asarray(Image.fromarray(pixels).reduce(factor)) if factor > 1 else pixels


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise ImageError(f"it has {width} x {height} pixels; the limit is 1 to {MAX_PIXELS:,}")
    if max(width, height) > MAX_SIDE:
        raise ImageError(f"it has {width} x {height} pixels; the limit is {MAX_SIDE:,} a side")


def reduction_for(size: tuple[int, int], hand_span: float | None) -> int:
    """The largest power of two that leaves a hand of this size enough pixels."""
    return 1 << max(int(min(hand_span or 0, *size) / HAND_PIXELS).bit_length() - 1, 0)
