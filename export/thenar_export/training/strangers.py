"""Templates of many training hands under many cameras, and the likenesses of pairs of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from thenar.geometry.regions import KEYPOINTS, SURFACES
from thenar.geometry.surfaces import scored_cells
from thenar.matching.blocks import Hands, TemplateBlock
from thenar.matching.fusion import shared_shading
from thenar.model.outputs import Seen
from thenar.pipeline.masks import blur_of
from thenar.template.detail import COMPONENTS, TRAITS, FineMaps
from thenar.template.packing import pack
from thenar.template.value import Maps, Template
from thenar_export.data import hands as training_hands
from thenar_export.data.dataset import Dataset
from thenar_export.data.invented import drawn
from thenar_export.data.snapshots import through_other_camera, with_other_creases
from thenar_export.generator import Generator
from thenar_export.networks.detail import shading
from thenar_export.networks.embedder import Described
from thenar_export.networks.model import Model
from thenar_export.pixels import grey, resize
from thenar_export.training.embedding import misplaced

_HANDS_AT_ONCE = 12
_BLOCK = 24
# Of a hand's weight. Poorer photos are shown once, as they are.
_SHARP_WEIGHT = 0.9
# The least share of their pixels a side that the first and the second view keep.
_SMALLEST_SHARES = (0.7, 0.3)
_UNTOUCHED_SHARE = 0.25


class DescribedViews(NamedTuple):
    templates: list[Template]
    """Their traits are zero."""
    palms: tuple[Tensor, Tensor, Tensor]
    """As `Detail.parts` gives them, in 16 bits."""
    digits: tuple[Tensor, Tensor, Tensor]
    surface: Tensor
    """(views, surfaces)"""
    identity: Tensor


class ScoredPairs(NamedTuple):
    first: Tensor
    second: Tensor
    likenesses: Tensor
    """(pairs, components), as `shares` is."""
    shares: Tensor
    shared_shading: Tensor
    """(pairs, 1)"""


@torch.no_grad()
def views_of(model: Model, dataset: Dataset, rng: Generator) -> DescribedViews:
    """Sharp and drawn hands through two simulated cameras each, and poor photos as they are."""
    parts = [_described(model, *batch, rng) for batch in _batches(model, dataset, rng)]
    palms, digits = (
        tuple(torch.cat(layers) for layers in zip(*(getattr(p, name) for p in parts), strict=True))
        for name in ("palms", "digits")
    )
    return DescribedViews(
        [template for part in parts for template in part.templates],
        (palms[0], palms[1], palms[2]),
        (digits[0], digits[1], digits[2]),
        torch.cat([part.surface for part in parts]),
        torch.cat([part.identity for part in parts]),
    )


def scored_pairs(views: DescribedViews, orders: list[Tensor], hands: Hands) -> ScoredPairs:
    """Every pair within each run of neighbours, in each of these orders of the views."""
    parts = []
    for order in orders:
        for surface in views.surface.T:
            for numbers in order[surface[order] > 0].split(_BLOCK):
                if len(numbers) > 1:
                    parts.append(_scored(views, numbers, hands))
    return ScoredPairs(*map(torch.cat, zip(*parts, strict=True)))


def _scored(views: DescribedViews, numbers: Tensor, hands: Hands) -> ScoredPairs:
    ours, theirs = numbers[0::2], numbers[1::2]
    first, second = (
        TemplateBlock([views.templates[n] for n in side], "elastic", hands, fine=True)
        for side in (ours, theirs)
    )
    parts = *first.against(second).likenesses(["hand"]), shared_shading(first.detail, second.detail)
    by_pair = (torch.from_numpy(part).reshape(-1, len(ours) * len(theirs)).T for part in parts)
    return ScoredPairs(*torch.cartesian_prod(ours, theirs).T, *by_pair)


def _batches(
    model: Model, dataset: Dataset, rng: Generator
) -> Iterator[tuple[training_hands.Hands, float | None]]:
    """Hands, and how small their camera may make them; None leaves them as they are."""
    settings, real = model.recipe.detail, dataset.hands
    assert settings
    sharp, first_drawn = real.weight >= _SHARP_WEIGHT, int(real.identity.max()) + 1
    for seen in (Seen.RIGHT_PALM, Seen.BACK):
        for wanted, shares in ((sharp, _SMALLEST_SHARES), (~sharp, (None,))):
            numbers = ((real.seen == seen) & wanted).nonzero()[:, 0]
            # Poor photos that are a little larger come first, as the rest show no crease.
            order = (real.weight[numbers] * rng.uniform(0, 1, len(numbers))).argsort(
                descending=True
            )
            for chosen in numbers[order[: settings.hands]].split(_HANDS_AT_ONCE):
                yield from ((real[chosen], share) for share in shares if len(chosen))
        count = settings.drawn * (3 if seen == Seen.BACK else 1)
        poses = drawn(count, seen, len(_SMALLEST_SHARES), first_drawn, rng)
        first_drawn += count
        for pose, share in enumerate(_SMALLEST_SHARES if count else ()):
            made = training_hands.join(poses[pose :: len(_SMALLEST_SHARES)])
            for chosen in torch.arange(count, device=rng.device).split(_HANDS_AT_ONCE):
                yield made[chosen], share


def _described(
    model: Model, hands: training_hands.Hands, smallest: float | None, rng: Generator
) -> DescribedViews:
    assert model.detail
    layers = resize(hands.pictures / 255, model.recipe.embedder.crop_size)
    pictures, alpha = grey(layers[:, :3]), layers[:, 3:]
    if smallest is not None:
        taken = through_other_camera(with_other_creases(pictures, rng), smallest, rng)
        untouched = rng.chance(_UNTOUCHED_SHARE * smallest, len(hands), 1, 1, 1)
        pictures = torch.where(untouched, pictures, taken)
    palms, digits = model.aligner(torch.cat([pictures, alpha], 1), misplaced(hands.keypoints, rng))
    is_back = (hands.seen == Seen.BACK).long()
    allowed = torch.tensor(np.stack([*map(scored_cells, SURFACES)]), device=rng.device)[is_back]
    cells = [F.avg_pool2d(part, 8).flatten(1) for part in (palms[:, 1:], digits[:, :, 1])]
    visible = ((torch.cat(cells, dim=1) > 0.5) & allowed).float()
    palms, digits = palms[:, :1].contiguous(), digits[:, :, :1].contiguous()
    coarse, fine = model.embedder(palms, digits), model.detail.parts(palms, digits, visible)
    descriptors = model.opposite(palms, digits).cpu().numpy() if model.opposite else None
    shades, templates = shading(palms, visible).cpu().numpy(), []
    for n in range(len(hands)):
        maps = [_maps(part, shown[n], n) for part, (_, _, shown) in zip(coarse, fine, strict=True)]
        palm, digit = (values[n].movedim(1, -1).cpu().numpy() for values, _, _ in fine)
        template = pack(
            (maps[0], maps[1]),
            kind="hand",
            side="right",
            box=(0, 0, 1, 1),
            blur=blur_of((maps[0], maps[1]), model.recipe.embedder.sharp_smoothness),
            keypoints=np.zeros((KEYPOINTS, 2), np.float32),
            model_id="00" * 16,
            source_sha256=None,
            opposite=None if descriptors is None else descriptors[n],
            fine=FineMaps(palm, digit, shades[n], np.zeros((len(COMPONENTS), TRAITS), np.float32)),
        )
        templates.append(template)
    palm_parts, digit_parts = ((a.half().cpu(), b.half().cpu(), c.half().cpu()) for a, b, c in fine)
    surface = F.one_hot(is_back, len(SURFACES)).float().cpu()
    return DescribedViews(templates, palm_parts, digit_parts, surface, hands.identity.cpu())


def _maps(described: Described, shown: Tensor, number: int) -> Maps:
    """One hand's coarse maps, where its fine ones are `shown`."""
    features, baseline = described.features[number], described.baseline[number]
    mask = F.interpolate(shown, tuple(features.shape[-2:]))
    cells = F.interpolate(shown, tuple(baseline.shape[-2:]))
    baselines = (baseline * cells).sum(dim=(1, 2, 3)) / cells.sum(dim=(1, 2, 3)).clamp(min=1)
    parts = (features * mask).movedim(1, -1), mask[:, 0] > 0, baselines
    return Maps(*(part.cpu().numpy() for part in parts))
