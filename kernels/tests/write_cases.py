"""Writes what cases.h reads, with answers from the Python geometry: write_cases.py FOLDER"""

import itertools
import struct
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import (
    KEYPOINTS,
    REGIONS,
    Floats,
    region_table,
    sampler_weights,
    spline_weights,
)

TYPES = ("uint8", "float16", "float32")


def awkward_keypoints(batch: int, random: np.random.Generator) -> Floats:
    """Most regions cross the image's border, and some are NaN, infinite or far away."""
    keypoints = random.uniform(-1.3, 1.3, (batch, KEYPOINTS, 2)).astype(np.float32)
    keypoints[-1, [10, 17, 24], [0, 1, 0]] = np.nan, np.inf, -1e30
    keypoints[0, REGIONS[-1].points] = 2.0**31
    return keypoints


def reference(images: NDArray[np.generic], keypoints: Floats) -> list[Floats]:
    """Each region, as (batch, pixels, channels): bilinear, and zero outside."""
    padded = np.pad(images.astype(float), [(0, 0), (2, 2), (2, 2), (0, 0)])
    size, n, regions = np.array(images.shape[2:0:-1]), np.arange(len(images))[:, None], []
    for region in REGIONS:
        with np.errstate(invalid="ignore"):
            grid = spline_weights(region).astype(float) @ keypoints[:, region.points]
        at = np.nan_to_num((grid + 1) * size / 2 + 1.5).clip(0, size + 2)
        (x, y), past = at.astype(int).transpose(2, 0, 1), at % 1
        top, bottom = (
            padded[n, row, x] * (1 - past[..., :1]) + padded[n, row, x + 1] * past[..., :1]
            for row in (y, y + 1)
        )
        regions.append((top * (1 - past[..., 1:]) + bottom * past[..., 1:]).astype(np.float32))
    return regions


def write(folder: Path) -> None:
    random = np.random.default_rng(0)
    types = itertools.product(TYPES, TYPES[1:])
    # (batch, rows, columns, channels), and whether the output has its channels last.
    shapes = [((3, 37, 53, 3), 0), ((2, 64, 48, 3), 1), ((1, 256, 256, 1), 0)]
    cases = [*itertools.product(types, shapes)]
    cases += [(TYPES[:2], ((35, 16, 16, 1), 0)), (TYPES[::2], ((5, 1, 1, 4), 0))]
    folder.mkdir(parents=True, exist_ok=True)
    for number, ((given, wanted), (shape, channels_last)) in enumerate(cases):
        images = random.uniform(0, 255, shape).astype(given)
        keypoints = awkward_keypoints(shape[0], random)
        first, *others = (
            (region if channels_last else region.swapaxes(1, 2)) / np.float32(255)
            for region in reference(images, keypoints)
        )
        header = [TYPES.index(given), TYPES.index(wanted), *shape, KEYPOINTS, channels_last]
        arrays = [np.array(header, np.int32), region_table(), images, keypoints, sampler_weights()]
        parts = (array.tobytes() for array in (*arrays, first, np.stack(others, axis=1)))
        content = b"".join(struct.pack("q", len(part)) + part for part in parts)
        (folder / f"{number:02}-{given}-{wanted}.case").write_bytes(content)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
