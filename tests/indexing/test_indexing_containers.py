import gzip
import hashlib
import os
import re
import zipfile

import pytest
from PIL import Image

import thenar
from conftest import PALM, SAME_HAND, STRANGER
from made_files import marked_encrypted, noise, saved, tarred, zipped
from thenar.gallery import ledger
from thenar.indexing import members, running, supervisor
from thenar.indexing.messages import ReaderSettings

HAND = PALM.read_bytes()
BLANK = saved(noise(0), "PNG")
# A stand-in for a parser that crashes, inside a real unpacker's process.
FAULTY = """
import os
from thenar.indexing.unpacker import serve
from thenar.media.containers import pdf
pdf.members = lambda file, budget: os._exit(1)
"""


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    return folder


@pytest.fixture
def gallery(tmp_path):
    with thenar.Gallery(tmp_path / "g.db", recognizer=thenar.Recognizer(threads=1)) as gallery:
        yield gallery


def entries(gallery, disk):
    def name(entry):
        return os.path.relpath(entry.path, os.path.realpath(disk)).replace(os.sep, "/")

    return {name(entry): entry for entry in gallery.ledger()}


def results(gallery, disk):
    return {name: entry.outcome for name, entry in entries(gallery, disk).items()}


def test_nested_hands_are_found_pictured_and_erased(disk, gallery, picture, run, tmp_path):
    files = {
        "a.zip": zipped({"DCIM/a.jpg": HAND}),
        "b.docx": zipped({"word/document.xml": "<w/>", "word/media/image1.jpeg": HAND + b"b"}),
        "c.pdf": saved(picture, "PDF", quality=90),
        "d.tgz": tarred({"inner.zip": zipped({"d.jpg": HAND + b"d"})}, "gz"),
    }
    for name, content in files.items():
        (disk / name).write_bytes(content)
    totals = thenar.index(disk, gallery)
    hands = {name for name, result in results(gallery, disk).items() if result == "hands"}
    assert hands == {
        "a.zip/!/DCIM/a.jpg",
        "b.docx/!/word/media/image1.jpeg",
        "c.pdf/!/page 1 picture 1.jpg",
        "d.tgz/!/inner.zip/!/d.jpg",
    }
    assert (totals.files, totals.outcomes["container"]) == (10, 5)
    assert {path.name: path.read_bytes() for path in disk.iterdir()} == files
    assert sorted(os.listdir(tmp_path)) == ["disk", "g.db"]
    for name, content in {"d.tgz": files["d.tgz"], "a.zip/!/DCIM/a.jpg": HAND}.items():
        for kind in ("md5", "sha1", "sha256"):
            expected = hashlib.new(kind, content).hexdigest()
            assert getattr(entries(gallery, disk)[name], kind) == expected

    def pictures_in_report(name):
        assert (
            run("search", SAME_HAND, "--gallery", gallery.path, "--report", tmp_path / name)[0] == 0
        )
        return len(re.findall("data:image/", (tmp_path / name).read_text(encoding="utf-8")))

    with_evidence = pictures_in_report("with.html")
    disk.rename(tmp_path / "away")
    assert with_evidence >= pictures_in_report("without.html") + 4
    (tmp_path / "away").rename(disk)

    again = thenar.index(disk, gallery)
    assert (again.outcomes, again.unchanged) == (totals.outcomes, 10)
    assert gallery.erase(source=disk / "d.tgz") == 1
    assert not any(name.startswith("d.tgz") for name in entries(gallery, disk))


def test_the_ledger_and_the_summary_say_what_was_not_read(disk, gallery, run):
    pages = saved(noise(0), "GIF", save_all=True, append_images=[noise(1)])
    inside = {
        "secret.jpg": HAND,
        "cut.jpg": HAND[:-3000],
        "cut.gif": pages[:-500],
        "wiped.jpg": bytes(99),
        "old.rar": b"Rar!\x1a\x07\x01\0" + bytes(99),
        "cut.zip": zipped({"a.png": BLANK})[:-30],
    }
    (disk / "a.zip").write_bytes(marked_encrypted(zipped(inside)))
    status, _, summary = run("index", disk, "--gallery", gallery.path, "--threads", 1)
    assert status == 0 and "3 partly read, 2 unsupported, 1 corrupt" in summary
    found = {
        name.removeprefix("a.zip/!/"): (entry.outcome, entry.detail)
        for name, entry in entries(gallery, disk).items()
    }
    for name, (result, words) in {
        "a.zip": ("container", "6 members"),
        "secret.jpg": ("unsupported", "encrypted"),
        "cut.jpg": ("hands", "partly read: The file is cut off"),
        "cut.gif": ("partly read", "picture 1"),
        "wiped.jpg": ("corrupt", "does not begin as a photo"),
        "old.rar": ("unsupported", "RAR"),
        "cut.zip": ("partly read", "directory"),
        "cut.zip/!/a.png": ("no hand", "no hand was found"),
    }.items():
        assert found[name][0] == result and words in found[name][1]
    assert run("index", disk, "--gallery", gallery.path, "--threads", 1)[2] == summary


