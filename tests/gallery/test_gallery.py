import json
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import thenar
from conftest import OTHER_HAND, PALM, SAME_HAND, STRANGER, is_private, made_up
from searching import distractors
from thenar.gallery import templates
from thenar.gallery.codes import CODE, encode
from thenar.gallery.locks import file_lock
from thenar.template.detail import FineMaps
from thenar.template.packing import pack, with_origin, without, without_detail
from thenar.template.value import Maps, unpack, unpack_detail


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
    for nothing in ({"people": ["x' OR 1 --"]}, {"source": str(PALM)[:-1]}):
        with pytest.raises(thenar.NotComparableError):
            sources(**nothing)


def test_the_shortlist_keeps_the_right_hand(gallery, monkeypatch):
    monkeypatch.setattr("thenar.gallery.searching.CLOSELY_COMPARED", 600)
    gallery.add_many((made_up(n, hidden={0} if n == 8 else ()), str(n), None) for n in range(2000))
    for seed, options in ((7, {"slide": 1}), (8, {}), (1999, {"hidden": {0}})):
        assert gallery.search(made_up(seed, **options), k=1)[0].person == str(seed)
    assert CODE.itemsize == 512


@pytest.mark.parametrize("hands", ["same", "opposite"])
def test_the_shortlist_keeps_a_hand_that_shows_no_fingers(gallery, monkeypatch, template, hands):
    monkeypatch.setattr("thenar.gallery.searching.SHORTLIST", 4)
    monkeypatch.setattr("thenar.gallery.searching.CLOSELY_COMPARED", 16)
    stranger = thenar.embed(STRANGER)
    gallery.add_many((other, None, None) for other in distractors([stranger], 200))
    gallery.add(without(thenar.embed(SAME_HAND), ["little", "ring", "middle", "index"]), "ann")
    assert gallery.search(template, k=1, hands=hands)[0].person == "ann"


def test_fine_lines_alone_bring_a_hand_into_the_shortlist(gallery, monkeypatch, template):
    def with_coarse_noise(seed, hand):
        maps = tuple(Maps(*(array[0] for array in part)) for part in unpack([made_up(seed)]))
        fine = FineMaps(*(array[0] for array in unpack_detail([hand])))
        facts = ("kind", "side", "box", "blur", "keypoints", "source_sha256")
        return pack(maps, fine=fine, model_id="00" * 16, **{n: getattr(hand, n) for n in facts})

    monkeypatch.setattr("thenar.gallery.searching.SHORTLIST", 4)
    stranger = thenar.embed(STRANGER)
    gallery.add_many((with_coarse_noise(n, stranger), None, None) for n in range(100))
    gallery.add_many((made_up(n), None, None) for n in range(100, 200))
    gallery.add(with_coarse_noise(200, thenar.embed(SAME_HAND)), "ann")
    assert gallery.search(with_coarse_noise(201, template), k=1)[0].person == "ann"


def test_a_search_says_when_it_compared_only_coarse_creases(gallery, template):
    gallery.add(SAME_HAND)
    assert gallery.search(template).warnings == ()
    earlier = thenar.Calibration.load(Path(__file__).parents[1] / "stored" / "calibration1.json")
    found, matched = (
        gallery.search(template, calibration=earlier),
        thenar.match(template, SAME_HAND, calibration=earlier),
    )
    assert found[0].score == pytest.approx(matched.score, abs=1e-4)
    assert found.warnings == matched.notes
    gallery.add(without_detail(thenar.embed(STRANGER)))
    assert "thenar upgrade" in gallery.search(template).warnings[0]


def test_adding_a_videos_frame_reads_none_of_its_others(gallery, template, monkeypatch):
    frames = [(with_origin(template, timestamp=n / 5), "ann", "clip.mp4") for n in range(20)]
    ids, read, of_record = gallery.add_many(frames), [], templates.of_record
    monkeypatch.setattr(templates, "of_record", lambda db, n: read.append(n) or of_record(db, n))
    assert gallery.add(*frames[7]) == ids[7] and set(read) == {ids[7]}


def test_one_persons_many_photos_do_not_crowd_out_the_rest(gallery):
    gallery.add_many((made_up(max(n - 500, 0)), str(max(n - 500, 0)), None) for n in range(700))
    assert len({c.person for c in gallery.search(made_up(0), by_person=True)}) == 30


