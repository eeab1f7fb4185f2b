"""Learns opposite-hand descriptors from people whose two hands are both known."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from thenar.geometry.regions import PALM_SIZE
from thenar.model.outputs import Seen
from thenar_export.data.camera import relight
from thenar_export.data.dataset import Dataset
from thenar_export.data.hands import Hands, join
from thenar_export.data.invented import drawn
from thenar_export.generator import Generator
from thenar_export.networks.model import Model
from thenar_export.networks.opposite import NUISANCES, Creases, KumarWang
from thenar_export.pixels import blur, grey, lattice, quarter_turn, sample
from thenar_export.recipe import TrainingError
from thenar_export.training.stage import TrainingStage, mixed_precision

Regions = tuple[Tensor, Tensor]

_CAMERAS = 48  # simulated
_PALMS_A_CAMERA = 96
_CAMERA_NUISANCES = 15  # directions that are removed; the rest of `NUISANCES` are poses
_SHRINKAGE = 0.5


@torch.no_grad()
def fit_creases(model: Model, dataset: Dataset, rng: Generator) -> None:
    """In closed form: a few hundred pairs are too few to train the ImageNet trunk itself."""
    network, settings = model.opposite, model.recipe.opposite
    assert isinstance(network, Creases) and settings
    network.eval()
    real = [_regions(model, dataset.hands[side]) for side in _pairs(dataset).T]
    made = drawn(settings.drawn, Seen.RIGHT_PALM, 2, 0, rng, both_hands=True)
    invented = [_regions(model, join(made[n::2])) for n in range(2)] if made else real
    palms, digits = (torch.cat(parts) for parts in zip(*real, strict=True))

    def coarse(pictures: Tensor) -> Tensor:
        return torch.cat([network.coarse(part) for part in pictures.split(settings.batch)])

    # Each photo is lit anew, so that a pair shares no more than the hands do.
    first, second = (
        torch.cat([coarse(_relit(torch.cat([a[0], b[0]]), rng)) for _ in range(settings.epochs)])
        for a, b in zip(real, invented, strict=True)
    )
    plain = coarse(palms)
    network.mean.copy_(plain.mean(dim=0))
    network.grain_mean.copy_(network.grain(palms).mean(dim=0))
    network.profile_mean.copy_(network.profiles(digits).mean(dim=0))
    channels = _shared_channels(network.centred(first), network.centred(second))
    network.projection.copy_(channels[-len(network.projection) :, :, None, None])

    sources = palms, palms, invented[0][0]
    cameras = [_other_camera(sources[n % len(sources)], rng) for n in range(_CAMERAS)]
    means = torch.cat([coarse(pictures).mean(dim=0, keepdim=True) for pictures in cameras])
    basis = _directions(network.projected(means).flatten(1), _CAMERA_NUISANCES)
    # What varies most among hands is mostly their pose.
    rest = network.projected(plain).flatten(1)
    poses = _directions(rest - rest @ basis.T @ basis, NUISANCES - _CAMERA_NUISANCES)
    found = torch.cat([basis, poses])
    network.nuisances[: len(found)] = found.unflatten(1, network.nuisances.shape[1:])


class KumarWangTraining(TrainingStage):
    """Both hands of a person are one class, and each photo is also turned five degrees."""

    def __init__(self, model: Model, dataset: Dataset) -> None:
        super().__init__(model, dataset, "opposite")
        known = torch.isin(dataset.people, dataset.people[_pairs(dataset)])
        self.palms = _regions(model, dataset.hands[known])[0]
        self.classes = dataset.people[known].unique(return_inverse=True)[1]
        self.classifier = nn.Linear(KumarWang.WIDTH, int(self.classes.max()) + 1)

    def parameter_groups(self) -> list[dict[str, object]]:
        return [*super().parameter_groups(), {"params": self.classifier.parameters()}]

    def begin_epoch(self, epoch: int, rng: Generator) -> None:
        """Every epoch has the same photos."""

    def losses(self, rng: Generator) -> dict[str, Tensor]:
        assert self.model.opposite
        chosen = rng.indices(len(self.palms), self.recipe.batch)
        angles = (rng.indices(3, len(chosen), 1, 1, 1) - 1) * math.radians(5)
        grid = lattice(PALM_SIZE[0], rng.device)
        palms = sample(self.palms[chosen], grid * angles.cos() + quarter_turn(grid) * angles.sin())
        with mixed_precision(rng.device):
            logits = self.classifier(self.model.opposite(palms, palms).relu())
        return {"person": F.cross_entropy(logits.float(), self.classes[chosen])}


def _pairs(dataset: Dataset) -> Tensor:
    """For each palm of a person's first hand, one of the other: (pairs, 2)."""
    known = ((dataset.people >= 0) & (dataset.hands.seen == Seen.RIGHT_PALM)).nonzero()[:, 0]
    person, hand = dataset.people[known], dataset.hands.identity[known]
    other = (person[:, None] == person) & (hand[:, None] < hand)
    if not other.any():
        raise TrainingError("the opposite stage needs people whose two hands are both photographed")
    return torch.stack([known, known[other.int().argmax(dim=1)]], dim=1)[other.any(dim=1)]


