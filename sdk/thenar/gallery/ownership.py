"""Who owns what.

A hand belongs to each person who enrolled it, and to each person under whom a copy of its file is
listed. It has a record for each of them. A hand that is nobody's has one record, with no owner.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from thenar.gallery import names, places, records, templates, texts
from thenar.gallery.records import Editor, RecordRow
from thenar.matching.scoring import score_matrix
from thenar.pipeline.track import SAME_HAND
from thenar.template.value import Template

# A file with more hands than this is taken to show several people.
_MOST_COMPARED = 64


class Enrolment(NamedTuple):
    """What `add` was given, checked."""

    template: Template
    person: str | None
    source: bytes | None


class Settled(NamedTuple):
    hands: int
    """How many hands the file has in the gallery."""
    several: bool
    """They are listed under a person, but differ, and so were not given the name."""


def enrol(editor: Editor, enrolment: Enrolment) -> int:
    """Stores a hand, taking over the record that indexing made of it. Gives the record's id."""
    db, (template, person, given) = editor.db, enrolment
    content = texts.store(db, "contents", records.content_of(template))
    row = RecordRow(content, enrolled=True, named=person is not None)
    if person is not None:
        row.owner = texts.store(db, "people", person.encode())
    if given is not None:
        # What names no file is the caller's own label, and is shown as it was given.
        shown = os.path.abspath(given) if names.exists(given) else given
        row.source = texts.store(db, "paths", shown)
        row.location = texts.store(db, "paths", os.path.realpath(given))
    again = "location = ? AND content = ? AND owner IS ?"
    indexed = "content = ? AND number NOT NULL AND NOT enrolled AND (owner IS NULL OR owner = ?)"
    earlier = _record_of(editor, template, again, row.location, content, row.owner)
    earlier = earlier or _record_of(editor, template, indexed, content, row.owner)
    if earlier is None and person is None and _adds_no_path(editor, row):
        known = _record_of(editor, template, "content = ? AND number NOT NULL", content)
        if known:
            return known.id
    if earlier is None:
        editor.insert(row, template)
        return row.id
    row.id, row.number = earlier.id, earlier.number
    row.source, row.location = row.source or earlier.source, row.location or earlier.location
    editor.save(row)
    if templates.of_record(db, row.id) != template:
        editor.replace_template(row.id, template)
    return row.id


def settle(editor: Editor, content: int, found: Sequence[Template] = ()) -> Settled:
    """Makes a file's records agree with the ledger, after a copy of it was listed or relabelled.

    Args:
        editor: The transaction.
        content: The id of the file's hash.
        found: Its hands, if it was just read. Each replaces another model's template of that hand.
    """
    db = editor.db
    rows = records.select(db, "content = ?", content)
    if not rows and not found:
        return Settled(0, several=False)
    stored = {row.id: template for row in rows if (template := templates.of_record(db, row.id))}
    hands, found_again = _numbered(rows, stored, found)
    holders = _holders(rows, stored, hands)
    listed = db.execute("SELECT DISTINCT person FROM ledger WHERE content = ?", (content,))
    people = sorted(person for (person,) in listed if person is not None)
    several = bool(people) and not _are_one_hand(list(hands.values()))
    for number, template in hands.items():
        for row in _shared_out(editor, content, holders[number], people):
            row.number = number
            row.named = row.named or (row.owner is not None and not several)
            if not row.id:
                editor.insert(row, template)
                continue
            editor.save(row)
            outdated = row.id not in stored or stored[row.id].model_id != template.model_id
            if outdated and number in found_again and not row.enrolled:
                editor.replace_template(row.id, template)
    return Settled(len(hands), several)


def _numbered(
    rows: list[RecordRow], stored: dict[int, Template], found: Sequence[Template]
) -> tuple[dict[int, Template], set[int]]:
    """The file's hands by their numbers, and the numbers of those in `found`."""
    hands = {
        row.number: stored[row.id] for row in rows if row.number is not None and row.id in stored
    }
    pairs = places.paired(found, hands)
    placed = set(pairs.values())
    pairs |= places.paired_frames(
        {index: template for index, template in enumerate(found) if index not in placed},
        {number: template for number, template in hands.items() if number not in pairs},
    )
    numbers = {index: number for number, index in pairs.items()}
    # A hand that was found anew takes the place of a damaged record, if there is one.
    used = {row.number for row in rows if row.number is not None}
    unused = max(used, default=-1) + 1
    free = iter([*sorted(used - hands.keys()), *range(unused, unused + len(found))])
    fresh = {
        numbers[index] if index in numbers else next(free): template
        for index, template in enumerate(found)
    }
    return hands | fresh, set(fresh)


def _holders(
    rows: list[RecordRow], stored: dict[int, Template], hands: dict[int, Template]
) -> dict[int, list[RecordRow]]:
    """The records of each hand: those that indexing made, and enrolments in the same place."""
    holders = defaultdict(list)
    for row in rows:
        if row.number is not None:
            holders[row.number].append(row)
        elif row.id in stored:
            alike = {n: hand for n, hand in hands.items() if hand.kind == stored[row.id].kind}
            for number in places.paired([stored[row.id]], alike):
                holders[number].append(row)
    return holders


def _shared_out(
    editor: Editor, content: int, holders: list[RecordRow], people: list[int]
) -> list[RecordRow]:
    """The records that one hand should have: some of `holders`, and new ones. Removes the rest."""
    kept = [row for row in holders if row.enrolled]
    spare = [row for row in holders if not row.enrolled]
    wanted: list[int | None] = [*people] if people or kept else [None]
    missing = []
    for owner in wanted:
        own = next((row for row in kept + spare if row.owner == owner), None)
        if own is None:
            missing.append(owner)
        elif not own.enrolled:
            spare.remove(own)
            kept.append(own)
    for owner in missing:
        nameless = next((row for row in kept if row.owner is None), None)
        row = nameless or (spare.pop(0) if spare else RecordRow(content))
        # Its name now comes from the ledger, and so must follow a later relabelling.
        row.owner, row.named, row.enrolled = owner, False, False
        if row is not nameless:
            kept.append(row)
    for row in spare:
        editor.remove(row.id)
    return kept


def _record_of(
    editor: Editor, template: Template, condition: str, *values: object
) -> RecordRow | None:
    """Among the records that meet an SQL condition, the one that is of this hand."""
    # A video's other frames are not read. Records that came from format 1 have no moment.
    rows = [
        row
        for moment in dict.fromkeys((places.moment_of(template), None))
        for row in records.select(editor.db, f"{condition} AND moment IS ?", *values, moment)
    ]
    stored = {n: templates.of_record(editor.db, row.id) for n, row in enumerate(rows)}
    alike = {n: other for n, other in stored.items() if other and other.kind == template.kind}
    return next((rows[n] for n in places.paired([template], alike)), None)


def _adds_no_path(editor: Editor, row: RecordRow) -> bool:
    query = "SELECT 1 FROM ledger WHERE path = ? AND content = ?"
    listed = editor.db.execute(query, (row.location, row.content)).fetchone()
    return row.source is None or (row.source == row.location and bool(listed))


def _are_one_hand(hands: list[Template]) -> bool:
    if len(hands) <= 1 or len(hands) > _MOST_COMPARED:
        return len(hands) <= 1
    best = max(hands, key=lambda template: template.quality)
    return bool((score_matrix([best], hands) >= SAME_HAND).all())
