"""Training views as each graph's inputs: what INT8 ranges are set on and exports checked with."""

import math

import torch
from torch import Tensor

from thenar.geometry.regions import SURFACES
from thenar.geometry.surfaces import scored_cells
from thenar.model.outputs import FINDER_SIZE, Seen
from thenar_export.data.camera import photograph, relight
from thenar_export.data.dataset import Dataset
from thenar_export.data.staging import Viewpoint, scenery, stage
from thenar_export.generator import Generator
from thenar_export.networks.model import Model
from thenar_export.pixels import grey, resize, to_bytes

Inputs = tuple[Tensor, ...]


def sample_inputs(model: Model, dataset: Dataset, count: int) -> dict[str, Inputs]:
    rng, settings = Generator("samples"), model.recipe.embedder
    weights = dataset.hands.weight * (dataset.hands.seen == Seen.RIGHT_PALM)
    hands = dataset.hands[rng.weighted(weights, count)]
    order = rng.uniform(0, 1, count).argsort()

    def views(size: int, turn: float, smallest: float) -> tuple[Tensor, Tensor]:
        angle, radius = rng.uniform(-turn, turn, count), rng.uniform(smallest, 1, count)
        at = Viewpoint(rng.normal(0.04, count, 2), angle, radius, rng.chance(0, count))
        behind = scenery(dataset.backgrounds, count, size, 3, rng)
        view = stage(resize(hands.pictures / 255, size), hands.keypoints, at, behind, rng, bend=0)
        pictures = photograph(relight(view.pictures, rng), 0.5, rng)
        return pictures[order], view.keypoints[order]

    def as_bytes(pictures: Tensor) -> Tensor:
        return to_bytes(pictures).permute(0, 2, 3, 1).contiguous()

    crops, keypoints = views(settings.crop_size, 0.1, 0.95)
    crops = grey(crops) if settings.grey else crops
    with torch.no_grad():
        regions = tuple(part.contiguous() for part in model.aligner(crops, keypoints))
    visible = rng.chance(0.9, count, len(scored_cells("palm"))).float()
    return {
        "finder": (as_bytes(views(FINDER_SIZE, math.pi, 0.4)[0]),),
        "localizer": (as_bytes(views(model.recipe.localizer.input_size, 0.2, 0.9)[0]),),
        "aligner": (as_bytes(crops), keypoints),
        "embedder": regions,
        "opposite": regions,
        "detail": (*regions, visible, torch.eye(len(SURFACES))[rng.indices(len(SURFACES), count)]),
    }
