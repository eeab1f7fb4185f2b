"""The package's plain functions, which share one Recognizer with the shipped model."""

import os
from collections.abc import Iterable, Iterator

from numpy.typing import ArrayLike

from thenar.calibration import compare
from thenar.calibration.compare import AnyMethod, Subject
from thenar.calibration.scales import Calibration
from thenar.errors import ArgumentError
from thenar.geometry.regions import Floats, Side, Surface
from thenar.matching.blocks import Hands
from thenar.matching.scoring import Match
from thenar.media.photo import ImageSource
from thenar.media.pictures import SAMPLES_PER_SECOND
from thenar.pipeline.hints import is_one_image
from thenar.pipeline.results import Outcome
from thenar.pipeline.track import Video
from thenar.recognizer import shared_recognizer
from thenar.template.value import Template


def embed(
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
        image: A path, a file's bytes, an RGB array, a PIL image or a frame on the GPU.
        side: "left" or "right", if it is known.
        box: (x, y, width, height) around the hand, in the upright photo's pixels.
        keypoints: 42 x 2, to use in place of those that the model would find.
        hand: An index into `embed_all`'s list.
        surface: "palm" or "back", to take no other.

    Raises:
        ImageError: The image cannot be read.
        NoHandError: It shows no usable hand.
        SeveralHandsError: It shows several, and nothing chooses among them.
        ArgumentError: A hint cannot be used.
    """
    return shared_recognizer().embed(
        image, side=side, box=box, keypoints=keypoints, hand=hand, surface=surface
    )


def embed_all(image: ImageSource) -> list[Template]:
    """Every usable palm and back in a photo, from left to right. There may be none.

    Args:
        image: As for `embed`.

    Raises:
        ImageError: The image cannot be read.
    """
    return shared_recognizer().embed_all(image)


def embed_video(path: str | os.PathLike[str], *, per_second: float = SAMPLES_PER_SECOND) -> Video:
    """Follows each hand through a video, and keeps its few best templates.

    Args:
        path: The video's file.
        per_second: How many frames of each second are searched.

    Returns:
        A track for each hand, and what could not be read.

    Raises:
        ImageError: No frame can be read.
    """
    return shared_recognizer().embed_video(path, per_second=per_second)


def embed_palm(image: ImageSource, *, side: Side | None = None) -> Template:
    """A palm that is already cropped, as palmprint databases hold them.

    Args:
        image: The crop, with the fingers towards the top.
        side: "left" or "right". Give it for all the crops that will be compared, or for none.

    Raises:
        ImageError: The image cannot be read.
        NoHandError: It is too small or too blurred, or shows no skin.
    """
    return shared_recognizer().embed_palm(image, side=side)


def embed_many(images: Iterable[ImageSource]) -> Iterator[Outcome]:
    """An outcome for each photo or video, lazily and in order. A bad one costs only itself.

    Args:
        images: Any number. Every page, frame and stream of a file is read.

    Raises:
        ArgumentError: `images` is one image, or is not iterable.
    """
    return shared_recognizer().embed_many(images)


def match(
    a: Template | ImageSource,
    b: Template | ImageSource,
    *,
    method: AnyMethod = "elastic",
    hands: Hands = "same",
    calibration: Calibration | None = None,
) -> Match:
    """How alike two hands are.

    Args:
        a: A template, or an image for `embed`.
        b: Another.
        method: The matcher. The classical ones need images.
        hands: "opposite" compares one person's left hand with a right hand.
        calibration: A lab's own, in place of the model's.

    Returns:
        The score, and how often strangers reach it.

    Raises:
        NotComparableError: They have too little in common, or one is a palm and one a back.
        ModelMismatchError: Their models are not of one family.
        ThenarError: Whatever `embed` raises for an image.
    """
    return compare.compare(_subject(a), _subject(b), method, hands, calibration)


def score_matrix(
    probes: Iterable[Template | ImageSource],
    references: Iterable[Template | ImageSource],
    *,
    method: AnyMethod = "elastic",
    hands: Hands = "same",
) -> Floats:
    """`match(probe, reference).score` for every pair.

    Args:
        probes: Templates, or images for `embed`.
        references: The other side of each pair.
        method: As for `match`.
        hands: As for `match`.

    Returns:
        (probes, references), with NaN where a pair is not comparable.

    Raises:
        ArgumentError: One template or image was given in place of a list.
        ModelMismatchError: Their models are not of one family.
    """
    if any(isinstance(side, Template) or is_one_image(side) for side in (probes, references)):
        raise ArgumentError("score_matrix takes two lists; put a single template or image in one")
    return compare.matrix([*map(_subject, probes)], [*map(_subject, references)], method, hands)


def _subject(item: Template | ImageSource) -> Subject:
    return Subject(item) if isinstance(item, Template) else Subject(embed(item), item)
