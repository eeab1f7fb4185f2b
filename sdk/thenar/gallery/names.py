"""People's names and files' paths, as users give them and as the gallery stores them."""

import os
import sqlite3
import sys
from contextlib import suppress

from thenar.errors import ArgumentError
from thenar.media.containers.naming import BOUNDARY, split_source
from thenar.support.labels import tidy

Source = str | os.PathLike[str]

MAX_NAME_CHARACTERS = 1000
# What stands between a container's path and a member's name.
_INTO_CONTAINER = os.fsencode(f"{os.sep}{BOUNDARY}{os.sep}")


def checked_person(person: object) -> str:
    """Raises ArgumentError for what cannot be a name."""
    if not isinstance(person, str) or not 0 < len(tidy(person)) <= MAX_NAME_CHARACTERS:
        raise ArgumentError(f"person must be text of 1 to {MAX_NAME_CHARACTERS:,} characters")
    # A folder's name need not be valid Unicode.
    return tidy(person).encode(errors="backslashreplace").decode()


def checked_source(source: Source) -> bytes:
    """Raises ArgumentError for what cannot be a path."""
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        raise ArgumentError(f"source must be a path, not {source!r}")
    try:
        path = os.fsencode(source)
    except UnicodeError as error:
        raise ArgumentError(f"source is not a possible path: {error}") from error
    if b"\0" in path:
        raise ArgumentError(f"source must be a path, not {source!r}")
    return path


def exists(path: bytes) -> bool:
    """Whether the file is there or, for a container's member, the container."""
    return os.path.exists(split_source(os.fsdecode(path))[0])


def containers_of(path: bytes) -> list[bytes]:
    """The sources of the containers that a member lies in, outermost first."""
    parts = path.split(_INTO_CONTAINER)
    return [_INTO_CONTAINER.join(parts[:depth]) for depth in range(1, len(parts))]


def spellings_of(source: Source) -> tuple[bytes, ...]:
    """The ways in which a path may have been stored, beginning with the one given."""
    given = checked_source(source)
    spellings = [given, os.path.abspath(given), os.path.realpath(given)]
    # On Windows, a path on another drive has no relative spelling.
    with suppress(ValueError):
        spellings.append(os.path.relpath(given))
    return tuple(dict.fromkeys(spellings))


def paths_within(db: sqlite3.Connection, spellings: tuple[bytes, ...]) -> list[int]:
    """The ids of a file's path, or of all paths in a folder or container."""
    separator = os.fsencode(os.sep)
    after_separator = bytes([separator[0] + 1])
    values = []
    for path in map(os.path.normcase, spellings):
        folder = path.rstrip(separator)
        values += [path, folder + separator, folder + after_separator]
    column = "value"
    if sys.platform == "win32":
        # Its paths ignore case and take either slash.
        db.create_function("normcase", 1, os.path.normcase, deterministic=True)
        column = "normcase(value)"
    tests = " OR ".join([f"{column} = ? OR ({column} >= ? AND {column} < ?)"] * len(spellings))
    return [path_id for (path_id,) in db.execute(f"SELECT id FROM paths WHERE {tests}", values)]
