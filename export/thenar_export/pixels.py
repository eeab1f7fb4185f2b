"""Small operations on batches of pictures, shaped (count, channels, rows, columns).

Points are (x, y) from -1 to 1 across a picture, as `grid_sample` takes them.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


@cache
def constant(values: tuple[Any, ...], device: torch.device) -> Tensor:
    """Copied to the device once, since every copy makes a GPU wait."""
    return torch.tensor(values, device=device)


@cache
def lattice(size: int, device: torch.device) -> Tensor:
    """The centre of each pixel of a square picture: (size, size, 2)."""
    line = (torch.arange(size, device=device) + 0.5) * 2 / size - 1
    return torch.stack(torch.meshgrid(line, line, indexing="xy"), dim=-1)


def sample(pictures: Tensor, points: Tensor, padding: str = "border") -> Tensor:
    return F.grid_sample(pictures, points, padding_mode=padding, align_corners=False)


def resize(pictures: Tensor, size: int) -> Tensor:
    if size == pictures.shape[-1]:
        return pictures
    shrinking = size < pictures.shape[-1]
    return F.interpolate(pictures, (size, size), mode="bilinear", antialias=shrinking)


def gaussian(offsets: Tensor, sigma: Tensor | float) -> Tensor:
    """Weights that sum to one along the last axis."""
    return (-((offsets / (sigma + 1e-3)) ** 2) / 2).clamp(min=-30).softmax(dim=-1)


def blur(pictures: Tensor, sigma: Tensor | float) -> Tensor:
    """A Gaussian blur in pixels, the same for all or one sigma a picture."""
    if isinstance(sigma, Tensor):
        sigma = sigma.view(-1, 1, 1, 1)

    def kernel(size: int) -> Tensor:
        line = torch.arange(size, device=pictures.device)
        return gaussian(line[:, None] - line, sigma)

    return kernel(pictures.shape[-2]) @ pictures @ kernel(pictures.shape[-1]).mT


def grey(pictures: Tensor) -> Tensor:
    if pictures.shape[1] == 1:
        return pictures
    return 0.299 * pictures[:, :1] + 0.587 * pictures[:, 1:2] + 0.114 * pictures[:, 2:3]


def to_bytes(pictures: Tensor) -> Tensor:
    return (pictures * 255).round().clamp(0, 255).to(torch.uint8)


def quarter_turn(vectors: Tensor) -> Tensor:
    """Clockwise on screen: up becomes right."""
    return torch.stack([-vectors[..., 1], vectors[..., 0]], dim=-1)


def heading(angles: Tensor) -> Tensor:
    """Unit vectors at these angles, in radians clockwise from up."""
    return torch.stack([angles.sin(), -angles.cos()], dim=-1)
