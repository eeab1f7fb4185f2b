"""Cuts a photographed hand from its background, so that it can be shown on any other."""

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar_export.pixels import blur, resize


def matte(pictures: Tensor, distance: Tensor, slack: float) -> Tensor:
    """Alpha for RGB pictures, given a signed `distance` to an outline that is `slack` off at most.

    Each picture's colours, learned well inside and well outside the outline, decide in between.
    """
    colours = resize(pictures, distance.shape[-1]) - 0.5
    terms = [colours, colours**2, colours * colours.roll(1, dims=1), torch.ones_like(distance)]
    features = torch.cat(terms, dim=1).flatten(2).double()
    inside, outside = distance < -slack / 2, (distance > slack) & (distance < 4 * slack)
    known = sum(F.normalize(part.flatten(2).double(), p=1, dim=2) for part in (inside, outside))
    ridge = 1e-5 * torch.eye(features.shape[1], device=pictures.device)
    wanted = (2 * inside.double() - 1).flatten(2)
    rule = torch.linalg.solve(features * known @ features.mT + ridge, features * known @ wanted.mT)
    vote = blur((rule.mT @ features).float().view_as(distance).clamp(-1, 1), 0.8)
    evidence = resize(
        vote - 1.2 * (distance / slack) ** 3 - 0.3 * distance / slack, pictures.shape[-1]
    )
    return (0.5 + 2 * evidence).clamp(0, 1)
