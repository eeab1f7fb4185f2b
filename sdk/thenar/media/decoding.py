"""What kind of file the indexer has before it."""

from typing import Literal

from thenar.media import formats


def kind_of(start: bytes) -> Literal["photo", "video"] | None:
    """From a file's first bytes."""
    if formats.still_format(start):
        return "photo"
    return "video" if formats.is_video_start(start) else None
