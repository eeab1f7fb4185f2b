"""The embed stage, which runs the describing graphs, and the template stage, which packs."""

from collections.abc import Sequence

import numpy as np

from thenar.backends import PhotoBatch, Picture, Tensors
from thenar.geometry.regions import SURFACES
from thenar.model.bundle import GRAPHS, Bundle
from thenar.pipeline.align import Aligned, Placement
from thenar.pipeline.masks import VISIBLE, Masked, visible_cells
from thenar.template.detail import FineMaps
from thenar.template.packing import pack, with_origin
from thenar.template.value import Template


def embed(batch: PhotoBatch, aligned: Aligned) -> Tensors:
    """The describing graphs' outputs by name, each with a first axis over the hands."""
    if not aligned.hands:
        return {}
    visible = visible_cells(batch.photos, aligned, batch.bundle)
    surfaces = [[hand.surface == surface for surface in SURFACES] for hand in aligned.hands]
    given = {
        "keypoints": aligned.keypoints,
        VISIBLE: visible,
        "surface": np.array(surfaces, np.float32),
    }
    return batch.describe(aligned.views, given) | {VISIBLE: visible}


def make_templates(
    photos: Sequence[Picture], masked: Masked, outputs: Tensors, bundle: Bundle
) -> list[tuple[Placement, Template]]:
    """A template for each hand that the mask stage kept."""
    templates = []
    for hand in masked.hands:
        placement = hand.placement
        photo = photos[placement.photo]
        template = pack(
            hand.maps,
            kind=placement.kind,
            surface=placement.surface,
            side=placement.side,
            box=placement.box,
            keypoints=placement.keypoints,
            blur=hand.blur,
            overexposed=hand.overexposed,
            opposite=outputs["descriptor"][hand.number] if "descriptor" in outputs else None,
            brightness=hand.brightness,
            fine=_fine_maps(outputs, hand.number),
            model_id=bundle.model_id,
            family=bundle.family,
            source_sha256=photo.sha256,
        )
        templates.append((placement, _with_origin_of(photo, template)))
    return templates


def _fine_maps(outputs: Tensors, number: int) -> FineMaps | None:
    if "traits" not in outputs:
        return None
    return FineMaps(*(outputs[name][number] for name in GRAPHS["detail"][1]))


def _with_origin_of(photo: Picture, template: Template) -> Template:
    if photo.timestamp is None and not photo.picture and not photo.warnings:
        return template
    return with_origin(
        template, timestamp=photo.timestamp, picture=photo.picture, warnings=photo.warnings
    )
