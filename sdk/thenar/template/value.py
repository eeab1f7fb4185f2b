"""A hand as Thenar stores it. docs/formats.md describes the bytes."""

import math
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from thenar.errors import TemplateError
from thenar.geometry.regions import DIGITS, KEYPOINTS, PALM, REGIONS, Box, Floats, Side
from thenar.template.quality import Quality, assess

Kind = Literal["hand", "palm"]
Shape = tuple[int, int, int, int]

MAX_BYTES = 12_000
MAGIC = b"THNR"
_VERSION = 2
_HEADER = struct.Struct("<4sHBB16s32s6H5f")
# Format 2 adds this after the features, and then the opposite-hand descriptor.
_TRAILER = struct.Struct("<fdH")
_KINDS: tuple[Kind, ...] = get_args(Kind)
_SIDES: tuple[Side | None, ...] = (None, "left", "right")
_BASELINES = _HEADER.size + KEYPOINTS * 8
_BODY = _BASELINES + len(REGIONS) * 4
# The palm's and a digit's rows and columns, for each kind of embedding module.
_GRIDS = ((32, 32, 32, 8), (16, 16, 16, 4), (1, 1, 1, 1))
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
        if version not in (1, _VERSION):
            raise TemplateError(f"the template has format {version}; upgrade Thenar to read it")
        (_, *palm), (_, *digit) = template.shapes
        paired = all(channels > 0 and channels % 2 == 0 for channels in (palm[2], digit[2]))
        possible = paired and (*palm[:2], *digit[:2]) in _GRIDS
        if kind >= len(_KINDS) or side >= len(_SIDES) or not (possible and template._fits()):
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
        return tuple(name for name, share in self.shown.items() if share)

    @property
    def shown(self) -> dict[str, float]:
        """The share of each region that the photo shows."""
        return dict(zip((r.name for r in REGIONS), self._shares().tolist(), strict=True))

    @property
    def quality(self) -> float:
        """From 0 to 1. Photos of lower quality are missed more often."""
        return self._quality.value

    @property
    def quality_reasons(self) -> tuple[str, ...]:
        """What lowers the quality: "too small", "blurred", "thumb hidden" and so on."""
        return self._quality.reasons

    @property
    def timestamp(self) -> float | None:
        """Seconds from the start of its video, or None for a photo."""
        return None if math.isnan(seconds := self._trailer()[1]) else seconds

    @cached_property
    def shapes(self) -> tuple[Shape, Shape]:
        """Of the palm's and the digits' feature maps: (regions, rows, columns, channels)."""
        sizes = _HEADER.unpack_from(self._data)[6:12]
        return (1, sizes[0], sizes[1], sizes[2]), (len(DIGITS), sizes[3], sizes[4], sizes[5])

    def __repr__(self) -> str:
        return f"<Template {self.kind}, side {self.side}, from {self.source_sha256!s:.12}>"

    def _shares(self) -> Floats:
        palm, digits = _shown(np.frombuffer(self._data, np.uint8)[None], self.shapes)
        return np.append(palm.mean(), digits.mean(axis=(0, 2, 3))).astype(np.float32)

    @cached_property
    def _quality(self) -> Quality:
        return assess(self.keypoints, self._shares(), self.blur, self._trailer()[0])

    def _trailer(self) -> tuple[float, float, int]:
        """The overexposed share, the timestamp, and the opposite-hand descriptor's bytes."""
        if self._data[4] == 1:
            return 0.0, math.nan, 0
        return _TRAILER.unpack_from(self._data, _features_end(self.shapes))

    def _fits(self) -> bool:
        if self._data[4] == 1:
            whole = len(self._data) == _features_end(self.shapes) + 4
        else:
            rest = len(self._data) - size(self.shapes)
            whole = rest >= 0 and rest == self._trailer()[2] and not math.isinf(self._trailer()[1])
        if not whole or not all(0 <= share <= 1 for share in (self.blur, self._trailer()[0])):
            return False
        baselines = np.frombuffer(self._data, "<f4", len(REGIONS), _BASELINES)
        points = self.keypoints[PALM.points if self.kind == "palm" else slice(None)]
        return all((np.abs(numbers) < 1e9).all() for numbers in (baselines, points, self.box))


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
    overexposed: float = 0.0,
    timestamp: float | None = None,
    opposite: Floats | None = None,
) -> Template:
    features = np.concatenate([(part.features * part.shown[..., None]).ravel() for part in maps])
    values = sum(int(part.shown.sum()) * part.features.shape[-1] for part in maps)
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
    body = [keypoints.astype("<f4"), baselines.astype("<f4"), shown, _to_halves(features, values)]
    descriptor = b"" if opposite is None else _to_halves(opposite.ravel(), opposite.size).tobytes()
    seconds = math.nan if timestamp is None else timestamp
    trailer = _TRAILER.pack(overexposed, seconds, len(descriptor)) + descriptor
    return Template(_sealed(header + b"".join(part.tobytes() for part in body) + trailer))


