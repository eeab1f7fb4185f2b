"""Reads a file that must be a video, a few frames each second."""

import os
from collections.abc import Iterator
from contextlib import suppress

from thenar.errors import ImageError
from thenar.media import formats
from thenar.media.failures import reading, unsupported
from thenar.media.formats.parts import ClipEnd
from thenar.media.pictures import SAMPLES_PER_SECOND, read_file
from thenar.media.pixels import Photo
from thenar.media.sources import open_source


def is_video(source: object) -> bool:
    """Whether it is the path of a video, judged by the file's content."""
    if isinstance(source, str | os.PathLike):
        with suppress(ImageError), reading(source), open_source(source) as file:
            return formats.is_video_start(file.read(formats.START_BYTES))
    return False


class VideoReader:
    """All the video streams of a file, one after another.

    Attributes:
        seconds: Once `frames` has ended, how much of the longest stream was read.
        problem: Once `frames` has ended, what could not be read, if anything.

    Raises:
        ImageError: If the file is not a video.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        with reading(path), open_source(path) as file:
            if not formats.is_video_start(file.read(formats.START_BYTES)):
                raise unsupported("not an MP4, MKV, AVI or other video that is read")
        self.path = path
        self.seconds = 0.0
        self.problem: str | None = None

    def frames(self, per_second: float = SAMPLES_PER_SECOND) -> Iterator[tuple[float, Photo]]:
        """Gives frames with their times in seconds.

        Raises:
            ImageError: If none can be decoded, or for a failure that may pass.
        """
        self.seconds = 0.0
        errors = []
        for item in read_file(self.path, per_second):
            if isinstance(item, Photo):
                yield item.timestamp or 0.0, item
            elif isinstance(item, ClipEnd):
                self.seconds = max(self.seconds, item.seconds)
            elif item.kind == "unreadable":
                raise item
            else:
                errors.append(item)
        if errors and not self.seconds:
            raise errors[0]
        self.problem = "; ".join(map(str, errors)) or None
