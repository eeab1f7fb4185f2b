"""A hand's 21 joints, in MediaPipe's order: its proportions, its poses, and its 42 keypoints.

Joints are those of an upright right palm in its frame, shaped (hands, 21, 2).
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar_export.generator import Generator
from thenar_export.pixels import constant, heading, quarter_turn

# fmt: off
_AVERAGE = (
    (0.00, 0.74),
    (0.26, 0.62), (0.44, 0.39), (0.56, 0.18), (0.68, 0.05),
    (0.25, 0.00), (0.30, -0.28), (0.32, -0.45), (0.34, -0.60),
    (0.08, -0.02), (0.09, -0.34), (0.09, -0.55), (0.09, -0.72),
    (-0.08, 0.01), (-0.10, -0.29), (-0.11, -0.47), (-0.11, -0.63),
    (-0.245, 0.10), (-0.30, -0.11), (-0.33, -0.26), (-0.35, -0.39),
)
# fmt: on
# Each digit's angle from upright, thumb first, with the hand closed and with it spread wide.
_CLOSED = (0.0, -0.04, 0.0, 0.03, 0.05)
_SPREAD = (1.15, 0.38, 0.06, -0.2, -0.62)
# Inside the true edges, where what shows depends on the background and the neighbouring digit.
_HALF_WIDTHS = (0.07, 0.058, 0.058, 0.055, 0.05)
# How far each of a digit's bones turns out of the palm's plane, as a share of how far its tip does.
_SHARE_OF_CURL = (0.35, 0.8, 1.0)


def digits_of(joints: Tensor) -> Tensor:
    """(hands, 5, 4, 2): thumb to little finger, each from root to tip."""
    return joints[:, 1:].unflatten(1, (5, 4))


def random_skeletons(rng: Generator, count: int) -> Tensor:
    """(count, 21, 2): hands at rest, which differ in width and in their digits' lengths."""
    joints = constant(_AVERAGE, rng.device) + rng.normal(0.006, count, 21, 2)
    joints[..., 0] *= 1 + rng.normal(0.055, count, 1)
    digits = digits_of(joints)
    lengths = 1 + rng.normal(0.035, count, 1, 1, 1) + rng.normal(0.025, count, 5, 1, 1)
    digits = digits[:, :, :1] + (digits - digits[:, :, :1]) * lengths
    return torch.cat([joints[:, :1], digits.flatten(1, 2)], dim=1)


def random_poses(joints: Tensor, rng: Generator, curl: Tensor | None = None) -> Tensor:
    """The same hands, anywhere from closed to spread, with slightly bent digits.

    `curl` (hands, 5) turns each digit's tip out of the palm's plane by so many radians, which
    foreshortens it.
    """
    count, digits = len(joints), digits_of(joints)
    spread = rng.uniform(-0.35, 1, count, 1) + rng.normal(0.12, count, 5)
    spread[:, 0] = 0.5 * spread[:, 1] + rng.uniform(0, 0.65, count)
    spread = spread.clamp(0, 1.15)
    closed, wide = constant(_CLOSED, rng.device), constant(_SPREAD, rng.device)
    angles = torch.lerp(closed, wide, spread)[..., None] + rng.normal(0.02, count, 5, 3)
    angles[:, 0, 0] = 0.42 + 0.42 * spread[:, 0]
    angles[:, 0, 2] += rng.uniform(-0.2, 0.45, count)
    lengths = digits.diff(dim=2).norm(dim=-1) * rng.uniform(0.93, 1.02, count, 5, 3)
    if curl is not None:
        lengths = lengths * (curl[..., None] * constant(_SHARE_OF_CURL, rng.device)).cos()
    roots = digits[:, :, :1].clone()
    roots[..., 0] *= 0.96 + 0.08 * spread[:, 1:].mean(dim=1)[:, None, None]
    reach = (heading(angles) * lengths[..., None]).cumsum(dim=2)
    return torch.cat([joints[:, :1], torch.cat([roots, roots + reach], 2).flatten(1, 2)], dim=1)


def keypoints_of(joints: Tensor) -> Tensor:
    """The 42 outline points, at fixed offsets from the joints, in any units."""
    wrist, digits = joints[:, 0], digits_of(joints)
    index, middle, ring, little = digits[:, 1:, 0].unbind(1)
    across, down = index - little, wrist - (index + middle + ring + little) / 4
    top = torch.stack(
        [
            little - 0.15 * across - 0.1 * down,
            (middle + ring) / 2 - 0.13 * down,
            index + 0.15 * across - 0.08 * down,
        ],
        dim=1,
    )
    outer, inner = wrist - 0.48 * across - 0.12 * down, wrist + 0.66 * across
    bottom = torch.stack([outer, (outer + inner) / 2, inner], dim=1)
    palm = torch.stack([top, (top + bottom) / 2, bottom], dim=2).flatten(1, 2)

    scale = (across.norm(dim=-1) + down.norm(dim=-1)) / 1.22
    half_widths = scale[:, None] * constant(_HALF_WIDTHS, joints.device)
    along = F.normalize(digits.diff(dim=2), dim=-1)
    bisectors = F.normalize(along[:, :, 1:] + along[:, :, :-1], dim=-1)
    sideways = quarter_turn(torch.cat([along[:, :, :1], bisectors], dim=2))
    sideways = sideways * half_widths[..., None, None]
    centres = digits[:, :, :3].clone()
    centres[:, :, 0] = torch.lerp(digits[:, :, 0], digits[:, :, 1], 0.22)
    edges = torch.stack([centres - sideways, centres + sideways], dim=3).flatten(2, 3)
    tips = digits[:, :, 3] + along[:, :, 2] * 0.5 * half_widths[..., None]
    outlines = torch.cat([edges, tips[:, :, None]], dim=2)
    return torch.cat([palm, outlines[:, 1:].flip(1).flatten(1, 2), outlines[:, 0, 2:]], dim=1)
