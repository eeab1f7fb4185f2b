"""Training views as each graph's inputs: what INT8 ranges are set on and exports checked with."""

import math

import torch
from torch import Tensor

from thenar.backends import EXPOSURE
from thenar.geometry.regions import SURFACES
from thenar.geometry.surfaces import scored_cells
from thenar.model.outputs import FINDER_SIZE, Seen
from thenar_export.data.camera import photograph, relight
from thenar_export.data.dataset import Dataset
from thenar_export.data.staging import Viewpoint, scenery, stage
from thenar_export.generator import Generator
from thenar_export.networks.graphs import Graph, graphs_of
from thenar_export.networks.model import Model
from thenar_export.pixels import grey, resize, to_bytes

Inputs = tuple[Tensor, ...]

# It is only checked, and never quantised.
_PACKER_SAMPLES = 16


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
    inputs: dict[str, Inputs] = {
        "finder": (as_bytes(views(FINDER_SIZE, math.pi, 0.4)[0]),),
        "localizer": (as_bytes(views(model.recipe.localizer.input_size, 0.2, 0.9)[0]),),
        "aligner": (as_bytes(crops), keypoints),
        "embedder": regions,
        "opposite": regions,
        "detail": (*regions, visible, torch.eye(len(SURFACES))[rng.indices(len(SURFACES), count)]),
    }
    if "packer" in (graphs := graphs_of(model)):
        given = {
            EXPOSURE: to_bytes(rng.uniform(0, 1, *visible.shape)),
            "visible": visible,
            "uncovered": rng.chance(0.9, count, 1).float(),
        }
        inputs["packer"] = _for_the_packer(graphs, inputs, given)
    return inputs


@torch.no_grad()
def _for_the_packer(
    graphs: dict[str, Graph], inputs: dict[str, Inputs], given: dict[str, Tensor]
) -> Inputs:
    tensors = dict(given)
    for name in ("embedder", "opposite", "detail"):
        outputs = graphs[name].module(*(part[:_PACKER_SAMPLES] for part in inputs[name]))
        tensors |= zip(graphs[name].outputs, outputs, strict=True)
    return tuple(tensors[name][:_PACKER_SAMPLES].contiguous() for name in graphs["packer"].inputs)
