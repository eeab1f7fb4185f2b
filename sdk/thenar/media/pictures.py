"""Every picture of a file: pages, frames, bursts, clips and video streams."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from thenar.errors import ImageError
from thenar.media.failures import as_image_error, name_of, reading
from thenar.media.formats.parts import Clip, ClipEnd, Part, Schedule, Still
from thenar.media.opening import parts_of
from thenar.media.photo import ImageSource, is_encoded, load
from thenar.media.pixels import Photo
from thenar.media.sources import Encoded, open_source

SAMPLES_PER_SECOND = 5.0

# A picture's number in its file, and for a frame of a video its time in seconds.
Place = tuple[int, float | None]

# A frame that comes this share of an interval early still counts for that interval.
_EARLY_SHARE = 1e-3
# Templates keep their times no more exactly than this.
_SAME_TIME_SECONDS = 1e-4


def read_pictures(
    source: ImageSource, per_second: float = SAMPLES_PER_SECOND
) -> Iterator[Photo | ImageError]:
    """Decodes a source's pictures one by one, the primary one first.

    Args:
        source: As for `load`, or a video.
        per_second: How many frames to take from each second of a video.

    Yields:
        Each picture, and an error for each part that could not be read. It raises none.
    """
    if not is_encoded(source):
        try:
            yield load(source)
        except ImageError as error:
            yield as_image_error(error)
        return
    for item in read_file(source, per_second):
        if not isinstance(item, ClipEnd):
            yield item


def read_file(source: Encoded, per_second: float) -> Iterator[Photo | ClipEnd | ImageError]:
    """As `read_pictures`, with the end of each clip as well."""

    def schedule(now: float) -> float:
        return (math.floor(now * per_second + _EARLY_SHARE) + 1) / per_second

    name = name_of(source)
    number = 0
    try:
        with open_source(source) as file:
            sha256, parts = parts_of(file)
            for part in parts:
                yield from _read_part(part, number, sha256, schedule, name)
                number += 1
    except Exception as error:
        yield as_image_error(error, _picture_name(number, name))


def load_picture(
    source: ImageSource,
    picture: int = 0,
    timestamp: float | None = None,
    hand_span: float | None = None,
) -> Photo:
    """Decodes again the picture that a template came from.

    Args:
        source: The template's file.
        picture: The template's `picture`.
        timestamp: The template's `timestamp`.
        hand_span: As for `load`. Frames of a video keep all their pixels.

    Raises:
        ImageError: If the file cannot be read, or has no such picture.
    """
    return load_pictures(source, [(picture, timestamp)], hand_span)[0]


def load_pictures(
    source: ImageSource, places: Sequence[Place], hand_span: float | None = None
) -> list[Photo]:
    """As `load_picture`, for several pictures in one pass through the file."""
    if not is_encoded(source):
        return [load(source, hand_span)] * len(places)
    found: dict[Place, Photo] = {}
    last_number = max((number for number, _ in places), default=0)
    with reading(source), open_source(source) as file:
        sha256, parts = parts_of(file)
        for number, part in zip(range(last_number + 1), parts, strict=False):
            times = [seconds for wanted, seconds in places if wanted == number]
            for seconds, photo in _photos_at(part, times, hand_span):
                found[number, seconds] = _numbered(photo, number, sha256, part)
    for number, seconds in places:
        if (number, seconds) not in found:
            wanted = f"picture {number}" if seconds is None else f"frame at {seconds:.2f} s"
            raise ImageError(f"{name_of(source)} has no {wanted}")
    return [found[place] for place in places]


def _read_part(
    part: Part, number: int, sha256: str, schedule: Schedule, name: str
) -> Iterator[Photo | ClipEnd | ImageError]:
    name = _picture_name(number, name)
    try:
        for item in [part.decode(None)] if isinstance(part, Still) else part.frames(schedule):
            if isinstance(item, ClipEnd):
                yield item
                yield from (ImageError(f"{name} {problem}") for problem in item.problems)
            else:
                yield _numbered(item, number, sha256, part)
    except Exception as error:
        yield as_image_error(error, name)


def _picture_name(number: int, file_name: str) -> str:
    return f"picture {number} of {file_name}" if number else file_name


def _numbered(photo: Photo, number: int, sha256: str, part: Part) -> Photo:
    clip = number if isinstance(part, Clip) else photo.clip
    return replace(photo, picture=number, sha256=sha256, clip=clip)


def _photos_at(
    part: Part, times: list[float | None], hand_span: float | None
) -> Iterator[tuple[float | None, Photo]]:
    if not times:
        return
    if isinstance(part, Still):
        photo = part.decode(hand_span)
        yield from ((seconds, photo) for seconds in times)
        return
    waiting = sorted({seconds for seconds in times if seconds is not None})

    def schedule(now: float) -> float:
        later = (seconds for seconds in waiting if seconds > now + _SAME_TIME_SECONDS)
        return next(later, math.inf) - _SAME_TIME_SECONDS

    # It decodes from the start, since seeking is not exact.
    for frame in part.frames(schedule):
        if isinstance(frame, ClipEnd) or frame.timestamp is None:
            return
        while waiting and waiting[0] <= frame.timestamp + _SAME_TIME_SECONDS:
            seconds = waiting.pop(0)
            if seconds >= frame.timestamp - _SAME_TIME_SECONDS:
                yield seconds, frame
        if not waiting:
            return