def _regions(model: Model, hands: Hands) -> Regions:
    parts = zip(hands.pictures.split(32), hands.keypoints.split(32), strict=True)
    aligned = [model.aligner(blur(grey(p[:, :3] / 255), 0.4), points) for p, points in parts]
    return torch.cat([palms for palms, _ in aligned]), torch.cat([digits for _, digits in aligned])


def _relit(palms: Tensor, rng: Generator) -> Tensor:
    """Without added blur or noise: those would hide how wrinkled a person's hands both are."""
    grid = lattice(PALM_SIZE[0], rng.device) * rng.uniform(0.94, 1, len(palms), 1, 1, 2)
    return relight(sample(palms, grid + rng.normal(0.015, len(palms), 1, 1, 2), "reflection"), rng)


def _other_camera(palms: Tensor, rng: Generator) -> Tensor:
    """Some of the palms, all with one new framing, sharpness and grain."""
    palms, grid = (
        palms[rng.indices(len(palms), _PALMS_A_CAMERA)],
        lattice(PALM_SIZE[0], rng.device),
    )
    scale = 1 - rng.uniform(0, 0.4, 1) * rng.uniform(0.7, 1, 2)
    turns = rng.normal(0.08, 1) + rng.normal(0.05, len(palms), 1, 1, 1)
    shifts = (1 - scale) * rng.uniform(-1, 1, 2) + rng.normal(0.04, len(palms), 1, 1, 2)
    framed = sample(palms, (grid + turns * quarter_turn(grid)) * scale + shifts, "reflection")
    noise = blur(rng.normal(1, *framed.shape), rng.host.uniform(0, 1.5))
    noise *= 0.04 * rng.host.random() ** 2 / noise.std()
    return (blur(framed, 1.5 * rng.host.random() ** 2) * (1 + noise)).clamp(0, 1)


def _shared_channels(first: Tensor, second: Tensor) -> Tensor:
    """Mixtures of channels, from those that a person's hands share least to those shared most."""
    scale = torch.cat([first, second]).std(dim=(0, 2, 3)) + 0.02

    def scatter(maps: Tensor) -> Tensor:
        cells = maps.movedim(1, -1).flatten(0, 2) / scale
        return cells.T @ cells / len(cells)

    within = scatter(first - second) / 2
    within.diagonal().add_(_SHRINKAGE * within.diagonal().mean())
    values, vectors = torch.linalg.eigh(within)
    whiten = vectors / values.sqrt()
    total = whiten.T @ scatter(torch.cat([first, second])) @ whiten
    return (whiten @ torch.linalg.eigh(total)[1]).T / scale


def _directions(rows: Tensor, count: int) -> Tensor:
    return torch.linalg.svd(rows, full_matrices=False)[2][:count]
