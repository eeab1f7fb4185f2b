"""Lists a folder's files in a fixed order, and never writes to it."""

import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from thenar.errors import ArgumentError, LabelError
from thenar.gallery.ledger import Entry
from thenar.gallery.names import checked_person
from thenar.support.labels import read_labels

People = str | os.PathLike[str] | Literal["folders"] | None

# That SQLite stores.
_LARGEST_INTEGER = 2**63 - 1
_JUNCTION_TAG = 0xA0000003
_LONGEST_WINDOWS_PATH = 259


def walk(root: str, skip: Callable[[str], bool], *, follow_links: bool) -> Iterator[Entry]:
    """An entry with a `detail` has its outcome already. Links to folders are never followed."""
    pending = [iter([root])]
    while pending:
        if (path := next(pending[-1], None)) is None:
            pending.pop()
        elif not skip(path):
            try:
                status = os.lstat(path)
                if stat.S_ISDIR(status.st_mode) and (path == root or not _is_junction(status)):
                    names = sorted(os.listdir(path))
                    pending.append(map(partial(os.path.join, path), names))
                else:
                    yield _entry(path, status, root, follow_links)
            except OSError as error:
                is_too_long = os.name == "nt" and len(path) > _LONGEST_WINDOWS_PATH
                advice = "; enable long paths in Windows" if is_too_long else ""
                yield Entry(path, detail=f"cannot be read: {error.strerror}{advice}")


def _is_junction(status: os.stat_result) -> bool:
    """Windows' other kind of link to a folder, which it reports as a folder."""
    return getattr(status, "st_reparse_tag", 0) == _JUNCTION_TAG


def _entry(path: str, status: os.stat_result, root: str, follow_links: bool) -> Entry:
    unsupported = Entry(path, outcome="unsupported")
    if stat.S_ISLNK(status.st_mode) or _is_junction(status):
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
        person = checked_person(label.person)
        if names.setdefault(os.path.normcase(path), person) != person:
            raise LabelError(f"{people} gives {str(label.path)!r} to two people")
    if not any(Path(path).is_relative_to(root) for path in names):
        raise ArgumentError(f"none of the files in {people} is in {root}")
    return lambda path: names.get(os.path.normcase(path))
