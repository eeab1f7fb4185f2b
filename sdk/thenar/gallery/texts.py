"""Names, paths, hashes and notes. Each is stored once, and overwritten once it has no use."""

import sqlite3
import zlib

from thenar.gallery.schema import REFERRERS, TextTable

# Enough to find a text among millions, and too little to tell what an erased one was.
_KEY_BYTES = 3


def key_of(value: bytes) -> bytes:
    """What stands for a text in an index, whose rows move and so cannot be erased."""
    return zlib.crc32(value).to_bytes(4, "big")[:_KEY_BYTES]


def find(db: sqlite3.Connection, table: TextTable, value: bytes) -> int | None:
    """The text's id, if it is stored."""
    query = f"SELECT id FROM {table} WHERE key = ? AND value = ?"
    row = db.execute(query, (key_of(value), value)).fetchone()
    return row[0] if row else None


def store(db: sqlite3.Connection, table: TextTable, value: bytes) -> int:
    """The text's id, after storing it if need be. The caller must make a row refer to it."""
    insert = f"INSERT INTO {table} (key, value) VALUES (?, ?)"
    return find(db, table, value) or db.execute(insert, (key_of(value), value)).lastrowid or 0


def read(db: sqlite3.Connection, table: TextTable, text_id: int | None) -> bytes | None:
    """None for no id, and for a text that is damaged: a wrong name is worse than none."""
    if text_id is None:
        return None
    row = db.execute(f"SELECT key, value FROM {table} WHERE id = ?", (text_id,)).fetchone()
    return row[1] if row and isinstance(row[1], bytes) and row[0] == key_of(row[1]) else None


def read_person(db: sqlite3.Connection, person_id: int | None) -> str | None:
    name = read(db, "people", person_id)
    return None if name is None else name.decode(errors="replace")


def sweep(db: sqlite3.Connection) -> None:
    """Overwrites the texts that the transaction has left without a use."""
    if not db.execute("SELECT 1 FROM released").fetchone():
        return
    for kind, referrers in REFERRERS.items():
        unused = " AND ".join(
            f"NOT EXISTS (SELECT 1 FROM {table} WHERE {table}.{column} = {kind}.id)"
            for table, column in referrers
        )
        db.execute(
            f"UPDATE {kind} SET key = zeroblob(length(key)), value = zeroblob(length(value)) "
            f"WHERE id IN (SELECT id FROM released WHERE kind = ?) AND {unused}",
            (kind,),
        )
    db.execute("DELETE FROM released")
