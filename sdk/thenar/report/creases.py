"""Draws what the matcher scored. Nothing here compares anything: `explain` has done that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from thenar.geometry.regions import DIGITS, REGIONS, Floats, Pixels, Region, spline_weights
from thenar.matching.explain import RegionComparison
from thenar.media.pixels import Photo
from thenar.report.pictures import BLANK, sample
from thenar.template.value import Template

# Blue and orange, which colour-blind readers tell apart, and which print dark and light in grey.
_AGREE = (0, 84, 200)
_DIFFER = (255, 128, 0)
_NEITHER = (248, 248, 248)
_NOT_COMPARED = (130, 130, 130)

# A crease is drawn from the first strength on, and in full colour from the second.
_CREASE_STRENGTHS = (0.5, 0.95)
# The matcher bends strangers' creases onto each other too, so most of theirs agree a little. Where
# both photos show a crease, it differs below the first agreement and agrees above the second.
_DIFFERS_BELOW = 0.2
_AGREES_ABOVE = 0.4
# The skin under the colours is drawn pale, around this grey level.
_PALE_GREY = 228
_HIGHLIGHT_PERCENTILE = 95
_HIGHLIGHT_LEVEL = 225
_MOST_GAIN = 4
_EVERY_NTH = 8
# In the aligned region's pixels.
_MESH_SPACING_PIXELS = 16
_GAP_PER_HEIGHT = 0.02


@dataclass(frozen=True)
class Layer:
    """One photo's part in the comparison of a region. Arrays are (rows, columns, ...) of cells."""

    region: Region
    points: Floats
    """x and y in the aligned region's pixels."""
    agreeing: Floats
    """The strength of a crease that both photos show alike."""
    differing: Floats
    """The strength of a crease of this photo that the other lacks, or shows running otherwise."""
    compared: NDArray[np.bool_]


def layers(comparison: RegionComparison) -> tuple[Layer, Layer]:
    """The first photo's and the second's."""
    region = region_named(comparison.name)
    in_both = np.minimum(comparison.lines_a, comparison.lines_b)
    agreeing = np.where(comparison.agreement > _AGREES_ABOVE, in_both, 0)
    not_differing = np.where(comparison.agreement > _DIFFERS_BELOW, in_both, 0)

    def layer(points: Floats, lines: Floats) -> Layer:
        return Layer(region, points, agreeing, lines - not_differing, comparison.compared)

    return (
        layer(comparison.points_a, comparison.lines_a),
        layer(comparison.points_b, comparison.lines_b),
    )


def registered(photo: Photo, template: Template, layer: Layer, height: int) -> Pixels:
    """The region, bent as it was scored, so that the same place in both pictures was compared.

    Each pixel comes straight from the photo, not from the small picture that the matcher used.
    """
    region = layer.region
    aligned = spline_weights(region) @ template.keypoints[region.points]
    reach = region.size[1] // 2
    grid = _extended(aligned.reshape(*region.size, 2), reach)
    in_grid = (layer.points + reach - 0.5).astype(np.float32)
    cells = cv2.remap(grid, in_grid[..., 0], in_grid[..., 1], cv2.INTER_LINEAR)

    # Resizing would hold the outer half cell still, so a cell is added all round and then cut off.
    rows, columns = layer.compared.shape
    width = _width_of(region, height)
    down, across = round(height / rows), round(width / columns)
    positions = cv2.resize(_extended(cells, 1), (width + 2 * across, height + 2 * down))
    return sample(photo, np.asarray(positions[down:-down, across:-across], np.float32))


def brightened(picture: Pixels) -> Pixels:
    """A dark picture times one factor, so that its creases survive printing."""
    brightest_channel = picture[::_EVERY_NTH, ::_EVERY_NTH].max(axis=-1)
    in_photo = (picture[::_EVERY_NTH, ::_EVERY_NTH] != BLANK).any(axis=-1)
    if not in_photo.any():
        return picture
    highlights = np.percentile(brightest_channel[in_photo], _HIGHLIGHT_PERCENTILE)
    gain = np.clip(_HIGHLIGHT_LEVEL / max(highlights, 1), 1, _MOST_GAIN)
    return np.asarray(cv2.convertScaleAbs(picture, alpha=gain), np.uint8)


