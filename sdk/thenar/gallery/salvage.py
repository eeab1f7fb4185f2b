"""Rewrites a gallery whose pages SQLite finds malformed, from all the rows that can be read."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from thenar.errors import TemplateError
from thenar.gallery import records, schema, texts
from thenar.gallery.database import Database, connect, draft_beside
from thenar.template.value import Template

_TABLES = ("templates", *schema.REFERRERS, "records", "ledger")
# More rows than lie below one inner page of a table.
_LONGEST_GAP = 200_000


def is_malformed(database: Database) -> bool:
    with database.reading() as db:
        try:
            return db.execute("PRAGMA main.integrity_check(1)").fetchone() != ("ok",)
        except sqlite3.DatabaseError as error:
            if schema.is_damage(error):
                return True
            raise


def salvage(database: Database) -> list[int]:
    """The search codes are left to be made again.

    Returns:
        The ids given to templates whose records were lost. They have no person and no source.
    """
    with (
        database.connected(write=True) as db,
        draft_beside(database.path) as draft,
        closing(connect(draft)) as fresh,
    ):
        fresh.execute("BEGIN")
        schema.create(fresh)
        for table in _TABLES:
            for row in _readable_rows(db, table):
                with suppress(sqlite3.IntegrityError):
                    fresh.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)
        with suppress(sqlite3.DatabaseError):
            # Ids are never used again, not even those of erased records.
            query = "SELECT seq FROM sqlite_sequence WHERE name = 'records'"
            for (last_id,) in db.execute(query).fetchall():
                fresh.execute("UPDATE sqlite_sequence SET seq = max(seq, ?)", (last_id,))
        adopted = _adopt_orphans(fresh)
        for kind in schema.REFERRERS:
            fresh.execute(f"INSERT INTO released SELECT ?, id FROM {kind}", (kind,))
        texts.sweep(fresh)
        fresh.execute("COMMIT")
        # One transaction, so that a kill leaves the old file or the new.
        fresh.backup(db)
    return adopted


def _readable_rows(db: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    next_id, gap = 0, 0
    while gap < _LONGEST_GAP:
        try:
            query = f"SELECT * FROM {table} WHERE id = (SELECT min(id) FROM {table} WHERE id >= ?)"
            row = db.execute(query, (next_id,)).fetchone()
        except (sqlite3.DatabaseError, UnicodeError) as error:
            if not schema.is_damage(error) and "decode" not in str(error):
                raise
            next_id, gap = next_id + 1, gap + 1
            continue
        if row is None:
            return
        yield row
        next_id, gap = max(row[0], next_id) + 1, 0


def _adopt_orphans(db: sqlite3.Connection) -> list[int]:
    """A template with no record could be neither found nor erased."""
    used = {row_id for (row_id,) in db.execute("SELECT template FROM records")}
    editor, adopted = records.Editor(db), []
    for (row_id,) in db.execute("SELECT id FROM templates").fetchall():
        (data,) = db.execute("SELECT data FROM templates WHERE id = ?", (row_id,)).fetchone()
        if row_id not in used and any(data):
            db.execute("UPDATE templates SET data = zeroblob(length(data)) WHERE id = ?", (row_id,))
        with suppress(TemplateError):
            template = Template.from_bytes(data)
            records.claim(db, template.family)
            if row_id not in used:
                content = texts.store(db, "contents", records.content_of(template))
                row = records.RecordRow(content, enrolled=True)
                editor.insert(row, template)
                adopted.append(row.id)
    return adopted
