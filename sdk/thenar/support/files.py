"""Output files that are private, never overwrite anything, and appear only when they are whole."""

import errno
import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

_OWNER_ONLY = 0o600


def create_private(path: str | os.PathLike[str]) -> None:
    """Makes an empty file that only its owner can read, as biometric data needs.

    Raises:
        FileExistsError: The name is taken, even by a dangling link.
    """
    if sys.platform == "win32":
        from thenar.support.windows import create_owner_only

        create_owner_only(os.fspath(path))
    else:
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, _OWNER_ONLY))


@contextmanager
def whole_new_file(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Gives a file to write, which takes the name `path` only once the block has succeeded.

    A run that is killed before then leaves nothing in the next run's way.

    Raises:
        OSError: The name is taken, or its folder cannot be written. This is checked before the
            block runs as well as after, so that no long job ends with nowhere to put its result.
    """
    target = Path(path)
    if os.path.lexists(target):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), os.fspath(path))
    with _fleeting_file_beside(target) as content:
        yield content
        content.seek(0)
        _publish(content, target)


def _fleeting_file_beside(target: Path) -> IO[bytes]:
    """The system removes it when it is closed, or its process is killed."""
    draft = _draft_beside(target)
    if sys.platform == "win32":
        return os.fdopen(os.open(draft, os.O_RDWR | os.O_BINARY | os.O_TEMPORARY), "r+b")
    else:
        file = os.fdopen(os.open(draft, os.O_RDWR), "r+b")
        draft.unlink()
        return file


def _draft_beside(target: Path) -> Path:
    draft = target.parent / f".thenar-{uuid.uuid4().hex}"
    try:
        create_private(draft)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    return draft


def _publish(content: IO[bytes], target: Path) -> None:
    draft = _draft_beside(target)
    try:
        with draft.open("r+b") as file:
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file.fileno())
        # A rename alone would overwrite, and a USB stick's file system has no hard links.
        create_private(target)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
