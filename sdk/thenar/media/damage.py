"""Finds what a cut-off picture lacks, so that it is never scored as skin."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thenar.errors import ImageError
from thenar.media.pixels import Photo, Turn

Fault = Literal["cut off", "damaged"]

# The row of JPEG blocks in which the data ends is partly made up, and its colour bleeds.
_BLOCK_ROWS = 16
_BLEEDING_ROWS = 4
_JPEG_FILLER = 128
# The pipeline leaves out what is burnt out, on every back end.
_BURNT_OUT = 255


class Gap(NamedTuple):
    """Rows of a stored picture that its file does not hold."""

    share: float
    at_top: bool = False


def find_gap(stored: NDArray[Any], reduction: int, *, bottom_up: bool = False) -> Gap:
    """Decoders leave the rows that they never reach in one flat colour.

    Args:
        stored: The decoder's own array, (rows, columns[, channels]).
        reduction: By how much the decoder has scaled it down.
        bottom_up: Whether the file holds its last row first.

    Raises:
        ImageError: If nothing is left.
    """
    rows = stored[::-1] if bottom_up else stored
    filler = rows[-1, -1]
    end = len(rows)
    # Interlaced files hold their odd rows last, so those tell how much is complete.
    for row in reversed(range(1, len(rows), 2)):
        if (rows[row] != filler).any():
            break
        end = row - 1
    if end < len(rows) or np.all(filler == _JPEG_FILLER) or not np.any(filler):
        end -= _BLOCK_ROWS // reduction + _BLEEDING_ROWS
    if end <= 0:
        raise ImageError("it breaks off before any of its picture is complete")
    return Gap(1 - end / len(rows), bottom_up)


def with_gap(photo: Photo, gap: Gap, turn: Turn, fault: Fault) -> Photo:
    """Paints the gap white in an upright photo, and says what is missing.

    Args:
        photo: Made from the stored picture by `turn`.
        gap: In the stored picture.
        turn: What made the photo upright.
        fault: What is wrong with the file.
    """
    if not gap.share:
        warning = f"The file is {fault}, so parts of the picture may be wrong or lack detail."
        return replace(photo, warnings=(warning,))
    width, height = photo.size
    at_start = gap.at_top != (turn.mirror if turn.transpose else turn.upend)
    extent = width if turn.transpose else height
    length = min(round(gap.share * extent), extent)
    start = 0 if at_start else extent - length
    band = slice(start // photo.reduction, -(-(start + length) // photo.reduction))
    pixels = photo.pixels.copy()
    if turn.transpose:
        pixels[:, band] = _BURNT_OUT
        missing = (start, 0, length, height)
    else:
        pixels[band] = _BURNT_OUT
        missing = (0, start, width, length)
    percent = max(round(100 * gap.share), 1)
    warning = f"The file is {fault}: {percent}% of the picture is missing, and was not used."
    return replace(photo, pixels=pixels, missing=missing, warnings=(warning,))
