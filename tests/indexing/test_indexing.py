import csv
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from PIL import Image

import thenar
from conftest import BACK, PALM, SAME_HAND, STRANGER, side_by_side, write_video
from resuming import contents
from thenar.indexing import reader

# Stand-ins for a decoder that crashes or hangs, inside a real reader's process.
FAULTY = """
import os, sys, time
sys.path[:] = sys.argv[1:]
import thenar.backends.cpu as cpu, thenar.indexing.reading as reading
def load(path, span, real=cpu.load):
    if path.endswith("crash.jpg"): os.kill(os.getpid(), 11)
    if path.endswith("hang.jpg"): time.sleep(600)
    return real(path, span)
cpu.load = load
reading.serve()
"""


@pytest.fixture
def disk(tmp_path):
    (root := tmp_path / "disk" / "=ann").mkdir(parents=True)
    for name, source in {"a.jpg": PALM, "copy\n\udcff.dat": PALM, "back.jpg": BACK}.items():
        shutil.copy(source, root / name)
    side_by_side(SAME_HAND, STRANGER).save(root / "two.png")
    write_video(tmp_path / "v.mkv", [Image.open(SAME_HAND)] * 4).rename(root / "\udcfe:%d.mkv")
    (root / "cut.jpg").write_bytes(PALM.read_bytes()[:3000])
    (root / "empty.JPG").touch()
    (root / "notes.txt").write_text("nothing")
    (root / "loop").symlink_to("..")
    (root / "outside.jpg").symlink_to(STRANGER)
    os.mkfifo(root / "pipe.jpg")
    return root.parent


@pytest.fixture(scope="module")
def many(people, tmp_path_factory):
    """Each photo several times over, with other trailing bytes."""
    folder = tmp_path_factory.mktemp("many")
    for n, path in enumerate(sorted(people.glob("*/*")) * 25):
        (folder / f"{n:03}.jpg").write_bytes(path.read_bytes() + bytes(n % 500))
    with thenar.Gallery(whole := folder.with_suffix(".db")) as gallery:
        thenar.index(folder, gallery)
    return folder, contents(whole)


def command(folder, gallery, *options):
    return [sys.executable, "-m", "thenar", "index", folder, "--gallery", gallery, *options]


def test_every_file_gets_one_outcome(disk, run, tmp_path):
    before = {path: path.lstat().st_mtime_ns for path in (disk / "=ann").iterdir()}
    options = "--gallery", disk / "case.db", "--people", "folders", "--json"
    totals = json.loads(run("index", disk, *options, "--ledger", tmp_path / "l.csv")[1])
    assert totals["outcomes"] == {"hands": 4, "no hand": 1, "unsupported": 4, "corrupt": 2}
    assert (totals["files"], totals["templates"]) == (len(before), 5)
    assert before == {path: path.lstat().st_mtime_ns for path in (disk / "=ann").iterdir()}
    with open(tmp_path / "l.csv", encoding="utf-8-sig", newline="") as file:
        assert [row["person"] for row in csv.DictReader(file)] == ["'=ann"] * len(before)
    again = json.loads(run("index", disk, *options, "--ledger", tmp_path / "l.jsonl")[1])
    assert again == totals | {"unchanged": 6}
    lines = (tmp_path / "l.jsonl").read_text().splitlines()
    assert {json.loads(line)["path"] for line in lines} == {*map(str, before)}
    with thenar.Gallery(disk / "case.db") as gallery:
        found = gallery.search(PALM)
        assert found[0].copies == (str(disk / "=ann" / "copy\n\udcff.dat"),)
        named = {c.source[-3:]: (c.person, c.timestamp is None) for c in found}
        assert named == {"jpg": ("=ann", True), "mkv": ("=ann", False), "png": (None, True)}
        assert (gallery.erase("=ann"), list(gallery.ledger())) == (5, [])
    assert b"=ann" not in (disk / "case.db").read_bytes()


def test_names_can_be_given_later_and_a_changed_file_loses_nothing(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    shutil.copy(PALM, folder / "a.jpg")
    (tmp_path / "names.csv").write_text("file,person\ndisk/a.jpg,ann\n")
    with thenar.Gallery(tmp_path / "g.db") as gallery:
        thenar.index(folder, gallery)
        thenar.index(folder, gallery, people=tmp_path / "names.csv")
        shutil.copy(STRANGER, folder / "a.jpg")
        thenar.index(folder, gallery)
        assert [candidate.person for candidate in gallery.search(PALM)] == ["ann", None]


def test_a_stand_in_decoder_that_crashes_or_hangs_costs_one_file(people, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_PROGRAM", FAULTY)
    folder = shutil.copytree(people / "person 0", tmp_path / "disk")
    shutil.copy(PALM, folder / "1 crash.jpg")
    shutil.copy(STRANGER, folder / "hang.jpg")
    with thenar.Gallery(tmp_path / "g.db") as gallery:
        assert thenar.index(folder, gallery, patience=2).outcomes["hands"] == 4
        details = [entry.detail for entry in gallery.ledger() if entry.outcome == "corrupt"]
    assert details == ["the decoder crashed", "the decoder hung"]


def test_a_killed_run_resumes_to_the_same_gallery(many, tmp_path):
    """benchmarks/resuming.py does this at twenty random moments."""
    folder, expected = many
    for seconds in (0.6, 1.5, 2.5):
        with subprocess.Popen(command(folder, tmp_path / "g.db")) as process:
            time.sleep(seconds)
            process.kill()
    subprocess.run(command(folder, tmp_path / "g.db"), check=True)
    assert contents(tmp_path / "g.db") == expected


def test_a_run_that_may_write_no_more_says_so_and_resumes(many, tmp_path):
    folder, expected = many
    done = subprocess.run(
        command(folder, tmp_path / "g.db"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3_000_000,) * 2),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "cannot use the gallery" in done.stderr
    assert "Traceback" not in done.stderr
    subprocess.run(command(folder, tmp_path / "g.db"), check=True)
    assert contents(tmp_path / "g.db") == expected


def test_a_real_ray_cluster_that_loses_a_worker_gives_the_same_gallery(many, tmp_path):
    pytest.importorskip("ray")
    folder, expected = many
    with psutil.Popen(command(folder, tmp_path / "g.db", "--ray", "local")) as process:
        victim = None
        while victim is None and process.poll() is None:
            time.sleep(0.05)
            with suppress(psutil.Error):
                readers = [p for p in process.children(True) if reader._PROGRAM in p.cmdline()]
                victim = readers[0].parent() if readers else None
        sockets = [
            s for p in process.children(True) for s in psutil.net_connections() if s.pid == p.pid
        ]
        victim.send_signal(signal.SIGKILL)
    assert process.wait() == 0
    assert contents(tmp_path / "g.db") == expected
    assert not (tmp_path / "g.db-shards").exists()
    assert {s.laddr.ip.removeprefix("::ffff:") for s in sockets} <= {"127.0.0.1", "::1"}
