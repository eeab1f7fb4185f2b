"""A loaded model."""

import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from thenar.allowance import cpu_allowance
from thenar.backends.cpu import CpuBackend
from thenar.bundle import Bundle, Precision
from thenar.errors import ArgumentError, NoHandError, ThenarError, check_choice
from thenar.extraction import Extractor
from thenar.geometry import Side
from thenar.hints import checked_box, checked_keypoints
from thenar.image import ImageSource, Photo, load, name_of
from thenar.template import Template

# One hand is too little work to share among more threads.
_MOST_THREADS_A_HAND = 4
_AHEAD_PER_THREAD = 4


@dataclass(frozen=True)
class Outcome:
    """What became of one item in `embed_many`: its templates, or the error that it caused."""

    source: ImageSource
    templates: list[Template]
    error: ThenarError | None


class Recognizer:
    """Safe to share among threads. `model` is a bundle's folder; the default is the shipped one."""

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        backend: str = "auto",
        threads: int | None = None,
        *,
        precision: Precision = "int8",
    ) -> None:
        check_choice("backend", backend, ("auto", "cpu"))
        check_choice("precision", precision, get_args(Precision))
        if threads is not None and not (isinstance(threads, int) and threads > 0):
            raise ArgumentError(f"threads must be a whole number above zero, not {threads!r}")
        self.backend, self.precision, self.threads = "cpu", precision, threads or cpu_allowance()
        self._bundle = Bundle.open(model)
        self._extractors: dict[int, Extractor] | None = {}
        self._lock = threading.Lock()
        self._extractor(self.threads)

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
    ) -> Template:
        """The open palm in a photo. `box` and `keypoints` are in the upright photo's pixels."""
        check_choice("side", side, (*get_args(Side), None))
        if box is not None and keypoints is not None:
            raise ArgumentError("give a box or keypoints, not both")
        area = None if box is None else checked_box(box)
        points = None if keypoints is None else checked_keypoints(keypoints)
        span = (
            max(area[2:])
            if area
            else None
            if points is None
            else float(np.ptp(points, axis=0).max())
        )
        with _naming(image):
            return self._extractor(self.threads).hand(load(image, span), side, area, points)

    def embed_palm(self, image: ImageSource, *, side: Side | None = None) -> Template:
        """A palm that is already cropped, with the fingers towards the top."""
        check_choice("side", side, (*get_args(Side), None))
        with _naming(image):
            return self._extractor(self.threads).palm(load(image), side)

    def embed_many(self, images: Iterable[ImageSource]) -> Iterator[Outcome]:
        """An outcome for each image, in order. Reads only a few ahead of the one that it yields."""
        if isinstance(images, str | bytes | os.PathLike):
            raise ArgumentError("embed_many takes several images; put a single one in a list")
        return self._outcomes(iter(images), self._extractor(1))

    def close(self) -> None:
        """Frees the networks once calls under way have ended."""
        with self._lock:
            self._extractors = None

    def __enter__(self) -> "Recognizer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _outcomes(self, images: Iterator[ImageSource], extractor: Extractor) -> Iterator[Outcome]:
        # A whole hand to each core beats sharing each network among them.
        pool = ThreadPoolExecutor(self.threads, thread_name_prefix="thenar")
        pending: deque[Future[Outcome]] = deque()
        try:
            for image in images:
                pending.append(pool.submit(_outcome, extractor, image, _snapshot(image)))
                if len(pending) >= _AHEAD_PER_THREAD * self.threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _extractor(self, threads: int) -> Extractor:
        threads = min(threads, _MOST_THREADS_A_HAND)
        with self._lock:
            if self._extractors is None:
                raise ThenarError("this Recognizer is closed")
            if threads not in self._extractors:
                backend = CpuBackend(self._bundle, self.precision, threads)
                self._extractors[threads] = Extractor(self._bundle, backend)
            return self._extractors[threads]


def _snapshot(image: ImageSource) -> ImageSource | Photo | ThenarError:
    """A camera loop may refill its buffer as soon as it is asked for the next frame."""
    if isinstance(image, str | os.PathLike | bytes):
        return image
    try:
        return load(image)
    except ThenarError as error:
        return error


def _outcome(
    extractor: Extractor, source: ImageSource, content: ImageSource | Photo | ThenarError
) -> Outcome:
    if isinstance(content, ThenarError):
        return Outcome(source, [], content)
    try:
        with _naming(source):
            photo = content if isinstance(content, Photo) else load(content)
            return Outcome(source, [extractor.hand(photo)], None)
    except ThenarError as error:
        # A traceback would keep the decoded photo alive for as long as the outcome is kept.
        return Outcome(source, [], type(error)(*error.args))


@contextmanager
def _naming(image: ImageSource) -> Iterator[None]:
    try:
        yield
    except NoHandError as error:
        raise NoHandError(f"no usable palm in {name_of(image)}: {error}") from None
