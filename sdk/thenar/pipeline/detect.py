"""The detect stage: where in each photo hands may be."""

import math
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from thenar.backends import PhotoBatch
from thenar.geometry.frames import Frame, View
from thenar.geometry.regions import Box, Floats
from thenar.geometry.views import Views
from thenar.model.outputs import FINDER_SIZE, FINDER_STRIDE, Found

# At this scale, a hand of 64 pixels is as small as the detector learns.
_FINEST_SCALE = 0.3
# One search covers hands whose sizes differ by this factor.
_SCALE_STEP = 7.5
# This spares a 640 x 480 camera a second search at much the same scale.
_LEAST_SCALE_STEP = 1.15
_LONGEST_ASPECT = 16
# A search covers this multiple of the caller's box, and is at most this many times finer.
_BOX_MARGIN = 1.3
_BOX_ZOOM = 4.0
_MOST_CANDIDATES_A_SEARCH = 512
# Log-odds: of a candidate, and of what earns a close-up in the smallest search.
_LEAST_PRESENCE = -3.2
_LEAST_FOR_CLOSE_UP = -3.5
# The latter rises by this much for each e-fold of a search's area.
_CROWDING = 0.45
# Log-odds. A hand that the photo's edges cut may be fainter, but not one that is seen close up.
_LEAST_IN_CLOSE_UP = -1.6
# A hand that spans fewer pixels in its search is found again, in a view where it spans this many.
_CLOSE_UP_SPAN_PIXELS = 80
_CLOSE_UP_PIXELS = 128
# What spans this many pixels in one search is not taken from the finer ones.
_PLAIN_SPAN_PIXELS = 48
# A photo with nothing of these log-odds is searched from farther off too, for a hand that overflows
# it. There, its short side spans this share of the view, and a hand's frame at least that side.
_CLEAR_PRESENCE = 2.0
_FAR_OFF_SHARE = 0.5
# Non-maximum suppression clears this share of a candidate's radius around it.
_SUPPRESSED_SHARE = 0.55
# A large photo has more places where a small thing may look like a hand. One counts for each square
# of this side, or of the candidate's if that is larger, up to those of 12 megapixels.
_PLACE_PIXELS = 640
_MOST_PLACES = 30


class Detection(NamedTuple):
    """A candidate for a hand."""

    frame: Frame
    presence: float
    """The log-odds of a hand."""
    places: float = 1.0
    """How many like it the search could have come upon by chance, for one in a small photo."""


class _Search(NamedTuple):
    """One scale at which a photo is searched."""

    view: View
    largest_radius: float
    """In the photo's pixels. A coarser search covers larger hands."""


# A cell that survived non-maximum suppression. Lengths are in the photo's pixels.
_PEAK = np.dtype(
    [
        ("photo", np.intp),
        ("view", np.intp),  # Its place among the views of one size.
        ("centre", np.float32, 2),
        ("radius", float),
        ("pixel", float),  # The side of one of its view's pixels.
        ("cell", np.float32, Found.CHANNELS),
    ]
)
_Peaks = NDArray[np.void]


def detect(batch: PhotoBatch, box: Box | None) -> list[list[Detection]]:
    """Finds what may be hands, at every scale, then in close-ups, and last from farther off.

    Args:
        batch: The photos.
        box: Where the caller says that the hand is, in every photo.

    Returns:
        Each photo's candidates, likeliest first. Several may be the same hand.
    """
    peaks = _search(batch, box)
    is_small = 2 * peaks["radius"] < _CLOSE_UP_SPAN_PIXELS * peaks["pixel"]
    found: list[list[Detection]] = [[] for _ in batch.photos]
    _add_candidates(found, peaks[~is_small])
    if is_small.any():
        _add_candidates(found, _in_close_ups(batch, peaks[is_small]))
    unclear = [
        number
        for number, candidates in enumerate(found)
        if not any(candidate.presence >= _CLEAR_PRESENCE for candidate in candidates)
    ]
    if unclear:
        _add_candidates(found, _from_farther_off(batch, unclear, box))
    if box is None:
        found = [
            [_with_places(candidate, photo.size) for candidate in candidates]
            for photo, candidates in zip(batch.photos, found, strict=True)
        ]
    return [sorted(candidates, key=lambda candidate: -candidate.presence) for candidates in found]


