"""Erasing, which follows from who owns what.

It takes what was named, and then the same hands and files wherever they are the same owner's or
nobody's. It never takes what another person owns.
"""

import sqlite3
from collections import defaultdict
from dataclasses import dataclass, field

from thenar.gallery import ledger, names, places, records, templates, texts
from thenar.gallery.names import Source
from thenar.gallery.records import AMONG, Editor, RecordRow, id_list
from thenar.matching.scoring import score_matrix
from thenar.pipeline.track import SAME_HAND

_PARTLY_ERASED = "some of what it holds was erased"


@dataclass
class _Named:
    """What the request names of one file's content."""

    record_ids: set[int] = field(default_factory=set)
    entry_ids: set[int] = field(default_factory=set)
    owners: set[int | None] = field(default_factory=lambda: {None})


def erase_person(editor: Editor, person: str) -> int:
    """Gives the number of records that were removed."""
    owner = texts.find(editor.db, "people", person.encode())
    rows = records.select(editor.db, "owner = ?", owner)
    query = "SELECT id, content, person FROM ledger WHERE person = ?"
    return _erase(editor, rows, editor.db.execute(query, (owner,)).fetchall())


def erase_source(editor: Editor, source: Source) -> int:
    """Gives the number of records that were removed."""
    paths = id_list(names.paths_within(editor.db, names.spellings_of(source)))
    rows = records.select(editor.db, f"source {AMONG} OR location {AMONG}", paths, paths)
    query = f"SELECT id, content, person FROM ledger WHERE path {AMONG}"
    return _erase(editor, rows, editor.db.execute(query, (paths,)).fetchall())


def _erase(
    editor: Editor, rows: list[RecordRow], entries: list[tuple[int, int | None, int | None]]
) -> int:
    by_content: dict[int | None, _Named] = defaultdict(_Named)
    for row in rows:
        by_content[row.content].record_ids.add(row.id)
        by_content[row.content].owners.add(row.owner)
    for entry_id, content, person in entries:
        by_content[content].entry_ids.add(entry_id)
        by_content[content].owners.add(person)
    removed, gone, incomplete = 0, set[int](), set[int]()
    for content, named in by_content.items():
        taken, left = _taken_and_left(editor.db, content, named)
        for row in taken:
            editor.remove(row.id)
        removed += len(taken)
        listed = _listings(editor.db, content, named.owners)
        other_hands = {row.number for row in left} - {row.number for row in taken} - {None}
        if other_hands and not named.entry_ids:
            # The file's other hands stay, and its entries say where they are.
            incomplete |= listed
        else:
            gone |= listed | named.entry_ids
    _remove_entries(editor.db, gone, incomplete)
    _keep_unlisted_enrolments(editor.db, list(by_content))
    return removed


def _taken_and_left(
    db: sqlite3.Connection, content: int | None, named: _Named
) -> tuple[list[RecordRow], list[RecordRow]]:
    rows = records.select(db, "content = ?", content)
    exposed = {row.id for row in rows if row.owner in named.owners}
    if named.entry_ids:
        taken = exposed
    else:
        taken = named.record_ids | _same_hands(db, named.record_ids, exposed - named.record_ids)
    return [row for row in rows if row.id in taken], [row for row in rows if row.id not in taken]


def _same_hands(db: sqlite3.Connection, named: set[int], others: set[int]) -> set[int]:
    """Those of a file's other records that show a named hand, or are too damaged to tell."""
    if not others:
        return set()
    ours = [templates.of_record(db, record_id) for record_id in named]
    intact = list(dict.fromkeys(template for template in ours if template))
    if not all(ours):
        return others
    same = set()
    for record_id in others:
        theirs = templates.of_record(db, record_id)
        if theirs is None or any(places.same_place(theirs, template) for template in intact):
            same.add(record_id)
        elif theirs.timestamp is not None and (score_matrix([theirs], intact) >= SAME_HAND).any():
            # Another run may have kept other frames of a video.
            same.add(record_id)
    return same


def _listings(db: sqlite3.Connection, content: int | None, owners: set[int | None]) -> set[int]:
    rows = db.execute("SELECT id, person FROM ledger WHERE content = ?", (content,))
    return {entry_id for entry_id, person in rows if person in owners}


def _remove_entries(db: sqlite3.Connection, gone: set[int], incomplete: set[int]) -> None:
    stale = (incomplete | ledger.containers_around(db, gone)) - gone
    ledger.mark_for_retry(db, stale, _PARTLY_ERASED)
    db.execute(f"DELETE FROM ledger WHERE id {AMONG}", (id_list(gone),))


def _keep_unlisted_enrolments(db: sqlite3.Connection, contents: list[int | None]) -> None:
    """Another person's enrolment outlives the file's entries, and no longer stands for them."""
    db.execute(
        f"UPDATE records SET number = NULL, enrolled = 1 WHERE content {AMONG} "
        "AND NOT EXISTS (SELECT 1 FROM ledger WHERE ledger.content = records.content)",
        (id_list(contents),),
    )
