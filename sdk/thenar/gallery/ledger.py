"""What became of every file that was indexed."""

import json
import os
import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import msgspec

from thenar import __version__
from thenar.gallery import names, ownership, texts
from thenar.gallery.records import Editor
from thenar.pipeline.results import UnusableHand
from thenar.template.value import Template

Result = Literal[
    "hands",
    "unusable hand",
    "no hand",
    "container",
    "partly read",
    "unsupported",
    "corrupt",
    "retry",
]

_NOT_NAMED = "it shows several hands, so none is given the person's name"
_NOTES = ("md5", "sha1", "detail", "warnings", "unusable")
# Hands stay found. That there are none holds only for the release and model that looked, and a
# failure is never final: it may have been the drive's, and not the file's.
_IS_FINAL = """(outcome = 'hands' OR
    reader = :reader AND outcome IN ('unusable hand', 'no hand', 'container', 'unsupported'))"""
# A file's identical members share its inode, and need not all be looked at.
_MOST_FORMER_PATHS = 16


@dataclass(frozen=True)
class Entry:
    """One file in the ledger."""

    path: str
    sha256: str = ""
    """Empty if the file was not read."""
    size: int = 0
    modified: int = 0
    """In nanoseconds since 1970."""
    person: str | None = None
    """Whose file it was said to be."""
    outcome: Result = "retry"
    hands: int = 0
    detail: str = ""
    md5: str = ""
    sha1: str = ""
    warnings: tuple[str, ...] = ()
    unusable: tuple[UnusableHand, ...] = ()
    """Hands that were seen but cannot be compared."""
    inode: int = field(default=0, compare=False, repr=False)
    """The file system's number for it, by which a renamed file is told from a copy."""


class _Listing(NamedTuple):
    id: int
    person: int | None


def reader_of(model_id: str) -> str:
    """Names this release with a model, as the ledger notes who read each file."""
    return f"{__version__} {model_id}"


def ids_by_path(db: sqlite3.Connection) -> list[int]:
    """Every entry's id, in the order of their paths."""
    query = "SELECT ledger.id FROM ledger JOIN paths ON paths.id = path ORDER BY value, ledger.id"
    return [entry_id for (entry_id,) in db.execute(query)]


def entry(db: sqlite3.Connection, entry_id: int) -> Entry | None:
    """None if it is gone."""
    columns = "path, content, person, notes, size, modified, inode, outcome, hands"
    row = db.execute(f"SELECT {columns} FROM ledger WHERE id = ?", (entry_id,)).fetchone()
    if not row:
        return None
    path, content, person, notes, size, modified, inode, outcome, hands = row
    noted = json.loads(texts.read(db, "notes", notes) or b"{}")
    return replace(
        msgspec.convert({"path": ""} | noted, Entry),
        path=os.fsdecode(texts.read(db, "paths", path) or b""),
        sha256=(texts.read(db, "contents", content) or b"").decode(),
        person=texts.read_person(db, person),
        size=size,
        modified=modified,
        inode=inode,
        outcome=outcome,
        hands=hands,
    )


def unchanged(db: sqlite3.Connection, file: Entry, reader: str) -> Result | None:
    """The file's recorded outcome, if it need not be read again."""
    path = texts.find(db, "paths", os.fsencode(file.path))
    rows = db.execute(
        f"SELECT content, size, modified, person, outcome, {_IS_FINAL} FROM ledger "
        "WHERE path = :path",
        {"path": path, "reader": reader},
    ).fetchall()
    if any(content is None for content, *_ in rows):
        return None
    for _, size, modified, person, outcome, is_final in rows:
        same_label = file.person is None or file.person == texts.read_person(db, person)
        if is_final and same_label and (size, modified) == (file.size, file.modified):
            return outcome
    return None


def known(db: sqlite3.Connection, sha256: str, reader: str) -> Entry | None:
    """An entry of the same content, if a copy of it need not be read."""
    row = _final_row(db, sha256, reader)
    return entry(db, row[0]) if row else None


def record(editor: Editor, file: Entry, templates: Sequence[Template], reader: str) -> Entry:
    """Lists a file and stores its hands. Doing so twice changes nothing.

    Args:
        editor: The transaction.
        file: What became of it. It has `hands` but no templates if it was skipped as a copy.
        templates: Its hands.
        reader: Who read it: see `reader_of`.

    Returns:
        The entry as it was recorded.
    """
    db = editor.db
    if file.hands and not templates:
        original = _final_row(db, file.sha256, reader)
        if original:
            # A copy is as up to date as its original.
            _, reader = original
        else:
            file = replace(file, sha256="", outcome="retry", hands=0, detail="erased meanwhile")
    path = texts.store(db, "paths", os.fsencode(file.path))
    content = texts.store(db, "contents", file.sha256.encode()) if file.sha256 else None
    former = _former_listings(db, file, path, content)
    if file.person is None:
        person = next((listing.person for listing in former if listing.person), None)
    else:
        person = texts.store(db, "people", file.person.encode())
    for listing in former[1:]:
        db.execute("DELETE FROM ledger WHERE id = ?", (listing.id,))
    insert = "INSERT INTO ledger (path) VALUES (?)"
    entry_id = former[0].id if former else db.execute(insert, (path,)).lastrowid or 0
    db.execute(
        "UPDATE ledger SET path = ?, content = ?, person = ?, size = ?, modified = ?, inode = ? "
        "WHERE id = ?",
        (path, content, person, file.size, file.modified, file.inode, entry_id),
    )
    if content is not None:
        file = _with_hands(file, ownership.settle(editor, content, templates), person is not None)
    _note_result(db, entry_id, file, reader)
    return replace(file, person=texts.read_person(db, person))


