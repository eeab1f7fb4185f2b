"""Reads a ZIP that has lost its directory, by the header before each member."""

import struct
import zlib
from collections.abc import Iterator
from functools import partial
from typing import IO, NamedTuple

from thenar.errors import ImageError
from thenar.media.containers.members import Budget, Member, refused
from thenar.media.failures import unsupported
from thenar.media.hashes import BLOCK_BYTES

_SIGNATURE = b"PK\x03\x04"
_HEADER = struct.Struct("<4s2xHH8xI4xHH")
_ENCRYPTED_FLAG = 1
_UTF_8_FLAG = 0x800
_STORED = 0
_DEFLATE = 8
_UNKNOWN_SIZES = (0, 2**32 - 1)


class _LocalHeader(NamedTuple):
    signature: bytes
    flags: int
    method: int
    packed_bytes: int
    name_bytes: int
    extra_bytes: int


def members(file: IO[bytes], budget: Budget) -> Iterator[Member]:
    offset = 0
    while (offset := _next_header(file, offset)) >= 0:
        file.seek(offset)
        fields = file.read(_HEADER.size)
        if len(fields) < _HEADER.size:
            return
        header = _LocalHeader(*_HEADER.unpack(fields))
        encoding = "utf-8" if header.flags & _UTF_8_FLAG else "cp437"
        name = file.read(header.name_bytes).decode(encoding, "replace")
        start = file.tell() + header.extra_bytes
        # With no size, the next header is looked for from the start of the content.
        size_is_known = header.packed_bytes not in _UNKNOWN_SIZES
        offset = start + header.packed_bytes * size_is_known
        if name.endswith("/"):
            continue
        if header.flags & _ENCRYPTED_FLAG:
            yield refused(name, None, unsupported("it is encrypted"))
        elif header.method == _DEFLATE:
            yield Member(name, None, partial(_inflated, file, start, budget))
        elif header.method == _STORED:
            end = offset if size_is_known else _next_header(file, start)
            yield Member(name, None, partial(_stored, file, start, end, budget))
        else:
            yield refused(name, None, ImageError("it cannot be read without the ZIP's directory"))


def _next_header(file: IO[bytes], offset: int) -> int:
    """Its offset, or -1."""
    while True:
        file.seek(offset)
        block = file.read(1 << 14)
        if _SIGNATURE in block:
            return offset + block.index(_SIGNATURE)
        if len(block) < len(_SIGNATURE):
            return -1
        offset += len(block) - len(_SIGNATURE) + 1


def _stored(file: IO[bytes], start: int, end: int, budget: Budget) -> Iterator[bytes]:
    """Up to `end`, or to the file's end if that is -1."""
    file.seek(start)
    while end < 0 or file.tell() < end:
        block = file.read(BLOCK_BYTES if end < 0 else min(BLOCK_BYTES, end - file.tell()))
        if not block:
            raise ImageError("it is cut off")
        budget.spend(size=len(block))
        yield block


def _inflated(file: IO[bytes], start: int, budget: Budget) -> Iterator[bytes]:
    file.seek(start)
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    while not inflater.eof:
        packed = inflater.unconsumed_tail or file.read(BLOCK_BYTES)
        block = inflater.decompress(packed, BLOCK_BYTES)
        if not packed and not block:
            raise ImageError("it is cut off")
        budget.spend(size=len(block))
        yield block
