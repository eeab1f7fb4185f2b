"""A hand as Thenar stores it. docs/formats.md describes the bytes."""

import math
import struct
import zlib
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from thenar.errors import TemplateError
from thenar.geometry import DIGITS, KEYPOINTS, REGIONS, Box, Floats, Side

Kind = Literal["hand", "palm"]
Shape = tuple[int, int, int, int]

MAX_BYTES = 12_000
MAGIC = b"THNR"
_VERSION = 1
_HEADER = struct.Struct("<4sHBB16s32s6H5f")
_KINDS: tuple[Kind, ...] = get_args(Kind)
_SIDES: tuple[Side | None, ...] = (None, "left", "right")
_BASELINES = _HEADER.size + KEYPOINTS * 8
_BODY = _BASELINES + len(REGIONS) * 4
_MAX_CELLS_ACROSS = 32
# Features are rounded to whole steps from -7 to 7; this many steps to a deviation loses least.
_STEPS_PER_DEVIATION = 3.0


class Maps(NamedTuple):
    """The palm's feature map, or the five digits' maps."""

    features: NDArray[Any]
    """(regions, rows, columns, channels)"""
    shown: NDArray[np.bool_]
    """(regions, rows, columns)"""
    baselines: Floats
    """(regions,): two strangers' score in a region is, on average, the sum of their baselines."""


@dataclass(frozen=True, repr=False)
class Template:
    """Immutable. Made by `embed` or `from_bytes`; two are equal when their bytes are."""

    _data: bytes

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> "Template":
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TemplateError(f"expected bytes, not {type(data).__name__}")
        if bytes(data[:4]) != MAGIC:
            raise TemplateError("these bytes are not a Thenar template")
        if not _BODY < len(data) <= MAX_BYTES:
            raise TemplateError(f"the template is damaged: it has {len(data):,} bytes")
        template = cls(bytes(data))
        if template._data != _sealed(template._data[:-4]):
            raise TemplateError("the template is damaged: its checksum is wrong")
        _, version, kind, side, *_ = _HEADER.unpack_from(data)
        if version != _VERSION:
            raise TemplateError(f"the template has format {version}; upgrade Thenar to read it")
        shapes = template.shapes
        possible = all(
            min(s) > 0 and max(s[1:3]) <= _MAX_CELLS_ACROSS and s[3] % 2 == 0 for s in shapes
        )
        if kind >= len(_KINDS) or side >= len(_SIDES) or not possible or size(shapes) != len(data):
            raise TemplateError("the template is damaged: its header does not fit its content")
        return template

    def to_bytes(self) -> bytes:
        return self._data

    @property
    def kind(self) -> Kind:
        """Whether it came from `embed` ("hand") or from `embed_palm` ("palm")."""
        return _KINDS[self._data[6]]

    @property
    def side(self) -> Side | None:
        """None only for a cropped palm whose side was not given."""
        return _SIDES[self._data[7]]

    @property
    def model_id(self) -> str:
        return self._data[8:24].hex()

    @property
    def source_sha256(self) -> str | None:
        """Of the file, or of an array's upright RGB pixels. None for a frame on the GPU."""
        return self._data[24:56].hex() if any(self._data[24:56]) else None

    @property
    def box(self) -> Box:
        """(x, y, width, height) in the upright photo's pixels."""
        x, y, width, height = _HEADER.unpack_from(self._data)[12:16]
        return x, y, width, height

    @property
    def blur(self) -> float:
        """How much smoother its features are than a sharp photo's: 0, up to 0.2."""
        return float(_HEADER.unpack_from(self._data)[16])

    @property
    def keypoints(self) -> Floats:
        """42 x 2, read-only, in the upright photo's pixels. A cropped palm's digits are NaN."""
        return np.frombuffer(self._data, "<f4", KEYPOINTS * 2, _HEADER.size).reshape(-1, 2)

    @property
    def regions(self) -> tuple[str, ...]:
        """The regions of which the photo shows any part."""
        shown = [any_part for maps in unpack([self]) for any_part in maps.shown[0].any(axis=(1, 2))]
        return tuple(region.name for region, seen in zip(REGIONS, shown, strict=True) if seen)

    @property
    def shapes(self) -> tuple[Shape, Shape]:
        """Of the palm's and the digits' feature maps: (regions, rows, columns, channels)."""
        sizes = _HEADER.unpack_from(self._data)[6:12]
        return (1, sizes[0], sizes[1], sizes[2]), (len(DIGITS), sizes[3], sizes[4], sizes[5])

    def __repr__(self) -> str:
        return f"<Template {self.kind}, side {self.side}, from {self.source_sha256!s:.12}>"


def pack(
    maps: tuple[Maps, Maps],
    *,
    kind: Kind,
    side: Side | None,
    box: Box,
    blur: float,
    keypoints: Floats,
    model_id: str,
    source_sha256: str | None,
) -> Template:
    features = np.concatenate([(part.features * part.shown[..., None]).ravel() for part in maps])
    values = sum(int(part.shown.sum()) * part.features.shape[-1] for part in maps)
    deviation = math.sqrt(np.square(features, dtype=np.float32).sum() / max(values, 1)) or 1
    steps = (features * (_STEPS_PER_DEVIATION / deviation) + 8.5).clip(1, 15).astype(np.uint8)
    header = _HEADER.pack(
        MAGIC,
        _VERSION,
        _KINDS.index(kind),
        _SIDES.index(side),
        bytes.fromhex(model_id),
        bytes.fromhex(source_sha256 or ""),
        *(length for part in maps for length in part.features.shape[1:]),
        *box,
        blur,
    )
    shown = np.packbits(np.concatenate([part.shown.ravel() for part in maps]))
    baselines = np.concatenate([part.baselines for part in maps])
    body = [keypoints.astype("<f4"), baselines.astype("<f4"), shown, steps[0::2] * 16 + steps[1::2]]
    return Template(_sealed(header + b"".join(part.tobytes() for part in body)))


def unpack(templates: list[Template]) -> tuple[Maps, Maps]:
    """The palms' and the digits' maps of one model's templates, with a first axis over them."""
    count, (palm, digits) = len(templates), templates[0].shapes
    rows = np.frombuffer(b"".join(t.to_bytes() for t in templates), np.uint8).reshape(count, -1)
    palm_cells, cells = math.prod(palm[:3]), math.prod(palm[:3]) + math.prod(digits[:3])
    start = _BODY + math.ceil(cells / 8)
    shown = np.unpackbits(rows[:, _BODY:start], axis=1, count=cells).view(np.bool_)
    # Each byte widens to two: its high half, then its low half.
    pairs = rows[:, start:-4].astype("<u2")
    steps = (pairs >> 4 | (pairs & 15) << 8).view(np.int8) - np.int8(8)
    baselines = rows[:, _BASELINES:_BODY].copy().view("<f4")

    def part(shape: Shape, values: slice, places: slice, regions: slice) -> Maps:
        features, mask = steps[:, values].reshape(count, *shape), shown[:, places]
        return Maps(features, mask.reshape(features.shape[:-1]), baselines[:, regions])

    ends = math.prod(palm), palm_cells, 1
    return part(palm, *(slice(end) for end in ends)), part(
        digits, *(slice(end, None) for end in ends)
    )


def size(shapes: tuple[Shape, Shape]) -> int:
    """How many bytes a template with such maps has."""
    cells = sum(math.prod(shape[:3]) for shape in shapes)
    return _BODY + math.ceil(cells / 8) + sum(map(math.prod, shapes)) // 2 + 4


def _sealed(content: bytes) -> bytes:
    return content + struct.pack("<I", zlib.crc32(content))
