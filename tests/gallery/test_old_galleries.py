import sqlite3
from contextlib import closing

import pytest

import thenar
from conftest import PALM, posix_only
from old_galleries import WRITTEN_IN
from old_galleries import killed_case as killed_case
from old_galleries import old_case as old_case

HANDS = [
    ("ann", "photos/ann/a.jpg", 1),
    ("ann", "photos/ann/left.jpg", 0),
    ("bo", "photos/bo/b.jpg", 0),
    ("cy", "added.jpg", 0),
]


def described(gallery):
    return [
        (hand.person, hand.source.removeprefix(f"{WRITTEN_IN}/"), len(hand.copies))
        for hand in gallery.hands()
    ]


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_a_gallery_that_a_kill_left_with_its_log_opens_whole(killed_case):
    with thenar.Gallery(killed_case / "case.db", create=False) as gallery:
        assert described(gallery) == HANDS
        assert [found.person for found in gallery.search(PALM, k=2)] == ["ann", "cy"]
        assert [entry.hands for entry in gallery.ledger()] == [1, 1, 1, 1, 0, 0]
        assert gallery.check().problems == ()
        assert set(files_in(killed_case)) == {"case.db", "added.jpg"}
        assert gallery.erase("ann") == 2
    assert b"/ann/" not in (killed_case / "case.db").read_bytes()


@posix_only
@pytest.mark.parametrize("with_log", [True, False])
def test_a_read_only_one_is_searched_and_left_as_it_is(killed_case, tmp_path, with_log):
    if not with_log:
        with closing(sqlite3.connect(killed_case / "case.db")) as db:
            db.execute("PRAGMA wal_checkpoint")
    for path in killed_case.glob("case.db*"):
        path.chmod(0o400)
    before = files_in(killed_case)
    with thenar.Gallery(killed_case / "case.db") as gallery:
        assert described(gallery) == HANDS
        assert gallery.search(PALM, people=["cy"])[0].person == "cy"
        assert gallery.check().problems == ()
        gallery.backup(tmp_path / "backup.db")
    assert files_in(killed_case) == before
    with thenar.Gallery(tmp_path / "backup.db") as gallery:
        assert described(gallery) == HANDS


def test_one_that_an_earlier_release_has_open_is_refused(killed_case, monkeypatch):
    monkeypatch.setattr("thenar.gallery.database._BUSY_SECONDS", 0.05)
    with closing(sqlite3.connect(killed_case / "case.db")) as earlier:
        earlier.execute("SELECT * FROM hands").fetchall()
        with pytest.raises(thenar.GalleryError, match="close the other programs"):
            thenar.Gallery(killed_case / "case.db")


def test_indexing_resumes_where_the_earlier_release_stopped(old_case):
    with thenar.Gallery(old_case / "case.db") as gallery:
        assert thenar.index(old_case / "photos", gallery, people="folders").unchanged == 4
        assert [hand.person for hand in gallery.hands()][:4] == ["ann", "ann", "bo", "cy"]
