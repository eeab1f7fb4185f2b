"""Shows recent views again, the hard ones more often, since views are slow to make."""

import torch
from torch import Tensor

from thenar_export.generator import Generator

# A view's claim to be shown again stops at this many times the median, or wrong labels would win.
_LARGEST_CLAIM = 2.0
_CLAIM_AFTER_SHOWING = 0.3  # as a share of the claim before


class Replay:
    """A ring of recent examples. An example is one row of each of several tensors."""

    def __init__(self, batches_kept: int) -> None:
        self._batches_kept = batches_kept
        self._columns: list[Tensor] = []
        self._claims = torch.zeros(0)
        self._batches = 0

    def extended(self, fresh: list[Tensor], total: int, rng: Generator) -> list[Tensor]:
        """The fresh examples, followed by earlier ones to make up `total`, if there are enough."""
        if not self._batches:
            return fresh
        count = len(fresh[0])
        stored = count * min(self._batches, self._batches_kept)
        chosen = rng.weighted(self._claims, min(total - count, stored), repeats=False)
        self._claims[chosen] *= _CLAIM_AFTER_SHOWING
        pairs = zip(fresh, self._columns, strict=True)
        return [torch.cat([new, old[chosen]]) for new, old in pairs]

    def remember(self, fresh: list[Tensor], losses: Tensor) -> None:
        """Keep the fresh examples, given each one's loss (n,), in place of the oldest."""
        count = len(losses)
        if not self._batches:
            rows = count * self._batches_kept
            self._columns = [new.new_zeros(rows, *new.shape[1:]) for new in fresh]
            self._claims = losses.new_zeros(rows)
        first = self._batches % self._batches_kept * count
        for old, new in zip(self._columns, fresh, strict=True):
            old[first : first + count] = new
        claims = (losses.detach() + 1e-6) / (losses.detach().median() + 1e-6)
        self._claims[first : first + count] = claims.clamp(max=_LARGEST_CLAIM)
        self._batches += 1
