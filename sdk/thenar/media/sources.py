"""Opens a source again: a file on disk, a file's bytes, or a member of nested containers."""

import io
import os
import stat
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import IO

from thenar.errors import ImageError
from thenar.media.containers import open_members
from thenar.media.containers.members import Budget, Member
from thenar.media.containers.naming import Namer, split_source
from thenar.media.failures import as_image_error, name_of, unsupported

Encoded = str | os.PathLike[str] | bytes | bytearray | memoryview

_MOST_BYTES_IN_MEMORY = 16 << 20

# Sources, each with the names of the members that still lead to it.
_Wanted = list[tuple[str, list[str]]]


class Fetched(os.PathLike[str]):
    """A member's source together with its content, so that opening it again costs nothing."""

    def __init__(self, source: str, content: bytes | IO[bytes]) -> None:
        self._source = source
        self._content = content
        if not isinstance(content, bytes):
            weakref.finalize(self, content.close)

    def __fspath__(self) -> str:
        return self._source

    def open(self) -> IO[bytes]:
        """Its content from the start. The caller does not close it."""
        if isinstance(self._content, bytes):
            return io.BytesIO(self._content)
        self._content.seek(0)
        return self._content


def source_exists(source: str | os.PathLike[str]) -> bool:
    """Whether the file on disk is there. No container is opened."""
    return os.path.isfile(split_source(source)[0])


@contextmanager
def open_source(source: Encoded) -> Iterator[IO[bytes]]:
    """Opens it for reading and seeking.

    Raises:
        OSError: If the system cannot open it.
        ImageError: If it is not a regular file, or its container does not give it.
    """
    if isinstance(source, Fetched):
        yield source.open()
    elif not isinstance(source, str | os.PathLike):
        yield io.BytesIO(source)
    else:
        path, members = split_source(source)
        # Opening a pipe or a device could block for ever.
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise unsupported("not a regular file")
        with open(path, "rb") as file:
            if not members:
                yield file
                return
            ((_, fetched),) = _fetch_from(file, [(os.fspath(source), members)], None)
        if isinstance(fetched, ImageError):
            raise fetched
        yield fetched.open()


def fetch_sources(sources: Iterable[str]) -> Iterator[tuple[str, str | Fetched | ImageError]]:
    """Finds many sources with one pass through each container.

    Yields:
        Each source once, in no set order, with what `load` takes in its place or why there is none.
    """
    by_file: dict[str, _Wanted] = defaultdict(list)
    for source in dict.fromkeys(sources):
        path, members = split_source(source)
        if members:
            by_file[path].append((source, members))
        else:
            yield source, source
    for path, wanted in by_file.items():
        with ExitStack() as stack:
            try:
                found = _fetch_from(stack.enter_context(open_source(path)), wanted, None)
            except (OSError, ImageError) as error:
                found = _all_failed(wanted, error)
            for source, result in found:
                if isinstance(result, ImageError):
                    result = as_image_error(result, name_of(source))
                yield source, result


def _fetch_from(
    file: IO[bytes], wanted: _Wanted, outer: Budget | None
) -> Iterator[tuple[str, Fetched | ImageError]]:
    waiting: dict[str, _Wanted] = defaultdict(list)
    for source, (name, *deeper) in wanted:
        waiting[name].append((source, deeper))
    failure: Exception = ImageError("its container has no such member")
    try:
        budget = Budget(file.seek(0, os.SEEK_END), outer)
        namer = Namer()
        with closing(open_members(file, budget)) as members:
            for member in members:
                budget.spend(members=1)
                if inside := waiting.pop(namer.name(member.name), None):
                    yield from _fetch_member(member, inside, budget)
                if not waiting:
                    return
    except Exception as error:
        failure = error
    for unfound in waiting.values():
        yield from _all_failed(unfound, failure)


def _fetch_member(
    member: Member, wanted: _Wanted, budget: Budget
) -> Iterator[tuple[str, Fetched | ImageError]]:
    itself = next((source for source, deeper in wanted if not deeper), "")
    try:
        fetched = Fetched(itself, _content_of(member))
    except Exception as error:
        yield from _all_failed(wanted, error)
        return
    if deeper_sources := [(source, deeper) for source, deeper in wanted if deeper]:
        yield from _fetch_from(fetched.open(), deeper_sources, budget)
    if itself:
        yield itself, fetched


def _content_of(member: Member) -> bytes | IO[bytes]:
    """In memory or, if it is large, in a temporary file. Of a damaged member, what there is."""
    content: IO[bytes] = io.BytesIO()
    for block in member.blocks_before_damage([]):
        content.write(block)
        if isinstance(content, io.BytesIO) and content.tell() > _MOST_BYTES_IN_MEMORY:
            so_far, content = content.getvalue(), tempfile.TemporaryFile()  # noqa: SIM115
            content.write(so_far)
    return content.getvalue() if isinstance(content, io.BytesIO) else content


def _all_failed(wanted: _Wanted, error: Exception) -> Iterator[tuple[str, ImageError]]:
    return ((source, as_image_error(error)) for source, _ in wanted)
