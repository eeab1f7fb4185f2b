"""What crops photos and runs the networks on the crops. Every decision is made above this."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from numpy.typing import NDArray

from thenar.geometry.frames import View
from thenar.geometry.regions import Floats, Pixels
from thenar.media.photo import ImageSource
from thenar.model.bundle import Precision

Result = TypeVar("Result")


class Cells(NamedTuple):
    """Each is (regions, rows, columns, ...). The features may have finer cells."""

    features: Floats
    skin: Floats
    """The logit that a cell shows the palm side's skin."""
    baseline: Floats
    """A cell's part in the score that strangers get."""
    exposure: Pixels
    """The photo's green level at the cell's centre, or 255 beyond the photo."""


class Description(NamedTuple):
    palm: Cells
    digits: Cells
    opposite: Floats | None

    @classmethod
    def of(cls, outputs: Sequence[NDArray[Any]], exposure: Pixels) -> "Description":
        """From one hand's outputs of the embedder and any descriptor, and its cells' exposure."""
        palm, digits, split = outputs[:3], outputs[3:6], outputs[1].size
        return cls(
            Cells(palm[0], palm[1], palm[2], exposure[:split].reshape(palm[1].shape)),
            Cells(digits[0], digits[1], digits[2], exposure[split:].reshape(digits[1].shape)),
            outputs[6] if outputs[6:] else None,
        )


class Loaded(Protocol):
    """A photo as a back end holds it."""

    @property
    def size(self) -> tuple[int, int]: ...

    @property
    def sha256(self) -> str | None: ...

    @property
    def reduction(self) -> int: ...

    @property
    def encoded(self) -> bytes | None: ...


class Sight(Protocol):
    """One photo, as the networks see it. What it returns is the caller's to keep and change."""

    @property
    def photo(self) -> Loaded: ...

    def find(self, view: View) -> Floats:
        """The finder's cells: (rows, columns, `Found.CHANNELS`)."""

    def localize(self, view: View) -> tuple[Floats, Floats]:
        """Keypoints in the view, and the probability of each `Seen`, then any covered share."""

    def describe(self, view: View, keypoints: Floats) -> Description:
        """Aligns the six regions by keypoints in the view, and embeds them."""


class Backend(Protocol):
    """Safe to call from several threads."""

    name: str
    precision: Precision
    details: str
    """What it runs on, for people to read."""
    batch: int
    """How many photos it likes to be given at once."""

    def load(self, image: ImageSource, hand_span: float | None, *, keep: bool) -> Any:
        """A `Loaded` photo. With `keep`, the caller may then change the image."""

    def inspect(
        self,
        photos: Sequence[Any],
        searches: Sequence[View] | None,
        judge: Callable[[Sight], Result],
    ) -> list[Result]:
        """What `judge` makes of each photo. `searches` are the views that it will `find` first."""

    def for_batches(self) -> "Backend":
        """The same back end, set up to be called from many threads at once."""
