"""Regresses the 42 keypoints in a crop, and says what the crop shows."""

import torch
from torch import Tensor, nn

from thenar.geometry.regions import KEYPOINTS
from thenar.model.outputs import Seen
from thenar_export.networks.resnet import ImageNetScale, ResNet
from thenar_export.pixels import lattice
from thenar_export.recipe import LocalizerSettings

_VOTE_SCALE = 0.1  # half-widths of the crop for each unit of a cell's offset


class Regression(nn.Linear):
    """The paper's head: 84 numbers from the pooled features."""

    def forward(self, features: Tensor) -> Tensor:
        """(n, channels, cells, cells) -> (n, 42, 2)."""
        return super().forward(features.mean(dim=(2, 3))).unflatten(1, (KEYPOINTS, 2))


class Votes(nn.Conv2d):
    """Every cell says where each keypoint lies, and how sure it is. Moves with the picture."""

    centres: Tensor

    def __init__(self, channels: int, cells: int) -> None:
        super().__init__(channels, KEYPOINTS * 3, 1)
        self.register_buffer("centres", lattice(cells, torch.device("cpu")).flatten(0, 1).T, False)

    def forward(self, features: Tensor) -> Tensor:
        """(n, channels, cells, cells) -> (n, 42, 2)."""
        votes = super().forward(features).flatten(2).unflatten(1, (KEYPOINTS, 3))
        sureness, offsets = votes[:, :, :1], votes[:, :, 1:]
        places = self.centres + _VOTE_SCALE * offsets
        return (sureness.softmax(dim=-1) * places).sum(dim=-1)


class Localizer(nn.Module):
    """One trunk, with a head for the keypoints and another for what the crop shows."""

    def __init__(self, recipe: LocalizerSettings) -> None:
        super().__init__()
        self.scale = ImageNetScale()
        self.trunk = ResNet(recipe.backbone)
        stride = 2 ** (len(recipe.backbone.blocks) + 1)
        channels, cells = self.trunk.outputs, recipe.input_size // stride
        self.head = (
            Regression(channels, KEYPOINTS * 2) if recipe.head == "fc" else Votes(channels, cells)
        )
        self.classifier = nn.Linear(
            channels, len(Seen) + recipe.notices_cover + recipe.places_backs
        )

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """(n, 3, size, size) in [0, 1] -> keypoints (n, 42, 2), and the logits of a `Verdict`."""
        features = self.trunk(self.scale(crops))
        with torch.autocast(crops.device.type, enabled=False):
            features = features.float()
            return self.head(features), self.classifier(features.mean(dim=(2, 3)))
