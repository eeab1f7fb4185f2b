"""A hand as Thenar stores it."""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thenar.errors import TemplateError
from thenar.geometry.regions import PALM, REGIONS, SURFACES, Box, Floats, Side, Surface
from thenar.geometry.surfaces import scored_shares
from thenar.template import detail, encoding
from thenar.template.detail import FineMaps
from thenar.template.encoding import MAGIC, MAX_BYTES, Fields, Header, Kind, Shape
from thenar.template.quality import Quality, assess

# The palm's and a digit's rows and columns, for each kind of embedding module.
_GRIDS = ((32, 32, 32, 8), (16, 16, 16, 4), (1, 1, 1, 1))
_LARGEST_NUMBER = 1e9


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
        """Opens what `to_bytes` gave, in this release or an earlier one.

        Args:
            data: The template's bytes.

        Returns:
            The template.

        Raises:
            TemplateError: The bytes are something else, damaged, or in a later format.
        """
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TemplateError(f"expected bytes, not {type(data).__name__}")
        if bytes(data[: len(MAGIC)]) != MAGIC:
            raise TemplateError("these bytes are not a Thenar template")
        if not encoding.HEADER.size < len(data) <= MAX_BYTES:
            raise TemplateError(f"the template is damaged: it has {len(data):,} bytes")
        template = cls(bytes(data))
        if template._data != encoding.sealed(template._data[: -encoding.CHECKSUM_BYTES]):
            raise TemplateError("the template is damaged: its checksum is wrong")
        format = Header(*encoding.HEADER.unpack_from(data)).format
        if not 1 <= format <= encoding.FORMAT:
            raise TemplateError(f"the template has format {format}; upgrade Thenar to read it")
        if not (template._has_possible_shapes() and template._has_possible_numbers()):
            raise TemplateError("the template is damaged: its header does not fit its content")
        return template

    def to_bytes(self) -> bytes:
        """What `from_bytes` opens. Treat it as biometric personal data."""
        return self._data

    @property
    def format(self) -> int:
        """The version of its bytes' layout."""
        return self._fields.header.format

    @property
    def kind(self) -> Kind:
        """Whether it came from `embed` ("hand") or from `embed_palm` ("palm")."""
        return encoding.KINDS[self._fields.header.kind]

    @property
    def side(self) -> Side | None:
        """None only for a cropped palm whose side was not given."""
        return encoding.SIDES[self._fields.header.side]

    @property
    def surface(self) -> Surface:
        """Whether the photo shows the hand's "palm" or its "back"."""
        return SURFACES[self._fields.extension.surface]

    @property
    def model_id(self) -> str:
        """Of the model that made it."""
        return self._fields.header.model_id.hex()

    @property
    def family(self) -> str:
        """Templates can be compared if this is equal, whichever of its models made them."""
        return self._fields.extension.family.hex()

    @property
    def source_sha256(self) -> str | None:
        """Of the file, or of an array's upright RGB pixels. None for a frame on the GPU."""
        digest = self._fields.header.source_sha256
        return digest.hex() if any(digest) else None

    @property
    def picture(self) -> int:
        """Which of its file's pages, frames or streams it is from. The primary one is 0."""
        return self._fields.extension.picture

    @property
    def timestamp(self) -> float | None:
        """Seconds from the start of its video, or None for a photo."""
        seconds = self._fields.trailer.timestamp
        return None if math.isnan(seconds) else seconds

    @property
    def warnings(self) -> tuple[str, ...]:
        """What was odd about its file, such as a cut-off end."""
        text = self._data[self._fields.sections.warnings].decode(errors="replace")
        return tuple(text.splitlines())

    @property
    def box(self) -> Box:
        """(x, y, width, height) in the upright photo's pixels."""
        header = self._fields.header
        return header.x, header.y, header.width, header.height

    @property
    def blur(self) -> float:
        """How much smoother its features are than a sharp photo's: 0, up to 0.2."""
        return self._fields.header.blur

    @property
    def keypoints(self) -> Floats:
        """42 x 2, read-only, in the upright photo's pixels. A cropped palm's digits are NaN."""
        return np.frombuffer(self._data[self._fields.sections.keypoints], "<f4").reshape(-1, 2)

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

    @cached_property
    def shapes(self) -> tuple[Shape, Shape]:
        """Of the palm's and the digits' feature maps: (regions, rows, columns, channels)."""
        return self._fields.header.shapes

    def __repr__(self) -> str:
        what = "back" if self.surface == "back" else self.kind
        return f"<Template {what}, side {self.side}, from {self.source_sha256!s:.12}>"

    @cached_property
    def _fields(self) -> Fields:
        return encoding.read_fields(self._data)

    def _shares(self) -> Floats:
        palm, digits = shown_cells([self])
        return np.append(palm.mean(), digits.mean(axis=(0, 2, 3))).astype(np.float32)

    @property
    def _traits(self) -> Floats | None:
        return detail.traits_of(_section([self], "detail"))[0] if has_detail(self) else None

    @cached_property
    def _quality(self) -> Quality:
        _, trailer, extension, _ = self._fields
        traits = self._traits
        clarity = math.nan
        # No sharp backs are among the training photos, so their clarity is not known.
        if traits is not None and self.surface == "palm":
            clarity = detail.clarity(traits, self._shares())
        return assess(
            self.keypoints,
            np.minimum(self._shares() / scored_shares(self.surface), 1),
            blur=self.blur,
            overexposed=trailer.overexposed,
            brightness=extension.brightness,
            clarity=clarity,
        )

    def _has_possible_shapes(self) -> bool:
        try:
            header, _, extension, sections = self._fields
        except struct.error:
            return False
        grid = header.palm_rows, header.palm_columns, header.digit_rows, header.digit_columns
        channels = header.palm_channels, header.digit_channels
        return (
            grid in _GRIDS
            and all(count > 0 and count % 2 == 0 for count in channels)
            and header.kind < len(encoding.KINDS)
            and header.side < len(encoding.SIDES)
            and extension.surface < len(SURFACES)
            and extension.detail_bytes in ((0, detail.BYTES) if grid == _GRIDS[0] else (0,))
            and sections.checksum.stop == len(self._data)
        )

    def _has_possible_numbers(self) -> bool:
        header, trailer, extension, sections = self._fields
        baselines = np.frombuffer(self._data[sections.baselines], "<f4")
        points = self.keypoints[PALM.points] if self.kind == "palm" else self.keypoints
        numbers = np.concatenate([baselines, points.ravel(), self.box])
        return (
            0 <= header.blur <= 1
            and 0 <= trailer.overexposed <= 1
            and not math.isinf(trailer.timestamp)
            and (math.isnan(extension.brightness) or 0 <= extension.brightness <= 255)
            and (self._traits is None or bool((abs(self._traits) <= detail.LARGEST_TRAIT).all()))
            and bool((np.abs(numbers) < _LARGEST_NUMBER).all())
        )


