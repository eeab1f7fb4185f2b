"""The flesh around a skeleton: its outline, and which skin lands where when it moves."""

import torch
from torch import Tensor

from thenar_export.drawing.skeleton import digits_of
from thenar_export.pixels import constant, lattice, quarter_turn

# A hand is a union of tapered rods: (from joint, to joint, radius there, radius here).
_ELBOW, _HEEL = 21, 22
_DIGIT_RADII = (
    (0.12, 0.108, 0.083, 0.066),
    (0.084, 0.08, 0.071, 0.062),
    (0.084, 0.081, 0.073, 0.064),
    (0.08, 0.077, 0.069, 0.06),
    (0.076, 0.068, 0.061, 0.054),
)
_BONES = tuple(
    (4 * digit + bone + 1, 4 * digit + bone + 2, radii[bone], radii[bone + 1])
    for digit, radii in enumerate(_DIGIT_RADII)
    for bone in range(3)
)
_PALM_RODS = (
    (0, 5, 0.19, 0.08),
    (0, 9, 0.19, 0.085),
    (0, 13, 0.19, 0.085),
    (_HEEL, 17, 0.2, 0.075),
    (5, 17, 0.07, 0.06),
    (1, 5, 0.1, 0.07),
    (2, 13, 0.07, 0.08),
    (0, 2, 0.19, 0.09),
    (0, _ELBOW, 0.22, 0.29),
)


def outline(joints: Tensor, girth: Tensor | float, size: int) -> Tensor:
    """Signed distance to the hand's edge, negative inside: (hands, 1, size, size)."""
    palm, bones = _distances(joints, girth, size)
    parts = torch.cat([palm, bones.amin(dim=1, keepdim=True)], dim=1)
    return -0.012 * (-parts / 0.012).logsumexp(dim=1, keepdim=True)


def skin_flow(source: Tensor, target: Tensor, size: int) -> Tensor:
    """For each pixel of the target pose, where its skin lies in the source: (hands, 2, s, s)."""
    points = lattice(size, source.device).flatten(0, 1)
    palm, bones = _distances(target, 1.0, size)

    # The palm stretches as one sheet, fitted to the wrist and the digits' roots.
    roots = [torch.cat([pose[:, :1], digits_of(pose)[:, :, 0]], dim=1) for pose in (source, target)]
    known = torch.cat([roots[1], torch.ones_like(roots[1][..., :1])], dim=-1)
    stretch = torch.linalg.solve_ex(known.mT @ known, known.mT @ roots[0]).result
    with_palm = points @ stretch[:, :2] + stretch[:, 2:]

    # A digit's skin rides on its nearest bone.
    (old_start, old), (new_start, new) = (_rods(pose, _BONES) for pose in (source, target))
    old_axes = torch.stack([old, quarter_turn(old)], dim=-2)
    new_axes = torch.stack([new, quarter_turn(new)], dim=-1)
    turn = new_axes @ old_axes / (new**2).sum(dim=-1)[..., None, None].clamp(min=1e-6)
    moves = torch.cat([turn, old_start[:, :, None] - new_start[:, :, None] @ turn], dim=-2)
    move = ((-bones.flatten(2) / 0.006).softmax(dim=1).mT @ moves.flatten(2)).unflatten(2, (3, 2))
    with_bone = points[:, :1] * move[:, :, 0] + points[:, 1:] * move[:, :, 1] + move[:, :, 2]

    share = ((palm - bones.amin(dim=1, keepdim=True) + 0.02) / 0.05).sigmoid().flatten(2).mT
    return torch.lerp(with_palm, with_bone, share).mT.unflatten(2, (size, size))


def _distances(joints: Tensor, girth: Tensor | float, size: int) -> tuple[Tensor, Tensor]:
    """To the palm (hands, 1, size, size) and to each digit's bones (hands, 15, size, size)."""
    elbow = joints[:, :1] + 1.5 * (joints[:, :1] - joints[:, 13:14])
    heel = torch.lerp(joints[:, :1], joints[:, 17:18], 0.25)
    rods = _BONES + _PALM_RODS
    start, span = _rods(torch.cat([joints, elbow, heel], dim=1), rods)
    radii = constant(rods, joints.device)[:, 2:, None, None]
    (start_x, start_y), (span_x, span_y) = (v[..., None, None].unbind(2) for v in (start, span))
    grid = lattice(size, joints.device)
    x, y = grid[:1, :, 0] - start_x, grid[:, :1, 1] - start_y
    along = ((x * span_x + y * span_y) / (span_x**2 + span_y**2 + 1e-9)).clamp(0, 1)
    radius = torch.lerp(radii[:, 0], radii[:, 1], along) * girth
    distance = torch.hypot(x - along * span_x, y - along * span_y) - radius
    palm = -0.025 * (-distance[:, len(_BONES) :] / 0.025).logsumexp(dim=1, keepdim=True)
    return palm, distance[:, : len(_BONES)]


def _rods(joints: Tensor, rods: tuple[tuple[float, ...], ...]) -> tuple[Tensor, Tensor]:
    ends = constant(rods, joints.device)[:, :2].long()
    return joints[:, ends[:, 0]], joints[:, ends[:, 1]] - joints[:, ends[:, 0]]
