"""TAR. The `compressed` module hands it the unpacked stream of a .tgz and the like."""

from collections.abc import Iterator
from functools import partial
from typing import IO, Any

from thenar.errors import ImageError
from thenar.media.containers.members import Budget, Member, Members, refused
from thenar.media.containers.metering import blocks_of
from thenar.media.failures import unsupported
from thenar.media.hashes import BLOCK_BYTES

NAME = "TAR"

HEADER_BYTES = 512
_CHECKSUM = slice(148, 156)
# Names and attributes, which tarfile reads into memory whole.
_MOST_HEADER_BYTES = 16 << 20
_SKIP_BYTES = 16 << 20


def accepts(start: bytes) -> bool:
    """The oldest kind has no signature, but every header holds the sum of its bytes."""
    stated = start[_CHECKSUM].strip(b" \0")
    if len(start) < HEADER_BYTES or not stated.isdigit():
        return False
    checksum = sum(start[:HEADER_BYTES]) - sum(start[_CHECKSUM]) + sum(b" " * 8)
    return stated.lstrip(b"0") == b"%o" % checksum


def members(file: IO[bytes], budget: Budget) -> Members:
    import tarfile

    stream: Any = _Metered(file, budget)
    # It then looks past damaged headers for the next good one, where it would stop in silence.
    archive: Any = tarfile.open(fileobj=stream, mode="r:", ignore_zeros=True)  # noqa: SIM115
    while entry := archive.next():
        # The list of all entries so far would grow with the archive.
        archive.members.clear()
        stream.passed_header(entry.offset, archive.offset)
        if entry.issparse():
            # Its holes cost no reading, so they are counted as they are given.
            content = partial(blocks_of, archive.extractfile(entry), budget)
            yield Member(entry.name, entry.size, content)
        elif entry.isreg():
            content = partial(stream.blocks, entry.offset_data, entry.size)
            yield Member(entry.name, entry.size, content)
        elif not entry.isdir():
            yield refused(entry.name, 0, unsupported("it is a link or a device"))
        else:
            budget.spend(members=1)
    stream.check_end()


class _Metered:
    """Counts what tarfile reads or skips, and notices data that belongs to no member."""

    def __init__(self, file: IO[bytes], budget: Budget) -> None:
        self._file = file
        self._budget = budget
        self._position = 0
        self._member_end = 0
        self._has_data_after = False
        self._has_gap = False

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int) -> int:
        # A compressed stream skips by unpacking, so each step is paid for.
        while self._position != offset:
            step = min(offset - self._position, _SKIP_BYTES)
            self._budget.spend(size=max(step, 0))
            target = self._position + step
            self._position = self._file.seek(target)
            if self._position < target:
                break
        return self._position

    def read(self, size: int = BLOCK_BYTES) -> bytes:
        if size > _MOST_HEADER_BYTES:
            raise unsupported(f"a header is over the limit of {_MOST_HEADER_BYTES:,} bytes")
        block = self._file.read(size)
        self._budget.spend(size=len(block))
        if self._position >= self._member_end and block.strip(b"\0"):
            self._has_data_after = True
        self._position += len(block)
        return block

    def blocks(self, start: int, size: int) -> Iterator[bytes]:
        """A member's content. tarfile's own reader would drop the last block of a cut-off one."""
        self.seek(start)
        read = getattr(self._file, "read1", self._file.read)
        while left := start + size - self._position:
            block = read(min(left, BLOCK_BYTES))
            if not block:
                raise ImageError("it is cut off")
            self._budget.spend(size=len(block))
            self._position += len(block)
            yield block

    def passed_header(self, start: int, member_end: int) -> None:
        """Notes a member's extent, from its first header to the end of its content."""
        # Even zeros between members may be a wiped header.
        if self._member_end and start > self._member_end:
            self._has_gap = True
        self._has_data_after = False
        self._member_end = member_end

    def check_end(self) -> None:
        """Raises ImageError unless the members followed each other, and zeros followed them."""
        if self._position < self._member_end + HEADER_BYTES:
            raise ImageError("it is cut off, so members may be lost")
        if self._has_gap or self._has_data_after:
            raise ImageError("some of its headers are damaged, so members may be lost")
