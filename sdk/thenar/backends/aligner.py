"""The six regions of a crop, by OpenCV. The aligner's graph and the CUDA kernel give the same."""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import DIGITS, PALM, Floats, Region, spline_weights


def sample_regions(crop: NDArray[Any], keypoints: Floats, zoom: int = 1) -> list[NDArray[Any]]:
    """The palm, then the digits: each is (regions, rows, columns, channels).

    Bilinear, with zeros outside. Keypoints run from -1 to 1 across the square crop.
    """
    points, parts = ((keypoints.T + 1) * (len(crop) / 2) - 0.5).astype(np.float32), []
    for regions in ((PALM,), DIGITS):
        grid = np.hstack([points[:, r.points] @ _weights(r, zoom) for r in regions])
        # As one row if it fits. For more, OpenCV wakes threads that spin while the networks run.
        x, y = grid.reshape(2, zoom**2, -1)
        rows, columns = (zoom * length for length in regions[0].size)
        parts.append(
            cv2.remap(crop, x, y, cv2.INTER_LINEAR).reshape(len(regions), rows, columns, -1)
        )
    return parts


@cache
def _weights(region: Region, zoom: int) -> Floats:
    rows, columns = region.size
    return np.ascontiguousarray(spline_weights(region, (zoom * rows, zoom * columns)).T)
