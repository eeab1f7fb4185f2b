import csv
import json
import os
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
from conftest import PALM, SAME_HAND, STRANGER, posix_only, side_by_side, write_video
from resuming import contents
from thenar.indexing import outcomes, ray_cluster, supervisor

# Stand-ins for a decoder that crashes or hangs, inside a real reader's process.
FAULTY = """
import errno, os, time
import thenar.media.sources as sources
from thenar.indexing.reader import serve
def failing(path, *arguments):
    if path.endswith("crash.jpg"): os.abort()
    if path.endswith("hang.jpg"): time.sleep(600)
    if path.endswith("drops.jpg"): raise OSError(errno.EIO, "Input/output error")
    return open(path, *arguments)
sources.open = failing
"""


@pytest.fixture
def faulty_readers(tmp_path, monkeypatch):
    (tmp_path / "faulty.py").write_text(FAULTY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(supervisor, "_MODULE", "faulty")


@pytest.fixture
def disk(tmp_path):
    (root := tmp_path / "disk" / "=ann").mkdir(parents=True)
    for name, source in {"a.jpg": PALM, "copy\n\udcff.dat": PALM}.items():
        shutil.copy(source, root / name)
    Image.new("RGB", (64, 64)).save(root / "plain.png")
    side_by_side(SAME_HAND, STRANGER).save(root / "two.png")
    write_video(tmp_path / "v.mkv", [Image.open(SAME_HAND)] * 4).rename(root / "\udcfe:%d.mkv")
    (root / "cut.jpg").write_bytes(PALM.read_bytes()[:100])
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
    for n, path in enumerate(sorted(people.glob("*/*")) * 13):
        (folder / f"{n:03}.jpg").write_bytes(path.read_bytes() + bytes(n % 500))
    with thenar.Gallery(whole := folder.with_suffix(".db")) as gallery:
        thenar.index(folder, gallery)
    return folder, contents(whole)


def command(folder, gallery, *options):
    return [sys.executable, "-m", "thenar", "index", folder, "--gallery", gallery, *options]


@posix_only
def test_every_file_gets_one_outcome(disk, run, tmp_path):
    before = {path: path.lstat().st_mtime_ns for path in (disk / "=ann").iterdir()}
    options = "--gallery", disk / "case.db", "--people", "folders", "--json"
    totals = json.loads(run("index", disk, *options, "--ledger", tmp_path / "l.csv")[1])
    counts = {outcome: count for outcome, count in totals["outcomes"].items() if count}
    assert counts == {"hands": 4, "no hand": 1, "unsupported": 4, "corrupt": 2}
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


def test_a_hand_that_cannot_be_used_is_not_called_no_hand():
    fist = thenar.UnusableHand((1, 2, 3, 4), "it shows a fist")
    outcome = thenar.Outcome("a.jpg", [], thenar.NoHandError("a fist"), [fist], pictures=1)
    entry = outcomes.embedded(thenar.Entry("a.jpg"), outcome)
    assert (entry.outcome, entry.unusable) == ("unusable hand", (fist,))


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


def test_a_stand_in_decoder_that_crashes_or_hangs_costs_one_file(people, tmp_path, faulty_readers):
    folder = shutil.copytree(people / "person 0", tmp_path / "disk")
    shutil.copy(PALM, folder / "1 crash.jpg")
    shutil.copy(STRANGER, folder / "hang.jpg")
    with thenar.Gallery(tmp_path / "g.db") as gallery:
        assert thenar.index(folder, gallery, patience=2).outcomes["hands"] == 4
        details = [entry.detail for entry in gallery.ledger() if entry.outcome == "retry"]
    assert details == ["the decoder crashed", "the decoder hung"]


def test_a_passing_failure_fails_the_run_and_is_tried_again(tmp_path, run, faulty_readers):
    (folder := tmp_path / "disk").mkdir()
    shutil.copy(PALM, folder / "drops.jpg")
    status, _, errors = run("index", folder, "--gallery", tmp_path / "g.db")
    assert status == 1 and "run this again" in errors
    (tmp_path / "faulty.py").write_text("from thenar.indexing.reader import serve")
    assert run("index", folder, "--gallery", tmp_path / "g.db")[0] == 0
    with thenar.Gallery(tmp_path / "g.db") as gallery:
        assert ([entry.outcome for entry in gallery.ledger()], len(gallery)) == (["hands"], 1)


@posix_only
def test_patience_reaches_the_actor_of_a_stand_in_for_ray(
    tmp_path, run, faulty_readers, monkeypatch
):
    def in_this_process(tasks, settings, address, actors, patience):
        given.append(patience)
        ray_cluster.Actor(settings, patience)({"item": tasks})
        return tasks

    given = []
    monkeypatch.setattr(ray_cluster, "_finished", in_this_process)
    options = "--gallery", tmp_path / "g.db", "--ray", "local", "--patience", "1.5"
    assert run("index", shutil.copy(PALM, tmp_path / "hang.jpg"), *options)[0] == 1
    with thenar.Gallery(tmp_path / "g.db") as gallery:
        assert ([e.detail for e in gallery.ledger()], given) == (["the decoder hung"], [1.5])


def test_a_killed_run_resumes_to_the_same_gallery(many, tmp_path):
    """benchmarks/resuming.py does this at twenty random moments."""
    folder, expected = many
    for seconds in (0.6, 1.5, 2.5):
        with subprocess.Popen(command(folder, tmp_path / "g.db")) as process:
            time.sleep(seconds)
            process.kill()
    subprocess.run(command(folder, tmp_path / "g.db"), check=True)
    assert contents(tmp_path / "g.db") == expected


@posix_only
def test_a_run_that_may_write_no_more_says_so_and_resumes(many, tmp_path):
    import resource

    folder, expected = many
    done = subprocess.run(
        command(folder, tmp_path / "g.db"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000,) * 2),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "cannot use the gallery" in done.stderr
    assert "Traceback" not in done.stderr
    subprocess.run(command(folder, tmp_path / "g.db"), check=True)
    assert contents(tmp_path / "g.db") == expected


@posix_only
def test_a_real_ray_cluster_that_loses_a_worker_gives_the_same_gallery(many, tmp_path):
    pytest.importorskip("ray")
    folder, expected = many
    with psutil.Popen(command(folder, tmp_path / "g.db", "--ray", "local")) as process:
        victim = None
        while victim is None and process.poll() is None:
            time.sleep(0.05)
            with suppress(psutil.Error):
                readers = [
                    p for p in process.children(True) if supervisor._MODULE in str(p.cmdline())
                ]
                victim = readers[0].parent() if readers else None
        sockets = [
            s for p in process.children(True) for s in psutil.net_connections() if s.pid == p.pid
        ]
        victim.send_signal(signal.SIGKILL)
    assert process.wait() == 0
    assert contents(tmp_path / "g.db") == expected
    assert not (tmp_path / "g.db-shards").exists()
    assert {s.laddr.ip.removeprefix("::ffff:") for s in sockets} <= {"127.0.0.1", "::1"}