def fields_of(template: Template) -> Fields:
    """Its header, and where each field lies in its bytes."""
    return template._fields


def unpack(templates: Sequence[Template]) -> tuple[Maps, Maps]:
    """The palms' and the digits' maps of one family's templates, with a first axis over them."""
    count, (palm_shape, digit_shape) = len(templates), templates[0].shapes
    steps = encoding.from_nibbles(_section(templates, "features"))
    palms, digits = np.split(steps, [math.prod(palm_shape)], axis=1)
    baselines = _section(templates, "baselines").view("<f4")
    palm_shown, digits_shown = shown_cells(templates)
    return (
        Maps(palms.reshape(count, *palm_shape), palm_shown, baselines[:, :1]),
        Maps(digits.reshape(count, *digit_shape), digits_shown, baselines[:, 1:]),
    )


def shown_cells(templates: Sequence[Template]) -> list[NDArray[np.bool_]]:
    """Only the masks of what `unpack` gives."""
    palm_grid, digit_grid = (shape[:3] for shape in templates[0].shapes)
    cells = math.prod(palm_grid) + math.prod(digit_grid)
    bits = np.unpackbits(_section(templates, "shown"), axis=1, count=cells).view(np.bool_)
    palms, digits = np.split(bits, [math.prod(palm_grid)], axis=1)
    return [palms.reshape(len(bits), *palm_grid), digits.reshape(len(bits), *digit_grid)]


def has_detail(template: Template) -> bool:
    """Whether it has fine maps. Those of earlier releases, and of some models, do not."""
    return template._fields.extension.detail_bytes > 0


def unpack_detail(templates: Sequence[Template]) -> FineMaps:
    """Of templates that all have fine maps, with a first axis over them."""
    return detail.decode(_section(templates, "detail"))


def unpack_opposite(templates: Sequence[Template]) -> NDArray[np.int8] | None:
    """The opposite-hand descriptors of one family's templates, if it gives any."""
    if not templates[0]._fields.trailer.opposite_bytes:
        return None
    return encoding.from_nibbles(_section(templates, "opposite"))


def layout(template: Template) -> tuple[str, tuple[Shape, Shape], int]:
    """What comparable templates share: their family, maps' shapes and descriptor's bytes."""
    return template.family, template.shapes, template._fields.trailer.opposite_bytes


def size(shapes: tuple[Shape, Shape], opposite_values: int, *, fine: bool) -> int:
    """The most bytes that a template with such maps has."""
    lengths = opposite_values // 2, detail.BYTES * fine, encoding.MAX_WARNING_BYTES
    return int(encoding.sections(encoding.FORMAT, shapes, *lengths).checksum.stop)


def _section(templates: Sequence[Template], name: str) -> NDArray[np.uint8]:
    """(templates, bytes)"""
    parts = (memoryview(t.to_bytes())[getattr(t._fields.sections, name)] for t in templates)
    return np.frombuffer(b"".join(parts), np.uint8).reshape(len(templates), -1)
