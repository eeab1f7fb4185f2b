"""A loaded model."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from thenar.backends import Backend
from thenar.backends.choice import open_backend
from thenar.errors import ArgumentError, NoHandError, ThenarError, check_choice
from thenar.geometry.regions import Side, Surface
from thenar.media.failures import name_of
from thenar.media.photo import ImageSource
from thenar.media.pictures import SAMPLES_PER_SECOND
from thenar.model.bundle import Bundle, Precision
from thenar.pipeline.batch import outcome_of, outcomes
from thenar.pipeline.decode import decode
from thenar.pipeline.extract import Extractor
from thenar.pipeline.hints import checked_box, checked_keypoints, checked_number, is_one_image
from thenar.pipeline.results import Outcome, no_usable_hand
from thenar.pipeline.select import choose
from thenar.pipeline.track import Video, follow
from thenar.support.cpus import cpu_allowance
from thenar.template.value import Template


class Recognizer:
    """A model on a back end. Threads may share it, and on the CPU so may forked processes.

    An image is a path, a file's bytes, an RGB array, a PIL image or a frame on the GPU.

    Args:
        model: A bundle's folder. The default is the shipped one.
        backend: "cpu", "tensorrt", "torch", "cuda", or "auto" for the fastest that works.
        threads: How many CPU threads it may use. The default is the process's allowance.
        precision: The default is "int8" on the CPU and "fp16" on a GPU.
        device: Which GPU, counted from 0.

    Raises:
        ArgumentError: An argument has a value that cannot be used.
        BundleError: `model` is not an intact bundle.
        BackendError: The back end cannot run here, or gives other answers than the reference.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        backend: str = "auto",
        threads: int | None = None,
        *,
        precision: Precision | None = None,
        device: int | None = None,
    ) -> None:
        self.threads = checked_number("threads", threads, least=1) or cpu_allowance()
        self.device = checked_number("device", device, least=0)
        self._bundle = Bundle.open(model)
        self.model_folder = self._bundle.folder.absolute()
        chosen = open_backend(backend, self._bundle, precision, self.device, self.threads)
        self.backend = chosen.name
        self.precision = chosen.precision
        self.details = chosen.details
        self.batch_size = chosen.batch
        self._backend: Backend | None = chosen

    @property
    def model_id(self) -> str:
        """What the templates that it makes carry as their `model_id`."""
        return self._bundle.model_id

    def embed(
        self,
        image: ImageSource,
        *,
        side: Side | None = None,
        box: ArrayLike | None = None,
        keypoints: ArrayLike | None = None,
        hand: int | None = None,
        surface: Surface | None = None,
    ) -> Template:
        """A photo's one palm or, if it shows no palm, its one back of a hand.

        Args:
            image: Of a file with several pictures, only the primary one is read.
            side: "left" or "right", if it is known.
            box: (x, y, width, height) around the hand, in the upright photo's pixels.
            keypoints: 42 x 2, to use in place of those that the model would find.
            hand: An index into `embed_all`'s list.
            surface: "palm" or "back", to take no other.

        Raises:
            ImageError: The image cannot be read.
            NoHandError: It shows no usable hand.
            SeveralHandsError: It shows several, and nothing chooses among them.
            ArgumentError: A hint cannot be used, or more than one of box, keypoints and hand
                is given.
        """
        check_choice("side", side, (*get_args(Side), None))
        check_choice("surface", surface, (*get_args(Surface), None))
        if sum(hint is not None for hint in (box, keypoints, hand)) > 1:
            raise ArgumentError("give only one of box, keypoints and hand")
        area = None if box is None else checked_box(box)
        extractor = Extractor(self._open(), self._bundle, side, area)
        if keypoints is not None:
            points = checked_keypoints(keypoints)
            photo = decode(image, extractor.backend, float(np.ptp(points, axis=0).max()))
            with _naming(image):
                return extractor.extract_at(photo, points, surface)
        photo = decode(image, extractor.backend, max(area[2:]) if area else None)
        (found,) = extractor.extract([photo])
        if found.error:
            raise found.error
        if not found.templates:
            raise no_usable_hand(image, found.refusal)
        return choose(found.templates, name_of(image), hand, area, surface)

    def embed_all(self, image: ImageSource) -> list[Template]:
        """Every usable palm and back in a photo, from left to right. There may be none.

        Args:
            image: Of a file with several pictures, only the primary one is read.

        Raises:
            ImageError: The image cannot be read.
        """
        extractor = self._extractor()
        (found,) = extractor.extract([decode(image, extractor.backend)])
        if found.error:
            raise found.error
        return found.templates

    def embed_palm(self, image: ImageSource, *, side: Side | None = None) -> Template:
        """A palm that is already cropped, as palmprint databases hold them.

        Args:
            image: The crop, with the fingers towards the top.
            side: "left" or "right". Give it for all the crops that will be compared, or for none.

        Raises:
            ImageError: The image cannot be read.
            NoHandError: It is too small or too blurred, or shows no skin.
        """
        check_choice("side", side, (*get_args(Side), None))
        extractor = Extractor(self._open(), self._bundle, side)
        photo = decode(image, extractor.backend, math.inf)
        with _naming(image):
            return extractor.extract_cropped_palm(photo)

    def embed_video(
        self, path: str | os.PathLike[str], *, per_second: float = SAMPLES_PER_SECOND
    ) -> Video:
        """Follows each hand through a video, and keeps its few best templates.

        Args:
            path: The video's file.
            per_second: How many frames of each second are searched.

        Raises:
            ImageError: No frame can be read.
        """
        return follow(self._extractor(), path, per_second)

    def embed_many(
        self,
        images: Iterable[ImageSource],
        *,
        primary_only: bool = False,
        on_picture: Callable[[], object] = lambda: None,
    ) -> Iterator[Outcome]:
        """An outcome for each photo or video, lazily and in order. A bad one costs only itself.

        Args:
            images: Any number. Only a few batches of them are read ahead.
            primary_only: Read each as `embed_all` does: no further page or frame, and no video.
            on_picture: Called on any thread after each photo, page or frame, to show progress.

        Raises:
            ArgumentError: `images` is one image, or is not iterable.
        """
        if is_one_image(images) or not isinstance(images, Iterable):
            raise ArgumentError("embed_many takes several images; put a single one in a list")
        extractor = Extractor(self._open().for_batches(), self._bundle)
        return outcomes(
            iter(images), extractor, self.threads, primary_only=primary_only, on_picture=on_picture
        )

    def outcome_of(
        self,
        image: ImageSource,
        on_picture: Callable[[], object] = lambda: None,
        *,
        primary_only: bool = False,
    ) -> Outcome:
        """What `embed_many` gives for one photo or video, with all threads at work on it.

        Args:
            image: A photo or a video.
            on_picture: As for `embed_many`.
            primary_only: As for `embed_many`.
        """
        return outcome_of(
            image, self._extractor(), primary_only=primary_only, on_picture=on_picture
        )

    def close(self) -> None:
        """Frees the networks once calls under way have ended."""
        self._backend = None

    def __enter__(self) -> "Recognizer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _extractor(self) -> Extractor:
        return Extractor(self._open(), self._bundle)

    def _open(self) -> Backend:
        if (backend := self._backend) is None:
            raise ThenarError("this Recognizer is closed")
        return backend


def shared_recognizer() -> Recognizer:
    """The shipped model on the fastest back end: the default of whatever is given no Recognizer."""
    return _recognizer_of(os.getpid())


@cache
def _recognizer_of(process: int) -> Recognizer:
    """A forked child needs its own, since it cannot use its parent's GPU."""
    return Recognizer()


@contextmanager
def _naming(image: ImageSource) -> Iterator[None]:
    try:
        yield
    except NoHandError as error:
        raise no_usable_hand(image, str(error)) from None
