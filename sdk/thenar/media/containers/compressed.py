"""One stream of gzip, bzip2, xz or Zstandard: a TAR, or any single file."""

import importlib
import re
import sys
from functools import partial
from typing import IO

from thenar.media.containers import tar_archive
from thenar.media.containers.members import Budget, Member, Members
from thenar.media.containers.metering import blocks_of

NAME = "compressed file"

_MODULES = {
    rb"\x1f\x8b\x08": "gzip",
    rb"BZh[1-9]1AY&SY": "bz2",
    rb"\xfd7zXZ\0": "lzma",
    rb"\x28\xb5\x2f\xfd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}


def accepts(start: bytes) -> bool:
    return _module_for(start) is not None


def members(file: IO[bytes], budget: Budget) -> Members:
    module = _module_for(file.read(16))
    assert module
    file.seek(0)
    with importlib.import_module(module).open(file, "rb") as stream:
        is_tar = tar_archive.accepts(stream.read(tar_archive.HEADER_BYTES))
        stream.seek(0)
        if is_tar:
            yield from tar_archive.members(stream, budget)
        else:
            yield Member("content", None, partial(blocks_of, stream, budget))


def _module_for(start: bytes) -> str | None:
    return next((name for signature, name in _MODULES.items() if re.match(signature, start)), None)
