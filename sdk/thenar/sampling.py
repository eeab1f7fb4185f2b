"""The six regions of a crop, by OpenCV. The aligner's graph and the CUDA kernel give the same."""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from thenar.geometry import REGIONS, Floats, Region, spline_weights


def sample_regions(crop: NDArray[Any], keypoints: Floats, zoom: int = 1) -> list[NDArray[Any]]:
    """Bilinear, with zeros outside. Keypoints run from -1 to 1 across the square crop."""
    points, pictures = ((keypoints.T + 1) * (len(crop) / 2) - 0.5).astype(np.float32), []
    for region in REGIONS:
        grid = points[:, region.points] @ _weights(region, zoom)
        x, y = grid.reshape(2, zoom * region.size[0], -1)
        pictures.append(np.asarray(cv2.remap(crop, x, y, cv2.INTER_LINEAR)))
    return pictures


@cache
def _weights(region: Region, zoom: int) -> Floats:
    rows, columns = region.size
    return np.ascontiguousarray(spline_weights(region, (zoom * rows, zoom * columns)).T)
