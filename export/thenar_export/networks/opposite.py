"""Descriptors of what a person's two hands have in common."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from thenar.geometry.regions import DIGIT_SIZE, DIGITS, PALM_SIZE
from thenar.matching.opposite import CELLS_ACROSS
from thenar_export.networks.resnet import ResNet
from thenar_export.pixels import blur, gaussian, grey
from thenar_export.recipe import OppositeSettings

NUISANCES = 24
_SIZE = 96  # pixels a side, of the palm that the trunk sees
_TRUNK_CELLS = 12  # a side, in the trunk's output
_CELL_VALUES = 48
_ANGLES = 6  # of wrinkles; each takes one of a cell's values
# Beside the creases' weight of one.
_GRAIN_WEIGHT = 0.58
_DIGIT_WEIGHT = 0.5
# This much of a feature's mean over the palm belongs to the camera.
_CAMERA_SHARE = 0.5


class Creases(nn.Module):
    """The palm's major creases, the grain of its wrinkles, and where the digits' creases lie.

    It sees only grey detail, divided by its local contrast, since one sitting's light and a
    person's skin colour are no evidence.
    """

    shrink: Tensor
    pool: Tensor
    waves: Tensor
    bands: Tensor
    mean: Tensor
    projection: Tensor
    nuisances: Tensor
    grain_mean: Tensor
    profile_mean: Tensor

    def __init__(self, recipe: OppositeSettings) -> None:
        super().__init__()
        self.trunk = ResNet(recipe.backbone, inputs=1)
        width, kept, cells = self.trunk.outputs, _CELL_VALUES - _ANGLES, (CELLS_ACROSS,) * 2
        length = DIGIT_SIZE[0]
        fixed = {
            "shrink": _resampler(PALM_SIZE[0], _SIZE, 0.55),
            "pool": _resampler(_TRUNK_CELLS, CELLS_ACROSS, 0.95),
            "waves": _waves(),
            "bands": (_resampler(length, _CELL_VALUES, 3) - _resampler(length, _CELL_VALUES, 8)).T,
        }
        fitted = {
            "mean": (1, width, *cells),
            "projection": (kept, width, 1, 1),
            "nuisances": (NUISANCES, kept, *cells),
            "grain_mean": (1, _ANGLES, *cells),
            "profile_mean": (len(DIGITS), _CELL_VALUES),
        }
        for name, value in fixed.items():
            self.register_buffer(name, value, persistent=False)
        for name, shape in fitted.items():
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, palms: Tensor, digits: Tensor) -> Tensor:
        """The aligner's regions -> the palm's cells, row by row, then one cell for each digit."""
        creases = self.projected(self.coarse(palms))
        basis = self.nuisances.flatten(1)
        creases = creases - (creases.flatten(1) @ basis.T @ basis).view_as(creases)
        palm = torch.cat(
            [_unit(creases), _GRAIN_WEIGHT * _unit(self.grain(palms) - self.grain_mean)], 1
        )
        profiles = _DIGIT_WEIGHT * _unit(self.profiles(digits) - self.profile_mean)
        return torch.cat([palm.flatten(2).mT, profiles], dim=1).flatten(1)

    def coarse(self, palms: Tensor) -> Tensor:
        levels = self.shrink @ _levels(palms) @ self.shrink.T
        detail = levels - blur(levels, 4.5)
        maps = self.trunk((detail / (blur(detail * detail, 7.5) + 1e-5).sqrt()).clamp(-3, 3))
        return (self.pool @ maps @ self.pool.T + 1e-3).sqrt()

    def centred(self, coarse: Tensor) -> Tensor:
        offsets = coarse - self.mean
        return offsets - _CAMERA_SHARE * offsets.mean(dim=(2, 3), keepdim=True)

    def projected(self, coarse: Tensor) -> Tensor:
        return F.conv2d(self.centred(coarse), self.projection)

    def grain(self, palms: Tensor) -> Tensor:
        """In each cell, which directions have more fine wrinkles than the others."""
        answers = F.conv2d(_levels(palms), self.waves[:, None], stride=2)
        energy = F.adaptive_avg_pool2d(F.pad(answers.abs(), [2] * 4), CELLS_ACROSS)
        energy = (energy[:, :_ANGLES] + energy[:, _ANGLES:] + 1e-4).log()
        return energy - energy.mean(dim=1, keepdim=True)

    def profiles(self, digits: Tensor) -> Tensor:
        middles = _levels(digits.flatten(0, 1))[..., 6:-6].mean(dim=-1)
        bands = middles.reshape(-1, len(DIGITS), DIGIT_SIZE[0]) @ self.bands
        return bands / ((bands * bands).mean(dim=-1, keepdim=True) + 1e-6).sqrt()


class KumarWang(nn.Module):
    """The left-to-right paper's CNN, up to its first dense layer. Its stage adds the second."""

    WIDTH = 256

    def __init__(self, recipe: OppositeSettings) -> None:
        super().__init__()
        widths = [1, *(recipe.backbone.width << n for n in range(3))]
        self.units = nn.Sequential(
            *(
                nn.Sequential(
                    nn.Conv2d(widths[n], widths[n + 1], side, stride, pad),
                    nn.MaxPool2d(2),
                    nn.ReLU(),
                )
                for n, (side, stride, pad) in enumerate([(6, 2, 2), (5, 1, 2), (3, 1, 1)])
            )
        )
        self.dense = nn.Conv2d(widths[-1], self.WIDTH, PALM_SIZE[0] // 16)

    def forward(self, palms: Tensor, digits: Tensor) -> Tensor:
        palms = grey(palms)
        detail = _unit(palms - palms.mean(dim=(2, 3), keepdim=True)) * PALM_SIZE[0]
        return self.dense(self.units(detail)).flatten(1)


def _levels(pictures: Tensor) -> Tensor:
    return (grey(pictures) + 0.02).log()


def _unit(values: Tensor) -> Tensor:
    return (
        values / ((values * values).sum(dim=[*range(1, values.ndim)], keepdim=True) + 1e-8).sqrt()
    )


def _resampler(source: int, target: int, sigma: float) -> Tensor:
    places = (torch.arange(target) + 0.5) * source / target - 0.5
    return gaussian(places[:, None] - torch.arange(source), sigma)


def _waves() -> Tensor:
    """Even, then odd, Gabor filters with a period of four pixels.

    With three axes, so that a bundle keeps them in FP32 and they still sum to zero.
    """
    line = torch.arange(-4.0, 5)
    angles = torch.arange(_ANGLES).view(-1, 1, 1) * math.pi / _ANGLES
    phase = (line * angles.cos() + line[:, None] * angles.sin()) * math.pi / 2
    envelope = gaussian(line, 2.0) * gaussian(line, 2.0)[:, None]
    waves = torch.cat([phase.cos(), phase.sin()]) * envelope
    return waves - envelope * waves.sum(dim=(1, 2), keepdim=True)
