"""A hand that a command or the worker is given: a photo, a video or a saved template."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from thenar.calibration.compare import Subject
from thenar.errors import ArgumentError, TemplateError
from thenar.geometry.regions import Side, Surface
from thenar.media.failures import name_of
from thenar.media.video import is_video
from thenar.pipeline.results import no_usable_hand
from thenar.pipeline.select import choose
from thenar.recognizer import Recognizer
from thenar.template.encoding import MAGIC, MAX_BYTES
from thenar.template.value import Template

_log = logging.getLogger("thenar")


@dataclass(frozen=True)
class Hints:
    """What the user says of the hand. `palm` means that the photo is a cropped palm."""

    side: Side | None = None
    box: Any = None
    hand: int | None = None
    palm: bool = False
    surface: Surface | None = None
    keypoints: Any = None


def subject(
    given: str | os.PathLike[str] | bytes,
    recognizer: Callable[[], Recognizer],
    hints: Hints,
    warn: Callable[[str], object] = _log.warning,
) -> Subject:
    """The one hand that is meant, with the image that it came from.

    Args:
        given: The path of a photo, a video or a saved template, or a photo's bytes.
        recognizer: Called only if one is needed.
        hints: None is ignored: one that cannot apply is an error.
        warn: Told if a video breaks off.

    Raises:
        ThenarError: Whatever `embed` raises, or TemplateError for a damaged template.
    """
    if not isinstance(given, bytes):
        if stored := stored_template(given):
            check_against_stored(hints, stored, name_of(given))
            return Subject(stored)
        if is_video(given):
            return Subject(_in_video(given, recognizer(), hints, warn), given)
    if hints.palm:
        if hints.surface == "back" or _says_where(hints) or hints.hand is not None:
            raise ArgumentError("a cropped palm fills its photo, so it takes no hint but its side")
        return Subject(recognizer().embed_palm(given, side=hints.side), given)
    template = recognizer().embed(
        given,
        side=hints.side,
        box=hints.box,
        keypoints=hints.keypoints,
        hand=hints.hand,
        surface=hints.surface,
    )
    return Subject(template, given)


def stored_template(path: str | os.PathLike[str]) -> Template | None:
    """The template in this file, or None if it is anything else."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    with open(path, "rb") as file:
        start = file.read(MAX_BYTES + 1)
    try:
        return Template.from_bytes(start) if start.startswith(MAGIC) else None
    except TemplateError as error:
        raise TemplateError(f"{name_of(path)}: {error}") from error


def check_against_stored(hints: Hints, template: Template, name: str) -> None:
    """Raises ArgumentError for a hint that a saved template cannot meet."""
    if _says_where(hints) or hints.hand not in (None, 0):
        raise ArgumentError(
            f"{name} is a saved template of one hand, so no box or hand number can choose another"
        )
    for what, said, stored in (
        ("side", hints.side, template.side),
        ("surface", hints.surface, template.surface),
    ):
        if said not in (None, stored):
            raise ArgumentError(f"{name} is a saved template whose {what} is {stored}, not {said}")


def _in_video(
    path: str | os.PathLike[str],
    recognizer: Recognizer,
    hints: Hints,
    warn: Callable[[str], object],
) -> Template:
    if hints.side or hints.palm or _says_where(hints):
        raise ArgumentError("a hand in a video is chosen by its number or its surface alone")
    video = recognizer.embed_video(path)
    if video.problem:
        warn(video.problem)
    if not video.tracks:
        raise no_usable_hand(path, video.unusable[0].reason if video.unusable else None)
    best = [track.templates[0] for track in video.tracks]
    return choose(best, name_of(path), hints.hand, surface=hints.surface)


def _says_where(hints: Hints) -> bool:
    return hints.box is not None or hints.keypoints is not None
