import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

import thenar
from conftest import OTHER_HAND, PALM, SAME_HAND, STRANGER, made_up
from thenar.gallery.codes import CODE, encode


@pytest.fixture
def gallery(tmp_path):
    with thenar.Gallery(tmp_path / "case.db") as opened:
        yield opened


@pytest.fixture
def small(gallery):
    for path, person in ((PALM, "ann"), (SAME_HAND, "ann"), (OTHER_HAND, "ann"), (STRANGER, "bo")):
        gallery.add(path, person=person)
    return gallery


def test_a_search_gives_the_scores_of_match(small, template):
    for hands in ("same", "opposite"):
        found = small.search(template, hands=hands)
        assert [c.source for c in found[:2]] == [str(PALM), str(SAME_HAND)]
        for candidate in found:
            result = thenar.match(template, candidate.source, hands=hands)
            assert candidate.score == pytest.approx(result.score, abs=1e-5)
            assert candidate.expected_false_candidates == pytest.approx(
                4 * result.false_match_rate.value, rel=1e-3
            )
    assert (len(small), found[0].box, found[0].side) == (4, template.box, "right")


def test_grouping_and_filters(small, template):
    def sources(**options):
        return [candidate.source for candidate in small.search(template, **options)]

    assert sources(by_person=True) == [str(PALM), str(STRANGER)]
    assert sources(people=["bo"]) == sources(source=STRANGER) == [str(STRANGER)]
    assert sources(side="left") == [str(OTHER_HAND)]
    assert sources(source=PALM.parent, k=1) == [str(PALM)]
    assert sources(people=["x' OR 1 --"]) == sources(source=str(PALM)[:-1]) == []


def test_the_shortlist_keeps_the_right_hand(gallery, monkeypatch):
    monkeypatch.setattr("thenar.gallery.shortlist.CLOSER_LOOKS", 600)
    gallery.add_many((made_up(n, hidden={0} if n == 8 else ()), str(n), None) for n in range(2000))
    for seed, options in ((7, {"slide": 1}), (8, {}), (1999, {"hidden": {0}})):
        assert gallery.search(made_up(seed, **options), k=1)[0].person == str(seed)
    assert CODE.itemsize == 512


def test_one_persons_many_photos_do_not_crowd_out_the_rest(gallery):
    gallery.add_many((made_up(max(n - 500, 0)), str(max(n - 500, 0)), None) for n in range(700))
    assert len({c.person for c in gallery.search(made_up(0), by_person=True)}) == 30


def test_a_reader_sees_each_finished_write_and_no_unfinished_one(small, template):
    with thenar.Gallery(small.database.path) as reader:
        assert len(reader.search(template)) == 4
        with small.database.writing():
            small.add(template, "cy")
            assert len(reader.search(template)) == 4
        assert len(reader.search(template)) == 5
        small.erase("bo")
        with ThreadPoolExecutor(4) as pool:
            assert {*pool.map(lambda _: len(reader.search(template)), range(8))} == {4}


def test_erasing_leaves_no_byte(gallery, tmp_path):
    rng, secret = np.random.default_rng(0), [made_up(n) for n in range(5000, 5030)]
    for n in range(600):
        gallery.add(made_up(n), f"{rng.choice([*'AYZ'])}{rng.random()}" * 4, f"/{rng.random()}")
        if n % 20 == 0:
            gallery.add(secret[n // 20], "Zebedee Quux", f"/people/Zebedee Quux/{n}.jpg")
    gallery.add(secret[0])
    pieces = [
        b"Zebedee",
        *(code.tobytes()[n : n + 16] for code in encode(secret) for n in (0, 300)),
    ]
    pieces += [t.to_bytes()[n : n + 16] for t in secret for n in range(800, 7300, 500)]

    def left():
        held = b"".join(path.read_bytes() for path in tmp_path.iterdir())
        return sum(piece in held for piece in pieces)

    with thenar.Gallery(gallery.database.path) as reader:
        assert reader.search(secret[1])[0].person == "Zebedee Quux" and left() > 400
        assert gallery.erase(person="Zebedee  Quux") == 31
        assert (left(), len(gallery)) == (0, 600)
        assert reader.search(secret[1])[0].score < 0.2 < reader.search(made_up(9))[0].score
        assert all(path.stat().st_mode & 0o077 == 0 for path in tmp_path.iterdir())


def test_erasing_one_of_a_videos_hands_reads_each_of_them_once(gallery):
    gallery.add_many((made_up(n), "ann" if n % 2 else "bo", None) for n in range(400))
    steps = []
    with gallery.database.reading() as db:
        db.set_progress_handler(lambda: steps.append(None), 1000)
    assert gallery.erase("ann") == 200
    # Comparing every pair would take SQLite a million steps.
    assert len(steps) < 200


def test_an_erase_that_a_reader_blocks_says_so(tmp_path, template, monkeypatch):
    monkeypatch.setattr("thenar.gallery.database._PATIENCE_SECONDS", 0.05)
    with thenar.Gallery(tmp_path / "g.db") as ours, thenar.Gallery(tmp_path / "g.db") as theirs:
        ours.add(template, "Zebedee")
        with theirs.database.reading(), pytest.raises(thenar.GalleryError, match="erase again"):
            ours.erase("Zebedee") if len(theirs) else None
        assert ours.erase("Zebedee") == 0
        assert not any(b"Zebedee" in path.read_bytes() for path in tmp_path.iterdir())


def test_another_models_templates_are_refused_whole(small, template):
    with pytest.raises(thenar.ModelMismatchError, match="thenar index"):
        small.add_many([(template, "cy", None), (made_up(0), "cy", None)])
    with pytest.raises(thenar.ModelMismatchError, match="re-index"):
        small.search(made_up(0))
    assert len(small) == 4


def test_the_codes_can_be_rebuilt(small, template):
    with small.database.writing() as db:
        db.execute("UPDATE segments SET codes = x'00'")
    with pytest.raises(thenar.GalleryError, match="rebuild"):
        small.search(template)
    small.rebuild()
    assert len(small.search(template)) == 4


def test_other_files_are_refused_untouched(gallery, tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE theirs (x)")
    (tmp_path / "photo.jpg").write_bytes(PALM.read_bytes())
    for name in ("other.db", "photo.jpg"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(thenar.GalleryError, match=name):
            thenar.Gallery(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    with gallery.database.writing() as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(thenar.GalleryError, match="upgrade"):
        thenar.Gallery(gallery.database.path)


def test_the_commands(small, run, tmp_path):
    where = "--gallery", small.database.path
    found = json.loads(run("search", PALM, *where, "--by-person", "--json")[1])
    assert ([c["person"] for c in found["candidates"]], found["searched"]) == (["ann", "bo"], 4)
    assert run("erase", *where, "--person", "ann")[1] == "Erased 3 templates; 1 are left.\n"
    assert run("erase", *where, "--source", STRANGER.parent)[0] == len(small) == 0
    assert run("search", PALM, *where)[0] == 0
    assert "no gallery" in run("search", PALM, "--gallery", tmp_path / "typo.db")[2]
    assert not (tmp_path / "typo.db").exists()
