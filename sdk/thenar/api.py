"""The package's plain functions, which share one Recognizer with the shipped model."""

import os
from collections.abc import Iterable, Iterator
from functools import cache

from numpy.typing import ArrayLike

from thenar.calibration import compare
from thenar.calibration.compare import AnyMethod, Subject
from thenar.calibration.scales import Calibration
from thenar.errors import ArgumentError
from thenar.geometry.regions import Floats, Side
from thenar.matching.scoring import Hands, Match
from thenar.media.photo import ImageSource
from thenar.media.video import SAMPLES_PER_SECOND
from thenar.pipeline.batch import Outcome
from thenar.pipeline.track import Video
from thenar.recognizer import Recognizer
from thenar.template.value import Template


def embed(
    image: ImageSource,
    *,
    side: Side | None = None,
    box: ArrayLike | None = None,
    keypoints: ArrayLike | None = None,
    hand: int | None = None,
) -> Template:
    """The open palm in a photo: a path, a file's bytes, an RGB array or a PIL image."""
    return shared_recognizer().embed(image, side=side, box=box, keypoints=keypoints, hand=hand)


def embed_all(image: ImageSource) -> list[Template]:
    """Every usable open palm in a photo, from left to right. There may be none."""
    return shared_recognizer().embed_all(image)


def embed_video(path: str | os.PathLike[str], *, per_second: float = SAMPLES_PER_SECOND) -> Video:
    """Follows each hand through a video, and keeps its few best templates."""
    return shared_recognizer().embed_video(path, per_second=per_second)


def embed_palm(image: ImageSource, *, side: Side | None = None) -> Template:
    """A palm that is already cropped, as palmprint databases hold them."""
    return shared_recognizer().embed_palm(image, side=side)


def embed_many(images: Iterable[ImageSource]) -> Iterator[Outcome]:
    """An outcome for each image, lazily and in order. A bad one costs only itself."""
    return shared_recognizer().embed_many(images)


def match(
    a: Template | ImageSource,
    b: Template | ImageSource,
    *,
    method: AnyMethod = "elastic",
    hands: Hands = "same",
    calibration: Calibration | None = None,
) -> Match:
    """How alike two hands are or, with `hands="opposite"`, a left and a right hand."""
    return compare.compare(_subject(a), _subject(b), method, hands, calibration)


def score_matrix(
    probes: Iterable[Template | ImageSource],
    references: Iterable[Template | ImageSource],
    *,
    method: AnyMethod = "elastic",
    hands: Hands = "same",
) -> Floats:
    """`match(probe, reference).score` for every pair, and NaN where they are not comparable."""
    if any(isinstance(side, Template | str | bytes | os.PathLike) for side in (probes, references)):
        raise ArgumentError("score_matrix takes two lists; put a single template or image in one")
    return compare.matrix([*map(_subject, probes)], [*map(_subject, references)], method, hands)


def _subject(item: Template | ImageSource) -> Subject:
    return Subject(item) if isinstance(item, Template) else Subject(embed(item), item)


def shared_recognizer() -> Recognizer:
    return _recognizer_of(os.getpid())


@cache
def _recognizer_of(process: int) -> Recognizer:
    """A forked child needs its own: its parent's threads do not come along."""
    return Recognizer()
