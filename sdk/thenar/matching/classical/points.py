"""Reference points on a grey 128 x 128 palm, as rows and columns."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import Pixels

Points = NDArray[np.intp]

_SIGMAS_PIXELS = (0.65, 0.2)
_MARGIN_PIXELS = 4
_PREWITT = np.outer((1, 1, 1), (-1, 0, 1))
_SOBEL = np.outer((1, 2, 1), (-1, 0, 1))
_ROBERTS = np.diag((1, -1))
_EDGE_SHARE = 0.035
_LEAST_EDGE_PIXELS = 8
_MOST_POINTS = 220


def dog_points(palm: Pixels, count: int = 144) -> Points:
    """The strongest difference of Gaussians in each cell of a square grid."""
    wide, narrow = (
        cv2.GaussianBlur(palm.astype(np.float32), (5, 5), sigma) for sigma in _SIGMAS_PIXELS
    )
    across = math.isqrt(count)
    cell = (len(palm) - 2 * _MARGIN_PIXELS) // across
    start = (len(palm) - cell * across) // 2
    inner = np.subtract(wide, narrow)[start : start + cell * across, start : start + cell * across]
    best = (
        inner.reshape(across, cell, across, cell).swapaxes(1, 2).reshape(count, -1).argmax(axis=1)
    )
    corners = np.indices((across, across)).reshape(2, -1).T * cell + start
    return corners + np.column_stack(np.divmod(best, cell))


def edge_points(palm: Pixels) -> Points:
    """Where Prewitt, Roberts or Sobel finds a long edge, which is mostly along major creases."""
    smooth = palm.astype(np.float32)
    enhanced = np.subtract(*(cv2.GaussianBlur(smooth, (0, 0), sigma) for sigma in (1.2, 8)))
    edges, inner = np.zeros(palm.shape, np.uint8), (slice(_MARGIN_PIXELS, -_MARGIN_PIXELS),) * 2
    for kernel in (_PREWITT, _ROBERTS, _SOBEL):
        pair = (
            cv2.filter2D(enhanced, -1, k.astype(np.float32)) for k in (kernel, np.rot90(kernel))
        )
        strength = np.hypot(*pair)[inner]
        edges[inner] |= strength > np.quantile(strength, 1 - _EDGE_SHARE)
    _, parts, statistics, _ = cv2.connectedComponentsWithStats(edges, connectivity=8)
    is_long = statistics[:, cv2.CC_STAT_AREA] >= _LEAST_EDGE_PIXELS
    long = is_long[np.asarray(parts, np.intp)] & (edges > 0)
    # Each square of four pixels gives one point.
    points = np.unique(np.argwhere(long) // 2, axis=0) * 2
    return points[np.linspace(0, len(points) - 1, min(len(points), _MOST_POINTS)).astype(int)]
