"""What a format's module finds in a file: stills and clips, none of them decoded yet."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from thenar.errors import ImageError
from thenar.media.pixels import Photo

# Given a frame's time, it gives the time from which the next frame is wanted. Both in seconds.
Schedule = Callable[[float], float]


@dataclass(frozen=True)
class Still:
    """A photo, a page, or a frame of an animation.

    Attributes:
        decode: Takes the hand's size in pixels, if that is known.
    """

    decode: Callable[[float | None], Photo]


@dataclass(frozen=True)
class ClipEnd:
    """Follows a clip's last frame.

    Attributes:
        seconds: How much was read.
        problems: What was lost, as clauses that follow the file's name.
    """

    seconds: float
    problems: tuple[str, ...]


@dataclass(frozen=True)
class Clip:
    """A video stream.

    Attributes:
        frames: Decodes from the start, and gives the frames that are due, each with its timestamp.
    """

    frames: Callable[[Schedule], Iterator[Photo | ClipEnd]]


Part = Still | Clip


def unread(error: ImageError) -> Still:
    """Stands for a picture that is there but cannot be read, so that it is numbered and told of."""

    def decode(hand_span: float | None) -> Photo:
        raise error

    return Still(decode)