def search_view(photo_size: tuple[int, int], box: Box | None, scale: float | None = None) -> View:
    """The photo or the box in whole cells: scaled, or else with `FINDER_SIZE` on its short side."""
    left, top, width, height = box or (0, 0, *photo_size)
    extent = (max(width, height) * _BOX_MARGIN,) * 2 if box else (width, height)
    scale = scale or FINDER_SIZE / max(min(extent), max(extent) / _LONGEST_ASPECT)
    cell = FINDER_STRIDE / scale
    across, down = (max(math.ceil(length / cell - 1e-6), 1) for length in extent)
    half_sides = np.array([across, down]) * cell / 2
    corner = np.array([left + (width - extent[0]) / 2, top + (height - extent[1]) / 2])
    size = across * FINDER_STRIDE, down * FINDER_STRIDE
    return View(corner + half_sides, np.diag(half_sides), size)


@lru_cache(maxsize=256)
def _searches(photo_size: tuple[int, int], box: Box | None) -> tuple[_Search, ...]:
    """From the coarsest scale to the finest."""
    views = [search_view(photo_size, box)]
    coarsest = views[0].size[0] / (2 * views[0].axes[0, 0])
    # A box gives the hand's size roughly, so one finer search is enough.
    finest = min(_FINEST_SCALE, _BOX_ZOOM * coarsest) if box else _FINEST_SCALE
    if finest > _LEAST_SCALE_STEP * coarsest:
        steps = math.ceil(math.log(finest / coarsest, _SCALE_STEP) - 1e-6)
        scales = np.geomspace(coarsest, finest, steps + 1)[1:]
        views += [search_view(photo_size, box, scale) for scale in scales]
    searches, largest_radius = [], math.inf
    for view in views:
        pixel = float(2 * view.axes[0, 0] / view.size[0])
        searches.append(_Search(view, largest_radius))
        largest_radius = _PLAIN_SPAN_PIXELS * pixel / 2
    return tuple(searches)


def _search(batch: PhotoBatch, box: Box | None) -> _Peaks:
    """The peaks of every photo at every scale."""
    by_size = defaultdict(list)
    for number, photo in enumerate(batch.photos):
        for search in _searches(photo.size, box):
            by_size[search.view.size].append((number, *search))
    groups, radius_limits = [], []
    for searches in by_size.values():
        photos, crops, largest_radii = zip(*searches, strict=True)
        groups.append(Views.of(photos, crops))
        radius_limits.append(np.array(largest_radii))
    outputs = batch.run("finder", groups, replicate=True)
    found = []
    for views, limits, output in zip(groups, radius_limits, outputs, strict=True):
        least = _LEAST_FOR_CLOSE_UP + _CROWDING * math.log(math.prod(views.size) / FINDER_SIZE**2)
        boxes = None if box is None else np.tile(box, (len(views), 1))
        peaks = _peaks(output["cells"], views, least, boxes, _MOST_CANDIDATES_A_SEARCH)
        found.append(peaks[peaks["radius"] < limits[peaks["view"]]])
    return np.concatenate(found) if len(found) > 1 else found[0]


def _in_close_ups(batch: PhotoBatch, small: _Peaks) -> _Peaks:
    """A hand of a few pixels hardly shows which way it points. This also ends most false alarms."""
    centres, radii = small["centre"], small["radius"][:, None]
    axes = radii[..., None] * np.eye(2) * (_CLOSE_UP_PIXELS / _CLOSE_UP_SPAN_PIXELS)
    views = Views(small["photo"].tolist(), centres, axes, (_CLOSE_UP_PIXELS, _CLOSE_UP_PIXELS))
    (output,) = batch.run("finder", [views], replicate=True)
    boxes = np.hstack([centres - radii, 2 * radii, 2 * radii])
    return _peaks(output["cells"], views, _LEAST_IN_CLOSE_UP, boxes, most=1)


