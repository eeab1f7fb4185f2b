"""Finds what a cut-off picture lacks, so that it is never scored as skin."""

import math
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thenar.errors import ImageError
from thenar.media.pixels import Photo, Turn

Fault = Literal["cut off", "damaged"]
# (x, y, width, height) in whole pixels.
Area = tuple[int, int, int, int]

SECTOR_BYTES = 512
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
    return _gap_from(end, len(rows), bottom_up)


def gap_between(stored: NDArray[Any], other: NDArray[Any]) -> Gap:
    """Of two decodings of a cut-off file, each with another ending: what differs is made up.

    Raises:
        ImageError: If nothing is left.
    """
    (differing,) = np.nonzero((stored != other).reshape(len(stored), -1).any(axis=1))
    if not len(differing):
        return Gap(0)
    return _gap_from(int(differing[0]) - _BLOCK_ROWS - _BLEEDING_ROWS, len(stored))


def surviving(data: bytes, stated_bytes: int) -> bytes | None:
    """What is left of a file that is shorter than its header says, or None if it is whole.

    An unfinished download or a carved file may have its full length, and end in zeros.
    """
    content = data[:stated_bytes].rstrip(b"\0")
    is_whole = len(data) >= stated_bytes and stated_bytes - len(content) < SECTOR_BYTES
    return None if is_whole else content


def with_gap(photo: Photo, gap: Gap, turn: Turn, fault: Fault) -> Photo:
    """Paints the gap white in an upright photo, and says what is missing.

    Args:
        photo: Made from the stored picture by `turn`.
        gap: In the stored picture.
        turn: What made the photo upright.
        fault: What is wrong with the file.
    """
    if not gap.share:
        return with_missing(photo, None, fault)
    width, height = photo.size
    at_start = gap.at_top != (turn.mirror if turn.transpose else turn.upend)
    extent = width if turn.transpose else height
    length = min(round(gap.share * extent), extent)
    start = 0 if at_start else extent - length
    missing = (start, 0, length, height) if turn.transpose else (0, start, width, length)
    return with_missing(photo, missing, fault)


def with_missing(photo: Photo, missing: Area | None, fault: Fault) -> Photo:
    """Paints an area of an upright photo white, and warns. None is a loss that has no place."""
    if missing is None:
        warning = f"The file is {fault}, so parts of the picture may be wrong or lack detail."
        return replace(photo, warnings=(warning,))
    left, top, width, height = missing
    rows, columns = (
        slice(start // photo.reduction, math.ceil((start + length) / photo.reduction))
        for start, length in ((top, height), (left, width))
    )
    pixels = photo.pixels.copy()
    pixels[rows, columns] = _BURNT_OUT
    percent = max(round(100 * width * height / math.prod(photo.size)), 1)
    warning = f"The file is {fault}: {percent}% of the picture is missing, and was not used."
    return replace(photo, pixels=pixels, missing=missing, warnings=(warning,))


def _gap_from(row: int, rows: int, at_top: bool = False) -> Gap:
    if row <= 0:
        raise ImageError("it breaks off before any of its picture is complete")
    return Gap(1 - row / rows, at_top)
