"""The 42 keypoints, the six regions and their thin-plate splines: the one definition.

Everything is described for an upright right palm: fingers up, thumb on the right. A pixel's
centre is at (column + 0.5, row + 0.5), so resizing a photo only scales its keypoints.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

Array = Any
"""NumPy's or PyTorch's, in arithmetic that is written once for both."""
Floats = NDArray[np.float32]
Pixels = NDArray[np.uint8]
Side = Literal["left", "right"]
Surface = Literal["palm", "back"]
SURFACES: tuple[Surface, ...] = get_args(Surface)
Box = tuple[float, float, float, float]

KEYPOINTS = 42
PALM_SIZE = (128, 128)
DIGIT_SIZE = (128, 32)

# Where each keypoint lands in its region, as (x, y) shares of the region's width and height.
_PALM = tuple((x, y) for x in (0, 0.5, 1) for y in (0, 0.5, 1))
_FINGER = (*((x, y) for y in (1, 0.66, 0.34) for x in (0, 1)), (0.5, 0))
_THUMB = (*((x, y) for y in (1, 0.52) for x in (0, 1)), (0.5, 0))


@dataclass(frozen=True, eq=False)
class Region:
    name: str
    points: slice
    anchors: tuple[tuple[float, float], ...]
    size: tuple[int, int]


REGIONS = (
    Region("palm", slice(0, 9), _PALM, PALM_SIZE),
    Region("little", slice(9, 16), _FINGER, DIGIT_SIZE),
    Region("ring", slice(16, 23), _FINGER, DIGIT_SIZE),
    Region("middle", slice(23, 30), _FINGER, DIGIT_SIZE),
    Region("index", slice(30, 37), _FINGER, DIGIT_SIZE),
    Region("thumb", slice(37, 42), _THUMB, DIGIT_SIZE),
)
PALM, DIGITS = REGIONS[0], REGIONS[1:]
_AREAS = np.array([np.prod(region.size) for region in REGIONS], dtype=np.float32)
REGION_SHARES: Floats = _AREAS / _AREAS.sum()

# A frame is the square around a hand: its centre, and the vector from there to the middle of its
# top edge. Both are linear in the keypoints, `FRAME @ keypoints`, and neither depends on the side.
_WRIST, _FINGERS = np.eye(KEYPOINTS)[5], np.eye(KEYPOINTS)[9:37].mean(axis=0)
FRAME = np.stack([0.3 * _WRIST + 0.7 * _FINGERS, 0.93 * (_FINGERS - _WRIST)]).astype(np.float32)
_PALM_AXES: Floats = (np.array(_PALM, np.float32).T * 2 - 1) / np.float32(3)


@cache
def spline_weights(region: Region, size: tuple[int, int] | None = None) -> Floats:
    """W, of shape (rows * columns, points): `W @ keypoints` is the region's sampling grid."""
    rows, columns = size or region.size
    # Solved in the region's true shape: a finger's spline bends differently if made square.
    shape = np.array(region.size[::-1]) / max(region.size)
    anchors = np.array(region.anchors) * shape
    x, y = np.meshgrid((np.arange(columns) + 0.5) / columns, (np.arange(rows) + 0.5) / rows)

    def basis(points: NDArray[np.float64]) -> NDArray[np.float64]:
        squared = ((points[:, None] - anchors) ** 2).sum(axis=-1)
        radial = squared * np.log(np.maximum(squared, 1e-30))
        return np.column_stack([radial, np.ones(len(points)), points])

    top = basis(anchors)
    system = np.vstack([top, np.column_stack([top[:, -3:].T, np.zeros((3, 3))])])
    weights = basis(np.column_stack([x.ravel(), y.ravel()]) * shape) @ np.linalg.inv(system)
    result = np.ascontiguousarray(weights[:, : len(anchors)], dtype=np.float32)
    result.flags.writeable = False
    return result


def region_table() -> NDArray[np.int32]:
    """For the CUDA sampler: each region's first keypoint, number of keypoints, rows and columns."""
    return np.array([(r.points.start, len(r.anchors), *r.size) for r in REGIONS], dtype=np.int32)


def sampler_weights() -> Floats:
    """For the CUDA sampler: every region's W, transposed, side by side and padded with zeros."""
    most = max(len(region.anchors) for region in REGIONS)
    parts = [np.pad(spline_weights(r).T, [(0, most - len(r.anchors)), (0, 0)]) for r in REGIONS]
    return np.ascontiguousarray(np.hstack(parts))


@cache
def cell_weights(palm: tuple[int, int], digit: tuple[int, int]) -> Floats:
    """Times all the keypoints, it gives the centre of every cell in maps of these sizes."""
    select = np.eye(KEYPOINTS, dtype=np.float32)
    sizes = [palm, *(digit for _ in DIGITS)]
    pairs = zip(REGIONS, sizes, strict=True)
    return np.vstack([spline_weights(r, size) @ select[r.points] for r, size in pairs])


def inside(points: Floats, size: tuple[int, int]) -> NDArray[np.bool_]:
    x, y = points[..., 0], points[..., 1]
    return (x >= 0) & (y >= 0) & (x <= size[0]) & (y <= size[1])


def palm_axes(keypoints: Floats) -> Floats:
    """Across the palm towards the thumb, and down it towards the wrist."""
    return _PALM_AXES @ keypoints[PALM.points]


def side_of(keypoints: Floats) -> Side:
    """Which palm these keypoints outline, from the way its corners turn."""
    across, down = palm_axes(keypoints).tolist()
    return "right" if across[0] * down[1] > across[1] * down[0] else "left"
