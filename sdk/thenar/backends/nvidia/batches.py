"""How large a GPU's batches are."""

from typing import NamedTuple

_GIB = 1 << 30


class _Tier(NamedTuple):
    least_memory_bytes: int
    photos: int
    pixel_share: float
    """Of the GPU's memory. Pixels lie there six times over and, on Jetson, so do the host's."""


_TIERS = (
    _Tier(least_memory_bytes=24 * _GIB, photos=512, pixel_share=1 / 32),
    _Tier(least_memory_bytes=12 * _GIB, photos=256, pixel_share=1 / 64),
    _Tier(least_memory_bytes=0, photos=64, pixel_share=1 / 64),
)


def batch_limits(memory_bytes: int) -> tuple[int, int]:
    """The most photos in a batch, and the most bytes of pixels, on a GPU with so much memory."""
    tier = next(tier for tier in _TIERS if memory_bytes >= tier.least_memory_bytes)
    return tier.photos, int(memory_bytes * tier.pixel_share)
