"""Ways in which a gallery once lost data, skipped evidence or undid an erase."""

import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import numpy as np
import pytest

import thenar
from conftest import OTHER_HAND, PALM, SAME_HAND, STRANGER, made_up, posix_only, side_by_side
from old_galleries import killed_case as killed_case
from old_galleries import old_case as old_case


@pytest.fixture
def path(tmp_path):
    return tmp_path / "case.db"


@pytest.fixture
def gallery(path):
    with thenar.Gallery(path) as opened:
        yield opened


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    shutil.copy(PALM, folder / "a.jpg")
    return folder


def elsewhere(*arguments):
    command = [sys.executable, "-m", "thenar", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def count(path):
    with thenar.Gallery(path, create=False) as gallery:
        return len(gallery)


def people(gallery, probe):
    return sorted(str(candidate.person) for candidate in gallery.search(probe))


def in_a_fork(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(20)
    child.kill()
    return child.exitcode


def overwrite(path, piece, new):
    content = path.read_bytes()
    assert content.count(piece) == 1
    path.write_bytes(content.replace(piece, new))


def test_reading_the_file_beside_an_open_gallery_undoes_no_erase(path):
    with thenar.Gallery(path) as gallery:
        gallery.add(made_up(0), "ann")
        path.read_bytes()
        elsewhere("erase", "--gallery", path, "--person", "nobody")
        for n in range(20):
            gallery.add(made_up(n + 1), "bo")
        assert "1 templates; 20 are" in elsewhere("erase", "--gallery", path, "--person", "ann")
    with thenar.Gallery(path) as gallery:
        assert people(gallery, made_up(0)) == ["bo"] * 20


def test_a_copy_of_an_idle_gallery_is_whole(gallery, path, tmp_path, run):
    for n in range(21):
        gallery.add(made_up(n), "ann")
    assert count(shutil.copy(path, tmp_path / "copy.db")) == 21
    assert run("backup", "--gallery", path, "--out", tmp_path / "backup.db")[0] == 0
    assert count(tmp_path / "backup.db") == 21
    assert "exists" in run("backup", "--gallery", path, "--out", tmp_path / "copy.db")[2]


@posix_only
def test_a_forked_childs_adds_outlive_the_parents_gallery(path):
    closed = multiprocessing.get_context("fork").Event()
    opened = multiprocessing.get_context("fork").Event()

    def add():
        own = thenar.Gallery(path)
        own.add(made_up(1), "bo")
        opened.set()
        closed.wait(20)
        own.add(made_up(2), "cy")

    with thenar.Gallery(path) as gallery:
        gallery.add(made_up(0), "ann")
        child = multiprocessing.get_context("fork").Process(target=add)
        child.start()
        opened.wait(20)
    closed.set()
    child.join(20)
    assert count(path) == 3


@posix_only
def test_a_forked_child_searches_with_its_parents_gallery(gallery):
    gallery.add_many((made_up(n), str(n), None) for n in range(700))
    assert gallery.search(made_up(7))[0].person == "7"
    assert in_a_fork(lambda: sys.exit(gallery.search(made_up(8))[0].person != "8")) == 0


@posix_only
def test_a_read_only_gallery_is_searched_and_left_as_it_is(path):
    with thenar.Gallery(path) as gallery:
        gallery.add(made_up(0), "ann")
    path.chmod(0o400)
    with thenar.Gallery(path) as gallery:
        assert people(gallery, made_up(0)) == ["ann"]
        assert list(path.parent.iterdir()) == [path]
        with pytest.raises(thenar.GalleryError, match="read-only"):
            gallery.erase("ann")
        path.chmod(0o600)
        assert gallery.erase("ann") == 1


def test_an_open_gallery_follows_its_path(gallery, path):
    gallery.add(made_up(0), "ann")
    assert people(gallery, made_up(0)) == ["ann"]
    for file in path.parent.iterdir():
        file.unlink()
    with pytest.raises(thenar.GalleryError, match="no gallery"):
        gallery.search(made_up(0))
    with thenar.Gallery(path) as again:
        again.add(made_up(1), "bo")
    assert people(gallery, made_up(1)) == ["bo"]


@posix_only
def test_ctrl_c_while_waiting_for_a_writer_loses_no_later_add(path):
    with (
        thenar.Gallery(path) as gallery,
        closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False)) as writer,
    ):

        def interrupt():
            os.kill(os.getpid(), signal.SIGINT)
            writer.execute("COMMIT")

        hand, timer = made_up(0), threading.Timer(0.5, interrupt)
        writer.execute("BEGIN IMMEDIATE")
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            gallery.add(hand, "ann")
            timer.join()
        timer.join()
        for n in range(5):
            gallery.add(made_up(n + 1), "bo")
    with thenar.Gallery(path) as gallery:
        assert people(gallery, hand).count("bo") == 5


@pytest.mark.parametrize("outcome", ["corrupt", "no hand", "unsupported"])
def test_a_file_that_an_earlier_release_could_not_use_is_read_again(old_case, outcome):
    with closing(sqlite3.connect(old_case / "case.db")) as db, db:
        db.execute("UPDATE files SET outcome = ?, hands = 0 WHERE person = 'ann'", (outcome,))
        db.execute("DELETE FROM hands WHERE person = 'ann'")
    with thenar.Gallery(old_case / "case.db") as gallery:
        thenar.index(old_case / "photos" / "ann", gallery)
        assert len(gallery.search(PALM, source=old_case / "photos" / "ann")) == 2


