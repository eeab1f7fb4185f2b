"""Keeps transactions apart where SQLite's own locks do not."""

import os
import struct
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from weakref import WeakValueDictionary

from thenar.errors import GalleryError

# Long enough to wait out the backup of a large gallery. Ctrl-C ends the wait at once.
PATIENCE_SECONDS = 1800
_RETRY_SECONDS = 0.002

_thread_locks: "WeakValueDictionary[str, threading.RLock]" = WeakValueDictionary()
_registry_lock = threading.RLock()
_held_over_fork = ExitStack()


def thread_lock(path: Path) -> threading.RLock:
    """The one lock that this process's threads share for a file. A fork waits for it."""
    with _registry_lock:
        return _thread_locks.setdefault(os.path.normcase(os.path.realpath(path)), threading.RLock())


def _pause_transactions() -> None:
    _held_over_fork.enter_context(_registry_lock)
    for lock in list(_thread_locks.values()):
        _held_over_fork.enter_context(lock)


def _resume_transactions() -> None:
    _held_over_fork.pop_all().close()


if sys.platform != "win32":
    # A child must not inherit half a transaction.
    os.register_at_fork(
        before=_pause_transactions,
        after_in_parent=_resume_transactions,
        after_in_child=_resume_transactions,
    )

if sys.platform == "linux":
    import fcntl

    @contextmanager
    def file_lock(path: Path, *, write: bool) -> Iterator[None]:
        """Admits many readers or one writer, of any process.

        A process loses SQLite's locks when any of its threads closes the file, as one that hashes
        or copies the folder does. This lock belongs to its own descriptor, and survives that.
        """
        kind = fcntl.F_WRLCK if write else fcntl.F_RDLCK
        start, length, process = 0, 1, 0  # The first byte, which SQLite never locks.
        request = struct.pack("hhqqi4x", kind, os.SEEK_SET, start, length, process)
        deadline = time.monotonic() + PATIENCE_SECONDS
        with open(path, "r+b" if write else "rb", buffering=0) as file:
            while True:
                try:
                    fcntl.fcntl(file, fcntl.F_OFD_SETLK, request)
                    break
                except BlockingIOError:
                    if time.monotonic() > deadline:
                        raise GalleryError(f"another program keeps {path} locked") from None
                    time.sleep(_RETRY_SECONDS)
            yield

else:

    @contextmanager
    def file_lock(path: Path, *, write: bool) -> Iterator[None]:
        """Only Linux has such a lock. On Windows, SQLite's locks belong to their handle anyway."""
        yield
