"""How skin differs between two photos of one hand, for data with a single photo of each."""

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar_export.drawing.strokes import ink, scattered
from thenar_export.generator import Generator
from thenar_export.pixels import blur, grey, resize


def flex(hands: Tensor, rng: Generator) -> Tensor:
    """Creases fade or deepen and catch the light differently; passing folds come and go."""
    count, size = len(hands), hands.shape[-1]
    colour = hands[:, :-1]
    level = (grey(colour) + 0.02).log()
    lines = (level - resize(blur(F.avg_pool2d(level, 4), size / 360), size)).clamp(-0.3, 0.3)

    def each(low: float, high: float) -> Tensor:
        return rng.uniform(low, high, count, 1, 1, 1)

    strength = each(-0.45, 0.15) + 0.25 * rng.field(count, 1, 8, size, size)
    slopes = torch.gradient(lines, dim=(2, 3))
    relit = sum(slope * rng.normal(size / 400, count, 1, 1, 1) for slope in slopes)
    angles = rng.normal(1.5, count, 1) * rng.chance(0.5, count, 1) + rng.normal(0.4, count, 14)
    spots = rng.normal(0.22, count, 14, 2)
    spots[..., 1] += 0.3
    depth = rng.uniform(0, 1, count, 14) ** 2 * rng.uniform(-0.05, 0.18, count, 1).clamp(min=0)
    folds = resize(ink(scattered(spots, angles, 0.45, rng), depth, 0.006, size // 2, rng), size)
    shading = rng.field(count, 1, 18, size, size) * each(0, 0.05)
    change = lines * strength.clamp(min=-0.9) + relit - folds + shading
    return torch.cat([colour * change.exp(), hands[:, -1:]], dim=1)
