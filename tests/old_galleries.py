"""A gallery that 0.2.1 wrote, of drawn hands.

It indexed `photos` with `people="folders"` and closed. It then added `added.jpg` as "cy" and was
killed, so that hand is only in the `-wal` file.
"""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

_ARCHIVE = Path(__file__).parent / "stored" / "gallery_0.2.1_killed.zip"
WRITTEN_IN = "/tmp/case"


@pytest.fixture
def killed_case(tmp_path):
    """The files exactly as they were left."""
    shutil.unpack_archive(_ARCHIVE, tmp_path / "case")
    return tmp_path / "case"


@pytest.fixture
def old_case(killed_case):
    """The same, still in format 1, with its paths and times those of the unpacked photos."""

    def moved(path):
        return os.fsencode(killed_case / os.fsdecode(path).removeprefix(f"{WRITTEN_IN}/"))

    with closing(sqlite3.connect(killed_case / "case.db")) as db, db:
        db.create_function("moved", 1, moved)
        db.create_function("modified", 1, lambda path: os.stat(moved(path)).st_mtime_ns)
        db.execute("UPDATE hands SET source = moved(source)")
        db.execute("UPDATE files SET path = moved(path), modified = modified(path)")
    return killed_case
