"""What became of every file that was indexed."""

import os
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from thenar.gallery.records import Hand, insert, wipe
from thenar.matching.scoring import score_matrix
from thenar.pipeline.track import SAME_HAND
from thenar.template.value import Template

Result = Literal["hands", "no hand", "unsupported", "corrupt"]

_NOT_NAMED = "it shows several hands, so none is given the person's name"
_MOST_COMPARED = 64


@dataclass(frozen=True)
class Entry:
    path: str
    sha256: str = ""
    """Empty if the file was not read."""
    size: int = 0
    modified: int = 0
    """In nanoseconds."""
    person: str | None = None
    outcome: Result = "corrupt"
    hands: int = 0
    detail: str = ""


def entries(db: sqlite3.Connection, after: Entry | None, count: int) -> list[Entry]:
    start = (os.fsencode(after.path), after.sha256) if after else (b"", "")
    query = "SELECT * FROM files WHERE (path, sha256) > (?, ?) ORDER BY path, sha256 LIMIT ?"
    return [Entry(os.fsdecode(path), *rest) for path, *rest in db.execute(query, (*start, count))]


def unchanged(db: sqlite3.Connection, file: Entry) -> Result | None:
    """Its recorded outcome, if it need not be read again. What could not be read is tried anew."""
    row = db.execute(
        """SELECT outcome FROM files WHERE path = ? AND size = ? AND modified = ? AND sha256 != ''
        AND coalesce(?, person) IS person""",
        (os.fsencode(file.path), file.size, file.modified, file.person),
    ).fetchone()
    return row[0] if row else None


def known(db: sqlite3.Connection, sha256: str) -> tuple[Result, int, str] | None:
    query = "SELECT outcome, hands, detail FROM files WHERE sha256 = ? LIMIT 1"
    return db.execute(query, (sha256,)).fetchone()


def record_all(
    db: sqlite3.Connection, reads: Iterable[tuple[Entry, Sequence[Template]]]
) -> list[Entry]:
    """Recording a file twice changes nothing, and a copy adds only its path."""
    hands: list[Hand] = []
    recorded = [_record(db, file, templates, hands) for file, templates in reads]
    insert(db, hands)
    return recorded


def _record(
    db: sqlite3.Connection, file: Entry, templates: Sequence[Template], hands: list[Hand]
) -> Entry:
    """Its hands join `hands`, since they are quicker to insert together."""
    path = os.fsencode(file.path)
    if file.sha256 and (earlier := known(db, file.sha256)):
        insert(db, hands)
        hands.clear()
        outcome, count, detail = earlier
        file = replace(file, outcome=outcome, hands=count, detail=detail.removesuffix(_NOT_NAMED))
        templates = _templates_of_copy(db, file) if count else []
    elif file.hands != len(templates):
        # Its reader skipped it as a copy, and the original has been erased since.
        file = replace(file, sha256="", outcome="corrupt", hands=0, detail="erased while indexing")
    named = file.person if templates and file.person and _one_hand(templates) else None
    if templates and file.person and not named:
        file = replace(file, detail=file.detail or _NOT_NAMED)
    hands += [Hand(template, named, path, file.person) for template in templates]
    detail = file.detail.encode(errors="backslashreplace").decode()
    db.execute("DELETE FROM files WHERE path = ? AND sha256 = ''", (path,))
    db.execute(
        "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (path, *[*vars(file).values()][1:-1], detail),
    )
    return file


def _templates_of_copy(db: sqlite3.Connection, file: Entry) -> list[Template]:
    """None, unless the copy is listed under a new person. A file that is renamed so moves over."""
    rows = db.execute(
        "SELECT id, listed_under, source, data FROM hands JOIN templates USING (id) "
        "WHERE sha256 = ? ORDER BY id",
        (file.sha256,),
    ).fetchall()
    if file.person is None or any(listed == file.person for _, listed, _, _ in rows):
        return []
    wipe(db, [n for n, listed, source, _ in rows if source == os.fsencode(file.path)])
    return [*dict.fromkeys(Template.from_bytes(data) for *_, data in rows)]


def _one_hand(templates: Sequence[Template]) -> bool:
    if len(templates) == 1 or len(templates) > _MOST_COMPARED:
        return len(templates) == 1
    best = max(templates, key=lambda template: template.quality)
    return bool((score_matrix([best], templates) >= SAME_HAND).all())
