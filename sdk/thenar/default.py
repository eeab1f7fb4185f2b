"""The package's plain functions, which share one Recognizer with the shipped model."""

import os
from collections.abc import Iterable, Iterator
from functools import cache

from numpy.typing import ArrayLike

from thenar import matching
from thenar.batching import Outcome
from thenar.errors import ArgumentError
from thenar.geometry import Floats, Side
from thenar.image import ImageSource
from thenar.matching import Match, Method
from thenar.recognizer import Recognizer
from thenar.template import Template


def embed(
    image: ImageSource,
    *,
    side: Side | None = None,
    box: ArrayLike | None = None,
    keypoints: ArrayLike | None = None,
) -> Template:
    """The open palm in a photo: a path, a file's bytes, an RGB array or a PIL image."""
    return _recognizer().embed(image, side=side, box=box, keypoints=keypoints)


def embed_palm(image: ImageSource, *, side: Side | None = None) -> Template:
    """A palm that is already cropped, as palmprint databases hold them."""
    return _recognizer().embed_palm(image, side=side)


def embed_many(images: Iterable[ImageSource]) -> Iterator[Outcome]:
    """An outcome for each image, lazily and in order. A bad one costs only itself."""
    return _recognizer().embed_many(images)


def match(
    a: Template | ImageSource, b: Template | ImageSource, *, method: Method = "elastic"
) -> Match:
    """How alike two hands are. `method="cosine"` gives the paper's rigid score."""
    return matching.match(_template(a), _template(b), method)


def score_matrix(
    probes: Iterable[Template | ImageSource],
    references: Iterable[Template | ImageSource],
    *,
    method: Method = "elastic",
) -> Floats:
    """`match(probe, reference).score` for every pair, and NaN where they are not comparable."""
    if any(isinstance(side, Template | str | bytes | os.PathLike) for side in (probes, references)):
        raise ArgumentError("score_matrix takes two lists; put a single template or image in one")
    return matching.score_matrix([*map(_template, probes)], [*map(_template, references)], method)


def _template(item: Template | ImageSource) -> Template:
    return item if isinstance(item, Template) else embed(item)


def _recognizer() -> Recognizer:
    return _recognizer_of(os.getpid())


@cache
def _recognizer_of(process: int) -> Recognizer:
    """A forked child needs its own: its parent's threads do not come along."""
    return Recognizer()
