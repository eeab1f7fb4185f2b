"""Reads files, and then the members of those that prove to be containers."""

import json
import math
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from thenar.errors import BackendError
from thenar.gallery.ledger import Entry
from thenar.indexing import outcomes
from thenar.indexing.messages import FileJob, Read, to_line
from thenar.indexing.unpacker import Reply, Request, member_entry
from thenar.support.children import Child

# Takes the files that need reading, and gives them back read, in order and in batches.
ReadJobs = Callable[[Iterator[FileJob]], Generator[list[Read], None, None]]

_MODULE = "thenar.indexing.unpacker"


@dataclass(frozen=True)
class Unpacking:
    """How containers are gone through.

    Attributes:
        patience: The seconds after which a silent unpacker counts as hung.
        spools: The folder in which each run keeps its members' copies. By default, the system's.
        done_in: Gives the sources in a container that need not be read again.
        on_wait: Called now and then while a large member is unpacked.
    """

    patience: float
    spools: Path | None = None
    done_in: Callable[[Entry], list[str]] = lambda container: []
    on_wait: Callable[[], object] = lambda: None


def read_with_members(
    read_jobs: ReadJobs, files: Iterator[Entry], unpacking: Unpacking
) -> Generator[list[Read], None, None]:
    """A container comes twice: as yet to be unpacked, and with its outcome after its members."""
    containers = []
    with closing(read_jobs(map(FileJob, files))) as batches:
        for reads in batches:
            containers += [r.file for r in reads if r.file.detail == outcomes.NOT_YET_UNPACKED]
            yield reads
    if not containers:
        return

    copies: deque[str | None] = deque()

    def jobs() -> Iterator[FileJob]:
        for container in containers:
            for job in unpacker.jobs_in(container):
                copies.append(job.copy)
                yield job

    with (
        _own_spool(unpacking.spools) as spool,
        closing(_Unpacker(spool, unpacking)) as unpacker,
        closing(read_jobs(jobs())) as batches,
    ):
        for reads in batches:
            for _ in reads:
                if copy := copies.popleft():
                    # On Windows a virus scanner may hold it. It then goes with the spool.
                    with suppress(OSError):
                        os.remove(copy)
            yield reads


def remove_dead_spools(spools: Path) -> None:
    """Removes what a power cut left. Each spool's name begins with its run's process id."""
    if spools.is_dir():
        import psutil

        for spool in spools.iterdir():
            owner = spool.name.partition("-")[0]
            if owner.isdigit() and not psutil.pid_exists(int(owner)):
                shutil.rmtree(spool, ignore_errors=True)
        with suppress(OSError):
            spools.rmdir()


@contextmanager
def _own_spool(spools: Path | None) -> Iterator[str]:
    try:
        if spools:
            spools.mkdir(mode=0o700, exist_ok=True)
        spool = tempfile.mkdtemp(prefix=f"{os.getpid()}-", dir=spools)
    except OSError as error:
        raise BackendError(f"cannot make a folder for containers' members: {error}") from error
    try:
        yield spool
    finally:
        shutil.rmtree(spool, ignore_errors=True)
        if spools:
            remove_dead_spools(spools)


class _Unpacker:
    """Keeps the unpacker's process going, and blames its death on the innermost container."""

    def __init__(self, spool: str, unpacking: Unpacking) -> None:
        self._spool = spool
        self._unpacking = unpacking
        self._child: Child | None = None

    def jobs_in(self, container: Entry) -> Iterator[FileJob]:
        """Its members, and last of all itself."""
        request = Request(container, self._unpacking.done_in(container))
        while True:
            child = self._running()
            child.send(to_line(request))
            open_containers = [container.path]
            while line := child.receive(self._unpacking.patience):
                self._unpacking.on_wait()
                reply = msgspec.convert(json.loads(line), Reply) if line.strip() else Reply()
                if reply.paused:
                    child.send(b"\n")
                if reply.entered and reply.entered != container.path:
                    open_containers.append(reply.entered)
                if reply.job:
                    yield reply.job
                    if reply.job.file.path == open_containers[-1]:
                        open_containers.pop()
                    if not open_containers:
                        return
            self.close()
            culprit = open_containers[-1]
            file = container if culprit == container.path else member_entry(container, culprit)
            # The system may have killed it for memory, so this too is tried again.
            detail = f"the unpacker {'hung' if child.hung else 'crashed'}"
            yield FileJob(replace(file, outcome="retry", detail=detail))
            if culprit == container.path:
                return
            request = replace(request, after=culprit)

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()

    def _running(self) -> Child:
        if self._child is None:
            self._child = Child(_MODULE)
            self._child.send(to_line(self._spool))
            if not self._child.receive(math.inf):
                raise BackendError("the unpacker's process could not start")
        return self._child
