"""What turns a trunk's map, or a region's pixels, into features and notes about them."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

TRUNK_STRIDE = 8


def em_conv(inputs: int, channels: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, channels, 1), nn.Tanh(), nn.BatchNorm2d(channels))


def em_fc(inputs: int, size: tuple[int, int], outputs: int) -> nn.Module:
    """A dense layer, written as a convolution over the whole map so that it gives one cell."""
    whole = (size[0] // TRUNK_STRIDE, size[1] // TRUNK_STRIDE)
    return nn.Sequential(nn.Conv2d(inputs, outputs, whole), nn.BatchNorm2d(outputs))


class Lines(nn.Module):
    """Every fourth pixel: is the skin darker or lighter along a line at each of several angles?

    The filters start as even Gabor functions. They answer to creases, and not to the shading that
    changes with every pose.
    """

    STRIDE, SPAN = 4, 24

    def __init__(self, degrees: list[float], wavelength: float, weight: float) -> None:
        super().__init__()
        line = torch.arange(self.SPAN) - (self.SPAN - 1) / 2
        y, x = line[:, None], line
        angles = torch.tensor(degrees).deg2rad().view(-1, 1, 1, 1)
        across, along = y * angles.cos() + x * angles.sin(), x * angles.cos() - y * angles.sin()
        envelope = (-(across**2 + (along / 2) ** 2) / (2 * (0.29 * wavelength) ** 2)).exp()
        filters = envelope * torch.cos(2 * math.pi * across / wavelength)
        filters -= envelope * filters.sum((2, 3), keepdim=True) / envelope.sum((2, 3), keepdim=True)
        self.filters = nn.Parameter(F.normalize(filters.flatten(1)).view_as(filters))
        self.weight = nn.Parameter(torch.tensor([weight]))

    def forward(self, pictures: Tensor) -> Tensor:
        with torch.autocast(pictures.device.type, enabled=False):
            margin = [(self.SPAN - self.STRIDE) // 2] * 4
            levels = F.pad((pictures + 0.02).log(), margin, mode="replicate")
            # A filter that sums to zero ignores the brightness, however it is trained.
            filters = self.filters - self.filters.mean(dim=(1, 2, 3), keepdim=True)
            answers = convolve_grey(levels, filters, self.STRIDE)
            strength = ((answers * answers).mean(dim=1, keepdim=True) + 1e-5).sqrt()
            return (answers * (4 / strength)).tanh() * self.weight


def convolve_grey(levels: Tensor, filters: Tensor, stride: int) -> Tensor:
    """A CPU works out 16 filters in the time of one, so spare ones do the next rows."""
    drops = range(0, stride * max(16 // len(filters), 1), stride)
    if len(drops) == 1:
        return F.conv2d(levels, filters, stride=stride)
    banks = torch.cat([F.pad(filters, [0, 0, drop, drops[-1] - drop]) for drop in drops])
    answers = F.conv2d(levels, banks, stride=(drops.stop, stride))
    return answers.unflatten(1, (len(drops), -1)).movedim(1, 3).flatten(2, 3)


class Baseline(nn.Module):
    """Each cell's part in the score that strangers get against this map.

    Blurred or commonplace skin resembles everyone's. Taking this off puts all impostors near zero.
    """

    average: Tensor

    def __init__(self, regions: int, channels: int, size: tuple[int, int], stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.texture = nn.Sequential(
            nn.Conv2d(channels, 32, 3, stride, 1),
            nn.LeakyReLU(),
            nn.Conv2d(32, 16, 3, 1, 1),
            nn.LeakyReLU(),
            nn.Conv2d(16, 1, 1),
        )
        self.likeness = nn.Parameter(torch.full((regions, 1, 1, 1), 0.3))
        self.level = nn.Parameter(torch.zeros(regions, 1, 1, 1))
        self.register_buffer("average", torch.zeros(regions, channels, *size))

    def forward(self, maps: Tensor) -> Tensor:
        """(n, regions, channels, rows, columns) -> one channel, with `stride` times fewer cells."""
        maps = maps.detach().float()
        if self.training:
            self.average.lerp_(maps.mean(dim=0), 0.01)
        common = (maps * self.average).mean(dim=2, keepdim=True).flatten(0, 1)
        common = F.avg_pool2d(common, self.stride).unflatten(0, (-1, maps.shape[1]))
        texture = self.texture(maps.flatten(0, 1)).unflatten(0, (-1, maps.shape[1]))
        return 0.2 * texture + self.likeness * common + self.level
