"""Shows a training hand from a new viewpoint, on a new background, partly hidden."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from thenar_export.generator import Generator
from thenar_export.pixels import constant, grey, heading, lattice, quarter_turn, resize, sample

_FOREARM_STARTS = 0.8  # down the hand's frame, just past its last keypoint
_FOREARM_ENDS = 2.2  # from the frame's centre
_WARP_SIZE = 48  # samples along a side of the field that bends the skin


class Viewpoint(NamedTuple):
    """Where each hand's frame lands in its view."""

    centre: Tensor
    """(n, 2)"""
    angle: Tensor
    """(n,) radians, clockwise from upright"""
    radius: Tensor
    """(n,) in half-widths of the view"""
    mirrored: Tensor


class StagedView(NamedTuple):
    """Pictures (n, channels, size, size), keypoints (n, 42, 2), and masks (n, 1, size, size)."""

    pictures: Tensor
    keypoints: Tensor
    in_frame: Tensor
    """Zero past the photo's edge, where the localizer's crops are black."""
    uncovered: Tensor
    """Where the hand shows."""
    covered: Tensor


def stage(
    hands: Tensor,
    keypoints: Tensor,
    at: Viewpoint,
    scenery: Tensor,
    rng: Generator,
    bend: float,
    slant: Tensor | float = 1.0,
    wrist_bend: Tensor | float = 0.0,
    cover_chance: Tensor | float = 0.27,
) -> StagedView:
    """Put each hand before its scenery.

    Args:
        hands: (n, channels + 1, rows, columns) in [0, 1], ending in an alpha channel.
        keypoints: (n, 42, 2), in the hands' pictures.
        at: Where the hands go.
        scenery: (n, channels, size, size). It sets the views' size.
        rng: The random numbers.
        bend: How far the skin is warped, in radii of the frame.
        slant: How far hands turn away from the camera, as a multiple of the usual; or (n, 1, 1).
        wrist_bend: The forearm's slope against the hand; or (n, 1, 1).
        cover_chance: How often something lies over the hand; or (n, 1, 1, 1).
    """
    count, size = len(hands), scenery.shape[-1]
    source, keypoints = _projection(keypoints, at, size, rng, bend, slant, wrist_bend)
    shown = sample(hands, source.permute(0, 2, 3, 1))
    x, y = source[:, :1], source[:, 1:]

    def each(low: float, high: float) -> Tensor:
        return rng.uniform(low, high, count, 1, 1, 1)

    def some(probability: Tensor | float) -> Tensor:
        return each(0, 1) < probability

    # A real photo keeps none, some or all of its own background; a drawing has none.
    distance = torch.hypot(x, y)
    kept_radius = torch.where(some(0.5), -1, each(0.9, 1.6))
    alpha = torch.maximum(shown[:, -1:], ((kept_radius - distance) * 6).clamp(0, 1))
    above_sleeve = y < each(0.45, 3)
    alpha = alpha * above_sleeve * (distance < _FOREARM_ENDS)
    pictures = torch.lerp(scenery, shown[:, :-1], alpha)

    def within_edge(nearest: float, farthest: float) -> Tensor:
        normal = heading(rng.uniform(0, 2 * math.pi, count))[..., None, None]
        return x * normal[:, :1] + y * normal[:, 1:] < each(nearest, farthest)

    in_frame = within_edge(0.3, 2.2) & within_edge(0.6, 2.5)
    covered = _covers(source, rng) & some(cover_chance)
    # Another picture, or a flat patch of any colour, the hand's own included.
    level = each(-0.3, 1.3).clamp(0, 1)
    own = hands[:, :-1, hands.shape[2] * 2 // 3, hands.shape[3] // 2, None, None]
    flat = torch.where(some(0.25), own, level)
    cover = torch.where(some(0.3), flat, scenery.roll(1, dims=0))
    pictures = torch.where(covered, cover, pictures)
    return StagedView(pictures, keypoints, in_frame, ~covered & (alpha > 0.5), covered)


def _projection(
    keypoints: Tensor,
    at: Viewpoint,
    size: int,
    rng: Generator,
    bend: float,
    slant: Tensor | float,
    wrist_bend: Tensor | float,
) -> tuple[Tensor, Tensor]:
    """Each pixel's place in the hand's picture (n, 2, size, size), and the new keypoints."""
    count = len(keypoints)
    up = heading(at.angle)
    right = quarter_turn(up) * (1 - 2 * at.mirrored[:, None].float())
    squash = torch.eye(2, device=rng.device) + rng.normal(0.045, count, 2, 2) * slant
    axes = torch.stack([right, -up], dim=1) * at.radius[:, None, None] @ squash
    tilt = rng.normal(0.07, count, 2, 1) * slant
    broad, fine = (
        rng.field(count, 2, cells, _WARP_SIZE, _WARP_SIZE) * bend * 4 / cells for cells in (4, 9)
    )
    warp = broad + fine

    def warp_at(points: Tensor) -> Tensor:
        return sample(warp, points[:, None])[:, :, 0].mT

    # The map is smooth, so it is worked out on a coarse grid and enlarged.
    coarse = size // 2
    flat = (lattice(coarse, rng.device).flatten(0, 1) - at.centre[:, None]) @ _inverse(axes)
    source = flat / (1 - _dot(flat, tilt)).clamp(min=0.2)
    source = source + warp_at(source)
    source[..., :1] += wrist_bend * (source[..., 1:] - _FOREARM_STARTS).clamp(min=0)
    source = resize(source.mT.unflatten(2, (coarse, coarse)), size)
    unbent = keypoints - warp_at(keypoints - warp_at(keypoints))
    along_axes = (unbent / (1 + _dot(unbent, tilt)))[..., None] * axes[:, None]
    return source, along_axes.sum(dim=2) + at.centre[:, None]


def _covers(places: Tensor, rng: Generator) -> Tensor:
    """Ovals and boxes in the hand's frame: some anywhere, and some over the whole palm."""
    count = len(places)
    on_palm = rng.chance(0.45, count, 1, 1, 1)
    middle = constant((0.02, 0.38), rng.device)[:, None, None] + rng.normal(0.05, count, 2, 1, 1)
    offset = places - torch.where(on_palm, middle, rng.normal(0.35, count, 2, 1, 1))
    along = heading(rng.uniform(0, math.pi, count) * rng.chance(0.5, count))[..., None, None]
    turned = torch.stack([(offset * along).sum(1), (offset.flip(1) * along).diff(dim=1)[:, 0]], 1)
    large = rng.uniform(0.34, 0.56, count, 2, 1, 1)
    small = rng.uniform(0.08, 0.42, count, 2, 1, 1)
    shape = (turned / torch.where(on_palm, large, small)).abs() + 1e-3
    squareness = rng.uniform(0.4, 2.6, count, 1, 1, 1).exp()
    return (shape**squareness).sum(dim=1, keepdim=True) < 1


def scenery(backgrounds: Tensor, count: int, size: int, channels: int, rng: Generator) -> Tensor:
    """Parts of real scenes, plain walls from black to white, and abstract clutter.

    Returns:
        (count, channels, size, size) in [0, 1].
    """

    def some(probability: float) -> Tensor:
        return rng.chance(probability, count, 1, 1, 1)

    level = rng.uniform(-0.25, 1.35, count, 1, 1, 1).clamp(0, 1)
    tint = rng.normal(0.15, count, channels, 1, 1) * some(0.4)
    plain = level + tint + 0.04 * rng.field(count, 1, 3, size, size) * some(0.6)
    blotches = rng.field(count, channels, rng.host.choice([4, 8, 16, 32]), size, size)
    clutter = (blotches * rng.uniform(0.3, 6, count, 1, 1, 1)).sigmoid()
    clutter = torch.lerp(grey(clutter), clutter, rng.uniform(0, 1, count, 1, 1, 1))
    noise = 0.5 + rng.normal(0.3, 1, channels, size, size)
    busy = torch.where(some(0.1), noise, clutter)
    if len(backgrounds):
        # The first few are the only ones that are not rooms, so they are shown more often.
        chosen = (rng.uniform(0, 1, count) ** 2 * (len(backgrounds) - 1)).round().long()
        scenes = backgrounds[chosen] / 255
        up = heading(rng.uniform(0, 2 * math.pi, count) * rng.chance(0.5, count))
        axes = (
            torch.stack([quarter_turn(up), -up], dim=1) * rng.uniform(-2.1, 0.3, count, 1, 1).exp()
        )
        points = lattice(size, rng.device) @ axes[:, None] + rng.uniform(-0.6, 0.6, count, 1, 1, 2)
        scenes = sample(grey(scenes) if channels == 1 else scenes, points, "reflection")
        scenes = scenes * rng.normal(0.15, count, channels, 1, 1).exp()
        busy = torch.where(some(0.85), scenes, busy)
    if channels == 3:
        # Wood, sand and fur have the colour of skin.
        skin = constant((1.25, 0.92, 0.75), rng.device)[:, None, None]
        busy = torch.where(some(0.2), grey(busy) * skin, busy)
    return torch.where(some(0.3), plain, busy).clamp(0, 1)


def _inverse(matrices: Tensor) -> Tensor:
    inverse: Tensor = torch.linalg.inv_ex(matrices).inverse
    return inverse


def _dot(points: Tensor, direction: Tensor) -> Tensor:
    return (points * direction.mT).sum(dim=-1, keepdim=True)
