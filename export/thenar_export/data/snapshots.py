"""Aligned skin as another day's snapshot would show it, for data with one photo of each hand.

Two copies of a photo share their shading, and two real photos do not. So a view keeps the creases
of its own hand, and takes its shading and its passing folds from other hands.
"""

import torch
from torch import Tensor

from thenar_export.data.camera import photograph
from thenar_export.generator import Generator
from thenar_export.pixels import blur, lattice, quarter_turn, sample

_DARKEST_LEVEL = 0.02
_SHADING_SIGMA_PIXELS = 4.0


def under_other_light(pictures: Tensor, rng: Generator) -> Tensor:
    """(n, 1, rows, columns) in [0, 1], in and out."""
    count, _, rows, columns = pictures.shape

    def each(low: float, high: float) -> Tensor:
        """One number for each picture. A range that starts below zero gives zero for some."""
        return rng.uniform(low, high, count, 1, 1, 1).clamp(min=0)

    def field(pixels_a_bump: int) -> Tensor:
        size = max(rows, columns)
        return rng.field(count, 1, size // pixels_a_bump + 2, size, size)[..., :rows, :columns]

    def raking(relief: Tensor, strength: Tensor) -> Tensor:
        return _raking(relief, strength, rng)

    def of_another(layer: Tensor) -> Tensor:
        other = layer.roll(rng.host.randrange(1, count), dims=0)
        return other.flip(rng.host.choice([(2,), (3,), (2, 3)]))

    levels = (pictures + _DARKEST_LEVEL).log()
    shading = blur(levels, _SHADING_SIGMA_PIXELS)
    creases = (levels - shading).clamp(-0.5, 0.3)
    shading = shading - shading.mean(dim=(2, 3), keepdim=True)

    # Flat light hides fine wrinkles first, and flexing deepens creases in patches.
    depth = blur(creases.square(), 1.5).sqrt()
    major = (depth / depth.mean(dim=(2, 3), keepdim=True) / 2).clamp(max=1.3)
    strength = (each(0, 1.3) - 1.1 + 0.35 * field(20)).exp()
    own = creases * strength * torch.lerp(torch.ones_like(major), major, each(-0.6, 0.9))
    own = own + raking(blur(own, each(0, 1.5)), each(-1, 2.2))

    folds = blur(of_another(creases), each(0, 2.5)) * (field(28) - 0.2).clamp(0, 1)
    folds = (folds + raking(folds, each(0, 3))) * each(-0.5, 1.1)
    shading = shading * each(-0.2, 0.7) + of_another(shading) * each(0, 1.2)
    shading = shading + raking(shading, each(-2, 5)) + field(10) * each(-0.01, 0.03)
    shadow = (field(40) * each(1, 5.5).square() - 2).sigmoid() * each(-0.9, 0.6)
    grain = rng.normal(1, count, 1, rows, columns)
    sigma = each(0.5, 2.2)
    mottle = blur(grain, sigma) * sigma * each(-0.02, 0.06)
    gloss = (field(24) - 0.5).clamp(0, 1) * each(-1, 0.6)
    highlights = gloss * (0.4 + 0.5 * blur(grain.flip(2), 0.7) + raking(creases, each(0, 4)))
    exposure = -0.3 - each(0, 1.05).square()
    return (exposure + own + folds + shading - shadow + mottle + highlights).exp().clamp(0, 1)


def with_other_edges(digits: Tensor, rng: Generator) -> Tensor:
    """What lies beside a digit changes with every pose. (n, 1, rows, columns), in and out."""
    count, _, rows, columns = digits.shape
    places = torch.arange(columns, device=rng.device)
    for distance in (places, places.flip(0)):
        edge = rng.normal(3, count, 1, 1, 1) + 2 * rng.field(count, 1, 3, rows, rows)[..., :1]
        beside = ((edge - 1 - distance) / rng.uniform(0.3, 3, count, 1, 1, 1)).sigmoid()
        level = digits.mean(dim=(2, 3), keepdim=True) * rng.normal(0.6, count, 1, 1, 1).exp()
        digits = torch.lerp(digits, level.clamp(max=1), beside)
    return digits


def through_other_camera(pictures: Tensor, smallest: float, rng: Generator) -> Tensor:
    """Square pictures, the last with `smallest` of their pixels a side and the first with all.

    The camera is turned, so that its JPEG blocks do not line up with the hand.
    """
    count, size = len(pictures), pictures.shape[-1]
    grid = lattice(size, rng.device)
    angles = rng.normal(0.2, count, 1, 1, 1)
    turned = sample(pictures, grid * angles.cos() + quarter_turn(grid) * angles.sin(), "reflection")
    # Dim rooms give coarse noise, which phones then smooth into blotches.
    level = turned.mean(dim=(2, 3), keepdim=True)
    noise = blur(rng.normal(1, *turned.shape), rng.uniform(0, 1, count))
    turned = turned + noise * level * rng.uniform(-0.07, 0.07, count, 1, 1, 1).clamp(min=0)
    taken = photograph(turned, smallest, rng)
    return sample(taken, grid * angles.cos() - quarter_turn(grid) * angles.sin(), "reflection")


def with_other_creases(pictures: Tensor, rng: Generator) -> Tensor:
    """Whole hands under flatter or more raking light, with their own shading and background."""
    count = len(pictures)
    levels = (pictures + _DARKEST_LEVEL).log()
    creases = (levels - blur(levels, _SHADING_SIGMA_PIXELS)).clamp(-0.3, 0.3)
    strength = rng.uniform(0.2, 1.2, count, 1, 1, 1)
    lamp = rng.uniform(-1.5, 2, count, 1, 1, 1).clamp(min=0)
    change = (strength - 1) * creases + strength * _raking(blur(creases, 1.0), lamp, rng)
    exposure = rng.uniform(-1.1, 0.4, count, 1, 1, 1).clamp(max=0)
    return ((levels + change + exposure).exp() - _DARKEST_LEVEL).clamp(0, 1)


def _raking(relief: Tensor, strength: Tensor, rng: Generator) -> Tensor:
    """Light from one side makes a groove dark on one wall and bright on the other."""
    down, across = torch.gradient(relief, dim=(2, 3))
    lamp = rng.normal(1, 2, len(relief), 1, 1, 1) * strength
    return down * lamp[0] + across * lamp[1]
