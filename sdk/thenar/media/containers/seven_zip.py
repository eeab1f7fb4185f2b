"""7z. py7zr pushes its output at a writer, so a thread runs it and hands the blocks over."""

import errno
import queue
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from thenar.errors import ImageError
from thenar.media.containers.members import Budget, Member, Members, refused
from thenar.media.failures import as_image_error, unsupported

NAME = "7z"

_WAIT_SECONDS = 0.1


def accepts(start: bytes) -> bool:
    return start.startswith(b"7z\xbc\xaf\x27\x1c")


def members(file: IO[bytes], budget: Budget) -> Members:
    import py7zr

    try:
        archive = py7zr.SevenZipFile(file)
    except py7zr.PasswordRequired:
        raise unsupported("it is encrypted") from None
    except OSError as error:
        # A damaged header leads to a seek that the system refuses.
        if error.errno == errno.EINVAL:
            raise ImageError("its header is damaged") from error
        raise
    with archive:
        entries = [entry for entry in archive.files if not (entry.is_directory or entry.is_socket)]
        if archive.needs_password():
            for entry in entries:
                yield refused(entry.filename, entry.uncompressed, unsupported("it is encrypted"))
            return
        names = [entry.filename for entry in entries]
        # py7zr refuses a whole archive for one name such as "../a", and alters repeated ones.
        for index, entry in enumerate(entries):
            entry.file_properties()["filename"] = str(index)
        with _BlockRelay(archive, budget) as relay:
            while (number := relay.next_member()) is not None:
                yield Member(names[number], entries[number].uncompressed, relay.blocks)


class _BlockRelay:
    """py7zr's factory of writers, and each writer. Its thread waits until a block is taken."""

    def __init__(self, archive: Any, budget: Budget) -> None:
        self._budget = budget
        # A member's number, then its blocks. At the very end comes None, or an error.
        self._queue: queue.Queue[int | bytes | ImageError | None] = queue.Queue(1)
        self._next: int | bytes | ImageError | None = b""
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(archive,), daemon=True)

    def __enter__(self) -> "_BlockRelay":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped.set()
        self._thread.join()

    def next_member(self) -> int | None:
        """Skips the rest of this member, and gives the next one's number."""
        for _ in self.blocks():
            pass
        assert not isinstance(self._next, bytes | ImageError)
        number, self._next = self._next, b""
        return number

    def blocks(self) -> Iterator[bytes]:
        """The rest of this member."""
        while isinstance(self._next, bytes):
            self._next = self._queue.get()
            if isinstance(self._next, bytes):
                self._budget.spend(size=len(self._next))
                yield self._next
        if isinstance(self._next, ImageError):
            raise self._next

    def create(self, filename: str) -> "_BlockRelay":
        self._put(int(filename.rpartition("/")[2]))
        return self

    def write(self, block: bytes) -> int:
        self._put(bytes(block))
        return len(block)

    def seek(self, offset: int, whence: int = 0) -> int:
        return 0

    def close(self) -> None:
        pass

    def _run(self, archive: Any) -> None:
        with suppress(InterruptedError):
            try:
                archive.extractall(factory=self)
            except Exception as error:
                self._put(as_image_error(error))
            else:
                self._put(None)

    def _put(self, item: int | bytes | ImageError | None) -> None:
        while not self._stopped.is_set():
            with suppress(queue.Full):
                return self._queue.put(item, timeout=_WAIT_SECONDS)
        raise InterruptedError