def test_a_search_that_covers_no_hand_names_the_cause(gallery, tmp_path):
    with pytest.raises(thenar.NotComparableError, match="empty"):
        gallery.search(made_up(0))
    gallery.add(made_up(0), "ann", "/case/a.jpg")
    causes = {"typo": {"source": "/typo"}, "'bo'": {"people": ["bo"]}, "left": {"side": "left"}}
    for cause, options in causes.items():
        with pytest.raises(thenar.NotComparableError, match=cause):
            gallery.search(made_up(0), **options)
    with pytest.raises(thenar.NotComparableError, match="cropped palms"):
        gallery.search(made_up(0, kind="palm"))


def test_a_zeroed_sector_of_codes_hides_no_match(path, run):
    with thenar.Gallery(path) as gallery:
        gallery.add_many((made_up(n), str(n), None) for n in range(10))
    with closing(sqlite3.connect(path)) as db:
        (codes,) = db.execute("SELECT codes FROM segments").fetchone()
    overwrite(path, codes[4 * 512 : 5 * 512], bytes(512))
    with thenar.Gallery(path) as gallery:
        found = gallery.search(made_up(3))
        assert found[0].person == "3" and "thenar check" in found.warnings[0]
        assert run("check", "--gallery", path)[0] == 1
        assert run("check", "--gallery", path, "--repair")[0] == 0
        assert gallery.search(made_up(3)).warnings == () and gallery.check().problems == ()


@pytest.mark.parametrize("photo_is_there", [True, False])
def test_a_flipped_bit_costs_one_record_and_is_mended(path, disk, template, photo_is_there):
    with thenar.Gallery(path) as gallery:
        gallery.add(STRANGER, "bo")
        gallery.add(disk / "a.jpg", "ann")
    piece = template.to_bytes()[1500:1532]
    overwrite(path, piece, bytes([piece[0] ^ 1]) + piece[1:])
    with thenar.Gallery(path) as gallery:
        found = gallery.search(template)
        assert [candidate.person for candidate in found] == ["bo"] and found.searched == 1
        assert "a.jpg" in found.warnings[0]
        gallery.add(OTHER_HAND, "cy")
        gallery.rebuild()
        assert "a.jpg" in gallery.search(template).warnings[-1]
        assert {problem.hand for problem in gallery.check().problems} - {None} == {2}
        if not photo_is_there:
            (disk / "a.jpg").unlink()
        assert gallery.check(repair=True).ok and gallery.check().problems == ()
        assert people(gallery, template) == ["ann", "bo", "cy"][not photo_is_there :]


def test_erasing_takes_a_copy_made_at_another_precision(gallery, disk):
    thenar.index(disk, gallery)
    gallery.add(thenar.Recognizer(precision="fp32").embed(PALM), "ann")
    gallery.erase("ann")
    assert len(gallery) == 0


def test_a_relative_source_is_erased_under_any_spelling(gallery, disk, monkeypatch):
    monkeypatch.chdir(disk)
    gallery.add(made_up(0), "ann", "./a.jpg")
    gallery.add(made_up(1), "bo", "exhibit 7")
    monkeypatch.chdir(disk.parent)
    assert gallery.erase(source=disk / "a.jpg") == 1
    assert gallery.search(made_up(1))[0].source == "exhibit 7"
    assert gallery.erase(source="exhibit 7") == 1


def test_erasing_leaves_no_entry_and_indexing_brings_the_hand_back(gallery, path, disk, template):
    shutil.copy(PALM, disk / "copy.jpg")
    thenar.index(disk, gallery)
    gallery.add(disk / "a.jpg", "ann")
    gallery.erase("ann")
    assert list(gallery.ledger()) == []
    assert template.source_sha256.encode() not in path.read_bytes()
    thenar.index(disk, gallery)
    assert len(gallery) == 1


def test_erasing_one_of_a_photos_hands_keeps_the_other(gallery, tmp_path):
    (folder := tmp_path / "group").mkdir()
    side_by_side(SAME_HAND, STRANGER).save(folder / "two.png")
    thenar.index(folder, gallery)
    gallery.add(thenar.embed(folder / "two.png", hand=0), "ann")
    gallery.erase("ann")
    assert [candidate.source for candidate in gallery.search(STRANGER)] == [str(folder / "two.png")]
    thenar.index(folder, gallery)
    assert len(gallery) == 2


def test_a_file_is_relabelled_though_its_new_owner_has_a_copy(gallery, disk, template):
    shutil.copy(PALM, disk / "b.jpg")
    for first in ("ann", "bob"):
        (disk.parent / "names.csv").write_text(f"file,person\ndisk/a.jpg,{first}\ndisk/b.jpg,bob\n")
        thenar.index(disk, gallery, people=disk.parent / "names.csv")
    assert people(gallery, template) == ["bob"]
    assert gallery.erase("ann") == 0 and len(gallery) == 1


def test_erasing_never_takes_another_persons_enrolment(gallery, template):
    for person in ("ann", "bob", "cy"):
        gallery.add(template, person, f"/{person}/a.jpg")
    assert gallery.erase(source="/ann/a.jpg") == gallery.erase("cy") == 1
    assert people(gallery, template) == ["bob"]


def test_adding_and_indexing_a_photo_store_its_hand_once(gallery, disk, template):
    gallery.add(disk / "a.jpg", "ann")
    thenar.index(disk, gallery)
    assert people(gallery, template) == ["ann"]


def test_results_follow_a_renamed_folder(gallery, disk, template):
    thenar.index(disk, gallery)
    renamed = disk.rename(disk.with_name("renamed"))
    thenar.index(renamed, gallery)
    (found,) = gallery.search(template)
    assert (found.source, found.copies) == (str(renamed / "a.jpg"), ())


def test_numpy_scalars_are_numbers(gallery):
    gallery.add_many((made_up(n), None, None) for n in range(3))
    assert len(gallery.search(made_up(0), np.int64(2), min_quality=np.float32(0))) == 2
