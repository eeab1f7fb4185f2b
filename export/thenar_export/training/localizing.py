"""The localizer's stage: keypoints, what a crop shows, and how much of it is covered."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar.geometry.regions import PALM, spline_weights
from thenar.model.outputs import Seen
from thenar_export.data.dataset import Dataset
from thenar_export.data.mixture import mixture, shrunk
from thenar_export.data.photographer import Photographer
from thenar_export.data.staging import Viewpoint
from thenar_export.generator import Generator
from thenar_export.networks.model import Model
from thenar_export.pixels import sample
from thenar_export.training.losses import keypoint_loss
from thenar_export.training.replay import Replay
from thenar_export.training.stage import TrainingStage, mixed_precision

_HELD_SIZE = 128  # pixels a side, of the hands that views are made from
_COARSEST = 0.65  # the least share of a crop's pixels, along a side, that hold detail
_MIRRORED_SHARE = 0.13  # of crops, in which the thumb is on the left
_CUT_SHARE = 0.2  # of crops, in which the photo's edges cut into the hand
_FAR_OFF_SHARE = 0.17  # of crops, in which the finder errs by far more than usual
_BATCHES_KEPT = 48  # to be shown again; half of each batch is
_PALM_EMPHASIS = 0.3  # the weight of the palm's keypoints again, beside that of all 42


class LocalizerTraining(TrainingStage):
    """Learns from crops that are as far off as the finder's frames are."""

    palm_grid: Tensor

    def __init__(self, model: Model, dataset: Dataset) -> None:
        super().__init__(model, dataset, "localizer")
        self.settings = model.recipe.localizer
        self.real = shrunk(dataset.hands, _HELD_SIZE)
        self.register_buffer("palm_grid", torch.tensor(spline_weights(PALM, (6, 6))), False)

    def begin_epoch(self, epoch: int, rng: Generator) -> None:
        hands = mixture(self.real, self.settings.drawn, rng)
        size = self.settings.input_size
        self.photographer = Photographer(hands, self.dataset.backgrounds, size, _COARSEST)
        self.replay = Replay(_BATCHES_KEPT)

    def losses(self, rng: Generator) -> dict[str, Tensor]:
        count = self.settings.batch // 2
        fresh = self._examples(count, rng)
        crops, wanted, seen, mirrored, cover = self.replay.extended(fresh, 2 * count, rng)
        with mixed_precision(rng.device):
            crops = crops.contiguous(memory_format=torch.channels_last)
            keypoints, logits = self.model.localizer(crops)

        classes = logits[:, : len(Seen)]
        open_hand = (seen == Seen.RIGHT_PALM) | ((seen == Seen.BACK) & self.settings.places_backs)
        placed = open_hand & ~mirrored
        seen = torch.where(mirrored & (seen == Seen.RIGHT_PALM), Seen.LEFT_PALM, seen)
        errors = keypoint_loss(keypoints, wanted)
        palm_errors = keypoint_loss(keypoints[:, PALM.points], wanted[:, PALM.points])
        losses = {
            "keypoints": (errors + _PALM_EMPHASIS * palm_errors) * placed,
            "seen": 0.04 * F.cross_entropy(classes, seen, label_smoothing=0.01, reduction="none"),
        }
        if self.settings.notices_cover:
            losses["cover"] = 0.02 * _binary_loss(logits[:, len(Seen)], cover) * placed
        if self.settings.places_backs:
            losses["mirrored"] = 0.02 * _binary_loss(logits[:, -1], mirrored.float()) * open_hand

        taken_for_hand = -classes[:count].log_softmax(dim=1)[:, Seen.NOTHING]
        self.photographer.keep_hard_negatives(taken_for_hand)
        self.replay.remember(fresh, torch.stack(list(losses.values())).sum(dim=0)[:count])
        return {name: loss.mean() for name, loss in losses.items()}

    def _examples(self, count: int, rng: Generator) -> list[Tensor]:
        """Crops, keypoints, `Seen`, which are mirrored, and the palm's covered share."""
        at = self._viewpoints(count, rng)
        views = self.photographer.take(at, _CUT_SHARE, rng)
        grid = self.palm_grid @ views.keypoints[:, PALM.points]
        cover = sample((views.covered & views.in_photo).float(), grid[:, None]).mean(dim=(1, 2, 3))
        return [views.pictures * views.in_photo, views.keypoints, views.seen, at.mirrored, cover]

    def _viewpoints(self, count: int, rng: Generator) -> Viewpoint:
        mirrored = rng.chance(_MIRRORED_SHARE, count)
        if self.settings.any_angle:
            angle, radius = rng.uniform(0, 2 * math.pi, count), rng.uniform(0.8, 1.2, count)
            return Viewpoint(rng.uniform(-0.25, 0.25, count, 2), angle, radius, mirrored)
        error = 1 + 1.8 * rng.chance(_FAR_OFF_SHARE, count)
        centre = rng.normal(0.055, count, 2) * error[:, None]
        angle = rng.normal(0.15, count) * error
        radius = (rng.normal(0.085, count) * error).exp()
        return Viewpoint(centre, angle, radius, mirrored)


def _binary_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