def stamped(template: Template, seconds: float) -> Template:
    """A new template of a video's frame, with its time."""
    data, (overexposed, _, length) = bytearray(template.to_bytes()[:-4]), template._trailer()
    _TRAILER.pack_into(data, _features_end(template.shapes), overexposed, seconds, length)
    return Template(_sealed(bytes(data)))


def unpack(templates: Sequence[Template]) -> tuple[Maps, Maps]:
    """The palms' and the digits' maps of one model's templates, with a first axis over them."""
    count, shapes = len(templates), templates[0].shapes
    rows = _rows(templates, 0, _features_end(shapes))
    steps = _from_halves(rows[:, _features_start(shapes) :])
    baselines, split = rows[:, _BASELINES:_BODY].copy().view("<f4"), math.prod(shapes[0])
    palm_shown, digits_shown = _shown(rows, shapes)
    return (
        Maps(steps[:, :split].reshape(count, *shapes[0]), palm_shown, baselines[:, :1]),
        Maps(steps[:, split:].reshape(count, *shapes[1]), digits_shown, baselines[:, 1:]),
    )


def shown_cells(templates: Sequence[Template]) -> list[NDArray[np.bool_]]:
    """Only the masks of what `unpack` gives."""
    shapes = templates[0].shapes
    return _shown(_rows(templates, 0, _features_start(shapes)), shapes)


def without(template: Template, regions: Sequence[str]) -> Template:
    """As if these regions were hidden."""
    data, start = (
        np.frombuffer(template.to_bytes()[:-4], np.uint8).copy(),
        _features_start(template.shapes),
    )
    shown = [mask[0] for mask in shown_cells([template])]
    for region, mask in zip(REGIONS, (*shown[0], *shown[1]), strict=True):
        mask &= region.name not in regions
    data[_BODY:start] = np.packbits(np.concatenate([mask.ravel() for mask in shown]))
    pairs = [mask.repeat(shape[3] // 2) for mask, shape in zip(shown, template.shapes, strict=True)]
    # Both halves of this byte stand for zero.
    data[start : _features_end(template.shapes)][~np.concatenate(pairs)] = 0x88
    return Template(_sealed(data.tobytes()))


def layout(template: Template) -> tuple[str, tuple[Shape, Shape], int]:
    """All that one model's templates share: its id, their maps' shapes and a descriptor's bytes."""
    return template.model_id, template.shapes, template._trailer()[2]


def unpack_opposite(templates: Sequence[Template]) -> NDArray[np.int8] | None:
    """The opposite-hand descriptors of one model's templates, if it gives any."""
    if not (length := templates[0]._trailer()[2]):
        return None
    start = _features_end(templates[0].shapes) + _TRAILER.size
    return _from_halves(_rows(templates, start, start + length))


def size(shapes: tuple[Shape, Shape], opposite_values: int = 0) -> int:
    """How many bytes a template with such maps has."""
    return _features_end(shapes) + _TRAILER.size + opposite_values // 2 + 4


def _features_start(shapes: tuple[Shape, Shape]) -> int:
    return _BODY + math.ceil(sum(math.prod(shape[:3]) for shape in shapes) / 8)


def _features_end(shapes: tuple[Shape, Shape]) -> int:
    return _features_start(shapes) + sum(map(math.prod, shapes)) // 2


def _rows(templates: Sequence[Template], start: int, end: int) -> NDArray[np.uint8]:
    joined = b"".join(memoryview(t.to_bytes())[start:end] for t in templates)
    return np.frombuffer(joined, np.uint8).reshape(len(templates), -1)


def _shown(rows: NDArray[np.uint8], shapes: tuple[Shape, Shape]) -> list[NDArray[np.bool_]]:
    palm, digits = (math.prod(shape[:3]) for shape in shapes)
    bits = np.unpackbits(rows[:, _BODY : _features_start(shapes)], axis=1, count=palm + digits)
    parts = zip((bits[:, :palm], bits[:, palm:]), shapes, strict=True)
    return [part.view(np.bool_).reshape(len(rows), *shape[:3]) for part, shape in parts]


def _to_halves(values: Floats, shown: int) -> NDArray[np.uint8]:
    deviation = math.sqrt(np.square(values, dtype=np.float32).sum() / max(shown, 1)) or 1
    steps = (values * (_STEPS_PER_DEVIATION / deviation) + 8.5).clip(1, 15).astype(np.uint8)
    return steps[0::2] * np.uint8(16) + steps[1::2]


def _from_halves(rows: NDArray[np.uint8]) -> NDArray[np.int8]:
    # Each byte widens to two, in place: 0x00HL becomes 0xL0HL, and then 0x0L0H.
    pairs = rows.astype("<u2")
    pairs *= 0x1001
    pairs >>= 4
    steps = pairs.view(np.int8)
    steps -= 8
    return steps


def _sealed(content: bytes) -> bytes:
    return content + struct.pack("<I", zlib.crc32(content))
