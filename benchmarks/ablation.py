"""The full-hand paper's Tables I and II, at a small size: python benchmarks/ablation.py DATA

Each of eight embedders trains on train/studio, and is measured on eval/studio by the plain cosine.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

import thenar
from thenar.backends.region_pictures import aligned
from thenar.evaluation.study import Study
from thenar.geometry.regions import REGIONS
from thenar_export.data.dataset import Dataset, load_dataset
from thenar_export.networks.model import Model
from thenar_export.recipe import Backbone, Recipe, load_recipe
from thenar_export.training.embedding import EmbedderTraining
from thenar_export.training.loop import fit

_CPU = torch.device("cpu")


def recipes() -> list[Recipe]:
    small = replace(
        load_recipe("paper").embedder,
        backbone=Backbone((1, 1), pretrained="timm/resnet18.a1_in1k"),
        crop_size=192,
        # There is one photo of each hand, so its two views must be made to differ.
        degrade=True,
        keypoints="labels",
        epochs=8,
        steps=30,
        batch=32,
        learning_rate=3e-4,
        schedule="cosine",
    )
    return [
        replace(load_recipe("default"), embedder=replace(small, module=module, loss=loss))
        for module in ("fc", "conv")
        for loss in ("ce", "triplet", "joint", "jmf")
    ]


def trained(recipe: Recipe, dataset: Dataset) -> Model:
    torch.manual_seed(recipe.seed)
    model = Model(recipe).to(memory_format=torch.channels_last)
    model.embedder.palm_trunk.load_pretrained()
    model.embedder.digit_trunk.load_pretrained()
    with tempfile.TemporaryDirectory() as scratch:
        fit(EmbedderTraining(model, dataset), Path(scratch, "checkpoint.pt"), _CPU)
    return model.eval()


@torch.no_grad()
def features(model: Model, palms: Tensor, digits: Tensor) -> list[Tensor]:
    """Unit vectors of each region, then of the hand."""
    batches = zip(palms.split(32), digits.split(32), strict=True)
    parts = zip(*(model.embedder(palm / 255, rest / 255) for palm, rest in batches), strict=True)
    joined = (torch.cat([described.features for described in part]) for part in parts)
    regions = [region for maps in joined for region in maps.flatten(2).unbind(1)]
    return [F.normalize(vectors) for vectors in (*regions, torch.cat(regions, dim=1))]


def main(data: Path) -> None:
    study = Study.embed(data / "eval" / "studio", thenar.Recognizer(), False)
    trial, accepted = study.trial(), np.array([t is not None for t in study.templates])
    crops = [aligned(x.path, t) for x, t in zip(study.labels, study.templates, strict=True) if t]
    palms = torch.from_numpy(np.array([regions[0] for regions in crops])).movedim(-1, 1)
    digits = torch.from_numpy(np.array([regions[1:] for regions in crops])).movedim(-1, 2)
    dataset = load_dataset(data / "train", _CPU, only=lambda x: x.path.parent.name == "studio")
    print("Rank-1 / rank-30:", *(region.name for region in REGIONS), "hand", sep=" | ")
    for recipe in recipes():
        cells = [f"EM-{recipe.embedder.module}, {recipe.embedder.loss}"]
        for vectors in features(trained(recipe, dataset), palms, digits):
            scores = np.full((len(accepted),) * 2, np.nan, np.float32)
            scores[np.ix_(accepted, accepted)] = (vectors @ vectors.T).numpy()
            figures = trial.figures(scores[np.ix_(trial.probes, trial.gallery)])
            cells.append(f"{100 * figures.rank1.value:.0f} / {100 * figures.rank30.value:.0f}")
        print(*cells, f"hand {figures.rank1}, EER {figures.eer}", sep=" | ", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
