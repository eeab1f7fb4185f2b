"""The 512 bytes by which a template is shortlisted: the signs of every fourth cell's features.

The palm is cut into eight blocks and each digit is one, so that a search can move them apart.
The palm's lower half says least, so a template with fine maps has fine lines in those four blocks.
"""

import zlib
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import DIGITS, REGION_SHARES
from thenar.matching.elastic import plan
from thenar.matching.scoring import framing
from thenar.template.detail import CHANNELS, PALM_SHAPE
from thenar.template.encoding import Shape
from thenar.template.value import Maps, Template, has_detail, unpack, unpack_detail, unpack_opposite

Codes = NDArray[np.void]
# Of records, and so of their codes.
Ids = NDArray[np.intp]

PALM_BLOCKS, BLOCK_BITS, OPPOSITE_BITS = 8, 256, 640
BLOCKS = PALM_BLOCKS + len(DIGITS)
UPPER_PALM, LOWER_PALM, DIGIT_BLOCKS = slice(0, 4), slice(4, 8), slice(8, BLOCKS)
# A code's layout. It is zero in a place that is unused or erased.
COARSE, FINE = 1, 2
BASELINE_STEP = 1 / 400
CODE = np.dtype(
    [
        ("blocks", "u1", (BLOCKS, BLOCK_BITS // 8)),
        ("opposite", "u1", OPPOSITE_BITS // 8),
        ("shown", "u1", BLOCKS),
        ("baseline", "i1"),
        ("framing", "u1"),
        ("layout", "u1"),
    ]
)
# Of the palm's fine map: the cells that a code takes, and how many a search moves them by.
_FINE_ROWS, _FINE_COLUMNS = range(6, 38, 2), range(8, 56, 3)
_FINE_REACH = 4


class Moved(NamedTuple):
    """A probe's blocks, at each shift that a search tries."""

    shifts: NDArray[np.intp]
    """(shifts, 2): down and right, in coarse cells or, for fine blocks, in fine ones."""
    bits: NDArray[np.uint8]
    """(blocks, shifts, bytes)"""
    shown: NDArray[np.uint8]
    """Of 255, for each block."""

    def part(self, blocks: slice) -> "Moved":
        return Moved(self.shifts, self.bits[blocks], self.shown[blocks])


def encode(templates: Sequence[Template]) -> Codes:
    codes, maps = np.zeros(len(templates), CODE), unpack(templates)
    bits, shown = [], []
    for part, shape in zip(maps, templates[0].shapes, strict=True):
        places = _unshifted(_places(shape)[1])
        bits.append(_signs(part.features.reshape(len(templates), -1), templates)[:, places])
        shown.append(_shown(part, places))
    codes["blocks"] = np.packbits(np.hstack(bits), axis=-1)
    codes["shown"] = np.hstack(shown)
    codes["baseline"] = (_baselines(maps) / BASELINE_STEP).clip(-127, 127)
    if (opposite := unpack_opposite(templates)) is not None:
        chosen = np.linspace(0, opposite.shape[1] - 1, OPPOSITE_BITS).astype(int)
        codes["opposite"] = np.packbits(_signs(opposite[:, chosen], templates), axis=-1)
    codes["framing"], codes["layout"] = [*map(framing, templates)], COARSE
    if fine := [n for n, template in enumerate(templates) if has_detail(template)]:
        places = _unshifted(_fine_places()[1])
        signs = _fine_signs([templates[n] for n in fine])
        codes["blocks"][fine, LOWER_PALM] = np.packbits(signs[:, places], axis=-1)
        codes["shown"][fine, LOWER_PALM] = _shown(maps[0], _under(places, maps[0]))[fine]
        codes["layout"][fine] = FINE
    return codes


def moved(template: Template) -> tuple[Moved, Moved, Moved | None]:
    """The palm's blocks, the digits', and any fine ones."""
    maps = unpack([template])
    # Another seed than in the template's own code, so that hidden cells agree only by chance.
    salt, coarse = 1, []
    for part, shape in zip(maps, template.shapes, strict=True):
        shifts, places = _places(shape)
        signs = _signs(part.features.reshape(1, -1), [template], salt)[0]
        coarse.append(Moved(shifts, _packed(signs, places), _shown(part, _unshifted(places))[0]))
    if not has_detail(template):
        return coarse[0], coarse[1], None
    shifts, places = _fine_places()
    shown = _shown(maps[0], _under(_unshifted(places), maps[0]))[0]
    fine = Moved(shifts, _packed(_fine_signs([template], salt)[0], places), shown)
    return coarse[0], coarse[1], fine


def _unshifted(places: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.asarray(places[len(places) // 2])


def _packed(signs: NDArray[np.bool_], places: NDArray[np.intp]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(np.packbits(signs[places], axis=-1).swapaxes(0, 1))


def _shown(maps: Maps, places: NDArray[np.intp]) -> NDArray[np.uint8]:
    """(templates, blocks), of 255."""
    cells = maps.shown.reshape(len(maps.shown), -1)[:, places[:, ::8] // maps.features.shape[-1]]
    return np.asarray(cells.mean(axis=-1) * 255, np.uint8)


def _under(fine_places: NDArray[np.intp], palms: Maps) -> NDArray[np.intp]:
    """A place in the coarse map for each in the fine one."""
    _, row, column, _ = np.unravel_index(fine_places, PALM_SHAPE)
    *_, columns, channels = palms.features.shape
    return (row // 2 * columns + column // 2) * channels


def _fine_signs(templates: Sequence[Template], salt: int = 0) -> NDArray[np.bool_]:
    """Each cell is summed with three neighbours, so that a line may be a little out of place."""
    palms = unpack_detail(templates).palm[:, 0]
    palms[:, :-1] += palms[:, 1:].copy()
    palms[:, :, :-1] += palms[:, :, 1:].copy()
    return _signs(palms.reshape(len(templates), -1), templates, salt)


@cache
def _fine_places() -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """As `_places`, in the fine map of the palm."""
    shifts = np.indices((2 * _FINE_REACH + 1,) * 2).reshape(2, -1).T - _FINE_REACH
    down, right = shifts.T[..., None, None, None]
    row, column, channel = np.ix_(_FINE_ROWS, _FINE_COLUMNS, range(CHANNELS))
    places = np.ravel_multi_index((row + down, column + right, channel), PALM_SHAPE[1:])
    places = places.reshape(len(shifts), 2, 8, 2, 8, CHANNELS).swapaxes(2, 3)
    return shifts, places.reshape(len(shifts), -1, BLOCK_BITS)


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
