"""Hands an open file to its format."""

import hashlib
from collections.abc import Iterator
from typing import IO

from thenar.media import formats
from thenar.media.failures import unsupported
from thenar.media.formats import video
from thenar.media.formats.parts import Part
from thenar.media.hashes import sha256_of


def parts_of(file: IO[bytes], *, stills_only: bool = False) -> tuple[str, Iterator[Part]]:
    """Gives a file's SHA-256, and its stills and clips in the order in which they are numbered.

    Args:
        file: It must stay open while the parts are used.
        stills_only: Whether to refuse a video at once, before hashing all of it.

    Raises:
        ImageError: If it is in no format that is read.
    """
    start = file.read(formats.START_BYTES)
    if still_format := formats.still_format(start):
        data = formats.read_whole(file)
        return hashlib.sha256(data).hexdigest(), still_format.parts(data)
    if not video.accepts(start):
        raise formats.refusal(start)
    if stills_only:
        raise unsupported("it is a video: give its path to embed_video")
    return sha256_of(file), video.parts(file)
