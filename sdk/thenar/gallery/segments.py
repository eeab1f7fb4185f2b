"""The search codes: a cache of the templates, stored in segments and held in memory by id."""

import sqlite3
from collections.abc import Sequence

import numpy as np

from thenar.errors import GalleryError
from thenar.gallery.codes import CODE, Codes, encode
from thenar.template.value import Template

_SEGMENT = 128
_BYTES = _SEGMENT * CODE.itemsize


def write_codes(db: sqlite3.Connection, ids: Sequence[int], codes: Codes) -> None:
    """A segment keeps its size, so SQLite overwrites it in place and leaves no old copy."""
    (revision,) = db.execute("SELECT coalesce(max(revision), 0) + 1 FROM revisions").fetchone()
    numbers, places = np.divmod(np.array(ids, np.int64), _SEGMENT)
    for number in np.unique(numbers).tolist():
        db.execute("INSERT OR IGNORE INTO segments VALUES (?, zeroblob(?))", (number, _BYTES))
        (stored,) = db.execute("SELECT codes FROM segments WHERE number = ?", (number,)).fetchone()
        segment = _parsed(stored).copy()
        segment[places[numbers == number]] = codes[numbers == number]
        db.execute("UPDATE segments SET codes = ? WHERE number = ?", (segment.tobytes(), number))
        db.execute("REPLACE INTO revisions VALUES (?, ?)", (number, revision))


def rebuild_codes(db: sqlite3.Connection) -> None:
    db.execute("UPDATE segments SET codes = zeroblob(?)", (_BYTES,))
    rows = db.execute("SELECT id, data FROM hands JOIN templates USING (id) ORDER BY id")
    while batch := rows.fetchmany(_SEGMENT):
        templates = [Template.from_bytes(data) for _, data in batch]
        write_codes(db, [number for number, _ in batch], encode(templates))


class LoadedCodes:
    def __init__(self) -> None:
        self._codes, self._revision = np.zeros(0, CODE), 0

    def current(self, db: sqlite3.Connection) -> Codes:
        """Reads only the segments that have changed since the last call."""
        (last,) = db.execute("SELECT coalesce(max(number), -1) FROM segments").fetchone()
        if (length := (last + 1) * _SEGMENT) > len(self._codes):
            # Pages of zeros cost nothing until they are written.
            self._codes, old = np.zeros(2 * length, CODE), self._codes
            self._codes[: len(old)].view(np.uint8)[:] = old.view(np.uint8)
        segments, newest = self._codes.view(np.uint8).reshape(-1, _BYTES), self._revision
        query = "SELECT number, revision, codes FROM revisions JOIN segments ON number = segment"
        for number, revision, data in db.execute(f"{query} WHERE revision > ?", (self._revision,)):
            segments[number], newest = _parsed(data).view(np.uint8), max(newest, revision)
        self._revision = newest
        return self._codes[:length]


def _parsed(data: bytes) -> Codes:
    if not isinstance(data, bytes) or len(data) != _BYTES:
        raise GalleryError("the gallery's search codes are damaged: call its `rebuild`")
    return np.frombuffer(data, CODE)
