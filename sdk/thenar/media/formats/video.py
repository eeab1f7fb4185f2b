"""Video files: which are given to FFmpeg, and each of their streams as a clip."""

import io
import os
import re
import shutil
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import IO

from thenar.media.failures import unsupported
from thenar.media.formats.frames import decode_frames
from thenar.media.formats.parts import Clip, ClipEnd, Part, Schedule
from thenar.media.hashes import sha256_of
from thenar.media.pixels import Photo
from thenar.media.tracks import matroska, mp4, others
from thenar.media.tracks.layout import Layout, Patch, VideoTrack

MAX_STREAMS = 16

_LONGEST_WINDOWS_PATH = 259

# FFmpeg tells formats apart itself, but would also follow a playlist to other files and to the
# network. So it gets only files that start as one of these does.
_CONTAINERS: dict[str, tuple[bytes, Callable[[IO[bytes]], Layout]]] = {
    "MP4, QuickTime, 3GP": (
        rb"....(ftyp|styp|mdat)|\0...(moov|moof|wide|free|skip|pnot)",
        mp4.layout,
    ),
    "Matroska, WebM": (rb"\x1a\x45\xdf\xa3", matroska.layout),
    "AVI": (rb"RIFF....AVI[ X]", others.avi_layout),
    "Windows Media": (rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11", others.asf_layout),
    "Flash": (rb"FLV\x01", others.flv_layout),
    "Ogg": (rb"OggS\0", others.ogg_layout),
    "MPEG transport": (
        rb"(?=.*[\0\xff])((\x47.{187}){4}|(....\x47.{187}){4})",
        others.transport_layout,
    ),
    "MPEG program, VOB, MPEG-1 and -2 video": (rb"\0\0\x01[\xba\xb3]", others.no_layout),
    "MPEG-4, H.264, H.265 streams": (
        rb"\0{2,3}\x01(\xb0|[\x27\x47\x67][\x42\x4d\x58\x64\x6e\x7a\xf4]|\x09.\0\0|[\x40\x46]\x01)",
        others.no_layout,
    ),
    "DV": (rb"\x1f\x07\0[\x3f\xbf]", others.no_layout),
    "MXF": (rb"\x06\x0e\x2b\x34\x02\x05\x01\x01\x0d\x01\x02", others.no_layout),
    "RealMedia": (rb"\.RMF\0", others.no_layout),
    "IVF": (rb"DKIF\0", others.no_layout),
    "YUV4MPEG": (rb"YUV4MPEG2 W", others.no_layout),
    "Dahua recorders": (rb"DHAV[\xf0-\xfd]", others.no_layout),
    "Windows TV": (rb"\xb7\xd8\x00\x20\x37\x49\xda\x11", others.no_layout),
}
_APPENDED_MP4 = re.compile(rb"\0\0\0[\x10-\x40]ftyp[ -~]{4}")


def accepts(start: bytes) -> bool:
    return _layout_reader(start) is not None


def parts(file: IO[bytes]) -> Iterator[Part]:
    """A clip for each video stream.

    Raises:
        ImageError: If the file has none.
    """
    layout = _layout(file)
    if layout.tracks == []:
        raise unsupported("it has no picture, only sound or data")
    tracks = layout.tracks or [VideoTrack()]
    for number in range(min(len(tracks), MAX_STREAMS + 1)):
        yield Clip(partial(_frames, file, tracks[: number + 1], layout))


def appended_parts(data: bytes) -> Iterator[Part]:
    """The clip of a motion photo. Phones append it to the still as a whole MP4 file."""
    # A HEIC file starts with such a box itself.
    offset = 8
    while (offset := data.find(b"ftyp", offset + 1)) >= 0:
        if _APPENDED_MP4.match(data, offset - 4):
            yield from parts(io.BytesIO(data[offset - 4 :]))
            return


def _layout_reader(start: bytes) -> Callable[[IO[bytes]], Layout] | None:
    for signature, reader in _CONTAINERS.values():
        if re.match(signature, start, re.DOTALL):
            return reader
    return None


def _layout(file: IO[bytes]) -> Layout:
    file.seek(0)
    reader = _layout_reader(file.read(1024)) or mp4.layout
    # FFmpeg gets past much damage that these readers do not.
    with suppress(struct.error, LookupError, ValueError, OverflowError):
        return reader(file)
    return Layout()


def _frames(
    file: IO[bytes], tracks: Sequence[VideoTrack], layout: Layout, schedule: Schedule
) -> Iterator[Photo | ClipEnd]:
    """Of the last of `tracks`."""
    *earlier, track = tracks
    if len(earlier) == MAX_STREAMS:
        raise unsupported(f"it and those after it are past the limit of {MAX_STREAMS} streams")
    patches = [other.hide for other in earlier if other.hide]
    if len(patches) < len(earlier):
        raise unsupported("only the first video stream is read in this kind of file")
    cut_off = layout.cut_off or (track.seconds is None and _ends_in_zeros(file))
    listed = bool(layout.tracks)
    # Windows cannot remove the copy until FFmpeg has closed it.
    with (
        _name_on_disk(file, patches) as name,
        closing(decode_frames(name, track, schedule, cut_off, listed=listed)) as items,
    ):
        for item in items:
            if isinstance(item, ClipEnd) and item.problems:
                # FFmpeg takes a drive that drops out for damage. Reading it all again tells.
                sha256_of(file)
            yield item


def _ends_in_zeros(file: IO[bytes]) -> bool:
    """As an unfinished download does."""
    tail_bytes = 1 << 14
    file.seek(max(file.seek(0, os.SEEK_END) - tail_bytes, 0))
    return file.read() == bytes(tail_bytes)


@contextmanager
def _name_on_disk(file: IO[bytes], patches: Sequence[Patch]) -> Iterator[str]:
    """A name for FFmpeg to open: the file's own or, if need be, a private copy's."""
    if not patches and (name := _own_name(file)):
        yield name
        return
    with tempfile.TemporaryDirectory(prefix="thenar-") as folder:
        name = os.path.join(folder, "clip")
        with open(name, "wb") as copy:
            file.seek(0)
            shutil.copyfileobj(file, copy)
            for patch in patches:
                copy.seek(patch.offset)
                copy.write(patch.content)
        yield name


def _own_name(file: IO[bytes]) -> str | None:
    if isinstance(file, io.BytesIO):
        return None
    # OpenCV crashes on a name that is not valid Unicode, and FFmpeg reads "a:b" as a URL.
    by_descriptor = f"/proc/self/fd/{file.fileno()}"
    if sys.platform == "linux" and os.path.exists(by_descriptor):
        return by_descriptor
    if not (isinstance(file, io.BufferedReader) and isinstance(file.name, str)):
        return None
    name = os.path.abspath(file.name)
    return name if name.isprintable() and len(name) <= _LONGEST_WINDOWS_PATH else None
