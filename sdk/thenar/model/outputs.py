"""What the finder's and the localizer's outputs mean, for training and for the SDK alike."""

from enum import IntEnum
from typing import NamedTuple

FINDER_STRIDE = 16  # pixels a cell
FINDER_SIZE = 128  # pixels a side, of the views that the finder learns from


class Found:
    """The finder's channels at each cell. Lengths are in cells."""

    PRESENCE = 0
    OFFSET = slice(1, 3)
    LOG_RADIUS = 3
    TO_FINGERS = slice(4, 6)
    TO_THUMB = slice(6, 8)
    CHANNELS = 8


class Seen(IntEnum):
    """The localizer's classes. A right palm has its thumb on the right; a back, on either side."""

    RIGHT_PALM = 0
    LEFT_PALM = 1
    BACK = 2
    FIST = 3
    NOTHING = 4


class Verdict(NamedTuple):
    """One row of the localizer's `seen`: each `Seen`'s probability, then what later models add."""

    right_palm: float
    left_palm: float
    back: float
    fist: float
    nothing: float
    cover: float = 0.0
    """The share of the palm that something covers."""
    thumb_on_left: float | None = None
    """A probability. It is None from a localizer that places no keypoints on backs."""

    @property
    def placed_back(self) -> float:
        """The probability of a back with its thumb on the right, as its keypoints need."""
        return 0.0 if self.thumb_on_left is None else self.back * (1 - self.thumb_on_left)

    @property
    def placed(self) -> float:
        """The probability that the keypoints outline an open hand, of either surface."""
        return self.right_palm + self.placed_back

    @property
    def mirrored(self) -> float:
        """The probability that they would, in the crop's mirror image."""
        return self.left_palm + self.back * (self.thumb_on_left or 0.0)
