"""Two trunks (palm; all digits) and three embedding modules (palm; fingers; thumb)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from thenar.geometry.regions import DIGIT_SIZE, DIGITS, PALM_SIZE
from thenar_export.networks.heads import TRUNK_STRIDE, Baseline, Lines, em_conv, em_fc
from thenar_export.networks.resnet import ImageNetScale, ResNet
from thenar_export.recipe import EmbedderSettings, TrainingError


class Described(NamedTuple):
    """The palm or the five digits. Each is (n, regions, channels, rows, columns)."""

    features: Tensor
    skin: Tensor
    """The logit that a cell shows the palm side's skin; one channel, at the trunk's stride."""
    baseline: Tensor
    """One channel, at the trunk's stride, or a single cell if the features are."""


class Embedding(NamedTuple):
    palm: Described
    digits: Described


class LocalContrast(nn.Module):
    """Removes brightness and contrast, which belong to the light and not to the hand."""

    CELL = 16

    def forward(self, pictures: Tensor) -> Tensor:
        # Pooling and bilinear enlarging as matrix products, which ONNX Runtime does far faster.
        (pool_rows, spread_rows), (pool_columns, spread_columns) = (
            self._matrices(length, pictures.device) for length in pictures.shape[2:]
        )

        def pooled(values: Tensor) -> Tensor:
            return pool_rows @ values @ pool_columns.T

        def spread(cells: Tensor) -> Tensor:
            return spread_rows @ (cells @ spread_columns.T)

        with torch.autocast(pictures.device.type, enabled=False):
            detail = pictures - spread(level := pooled(pictures))
            return (detail / spread(pooled(detail.abs()) + 0.015 * level + 0.002)).clamp(-4, 4)

    def _matrices(self, length: int, device: torch.device) -> tuple[Tensor, Tensor]:
        cells = torch.arange(length // self.CELL, device=device)
        places = (torch.arange(length, device=device)[:, None] + 0.5) / self.CELL - 0.5
        pool = ((places - cells).abs() < 0.5).T / self.CELL
        return pool, (1 - (places.clamp(0, len(cells) - 1) - cells).abs()).clamp(min=0)


class Embedder(nn.Module):
    def __init__(self, recipe: EmbedderSettings) -> None:
        super().__init__()
        self.reads_pixels = recipe.module == "lines"
        if len(recipe.backbone.blocks) != 2:
            raise TrainingError("the embedder's backbone needs two stages of blocks")
        if self.reads_pixels and not recipe.grey:
            raise TrainingError('embedder.module = "lines" needs embedder.grey = true')
        self.scale = LocalContrast() if recipe.grey else ImageNetScale()
        self.palm_trunk = ResNet(recipe.backbone, 1 if recipe.grey else 3)
        self.digit_trunk = ResNet(recipe.backbone, 1 if recipe.grey else 3)
        width = self.palm_trunk.outputs
        self.palm_head, self.finger_head, self.thumb_head = (
            _head(recipe, width, size) for size in (PALM_SIZE, DIGIT_SIZE, DIGIT_SIZE)
        )
        self.palm_skin, self.digit_skin = nn.Conv2d(width, 1, 1), nn.Conv2d(width, 1, 1)
        for skin in (self.palm_skin, self.digit_skin):
            nn.init.constant_(skin.get_parameter("bias"), 2)  # Most cells are skin.
        self.palm_baseline = self._baseline(self.palm_head, width, 1, PALM_SIZE)
        self.digit_baseline = self._baseline(self.finger_head, width, len(DIGITS), DIGIT_SIZE)

    def forward(self, palms: Tensor, digits: Tensor) -> Embedding:
        """The aligner's regions, in [0, 1]."""
        palm_map = self.palm_trunk(self.scale(palms))
        digit_maps = self.digit_trunk(self.scale(digits.flatten(0, 1)))
        if not self.reads_pixels:
            palms, digits = palm_map, digit_maps.unflatten(0, (-1, len(DIGITS)))
        palm = self.palm_head(palms)[:, None]
        fingers = self.finger_head(digits[:, :-1].flatten(0, 1)).unflatten(0, (-1, len(DIGITS) - 1))
        rest = torch.cat([fingers, self.thumb_head(digits[:, -1])[:, None]], dim=1)
        digit_skin = self.digit_skin(digit_maps).unflatten(0, (-1, len(DIGITS)))
        return Embedding(
            Described(palm, self.palm_skin(palm_map)[:, None], self.palm_baseline(palm)),
            Described(rest, digit_skin, self.digit_baseline(rest)),
        )

    def _baseline(
        self, head: nn.Module, width: int, regions: int, size: tuple[int, int]
    ) -> Baseline:
        trunk_map = torch.zeros(2, width, size[0] // TRUNK_STRIDE, size[1] // TRUNK_STRIDE)
        blank = torch.zeros(2, 1, *size) if self.reads_pixels else trunk_map
        _, channels, rows, columns = head.eval()(blank).shape
        head.train()
        return Baseline(regions, channels, (rows, columns), max(rows // trunk_map.shape[2], 1))


def _head(recipe: EmbedderSettings, width: int, size: tuple[int, int]) -> nn.Module:
    if recipe.module == "conv":
        return em_conv(width, recipe.channels)
    if recipe.module == "fc":
        return em_fc(width, size, 512 if size == PALM_SIZE else 128)
    if size == PALM_SIZE:
        return Lines([180 * n / recipe.channels for n in range(recipe.channels)], 12, weight=1.0)
    # Lines along a digit are mostly its edges, which tell the pose and not the person.
    return Lines(torch.linspace(-42, 42, recipe.channels // 2).tolist(), 10, weight=0.8)