def refresh(
    editor: Editor, content: int, file: Entry, templates: Sequence[Template], reader: str
) -> None:
    """Brings every entry of a content, and its hands, up to date with a new reading of it.

    It is left alone if an entry awaits a retry, since some of its hands may have been erased.
    """
    query = "SELECT id, person, outcome FROM ledger WHERE content = ?"
    rows = editor.db.execute(query, (content,)).fetchall()
    if rows and all(outcome != "retry" for *_, outcome in rows):
        settled = ownership.settle(editor, content, templates)
        for entry_id, person, _ in rows:
            _note_result(
                editor.db, entry_id, _with_hands(file, settled, person is not None), reader
            )


def mark_for_retry(db: sqlite3.Connection, entry_ids: Collection[int], reason: str) -> None:
    """Makes the next run read these files again, and the containers that they lie in."""
    for entry_id in sorted({*entry_ids, *containers_around(db, entry_ids)}):
        if file := entry(db, entry_id):
            (hands,) = db.execute(
                "SELECT count(DISTINCT number) FROM records JOIN ledger USING (content) "
                "WHERE ledger.id = ?",
                (entry_id,),
            ).fetchone()
            file = replace(file, outcome="retry", hands=hands, detail=reason)
            _note_result(db, entry_id, file, reader="")


def containers_around(db: sqlite3.Connection, entry_ids: Collection[int]) -> set[int]:
    """The entries of the containers that these entries' files lie in."""
    containers = set()
    for entry_id in entry_ids:
        (path,) = db.execute("SELECT path FROM ledger WHERE id = ?", (entry_id,)).fetchone()
        containers.update(names.containers_of(texts.read(db, "paths", path) or b""))
    query = "SELECT id FROM ledger WHERE path = ?"
    paths = [texts.find(db, "paths", container) for container in containers]
    return {entry_id for path in paths for (entry_id,) in db.execute(query, (path,))}


def forget_unlisted_folders(db: sqlite3.Connection, root: str) -> None:
    """Removes the entries of folders that could not be listed. A run lists them anew."""
    query = "SELECT id, path FROM ledger WHERE content IS NULL AND outcome = 'retry'"
    below = os.fsencode(os.path.join(root, ""))
    for entry_id, path_id in db.execute(query).fetchall():
        path = texts.read(db, "paths", path_id) or b""
        if os.path.join(path, b"").startswith(below) and os.path.isdir(path):
            db.execute("DELETE FROM ledger WHERE id = ?", (entry_id,))


def _note_result(db: sqlite3.Connection, entry_id: int, file: Entry, reader: str) -> None:
    noted = {name: getattr(file, name) for name in _NOTES if getattr(file, name)}
    notes = texts.store(db, "notes", json.dumps(noted, default=vars).encode())
    db.execute(
        "UPDATE ledger SET outcome = ?, hands = ?, notes = ?, reader = ? WHERE id = ?",
        (file.outcome, file.hands, notes, reader, entry_id),
    )


def _former_listings(
    db: sqlite3.Connection, file: Entry, path: int, content: int | None
) -> list[_Listing]:
    """The entries that this one replaces: its own, a failure's, and that from before a move."""
    own = db.execute(
        "SELECT id, person FROM ledger WHERE path = ? AND (+content = ? OR +content IS NULL) "
        "ORDER BY +content IS NULL",
        (path, content),
    )
    listings = [_Listing(*row) for row in own]
    elsewhere = db.execute(
        "SELECT id, person, path FROM ledger INDEXED BY ledger_by_inode "
        "WHERE inode = ? AND content = ? AND modified = ? AND path != ? LIMIT ?",
        (file.inode or None, content, file.modified, path, _MOST_FORMER_PATHS),
    )
    for entry_id, person, former_path in elsewhere.fetchall():
        if not names.exists(texts.read(db, "paths", former_path) or b""):
            return [*listings, _Listing(entry_id, person)]
    return listings


def _final_row(db: sqlite3.Connection, sha256: str, reader: str) -> tuple[int, str] | None:
    """The id and the reader of an entry of this content that need not be read again."""
    return db.execute(
        f"SELECT id, reader FROM ledger WHERE content = :content AND {_IS_FINAL} LIMIT 1",
        {"content": texts.find(db, "contents", sha256.encode()), "reader": reader},
    ).fetchone()


def _with_hands(file: Entry, settled: ownership.Settled, has_person: bool) -> Entry:
    detail, outcome = file.detail.removesuffix(_NOT_NAMED), file.outcome
    if settled.hands and outcome in ("no hand", "unusable hand"):
        # An earlier model found them, and they are kept.
        detail, outcome = "", "hands"
    if settled.several and has_person:
        detail = detail or _NOT_NAMED
    return replace(file, outcome=outcome, hands=settled.hands, detail=detail)
