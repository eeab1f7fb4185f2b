"""What a score was made of, cell by cell, for reports to draw.

These are the matcher's own deformation and products, not a second comparison.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import PALM_SIZE, REGIONS, Floats
from thenar.matching import elastic, fine
from thenar.matching.registration import DIGIT_GRID, PALM_GRID, Grid
from thenar.matching.scoring import match
from thenar.template.value import Template, has_detail, unpack, unpack_detail

# In the stored maps' steps: the value of a plain crease.
_CREASE_STEPS = 7.0
_AGREEMENT_SIGMA_PIXELS = 3.0


@dataclass(frozen=True)
class RegionComparison:
    """Each array is (rows, columns, ...), over the cells on which the two photos were laid."""

    name: str
    points_a: Floats
    """Where each cell lies in the first photo's aligned region: x and y, in its pixels."""
    points_b: Floats
    lines_a: Floats
    """How strong a crease the first photo shows there, from 0 to 1."""
    lines_b: Floats
    agreement: Floats
    """From -1 to 1."""
    compared: NDArray[np.bool_]


class _Moved(NamedTuple):
    """One photo's region, as the matcher laid it on the other's."""

    values: Floats
    """(rows, columns, channels), with creases positive."""
    offsets: Floats
    """(rows, columns, 2): down and right to where each cell came from, in cells."""
    lines: Floats
    """(rows, columns): one for a plain crease."""


def explain(a: Template, b: Template) -> list[RegionComparison]:
    """The scored regions, in order: their fine maps if both have them, else the coarse."""
    scored, coarse = match(a, b).regions, unpack([a, b])
    if has_detail(a) and has_detail(b):
        detail = unpack_detail([a, b])
        moved = _registered(detail.palm, PALM_GRID) + _registered(detail.digits, DIGIT_GRID)
    else:
        moved = [pair for part in coarse for pair in _shifted(part.features)]
    masks = [mask for part in coarse for mask in part.shown.swapaxes(0, 1)]
    return [
        _comparison(region.name, region.size, pair, shown)
        for region, pair, shown in zip(REGIONS, moved, masks, strict=True)
        if region.name in scored
    ]


def _registered(maps: NDArray[np.int8], grid: Grid) -> list[tuple[_Moved, _Moved]]:
    """From two templates' fine maps. Each tile takes the step of its own window."""
    first, second = (fine.prepare(one[None], grid, np) for one in maps)
    registered = fine.register(first, second, grid, np)
    best = fine.window_products(registered, grid, np)[0, 0].argmax(axis=1).reshape(-1, *grid.tiles)
    for axis, (cells, tiles) in enumerate(zip(grid.fine_cells, grid.tiles, strict=True), 1):
        best = best.repeat(cells // tiles, axis)

    rows, columns = grid.fine_cells

    def chosen(values: Floats, offsets: Floats, starts: list[tuple[int, int]]) -> list[_Moved]:
        # With each cell's own place, a step shows in its offset.
        places = np.moveaxis(offsets[:, 0, 0], 0, -1) + _places(*values.shape[3:5])
        values, places = (
            np.choose(best[..., None], [whole[:, y:, x:][:, :rows, :columns] for y, x in starts])
            for whole in (values[0, 0].astype(np.float32), places)
        )
        lines = values.max(axis=-1) / _CREASE_STEPS
        return [*map(_Moved, values, places - _places(rows, columns), lines)]

    steps = fine.steps(grid)
    ours = chosen(registered.first, registered.first_offsets, [step.first for step in steps])
    theirs = chosen(registered.second, registered.second_offsets, [step.second for step in steps])
    return [*zip(ours, theirs, strict=True)]


def _shifted(maps: NDArray[np.int8]) -> list[tuple[_Moved, _Moved]]:
    """From two templates' coarse maps. Each tile takes the shift of the window that weighs most."""
    _, _, rows, columns, _ = maps.shape
    plan = elastic.plan(rows, columns)
    top, left = plan.margin
    padded = np.pad(maps.astype(np.float32), [(0, 0), (0, 0), (top, top), (left, left), (0, 0)])
    first, second = (elastic.tiles_of(one[..., None], plan, np.copy) for one in padded)
    products = np.stack([*elastic.window_products(first, second, plan, plan.windows)])
    by_tile = products[:, :, 0, :, 0].argmax(axis=0)[:, plan.windows[0].argmax(axis=0)]
    by_tile = by_tile.reshape(-1, columns // plan.tile, rows // plan.tile).swapaxes(1, 2)
    shifts = np.array(plan.shifts)[by_tile].repeat(plan.tile, 1).repeat(plan.tile, 2)

    def taken(one: Floats, offsets: NDArray[np.intp]) -> _Moved:
        places = _places(rows, columns) + offsets + plan.margin
        # The coarse filters answer to light lines, and keep only signs: a crease is dark to most.
        values = -one[places[..., 0], places[..., 1]]
        return _Moved(values, offsets.astype(np.float32), (values > 0).mean(-1, np.float32))

    return [
        (taken(ours, -(shift // 2)), taken(theirs, shift - shift // 2))
        for ours, theirs, shift in zip(padded[0], padded[1], shifts, strict=True)
    ]


def _comparison(
    name: str, size: tuple[int, int], pair: tuple[_Moved, _Moved], masks: NDArray[np.bool_]
) -> RegionComparison:
    first, second = pair
    cells = np.array(first.values.shape[:2])
    # Shares of the region's height and width.
    places = [(_places(*cells) + 0.5 + side.offsets) / cells for side in pair]
    compared = np.ones(cells, np.bool_)
    for shares, mask in zip(places, masks, strict=True):
        row, column = np.moveaxis(shares.clip(0, 0.999) * mask.shape, -1, 0).astype(np.intp)
        compared &= mask[row, column] & ((shares > 0) & (shares < 1)).all(axis=-1)

    def around(a: Floats, b: Floats) -> Floats:
        sigma = _AGREEMENT_SIGMA_PIXELS * cells[0] / PALM_SIZE[0]
        return np.asarray(cv2.GaussianBlur((a * b).sum(axis=-1), (0, 0), sigma), np.float32)

    energy = np.sqrt(around(first.values, first.values) * around(second.values, second.values))
    points_a, points_b = ((shares * size)[..., ::-1].astype(np.float32) for shares in places)
    lines_a, lines_b = (side.lines.clip(0, 1) for side in pair)
    agreement = around(first.values, second.values) / (energy + 1)
    return RegionComparison(name, points_a, points_b, lines_a, lines_b, agreement, compared)


def _places(rows: int, columns: int) -> NDArray[np.intp]:
    """(rows, columns, 2): each cell's own row and column."""
    return np.moveaxis(np.indices((rows, columns)), 0, -1)
