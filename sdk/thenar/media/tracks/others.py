"""The headers of AVI, Windows Media, Flash, Ogg and MPEG streams, as far as they are needed."""

import os
import re
import struct
import uuid
from typing import IO

from thenar.media.tracks.layout import Layout, Patch, VideoTrack

_HEADER_BYTES = 1 << 20

_RIFF_HEADER = struct.Struct("<4sI")
_AVI_STREAM = re.compile(rb"strlstrh....(....)", re.DOTALL)
# From a stream's kind on: its rate as a scale and a number of ticks, and its length in frames.
_AVI_TIMING = struct.Struct("<20xII4xI")
# DV keeps its picture and sound in one stream.
_AVI_PICTURE_KINDS = (b"vids", b"iavs", b"ivas")

_ASF_HEADER_SIZE = struct.Struct("<16xQ")
_ASF_FILE_PROPERTIES = uuid.UUID("8CABDCA1-A947-11CF-8EE4-00C00C205365").bytes_le
_ASF_FILE_SIZE = struct.Struct("<40xQ")
_ASF_STREAM_PROPERTIES = uuid.UUID("B7DC0791-A9B7-11CF-8EE6-00C00C205365").bytes_le
_ASF_VIDEO_MEDIA = uuid.UUID("BC19EFC0-5B4D-11CF-A8FD-00805F5C442B").bytes_le
_ASF_VIDEO_STREAM = re.compile(
    re.escape(_ASF_STREAM_PROPERTIES) + b".{8}" + re.escape(_ASF_VIDEO_MEDIA), re.DOTALL
)

_FLV_FLAGS_OFFSET = 4
_FLV_SOUND_ALONE = 0x04
_FLV_TAG_HEADER_BYTES = 11

_OGG_VIDEO_HEADERS = (b"\x80theora", b"OVP80\x01", b"\x01video\0", b"BBCD\0")

# A transport packet that starts a packetised stream: its PID, then the stream's id.
_TRANSPORT_PACKET = re.compile(rb"\x47([\x40-\x5f].)(.{185})", re.DOTALL)
_HAS_ADAPTATION_FIELD = 0x20
_VIDEO_STREAM_START = re.compile(rb"\0\0\x01[\xe0-\xef]")
_SOUND_STREAM_START = re.compile(rb"\0\0\x01[\xbd\xc0-\xdf]")


def avi_layout(file: IO[bytes]) -> Layout:
    start, size = _start_and_size(file)
    header, found_frames, _ = start.partition(b"movi")
    tracks = [
        _avi_track(header, stream.start(1))
        for stream in _AVI_STREAM.finditer(header)
        if stream[1] in _AVI_PICTURE_KINDS
    ]
    # A large AVI is a chain of RIFF chunks.
    end = 0
    while end < size:
        file.seek(end)
        name, length = _RIFF_HEADER.unpack(file.read(_RIFF_HEADER.size).ljust(_RIFF_HEADER.size))
        if name != b"RIFF" or not length:
            break
        end += _RIFF_HEADER.size + length
    return Layout(tracks if found_frames and _AVI_STREAM.search(header) else None, end > size)


def asf_layout(file: IO[bytes]) -> Layout:
    start, size = _start_and_size(file)
    (header_bytes,) = _ASF_HEADER_SIZE.unpack_from(start)
    header = start[:header_bytes]
    (stated_size,) = _ASF_FILE_SIZE.unpack_from(header, header.index(_ASF_FILE_PROPERTIES))
    tracks = [VideoTrack() for _ in _ASF_VIDEO_STREAM.finditer(header)]
    return Layout(tracks if header_bytes <= len(start) else None, stated_size > size)


def flv_layout(file: IO[bytes]) -> Layout:
    start, size = _start_and_size(file)
    # Each tag is followed by its own length, so a whole file's last bytes lead to its last tag.
    file.seek(size - 4)
    last_tag_bytes = int.from_bytes(file.read(4), "big")
    file.seek(max(size - 4 - last_tag_bytes, 0) + 1)
    cut_off = int.from_bytes(file.read(3), "big") + _FLV_TAG_HEADER_BYTES != last_tag_bytes
    return Layout([] if start[_FLV_FLAGS_OFFSET] == _FLV_SOUND_ALONE else None, cut_off)


def ogg_layout(file: IO[bytes]) -> Layout:
    start, _ = _start_and_size(file)
    return Layout([VideoTrack()] * sum(start[:4096].count(name) for name in _OGG_VIDEO_HEADERS))


def transport_layout(file: IO[bytes]) -> Layout:
    start, _ = _start_and_size(file)
    # Camcorders put four bytes of time before each packet.
    packet_bytes = 188 if start[0] == start[188] == 0x47 else 192
    video_streams, has_sound = set(), False
    for offset in range(packet_bytes - 188, len(start), packet_bytes):
        if packet := _TRANSPORT_PACKET.match(start, offset):
            stream, rest = packet.groups()
            payload = rest[2 + rest[1] :] if rest[0] & _HAS_ADAPTATION_FIELD else rest[1:]
            has_sound |= bool(_SOUND_STREAM_START.match(payload))
            if _VIDEO_STREAM_START.match(payload):
                video_streams.add(stream)
    if video_streams:
        return Layout([VideoTrack()] * len(video_streams))
    return Layout([] if has_sound and len(start) < _HEADER_BYTES else None)


def no_layout(file: IO[bytes]) -> Layout:
    """For streams that state neither their tracks nor their length."""
    return Layout()


def _avi_track(header: bytes, offset: int) -> VideoTrack:
    scale, rate, frames = _AVI_TIMING.unpack_from(header, offset)
    seconds = frames * scale / rate if rate else 0
    return VideoTrack(seconds=seconds or None, hide=Patch(offset, b"dats"))


def _start_and_size(file: IO[bytes]) -> tuple[bytes, int]:
    file.seek(0)
    return file.read(_HEADER_BYTES), file.seek(0, os.SEEK_END)
