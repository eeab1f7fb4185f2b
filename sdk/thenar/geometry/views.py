"""Views and frames for a whole batch at once. frames.py has them one at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from thenar.geometry.frames import Frame, View
from thenar.geometry.regions import FRAME, Floats, palm_axes


@dataclass(frozen=True)
class Views:
    """Pictures of one size, to be cut from a batch of photos. Points in each run from -1 to 1."""

    photos: Sequence[int]
    """The place of each view's photo in the batch."""
    centres: NDArray[np.floating]
    """(views, 2), in the upright photo's full-size pixels."""
    axes: NDArray[np.floating]
    """(views, 2, 2): from the centre to the middle of the right edge, and of the bottom edge."""
    size: tuple[int, int]
    """The width and height of each, in pixels."""

    @classmethod
    def of(cls, photos: Sequence[int], views: Sequence[View]) -> "Views":
        """Gathers one or more views of the same size."""
        centres = np.array([view.centre for view in views])
        axes = np.array([view.axes for view in views])
        return cls(photos, centres, axes, views[0].size)

    @classmethod
    def of_frames(cls, photos: Sequence[int], frames: Sequence[Frame], size: int) -> "Views":
        """Squares of `size` pixels, each showing its frame's hand upright and as a right hand."""
        axes = []
        for frame in frames:
            x, y = frame.up.tolist()
            axes.append((y, -x, -x, -y) if frame.mirrored else (-y, x, -x, -y))
        centres = np.array([frame.centre for frame in frames]).reshape(-1, 2)
        return cls(photos, centres, np.array(axes, np.float32).reshape(-1, 2, 2), (size, size))

    def __len__(self) -> int:
        return len(self.photos)

    def part(self, start: int, stop: int) -> "Views":
        part = slice(start, stop)
        return Views(self.photos[part], self.centres[part], self.axes[part], self.size)

    def view(self, number: int) -> View:
        return View(self.centres[number], self.axes[number], self.size)

    def to_photo(self, points: NDArray[np.floating]) -> Floats:
        """(views, points, 2) in the views, to the same in their photos' pixels."""
        return (points @ self.axes + self.centres[:, None]).astype(np.float32)

    def from_photo(self, points: Floats) -> Floats:
        """The reverse of `to_photo`, for square views."""
        squared_radii = np.square(self.axes[:, :1], dtype=float).sum(axis=-1, keepdims=True)
        along_axes = (points - self.centres[:, None]) @ self.axes.transpose(0, 2, 1)
        return (along_axes / squared_radii).astype(np.float32)


def frames_around(keypoints: Floats) -> list[Frame]:
    """`Frame.around` for each hand of (hands, 42, 2)."""
    centres, ups = (FRAME @ keypoints).transpose(1, 0, 2)
    # As columns side by side, all the hands are one hand with many coordinates.
    side_by_side = keypoints.transpose(1, 0, 2).reshape(keypoints.shape[1], -1)
    across, down = palm_axes(side_by_side).reshape(2, -1, 2)
    mirrored = across[:, 0] * down[:, 1] <= across[:, 1] * down[:, 0]
    return [*map(Frame, centres, ups, mirrored.tolist())]
