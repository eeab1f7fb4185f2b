"""Back ends crop photos and run the bundle's graphs on the crops. They decide nothing."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from numpy.typing import NDArray

from thenar.geometry.views import Views
from thenar.media.photo import ImageSource
from thenar.media.plain_jpeg import PlainJpeg
from thenar.model.bundle import GRAPHS, Bundle, Precision

Tensors = dict[str, NDArray[Any]]
"""Arrays by the names that the graphs give them. The first axis runs over a batch's crops."""

EXPOSURE = "exposure"
"""(crops, cells) of uint8: the photo's green level at each cell's centre, or 255 beyond it."""


class Picture(Protocol):
    """A photo that a back end can hold: media's `Photo`, or one whose pixels are on a GPU."""

    @property
    def size(self) -> tuple[int, int]: ...

    @property
    def reduction(self) -> int: ...

    @property
    def sha256(self) -> str | None: ...

    @property
    def encoded(self) -> bytes | None: ...

    @property
    def picture(self) -> int: ...

    @property
    def timestamp(self) -> float | None: ...

    @property
    def clip(self) -> int | None: ...

    @property
    def warnings(self) -> tuple[str, ...]: ...

    @property
    def missing(self) -> tuple[float, float, float, float] | None: ...


class PhotoBatch(Protocol):
    """Photos that are ready to be cropped. What its methods return is the caller's to keep."""

    @property
    def photos(self) -> Sequence[Picture]: ...

    @property
    def bundle(self) -> Bundle: ...

    @property
    def capacity(self) -> int:
        """How many crops a graph takes at once. Fewer leave the hardware partly idle."""

    def run(self, graph: str, groups: Sequence[Views], *, replicate: bool) -> list[Tensors]:
        """Runs a graph whose one input is RGB crops: the detector's or the keypoints'.

        Args:
            graph: Its name in the bundle.
            groups: What to crop. Groups may differ in size, and none is empty.
            replicate: Whether the photo's edge continues beyond it, in place of black.

        Returns:
            The graph's outputs for each group.
        """

    def describe(self, views: Views, given: Tensors) -> Tensors:
        """Runs the aligner, and then each of `bundle.describers` in turn.

        A graph finds its inputs by name: among "crops", `EXPOSURE`, what is given, and the outputs
        of the graphs before it.

        Args:
            views: What to crop; at least one.
            given: "keypoints", (crops, 42, 2) in the views, and any other input of those graphs.

        Returns:
            The tensors that `final_tensors` names.
        """


class Backend(Protocol):
    """Safe to call from several threads."""

    name: str
    precision: Precision
    details: str
    """What it runs on, for people to read."""
    batch: int
    """How many photos it likes to hold at once."""
    batch_bytes: int
    """How many bytes of pixels those may have together. One photo alone may have more."""
    decodes_jpegs: bool
    """Whether `decode_jpegs` is worth calling."""

    def adopt(self, image: ImageSource, hand_span: float | None, *, keep: bool) -> Picture | None:
        """A picture, if the back end reads this image itself, or None to leave it to `media`.

        With `keep`, the caller may change the image afterwards.
        """

    def decode_jpegs(self, jpegs: Sequence[PlainJpeg]) -> Sequence[Picture | None]:
        """Each file's upright picture, or None to leave it to `media`."""

    def hold(self, photos: Sequence[Picture]) -> AbstractContextManager[PhotoBatch]:
        """Makes one or more photos ready to be cropped."""

    def for_batches(self) -> "Backend":
        """The same back end, set up to be called from many threads at once."""


def final_tensors(bundle: Bundle) -> list[str]:
    """What `describe` returns: the exposure and the describers' outputs that no later one reads."""
    names: list[str] = []
    for graph in bundle.describers:
        inputs, outputs = GRAPHS[graph]
        names = [name for name in names if name not in inputs] + [*outputs]
    return [EXPOSURE, *names]
