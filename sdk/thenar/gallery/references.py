"""Turns what a search is given into the templates that it compares."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from thenar.calibration.compare import Subject
from thenar.errors import ArgumentError, ImageError, NoHandError, SeveralHandsError, TemplateError
from thenar.matching.scoring import score_matrix
from thenar.media.failures import name_of
from thenar.media.photo import ImageSource
from thenar.media.video import is_video
from thenar.pipeline.select import place_of
from thenar.pipeline.track import SAME_HAND
from thenar.recognizer import Recognizer
from thenar.support.labels import visible_files
from thenar.template.encoding import MAGIC, MAX_BYTES
from thenar.template.value import Template

Probe = Template | ImageSource

MAX_REFERENCES = 200
# More frames of one hand add little, and each one makes every rate more cautious.
_FRAMES_PER_HAND = 3
_MOST_LISTED = 12


def as_list(probes: Probe | Iterable[Probe]) -> list[Probe]:
    """One probe or several."""
    single = (Template, str, os.PathLike, bytes, bytearray, memoryview, np.ndarray, Image.Image)
    on_gpu = hasattr(probes, "__cuda_array_interface__")
    if isinstance(probes, single) or on_gpu or not isinstance(probes, Iterable):
        return [probes]  # type: ignore[list-item]
    return list(probes)


def references_of(
    items: Iterable[Probe], recognizer: Callable[[], Recognizer], warn: Callable[[str], object]
) -> list[Subject]:
    """The hands that stand for one person in a search, each with its file.

    Args:
        items: Templates, photos of one hand, videos, and folders of photos, videos and templates.
        recognizer: Gives the recognizer, if one is needed.
        warn: Is told of each file in a folder that is left out, and of a video with both hands.

    Returns:
        The references, with none twice.

    Raises:
        NoHandError: An item gives no reference.
        SeveralHandsError: An item is a photo of several hands, or a video of several people's.
        ArgumentError: There are no references, or too many.
    """
    found: dict[Template, Subject] = {}
    for item in items:
        for subject in _of_item(item, recognizer, warn):
            found.setdefault(subject.template, subject)
            if len(found) > MAX_REFERENCES:
                raise ArgumentError(f"a search takes at most {MAX_REFERENCES} references")
    if not found:
        raise ArgumentError("a search needs at least one reference")
    return list(found.values())


def _of_item(
    item: Probe, recognizer: Callable[[], Recognizer], warn: Callable[[str], object]
) -> Iterable[Subject]:
    if isinstance(item, Template):
        return [Subject(item)]
    if isinstance(item, str | os.PathLike):
        if os.path.isdir(item):
            return _of_folder(Path(item), recognizer, warn)
        if _is_saved_template(Path(item)):
            return [Subject(Template.from_bytes(Path(item).read_bytes()))]
        if is_video(item):
            return _of_video(item, recognizer(), warn)
    return [Subject(recognizer().embed(item), item)]


def _of_folder(
    folder: Path, recognizer: Callable[[], Recognizer], warn: Callable[[str], object]
) -> Iterator[Subject]:
    usable = False
    for file in visible_files(folder):
        try:
            yield from _of_item(str(file), recognizer, warn)
            usable = True
        except (ImageError, NoHandError, SeveralHandsError, TemplateError) as error:
            warn(f"Not used as a reference: {error}")
    if not usable:
        raise NoHandError(f"no file in {name_of(folder)} shows one usable hand")


def _of_video(
    path: str | os.PathLike[str], recognizer: Recognizer, warn: Callable[[str], object]
) -> list[Subject]:
    video = recognizer.embed_video(path)
    if not video.templates:
        raise NoHandError(f"no usable hand in {name_of(path)}")
    if video.problem:
        warn(video.problem)
    hands: list[list[Template]] = []
    for template in sorted(video.templates, key=lambda template: -template.quality):
        alike = score_matrix([template], [frames[0] for frames in hands])[0] if hands else []
        same = next((n for n, score in enumerate(alike) if score >= SAME_HAND), None)
        if same is None:
            hands.append([template])
        else:
            hands[same].append(template)
    best = [frames[0] for frames in hands]
    if len({(template.side, template.surface) for template in best}) < len(best):
        places = "; ".join(map(place_of, best[:_MOST_LISTED]))
        raise SeveralHandsError(f"{name_of(path)} may show hands of several people: {places}", best)
    if len({template.side for template in best}) > 1:
        warn(f"{name_of(path)} shows a left and a right hand, which are taken for one person's.")
    return [Subject(frame, path) for frames in hands for frame in frames[:_FRAMES_PER_HAND]]


def _is_saved_template(path: Path) -> bool:
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            return False
        return path.read_bytes().startswith(MAGIC)
    except (OSError, ValueError):
        return False
