"""The boxes of MP4, QuickTime and their relatives (ISO/IEC 14496-12)."""

import datetime
import os
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

from thenar.media.tracks.layout import Layout, Patch, VideoTrack

_BOX_HEADER = struct.Struct(">I4s")
_LARGE_SIZE = struct.Struct(">Q")
_SIZE_IS_LARGE = 1
_SIZE_IS_THE_REST = 0
_MOST_BOXES = 1_000_000
_PICTURE_HANDLERS = (b"vide", b"pict")
_HANDLER_KIND = slice(8, 12)
_EPOCH = datetime.datetime(1904, 1, 1, tzinfo=datetime.timezone.utc)
# By the box's version: the time of creation, and the time scale.
_MOVIE_HEADER = {0: struct.Struct(">4xI4xI"), 1: struct.Struct(">4xQ8xI")}
# By the box's version: the duration, and a, b, c and d of the display matrix.
_TRACK_HEADER = {0: struct.Struct(">20xI16xii4xii"), 1: struct.Struct(">28xQ16xii4xii")}
_UNKNOWN_DURATIONS = (0, 2**32 - 1, 2**64 - 1)
_LONGEST_HEADER_BYTES = 128


class _Box(NamedTuple):
    kind: bytes
    offset: int
    content: int
    end: int


def brands(start: bytes) -> list[bytes]:
    """The major brand of a file that starts so, then the compatible ones."""
    if len(start) < _BOX_HEADER.size:
        return []
    size, kind = _BOX_HEADER.unpack_from(start)
    if kind != b"ftyp":
        return []
    major, _version, *compatible = (start[n : n + 4] for n in range(8, max(min(size, 256), 16), 4))
    return [major, *compatible]


def top_level_kinds(file: IO[bytes]) -> set[bytes]:
    """The kinds of the file's outermost boxes."""
    return {box.kind for box in _boxes(file, 0, file.seek(0, os.SEEK_END))}


def data_end(file: IO[bytes]) -> int:
    """Where the file's boxes say that its media data ends, or 0 if they do not."""
    boxes = _boxes(file, 0, file.seek(0, os.SEEK_END))
    return max((box.end for box in boxes if box.kind == b"mdat"), default=0)


def creation_time(file: IO[bytes]) -> datetime.datetime | None:
    """As the movie's header states it."""
    header = _content(file, _Box(b"", 0, 0, file.seek(0, os.SEEK_END)), b"moov", b"mvhd")
    seconds = _MOVIE_HEADER[header[0]].unpack_from(header)[0] if header else 0
    return _EPOCH + datetime.timedelta(seconds=seconds) if seconds else None


def layout(file: IO[bytes]) -> Layout:
    size = file.seek(0, os.SEEK_END)
    boxes = list(_boxes(file, 0, size))
    # Phones append data of their own, which would look like a box of any length.
    cut_off = any(box.end > size and box.kind in (b"mdat", b"moov", b"moof") for box in boxes)
    movie = next((box for box in boxes if box.kind == b"moov" and box.end <= size), None)
    if movie is None:
        return Layout(None, cut_off)
    header = _content(file, movie, b"mvhd")
    _, ticks_a_second = _MOVIE_HEADER[header[0]].unpack_from(header)
    tracks = [
        _video_track(file, box, ticks_a_second)
        for box in _boxes(file, movie.content, movie.end)
        if box.kind == b"trak"
        and _content(file, box, b"mdia", b"hdlr")[_HANDLER_KIND] in _PICTURE_HANDLERS
    ]
    return Layout(tracks, cut_off)


def _video_track(file: IO[bytes], track: _Box, ticks_a_second: int) -> VideoTrack:
    header = _content(file, track, b"tkhd")
    ticks, a, b, c, d = _TRACK_HEADER[header[0]].unpack_from(header)
    return VideoTrack(
        mirrored=a * d < b * c,
        seconds=None if ticks in _UNKNOWN_DURATIONS else ticks / max(ticks_a_second, 1),
        hide=Patch(track.offset + 4, b"free"),
    )


def _content(file: IO[bytes], box: _Box, *path: bytes) -> bytes:
    """The start of the box that lies below this one along a path of kinds, if there is one."""
    for kind in path:
        found = next((b for b in _boxes(file, box.content, box.end) if b.kind == kind), None)
        if found is None:
            return b""
        box = found
    file.seek(box.content)
    return file.read(_LONGEST_HEADER_BYTES)


def _boxes(file: IO[bytes], offset: int, end: int) -> Iterator[_Box]:
    for _ in range(_MOST_BOXES):
        if offset + _BOX_HEADER.size > end:
            return
        file.seek(offset)
        header = file.read(_BOX_HEADER.size + _LARGE_SIZE.size).ljust(16, b"\0")
        size, kind = _BOX_HEADER.unpack_from(header)
        content = offset + _BOX_HEADER.size
        if size == _SIZE_IS_LARGE:
            (size,) = _LARGE_SIZE.unpack_from(header, _BOX_HEADER.size)
            content += _LARGE_SIZE.size
        elif size == _SIZE_IS_THE_REST:
            size = end - offset
        if offset + size < content:
            return
        yield _Box(kind, offset, content, offset + size)
        offset += size
