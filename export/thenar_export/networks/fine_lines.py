"""The fine creases of a region, at every second pixel."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from thenar.template.detail import CHANNELS
from thenar_export.networks.heads import convolve_grey
from thenar_export.pixels import blur, gaussian

_PALM_DEGREES = tuple(22.5 * n for n in range(8))
# Lines along a digit are mostly its edges, which tell the pose and not the person.
_DIGIT_DEGREES = (-40.0, -13.0, 13.0, 40.0)
_WAVELENGTHS_PIXELS = (5.0, 8.5)
_SIGMA_ACROSS_WAVELENGTHS = 0.29
_SIGMA_ALONG_PIXELS = 4.5
_SPAN_PIXELS = 18
_CONTRAST_SIGMA_CELLS = 3.0
_MEAN_SIGMA_CELLS = 2.0
DARKEST_LEVEL = 0.02
_LEAST_CONTRAST = 1e-3
# A spot answers at every angle, and a crease at one.
_SPOT_SHARE = 0.75

SCALES = len(_WAVELENGTHS_PIXELS)


class FineLines(nn.Module):
    """How dark a line runs through each cell, in each of four directions.

    The filters start as even Gabor functions at two wavelengths. Each answer is divided by the
    contrast around it, so that faint creases in flat light count as deep ones do.
    """

    def __init__(self, *, digits: bool) -> None:
        super().__init__()
        self.digits = digits
        filters = _gabor_filters(_DIGIT_DEGREES if digits else _PALM_DEGREES)
        if not digits:
            filters = filters - _SPOT_SHARE * filters.mean(dim=1, keepdim=True)
        self.filters = nn.Parameter(filters.flatten(0, 1))
        self.log_weights = nn.Parameter(torch.zeros(SCALES))

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Describes grey pictures of (n, 1, rows, columns), in [0, 1].

        Returns:
            The map, (n, CHANNELS, rows / 2, columns / 2), and the contrast at each wavelength,
            (n, SCALES, rows / 2, columns / 2). A digit's have half as many columns again.
        """
        margin = [_SPAN_PIXELS // 2 - 1] * 4
        levels = F.pad((pictures + DARKEST_LEVEL).log(), margin, mode="replicate")
        # A filter that sums to zero ignores the brightness, however it is trained.
        filters = self.filters - self.filters.mean(dim=(2, 3), keepdim=True)
        answers = convolve_grey(levels, filters, 2).contiguous()
        rows, columns = answers.shape[2:]
        angles = len(filters) // SCALES
        # Sums are matrix products, which ONNX Runtime does far faster.
        answers = answers.reshape(-1, SCALES, angles, rows * columns)
        energy = _means(angles, 1, pictures.device) @ (answers * answers)
        energy = blur(energy.reshape(-1, SCALES, rows, columns), _CONTRAST_SIGMA_CELLS)
        contrast = (energy + _LEAST_CONTRAST**2).sqrt()
        # Only dark lines count, and their root keeps the major ones from drowning the rest.
        lines = (answers / contrast.flatten(2)[:, :, None]).clamp(min=0.01).sqrt()
        to_channels = _means(angles, CHANNELS, pictures.device) * (angles // CHANNELS)
        weights = (to_channels[:, None] * self.log_weights.exp()[:, None]).flatten(1)
        lines = (weights @ lines.flatten(1, 2)).unflatten(2, (rows, columns))
        if not self.digits:
            return lines - blur(lines, _MEAN_SIGMA_CELLS), contrast
        halving, line = (
            _means(columns, columns // 2, pictures.device).T,
            torch.arange(rows, device=lines.device),
        )
        lines = lines @ halving
        means = gaussian(line[:, None] - line, _MEAN_SIGMA_CELLS) @ lines
        return lines - means, contrast @ halving


def _means(values: int, groups: int, device: torch.device) -> Tensor:
    """(groups, values): averages each run of neighbouring values."""
    size = values // groups
    group_of = torch.arange(values, device=device) // size
    return (group_of == torch.arange(groups, device=device)[:, None]) / size


def _gabor_filters(degrees: tuple[float, ...]) -> Tensor:
    """(wavelengths, angles, 1, span, span). Each answers to a dark line, and sums to zero."""
    line = torch.arange(_SPAN_PIXELS) - (_SPAN_PIXELS - 1) / 2
    angles = torch.tensor(degrees).deg2rad().view(-1, 1, 1, 1)
    wavelengths = torch.tensor(_WAVELENGTHS_PIXELS).view(-1, 1, 1, 1, 1)
    across = (line[:, None] * angles.cos() + line * angles.sin()) / wavelengths
    along = line * angles.cos() - line[:, None] * angles.sin()
    spread = (across / _SIGMA_ACROSS_WAVELENGTHS) ** 2 + (along / _SIGMA_ALONG_PIXELS) ** 2
    envelope = (-spread / 2).exp()
    filters = envelope * torch.cos(2 * math.pi * across)
    filters -= envelope * filters.sum((3, 4), keepdim=True) / envelope.sum((3, 4), keepdim=True)
    return -F.normalize(filters.flatten(2), dim=2).view_as(filters)
