"""The elements of Matroska and WebM (RFC 9559)."""

import os
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

from thenar.media.tracks.layout import Layout, Patch, VideoTrack

_SEGMENT = 0x18538067
_CLUSTER = 0x1F43B675
_TRACKS = 0x1654AE6B
_TRACK_ENTRY = 0xAE
_TRACK_TYPE = 0x83
_VIDEO = 0xE0
_PROJECTION = 0x7670
_POSE_YAW = 0x7673
_POSE_ROLL = 0x7675

_VIDEO_TYPE = 1
# FFmpeg passes over tracks of this type.
_CONTROL_TYPE = 0x20
_MIRRORING_YAW_DEGREES = 180
_MOST_ELEMENTS = 10_000


class _Element(NamedTuple):
    id: int
    content: int
    end: int | None
    """None if the file was written as a stream, with no size."""


def layout(file: IO[bytes]) -> Layout:
    size = file.seek(0, os.SEEK_END)
    segment = _find(file, _Element(0, 0, size), _SEGMENT)
    if segment is None:
        return Layout()
    cut_off = segment.end is not None and segment.end > size
    listing = _find(file, segment, _TRACKS)
    if listing is None or (listing.end or 0) > size:
        return Layout(None, cut_off)
    entries = [element for element in _children(file, listing) if element.id == _TRACK_ENTRY]
    tracks = [_video_track(file, entry) for entry in entries]
    return Layout([track for track in tracks if track], cut_off)


def _video_track(file: IO[bytes], entry: _Element) -> VideoTrack | None:
    kind = _find(file, entry, _TRACK_TYPE)
    if kind is None or kind.end is None or int.from_bytes(_value(file, kind), "big") != _VIDEO_TYPE:
        return None
    mirrored = abs(_pose_degrees(file, entry, _POSE_YAW)) == _MIRRORING_YAW_DEGREES
    roll = _pose_degrees(file, entry, _POSE_ROLL)
    return VideoTrack(
        mirrored,
        degrees=round(_MIRRORING_YAW_DEGREES * mirrored - roll),
        hide=Patch(kind.end - 1, bytes([_CONTROL_TYPE])),
    )


def _pose_degrees(file: IO[bytes], entry: _Element, angle: int) -> float:
    element = _find(file, entry, _VIDEO, _PROJECTION, angle)
    value = _value(file, element) if element else b""
    (degrees,) = struct.unpack(">d" if len(value) > 4 else ">f", value.ljust(4, b"\0"))
    return degrees


def _value(file: IO[bytes], number: _Element) -> bytes:
    file.seek(number.content)
    return file.read(min((number.end or number.content) - number.content, 8))


def _find(file: IO[bytes], element: _Element, *path: int) -> _Element | None:
    for wanted in path:
        found = next((child for child in _children(file, element) if child.id == wanted), None)
        if found is None:
            return None
        element = found
    return element


def _children(file: IO[bytes], parent: _Element) -> Iterator[_Element]:
    """Up to the first cluster of frames, which the headers come before."""
    offset = parent.content
    for _ in range(_MOST_ELEMENTS):
        if parent.end is not None and offset >= parent.end:
            return
        file.seek(offset)
        name, stated = _variable_length(file), _variable_length(file)
        if not name or not stated or int.from_bytes(name, "big") == _CLUSTER:
            return
        all_ones = (1 << 7 * len(stated)) - 1
        size = int.from_bytes(stated, "big") & all_ones
        content = file.tell()
        end = None if size == all_ones else content + size
        yield _Element(int.from_bytes(name, "big"), content, end)
        if end is None:
            return
        offset = end


def _variable_length(file: IO[bytes]) -> bytes:
    """A number whose first byte's leading zeros count the bytes that follow."""
    first = file.read(1)
    if first in (b"", b"\0"):
        return b""
    return first + file.read(8 - first[0].bit_length())
