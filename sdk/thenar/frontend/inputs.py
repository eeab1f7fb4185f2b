"""A hand that a command or the worker is given: a photo, a video or a saved template."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from thenar.calibration.compare import Subject
from thenar.errors import ArgumentError, NoHandError, TemplateError
from thenar.geometry.regions import Side
from thenar.media.photo import name_of
from thenar.media.video import is_video
from thenar.pipeline.select import choose
from thenar.recognizer import Recognizer
from thenar.template.value import MAGIC, MAX_BYTES, Template

_log = logging.getLogger("thenar")


@dataclass(frozen=True)
class Hints:
    side: Side | None = None
    box: Any = None
    hand: int | None = None
    palm: bool = False


def subject(
    given: str | os.PathLike[str] | bytes,
    recognizer: Callable[[], Recognizer],
    hints: Hints,
    warn: Callable[[str], object] = _log.warning,
) -> Subject:
    """The recognizer is asked for only if it is needed."""
    if not isinstance(given, bytes) and (stored := _stored(given)):
        return Subject(stored)
    if not isinstance(given, bytes) and is_video(given):
        if hints != Hints(hand=hints.hand):
            raise ArgumentError("a hand in a video is chosen by its number alone")
        video = recognizer().embed_video(given)
        if video.problem:
            warn(video.problem)
        if not video.tracks:
            raise NoHandError(f"no usable palm in {name_of(given)}")
        best = [track.templates[0] for track in video.tracks]
        return Subject(choose(best, name_of(given), hints.hand), given)
    if not hints.palm:
        template = recognizer().embed(given, side=hints.side, box=hints.box, hand=hints.hand)
        return Subject(template, given)
    if hints.box is not None or hints.hand is not None:
        raise ArgumentError("a cropped palm fills its photo, so it takes no box or hand")
    return Subject(recognizer().embed_palm(given, side=hints.side), given)


def _stored(path: str | os.PathLike[str]) -> Template | None:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    with open(path, "rb") as file:
        start = file.read(MAX_BYTES + 1)
    try:
        return Template.from_bytes(start) if start.startswith(MAGIC) else None
    except TemplateError as error:
        raise TemplateError(f"{name_of(path)}: {error}") from error
