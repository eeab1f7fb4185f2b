"""The detect stage: where in each photo hands may be."""

import math
from collections import defaultdict
from collections.abc import Sequence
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
# A hand that spans fewer pixels in its search is found again, in a view where it spans this many.
_CLOSE_UP_SPAN_PIXELS = 80
_CLOSE_UP_PIXELS = 128
# What spans this many pixels in one search is not taken from the finer ones.
_PLAIN_SPAN_PIXELS = 48
# Non-maximum suppression clears this share of a candidate's radius around it.
_SUPPRESSED_SHARE = 0.55


class Candidate(NamedTuple):
    frame: Frame
    presence: float
    """The log-odds of a hand."""


class _Search(NamedTuple):
    """One run of the detector on part of a photo."""

    view: View
    least_presence: float
    within: Box | None
    """Only hands whose centres lie here count."""
    pixel: float
    """The side of one of the view's pixels, in the photo's pixels."""
    largest_radius: float = math.inf
    """In the photo's pixels. A coarser search covers larger hands."""


def detect(batch: PhotoBatch, box: Box | None) -> list[list[Candidate]]:
    """Finds what may be hands, in two runs of the detector: every scale, and then close-ups.

    Args:
        batch: The photos.
        box: Where the caller says that the hand is, in every photo.

    Returns:
        Each photo's candidates, likeliest first. Several may be the same hand.
    """
    searches = [
        (number, search)
        for number, photo in enumerate(batch.photos)
        for search in _searches(photo.size, box)
    ]
    found: list[list[Candidate]] = [[] for _ in batch.photos]
    close_ups = []
    for (photo, search), peaks in zip(
        searches, _run(batch, searches, _MOST_CANDIDATES_A_SEARCH), strict=True
    ):
        for peak in peaks:
            radius = peak.frame.radius
            if radius >= search.largest_radius:
                continue
            if 2 * radius < _CLOSE_UP_SPAN_PIXELS * search.pixel:
                close_ups.append((photo, _close_up(peak.frame)))
            elif peak.presence >= _LEAST_PRESENCE:
                found[photo].append(peak)
    for (photo, _), peaks in zip(close_ups, _run(batch, close_ups, most=1), strict=True):
        found[photo] += peaks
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
        crowding = _CROWDING * math.log(math.prod(view.size) / FINDER_SIZE**2)
        searches.append(_Search(view, _LEAST_FOR_CLOSE_UP + crowding, box, pixel, largest_radius))
        largest_radius = _PLAIN_SPAN_PIXELS * pixel / 2
    return tuple(searches)


def _close_up(frame: Frame) -> _Search:
    """A hand of a few pixels hardly shows which way it points. This also ends most false alarms."""
    (x, y), radius = frame.centre.tolist(), frame.radius
    half_side = radius * _CLOSE_UP_PIXELS / _CLOSE_UP_SPAN_PIXELS
    axes = np.array([[half_side, 0], [0, half_side]])
    view = View(frame.centre, axes, (_CLOSE_UP_PIXELS, _CLOSE_UP_PIXELS))
    around = (x - radius, y - radius, 2 * radius, 2 * radius)
    return _Search(view, _LEAST_PRESENCE, around, 2 * half_side / _CLOSE_UP_PIXELS)


def _run(
    batch: PhotoBatch, searches: Sequence[tuple[int, _Search]], most: int
) -> list[list[Candidate]]:
    """Up to `most` peaks for each search of a numbered photo."""
    by_size = defaultdict(list)
    for number, (_, search) in enumerate(searches):
        by_size[search.view.size].append(number)
    groups = [
        Views.of([searches[n][0] for n in numbers], [searches[n][1].view for n in numbers])
        for numbers in by_size.values()
    ]
    outputs = batch.run("finder", groups, replicate=True)
    peaks: dict[int, list[Candidate]] = {}
    for numbers, views, output in zip(by_size.values(), groups, outputs, strict=True):
        found = _peaks(output["cells"], views, [searches[n][1] for n in numbers], most)
        peaks.update(zip(numbers, found, strict=True))
    return [peaks[number] for number in range(len(searches))]


def _peaks(
    cells: Floats, views: Views, searches: Sequence[_Search], most: int
) -> list[list[Candidate]]:
    """Each search's candidates, from `cells`: (searches, rows, columns, `Found.CHANNELS`)."""
    least = np.array([search.least_presence for search in searches])
    owners, rows, columns = np.nonzero(cells[..., Found.PRESENCE] >= least[:, None, None])
    likely = cells[owners, rows, columns]  # (likely cells, channels)
    cell_sides = np.array([FINDER_STRIDE * search.pixel for search in searches])[owners]
    from_middle = np.array([columns - (cells.shape[2] - 1) / 2, rows - (cells.shape[1] - 1) / 2]).T
    offsets = (from_middle + likely[:, Found.OFFSET]) * cell_sides[:, None]
    centres = (views.centres[owners] + offsets).astype(np.float32)
    radii = np.exp(likely[:, Found.LOG_RADIUS], dtype=float) * cell_sides

    order = np.lexsort((-likely[:, Found.PRESENCE], owners))
    if searches[0].within is not None:
        boxes = np.array([search.within for search in searches])[owners]
        past_corner = centres - boxes[:, :2]
        order = order[((past_corner >= 0) & (past_corner <= boxes[:, 2:])).all(axis=1)[order]]
    kept = _suppress_non_maxima(order, owners, centres, radii, most)

    peaks: list[list[Candidate]] = [[] for _ in searches]
    for owner, cell, centre, radius in zip(
        owners[kept].tolist(),
        likely[kept].tolist(),
        centres[kept],
        radii[kept].tolist(),
        strict=True,
    ):
        (fingers_x, fingers_y), (thumb_x, thumb_y) = cell[Found.TO_FINGERS], cell[Found.TO_THUMB]
        stretch = radius / (math.hypot(fingers_x, fingers_y) + 1e-9)
        up = np.array([fingers_x * stretch, fingers_y * stretch])
        mirrored = fingers_x * thumb_y < fingers_y * thumb_x
        peaks[owner].append(Candidate(Frame(centre, up, mirrored), cell[Found.PRESENCE]))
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
