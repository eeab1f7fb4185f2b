"""What runs the networks. Pictures are uint8, shaped (count, rows, columns, channels)."""

from typing import NamedTuple, Protocol

from thenar.geometry import Floats
from thenar.image import Pixels


class Cells(NamedTuple):
    """Each is (count, regions, rows, columns, ...). The features may have finer cells."""

    features: Floats
    skin: Floats
    """The logit that a cell shows the palm side's skin."""
    baseline: Floats
    """A cell's part in the score that strangers get."""


class Backend(Protocol):
    """Safe to call from several threads; the arrays that it returns are the caller's to keep."""

    def find(self, photos: Pixels) -> Floats:
        """The finder's cells: (count, rows, columns, `Found.CHANNELS`)."""

    def localize(self, crops: Pixels) -> tuple[Floats, Floats]:
        """Keypoints from -1 to 1, and the probability of each `Seen`."""

    def describe(self, crops: Pixels, keypoints: Floats) -> tuple[Cells, Cells]:
        """Aligns the six regions and embeds them: the palms, then the digits."""
