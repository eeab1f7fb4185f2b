"""Seeded random tensors, made on the device that will use them."""

import random
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F


class Generator:
    def __init__(self, seed: int | str, device: torch.device | str = "cpu") -> None:
        self.device = torch.device(device)
        self.host = random.Random(seed)
        self._generator = torch.Generator(self.device).manual_seed(self.host.getrandbits(63))

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device).uniform_(low, high, generator=self._generator)

    def normal(self, deviation: float, *shape: int) -> Tensor:
        noise = torch.empty(shape, device=self.device)
        return noise.normal_(0, deviation, generator=self._generator)

    def chance(self, probability: float, *shape: int) -> Tensor:
        return self.uniform(0, 1, *shape) < probability

    def indices(self, below: int, *shape: int) -> Tensor:
        return torch.randint(below, shape, device=self.device, generator=self._generator)

    def weighted(self, weights: Tensor, count: int, *, repeats: bool = True) -> Tensor:
        # Exponential races: unlike torch.multinomial, they never make a GPU wait for the host.
        if repeats:
            spots = self.uniform(0, 1, count) * weights.sum()
            return torch.searchsorted(weights.cumsum(0), spots).clamp(max=len(weights) - 1)
        return (self.uniform(1e-9, 1, len(weights)).log() / weights).topk(count).indices

    def field(self, count: int, channels: int, cells: int, *size: int) -> Tensor:
        """Smooth noise of about unit deviation, with `cells` bumps across."""
        coarse = self.normal(1, count, channels, cells, cells)
        return (
            _enlarger(cells, size[0], self.device)
            @ coarse
            @ _enlarger(cells, size[1], self.device).T
        )


@cache
def _enlarger(cells: int, size: int, device: torch.device) -> Tensor:
    """Bicubic interpolation along one axis as a matrix, which is far quicker to apply."""
    identity = torch.eye(cells, device=device)[None, None]
    return F.interpolate(identity, (size, cells), mode="bicubic")[0, 0]
