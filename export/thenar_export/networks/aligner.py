"""The six differentiable thin-plate-spline samplers. Nothing here is learned."""

import torch
from torch import Tensor, nn

from thenar.geometry.regions import DIGIT_SIZE, DIGITS, PALM_SIZE, REGIONS, spline_weights
from thenar_export.pixels import sample


class Aligner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        for region in REGIONS:
            self.register_buffer(region.name, torch.tensor(spline_weights(region).T), False)

    def forward(self, crops: Tensor, keypoints: Tensor) -> tuple[Tensor, Tensor]:
        """(n, c, s, s) and (n, 42, 2) -> palms (n, c, 128, 128) and digits (n, 5, c, 128, 32)."""
        with torch.autocast(crops.device.type, enabled=False):
            palm, *digits = (
                keypoints[:, region.points].mT @ getattr(self, region.name) for region in REGIONS
            )
            palms = sample(crops, palm.mT.unflatten(1, PALM_SIZE), "zeros")
            stacked = torch.cat(digits, dim=2).mT.unflatten(1, (-1, DIGIT_SIZE[1]))
            strips = sample(crops, stacked, "zeros")
        return palms, strips.unflatten(2, (len(DIGITS), DIGIT_SIZE[0])).transpose(1, 2)
