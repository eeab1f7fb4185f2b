"""Finds damage in a gallery, and mends what it can."""

import os
import sqlite3
from collections.abc import Callable, Iterator

from thenar.errors import GalleryError
from thenar.gallery import (
    ledger,
    listing,
    names,
    places,
    records,
    salvage,
    segments,
    templates,
    texts,
)
from thenar.gallery.database import Database
from thenar.gallery.records import RecordRow
from thenar.gallery.results import CheckReport, Problem
from thenar.gallery.schema import REFERRERS, TextTable
from thenar.recognizer import Recognizer
from thenar.support.progress import Progress
from thenar.template.value import Template

# The baseline is left out: another processor may round it the other way.
_EXACT_FIELDS = ("blocks", "opposite", "shown", "framing", "layout")
_TEXTS_PER_TRANSACTION = 20_000
_TEXT_NAMES = {"people": "name", "paths": "path", "contents": "hash", "notes": "note"}
_LOST_HANDS = "some of its hands were lost to damage in the gallery"


def check(database: Database, recognizer: Callable[[], Recognizer], *, repair: bool) -> CheckReport:
    """Works in short transactions, so that others can use the gallery meanwhile."""
    problems: list[Problem] = []
    malformed = salvage.is_malformed(database)
    if malformed:
        problems.append(Problem(None, None, "the file's structure is damaged", repair))
        if repair:
            lost = "its person and its source were lost, and it is kept without them"
            problems += [Problem(n, None, lost, True) for n in salvage.salvage(database)]
            rebuild_codes(database)
    hands = 0
    try:
        for problem in _problems(database, recognizer, repair):
            problems.append(problem)
        with database.reading() as db:
            (hands,) = db.execute("SELECT count(*) FROM records").fetchone()
    except GalleryError:
        if repair or not malformed:
            raise
    return CheckReport(hands, tuple(problems))


def rebuild_codes(database: Database) -> None:
    """Makes every search code again from its template."""
    with database.reading() as db:
        count = segments.count(db)
    for number in range(count):
        with database.writing() as db:
            segments.write(db, number, segments.derive(db, number))


def _problems(
    database: Database, recognizer: Callable[[], Recognizer], repair: bool
) -> Iterator[Problem]:
    with database.reading() as db:
        count = segments.count(db)
    progress = Progress("hands", count * segments.CODES_PER_SEGMENT)
    for number in range(count):
        yield from _in_segment(database, number, recognizer, repair)
        progress.step(segments.CODES_PER_SEGMENT)
    for table in REFERRERS:
        yield from _in_texts(database, table, repair)
    yield from _in_ledger(database, repair)


def _in_segment(
    database: Database, number: int, recognizer: Callable[[], Recognizer], repair: bool
) -> Iterator[Problem]:
    with database.reading() as db:
        stored = {n: templates.of_record(db, n) for n in segments.record_ids(db, number)}
        damaged = {n: listing.source_of(db, n) for n, template in stored.items() if not template}
        codes = segments.read(db, number)
    expected = segments.with_codes(stored)
    if codes is not None:
        # A damaged template's code cannot be checked.
        unknown = [record_id % segments.CODES_PER_SEGMENT for record_id in damaged]
        expected[unknown] = codes[unknown]
    if codes is None or any((codes[name] != expected[name]).any() for name in _EXACT_FIELDS):
        if repair:
            with database.writing() as db:
                segments.write(db, number, segments.derive(db, number))
        first = number * segments.CODES_PER_SEGMENT
        span = f"{max(first, 1)} to {first + segments.CODES_PER_SEGMENT - 1}"
        yield Problem(None, None, f"the search codes of records {span} are damaged", repair)
    for record_id, source in damaged.items():
        remedy = _mend_template(database, record_id, recognizer) if repair else ""
        yield Problem(record_id, source, f"its template is damaged{remedy}", repair)


