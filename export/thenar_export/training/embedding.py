"""The embedder's stage: two views of each hand in a batch, aligned, embedded and compared."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar.geometry.regions import DIGIT_SIZE, DIGITS, KEYPOINTS, PALM_SIZE, REGIONS
from thenar.model.outputs import Seen
from thenar_export.data.camera import photograph, relight
from thenar_export.data.dataset import Dataset
from thenar_export.data.flexing import flex
from thenar_export.data.hands import Hands, join
from thenar_export.data.invented import drawn, reposed
from thenar_export.data.staging import StagedView, Viewpoint, scenery, stage
from thenar_export.generator import Generator
from thenar_export.networks.embedder import Described, Embedding
from thenar_export.networks.model import Model
from thenar_export.pixels import grey, resize
from thenar_export.recipe import TrainingError
from thenar_export.training.elastic_loss import baseline_loss, elastic_loss, elastic_terms
from thenar_export.training.losses import IdentityLoss, keypoint_loss
from thenar_export.training.stage import TrainingStage, mixed_precision

_DRAWN_SHARE = 0.3


class EmbedderTraining(TrainingStage):
    def __init__(self, model: Model, dataset: Dataset) -> None:
        super().__init__(model, dataset, "embedder")
        self.settings = model.recipe.embedder
        palms = dataset.hands[dataset.hands.seen == Seen.RIGHT_PALM]
        self.real = replace(palms, identity=palms.identity.unique(return_inverse=True)[1])
        self.identities = int(self.real.identity.max()) + 1
        if self.identities + self.settings.drawn < 2:
            raise TrainingError("the embedder needs photos of two hands or more")
        if self.settings.loss in ("ce", "joint", "jmf") and self.settings.drawn:
            raise TrainingError("cross-entropy needs fixed identities: set embedder.drawn = 0")
        self.identity_loss = None
        if self.settings.loss not in ("elastic", "none"):
            self.identity_loss = IdentityLoss(
                self.settings.loss, self.settings.margin, self._example(), self.identities
            )

    def parameter_groups(self) -> list[dict[str, Any]]:
        named = dict(self.model.embedder.named_parameters())
        heads = [value for name, value in named.items() if "trunk" not in name]
        heads += self.identity_loss.parameters() if self.identity_loss else []
        last_layer = self.model.localizer.head.parameters()
        return [
            {"params": [value for name, value in named.items() if "trunk" in name]},
            {"params": heads, "lr": self.settings.head_learning_rate},
            {"params": last_layer, "lr": self.model.recipe.localizer.learning_rate},
        ]

    def begin_epoch(self, epoch: int, rng: Generator) -> None:
        self.epoch, count = epoch, self.settings.drawn
        self.end_to_end = (
            self.settings.keypoints == "localizer" and epoch > self.settings.unfreeze_after
        )
        self.model.localizer.eval().requires_grad_(False).head.requires_grad_(self.end_to_end)
        weight = self.real.weight.sum() * _DRAWN_SHARE / (1 - _DRAWN_SHARE) / max(count, 1)
        invented = drawn(count, Seen.RIGHT_PALM, 3, self.identities, rng)
        invented = [replace(part, weight=part.weight * weight) for part in invented]
        moved = reposed(self.real, self.real.weight**2, count, rng)
        self.hands = join([self.real, *moved, *invented])
        self.by_identity = self.hands.identity.argsort(stable=True)
        self.photos = self.hands.identity.bincount()
        self.weights = torch.zeros(len(self.photos), device=rng.device)
        self.weights.scatter_reduce_(0, self.hands.identity, self.hands.weight, "amax")

    def losses(self, rng: Generator) -> dict[str, Tensor]:
        hands = self._pairs(rng)
        view = self._show(hands, rng)
        losses = {}
        if self.settings.keypoints == "localizer":
            crops = resize(
                view.pictures * view.in_frame, self.model.recipe.localizer.input_size
            ).expand(-1, 3, -1, -1)
            with mixed_precision(rng.device):
                keypoints, _ = self.model.localizer(crops)
            if self.end_to_end:
                losses["keypoints"] = keypoint_loss(keypoints, view.keypoints).mean()
        else:
            keypoints = misplaced(view.keypoints, rng)
        layers = torch.cat([view.pictures, view.uncovered], dim=1)
        palms, digits = self.model.aligner(layers, keypoints)
        if self.settings.loss == "elastic" and self.settings.degrade:
            palms, digits = _as_other_hands(palms, digits, rng)
        with mixed_precision(rng.device):
            described = self.model.embedder(palms[:, :-1], digits[:, :, :-1])
        embedding = Embedding(*(Described(*(part.float() for part in d)) for d in described))

        terms, skin_losses, baseline_losses = [], [], []
        for part, mask in zip(embedding, (palms[:, None, -1:], digits[:, :, -1:]), strict=True):
            shown = _per_cell(mask, part.features) > 0.5
            with torch.set_grad_enabled(self.settings.loss == "elastic"):
                terms.append(elastic_terms(part.features, shown))
            skin = _per_cell(mask, part.skin)
            skin_losses.append(F.binary_cross_entropy_with_logits(part.skin, skin))
            baseline_losses.append(baseline_loss(terms[-1], part.baseline, shown))
        losses["skin"] = torch.stack(skin_losses).mean()
        losses["baseline"] = 100 * torch.stack(baseline_losses).mean()
        if self.identity_loss:
            losses["identity"] = self.identity_loss(embedding, hands.identity, self.epoch)
        elif self.settings.loss == "elastic":
            losses["elastic"] = elastic_loss(*terms)
        return losses

    def _pairs(self, rng: Generator) -> Hands:
        """Distinct hands, then the same hands again, in another photo wherever there is one."""
        count = min(self.settings.batch // 2, len(self.photos))
        chosen = rng.weighted(self.weights, count, repeats=False)
        photos, start = self.photos[chosen], (self.photos.cumsum(0) - self.photos)[chosen]
        first = rng.indices(2**30, count) % photos
        second = (first + 1 + rng.indices(2**30, count) % (photos - 1).clamp(min=1)) % photos
        return self.hands[self.by_identity[torch.cat([start + first, start + second])]]

    def _show(self, hands: Hands, rng: Generator) -> StagedView:
        count, size, degrade = len(hands), self.settings.crop_size, self.settings.degrade
        pictures = hands.pictures / 255
        if self.settings.grey:
            pictures = torch.cat([grey(pictures[:, :3]), pictures[:, 3:]], dim=1)
        at = Viewpoint(
            rng.normal(0.03, count, 2),
            rng.normal(0.3 if degrade else 0.1, count),
            rng.uniform(0.88, 1.02, count),
            rng.chance(0, count),
        )
        behind = scenery(self.dataset.backgrounds, count, size, pictures.shape[1] - 1, rng)
        pictures = flex(pictures, rng) if degrade else pictures
        view = stage(pictures, hands.keypoints, at, behind, rng, bend=0.011 * degrade)
        # A few views show no hand at all, so that the skin heads learn to refuse those too.
        empty = rng.chance(0.06, count, 1, 1, 1)
        pictures = relight(torch.where(empty, behind, view.pictures), rng)
        if degrade:
            # References tend to be better photos than probes. Rolling unpairs their qualities.
            references, probes = pictures.chunk(2)
            turn = rng.host.randrange(len(probes))
            probes = photograph(probes.roll(turn, 0), 0.27, rng).roll(-turn, 0)
            pictures = torch.cat([photograph(references, 0.5, rng), probes])
        return view._replace(pictures=pictures, uncovered=view.uncovered & ~empty)

    def _example(self) -> Embedding:
        channels, device = 1 if self.settings.grey else 3, self.real.pictures.device
        palms = torch.zeros(1, channels, *PALM_SIZE, device=device)
        digits = torch.zeros(1, len(DIGITS), channels, *DIGIT_SIZE, device=device)
        example: Embedding = self.model.embedder.eval()(palms, digits)
        return example


def misplaced(keypoints: Tensor, rng: Generator) -> Tensor:
    """As a localizer errs: each region slides as a whole, and each point a little by itself."""
    count = len(keypoints)
    error = rng.normal(0.006, count, KEYPOINTS, 2)
    error[:, REGIONS[0].points] *= 2.2
    for region in REGIONS:
        error[:, region.points] += rng.normal(0.008, count, 1, 2)
    return keypoints + error * rng.uniform(0.4, 1.5, count, 1, 1)


def _as_other_hands(palms: Tensor, digits: Tensor, rng: Generator) -> tuple[Tensor, Tensor]:
    """Mirroring or turning both views of a hand makes new skin to learn from."""

    def some(probability: float, *shape: int) -> Tensor:
        return rng.chance(probability, len(palms) // 2).repeat(2).view(-1, *shape)

    palms = torch.where(some(0.15, 1, 1, 1), palms.flip(-1), palms)
    palms = torch.where(some(0.1, 1, 1, 1), palms.mT, palms)
    return palms, torch.where(some(0.4, 1, 1, 1, 1), digits.flip(-1), digits)


def _per_cell(masks: Tensor, like: Tensor) -> Tensor:
    shares = F.adaptive_avg_pool2d(masks.detach().flatten(0, 1), (like.shape[-2], like.shape[-1]))
    return shares.unflatten(0, masks.shape[:2]).clamp(0, 1)
