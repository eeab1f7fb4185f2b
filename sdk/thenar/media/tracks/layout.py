"""What a video file's headers say, beyond what OpenCV passes on."""

from dataclasses import dataclass
from typing import NamedTuple


class Patch(NamedTuple):
    """Bytes to write over a copy of the file."""

    offset: int
    content: bytes


@dataclass(frozen=True)
class VideoTrack:
    """One video stream.

    Attributes:
        mirrored: Whether players flip it, as well as turning it.
        degrees: How far they turn it clockwise, where older builds of OpenCV do not tell.
        seconds: Its own length as it is played, if the file states one.
        hide: Makes FFmpeg pass over it. OpenCV decodes only the first stream that FFmpeg sees.
    """

    mirrored: bool = False
    degrees: int = 0
    seconds: float | None = None
    hide: Patch | None = None


@dataclass(frozen=True)
class Layout:
    """A video file's structure.

    Attributes:
        tracks: Its video streams, or None if its headers do not list them.
        cut_off: Whether it is shorter than its headers say.
    """

    tracks: list[VideoTrack] | None = None
    cut_off: bool = False
