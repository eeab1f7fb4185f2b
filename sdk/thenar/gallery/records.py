"""Adds and erases hands."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from thenar.errors import ArgumentError, ModelMismatchError
from thenar.gallery.codes import CODE, encode
from thenar.gallery.database import rewrite
from thenar.gallery.segments import write_codes
from thenar.matching.scoring import check_models
from thenar.support.labels import tidy
from thenar.template.value import Template

Source = str | os.PathLike[str]

MAX_NAME = 1000


class Hand(NamedTuple):
    template: Template
    person: str | None
    source: bytes | None
    listed_under: str | None = None
    """Whose file it was said to be. A file with several hands does not give them its name."""


def checked_person(person: object) -> str:
    if not isinstance(person, str) or not 0 < len(name := tidy(person)) <= MAX_NAME:
        raise ArgumentError(f"person must be text of 1 to {MAX_NAME:,} characters")
    # A folder's name need not be valid Unicode.
    return name.encode(errors="backslashreplace").decode()


def stored_path(source: Source) -> bytes:
    if (
        not isinstance(source, str | os.PathLike)
        or not os.fspath(source)
        or "\0" in os.fspath(source)
    ):
        raise ArgumentError(f"source must be a path, not {source!r}")
    try:
        return os.fsencode(source)
    except UnicodeError as error:
        raise ArgumentError(f"source is not a possible path: {error}") from error


def within(column: str, source: Source) -> tuple[str, list[bytes]]:
    """SQL and its values for a file, or for all below a folder, however the path is spelt."""
    given = stored_path(source)
    paths, slash = {given, os.path.abspath(given), os.path.realpath(given)}, os.fsencode(os.sep)
    values = []
    for path in paths:
        folder = path.rstrip(slash)
        values += [path, folder + slash, folder + bytes([slash[0] + 1])]
    test = f"{column} = ? OR ({column} >= ? AND {column} < ?)"
    return f"({' OR '.join([test] * len(paths))})", values


def model_of(db: sqlite3.Connection) -> str | None:
    return (db.execute("SELECT value FROM facts WHERE name = 'model'").fetchone() or [None])[0]


def check_model(db: sqlite3.Connection, model_id: str) -> None:
    if (ours := model_of(db)) not in (None, model_id):
        raise ModelMismatchError(
            f"the gallery holds templates of model {ours}, not {model_id}: use that model, or "
            "re-index the files into a new gallery with `thenar index FOLDER --gallery NEW.db`"
        )


def claim(db: sqlite3.Connection, model_id: str) -> None:
    check_model(db, model_id)
    db.execute("INSERT OR IGNORE INTO facts VALUES ('model', ?)", (model_id,))


def insert(db: sqlite3.Connection, hands: Sequence[Hand]) -> list[int]:
    templates, ids = [hand.template for hand in hands], []
    for model_id in {template.model_id for template in templates}:
        claim(db, model_id)
    stored = db.execute("SELECT data FROM templates WHERE id = (SELECT max(id) FROM hands)")
    check_models([*templates, *(Template.from_bytes(data) for (data,) in stored)])
    for template, person, source, listed_under in hands:
        row = db.execute("INSERT INTO templates (data) VALUES (?)", (template.to_bytes(),))
        facts = template.source_sha256, template.side, template.quality
        ids.append(row.lastrowid or 0)
        db.execute(
            "INSERT INTO hands VALUES (?, ?, ?, ?, ?, ?, ?)",
            (ids[-1], person, listed_under, source, *facts),
        )
    if ids:
        write_codes(db, ids, encode(templates))
    return ids


def wipe(db: sqlite3.Connection, ids: Sequence[int]) -> None:
    """Overwritten, not deleted: deleting moves other rows, and leaves copies of them behind."""
    rows = [(number,) for number in ids]
    db.executemany("UPDATE templates SET data = zeroblob(length(data)) WHERE id = ?", rows)
    db.executemany("DELETE FROM hands WHERE id = ?", rows)
    write_codes(db, ids, np.zeros(len(ids), CODE))


def erase(db: sqlite3.Connection, person: str | None, source: Source | None) -> int:
    """Also the same templates, and the same files, under any other name or path."""
    if source is None:
        hands, files = ("person = ? OR listed_under = ?", [person] * 2), ("person = ?", [person])
    else:
        hands, files = within("source", source), within("path", source)  # type: ignore[assignment]
    contents = f"SELECT sha256 FROM files WHERE sha256 != '' AND {files[0]}"
    chosen = f"SELECT id, sha256 FROM hands WHERE {hands[0]} OR sha256 IN ({contents})"
    wipe(db, ids := _with_twins(db, db.execute(chosen, hands[1] + files[1])))
    gone = db.execute(f"DELETE FROM files WHERE {files[0]} OR sha256 IN ({contents})", files[1] * 2)
    if ids or gone.rowcount:
        rewrite(db, "hands")
        rewrite(db, "files")
    return len(ids)


def _with_twins(db: sqlite3.Connection, hands: Iterable[tuple[int, str | None]]) -> list[int]:
    """From ids and their files' hashes: those ids, and all others that hold the same bytes."""
    query = "SELECT id, data FROM hands JOIN templates USING (id) WHERE sha256 IS ?"
    chosen, ids = dict(hands), []
    for sha256 in set(chosen.values()):
        digests = {n: hashlib.sha256(data).digest() for n, data in db.execute(query, (sha256,))}
        wanted = {digest for n, digest in digests.items() if n in chosen}
        ids += [n for n, digest in digests.items() if digest in wanted]
    return sorted(ids)