def with_creases(picture: Pixels, layer: Layer) -> Pixels:
    """A `registered` picture, pale, with its agreeing and its differing creases in colour."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    usual = float(np.median(grey[::_EVERY_NTH, ::_EVERY_NTH]))
    drawing = cv2.cvtColor(cv2.add(grey, _PALE_GREY - usual), cv2.COLOR_GRAY2RGB)
    for strength, colour in ((layer.differing, _DIFFER), (layer.agreeing, _AGREE)):
        drawing = _tinted(drawing, colour, strength * layer.compared, _CREASE_STRENGTHS)
    return _tinted(drawing, _NOT_COMPARED, ~layer.compared, (0, 1))


def agreement_map(comparison: RegionComparison, height: int) -> Pixels:
    """The matcher's agreement in colour, under a mesh that shows how it bent the second photo."""
    region = region_named(comparison.name)
    channels = np.transpose([_DIFFER, _NEITHER, _AGREE])
    levels = (2 * _DIFFERS_BELOW - 1, _DIFFERS_BELOW, 1)
    colours = np.dstack([np.interp(comparison.agreement, levels, ramp) for ramp in channels])
    colours[~comparison.compared] = _NOT_COMPARED
    picture = cv2.resize(colours.astype(np.uint8), (_width_of(region, height), height))

    rows, columns = comparison.compared.shape
    zoom = height / region.size[0]
    cell_size = np.divide(region.size[::-1], (columns, rows))
    centres = (np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))) + 0.5) * cell_size
    bent = centres + comparison.points_b - comparison.points_a
    mesh = (bent * zoom).round().astype(np.int32)
    across, down = np.maximum(_MESH_SPACING_PIXELS // cell_size, 1).astype(int)
    lines = [*mesh[down // 2 :: down], *mesh.swapaxes(0, 1)[across // 2 :: across]]
    cv2.polylines(picture, [line.copy() for line in lines], False, (0, 0, 0), 1, cv2.LINE_AA)
    return np.asarray(picture, np.uint8)


def digits_in_a_row(pictures: Mapping[Region, Pixels]) -> Pixels | None:
    """Little finger to thumb, with a blank for each that has no picture. None if none has."""
    shapes = [pictures[digit].shape for digit in DIGITS if digit in pictures]
    if not shapes:
        return None
    height = shapes[0][0]
    blank = np.asarray(Image.new("RGB", shapes[0][1::-1], BLANK))
    gap = np.full((height, round(_GAP_PER_HEIGHT * height), 3), 255, np.uint8)
    parts = []
    for digit in DIGITS:
        parts += [gap, pictures.get(digit, blank)]
    return np.hstack(parts[1:])


def region_named(name: str) -> Region:
    return next(region for region in REGIONS if region.name == name)


def _width_of(region: Region, height: int) -> int:
    rows, columns = region.size
    return height * columns // rows


def _extended(positions: NDArray[Any], border: int) -> Floats:
    """Continues a grid of positions, (rows, columns, 2), beyond its edges at the same slope."""
    widths = [(border, border), (border, border), (0, 0)]
    return np.pad(positions.astype(np.float32), widths, mode="reflect", reflect_type="odd")


def _tinted(
    picture: NDArray[Any],
    colour: tuple[int, int, int],
    cells: NDArray[Any],
    strengths: tuple[float, float],
) -> Pixels:
    """As if seen through glass whose colour begins at the first strength, full at the second.

    `cells` is (rows, columns), from 0 to 1. The skin's own lines still show through.
    """
    levels = cv2.resize(
        (cells * 255).astype(np.uint8), picture.shape[1::-1], interpolation=cv2.INTER_CUBIC
    )
    ramps = [np.interp(np.linspace(0, 1, 256), strengths, (255, channel)) for channel in colour]
    glass = cv2.LUT(cv2.merge([levels] * 3), np.dstack(ramps).astype(np.uint8))
    return np.asarray(cv2.multiply(picture, glass, scale=1 / 255), np.uint8)
