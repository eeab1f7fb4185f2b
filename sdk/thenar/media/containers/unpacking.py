"""Goes through a container and all that is nested in it, one member at a time."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from thenar.errors import ImageError
from thenar.media import formats
from thenar.media.containers import container_format, open_members
from thenar.media.containers.members import Budget, LimitError, Member
from thenar.media.containers.naming import Namer, join_source
from thenar.media.failures import as_image_error, unsupported
from thenar.media.hashes import Hasher, Hashes

# A .tgz is one level. A photo in a document in a backup in an extraction is at level three.
MAX_DEPTH = 10


@dataclass(frozen=True)
class Unpacked:
    """A member, or a container once all its members have been given.

    Attributes:
        source: Its name, with those of the containers around it.
        size: In bytes.
        copy: For a photo or a video, a file that holds it. The caller removes that.
        hashes: For any other member that was read to its end.
        error: Why it cannot be used or, with `copy` or `members`, why it is incomplete.
        members: For a container, how many it gave.
    """

    source: str
    size: int
    copy: str | None = None
    hashes: Hashes | None = None
    error: ImageError | None = None
    members: int | None = None


class Watcher:
    """Follows and steers `unpack`. These do nothing."""

    def skips(self, source: str) -> bool:
        """Whether to pass over a member, and all that is in it."""
        return False

    def entered(self, source: str) -> None:
        """A container is being opened."""

    def progressed(self) -> None:
        """Some more has been unpacked."""


def unpack(path: str, spool: Path, watcher: Watcher | None = None) -> Iterator[Unpacked]:
    """Gives each member in its stored order, and each container after its members.

    Args:
        path: The container, which is only read.
        spool: A private folder for the copies, which never bear their members' names.
        watcher: Is told how the work goes, and chooses what to skip.
    """
    descent = _Descent(spool, watcher or Watcher())
    try:
        found = Unpacked(path, os.path.getsize(path))
    except OSError as error:
        yield Unpacked(path, 0, error=as_image_error(error))
    else:
        yield from descent.container(found, path, None, depth=1)


@dataclass(frozen=True)
class _Descent:
    spool: Path
    watcher: Watcher

    def container(
        self, found: Unpacked, path: str, outer: Budget | None, depth: int
    ) -> Iterator[Unpacked]:
        self.watcher.entered(found.source)
        budget = Budget(found.size, outer, self.watcher.progressed)
        count, namer = 0, Namer()
        try:
            with open(path, "rb") as file, closing(open_members(file, budget)) as members:
                for member in members:
                    budget.spend(members=1)
                    count += 1
                    source = join_source(found.source, namer.name(member.name))
                    if not self.watcher.skips(source):
                        yield from self._member(source, member, budget, depth)
        except LimitError as error:
            if error.budget is not budget:
                stopped = unsupported("a container around it went past its limit")
                yield replace(found, members=count, error=stopped)
                raise
            found = replace(found, error=as_image_error(error))
        except Exception as error:
            found = replace(found, error=as_image_error(error))
        yield replace(found, members=count)

    def _member(
        self, source: str, member: Member, budget: Budget, depth: int
    ) -> Iterator[Unpacked]:
        try:
            if (member.size or 0) > budget.bytes_left:
                raise unsupported("it would expand past the limit for a container of its size")
            found, is_container = self._take_out(source, member)
        except LimitError:
            raise
        except Exception as error:
            yield Unpacked(source, member.size or 0, error=as_image_error(error))
            return
        if not is_container:
            yield found
            return
        assert found.copy
        container = replace(found, copy=None)
        try:
            if depth < MAX_DEPTH:
                yield from self.container(container, found.copy, budget, depth + 1)
            else:
                too_deep = unsupported(f"it is nested past the limit of {MAX_DEPTH} containers")
                yield replace(container, error=too_deep)
        finally:
            os.remove(found.copy)

    def _take_out(self, source: str, member: Member) -> tuple[Unpacked, bool]:
        """Reads a member to its end, and says whether it is a container."""
        damage: list[ImageError] = []
        start, blocks = _peeked(member.blocks_before_damage(damage))
        is_media = formats.is_media_start(start)
        is_container = not is_media and container_format(start) is not None
        # Whoever reads a photo's copy hashes it, and there may be many of them at work.
        hasher = None if is_media else Hasher()
        size = 0
        with self._new_copy() if is_media or is_container else nullcontext() as copy:
            for block in blocks:
                size += len(block)
                if hasher:
                    hasher.update(block)
                if copy:
                    copy.write(block)
        error = next(iter(damage), None)
        found = Unpacked(
            source,
            size,
            copy=copy.name if copy else None,
            hashes=hasher.result() if hasher else None,
            error=error if copy else error or formats.refusal(start),
        )
        return found, is_container

    @contextmanager
    def _new_copy(self) -> Iterator[IO[bytes]]:
        """A file that is kept only if the block ends well."""
        with tempfile.NamedTemporaryFile(dir=self.spool, delete=False) as copy:
            try:
                yield copy
                copy.flush()
            except BaseException:
                with suppress(OSError):
                    copy.close()
                os.remove(copy.name)
                raise


def _peeked(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The start that tells the format, and all the blocks."""
    first = b""
    for block in blocks:
        first += block
        if len(first) >= formats.START_BYTES:
            break
    return first[: formats.START_BYTES], itertools.chain([first], blocks)
