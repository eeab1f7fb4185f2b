"""Cuts a view out of a photo's pixels, at the resolution that a network wants."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from thenar.geometry.frames import View
from thenar.geometry.regions import Pixels
from thenar.media.pixels import Photo

# Bilinear sampling aliases once it steps over much more than one pixel at a time.
LONGEST_STEP = 1.6
# OpenCV's threads spin for a millisecond after each job, and slow the networks that run next. So
# pictures up to the first size are made in ways that do not wake them.
_SMALL_PIXELS = 256 * 256
_BAND_PIXELS = 128 * 128
_BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16


class Pyramid:
    """A photo, and smoothed halvings of it that are made as crops need them."""

    def __init__(self, photo: Photo) -> None:
        self.photo = photo
        self._levels = [photo.pixels]

    def crop(self, view: View, *, replicate: bool, grey: bool = False) -> Pixels:
        """Beyond the photo it is black or, with `replicate`, the colour of the nearest edge."""
        # Points are complex numbers here: arrays of two would cost as much as the warp.
        centre, right, down = (
            complex(*point) / self.photo.reduction
            for point in (view.centre.tolist(), *view.axes.tolist())
        )
        steps = 2 * right / view.size[0], 2 * down / view.size[1]
        stride = max(map(abs, steps))
        level = max(math.ceil(math.log2(stride / LONGEST_STEP)), 0)
        while len(self._levels) <= level:
            self._levels.append(_halved(self._levels[-1]))
        # OpenCV counts from the centre of the first pixel, which a halving leaves in place.
        origin = centre - right - down + (sum(steps) - 1 - 1j) / 2
        columns = [column / 2**level for column in (*steps, origin)]
        matrix = np.array([[z.real for z in columns], [z.imag for z in columns]])
        crop = _warp(self._levels[level], matrix, view.size, replicate)
        if grey:
            return np.asarray(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), np.uint8)[..., None]
        return crop


def _halved(pixels: Pixels) -> Pixels:
    if pixels[..., 0].size > _SMALL_PIXELS:
        return np.asarray(cv2.pyrDown(pixels))
    # The same, with ties rounded up.
    smooth = cv2.sepFilter2D(pixels, -1, _BINOMIAL, _BINOMIAL, delta=1 / 512)
    return np.asarray(smooth[::2].take(np.arange(0, smooth.shape[1], 2), axis=1))


def _warp(
    pixels: Pixels, matrix: NDArray[np.floating], size: tuple[int, int], replicate: bool
) -> Pixels:
    (width, height), flags = size, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    border = cv2.BORDER_REPLICATE if replicate else cv2.BORDER_CONSTANT
    crop = np.empty((height, width, 3), np.uint8)
    rows = math.ceil(_BAND_PIXELS / width) if width * height <= _SMALL_PIXELS else height
    for top in range(0, height, rows):
        band = crop[top : top + rows]
        cv2.warpAffine(pixels, matrix, (width, len(band)), band, flags, border)
        matrix[:, 2] += rows * matrix[:, 1]
    return crop
