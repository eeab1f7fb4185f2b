"""Chooses records by their facts, and describes them as users see them."""

import json
import os
import sqlite3
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import NamedTuple

from thenar.errors import ArgumentError, check_choice
from thenar.gallery import ledger, names, records, texts
from thenar.gallery.database import Database
from thenar.gallery.names import Source
from thenar.gallery.records import AMONG, RecordRow, id_list
from thenar.gallery.results import StoredHand
from thenar.geometry.regions import Side
from thenar.template.value import Template

_MOST_NAMED_IN_A_WARNING = 5


@dataclass(frozen=True)
class Filter:
    """Which records take part. `Filter.checked` makes one from a user's arguments."""

    people: tuple[str, ...] | None = None
    source: tuple[bytes, ...] | None = None
    """Its spellings."""
    side: Side | None = None
    min_quality: float = 0.0
    only_unnamed: bool = False

    @classmethod
    def checked(
        cls,
        people: Iterable[str] | None = None,
        source: Source | None = None,
        side: Side | None = None,
        min_quality: float = 0.0,
    ) -> "Filter":
        check_choice("side", side, ("left", "right", None))
        if not (isinstance(min_quality, Real) and 0 <= min_quality <= 1):
            raise ArgumentError(f"min_quality must be from 0 to 1, not {min_quality!r}")
        spellings = None if source is None else names.spellings_of(source)
        if people is None:
            return cls(None, spellings, side, float(min_quality))
        listed = [people] if isinstance(people, str) or not isinstance(people, Iterable) else people
        return cls(tuple(map(names.checked_person, listed)), spellings, side, float(min_quality))

    def ids(self, db: sqlite3.Connection) -> list[int] | None:
        """The ids of the records that pass, or None if all do."""
        conditions = self._conditions(db)
        if not conditions:
            return None
        tests = " AND ".join(f"({condition.sql})" for condition in conditions)
        values = [value for condition in conditions for value in condition.values]
        query = f"SELECT json_group_array(id) FROM records WHERE {tests}"
        return sorted(json.loads(db.execute(query, values).fetchone()[0]))

    def why_none_pass(self, db: sqlite3.Connection) -> str:
        if not db.execute("SELECT 1 FROM records").fetchone():
            return "it is empty"
        conditions = self._conditions(db)
        for sql, values, phrase in conditions:
            if not db.execute(f"SELECT 1 FROM records WHERE {sql}", values).fetchone():
                return f"none of its hands is {phrase}"
        return f"none of its hands is {' and '.join(c.phrase for c in conditions)}"

    def _conditions(self, db: sqlite3.Connection) -> list["_Condition"]:
        conditions = []
        if self.people is not None:
            owners = id_list(texts.find(db, "people", name.encode()) for name in self.people)
            phrase = f"named {' or '.join(map(repr, self.people)) or 'in the empty list'}"
            conditions.append(_Condition(f"named AND owner {AMONG}", [owners], phrase))
        if self.source is not None:
            paths = id_list(names.paths_within(db, self.source))
            listed = f"content IN (SELECT content FROM ledger WHERE path {AMONG})"
            sql = f"source {AMONG} OR location {AMONG} OR {listed}"
            conditions.append(_Condition(sql, [paths] * 3, f"from {os.fsdecode(self.source[0])!r}"))
        if self.side:
            conditions.append(_Condition("side = ?", [self.side], f"a {self.side} hand"))
        if self.min_quality:
            phrase = f"of quality {self.min_quality:g} or more"
            conditions.append(_Condition("quality >= ?", [self.min_quality], phrase))
        if self.only_unnamed:
            conditions.append(_Condition("NOT named", [], "unnamed"))
        return conditions


class _Condition(NamedTuple):
    sql: str
    values: list[object]
    phrase: str


def pages(database: Database, only: Filter, after: int, size: int) -> Iterator[list[int]]:
    """The ids above `after` of the records that pass, in order and a few at a time."""
    with database.reading() as db:
        passing = only.ids(db)
    if passing is not None:
        for start in range(bisect_right(passing, after), len(passing), size):
            yield passing[start : start + size]
        return
    while True:
        with database.reading() as db:
            query = "SELECT id FROM records WHERE id > ? ORDER BY id LIMIT ?"
            page = [record_id for (record_id,) in db.execute(query, (after, size))]
        if not page:
            return
        yield page
        after = page[-1]


def stored_hand(
    db: sqlite3.Connection, gallery: Path, record_id: int, template: Template
) -> StoredHand | None:
    """None if the record is gone, or is no longer this template's."""
    rows = records.select(db, "id = ?", record_id)
    if not rows or texts.read(db, "contents", rows[0].content) != records.content_of(template):
        return None
    (row,) = rows
    paths = paths_of(db, row)
    query = "SELECT id FROM ledger WHERE content = ? ORDER BY reader DESC LIMIT 1"
    newest = db.execute(query, (row.content,)).fetchone()
    file = (newest and ledger.entry(db, newest[0])) or ledger.Entry("")
    person = texts.read_person(db, row.owner) if row.named else None
    warnings = [*template.warnings, *file.warnings]
    if row.named and person is None:
        warnings.append("Its person's name is damaged in the gallery.")
    return StoredHand(
        id=record_id,
        gallery=str(gallery),
        person=person,
        source=paths[0] if paths else None,
        copies=tuple(sorted(paths[1:])),
        template=template,
        md5=file.md5 or None,
        sha1=file.sha1 or None,
        sha256=template.source_sha256,
        warnings=tuple(dict.fromkeys(warnings)),
    )


def paths_of(db: sqlite3.Connection, row: RecordRow) -> list[str]:
    """Where a record's file is known to be. The first is its own, or else one that still exists."""
    listed = db.execute(
        "SELECT path FROM ledger WHERE content = ? ORDER BY person IS NOT ?, id",
        (row.content, row.owner),
    )
    path_ids = [row.source, *(path for (path,) in listed if path != row.location)]
    stored = (texts.read(db, "paths", path_id) for path_id in dict.fromkeys(path_ids))
    paths = [path for path in stored if path]
    is_label = bool(paths) and not os.path.isabs(paths[0])
    if len(paths) > 1 and not is_label:
        live = next(filter(names.exists, paths), paths[0])
        paths.sort(key=lambda path: path != live)
    return [os.fsdecode(path) for path in paths]


def source_of(db: sqlite3.Connection, record_id: int) -> str | None:
    rows = records.select(db, "id = ?", record_id)
    return next((path for row in rows for path in paths_of(db, row)), None)


def damage_warnings(db: sqlite3.Connection, gallery: Path, record_ids: Iterable[int]) -> list[str]:
    """Says which of these records, whose templates could not be read, are there but left out."""
    damaged = records.select(db, f"id {AMONG}", id_list(record_ids))
    if not damaged:
        return []
    described = [
        f"{row.id} ({source_of(db, row.id) or texts.read_person(db, row.owner) or 'no source'})"
        for row in damaged[:_MOST_NAMED_IN_A_WARNING]
    ]
    unnamed = len(damaged) - len(described)
    return [
        f"Damaged records in {gallery} were left out: {', '.join(described)}"
        f"{f' and {unnamed:,} more' if unnamed else ''}. Run `thenar check --repair`."
    ]
