"""Trains the fine lines: two snapshots of one patch must stand far above strangers' patches."""

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar.model.outputs import Seen
from thenar_export.data.dataset import Dataset
from thenar_export.data.patches import digit_patches, palm_patches
from thenar_export.generator import Generator
from thenar_export.networks.model import Model
from thenar_export.pixels import grey
from thenar_export.training.stage import TrainingStage

# Of the hand's pixels, squared, as a share of what the networks can use.
_SHARP_WEIGHT = 0.9
# Registration runs on maps of half the size, so those must tell hands apart too.
_HALVED_WEIGHT = 0.3
_DIGITS_WEIGHT = 0.6
# Baselines will take off this much of what each photo scores against all strangers.
_BASELINE_SHARE = 0.7
_WINDOW_CELLS = 16


class FineLineTraining(TrainingStage):
    def __init__(self, model: Model, dataset: Dataset) -> None:
        super().__init__(model, dataset, "detail")
        weights = dataset.hands.weight * (dataset.hands.seen == Seen.RIGHT_PALM)
        sharp = dataset.hands[weights >= _SHARP_WEIGHT * weights.max()]
        batches = zip(sharp.pictures.split(32), sharp.keypoints.split(32), strict=True)
        regions = [model.aligner(grey(crops[:, :3] / 255), points) for crops, points in batches]
        self.palms, self.digits = (torch.cat(parts) for parts in zip(*regions, strict=True))

    def begin_epoch(self, epoch: int, rng: Generator) -> None:
        """Every epoch has the same photos."""

    def losses(self, rng: Generator) -> dict[str, Tensor]:
        assert self.model.detail
        count = min(self.recipe.batch // 2, len(self.palms))
        chosen = rng.uniform(0, 1, len(self.palms)).topk(count).indices
        palms = palm_patches(self.palms[chosen], rng)
        digits = digit_patches(self.digits[chosen], rng)
        palm_maps, _ = self.model.detail.palm_lines(palms)
        digit_maps, _ = self.model.detail.digit_lines(digits)
        halved_palms, halved_digits = F.avg_pool2d(palm_maps, 2), F.avg_pool2d(digit_maps, (2, 1))
        return {
            "palm": _separation_loss(palm_maps, reach=(1, 1)),
            "halved palm": _HALVED_WEIGHT * _separation_loss(halved_palms, reach=(2, 1)),
            "digit": _DIGITS_WEIGHT * _separation_loss(digit_maps, reach=(4, 0)),
            "halved digit": 0.5 * _HALVED_WEIGHT * _separation_loss(halved_digits, reach=(3, 0)),
        }


def _separation_loss(maps: Tensor, reach: tuple[int, int]) -> Tensor:
    """Falls as each true pair rises above the strangers, counted in their deviations.

    It goes on falling for easy pairs. A loss that stops at a margin learns only the coarse lines
    that the poorest photos show.
    """
    scores = _elastic_cosines(maps, reach)
    strangers = 1 - torch.eye(len(scores), device=scores.device)
    scores = scores - (scores * strangers).sum() / strangers.sum()
    own = (scores * strangers).sum(0, keepdim=True) + (scores * strangers).sum(1, keepdim=True)
    scores = scores - _BASELINE_SHARE * own / (len(scores) - 1)
    # From the fourth moment, since the strangers who score highest matter most.
    deviation = ((scores**4 * strangers).sum() / strangers.sum() / 3) ** 0.25
    return -(1 + F.softplus(scores.diagonal() / deviation)).log().mean()


def _elastic_cosines(maps: Tensor, reach: tuple[int, int]) -> Tensor:
    """(2 n, channels, rows, columns) -> (n, n), each window at its best shift within the reach."""
    maps = maps / (maps.square().mean(dim=(1, 2, 3), keepdim=True) + 1e-6).sqrt()
    (first, second), (rows, columns) = maps.chunk(2), maps.shape[2:]
    width = min(columns, _WINDOW_CELLS)

    def windows(part: Tensor) -> Tensor:
        """(windows, n, values)"""
        cut = part.unflatten(3, (-1, width)).unflatten(2, (-1, _WINDOW_CELLS))
        return cut.permute(2, 4, 0, 1, 3, 5).flatten(3).flatten(0, 1)

    padded = F.pad(second, [reach[1], reach[1], reach[0], reach[0]])
    shifted = [
        windows(padded[..., top : top + rows, left : left + columns])
        for top in range(2 * reach[0] + 1)
        for left in range(2 * reach[1] + 1)
    ]
    products = windows(first) @ torch.cat(shifted, dim=1).mT
    return products.unflatten(2, (-1, len(first))).amax(dim=2).sum(dim=0) / first[0].numel()
