"""What runs the networks. Pictures are uint8, shaped (count, rows, columns, channels)."""

from typing import Protocol

from thenar.geometry import Floats
from thenar.image import Pixels


class Backend(Protocol):
    """Safe to call from several threads; the arrays that it returns are the caller's to keep."""

    def find(self, photos: Pixels) -> Floats:
        """The finder's cells: (count, rows, columns, `Found.CHANNELS`)."""

    def localize(self, crops: Pixels) -> tuple[Floats, Floats]:
        """Keypoints from -1 to 1, and the probability of each `Seen`."""

    def describe(self, crops: Pixels, keypoints: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Features of the palms and of the digits, then the logit that each of their cells is skin.

        Features are (count, regions, rows, columns, channels); logits have no channels.
        """
