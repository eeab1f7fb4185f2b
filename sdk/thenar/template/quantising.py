"""From floats to the four-bit steps that a template stores, for a batch of hands.

The arithmetic takes any array library, as `xp`, so that it can be exported as a graph. Masks are
floats, and are widened by matrix products, which every engine does fastest.
"""

import math
from collections.abc import Sequence
from typing import Any

from thenar.geometry.regions import Array
from thenar.template.encoding import STEPS_PER_DEVIATION, ZERO_STEP

_VALUES_PAIRED_AT_ONCE = 32


def repeating(cells: int, values: int, xp: Any) -> Array:
    """(cells, values): repeats each cell for its own values. Transposed, it sums them."""
    owners = xp.arange(values) // (values // cells)
    return xp.asarray(xp.arange(cells)[:, None] == owners, dtype=xp.float32)


def masked(maps: Array, shown: Array, xp: Any) -> Array:
    """(n, regions, rows, columns, channels), with zeros where a mask of as few cells has them."""
    _, regions, rows, columns, channels = maps.shape
    by_value = shown @ repeating(shown.shape[3], columns * channels, xp)
    by_cell = maps.reshape(-1, regions, shown.shape[2], rows // shown.shape[2], columns * channels)
    return (by_cell * by_value[:, :, :, None]).reshape(-1, regions, rows, columns, channels)


def flat(values: Array) -> Array:
    """(n, all of a hand's values)"""
    return values.reshape(-1, math.prod(values.shape[1:]))


def coarse_nibbles(maps: Sequence[Array], shown: Sequence[Array], xp: Any) -> Array:
    """The palm's and the digits' masked maps, in steps of one size."""
    counted = sum(map(_shown_values, maps, shown))
    return to_nibbles(xp.concatenate([*map(flat, maps)], 1), xp, counted)


def fine_nibbles(maps: Sequence[Array], shading: Array, shown: Sequence[Array], xp: Any) -> Array:
    """The palm's and the digits' fine maps under the coarse ones' masks, and then the shading."""
    parts = [
        to_nibbles(flat(masked(values, mask, xp)), xp, _shown_values(values, mask))
        for values, mask in zip(maps, shown, strict=True)
    ]
    return xp.concatenate([*parts, to_nibbles(shading, xp)], 1)


def to_nibbles(values: Array, xp: Any, counted: Array | None = None) -> Array:
    """Two values to a byte, in steps set by the deviation of those that count. The rest are zero.

    (n, values) and (n,) -> (n, values / 2), whole numbers that are still floats.
    """
    length = values.shape[1]
    mean_square = (values * values).sum(1) / (length if counted is None else counted.clip(min=1))
    scale = STEPS_PER_DEVIATION / xp.sqrt(mean_square.clip(min=1e-30))
    steps = xp.floor((values * scale[:, None] + (ZERO_STEP + 0.5)).clip(1.0, 15.0))
    piece = math.gcd(length, _VALUES_PAIRED_AT_ONCE)
    places = xp.asarray(16 - 15 * (xp.arange(piece) % 2), dtype=xp.float32)
    pairing = (repeating(piece // 2, piece, xp) * places).T
    return (steps.reshape(-1, length // piece, piece) @ pairing).reshape(-1, length // 2)


def _shown_values(maps: Array, shown: Array) -> Array:
    return shown.sum((1, 2, 3)) * (math.prod(maps.shape[1:]) // math.prod(shown.shape[1:]))
