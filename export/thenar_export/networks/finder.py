"""Finds hands, and the frame around each, in a photo of any shape."""

import torch
from torch import Tensor, nn

from thenar.model.outputs import Found
from thenar_export.networks.resnet import ImageNetScale, ResNet
from thenar_export.recipe import StageSettings, TrainingError


class Finder(nn.Module):
    """Fully convolutional: each cell says whether a hand is near, and gives its frame."""

    def __init__(self, recipe: StageSettings) -> None:
        super().__init__()
        if len(recipe.backbone.blocks) != 3:
            raise TrainingError("the finder's backbone needs three stages of blocks")
        # Patches have no padding, so the batch norm after them can do the scaling.
        self.scale = nn.Identity() if recipe.backbone.patches else ImageNetScale()
        self.trunk = ResNet(recipe.backbone)
        self.head = nn.Conv2d(self.trunk.outputs, Found.CHANNELS, 1)

    def forward(self, photos: Tensor) -> Tensor:
        """(n, 3, rows, columns) in [0, 1] -> (n, Found.CHANNELS, rows / 16, columns / 16)."""
        features = self.trunk(self.scale(photos))
        with torch.autocast(photos.device.type, enabled=False):
            cells: Tensor = self.head(features.float())
        return cells
