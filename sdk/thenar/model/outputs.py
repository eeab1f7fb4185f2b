"""What the finder's and the localizer's outputs mean, for training and for the SDK alike."""

from enum import IntEnum

FINDER_STRIDE = 16
FINDER_SIZE = 128
LOCALIZER_SIZE = 128


class Found:
    """The finder's channels at each cell. Lengths are in cells."""

    PRESENCE = 0
    OFFSET = slice(1, 3)
    LOG_RADIUS = 3
    TO_FINGERS = slice(4, 6)
    TO_THUMB = slice(6, 8)
    CHANNELS = 8


class Seen(IntEnum):
    """The localizer's classes."""

    RIGHT_PALM = 0
    LEFT_PALM = 1
    BACK = 2
    FIST = 3
    NOTHING = 4
