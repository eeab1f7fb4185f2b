"""Training hands, held as upright RGBA crops with the thumb on the right. Alpha is the outline."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor

SIZE = 320  # pixels a side


@dataclass(frozen=True)
class Hands:
    """Any number of hands. Indexing picks some of them."""

    pictures: Tensor
    """(n, 4, SIZE, SIZE), uint8"""
    keypoints: Tensor
    """(n, 42, 2)"""
    joints: Tensor
    """(n, 21, 2), NaN where unknown"""
    seen: Tensor
    """A `Seen` for each."""
    identity: Tensor
    """Equal for photos of one hand."""
    weight: Tensor
    """How often each should be shown."""

    def __len__(self) -> int:
        return len(self.pictures)

    def __getitem__(self, index: Tensor) -> "Hands":
        return Hands(*(getattr(self, field.name)[index] for field in fields(self)))

    def to(self, device: torch.device) -> "Hands":
        """The same hands on another device."""
        return Hands(*(getattr(self, field.name).to(device) for field in fields(self)))


def join(parts: Sequence[Hands]) -> Hands:
    """All the parts' hands, in order."""
    names = [field.name for field in fields(Hands)]
    return Hands(*(torch.cat([getattr(part, name) for part in parts]) for name in names))
