"""Thin, wavering, tapered curves: what creases, wrinkles and veins are drawn with."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar_export.generator import Generator
from thenar_export.pixels import blur, heading, quarter_turn

_STEPS = 128


def ink(curves: Tensor, depth: Tensor, width: float, size: int, rng: Generator) -> Tensor:
    """Draw cubic Bezier curves (hands, curves, 4, 2), each peaking at about its depth."""
    hands, count = curves.shape[:2]
    t = torch.linspace(0, 1, _STEPS, device=curves.device)[:, None]
    basis = torch.cat([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3], dim=1)
    wander = F.interpolate(rng.normal(1, hands, count * 3, 12), _STEPS, mode="linear")
    wander = wander.view(hands, count, 3, _STEPS).mT
    length = (curves[:, :, 3] - curves[:, :, 0]).norm(dim=-1)[..., None]
    points = basis @ curves + 0.008 * length[..., None] * wander[..., :2]
    taper = (4 * t * (1 - t)).sqrt()[:, 0] * (1 + 0.25 * wander[..., 2]).clamp(min=0)
    sigma = max(width * size / 2, 0.5)
    amount = depth[..., None] * taper * length * size / 2 / _STEPS * sigma * math.sqrt(2 * math.pi)

    spots = ((points + 1) * size / 2 - 0.5).flatten(1, 2).clamp(0, size - 1.001)
    (column, row), (right, down) = spots.long().unbind(-1), spots.frac().unbind(-1)
    canvas = curves.new_zeros(hands, size * size)
    for dy, share_y in enumerate((1 - down, down)):
        for dx, share_x in enumerate((1 - right, right)):
            spot = (row + dy) * size + column + dx
            canvas.scatter_add_(1, spot, amount.flatten(1) * share_x * share_y)
    return blur(canvas.view(hands, 1, size, size), sigma)


def arcs(middles: Tensor, halves: Tensor, bend: Tensor) -> Tensor:
    """Curves from `middles - halves` to `middles + halves`, bowed sideways."""
    bow = quarter_turn(halves) * bend[..., None]
    offsets = [-halves, bow - halves / 3, bow + halves / 3, halves]
    return torch.stack([middles + offset for offset in offsets], dim=-2)


def scattered(middles: Tensor, angles: Tensor, longest: float, rng: Generator) -> Tensor:
    """Arcs of random length and bend."""
    lengths = rng.uniform(0.2 * longest, longest, *angles.shape, 1)
    return arcs(middles, heading(angles) * lengths / 2, rng.normal(0.15, *angles.shape))
