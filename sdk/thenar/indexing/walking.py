"""Lists a folder's files in a fixed order, and never writes to it."""

import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

from thenar.errors import ArgumentError, LabelError
from thenar.gallery.ledger import Entry
from thenar.gallery.names import checked_person
from thenar.support.labels import read_labels

People = str | os.PathLike[str] | Literal["folders"] | None

# That SQLite stores.
_LARGEST_INTEGER = 2**63 - 1


def walk(root: str, skip: Callable[[str], bool], *, follow_links: bool) -> Iterator[Entry]:
    """An entry with a `detail` has its outcome already. Links to folders are never followed."""
    pending = [iter([root])]
    while pending:
        if (path := next(pending[-1], None)) is None:
            pending.pop()
        elif not skip(path):
            try:
                if stat.S_ISDIR((status := os.lstat(path)).st_mode):
                    pending.append(map(os.path.join(path, "").__add__, sorted(os.listdir(path))))
                else:
                    yield _entry(path, status, root, follow_links)
            except OSError as error:
                yield Entry(path, detail=f"cannot be read: {error.strerror}")


def _entry(path: str, status: os.stat_result, root: str, follow_links: bool) -> Entry:
    unsupported = Entry(path, outcome="unsupported")
    if stat.S_ISLNK(status.st_mode):
        if not os.path.isfile(path):
            return replace(unsupported, detail="a link to a folder, or to nothing")
        # On a seized disk, an absolute link points into the examiner's own machine.
        if not (follow_links or Path(os.path.realpath(path)).is_relative_to(root)):
            return replace(unsupported, detail="a link that leaves the folder: see --follow-links")
        status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        return replace(unsupported, detail="not a regular file")
    return entry_of(path, status)


def entry_of(path: str, status: os.stat_result) -> Entry:
    """A file that is yet to be read."""
    modified, inode = status.st_mtime_ns % _LARGEST_INTEGER, status.st_ino % _LARGEST_INTEGER
    return Entry(path, size=status.st_size, modified=modified, inode=inode)


def namer(root: str, people: People) -> Callable[[str], str | None]:
    """Gives the person of each path: from a CSV, or from the folders directly below the root."""
    if people is None:
        return lambda path: None
    if people == "folders":

        def by_folder(path: str) -> str | None:
            first, below, _ = path[len(root) :].lstrip(os.sep).partition(os.sep)
            return checked_person(first) if below and first.strip() else None

        return by_folder
    names: dict[str, str] = {}
    for label in read_labels(people):
        path = os.path.join(os.path.realpath(label.path.parent), label.path.name)
        if names.setdefault(path, checked_person(label.person)) != checked_person(label.person):
            raise LabelError(f"{people} gives {str(label.path)!r} to two people")
    if not any(Path(path).is_relative_to(root) for path in names):
        raise ArgumentError(f"none of the files in {people} is in {root}")
    return names.get
