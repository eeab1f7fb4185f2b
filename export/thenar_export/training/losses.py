"""The paper's losses: L_KP, and L_CE, L_T, L_J and L_JMF with batch-hard mining."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from thenar_export.networks.embedder import Embedding
from thenar_export.recipe import Loss

_L1_WEIGHT, _L2_WEIGHT, _TRIPLET_WEIGHT = 1.0, 0.1, 40.0


def keypoint_loss(found: Tensor, wanted: Tensor) -> Tensor:
    """L_KP, for each hand."""
    error = found - wanted
    return (_L1_WEIGHT * error.abs() + _L2_WEIGHT * error**2).mean(dim=(1, 2))


def batch_hard_triplet(features: Tensor, identity: Tensor, margin: float) -> Tensor:
    """L_T: each anchor with its farthest positive and its nearest negative, on unit vectors."""
    unit = F.normalize(features, dim=1)
    distances = (2 - 2 * unit @ unit.T).clamp(min=1e-6).sqrt()
    same = identity[:, None] == identity
    farthest = distances.masked_fill(~same, 0).amax(dim=1)
    nearest = distances.masked_fill(same, torch.inf).amin(dim=1)
    return (farthest - nearest + margin).relu().mean()


class IdentityLoss(nn.Module):
    """On the whole hand's feature or, for L_JMF, on each of the six regions as well."""

    def __init__(self, kind: Loss, margin: float, example: Embedding, identities: int) -> None:
        super().__init__()
        self.kind, self.margin = kind, margin
        sizes = [] if kind == "triplet" else [part.shape[1] for part in self._features(example)]
        self.classifiers = nn.ModuleList(nn.Linear(size, identities) for size in sizes)

    def forward(self, embedding: Embedding, identity: Tensor, epoch: int) -> Tensor:
        """`epoch` counts from one."""
        features = self._features(embedding)
        terms = [
            F.cross_entropy(classifier(part), identity) / epoch
            for classifier, part in zip(self.classifiers, features, strict=False)
        ]
        if self.kind != "ce":
            terms += [
                _TRIPLET_WEIGHT * batch_hard_triplet(part, identity, self.margin)
                for part in features
            ]
        return torch.stack(terms).sum()

    def _features(self, embedding: Embedding) -> list[Tensor]:
        regions = [region for part in embedding for region in part.features.flatten(2).unbind(1)]
        return [torch.cat(regions, dim=1), *(regions if self.kind == "jmf" else [])]
