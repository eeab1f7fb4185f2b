"""The Photo that every decoder gives, and the steps that make its pixels upright 8-bit RGB."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import Box, Pixels
from thenar.media.failures import unsupported

# Phones' largest sensors have 200 million.
MAX_PIXELS = 260_000_000
# A thin strip costs far more than its pixels, and OpenCV 4 cannot sample a longer one.
MAX_SIDE = 32_766
# No network uses more of a hand than this.
HAND_PIXELS = 256

_WHITE = 255
_SENSOR_BITS = (8, 10, 12, 14, 16)


@dataclass(frozen=True)
class Photo:
    """One picture of a file, decoded.

    Attributes:
        pixels: RGB, (rows, columns, 3), smaller than `size` by the factor `reduction`.
        size: The upright picture's full width and height.
        reduction: A power of two.
        sha256: Of the whole file, or of the pixels if there was no file.
        encoded: The file, if a small hand may need it decoded again.
        picture: Which page, frame or stream of the file this is. The primary one is 0.
        timestamp: In seconds, for a frame of a video or an animation.
        clip: The same number for all frames of one video stream or animation.
        warnings: What was odd about the file, in whole sentences.
        missing: The part of the upright picture that a cut-off file lacks. It is painted white.
    """

    pixels: Pixels
    size: tuple[int, int]
    reduction: int = 1
    sha256: str = ""
    encoded: bytes | None = None
    picture: int = 0
    timestamp: float | None = None
    clip: int | None = None
    warnings: tuple[str, ...] = ()
    missing: Box | None = None


class Turn(NamedTuple):
    """What makes a stored picture upright, in the order in which it is done."""

    transpose: bool = False
    mirror: bool = False
    upend: bool = False


UPRIGHT = Turn()
EXIF_TURNS = {
    2: Turn(mirror=True),
    3: Turn(mirror=True, upend=True),
    4: Turn(upend=True),
    5: Turn(transpose=True),
    6: Turn(transpose=True, mirror=True),
    7: Turn(transpose=True, mirror=True, upend=True),
    8: Turn(transpose=True, upend=True),
}


def check_size(width: int, height: int) -> None:
    """Raises ImageError if a picture of this size is empty or past the limits."""
    if not 0 < width * height <= MAX_PIXELS:
        raise unsupported(f"it has {width} x {height} pixels; the limit is 1 to {MAX_PIXELS:,}")
    if max(width, height) > MAX_SIDE:
        raise unsupported(f"it has {width} x {height} pixels; the limit is {MAX_SIDE:,} a side")


def reduction_for(size: tuple[int, int], hand_span: float | None) -> int:
    """The largest power of two that leaves a hand of `hand_span` pixels enough of them."""
    surplus = int(min(hand_span or 0, *size) / HAND_PIXELS)
    return 1 << max(surplus.bit_length() - 1, 0)


def photo_of(stored: NDArray[Any], hand_span: float | None, turn: Turn = UPRIGHT) -> Photo:
    """Makes a Photo of a decoder's array.

    Args:
        stored: Grey or RGB, with or without alpha, in 8 or 16 bits: (rows, columns[, channels]).
        hand_span: The hand's size in pixels, if it is known. No more pixels are kept than it needs.
        turn: What makes it upright.
    """
    pixels = turned(to_rgb(stored), turn)
    size = (pixels.shape[1], pixels.shape[0])
    reduction = reduction_for(size, hand_span)
    return Photo(reduced(pixels, reduction), size, reduction)


def to_rgb(stored: NDArray[Any]) -> Pixels:
    """Gives (rows, columns, 3) in 8 bits. What is transparent becomes white."""
    layers = np.atleast_3d(stored)
    has_alpha = layers.shape[2] in (2, 4)
    colour: Any = _to_8_bits(layers[..., :-1] if has_alpha else layers)
    if colour.shape[2] == 1:
        colour = cv2.cvtColor(colour, cv2.COLOR_GRAY2RGB)
    if has_alpha and (alpha := _to_8_bits(layers[..., -1])).min() < _WHITE:
        ink = cv2.multiply(_WHITE - colour, cv2.merge([alpha] * 3), scale=1 / _WHITE)
        colour = _WHITE - ink
    return colour


def turned(pixels: Pixels, turn: Turn) -> Pixels:
    """Applies a turn."""
    result: Any = cv2.transpose(pixels) if turn.transpose else pixels
    if turn.mirror or turn.upend:
        axes = -1 if turn.mirror and turn.upend else int(turn.mirror)
        # The transposed copy is ours, so it can be flipped where it lies.
        result = cv2.flip(result, axes, result if turn.transpose else None)
    return result


def reduced(pixels: Pixels, factor: int) -> Pixels:
    """Averages squares of `factor` pixels a side. The size is rounded up."""
    if factor == 1:
        return pixels
    rows, columns = pixels.shape[:2]
    whole: Any = pixels
    if rows % factor or columns % factor:
        below, beside = -rows % factor, -columns % factor
        whole = cv2.copyMakeBorder(pixels, 0, below, 0, beside, cv2.BORDER_REPLICATE)
    size = (whole.shape[1] // factor, whole.shape[0] // factor)
    return np.asarray(cv2.resize(whole, size, interpolation=cv2.INTER_AREA))


def _to_8_bits(values: NDArray[Any]) -> Pixels:
    """Sensors of 10 to 14 bits fill only the low bits of a 16-bit file."""
    if values.dtype == np.uint8:
        return np.ascontiguousarray(values)
    if values.dtype.kind not in "ui" or values.min() < 0 or values.max() >= 1 << 16:
        raise unsupported("32-bit pixels have no known range; save it with 8 or 16 bits")
    used = int(values.max()).bit_length()
    bits = next(bits for bits in _SENSOR_BITS if bits >= used)
    return (values >> (bits - 8)).astype(np.uint8)
