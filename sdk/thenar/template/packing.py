"""Makes a template from its maps, or from another template."""

import math
from collections.abc import Sequence

import numpy as np

from thenar.geometry.regions import REGIONS, SURFACES, Box, Floats, Side, Surface
from thenar.template import detail, encoding
from thenar.template.detail import FineMaps
from thenar.template.encoding import MAGIC, Extension, Kind, Trailer
from thenar.template.value import Maps, Template, fields_of, has_detail, shown_cells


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
    family: str | None = None,
    surface: Surface = "palm",
    overexposed: float = 0.0,
    opposite: Floats | None = None,
    brightness: float = math.nan,
    fine: FineMaps | None = None,
) -> Template:
    """A new template. A model that names no `family` is its own."""
    palm, digits = maps
    features = np.concatenate([(part.features * part.shown[..., None]).ravel() for part in maps])
    shown_values = sum(int(part.shown.sum()) * part.features.shape[-1] for part in maps)
    descriptor = b"" if opposite is None else encoding.to_nibbles(opposite.ravel(), opposite.size)
    header = encoding.HEADER.pack(
        MAGIC,
        encoding.FORMAT,
        encoding.KINDS.index(kind),
        encoding.SIDES.index(side),
        bytes.fromhex(model_id),
        bytes.fromhex(source_sha256 or ""),
        *palm.features.shape[1:],
        *digits.features.shape[1:],
        *box,
        blur,
    )
    fine_bytes = b"" if fine is None else detail.encode(fine, palm.shown, digits.shown)
    extension = Extension(
        family=bytes.fromhex(family or model_id),
        surface=SURFACES.index(surface),
        brightness=brightness,
        detail_bytes=len(fine_bytes),
    )
    parts = [
        header,
        keypoints.astype("<f4").tobytes(),
        np.concatenate([palm.baselines, digits.baselines]).astype("<f4").tobytes(),
        np.packbits(np.append(palm.shown, digits.shown)).tobytes(),
        encoding.to_nibbles(features, shown_values),
        encoding.TRAILER.pack(*Trailer(overexposed, opposite_bytes=len(descriptor))),
        descriptor,
        encoding.EXTENSION.pack(*extension),
        fine_bytes,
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
