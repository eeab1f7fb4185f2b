"""The embed stage, which runs the describing graphs, and the template stage, which packs."""

from collections.abc import Sequence

from thenar.backends import PhotoBatch, Picture, Tensors
from thenar.model.bundle import Bundle
from thenar.pipeline.align import Aligned, Placement
from thenar.pipeline.masks import Masked
from thenar.template.value import Template, pack, with_origin


def embed(batch: PhotoBatch, aligned: Aligned) -> Tensors:
    """The describing graphs' outputs by name, each with a first axis over the hands."""
    if not aligned.hands:
        return {}
    return batch.describe(aligned.views, {"keypoints": aligned.keypoints})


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
            model_id=bundle.model_id,
            source_sha256=photo.sha256,
        )
        templates.append((placement, _with_origin_of(photo, template)))
    return templates


def _with_origin_of(photo: Picture, template: Template) -> Template:
    if photo.timestamp is None and not photo.picture and not photo.warnings:
        return template
    return with_origin(
        template, timestamp=photo.timestamp, picture=photo.picture, warnings=photo.warnings
    )
