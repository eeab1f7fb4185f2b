"""ZIP, and all that is built on it: Office and OpenDocument files, apps and phone extractions."""

import copy
import io
import stat
from collections.abc import Iterator
from functools import partial
from typing import IO, TYPE_CHECKING, Any

from thenar.errors import ImageError
from thenar.media.containers import zip_salvage
from thenar.media.containers.members import Budget, Member, Members, refused
from thenar.media.containers.metering import blocks_of
from thenar.media.failures import unsupported

if TYPE_CHECKING:
    import zipfile

NAME = "ZIP"

_ENCRYPTED_FLAG = 1
_STORED = 0
_DEFLATE = 8
_DEFLATE_64 = 9
_BZIP2 = 12
_LZMA = 14
# Some decompressors give all that their input holds at once, so they get little of it.
_SMALL_INPUT_BYTES = 4096
_MOST_DIRECTORY_BYTES_A_MEMBER = 256


def accepts(start: bytes) -> bool:
    return start.startswith((b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08PK", b"PK00PK"))


def members(file: IO[bytes], budget: Budget) -> Members:
    import zipfile

    guarded: Any = _Guarded(file, _MOST_DIRECTORY_BYTES_A_MEMBER * budget.members_left)
    try:
        archive = zipfile.ZipFile(guarded)
    except (zipfile.BadZipFile, UnicodeDecodeError):
        yield from zip_salvage.members(file, budget)
        raise ImageError("its directory is cut off or damaged, so members may be lost") from None
    entries = archive.infolist()
    if entries and min(entry.header_offset for entry in entries) > len(b"PK00"):
        # That is the directory of a ZIP that is stored in this one, whose own is cut off.
        yield from zip_salvage.members(file, budget)
        raise ImageError("its directory is cut off or damaged, so members may be lost")
    for entry in entries:
        if entry.filename.endswith("/") and not entry.file_size:
            continue
        if entry.flag_bits & _ENCRYPTED_FLAG:
            yield refused(entry.filename, entry.file_size, unsupported("it is encrypted"))
        elif stat.S_ISLNK(entry.external_attr >> 16):
            yield refused(entry.filename, 0, unsupported("it is a link"))
        else:
            yield Member(entry.filename, entry.file_size, partial(_blocks, archive, entry, budget))


class _Guarded(io.RawIOBase):
    """zipfile reads the directory in one piece, and makes ten times its size of it in memory."""

    def __init__(self, file: IO[bytes], most_bytes: int) -> None:
        self._file = file
        self._most_bytes = max(most_bytes, 1 << 20)

    def read(self, size: int = -1) -> bytes:
        if size > self._most_bytes:
            raise unsupported("it lists more members than the limit for a container of its size")
        return self._file.read(size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_SET and offset < 0:
            # The system's own error would pass for a failing drive.
            raise ImageError("its directory is damaged")
        return self._file.seek(offset, whence)

    def seekable(self) -> bool:
        return True


def _blocks(
    archive: "zipfile.ZipFile", entry: "zipfile.ZipInfo", budget: Budget
) -> Iterator[bytes]:
    method = entry.compress_type
    if method in (_STORED, _DEFLATE):
        yield from blocks_of(archive.open(entry), budget)
    elif method == _LZMA:
        yield from blocks_of(archive.open(entry), budget, _SMALL_INPUT_BYTES)
    elif method == _BZIP2:
        import bz2

        # zipfile's own decompressor has no bound: a few bytes of bzip2 give gigabytes.
        yield from blocks_of(bz2.BZ2File(_packed(archive, entry)), budget)
    elif method == _DEFLATE_64:
        import inflate64

        # Windows packs large archives so, and zipfile lacks it.
        inflater = inflate64.Inflater()
        for packed in blocks_of(_packed(archive, entry), None, _SMALL_INPUT_BYTES):
            block = inflater.inflate(packed)
            budget.spend(size=len(block))
            yield block
    else:
        raise unsupported(f"ZIP compression method {method} is not read")


def _packed(archive: "zipfile.ZipFile", entry: "zipfile.ZipInfo") -> IO[bytes]:
    """A member's bytes as they are stored."""
    stored = copy.copy(entry)
    stored.compress_type = _STORED
    stored.file_size = entry.compress_size
    del stored.CRC
    return archive.open(stored)