@pytest.mark.parametrize("pack", [zipped, lambda files: gzip.compress(tarred(files))])
def test_a_stopped_run_resumes_inside_the_archive(disk, gallery, monkeypatch, pack):
    photos = {f"{n:02}.png": BLANK + bytes(n) for n in range(40)}
    (disk / "a").write_bytes(pack({"inner": zipped(photos), "last.jpg": HAND}))
    recorded, record = [], ledger.record

    def record_until_stopped(editor, file, *rest):
        if file.path.endswith("20.png") and file.path not in recorded:
            recorded.append(file.path)
            raise KeyboardInterrupt
        recorded.append(file.path)
        return record(editor, file, *rest)

    monkeypatch.setattr(running, "_FILES_PER_COMMIT", 1)
    monkeypatch.setattr(ledger, "record", record_until_stopped)
    with pytest.raises(KeyboardInterrupt):
        thenar.index(disk, gallery)
    assert results(gallery, disk)["a"] == "retry" and not os.path.exists(f"{gallery.path}-members")
    told = []
    totals = thenar.index(disk, gallery, on_progress=lambda *counts: told.append(counts))
    assert (totals.files, totals.unchanged, told[-1]) == (43, 16, (43, 43))
    assert sum(path.endswith("00.png") for path in recorded) == 1
    assert len(results(gallery, disk)) == 43 and len(gallery) == 1


def test_a_copy_of_a_container_lists_its_members_under_its_person(disk, gallery):
    for person in ("ann", "bob"):
        (disk / person).mkdir()
        (disk / person / "a.zip").write_bytes(zipped({"a.jpg": STRANGER.read_bytes()}))
    (disk / "loose.zip").write_bytes(zipped({"folder/a.png": BLANK}, zipfile.ZIP_STORED))
    thenar.index(disk, gallery, people="folders")
    people = {name: entry.person for name, entry in entries(gallery, disk).items() if "!" in name}
    assert people == {
        "ann/a.zip/!/a.jpg": "ann",
        "bob/a.zip/!/a.jpg": "bob",
        "loose.zip/!/folder/a.png": None,
    }


def test_a_stand_in_parser_that_crashes_costs_one_container(disk, gallery, tmp_path, monkeypatch):
    (tmp_path / "faulty_unpacker.py").write_text(FAULTY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(members, "_MODULE", "faulty_unpacker")
    document = saved(Image.new("RGB", (8, 8)), "PDF")
    inner = zipped({"1.png": BLANK, "2.pdf": document, "3.png": BLANK})
    (disk / "a.zip").write_bytes(zipped({"0.png": BLANK, "b.zip": inner, "4.jpg": HAND}))
    totals = thenar.index(disk, gallery)
    counts = {result: count for result, count in totals.outcomes.items() if count}
    assert counts == {"hands": 1, "no hand": 3, "container": 2, "retry": 1}
    assert entries(gallery, disk)["a.zip/!/b.zip/!/2.pdf"].detail == "the unpacker crashed"
    monkeypatch.undo()
    again = thenar.index(disk, gallery)
    assert (again.files, again.unchanged, again.outcomes["retry"]) == (8, 4, 0)


def test_each_gpu_gets_a_reader_and_its_share_of_the_cores(monkeypatch):
    """With a stand-in for the count of GPUs."""
    monkeypatch.setattr(supervisor, "gpu_count", lambda: 4)
    readers = supervisor.reader_settings(ReaderSettings(backend="tensorrt"), 16)
    assert [(reader.device, reader.threads) for reader in readers] == [(n, 4) for n in range(4)]
    (reader,) = supervisor.reader_settings(ReaderSettings(backend="tensorrt", device=2), 16)
    assert (reader.device, reader.threads) == (2, 16)
