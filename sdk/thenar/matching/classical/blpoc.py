"""Band-limited phase-only correlation between blocks at corresponding points."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from thenar.geometry.regions import Floats, Pixels
from thenar.matching.classical.points import Points

Spectra = NDArray[np.complex64]

_BLOCK_PIXELS = 32
# The highest frequency that is kept, in cycles a block.
_BAND = 8
_PYRAMID_LEVELS = 3
_REACH_PIXELS = 4
_SHIFTS = np.indices((2 * _REACH_PIXELS + 1,) * 2).reshape(2, -1).T - _REACH_PIXELS


class Features(NamedTuple):
    blocks: list[Floats]
    """For each level of the pyramid, a view of the block around every pixel."""
    points: Points
    spectra: list[Spectra]
    """For each level, the conjugate spectrum at each point."""


class _Transforms(NamedTuple):
    across: Floats
    down: Spectra
    inverse: Floats


def features(palm: Pixels, select: Callable[[Pixels], Points]) -> Features:
    """From a grey 128 x 128 palm."""
    level, blocks, points = (palm - palm.mean()).astype(np.float32), [], select(palm)
    for _ in range(_PYRAMID_LEVELS):
        blocks.append(
            sliding_window_view(np.pad(level, _BLOCK_PIXELS // 2), (_BLOCK_PIXELS, _BLOCK_PIXELS))
        )
        level = np.asarray(cv2.pyrDown(level), np.float32)
    spectra = [_phases(blocks[n], points >> n).conj() for n in range(_PYRAMID_LEVELS)]
    return Features(blocks, points, spectra)


def score(probe: Features, reference: Features) -> float:
    """The peak of the surfaces' average, at the reference's points. NaN if it has none."""
    if not len(reference.points):
        return np.nan
    return float(_correspond(probe, reference)[1].mean(axis=0).max())


def shift(probe: Features, reference: Features) -> NDArray[np.float64]:
    """(x, y): where the probe shows what the reference shows at the origin."""
    moves, surfaces = _correspond(probe, reference)
    return np.median(moves + _SHIFTS[surfaces.argmax(axis=1)], axis=0)[::-1]


def _correspond(probe: Features, reference: Features) -> tuple[Points, Floats]:
    """Each point's move, found from coarse to fine, and its correlation surface there."""
    moves = np.zeros_like(reference.points)
    for level in reversed(range(_PYRAMID_LEVELS)):
        places = (reference.points >> level) + moves
        cross = _phases(probe.blocks[level], places) * reference.spectra[level]
        surfaces = cross.view(np.float32) @ _transforms().inverse
        if level:
            moves = 2 * (moves + _SHIFTS[surfaces.argmax(axis=1)])
    return moves, surfaces


def _phases(blocks: Floats, places: Points) -> Spectra:
    across, down, _ = _transforms()
    rows, columns = places.clip(0, len(blocks) - 1).T
    lines = (blocks[rows, columns].reshape(-1, _BLOCK_PIXELS) @ across).view(np.complex64)
    lines = (
        lines.reshape(len(rows), _BLOCK_PIXELS, _BAND + 1).swapaxes(1, 2).reshape(-1, _BLOCK_PIXELS)
    )
    spectra = (lines @ down).reshape(len(rows), down.shape[1] * (_BAND + 1))
    return spectra * (1 / (np.abs(spectra) + np.float32(1e-6)))


@cache
def _transforms() -> _Transforms:
    """Half the band, and a few shifts, are quicker as matrix products than as whole FFTs."""
    line, half, whole = np.arange(_BLOCK_PIXELS), np.arange(_BAND + 1), np.arange(-_BAND, _BAND + 1)
    hann = np.hanning(_BLOCK_PIXELS + 1)[:-1, None]
    across, down = (
        (hann * np.exp(-2j * np.pi * np.outer(line, band) / _BLOCK_PIXELS)).astype(np.complex64)
        for band in (half, whole)
    )
    turns = half[:, None, None] * _SHIFTS[:, 1] + whole[:, None] * _SHIFTS[:, 0]
    # The spectrum of real pixels is symmetric, so all but its first column stands twice.
    weights = np.where(half, 2, 1)[:, None, None] / len(whole) ** 2
    inverse = (weights * np.exp(2j * np.pi * turns / _BLOCK_PIXELS)).reshape(-1, len(_SHIFTS))
    real = np.stack([inverse.real, -inverse.imag], axis=1).reshape(-1, len(_SHIFTS))
    return _Transforms(across.view(np.float32), down, real.astype(np.float32))
