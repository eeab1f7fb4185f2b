"""The unpacker's process. Containers are parsed here, so that a crash or a hang takes only this."""

import json
import os
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from thenar.gallery.ledger import Entry
from thenar.indexing import outcomes
from thenar.indexing.messages import FileJob, to_line
from thenar.indexing.speaking import Speaker
from thenar.media.containers.naming import join_source
from thenar.media.containers.unpacking import Watcher, unpack

# After it has copied this much, it waits until its supervisor has caught up.
_BYTES_BETWEEN_PAUSES = 128 << 20


@dataclass(frozen=True)
class Request:
    """A container to go through.

    Attributes:
        container: Its entry, with its hashes.
        done: The members that an earlier run has recorded.
        after: The nested container that the last attempt died in. It and all before it are skipped.
    """

    container: Entry
    done: list[str]
    after: str | None = None


@dataclass(frozen=True)
class Reply:
    """One of three things.

    Attributes:
        job: A member, or a container whose members have all been sent.
        entered: A container that is being opened.
        paused: The unpacker waits for a line.
    """

    job: FileJob | None = None
    entered: str | None = None
    paused: bool = False


def serve() -> None:
    """Takes the folder for its copies, then a line for each container."""
    speaker = Speaker()
    spool = Path(json.loads(sys.stdin.readline()))
    with suppress(BrokenPipeError):
        speaker.send(b"ready\n")
        for line in sys.stdin:
            _go_through(msgspec.convert(json.loads(line), Request), spool, speaker)
    # The run was killed, and no copy of the evidence may outlast it.
    shutil.rmtree(spool, ignore_errors=True)
    os._exit(0)


def _go_through(request: Request, spool: Path, speaker: Speaker) -> None:
    container = request.container
    copied_bytes = 0
    for found in unpack(container.path, spool, _Steering(request, speaker)):
        if found.source == container.path:
            file = replace(container, detail="")
        else:
            file = member_entry(container, found.source, found.size)
        job = FileJob(outcomes.unpacked(file, found), found.copy)
        copied_bytes += job.copied_bytes
        speaker.send(to_line(Reply(job)))
        if copied_bytes > _BYTES_BETWEEN_PAUSES and found.source != container.path:
            copied_bytes = 0
            speaker.send(to_line(Reply(paused=True)))
            if not sys.stdin.readline():
                return


def member_entry(container: Entry, source: str, size: int = 0) -> Entry:
    """A member is as new as its container, moves with it, and is the same person's."""
    return Entry(
        source,
        size=size,
        modified=container.modified,
        person=container.person,
        inode=container.inode,
    )


class _Steering(Watcher):
    def __init__(self, request: Request, speaker: Speaker) -> None:
        self._done = set(request.done)
        self._after = request.after
        self._speaker = speaker

    def skips(self, source: str) -> bool:
        self._speaker.beat()
        if self._after is None:
            return source in self._done
        leads_to_it = self._after.startswith(join_source(source, ""))
        if source == self._after:
            self._after = None
        return not leads_to_it

    def entered(self, source: str) -> None:
        self._speaker.send(to_line(Reply(entered=source)))

    def progressed(self) -> None:
        self._speaker.beat()
