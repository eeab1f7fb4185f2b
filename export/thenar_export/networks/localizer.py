"""Regresses the 42 keypoints in a crop, and says whether the crop shows a palm at all."""

import torch
from torch import Tensor, nn

from thenar.geometry.regions import KEYPOINTS
from thenar.model.outputs import Seen
from thenar_export.networks.resnet import ImageNetScale, ResNet
from thenar_export.pixels import lattice
from thenar_export.recipe import LocalizerStage


class Regression(nn.Linear):
    """The paper's head: 84 numbers from the pooled features."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.mean(dim=(2, 3))).unflatten(1, (KEYPOINTS, 2))


class Votes(nn.Conv2d):
    """Every cell says where each keypoint lies, and how sure it is. Moves with the picture."""

    centres: Tensor

    def __init__(self, channels: int, cells: int) -> None:
        super().__init__(channels, KEYPOINTS * 3, 1)
        self.register_buffer("centres", lattice(cells, torch.device("cpu")).flatten(0, 1).T, False)

    def forward(self, features: Tensor) -> Tensor:
        votes = super().forward(features).flatten(2).unflatten(1, (KEYPOINTS, 3))
        places = self.centres + 0.1 * votes[:, :, 1:]
        return (votes[:, :, :1].softmax(dim=-1) * places).sum(dim=-1)


class Localizer(nn.Module):
    def __init__(self, recipe: LocalizerStage) -> None:
        super().__init__()
        self.scale = ImageNetScale()
        self.trunk = ResNet(recipe.backbone)
        channels, cells = self.trunk.outputs, recipe.input_size >> len(recipe.backbone.blocks) + 1
        self.head = (
            Regression(channels, KEYPOINTS * 2) if recipe.head == "fc" else Votes(channels, cells)
        )
        self.classifier = nn.Linear(
            channels, len(Seen) + recipe.notices_cover + recipe.places_backs
        )

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """(n, 3, 128, 128) in [0, 1] -> keypoints (n, 42, 2); logits of `Seen` and of cover."""
        features = self.trunk(self.scale(crops))
        with torch.autocast(crops.device.type, enabled=False):
            features = features.float()
            return self.head(features), self.classifier(features.mean(dim=(2, 3)))
