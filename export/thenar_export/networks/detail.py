"""A hand's fine creases, and what strangers and the same hand would score against them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from thenar.geometry.regions import DIGITS, SURFACES
from thenar.template.detail import (
    BASELINE_RANK,
    CHANNELS,
    COMPONENTS,
    DIGIT_SHAPE,
    PALM_SHAPE,
    TRAITS,
)
from thenar_export.networks.fine_lines import DARKEST_LEVEL, SCALES, FineLines
from thenar_export.pixels import blur

_LAGS_CELLS = (1, 2, 4)
_MASK_CELLS = 16
# Correlations at each lag and in both directions, two moments, each channel's energy, each scale's
# contrast and its unevenness, and two measures of likeness to the average hand.
_STATISTICS = 2 * len(_LAGS_CELLS) + 2 + CHANNELS + 2 * SCALES + 2
_HIDDEN = 32
_SHADING_SIGMA_CELLS = 2.0


class Texture(nn.Module):
    """A few numbers for how sharp, how noisy and how commonplace the palm or the digits are."""

    average: Tensor
    average_energy: Tensor

    def __init__(self, shape: tuple[int, int, int, int]) -> None:
        super().__init__()
        regions, rows, columns, channels = shape
        # The average hand's map and its square, for each surface.
        for name in ("average", "average_energy"):
            self.register_buffer(
                name, torch.zeros(len(SURFACES), regions * channels * rows * columns)
            )

    def forward(self, maps: Tensor, contrast: Tensor, visible: Tensor, surface: Tensor) -> Tensor:
        """Maps, contrast and `visible` are (n, regions, channels, rows, columns) -> (n, values).

        The maps have a mean square of one where they are visible, and are zero elsewhere.
        """
        cells = _sums(visible) + 1

        def likeness(values: Tensor, averages: Tensor) -> Tensor:
            return (values.flatten(1) * (surface @ averages)).sum(dim=1, keepdim=True) / cells

        squares, levels = maps * maps, contrast.log()
        shown_levels = levels * visible
        level = _sums(shown_levels) / cells
        overall = [
            _lagged_products(maps.mT),
            _lagged_products(maps),
            *(_sums(squares * x).sum(dim=1, keepdim=True) for x in (maps, squares)),
        ]
        return torch.cat(
            [
                torch.cat(overall, dim=1) / (CHANNELS * cells),
                _sums(squares) / cells,
                level,
                (_sums(shown_levels * levels) / cells - level * level).clamp(min=1e-4).sqrt(),
                likeness(maps, self.average),
                likeness(squares, self.average_energy),
            ],
            dim=1,
        )


class Traits(nn.Module):
    """From one part's texture to the traits of the components that rest on that part."""

    centre: Tensor
    spread: Tensor

    def __init__(self, components: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(_STATISTICS))
        self.register_buffer("spread", torch.ones(_STATISTICS))
        self.hidden = nn.Linear(_STATISTICS + len(SURFACES), _HIDDEN)
        self.output = nn.Linear(_STATISTICS + len(SURFACES) + _HIDDEN, components * TRAITS)
        with torch.no_grad():
            self.output.weight.mul_(0.1)
            self.output.bias.view(components, TRAITS)[:, :BASELINE_RANK].abs_()

    def forward(self, texture: Tensor, surface: Tensor) -> Tensor:
        """(n, statistics) and (n, surfaces) -> (n, components, TRAITS)"""
        # Bounded, so that a photo unlike any in training gets no wild traits.
        texture = 4 * ((texture - self.centre) / (4 * self.spread)).tanh()
        inputs = torch.cat([texture, surface], dim=1)
        traits = self.output(torch.cat([inputs, self.hidden(inputs).tanh()], dim=1))
        return traits.unflatten(1, (-1, TRAITS))


class Detail(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.palm_lines, self.digit_lines = FineLines(digits=False), FineLines(digits=True)
        self.palm_texture, self.digit_texture = Texture(PALM_SHAPE), Texture(DIGIT_SHAPE)
        digit_components = sum(name.endswith("digits") for name in COMPONENTS)
        self.palm_traits = Traits(len(COMPONENTS) - digit_components)
        self.digit_traits = Traits(digit_components)

    def forward(
        self, palms: Tensor, digits: Tensor, visible: Tensor, surface: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Describes the aligner's regions.

        Args:
            palms: (n, 1, 128, 128), in [0, 1].
            digits: (n, 5, 1, 128, 32).
            visible: (n, cells): 1 for each 8-pixel cell that the photo shows; the palm's first.
            surface: (n, surfaces): 1 for the hand's own, and 0 for the other.

        Returns:
            The palm's and the digits' maps, each (n, regions, channels, rows, columns); the
            shading, (n, cells); and the traits, (n, components, TRAITS).
        """
        palm, digit = self.parts(palms, digits, visible)
        textures = self.palm_texture(*palm, surface), self.digit_texture(*digit, surface)
        return palm[0], digit[0], shading(palms, visible), self.traits(*textures, surface)

    def parts(
        self, palms: Tensor, digits: Tensor, visible: Tensor
    ) -> list[tuple[Tensor, Tensor, Tensor]]:
        """For the palm and for the digits: their maps, their contrast, and where they show."""
        palm_cells = _MASK_CELLS**2
        palm_mask = visible[:, :palm_cells].unflatten(1, (1, _MASK_CELLS, -1))
        digit_masks = visible[:, palm_cells:].unflatten(1, (len(DIGITS), _MASK_CELLS, -1))
        return [
            _masked(self.palm_lines, palms[:, None], palm_mask),
            _masked(self.digit_lines, digits, digit_masks),
        ]

    def traits(self, palm_texture: Tensor, digit_texture: Tensor, surface: Tensor) -> Tensor:
        parts = self.palm_traits(palm_texture, surface), self.digit_traits(digit_texture, surface)
        return torch.cat(parts, dim=1)


def shading(palms: Tensor, visible: Tensor) -> Tensor:
    """The light and shade on each visible cell of the palm: (n, cells)."""
    levels = F.avg_pool2d((palms + DARKEST_LEVEL).log(), palms.shape[-1] // _MASK_CELLS)
    shown = visible[:, : _MASK_CELLS**2].view_as(levels)
    around = blur(levels * shown, _SHADING_SIGMA_CELLS) / (blur(shown, _SHADING_SIGMA_CELLS) + 1e-4)
    return ((levels - around) * shown).flatten(1)


def _masked(lines: FineLines, regions: Tensor, masks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    maps, contrast = (x.unflatten(0, (-1, regions.shape[1])) for x in lines(regions.flatten(0, 1)))
    visible = F.interpolate(masks, tuple(maps.shape[-2:]))[:, :, None]
    maps = maps * visible
    mean_square = _sums(maps * maps).sum(dim=1, keepdim=True) / (CHANNELS * _sums(visible) + 1)
    return maps * (mean_square + 1e-4).rsqrt()[..., None, None, None], contrast, visible


def _sums(values: Tensor) -> Tensor:
    """(n, regions, channels, rows, columns) -> (n, channels). One axis at a time is far faster."""
    return values.flatten(3).sum(dim=3).sum(dim=1)


def _lagged_products(maps: Tensor) -> Tensor:
    """(n, lags): over all of a hand's values, the sum of each times the one so many columns on."""
    rows = maps.flatten(1, 3)
    line = torch.arange(maps.shape[-1], device=maps.device)
    diagonals = torch.stack([(line[:, None] - line == lag).flatten() for lag in _LAGS_CELLS], 1)
    return (rows.mT @ rows).flatten(1) @ diagonals.to(maps.dtype)
