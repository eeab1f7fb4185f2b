"""A loaded model."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from thenar.backends import Backend
from thenar.backends.choice import open_backend
from thenar.errors import ArgumentError, NoHandError, ThenarError, check_choice
from thenar.geometry.regions import Side
from thenar.media.photo import ImageSource, name_of
from thenar.media.video import SAMPLES_PER_SECOND
from thenar.model.bundle import Bundle, Precision
from thenar.pipeline.batch import Outcome, no_palm, outcomes, video_outcome
from thenar.pipeline.embed import extract_hand, extract_palm
from thenar.pipeline.extract import Scanner
from thenar.pipeline.hints import checked_box, checked_keypoints
from thenar.pipeline.keypoints import confirm
from thenar.pipeline.select import choose
from thenar.pipeline.track import Video, follow
from thenar.support.cpus import cpu_allowance
from thenar.template.value import Template


class Recognizer:
    """Safe to share among threads. `model` is a bundle's folder; the default is the shipped one."""

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        backend: str = "auto",
        threads: int | None = None,
        *,
        precision: Precision | None = None,
        device: int | None = None,
    ) -> None:
        if threads is not None and not (isinstance(threads, int) and threads > 0):
            raise ArgumentError(f"threads must be a whole number above zero, not {threads!r}")
        self.threads, self._bundle = threads or cpu_allowance(), Bundle.open(model)
        chosen = open_backend(backend, self._bundle, precision, device, self.threads)
        self.backend, self.precision, self.details = chosen.name, chosen.precision, chosen.details
        self.device, self.model_folder = device, self._bundle.folder.absolute()
        self._backend: Backend | None = chosen

    @property
    def model_id(self) -> str:
        return self._bundle.model_id

    def embed(
        self,
        image: ImageSource,
        *,
        side: Side | None = None,
        box: ArrayLike | None = None,
        keypoints: ArrayLike | None = None,
        hand: int | None = None,
    ) -> Template:
        """A photo's one open palm. Among several, `hand` is an index into `embed_all`'s list."""
        check_choice("side", side, (*get_args(Side), None))
        if sum(hint is not None for hint in (box, keypoints, hand)) > 1:
            raise ArgumentError("give only one of box, keypoints and hand")
        backend, bundle = self._open(), self._bundle
        if keypoints is not None:
            points = checked_keypoints(keypoints)
            photo = backend.load(image, float(np.ptp(points, axis=0).max()), keep=False)
            with _naming(image):
                return backend.inspect(
                    [photo], None, lambda s: extract_hand(bundle, s, confirm(s, points), side)
                )[0]
        area = None if box is None else checked_box(box)
        photo = backend.load(image, max(area[2:]) if area else None, keep=False)
        with _naming(image):
            hands = Scanner(backend, bundle, side, area).scan([photo])[0].required()
        return choose(hands, name_of(image), hand, area)

    def embed_all(self, image: ImageSource) -> list[Template]:
        """Every usable open palm in a photo, from left to right. There may be none."""
        photo = self._open().load(image, None, keep=False)
        return Scanner(self._open(), self._bundle).scan([photo])[0].templates

    def embed_palm(self, image: ImageSource, *, side: Side | None = None) -> Template:
        """A palm that is already cropped, with the fingers towards the top."""
        check_choice("side", side, (*get_args(Side), None))
        photo = self._open().load(image, math.inf, keep=False)
        with _naming(image):
            return self._open().inspect(
                [photo], None, lambda s: extract_palm(self._bundle, s, side)
            )[0]

    def embed_video(
        self, path: str | os.PathLike[str], *, per_second: float = SAMPLES_PER_SECOND
    ) -> Video:
        """Follows each hand through a video, and keeps its few best templates."""
        return follow(Scanner(self._open(), self._bundle), path, per_second)

    def outcome_of_video(self, path: str, on_frame: Callable[[], object]) -> Outcome:
        """As `embed_many` would give it, calling `on_frame` after each frame that is sampled."""
        return video_outcome(Scanner(self._open(), self._bundle), path, on_frame)

    def embed_many(self, images: Iterable[ImageSource]) -> Iterator[Outcome]:
        """An outcome for each photo or video, in order. Reads only a few ahead."""
        if isinstance(images, str | bytes | os.PathLike):
            raise ArgumentError("embed_many takes several images; put a single one in a list")
        scanner = Scanner(self._open().for_batches(), self._bundle)
        return outcomes(iter(images), scanner, self.threads)

    def close(self) -> None:
        """Frees the networks once calls under way have ended."""
        self._backend = None

    def __enter__(self) -> "Recognizer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self) -> Backend:
        if (backend := self._backend) is None:
            raise ThenarError("this Recognizer is closed")
        return backend


@contextmanager
def _naming(image: ImageSource) -> Iterator[None]:
    try:
        yield
    except NoHandError as error:
        raise no_palm(image, str(error)) from None
