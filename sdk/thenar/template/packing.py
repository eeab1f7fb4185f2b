"""Makes a template from its maps, or from another template."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import REGIONS, SURFACES, Box, Floats, Side, Surface
from thenar.template import detail, encoding, quantising
from thenar.template.detail import FineMaps
from thenar.template.encoding import MAGIC, Extension, Kind, Shape, Trailer
from thenar.template.value import Maps, Template, fields_of, has_detail, shown_cells

_Bytes = bytes | memoryview


class StoredMaps(NamedTuple):
    """One hand's maps, as the bytes of a template's sections."""

    shapes: tuple[Shape, Shape]
    baselines: _Bytes
    shown: _Bytes
    features: _Bytes
    opposite: _Bytes
    detail: _Bytes


def pack(
    maps: tuple[Maps, Maps] | StoredMaps,
    *,
    kind: Kind,
    side: Side | None,
    box: Box,
    blur: float,
    keypoints: Floats,
    model_id: str,
    source_sha256: str | None,
    family: str | None = None,
    surface: Surface = "palm",
    overexposed: float = 0.0,
    opposite: Floats | None = None,
    brightness: float = math.nan,
    fine: FineMaps | None = None,
) -> Template:
    """A new template. A model that names no `family` is its own.

    Maps that are already stored hold their own `opposite` and `fine`.
    """
    stored = maps if isinstance(maps, StoredMaps) else _stored(maps, opposite, fine)
    palm_shape, digit_shape = stored.shapes
    header = encoding.HEADER.pack(
        MAGIC,
        encoding.FORMAT,
        encoding.KINDS.index(kind),
        encoding.SIDES.index(side),
        bytes.fromhex(model_id),
        bytes.fromhex(source_sha256 or ""),
        *palm_shape[1:],
        *digit_shape[1:],
        *box,
        blur,
    )
    extension = Extension(
        family=bytes.fromhex(family or model_id),
        surface=SURFACES.index(surface),
        brightness=brightness,
        detail_bytes=len(stored.detail),
    )
    parts = [
        header,
        keypoints.astype("<f4").tobytes(),
        stored.baselines,
        stored.shown,
        stored.features,
        encoding.TRAILER.pack(*Trailer(overexposed, opposite_bytes=len(stored.opposite))),
        stored.opposite,
        encoding.EXTENSION.pack(*extension),
        stored.detail,
    ]
    return Template(encoding.sealed(b"".join(parts)))


def with_origin(
    template: Template,
    *,
    timestamp: float | None = None,
    picture: int | None = None,
    warnings: Sequence[str] | None = None,
) -> Template:
    """The same hand, with where in its file it was found. What is None stays as it was."""
    header, trailer, extension, sections = fields_of(template)
    data = template.to_bytes()
    text = data[sections.warnings] if warnings is None else encoding.encode_warnings((*warnings,))
    if timestamp is not None:
        trailer = trailer._replace(timestamp=timestamp)
    if picture is not None:
        extension = extension._replace(picture=picture)
    parts = [
        encoding.HEADER.pack(*header._replace(format=encoding.FORMAT)),
        data[sections.keypoints.start : sections.features.stop],
        encoding.TRAILER.pack(*trailer),
        data[sections.opposite],
        encoding.EXTENSION.pack(*extension._replace(warning_bytes=len(text))),
        data[sections.detail],
        text,
    ]
    return Template(encoding.sealed(b"".join(parts)))


def without_detail(template: Template) -> Template:
    """With only the coarse maps that every model of its family gives."""
    _, _, extension, sections = fields_of(template)
    if not extension.detail_bytes:
        return template
    data = template.to_bytes()
    coarse = encoding.EXTENSION.pack(*extension._replace(detail_bytes=0))
    return Template(
        encoding.sealed(data[: sections.extension.start] + coarse + data[sections.warnings])
    )


def without(template: Template, regions: Sequence[str]) -> Template:
    """As if these regions were hidden."""
    sections = fields_of(template).sections
    data = np.frombuffer(template.to_bytes()[: sections.checksum.start], np.uint8).copy()
    palm, digits = (masks[0] for masks in shown_cells([template]))
    for region, mask in zip(REGIONS, (*palm, *digits), strict=True):
        mask &= region.name not in regions
    data[sections.shown] = np.packbits(np.append(palm, digits))
    header = fields_of(template).header
    shown_bytes = np.append(
        palm.repeat(header.palm_channels // 2), digits.repeat(header.digit_channels // 2)
    )
    data[sections.features][~shown_bytes] = encoding.TWO_ZERO_STEPS
    if has_detail(template):
        detail.hide(data[sections.detail], palm, digits)
    return Template(encoding.sealed(data.tobytes()))


def _stored(maps: tuple[Maps, Maps], opposite: Floats | None, fine: FineMaps | None) -> StoredMaps:
    def as_batch(values: NDArray[Any]) -> Floats:
        return np.asarray(values, np.float32)[None]

    def as_bytes(nibbles: Floats) -> bytes:
        return nibbles.astype(np.uint8).tobytes()

    palm, digits = maps
    shown = [as_batch(part.shown) for part in maps]
    features = [as_batch(part.features * part.shown[..., None]) for part in maps]
    descriptor = fine_bytes = b""
    if opposite is not None and opposite.size:
        descriptor = as_bytes(quantising.to_nibbles(as_batch(opposite.ravel()), np))
    if fine is not None:
        fine_maps = as_batch(fine.palm), as_batch(fine.digits)
        fine_bytes = as_bytes(quantising.fine_nibbles(fine_maps, as_batch(fine.shading), shown, np))
        fine_bytes += detail.encode_traits(fine.traits).tobytes()
    return StoredMaps(
        (palm.features.shape, digits.features.shape),
        np.concatenate([palm.baselines, digits.baselines]).astype("<f4").tobytes(),
        np.packbits(np.append(palm.shown, digits.shown)).tobytes(),
        as_bytes(quantising.coarse_nibbles(features, shown, np)),
        descriptor,
        fine_bytes,
    )
