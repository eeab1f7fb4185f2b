"""The file formats, told apart by content and never by name.

To add one, write a module with the two functions of `StillFormat`, and list it in `_STILLS`. It
imports its decoder inside those functions, so that `import thenar` stays quick.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Protocol

from thenar.errors import ImageError
from thenar.media import containers
from thenar.media.failures import unsupported
from thenar.media.formats import common, heif, jpeg, jpeg_xl, raw, tiff, video
from thenar.media.formats.parts import Part

START_BYTES = containers.START_BYTES
MAX_STILL_BYTES = 1 << 30
EMPTY = "the file is empty"
UNKNOWN = "its format is unknown, or is not read"

# Plainer signatures match by chance.
_LEAST_DISTINCT_BYTES = 3
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"


class StillFormat(Protocol):
    """A format whose files are read into memory whole."""

    def accepts(self, start: bytes) -> bool:
        """Whether a file that starts so is this format's."""

    def parts(self, data: bytes) -> Iterator[Part]:
        """The file's pictures, the primary one first. Each is good until the next is asked for."""


_STILLS: tuple[StillFormat, ...] = (jpeg, jpeg_xl, raw, tiff, heif, common)


def still_format(start: bytes) -> StillFormat | None:
    """The module that reads a file that starts so."""
    return next((module for module in _STILLS if module.accepts(start)), None)


def is_video_start(start: bytes) -> bool:
    """Whether a file that starts so is a video. HEIC, AVIF and CR3 start much as MP4 does."""
    return video.accepts(start) and not still_format(start)


def is_media_start(start: bytes) -> bool:
    """Whether a file that starts so is a still or a video that is read."""
    return bool(still_format(start)) or video.accepts(start)


def read_whole(file: IO[bytes]) -> bytes:
    """All of a still's file.

    Raises:
        ImageError: If it is past the limit.
    """
    if file.seek(0, 2) > MAX_STILL_BYTES:
        raise unsupported(f"the file is over the limit of {MAX_STILL_BYTES:,} bytes")
    file.seek(0)
    return file.read()


def refusal(start: bytes) -> ImageError:
    """Says what a file is that is neither a still nor a video."""
    if not start:
        return unsupported(EMPTY)
    if container := containers.container_format(start):
        return unsupported(f"it is a container ({container.NAME}): index it, or name a member")
    if name := format_name(start):
        return unsupported(f"its format is not read: it looks like {name}")
    return unsupported(UNKNOWN)


def format_name(start: bytes) -> str | None:
    """The name of a format that is not read, if its signature is well known."""
    import puremagic

    if start.startswith(_OLE_SIGNATURE):
        # Dozens of formats share it, and puremagic picks among them by chance.
        return "an OLE file (an old or encrypted Office document, or an Outlook message)"
    with suppress(puremagic.PureError, ValueError):
        for match in puremagic.magic_string(start):
            is_picture = match.mime_type.startswith("image/") and len(match.byte_match) >= 4
            is_telling = len(set(match.byte_match)) >= _LEAST_DISTINCT_BYTES
            if match.offset >= 0 and (is_picture or is_telling):
                return str(match.name or match.extension)
    return None