def _mend_template(database: Database, record_id: int, recognizer: Callable[[], Recognizer]) -> str:
    """Says what was done, as the end of a sentence."""
    with database.reading() as db:
        rows = records.select(db, "id = ?", record_id)
        if not rows:
            return ""
        (row,) = rows
        paths = listing.paths_of(db, row)
        sha256 = (texts.read(db, "contents", row.content) or b"").decode()
        person = texts.read_person(db, row.owner)
    found = _hands_in(paths, sha256, recognizer)
    with records.editing(database) as editor:
        template = _replacement(editor.db, row, found)
        if template and template.family == records.family_of(editor.db):
            editor.replace_template(record_id, template)
            return ", and was made again from its file"
        editor.remove(record_id)
    whose = f" for {person!r}" if person else ""
    return f" and could not be made again, so it was removed: add or index its file again{whose}"


def _hands_in(
    paths: list[str], sha256: str, recognizer: Callable[[], Recognizer]
) -> list[Template]:
    for path in paths:
        if names.exists(os.fsencode(path)):
            (outcome,) = recognizer().embed_many([path])
            if found := [t for t in outcome.templates if t.source_sha256 == sha256]:
                return found
    return []


def _replacement(db: sqlite3.Connection, row: RecordRow, found: list[Template]) -> Template | None:
    """The file's one hand, or the one that none of its other records stands for."""
    if row.number is not None:
        others = records.select(db, "content = ? AND number != ?", row.content, row.number)
        stored = {other.number: templates.of_record(db, other.id) for other in others}
        taken = places.paired(found, {n: template for n, template in stored.items() if template})
        found = [template for index, template in enumerate(found) if index not in taken.values()]
    return found[0] if len(found) == 1 else None


def _in_texts(database: Database, table: TextTable, repair: bool) -> Iterator[Problem]:
    """Looks at every name, path, hash or note that a row refers to."""
    for referrer, column in REFERRERS[table]:
        after = 0
        while True:
            with database.reading() as db:
                query = f"SELECT id, {column} FROM {referrer} WHERE id > ? ORDER BY id LIMIT ?"
                page = db.execute(query, (after, _TEXTS_PER_TRANSACTION)).fetchall()
                damaged = [n for n, text in page if text and texts.read(db, table, text) is None]
            if not page:
                break
            after = page[-1][0]
            for row_id in damaged:
                if repair:
                    _drop_text(database, referrer, column, row_id)
                what = f"{_TEXT_NAMES[table]} is damaged{', and was removed' if repair else ''}"
                if referrer == "records":
                    yield Problem(row_id, None, f"its {what}", repair)
                else:
                    yield Problem(None, None, f"a ledger entry's {what}", repair)


def _drop_text(database: Database, referrer: str, column: str, row_id: int) -> None:
    with database.writing() as db:
        if referrer == "ledger":
            # Indexing its folder again lists it anew.
            db.execute("DELETE FROM ledger WHERE id = ?", (row_id,))
        elif column != "content":
            named = "0" if column == "owner" else "named"
            db.execute(
                f"UPDATE records SET {column} = NULL, named = {named} WHERE id = ?", (row_id,)
            )
        elif template := templates.of_record(db, row_id):
            content = texts.store(db, "contents", records.content_of(template))
            db.execute("UPDATE records SET content = ? WHERE id = ?", (content, row_id))


def _in_ledger(database: Database, repair: bool) -> Iterator[Problem]:
    with database.reading() as db:
        rows = db.execute(
            "SELECT id FROM ledger WHERE outcome != 'retry' AND hands > "
            "(SELECT count(DISTINCT number) FROM records WHERE content = ledger.content)"
        )
        lacking = {entry_id: ledger.entry(db, entry_id) for (entry_id,) in rows.fetchall()}
    if repair and lacking:
        with database.writing() as db:
            ledger.mark_for_retry(db, lacking.keys(), _LOST_HANDS)
    remedy = ", so the next run of `thenar index` will read it again" if repair else ""
    for file in filter(None, lacking.values()):
        yield Problem(None, file.path, f"{_LOST_HANDS}{remedy}", repair)
