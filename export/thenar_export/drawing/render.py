"""Puts skin, drawn or photographed, on a hand in a new pose and lights it."""

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar_export.drawing.body import outline, skin_flow
from thenar_export.drawing.skeleton import keypoints_of, random_poses
from thenar_export.generator import Generator
from thenar_export.pixels import blur, resize, sample

_EDGE_RADIUS = 0.075  # of the flesh's rounded edge, in radii of the frame


def render(
    skin: Tensor,
    joints: Tensor,
    girth: Tensor | float,
    rng: Generator,
    shading: float = 1.0,
    curl: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Pose and light each hand at random.

    Args:
        skin: (hands, 4, size, size), as RGB and relief.
        joints: (hands, 21, 2), where the joints lie in `skin`.
        girth: The flesh's thickness as a multiple of the usual; or (hands, 1, 1, 1).
        rng: The random numbers.
        shading: How strongly to shade. Photographed skin has some shade already.
        curl: (hands, 5), as for `random_poses`.

    Returns:
        RGBA pictures (hands, 4, size, size) and their keypoints (hands, 42, 2).
    """
    count, size = len(skin), skin.shape[-1]
    posed = random_poses(joints, rng, curl)
    # Both fields are smooth, so half the resolution loses nothing.
    distance = resize(outline(posed, girth, size // 2), size)
    skin = sample(skin, resize(skin_flow(joints, posed, size // 2), size).permute(0, 2, 3, 1))

    inset = (-distance).clamp(0, _EDGE_RADIUS)
    dome = blur((inset * (2 * _EDGE_RADIUS - inset)).sqrt(), size / 300)
    flex = 1 + 0.35 * rng.field(count, 1, 5, size, size)
    height = dome + skin[:, 3:] * flex + 0.004 * rng.field(count, 1, 7, size, size)
    slope_y, slope_x = torch.gradient(height * size / 2, dim=(2, 3))
    normals = F.normalize(torch.cat([-slope_x, -slope_y, torch.ones_like(height)], dim=1), dim=1)
    lamp = rng.normal(0.4, count, 3, 1, 1)
    lamp[:, 2] = 1
    facing = (normals * F.normalize(lamp, dim=1)).sum(dim=1, keepdim=True).clamp(min=0)
    shade = 1 - shading * rng.uniform(0.3, 0.8, count, 1, 1, 1) * (0.92 - facing)
    gloss = shading * rng.uniform(0, 0.35, count, 1, 1, 1) ** 2 * facing**24
    # Light scatters under skin and comes out red, so shadows are warm.
    warmth = torch.cat([shade**0.8, shade**1.1, shade**1.2], dim=1)
    alpha = (0.5 - distance * size / 2).clamp(0, 1)
    return torch.cat([(skin[:, :3] * warmth + gloss).clamp(0, 1), alpha], 1), keypoints_of(posed)
