"""Where in a photo a hand's upright square lies, and the views that the networks get."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from thenar.geometry.regions import FRAME, Floats, side_of


@dataclass(frozen=True)
class View:
    """A picture to be cut from a photo. Points in it run from -1 to 1."""

    centre: NDArray[np.floating]
    axes: NDArray[np.floating]
    """From the centre to the middle of its right edge, and of its bottom edge."""
    size: tuple[int, int]
    """Its width and height in pixels."""

    def to_photo(self, points: NDArray[np.floating]) -> Floats:
        return (points @ self.axes + self.centre).astype(np.float32)


@dataclass(frozen=True)
class Frame:
    """A turned square in a photo. In its crop, points run from -1 to 1 and the hand is a right."""

    centre: NDArray[np.floating]
    up: NDArray[np.floating]
    """From the centre to the middle of the top edge."""
    mirrored: bool

    @classmethod
    def around(cls, keypoints: Floats) -> "Frame":
        centre, up = FRAME @ keypoints
        return cls(centre, up, side_of(keypoints) == "left")

    @property
    def radius(self) -> float:
        return math.hypot(*self.up.tolist())

    @property
    def axes(self) -> Floats:
        x, y = self.up.tolist()
        sign = -1 if self.mirrored else 1
        return np.array([[-y * sign, x * sign], [-x, -y]], dtype=np.float32)

    def flipped(self) -> "Frame":
        return replace(self, mirrored=not self.mirrored)

    def view(self, size: int) -> View:
        return View(self.centre, self.axes, (size, size))

    def to_crop(self, points: Floats) -> Floats:
        return ((points - self.centre) @ self.axes.T / self.radius**2).astype(np.float32)
