import csv
import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

import thenar
from conftest import EXAMPLES, PALM, SAME_HAND, STRANGER, is_private, posix_only
from thenar.report.rows import HIT_COLUMNS, MEMBER_COLUMNS

FORMULA = "=HYPERLINK(A1)"


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    path = tmp_path_factory.mktemp("case") / "case.db"
    with thenar.Gallery(path) as opened:
        thenar.index(EXAMPLES / "case" / "phone", opened)
        opened.add(STRANGER, FORMULA)
        opened.add(thenar.embed(EXAMPLES / "person1_left.jpg"), "with no file")
    return path


@pytest.fixture
def export(run, gallery, tmp_path):
    def call(suffix, *command):
        path = tmp_path / f"{command[0]}.{suffix}"
        status, _, error = run(*command, "--gallery", gallery, "--export", path)
        assert status == 0, error
        return path

    return call


def json_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="ascii").splitlines()]


def csv_rows(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_row_is_a_hit_with_its_files_hashes_and_time(export, gallery):
    rows = json_lines(path := export("jsonl", "search", PALM, SAME_HAND, "--exhibit", "AB-3"))
    with thenar.Gallery(gallery) as opened:
        found = opened.search([PALM, SAME_HAND])
    assert is_private(path) and [*rows[0]] == HIT_COLUMNS and rows[0]["exhibit"] == "AB-3"
    for rank, (row, hit) in enumerate(zip(rows, found, strict=True), 1):
        assert (row["rank"], row["id"], row["score"]) == (rank, hit.id, pytest.approx(hit.score))
        assert row["false_match_rate"] == pytest.approx(hit.false_match_rate.value)
        assert row["reference"] == str([PALM, SAME_HAND][hit.reference])
        box = [row[f"box_{part}"] for part in ("x", "y", "width", "height")]
        assert box == pytest.approx(hit.box, abs=0.01)
        for name in ("md5", "sha1", "sha256") if row["source"] else ():
            assert row[name] == hashlib.new(name, Path(row["source"]).read_bytes()).hexdigest()
    (copied,) = (row for row in rows if row["copies"])
    assert copied["captured"] == "2026-03-02T14:30:00" and copied["camera"].startswith("Drawn")


def test_the_csv_has_the_same_rows_and_runs_no_formula(export):
    table, rows = (
        csv_rows(export("csv", "search", PALM)),
        json_lines(export("jsonl", "search", PALM)),
    )
    assert [*table[0]] == HIT_COLUMNS
    assert [float(row["score"]) for row in table] == [row["score"] for row in rows]
    assert "'" + FORMULA in [row["person"] for row in table]
    assert FORMULA in [row["person"] for row in rows]


def test_each_member_of_a_group_names_the_hand_that_it_is_linked_to(export):
    rows = csv_rows(export("csv", "cluster"))
    assert [*rows[0]] == MEMBER_COLUMNS and {row["group"] for row in rows} == {"1", "2"}
    for row in rows:
        group = [other for other in rows if other["group"] == row["group"]]
        assert row["linked_to"] in {other["hand"] for other in group} - {row["hand"]}
        assert row["weakest_score"] in [other["score"] for other in group]


def test_no_groups_give_a_header_and_no_rows(export, tmp_path):
    path = export("csv", "cluster", "--person", FORMULA, "--report", tmp_path / "groups.html")
    assert path.read_text(encoding="utf-8-sig").count("\n") == 1
    assert b"No two hands are alike enough" in (tmp_path / "groups.html").read_bytes()


def test_an_unknown_suffix_or_a_name_that_is_taken_writes_nothing(run, gallery, tmp_path, capsys):
    search = "search", PALM, "--gallery", gallery, "--report", tmp_path / "hits.html"
    with pytest.raises(SystemExit, match="2"):
        run(*search, "--export", tmp_path / "hits.xlsx")
    assert ".csv, .jsonl or .jsonld" in capsys.readouterr().err
    (tmp_path / "hits.csv").write_bytes(b"evidence")
    assert run(*search, "--export", tmp_path / "hits.csv")[0] == 1
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"evidence"]


@posix_only
def test_odd_names_are_exact_in_json_lines_and_spelt_out_everywhere_else(run, tmp_path):
    name = os.fsdecode(b"\xff") + "\u202egpj\x1b[2J\n.jpg"
    (folder := tmp_path / "phone").mkdir()
    for photo in (PALM, SAME_HAND):
        shutil.copy(photo, folder / (photo.stem + name))
    gallery = "--gallery", tmp_path / "case.db"
    assert run("index", folder, *gallery)[0] == 0
    for command in (["search", folder], ["cluster"]):
        paths = [
            tmp_path / f"{command[0]}.{suffix}" for suffix in ("html", "csv", "jsonld", "jsonl")
        ]
        exports = [word for path in paths[1:] for word in ("--export", path)]
        _, printed, _ = run(*command, *gallery, "--report", paths[0], *exports)
        for text in (printed, *(path.read_text(encoding="utf-8") for path in paths[:3])):
            assert "u202egpj" in text and "\u202e" not in text and "\x1b" not in text
        assert json_lines(paths[3])[0]["source"].endswith(name)


def test_cases_own_validator_accepts_the_exports(export):
    validator = pytest.importorskip("case_utils.case_validate")
    details = "--case", "26/114", "--exhibit", "AB-3", "--examiner", "E 12", "--notes", "one\ntwo"
    paths = export("jsonld", "search", PALM, "-k", 99, *details), export("jsonld", "cluster")
    result = validator.validate([*map(str, paths)])
    assert result.conforms and not result.undefined_concepts, result.text

    nodes = json.loads(paths[0].read_bytes())["@graph"]
    hits = [node for node in nodes if node["@type"] == "uco-core:Annotation"]
    assert [hit["thenar:rank"] for hit in hits] == [*range(1, len(hits) + 1)] and len(hits) >= 8
    assert hashlib.md5(STRANGER.read_bytes()).hexdigest() in paths[0].read_text(encoding="ascii")
