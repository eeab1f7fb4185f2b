"""Two simulated snapshots of one patch of skin, for each of several hands."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar.geometry.regions import DIGIT_SIZE, DIGITS, PALM_SIZE
from thenar_export.data.snapshots import through_other_camera, under_other_light, with_other_edges
from thenar_export.generator import Generator
from thenar_export.pixels import constant, lattice, quarter_turn

PATCH_PIXELS = 64
# The least share of their pixels a side that references and probes keep.
_SMALLEST_REFERENCE = 0.8
_SMALLEST_PROBE = 0.33
# What registration leaves over.
_BEND_PIXELS = 0.55
_SLIDE_PIXELS = 0.5


def palm_patches(palms: Tensor, rng: Generator) -> Tensor:
    """(n, 1, 128, 128) -> (2 n, 1, 64, 64): each hand, and then each again.

    All are from about one place, so that strangers share what strangers' palms share.
    """
    count, grid = len(palms), lattice(PATCH_PIXELS, rng.device)
    turn = rng.host.uniform(0, 2 * math.pi) if rng.host.random() < 0.35 else 0
    angles = turn + rng.normal(0.1, count, 1, 1, 1)
    zoom = PATCH_PIXELS / PALM_SIZE[0] * rng.uniform(0.8, 1.2, count, 1, 1, 1)
    centres = rng.uniform(-0.55, 0.55, 2) + rng.normal(0.04, count, 1, 1, 2)
    places = (grid * angles.cos() + quarter_turn(grid) * angles.sin()) * zoom + centres
    return _two_snapshots(palms, places, rng)


def digit_patches(digits: Tensor, rng: Generator) -> Tensor:
    """(n, 5, 1, 128, 32) -> (2 n, 1, 64, 32), from one of the digits."""
    count, (rows, columns) = len(digits), DIGIT_SIZE
    x, y = lattice(PATCH_PIXELS, rng.device).unbind(-1)
    mirror = 1 - 2 * rng.chance(0.5, count, 1, 1).float()
    zoom = PATCH_PIXELS / rows * rng.uniform(0.85, 1.15, count, 1, 1)
    x = x * mirror * PATCH_PIXELS / columns + rng.normal(0.05, count, 1, 1)
    y = y * zoom + rng.host.uniform(-0.5, 0.5) + rng.normal(0.01, count, 1, 1)
    chosen = digits[:, rng.host.randrange(len(DIGITS))]
    squares = _two_snapshots(chosen, torch.stack([x, y], dim=-1), rng)
    margin = (PATCH_PIXELS - columns) // 2
    return with_other_edges(squares[..., margin:-margin], rng)


def _two_snapshots(regions: Tensor, places: Tensor, rng: Generator) -> Tensor:
    count = len(regions)
    pixel = 2 / constant(tuple(regions.shape[:1:-1]), rng.device)
    bend = _BEND_PIXELS * rng.field(2 * count, 2, 5, PATCH_PIXELS, PATCH_PIXELS).movedim(1, -1)
    errors = bend + rng.normal(_SLIDE_PIXELS, 2 * count, 1, 1, 2)
    places = places.repeat(2, 1, 1, 1) + errors * pixel
    patches = F.grid_sample(
        regions.repeat(2, 1, 1, 1), places, "bicubic", "reflection", align_corners=False
    )
    references, probes = under_other_light(patches.clamp(0, 1), rng).chunk(2)
    # The camera harms the last pictures most, so rolling unpairs the two qualities.
    turn = rng.host.randrange(count)
    probes = through_other_camera(probes.roll(turn, 0), _SMALLEST_PROBE, rng).roll(-turn, 0)
    return torch.cat([through_other_camera(references, _SMALLEST_REFERENCE, rng), probes])
