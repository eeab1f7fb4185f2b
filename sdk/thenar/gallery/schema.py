"""The gallery's tables. docs/gallery.md describes them.

SQLite leaves old copies of a row behind when it moves the row. So all that must be erasable lives
in tables that only grow at their end, where rows never move and are overwritten in place. The
tables that change freely hold only numbers.
"""

import sqlite3
from typing import Literal

TextTable = Literal["people", "paths", "contents", "notes"]

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"THNR", "big")

# The columns that hold the id of a text, by the table that holds the text.
REFERRERS: dict[TextTable, tuple[tuple[str, str], ...]] = {
    "people": (("records", "owner"), ("ledger", "person")),
    "paths": (("records", "source"), ("records", "location"), ("ledger", "path")),
    "contents": (("records", "content"), ("ledger", "content")),
    "notes": (("ledger", "notes"),),
}

_SINCE_FORMAT_1 = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE templates (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE segments (number INTEGER PRIMARY KEY, codes BLOB NOT NULL)
"""
_TEXT_TABLE = """
CREATE TABLE {schema}.{table} (id INTEGER PRIMARY KEY, key BLOB NOT NULL, value BLOB NOT NULL);
CREATE INDEX {schema}.{table}_by_key ON {table} (key)
"""
_SINCE_FORMAT_2 = """
CREATE TABLE {schema}.records (id INTEGER PRIMARY KEY AUTOINCREMENT, template INTEGER NOT NULL,
    content INTEGER NOT NULL, number INTEGER, enrolled INTEGER NOT NULL, owner INTEGER,
    named INTEGER NOT NULL, source INTEGER, location INTEGER, side TEXT, quality REAL, model TEXT,
    moment INTEGER);
CREATE INDEX {schema}.records_by_content ON records (content, number);
CREATE INDEX {schema}.records_by_owner ON records (owner) WHERE owner IS NOT NULL;
CREATE INDEX {schema}.records_by_source ON records (source) WHERE source IS NOT NULL;
CREATE INDEX {schema}.records_by_location ON records (location, content, moment)
    WHERE location IS NOT NULL;
CREATE TABLE {schema}.ledger (id INTEGER PRIMARY KEY, path INTEGER NOT NULL, content INTEGER,
    person INTEGER, notes INTEGER, size INTEGER, modified INTEGER, inode INTEGER, outcome TEXT,
    hands INTEGER, reader TEXT);
CREATE INDEX {schema}.ledger_by_path ON ledger (path);
CREATE INDEX {schema}.ledger_by_content ON ledger (content, person);
CREATE INDEX {schema}.ledger_by_inode ON ledger (inode, content);
CREATE INDEX {schema}.ledger_by_person ON ledger (person) WHERE person IS NOT NULL;
CREATE INDEX {schema}.ledger_by_notes ON ledger (notes);
CREATE TABLE {schema}.checksums (segment INTEGER PRIMARY KEY, checksum INTEGER NOT NULL);
CREATE TABLE {schema}.released (kind TEXT, id INTEGER)
"""
# A text that a row lets go of is noted, and `texts.sweep` overwrites it if no other row has it.
_TRIGGER = """
CREATE TRIGGER {schema}.{table}_{column}_{name} AFTER {event} ON {table}
WHEN old.{column} IS NOT NULL BEGIN INSERT INTO released VALUES ('{kind}', old.{column}); END
"""


def create(db: sqlite3.Connection) -> None:
    """Makes a blank database an empty gallery."""
    for statement in _SINCE_FORMAT_1.split(";"):
        db.execute(statement)
    add_format_2(db, "main")
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT}")


def add_format_2(db: sqlite3.Connection, schema: Literal["main", "temp"]) -> None:
    """Adds the tables that format 1 lacks, to the file or only to the connection's memory."""
    scripts = [_TEXT_TABLE.format(schema=schema, table=table) for table in REFERRERS]
    scripts.append(_SINCE_FORMAT_2.format(schema=schema))
    for statement in ";".join(scripts).split(";"):
        db.execute(statement)
    for kind, referrers in REFERRERS.items():
        for table, column in referrers:
            names = {"schema": schema, "table": table, "column": column, "kind": kind}
            db.execute(_TRIGGER.format(name="deleted", event="DELETE", **names))
            db.execute(_TRIGGER.format(name="changed", event=f"UPDATE OF {column}", **names))


def is_blank(db: sqlite3.Connection) -> bool:
    return not db.execute("SELECT 1 FROM sqlite_master").fetchone()


def is_damage(error: BaseException) -> bool:
    """SQLite gives this very class for a malformed file, and subclasses for all else."""
    return type(error) is sqlite3.DatabaseError