def test_a_reader_sees_each_finished_write_and_no_unfinished_one(small, template):
    with thenar.Gallery(small.path) as reader:
        assert len(reader.search(template)) == 4

        def slowly():
            yield template, "cy", None
            assert len(reader.search(template)) == len(small) == 4

        small.add_many(slowly())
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

    with thenar.Gallery(gallery.path) as reader:
        assert reader.search(secret[1])[0].person == "Zebedee Quux" and left() > 400
        assert gallery.erase(person="Zebedee  Quux") == 31
        assert (left(), len(gallery)) == (0, 600)
        assert reader.search(secret[1])[0].score < 0.2 < reader.search(made_up(9))[0].score
        assert all(is_private(path) for path in tmp_path.iterdir())


def test_records_are_listed_by_the_ids_that_add_gave(small, template):
    added = small.add(template, "cy", "exhibit 1")
    assert small.add(template, "cy", "exhibit 1") == added
    assert [hand.id for hand in small.hands()] == [1, 2, 3, 4, added]
    assert [hand.id for hand in small.hands(people=["ann"], after=1)] == [2, 3]
    small.erase("cy")
    assert small.add(template, "cy") > added


def test_photos_are_embedded_by_the_gallerys_recognizer(tmp_path):
    recognizer = thenar.Recognizer(precision="fp32")
    with thenar.Gallery(tmp_path / "g.db", recognizer=recognizer) as gallery:
        gallery.add(PALM)
        assert next(gallery.hands()).template == recognizer.embed(PALM)


@pytest.mark.skipif(sys.platform != "linux", reason="the lock is Linux's")
def test_closing_the_file_during_a_write_lets_no_one_else_in(gallery, monkeypatch):
    monkeypatch.setattr("thenar.gallery.locks.PATIENCE_SECONDS", 0)
    with gallery.database.writing():
        gallery.path.read_bytes()
        with pytest.raises(thenar.GalleryError, match="locked"):
            file_lock(gallery.path, write=False).__enter__()


@pytest.mark.parametrize("table", ["records", "templates", "people", "segments", "ledger_by_path"])
def test_a_zeroed_page_is_found_and_the_rest_is_saved(gallery, table):
    gallery.add_many((made_up(n), f"person {n}", None) for n in range(300))
    with gallery.database.reading() as db:
        (root,) = db.execute(
            "SELECT rootpage FROM sqlite_master WHERE name = ?", (table,)
        ).fetchone()
        (size,) = db.execute("PRAGMA page_size").fetchone()
    with open(gallery.path, "r+b") as file:
        file.seek((root - 1) * size)
        page = file.read(size)
        is_inner, rightmost_child = page[0] == 5, int.from_bytes(page[8:12], "big")
        file.seek(((rightmost_child if is_inner else root) - 1) * size)
        file.write(bytes(size))
    assert not gallery.check().ok
    assert gallery.check(repair=True).ok and gallery.check().problems == ()
    assert len(gallery) >= 290 and gallery.search(made_up(7))[0].person == "person 7"
    assert list(gallery.path.parent.iterdir()) == [gallery.path]


def test_another_models_templates_are_refused_whole(small, template):
    with pytest.raises(thenar.ModelMismatchError, match="thenar index"):
        small.add_many([(template, "cy", None), (made_up(0), "cy", None)])
    with pytest.raises(thenar.ModelMismatchError, match="re-index"):
        small.search(made_up(0))
    assert len(small) == 4


def test_the_codes_can_be_rebuilt(small, template):
    with small.database.writing() as db:
        db.execute("UPDATE segments SET codes = x'00'")
    assert "damaged" in small.search(template).warnings[0]
    small.rebuild()
    assert (len(small.search(template)), small.search(template).warnings) == (4, ())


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
        db.execute("PRAGMA user_version = 3")
    with pytest.raises(thenar.GalleryError, match="upgrade"):
        thenar.Gallery(gallery.path)


def test_the_commands(small, run, tmp_path):
    where = "--gallery", small.path
    found = json.loads(run("search", PALM, *where, "--by-person", "--json")[1])
    assert ([c["person"] for c in found["candidates"]], found["searched"]) == (["ann", "bo"], 4)
    assert run("erase", *where, "--person", "ann")[1] == "Erased 3 templates; 1 are left.\n"
    assert run("erase", *where, "--source", STRANGER.parent)[0] == len(small) == 0
    assert "empty" in run("search", PALM, *where)[2]
    assert "no gallery" in run("search", PALM, "--gallery", tmp_path / "typo.db")[2]
    assert not (tmp_path / "typo.db").exists()