def _from_farther_off(batch: PhotoBatch, photos: list[int], box: Box | None) -> _Peaks:
    """A hand that the photo's edges cut shows its shape only when there is room around it."""
    sizes = np.array([batch.photos[number].size for number in photos], float)
    short_sides = sizes.min(axis=1)
    axes = short_sides[:, None, None] * np.eye(2) / (2 * _FAR_OFF_SHARE)
    views = Views(photos, sizes / 2, axes, (FINDER_SIZE, FINDER_SIZE))
    (output,) = batch.run("finder", [views], replicate=False)
    boxes = None if box is None else np.tile(box, (len(views), 1))
    peaks = _peaks(output["cells"], views, _LEAST_PRESENCE, boxes, most=1)
    return peaks[2 * peaks["radius"] >= short_sides[peaks["view"]]]


def _add_candidates(found: list[list[Detection]], peaks: _Peaks) -> None:
    for photo, centre, radius, cell in zip(
        peaks["photo"].tolist(),
        peaks["centre"],
        peaks["radius"].tolist(),
        peaks["cell"].tolist(),
        strict=True,
    ):
        if cell[Found.PRESENCE] < _LEAST_PRESENCE:
            continue
        (fingers_x, fingers_y), (thumb_x, thumb_y) = cell[Found.TO_FINGERS], cell[Found.TO_THUMB]
        stretch = radius / (math.hypot(fingers_x, fingers_y) + 1e-9)
        up = np.array([fingers_x * stretch, fingers_y * stretch])
        mirrored = fingers_x * thumb_y < fingers_y * thumb_x
        found[photo].append(Detection(Frame(centre, up, mirrored), cell[Found.PRESENCE]))


def _with_places(candidate: Detection, photo_size: tuple[int, int]) -> Detection:
    places = math.prod(photo_size) / max(2 * candidate.frame.radius, _PLACE_PIXELS) ** 2
    return candidate._replace(places=min(max(places, 1), _MOST_PLACES))


def _peaks(
    cells: Floats, views: Views, least: float, boxes: NDArray[np.floating] | None, most: int
) -> _Peaks:
    """Up to `most` for each view.

    Args:
        cells: (views, rows, columns, `Found.CHANNELS`).
        views: What the detector was shown.
        least: The log-odds below which a cell is ignored.
        boxes: (views, 4). Only hands whose centres lie in their view's box count.
        most: The likeliest are kept.
    """
    owners, rows, columns = np.nonzero(cells[..., Found.PRESENCE] >= least)
    likely = cells[owners, rows, columns]  # (likely cells, channels)
    cell_sides = views.axes[owners, 0, 0] * (2 / cells.shape[2])
    from_middle = np.array([columns - (cells.shape[2] - 1) / 2, rows - (cells.shape[1] - 1) / 2]).T
    offsets = (from_middle + likely[:, Found.OFFSET]) * cell_sides[:, None]
    centres = (views.centres[owners] + offsets).astype(np.float32, order="C")
    radii = np.exp(likely[:, Found.LOG_RADIUS], dtype=float) * cell_sides

    order = np.lexsort((-likely[:, Found.PRESENCE], owners))
    if boxes is not None:
        past_corner = centres - boxes[owners, :2]
        is_within = ((past_corner >= 0) & (past_corner <= boxes[owners, 2:])).all(axis=1)
        order = order[is_within[order]]
    kept = np.array(_suppress_non_maxima(order, owners, centres, radii, most), np.intp)

    peaks = np.empty(len(kept), _PEAK)
    peaks["view"] = owners[kept]
    peaks["photo"] = np.take(views.photos, peaks["view"])
    peaks["centre"] = centres[kept]
    peaks["radius"] = radii[kept]
    peaks["pixel"] = cell_sides[kept] / FINDER_STRIDE
    peaks["cell"] = likely[kept]
    return peaks


def _suppress_non_maxima(
    order: NDArray[np.intp],
    owners: NDArray[np.intp],
    centres: Floats,
    radii: NDArray[np.float64],
    most: int,
) -> list[int]:
    """The cells that lie well away from all likelier ones of their own search.

    `order` lists the cells search by search, likeliest first. Each round keeps one of each search.
    """
    points = centres.view(np.complex64)[:, 0]
    kept: list[int] = []
    for _ in range(most):
        if not len(order):
            break
        searches = owners[order]
        best = order[np.searchsorted(searches, searches)]  # For each cell, its search's likeliest.
        kept += order[order == best].tolist()
        order = order[np.abs(points[order] - points[best]) > _SUPPRESSED_SHARE * radii[best]]
    return kept
