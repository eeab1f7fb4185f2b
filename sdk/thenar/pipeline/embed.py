"""The embed stage, which runs the graphs after the aligner, and the template stage."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thenar.backends import PhotoBatch, Picture, Tensors
from thenar.geometry.regions import SURFACES
from thenar.model.bundle import Bundle
from thenar.pipeline.align import Aligned, Placement
from thenar.pipeline.masks import VISIBLE, Masked, uncovered, visible_cells
from thenar.pipeline.packer import packed
from thenar.template.detail import encode_traits
from thenar.template.packing import StoredMaps, pack, with_origin
from thenar.template.value import Template


def embed(batch: PhotoBatch, aligned: Aligned) -> Tensors:
    """The packer's outputs, the traits and what was given, by name. Axis 0 is the hands'."""
    if not aligned.hands:
        return {}
    visible = visible_cells(batch.photos, aligned, batch.bundle)
    surfaces = [[hand.surface == surface for surface in SURFACES] for hand in aligned.hands]
    given = {
        "keypoints": aligned.keypoints,
        VISIBLE: visible,
        "surface": np.array(surfaces, np.float32),
        "uncovered": uncovered(aligned),
    }
    outputs = given | batch.describe(aligned.views, given)
    return outputs if "packer" in batch.bundle.graphs else outputs | packed(outputs, np)


def make_templates(
    photos: Sequence[Picture], masked: Masked, outputs: Tensors, bundle: Bundle
) -> list[tuple[Placement, Template]]:
    """A template for each hand that the mask stage kept."""
    templates = []
    stored = _stored_maps(outputs, bundle) if masked.hands else []
    for hand in masked.hands:
        placement = hand.placement
        photo = photos[placement.photo]
        template = pack(
            stored[hand.number],
            kind=placement.kind,
            surface=placement.surface,
            side=placement.side,
            box=placement.box,
            keypoints=placement.keypoints,
            blur=hand.blur,
            overexposed=hand.overexposed,
            brightness=hand.brightness,
            model_id=bundle.model_id,
            family=bundle.family,
            source_sha256=photo.sha256,
        )
        templates.append((placement, _with_origin_of(photo, template)))
    return templates


def _stored_maps(outputs: Tensors, bundle: Bundle) -> list[StoredMaps]:
    shapes: Any = tuple(bundle.shape("embedder", f"{part}_features") for part in ("palm", "digit"))
    nothing = outputs["shown"][:, :0]
    traits = encode_traits(outputs.get("traits", nothing)).reshape(len(nothing), -1)
    sections = (
        outputs["baselines"].astype("<f4"),
        np.packbits(outputs["shown"], axis=1),
        outputs["coarse_steps"],
        outputs.get("descriptor_steps", nothing),
        np.hstack([outputs.get("fine_steps", nothing), traits.view(np.uint8)]),
    )
    return [StoredMaps(shapes, *(row.data for row in hand)) for hand in zip(*sections, strict=True)]


def _with_origin_of(photo: Picture, template: Template) -> Template:
    if photo.timestamp is None and not photo.picture and not photo.warnings:
        return template
    return with_origin(
        template, timestamp=photo.timestamp, picture=photo.picture, warnings=photo.warnings
    )
