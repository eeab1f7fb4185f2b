"""What earlier runs have recorded of the files in a folder, and of containers' members."""

import os
import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from thenar.gallery import ledger, names, texts
from thenar.gallery.database import Database
from thenar.gallery.ledger import Entry, Result
from thenar.indexing import outcomes
from thenar.indexing.unpacker import member_entry
from thenar.media.containers.naming import join_source

# Writers wait while the gallery is read, so each look is short.
_FILES_PER_LOOK_UP = 256
_BOUNDARY = os.fsencode(join_source("", ""))
# SQLite compares blobs byte by byte.
_BELOW_ROOT = "substr(paths.value, 1, length(:root)) = :root"


class _Recorded(NamedTuple):
    outcome: Result
    is_final: bool


class EarlierRuns:
    """Decides what need not be read again.

    Args:
        database: The gallery's.
        root: The folder or file that is being indexed.
        reader: This release and model: see `ledger.reader_of`.
        on_skip: Gets the recorded outcome of each file that is skipped, and whether it is a member.
    """

    def __init__(
        self,
        database: Database,
        root: str,
        reader: str,
        on_skip: Callable[[Result, bool], object],
    ) -> None:
        self._database = database
        self._reader = reader
        self._on_skip = on_skip
        self._unchanged_containers: set[str] = set()
        # Paths have no ordered index, so all containers' members are found in one scan.
        self._member_ids: dict[str, array[int]] = defaultdict(lambda: array("q"))
        query = f"""SELECT ledger.id, paths.value FROM ledger JOIN paths ON paths.id = path
            WHERE {_BELOW_ROOT} AND instr(paths.value, :boundary)"""
        with database.reading() as db:
            values = {"root": os.fsencode(root), "boundary": _BOUNDARY}
            for entry_id, path in db.execute(query, values):
                # The first boundary may be a real folder's name, so each is tried.
                for container in map(os.fsdecode, names.containers_of(path)):
                    if container in self._member_ids or os.path.isfile(container):
                        self._member_ids[container].append(entry_id)
                        break

    def waiting(self, files: Iterator[Entry]) -> Iterator[Entry]:
        """Those that must be read. A container that was begun keeps the hashes that it has."""
        while batch := list(islice(files, _FILES_PER_LOOK_UP)):
            with self._database.reading() as db:
                finals = [ledger.unchanged(db, file, self._reader) for file in batch]
                begun = [
                    self._begun_container(db, file) if self._may_be_begun(file, final) else None
                    for file, final in zip(batch, finals, strict=True)
                ]
            for file, final, container in zip(batch, finals, begun, strict=True):
                if container and not (final and self._skip_if_finished(container)):
                    self._unchanged_containers.add(file.path)
                    yield container
                elif final:
                    self._on_skip(final, False)
                else:
                    yield file

    def done_in(self, container: Entry) -> list[str]:
        """The members that need not be read again, which are counted as skipped."""
        if container.path not in self._unchanged_containers:
            return []
        members = self._members(container)
        reopened = _containers_around(_unfinished(members))
        done = {source for source, member in members.items() if member.is_final} - reopened
        for source, member in members.items():
            if source in done or not done.isdisjoint(_containers_around([source])):
                self._on_skip(member.outcome, True)
        return list(done)

    def _may_be_begun(self, file: Entry, final: Result | None) -> bool:
        return final is None or file.path in self._member_ids

    def _begun_container(self, db: sqlite3.Connection, file: Entry) -> Entry | None:
        query = """SELECT id FROM ledger WHERE path = ? AND size = ? AND modified = ?
            AND content IS NOT NULL ORDER BY id DESC"""
        path = texts.find(db, "paths", os.fsencode(file.path))
        row = path and db.execute(query, (path, file.size, file.modified)).fetchone()
        earlier = ledger.entry(db, row[0]) if row else None
        if not earlier or not earlier.sha256:
            return None
        if earlier.detail != outcomes.NOT_YET_UNPACKED and file.path not in self._member_ids:
            return None
        hashed = replace(file, md5=earlier.md5, sha1=earlier.sha1, sha256=earlier.sha256)
        return replace(hashed, outcome="retry", detail=outcomes.NOT_YET_UNPACKED)

    def _skip_if_finished(self, container: Entry) -> bool:
        members = self._members(container)
        if _unfinished(members):
            return False
        for member in members.values():
            self._on_skip(member.outcome, True)
        return True

    def _members(self, container: Entry) -> dict[str, _Recorded]:
        """By source, those that were recorded since the container last changed."""
        query = """SELECT paths.value, size, outcome FROM ledger JOIN paths ON paths.id = path
            WHERE ledger.id = ? AND modified = ?"""
        members = {}
        ids = iter(self._member_ids.get(container.path, ()))
        while batch := list(islice(ids, _FILES_PER_LOOK_UP)):
            with self._database.reading() as db:
                for entry_id in batch:
                    for path, size, outcome in db.execute(query, (entry_id, container.modified)):
                        member = member_entry(container, os.fsdecode(path), size)
                        final = ledger.unchanged(db, member, self._reader)
                        members[member.path] = _Recorded(final or outcome, final is not None)
        return members


def count_partly_read_with_hands(database: Database, root: str) -> int:
    """Of the files in a folder."""
    query = f"""SELECT count(DISTINCT path) FROM ledger JOIN paths ON paths.id = path
        WHERE notes IN (SELECT id FROM notes WHERE instr(value, :words))
        AND outcome = 'hands' AND {_BELOW_ROOT}"""
    prefix = os.path.join(root, "") if os.path.isdir(root) else root
    values = {"root": os.fsencode(prefix), "words": f'"{outcomes.PARTLY_READ}'.encode()}
    with database.reading() as db:
        return int(db.execute(query, values).fetchone()[0])


def _unfinished(members: dict[str, _Recorded]) -> list[str]:
    """One that was refused unread, as an encrypted one is, would only be refused again."""
    return [s for s, m in members.items() if not m.is_final and m.outcome != "unsupported"]


def _containers_around(sources: Iterable[str]) -> set[str]:
    paths = map(os.fsencode, sources)
    return {os.fsdecode(container) for path in paths for container in names.containers_of(path)}
