"""A template's bytes, field by field. docs/formats.md describes them.

Each format adds its fields after the last one's, so an older template is one that ends sooner.
"""

import math
import struct
import zlib
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import DIGITS, KEYPOINTS, REGIONS, Side

Kind = Literal["hand", "palm"]
Shape = tuple[int, int, int, int]
"""Regions, rows, columns and channels."""

MAGIC = b"THNR"
FORMAT = 3
MAX_BYTES = 24_000
MAX_WARNING_BYTES = 600
CHECKSUM_BYTES = 4

# A header stores each of these as its index, and a surface likewise.
KINDS: tuple[Kind, ...] = get_args(Kind)
SIDES: tuple[Side | None, ...] = (None, "left", "right")

# Features are rounded to whole steps from -7 to 7; this many steps to a deviation loses least.
STEPS_PER_DEVIATION = 3.0
ZERO_STEP = 8
TWO_ZERO_STEPS = 0x88


class Header(NamedTuple):
    magic: bytes
    format: int
    kind: int
    side: int
    model_id: bytes
    source_sha256: bytes
    palm_rows: int
    palm_columns: int
    palm_channels: int
    digit_rows: int
    digit_columns: int
    digit_channels: int
    x: float
    y: float
    width: float
    height: float
    blur: float

    @property
    def shapes(self) -> tuple[Shape, Shape]:
        return (
            (1, self.palm_rows, self.palm_columns, self.palm_channels),
            (len(DIGITS), self.digit_rows, self.digit_columns, self.digit_channels),
        )


class Trailer(NamedTuple):
    """What format 2 added."""

    overexposed: float = 0.0
    timestamp: float = math.nan
    opposite_bytes: int = 0


class Extension(NamedTuple):
    """What format 3 added."""

    family: bytes
    surface: int = 0
    picture: int = 0
    brightness: float = math.nan
    detail_bytes: int = 0
    warning_bytes: int = 0


class Sections(NamedTuple):
    """Where each field lies in the bytes. One that a format lacks is empty."""

    header: slice
    keypoints: slice
    baselines: slice
    shown: slice
    features: slice
    trailer: slice
    opposite: slice
    extension: slice
    detail: slice
    warnings: slice
    checksum: slice


class Fields(NamedTuple):
    header: Header
    trailer: Trailer
    extension: Extension
    sections: Sections


HEADER = struct.Struct("<4sHBB16s32s6H5f")
TRAILER = struct.Struct("<fdH")
EXTENSION = struct.Struct("<16sBIfHH")


def read_fields(data: bytes) -> Fields:
    """Raises `struct.error` if the bytes end too soon."""
    header = Header(*HEADER.unpack_from(data))
    trailer, extension = Trailer(), Extension(family=header.model_id)
    if header.format >= 2:
        start = sections(header.format, header.shapes).trailer.start
        trailer = Trailer(*TRAILER.unpack_from(data, start))
    if header.format >= 3:
        start = sections(header.format, header.shapes, trailer.opposite_bytes).extension.start
        extension = Extension(*EXTENSION.unpack_from(data, start))
    lengths = trailer.opposite_bytes, extension.detail_bytes, extension.warning_bytes
    return Fields(header, trailer, extension, sections(header.format, header.shapes, *lengths))


@lru_cache(256)
def sections(
    format: int,
    shapes: tuple[Shape, Shape],
    opposite_bytes: int = 0,
    detail_bytes: int = 0,
    warning_bytes: int = 0,
) -> Sections:
    cells = sum(math.prod(shape[:3]) for shape in shapes)
    lengths = {
        "header": HEADER.size,
        "keypoints": KEYPOINTS * 2 * 4,
        "baselines": len(REGIONS) * 4,
        "shown": math.ceil(cells / 8),
        "features": sum(map(math.prod, shapes)) // 2,
        "trailer": TRAILER.size if format >= 2 else 0,
        "opposite": opposite_bytes,
        "extension": EXTENSION.size if format >= 3 else 0,
        "detail": detail_bytes,
        "warnings": warning_bytes,
        "checksum": CHECKSUM_BYTES,
    }
    places, start = {}, 0
    for name, length in lengths.items():
        places[name] = slice(start, start + length)
        start += length
    return Sections(**places)


def sealed(content: bytes) -> bytes:
    """With its checksum after it."""
    return content + zlib.crc32(content).to_bytes(CHECKSUM_BYTES, "little")


def encode_warnings(warnings: tuple[str, ...]) -> bytes:
    """A line each, cut off at the limit, between two characters."""
    text = "\n".join(" ".join(warning.split()) for warning in warnings)
    return text.encode(errors="replace")[:MAX_WARNING_BYTES].decode(errors="ignore").encode()


def from_nibbles(rows: NDArray[np.uint8]) -> NDArray[np.int8]:
    """(n, bytes) -> (n, 2 * bytes), in steps."""
    # Each byte widens to two, in place: 0x00HL becomes 0xL0HL, and then 0x0L0H.
    pairs = rows.astype("<u2")
    pairs *= 0x1001
    pairs >>= 4
    steps = pairs.view(np.int8)
    steps -= ZERO_STEP
    return steps
