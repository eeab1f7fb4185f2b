"""The gallery's file: its tables, privacy and transactions. docs/formats.md describes it."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from thenar.errors import GalleryError

FORMAT = 1
_APPLICATION = int.from_bytes(b"THNR", "big")
_PATIENCE_SECONDS = 30
_TABLES = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE templates (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE hands (id INTEGER PRIMARY KEY, person TEXT, listed_under TEXT, source BLOB,
    sha256 TEXT, side TEXT, quality REAL);
CREATE INDEX hands_by_person ON hands (person) WHERE person IS NOT NULL;
CREATE INDEX hands_by_content ON hands (sha256);
CREATE TABLE files (path BLOB, sha256 TEXT, size INTEGER, modified INTEGER, person TEXT,
    outcome TEXT, hands INTEGER, detail TEXT, PRIMARY KEY (path, sha256)) WITHOUT ROWID;
CREATE INDEX files_by_content ON files (sha256);
CREATE TABLE segments (number INTEGER PRIMARY KEY, codes BLOB NOT NULL);
CREATE TABLE revisions (segment INTEGER PRIMARY KEY, revision INTEGER NOT NULL);
CREATE INDEX revisions_in_order ON revisions (revision)
"""


def rewrite(db: sqlite3.Connection, table: str) -> None:
    """The spare room of a page can hold old copies of rows. A freed page is zeroed whole."""
    # Filling an index row by row slows down once it outgrows the cache.
    indexes = [statement for statement in _TABLES.split(";") if f" ON {table} " in statement]
    for statement in indexes:
        db.execute(f"DROP INDEX {statement.split()[2]}")
    db.execute(f"CREATE TABLE kept AS SELECT * FROM {table}")
    db.execute(f"DELETE FROM {table}")
    db.execute(f"INSERT INTO {table} SELECT * FROM kept")
    db.execute("DROP TABLE kept")
    for statement in indexes:
        db.execute(statement)


class Database:
    """Safe to share among threads. Many processes may read while one writes."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool) -> None:
        if "\0" in os.fspath(path) or not os.path.basename(path):
            raise GalleryError(f"{os.fspath(path)!r} is not a file's name")
        self.path, self._lock = Path(path).absolute(), threading.RLock()
        self.shards = self.path.with_name(f"{self.path.name}-shards")
        with self._explaining():
            if create:
                # SQLite gives its journals the same permissions.
                with suppress(FileExistsError):
                    os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
            if not self.path.is_file():
                raise GalleryError(f"there is no gallery {str(self.path)!r}")
            self._connection = sqlite3.connect(
                self.path, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare(create)
            except BaseException:
                self._connection.close()
                raise

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """All that is read within it is of one moment."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def empty_journal(self) -> None:
        with self._lock, self._explaining():
            if self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise GalleryError(
                    f"another program is using {self.path}, so its journal may still hold what was "
                    "erased: close that program and erase again"
                )

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _prepare(self, create: bool) -> None:
        run = self._connection.execute
        # Sorting must not spill names to another file, and freed pages must not keep them.
        run("PRAGMA temp_store = MEMORY")
        run("PRAGMA secure_delete = ON")
        run("PRAGMA trusted_schema = OFF")
        if create and self._blank():
            os.chmod(self.path, 0o600)
            run("PRAGMA journal_mode = WAL")
            with self.writing():
                if self._blank():
                    for statement in _TABLES.split(";"):
                        run(statement)
                    run(f"PRAGMA application_id = {_APPLICATION}")
                    run(f"PRAGMA user_version = {FORMAT}")
        if run("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise GalleryError(f"{self.path} is not a Thenar gallery")
        if (version := run("PRAGMA user_version").fetchone()[0]) != FORMAT:
            raise GalleryError(f"{self.path} has format {version}; upgrade Thenar to read it")

    def _blank(self) -> bool:
        return not self._connection.execute("SELECT 1 FROM sqlite_master").fetchone()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explaining():
            if self._connection.in_transaction:
                yield self._connection
                return
            self._connection.execute(begin)
            with self._connection:
                yield self._connection

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError) as error:
            raise GalleryError(f"cannot use the gallery {self.path}: {error}") from error
