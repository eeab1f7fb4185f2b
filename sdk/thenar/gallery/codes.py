"""The 512 bytes by which a template is shortlisted: the signs of every fourth cell's features.

The palm is cut into eight blocks and each digit is one, so that a search can move them apart.
"""

import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import DIGITS, REGION_SHARES
from thenar.matching.elastic import plan
from thenar.matching.scoring import framing
from thenar.template.encoding import Shape
from thenar.template.value import Maps, Template, unpack, unpack_opposite

Codes = NDArray[np.void]
# Of records, and so of their codes.
Ids = NDArray[np.intp]

PALM_BLOCKS, BLOCK_BITS, OPPOSITE_BITS = 8, 256, 640
BLOCKS = PALM_BLOCKS + len(DIGITS)
BASELINE_STEP = 1 / 400
CODE = np.dtype(
    [
        ("blocks", "u1", (BLOCKS, BLOCK_BITS // 8)),
        ("opposite", "u1", OPPOSITE_BITS // 8),
        ("shown", "u1", BLOCKS),
        ("baseline", "i1"),
        ("framing", "u1"),
        # Zero in a place that is unused or erased.
        ("present", "u1"),
    ]
)


def encode(templates: Sequence[Template]) -> Codes:
    codes, maps = np.zeros(len(templates), CODE), unpack(templates)
    bits, shown = [], []
    for part, shape in zip(maps, templates[0].shapes, strict=True):
        places = _places(shape)[1][len(_places(shape)[0]) // 2]
        bits.append(_signs(part.features.reshape(len(templates), -1), templates)[:, places])
        shown.append(part.shown.reshape(len(templates), -1)[:, places[:, ::8] // shape[3]])
    codes["blocks"] = np.packbits(np.hstack(bits), axis=-1)
    codes["shown"] = np.hstack(shown).mean(axis=-1) * 255
    codes["baseline"] = (_baselines(maps) / BASELINE_STEP).clip(-127, 127)
    if (opposite := unpack_opposite(templates)) is not None:
        chosen = np.linspace(0, opposite.shape[1] - 1, OPPOSITE_BITS).astype(int)
        codes["opposite"] = np.packbits(_signs(opposite[:, chosen], templates), axis=-1)
    codes["framing"], codes["present"] = [*map(framing, templates)], 1
    return codes


def shifted(template: Template) -> list[tuple[NDArray[np.intp], NDArray[np.uint8]]]:
    """For the palm, then the digits: shifts in cells, and bits as (blocks, shifts, bytes)."""
    found = []
    for part, shape in zip(unpack([template]), template.shapes, strict=True):
        shifts, places = _places(shape)
        # Another seed than in the template's own code, so that hidden cells agree only by chance.
        signs = _signs(part.features.reshape(1, -1), [template], salt=1)[0]
        found.append((shifts, np.packbits(signs[places].swapaxes(0, 1), axis=-1)))
    return found


@cache
def _places(shape: Shape) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The matcher's shifts, and where each block's values then lie: (shifts, blocks, bits)."""
    regions, rows, columns, channels = shape
    across, depth = (16, 8) if regions == 1 else (4, 4)
    shifts = np.array(plan(rows, columns).shifts)
    shifts = shifts[np.abs(shifts).max(axis=1) <= 3]
    region, row, column, channel = np.indices((regions, 16, across, depth))
    # Maps with more channels than fit give different ones at different cells.
    channel = (channel + depth * (row * across + column)) % channels
    down, right = shifts.T[..., None, None, None, None]
    row = (row * rows // 16 + down).clip(0, rows - 1)
    column = (column * columns // across + right).clip(0, columns - 1)
    places = ((region * rows + row) * columns + column) * channels + channel
    if regions == 1:
        places = places.reshape(len(shifts), 4, 4, 2, 8, depth).swapaxes(2, 3)
    return shifts, places.reshape(len(shifts), -1, BLOCK_BITS)


def _signs(values: NDArray[Any], templates: Sequence[Template], salt: int = 0) -> NDArray[np.bool_]:
    """A zero, as in a hidden cell, gets a random sign that depends only on its template."""
    coins = _coins(values.shape[1])
    starts = [zlib.crc32(t.to_bytes()[-4:], salt) % values.shape[1] for t in templates]
    return values + np.stack([coins[start : start + values.shape[1]] for start in starts]) > 0


@cache
def _coins(count: int) -> NDArray[np.int8]:
    return np.random.RandomState(0).randint(2, size=2 * count, dtype=np.int8)


def _baselines(maps: tuple[Maps, Maps]) -> NDArray[np.floating]:
    weights = np.hstack([part.shown.mean(axis=(2, 3)) for part in maps]) * REGION_SHARES
    levels = np.hstack([part.baselines for part in maps])
    return (levels * weights).sum(axis=1) / (weights.sum(axis=1) + 1e-6)
