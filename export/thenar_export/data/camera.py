"""What light, lens, sensor and JPEG do to a picture."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar_export.generator import Generator
from thenar_export.pixels import blur, grey, resize

_HAZE_LEVEL = 0.6  # the grey that flare pulls a picture towards
_RESOLUTIONS = 6  # in each batch
_MOST_NOISE = 0.022  # standard deviation, as a share of white


def relight(pictures: Tensor, rng: Generator) -> Tensor:
    """Uneven light, exposure, tone curve and colour cast, on (n, channels, size, size) in [0, 1].

    A range that starts below zero and is clamped there leaves that share of pictures alone.
    """
    count, channels, size = pictures.shape[:3]

    def each(low: float, high: float) -> Tensor:
        return rng.uniform(low, high, count, 1, 1, 1)

    uneven = rng.field(count, 1, 3, size, size) * each(-0.15, 0.35).clamp(min=0)
    shadow = (rng.field(count, 1, 4, size, size) * each(2, 10) - 3).sigmoid()
    exposure = rng.normal(0.17, count, 1, 1, 1) - each(-4, 1.2).clamp(min=0)
    cast = rng.normal(0.08, count, channels, 1, 1) * each(0, 2)
    shadow_depth = each(-1.5, 0.6).clamp(min=0)
    lit = pictures * (uneven + exposure - shadow * shadow_depth + cast).exp()
    saturation = each(0.4, 1.4) * rng.chance(0.85, count, 1, 1, 1)
    gamma = each(-0.45, 0.4).exp()
    lit = torch.lerp(grey(lit), lit, saturation).clamp(1e-4, 1) ** gamma
    haze = each(-0.8, 0.3).clamp(min=0)
    return lit + (_HAZE_LEVEL - lit) * haze


def photograph(pictures: Tensor, smallest: float, rng: Generator) -> Tensor:
    """Blur, noise, JPEG and fewer pixels: the last pictures keep only `smallest` of the size."""
    size, parts = pictures.shape[-1], pictures.chunk(_RESOLUTIONS)
    taken = []
    for number, part in enumerate(parts):
        count, harm = len(part), (number + rng.host.random()) / len(parts)
        part = resize(part, max(8 * round(size * smallest**harm / 8), 16))
        part = blur(part, rng.uniform(-0.6, 1, count).clamp(min=0))
        sharpening = rng.uniform(-2, 1, count, 1, 1, 1).clamp(min=0)
        part = part + sharpening * (part - blur(part, 1.0))
        part = part + rng.normal(_MOST_NOISE, *part.shape) * rng.uniform(0, 1, count, 1, 1, 1) ** 2
        coarseness = rng.uniform(-2.8, 0.3, count, 1, 1, 1, 1).exp()
        part = _jpeg(part.clamp(0, 1), coarseness)
        taken.append(resize(part, size))
    return (torch.cat(taken).clamp(0, 1) * 255).round() / 255


def _jpeg(pictures: Tensor, coarseness: Tensor) -> Tensor:
    """Halved colour, and brightness rounded in 8 x 8 cosines. Coarseness 1 is about quality 50."""
    luma = grey(pictures)
    colour = resize(F.avg_pool2d(pictures - luma, 2), pictures.shape[-1])
    cosines, steps = _cosines(pictures.device)
    blocks = luma.unflatten(3, (-1, 8)).unflatten(2, (-1, 8)).transpose(3, 4)
    steps = steps * coarseness
    rounded = (blocks.flatten(4) @ cosines.T / steps).round() * steps @ cosines
    return rounded.unflatten(4, (8, 8)).transpose(3, 4).reshape(luma.shape) + colour


@cache
def _cosines(device: torch.device) -> tuple[Tensor, Tensor]:
    """The cosine transform of a flattened block (64, 64), and each frequency's step (64,)."""
    line = torch.arange(8.0, device=device)
    basis = F.normalize(torch.cos(math.pi / 8 * line[:, None] * (line + 0.5)), dim=1)
    steps = (10 + 1.1 * (line[:, None] + line) ** 1.9).clamp(max=105) / 255
    return torch.kron(basis, basis), steps.flatten()
