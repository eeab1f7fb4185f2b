"""A loaded model."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from thenar.allowance import cpu_allowance
from thenar.backends import Backend, Sight
from thenar.backends.choice import open_backend
from thenar.batching import Outcome, named, outcomes
from thenar.bundle import Bundle, Precision
from thenar.errors import ArgumentError, NoHandError, ThenarError, check_choice
from thenar.extraction import extract_hand, extract_palm
from thenar.finding import search_view
from thenar.geometry import Box, Side
from thenar.hints import checked_box, checked_keypoints
from thenar.image import ImageSource
from thenar.template import Template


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
    ) -> Template:
        """The open palm in a photo. `box` and `keypoints` are in the upright photo's pixels."""
        check_choice("side", side, (*get_args(Side), None))
        if box is not None and keypoints is not None:
            raise ArgumentError("give a box or keypoints, not both")
        extract = partial(extract_hand, self._bundle, side=side)
        if keypoints is not None:
            points = checked_keypoints(keypoints)
            span = float(np.ptp(points, axis=0).max())
            return self._one(image, partial(extract, keypoints=points), span)
        area = None if box is None else checked_box(box)
        extract = partial(extract, box=area)
        return self._one(image, extract, max(area[2:]) if area else None, area, search=True)

    def embed_palm(self, image: ImageSource, *, side: Side | None = None) -> Template:
        """A palm that is already cropped, with the fingers towards the top."""
        check_choice("side", side, (*get_args(Side), None))
        return self._one(image, partial(extract_palm, self._bundle, side=side))

    def embed_many(self, images: Iterable[ImageSource]) -> Iterator[Outcome]:
        """An outcome for each image, in order. Reads only a few ahead of the one that it yields."""
        if isinstance(images, str | bytes | os.PathLike):
            raise ArgumentError("embed_many takes several images; put a single one in a list")
        backend, bundle = self._open().for_batches(), self._bundle
        return outcomes(iter(images), backend, lambda s: [extract_hand(bundle, s)], self.threads)

    def close(self) -> None:
        """Frees the networks once calls under way have ended."""
        self._backend = None

    def __enter__(self) -> "Recognizer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _one(
        self,
        image: ImageSource,
        extract: Callable[[Sight], Template],
        hand_span: float | None = None,
        box: Box | None = None,
        *,
        search: bool = False,
    ) -> Template:
        backend = self._open()
        photo = backend.load(image, hand_span, keep=False)
        searches = [search_view(photo.size, box)] if search else None
        try:
            return backend.inspect([photo], searches, extract)[0]
        except NoHandError as error:
            raise named(error, image) from None

    def _open(self) -> Backend:
        if (backend := self._backend) is None:
            raise ThenarError("this Recognizer is closed")
        return backend
