"""Where in a photo hands may be."""

import math
from typing import NamedTuple

import numpy as np

from thenar.backends import Sight
from thenar.geometry.frames import Frame, View
from thenar.geometry.regions import Box, Floats
from thenar.model.outputs import FINDER_SIZE, FINDER_STRIDE, Found

# At this scale, a hand of 64 pixels is as small as the finder learns. One search covers hands of
# sizes this far apart.
_FINEST_SCALE, _SCALE_STEP = 0.3, 7.5
_LONGEST_ASPECT = 16
_BOX_MARGIN, _BOX_ZOOM = 1.3, 4.0
_MOST_CANDIDATES = 512
_LEAST_PRESENCE = -3.2
# The log-odds that earn a close-up: in the smallest search, and more for each e-fold of its area.
_LEAST_GLIMPSE, _CROWDING = -3.5, 0.45
# A hand that spans fewer pixels in its search is found again, in a view where it spans this many.
_CLOSE_UP_SPAN, _CLOSE_UP_SIZE = 80, 128
# What spans this many pixels in one search is not taken from the finer ones.
_PLAIN_SPAN = 48


class Candidate(NamedTuple):
    frame: Frame
    presence: float
    """The log-odds of a hand."""


def search_view(photo_size: tuple[int, int], box: Box | None, scale: float | None = None) -> View:
    """The photo or the box in whole cells: scaled, or else with `FINDER_SIZE` on its short side."""
    left, top, width, height = box or (0, 0, *photo_size)
    extent = (max(width, height) * _BOX_MARGIN,) * 2 if box else (width, height)
    cell = FINDER_STRIDE / (scale or FINDER_SIZE / max(min(extent), max(extent) / _LONGEST_ASPECT))
    across, down = (max(math.ceil(length / cell - 1e-6), 1) for length in extent)
    x, y = across * cell / 2, down * cell / 2
    centre = np.array([left + (width - extent[0]) / 2 + x, top + (height - extent[1]) / 2 + y])
    return View(centre, np.array([[x, 0], [0, y]]), (across * FINDER_STRIDE, down * FINDER_STRIDE))


def candidates(sight: Sight, box: Box | None) -> list[Candidate]:
    """Likeliest first. Searches at several scales may each give the same hand."""
    views = [first := search_view(sight.photo.size, box)]
    coarsest = first.size[0] / (2 * first.axes[0, 0])
    # A box gives the hand's size roughly, so one finer search is enough.
    finest = min(_FINEST_SCALE, _BOX_ZOOM * coarsest) if box else _FINEST_SCALE
    # The margin spares a 640 x 480 camera a second search at much the same scale.
    if finest > 1.15 * coarsest:
        steps = math.ceil(math.log(finest / coarsest, _SCALE_STEP) - 1e-6)
        scales = np.geomspace(coarsest, finest, steps + 1)[1:]
        views += [search_view(sight.photo.size, box, scale) for scale in scales]
    found, large = [], math.inf
    for view in views:
        half_pixel = view.axes[0, 0] / view.size[0]
        least = _LEAST_GLIMPSE + _CROWDING * math.log(math.prod(view.size) / FINDER_SIZE**2)
        for peak in _peaks(sight.find(view), view, box, least):
            if peak.frame.radius < large:
                small = peak.frame.radius < _CLOSE_UP_SPAN * half_pixel
                found.append(_close_up(sight, peak) if small else peak)
        large = _PLAIN_SPAN * half_pixel
    likely = (candidate for candidate in found if candidate.presence >= _LEAST_PRESENCE)
    return sorted(likely, key=lambda candidate: -candidate.presence)


def _close_up(sight: Sight, glimpse: Candidate) -> Candidate:
    """A hand of a few pixels hardly shows which way it points. This also ends most false alarms."""
    centre, radius = glimpse.frame.centre, glimpse.frame.radius
    view = View(centre, np.eye(2) * radius * _CLOSE_UP_SIZE / _CLOSE_UP_SPAN, (_CLOSE_UP_SIZE,) * 2)
    around = (centre[0] - radius, centre[1] - radius, 2 * radius, 2 * radius)
    peaks = _peaks(sight.find(view), view, around, _LEAST_PRESENCE, most=1)
    return peaks[0] if peaks else glimpse._replace(presence=-math.inf)


def _peaks(
    cells: Floats, view: View, box: Box | None, least: float, most: int = _MOST_CANDIDATES
) -> list[Candidate]:
    """Each is well away from likelier ones."""
    counts = cells.shape[1::-1]
    rows, columns = np.nonzero(cells[..., Found.PRESENCE] >= least)
    cells, peaks = cells[rows, columns], list[Candidate]()
    places = np.column_stack([columns, rows]) + 0.5 + cells[:, Found.OFFSET]
    centres, presence = view.to_photo(2 * places / counts - 1), cells[:, Found.PRESENCE]
    if box is not None:
        presence[((centres < box[:2]) | (centres > np.add(box[:2], box[2:]))).any(axis=1)] = -np.inf
    while len(peaks) < most and presence.max(initial=-np.inf) > -np.inf:
        cell, centre = cells[best := presence.argmax()], centres[best]
        radius = math.exp(cell[Found.LOG_RADIUS]) * 2 * view.axes[0, 0] / counts[0]
        fingers, thumb = cell[Found.TO_FINGERS], cell[Found.TO_THUMB]
        up = fingers * radius / (math.hypot(*fingers) + 1e-9)
        mirrored = bool(fingers[0] * thumb[1] < fingers[1] * thumb[0])
        peaks.append(Candidate(Frame(centre, up, mirrored), float(presence[best])))
        presence[np.linalg.norm(centres - centre, axis=-1) <= 0.55 * radius] = -np.inf
    return peaks
