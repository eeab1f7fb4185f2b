"""The search codes: a cache of the templates, stored in segments and held in memory by id."""

import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from thenar.gallery import templates
from thenar.gallery.codes import CODE, Codes, Ids, encode
from thenar.gallery.schema import is_damage
from thenar.template.value import Template

CODES_PER_SEGMENT = 128
_SEGMENT_BYTES = CODES_PER_SEGMENT * CODE.itemsize
_ABSENT = -1


def count(db: sqlite3.Connection) -> int:
    """How many segments the records need."""
    (last_id,) = db.execute("SELECT coalesce(max(id), -1) FROM records").fetchone()
    return int(last_id) // CODES_PER_SEGMENT + 1


def record_ids(db: sqlite3.Connection, number: int) -> list[int]:
    """The records whose codes belong in this segment."""
    first = number * CODES_PER_SEGMENT
    query = "SELECT id FROM records WHERE id >= ? AND id < ?"
    return [record_id for (record_id,) in db.execute(query, (first, first + CODES_PER_SEGMENT))]


def update(db: sqlite3.Connection, changed: Mapping[int, Template | None]) -> None:
    """Stores the codes of these records' new templates, or zeros for None."""
    by_segment: dict[int, dict[int, Template | None]] = defaultdict(dict)
    for record_id, template in sorted(changed.items()):
        by_segment[record_id // CODES_PER_SEGMENT][record_id] = template
    for number, changes in by_segment.items():
        stored = read(db, number)
        if stored is None:
            others = [n for n in record_ids(db, number) if n not in changes]
            changes |= {n: templates.of_record(db, n) for n in others}
        write(db, number, with_codes(changes, stored))


def derive(db: sqlite3.Connection, number: int) -> Codes:
    """Works a segment out from its records' templates, leaving out those that are damaged."""
    return with_codes({n: templates.of_record(db, n) for n in record_ids(db, number)})


def with_codes(changes: Mapping[int, Template | None], segment: Codes | None = None) -> Codes:
    """A copy of the segment, or an empty one, with the codes of these records."""
    segment = np.zeros(CODES_PER_SEGMENT, CODE) if segment is None else segment.copy()
    segment[[record_id % CODES_PER_SEGMENT for record_id in changes]] = np.zeros(1, CODE)
    present = {n % CODES_PER_SEGMENT: template for n, template in changes.items() if template}
    if present:
        segment[list(present)] = encode(list(present.values()))
    return segment


def read(db: sqlite3.Connection, number: int) -> Codes | None:
    """None if the segment is damaged or missing."""
    data = _stored_bytes(db, number)
    checksum = db.execute("SELECT checksum FROM checksums WHERE segment = ?", (number,)).fetchone()
    return np.frombuffer(data, CODE) if data and checksum == (zlib.crc32(data),) else None


def write(db: sqlite3.Connection, number: int, segment: Codes) -> None:
    """A segment keeps its size, so SQLite overwrites it in place and leaves no old copy."""
    data = segment.tobytes()
    if not db.execute("UPDATE segments SET codes = ? WHERE number = ?", (data, number)).rowcount:
        db.execute("INSERT INTO segments VALUES (?, ?)", (number, data))
    _seal(db, number, data)


def seal_unchecked(db: sqlite3.Connection) -> None:
    """Gives format 1's segments their checksums."""
    for number in range(count(db)):
        if data := _stored_bytes(db, number):
            _seal(db, number, data)


class LoadedCodes:
    """All the codes in memory, with each record's at the index of its id.

    Attributes:
        damaged: The numbers of the segments that had to be worked out from the templates.
    """

    def __init__(self) -> None:
        self.damaged: list[int] = []
        self._codes = np.zeros(0, CODE)
        self._checksums: dict[int, int] = {}
        self._framings = np.zeros(0, np.int8)
        self._ids: dict[int, Ids] | None = None

    def current(self, db: sqlite3.Connection) -> Codes:
        """Reads only the segments that have changed since the last call."""
        segment_count = count(db)
        length = segment_count * CODES_PER_SEGMENT
        if length > len(self._codes):
            # Pages of zeros cost nothing until they are written.
            self._codes, old = np.zeros(2 * length, CODE), self._codes
            self._codes[: len(old)].view(np.uint8)[:] = old.view(np.uint8)
        if length != len(self._framings):
            self._framings, self._ids = np.resize(self._framings, length), None
            # A gallery that was replaced by a shorter one may grow again.
            self._checksums = {n: c for n, c in self._checksums.items() if n < segment_count}
        framings = self._framings.reshape(-1, CODES_PER_SEGMENT)
        rows = self._codes.view(np.uint8).reshape(-1, _SEGMENT_BYTES)
        stored = dict(db.execute("SELECT segment, checksum FROM checksums"))
        self.damaged = []
        for number in range(segment_count):
            if self._checksums.get(number, -1) == stored.get(number):
                continue
            self._checksums.pop(number, None)
            segment = read(db, number)
            codes = derive(db, number) if segment is None else segment
            rows[number], self._ids = codes.view(np.uint8), None
            framings[number] = np.where(codes["layout"], codes["framing"].view(np.int8), _ABSENT)
            if segment is None:
                self.damaged.append(number)
            else:
                self._checksums[number] = stored[number]
        return self._codes[:length]

    def by_framing(self, among: list[int] | None) -> dict[int, Ids]:
        """The ids of these records, or of all, as `current` last found them."""
        if among is not None:
            return self._grouped(np.array(among, np.intp))
        if self._ids is None:
            self._ids = self._grouped(np.arange(len(self._framings)))
        return self._ids

    def _grouped(self, ids: Ids) -> dict[int, Ids]:
        framings = self._framings[ids]
        present = np.flatnonzero(np.bincount(framings[framings != _ABSENT])).tolist()
        return {framing: ids[framings == framing] for framing in present}


def _stored_bytes(db: sqlite3.Connection, number: int) -> bytes | None:
    try:
        row = db.execute("SELECT codes FROM segments WHERE number = ?", (number,)).fetchone()
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return None
        raise
    return row[0] if row and isinstance(row[0], bytes) and len(row[0]) == _SEGMENT_BYTES else None


def _seal(db: sqlite3.Connection, number: int, data: bytes) -> None:
    """A segment that lacks a record's code gets no checksum, so that every search says so."""
    present = np.flatnonzero(np.frombuffer(data, CODE)["layout"])
    if (present + number * CODES_PER_SEGMENT).tolist() == record_ids(db, number):
        db.execute("REPLACE INTO checksums VALUES (?, ?)", (number, zlib.crc32(data)))
    else:
        db.execute("DELETE FROM checksums WHERE segment = ?", (number,))
