"""Where in a photo a hand may be."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from thenar.backends import Sight
from thenar.framing import Frame, View
from thenar.geometry import Box, Floats
from thenar.outputs import FINDER_SIZE, FINDER_STRIDE, Found

# The shorter side in pixels. The second search finds small hands that the first misses.
_SEARCH_SIZES = (FINDER_SIZE, 2 * FINDER_SIZE)
_LONGEST_ASPECT = 16
_BOX_MARGIN = 1.3
_CANDIDATES = 3
_LEAST_PRESENCE = -2.0


def search_view(photo_size: tuple[int, int], box: Box | None, size: int = FINDER_SIZE) -> View:
    """The photo or the box, `size` pixels on its shorter side and a whole number of cells."""
    corner, extent = np.zeros(2), np.array(photo_size, dtype=float)
    if box is not None:
        extent = np.full(2, max(box[2:]) * _BOX_MARGIN)
        corner = np.add(box[:2], (box[2:] - extent) / 2)
    cell = max(extent.min(), extent.max() / _LONGEST_ASPECT) / size * FINDER_STRIDE
    across, down = (max(math.ceil(length / cell - 1e-6), 1) for length in extent)
    half = np.array([across, down]) * cell / 2
    return View(corner + half, np.diag(half), (across * FINDER_STRIDE, down * FINDER_STRIDE))


def candidates(sight: Sight, box: Box | None) -> Iterator[tuple[Frame, float]]:
    """The likeliest frames and their log-odds. Lazy, since the first is nearly always right."""
    for size in _SEARCH_SIZES:
        view = search_view(sight.photo.size, box, size)
        cells = sight.find(view)
        counts = cells.shape[1::-1]
        places = np.indices(counts).T + 0.5 + cells[..., Found.OFFSET]
        centres, cell = view.to_photo(2 * places / counts - 1), 2 * view.axes[0, 0] / counts[0]
        if box is not None:
            outside = (centres < box[:2]) | (centres > np.add(box[:2], box[2:]))
            cells[outside.any(axis=-1), Found.PRESENCE] = -np.inf
        # More cells give more chances of a false alarm.
        cells[..., Found.PRESENCE] -= 2 * math.log(size / FINDER_SIZE)
        yield from _peaks(cells, centres, cell)


def _peaks(
    cells: Floats, centres: NDArray[np.floating], cell: float
) -> Iterator[tuple[Frame, float]]:
    """Best first, each well away from those before it."""
    presence = cells[..., Found.PRESENCE]
    for _ in range(_CANDIDATES):
        best = np.unravel_index(presence.argmax(), presence.shape)
        if presence[best] < _LEAST_PRESENCE:
            return
        radius = math.exp(cells[best][Found.LOG_RADIUS]) * cell
        fingers, thumb = cells[best][Found.TO_FINGERS], cells[best][Found.TO_THUMB]
        up = fingers * radius / (math.hypot(*fingers) + 1e-9)
        mirrored = bool(fingers[0] * thumb[1] < fingers[1] * thumb[0])
        yield Frame(centres[best], up, mirrored), float(presence[best])
        presence[np.linalg.norm(centres - centres[best], axis=-1) < 0.7 * radius] = -np.inf
