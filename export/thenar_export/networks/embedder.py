"""Two trunks (palm; all digits) and three embedding modules (palm; fingers; thumb)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from thenar.geometry import DIGIT_SIZE, DIGITS, PALM_SIZE
from thenar_export.networks.resnet import ImageNetScale, ResNet
from thenar_export.recipe import EmbedderStage, TrainingError

STRIDE = 8


class Embedding(NamedTuple):
    palm: Tensor
    """(n, channels, rows, columns)"""
    digits: Tensor
    """(n, 5, channels, rows, columns)"""
    palm_skin: Tensor
    """(n, 1, rows, columns): the logit that a cell shows a palm's skin."""
    digit_skin: Tensor
    """(n, 5, 1, rows, columns)"""


class LocalContrast(nn.Module):
    """Removes brightness and contrast, which belong to the light and not to the hand."""

    def forward(self, pictures: Tensor) -> Tensor:
        def local_mean(values: Tensor) -> Tensor:
            return F.interpolate(F.avg_pool2d(values, 16), scale_factor=16.0, mode="bilinear")

        level = local_mean(pictures)
        detail = pictures - level
        return (detail / (local_mean(detail.abs()) + 0.015 * level + 0.002)).clamp(-4, 4)


def em_conv(inputs: int, channels: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, channels, 1), nn.Tanh(), nn.BatchNorm2d(channels))


def em_fc(inputs: int, size: tuple[int, int], outputs: int) -> nn.Module:
    """A dense layer, written as a convolution over the whole map so that it gives one cell."""
    whole = (size[0] // STRIDE, size[1] // STRIDE)
    return nn.Sequential(nn.Conv2d(inputs, outputs, whole), nn.BatchNorm2d(outputs))


class Embedder(nn.Module):
    def __init__(self, recipe: EmbedderStage) -> None:
        super().__init__()
        if len(recipe.backbone.blocks) != 2:
            raise TrainingError("the embedder's backbone needs two stages of blocks")
        self.scale = LocalContrast() if recipe.grey else ImageNetScale()
        self.palm_trunk = ResNet(recipe.backbone, 1 if recipe.grey else 3)
        self.digit_trunk = ResNet(recipe.backbone, 1 if recipe.grey else 3)
        width = self.palm_trunk.outputs
        self.palm_head, self.finger_head, self.thumb_head = (
            em_conv(width, recipe.channels)
            if recipe.module == "conv"
            else em_fc(width, size, dense)
            for size, dense in ((PALM_SIZE, 512), (DIGIT_SIZE, 128), (DIGIT_SIZE, 128))
        )
        self.palm_skin, self.digit_skin = nn.Conv2d(width, 1, 1), nn.Conv2d(width, 1, 1)

    def forward(self, palms: Tensor, digits: Tensor) -> Embedding:
        """The aligner's regions, in [0, 1]."""
        palm = self.palm_trunk(self.scale(palms))
        strips = self.digit_trunk(self.scale(digits.flatten(0, 1)))
        by_digit = strips.unflatten(0, (-1, len(DIGITS)))
        fingers = self.finger_head(by_digit[:, :-1].flatten(0, 1)).unflatten(
            0, (-1, len(DIGITS) - 1)
        )
        return Embedding(
            self.palm_head(palm),
            torch.cat([fingers, self.thumb_head(by_digit[:, -1])[:, None]], dim=1),
            self.palm_skin(palm),
            self.digit_skin(strips).unflatten(0, (-1, len(DIGITS))),
        )
