import csv
import re
import shlex
import shutil
from pathlib import Path

from conftest import EXAMPLES
from thenar.report.rows import HIT_COLUMNS, MEMBER_COLUMNS

MANUAL = (EXAMPLES.parent / "docs" / "casework.md").read_text(encoding="utf-8")


def test_the_manuals_case_goes_as_it_says(run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLES / "case", tmp_path / "case"))
    walk_through = MANUAL.split("\n## ")[1]
    printed = {}
    for command in re.findall("^thenar (.*)", walk_through, re.MULTILINE):
        status, printed[command.split()[0]], error = run(*shlex.split(command))
        assert status == 0, error
    assert [*printed] == ["index", "cluster", "search", "match"]
    assert "2 groups, with 6 hands" in printed["cluster"]

    with open("hits.csv", encoding="utf-8-sig", newline="") as file:
        hits = [hit for hit in csv.DictReader(file) if hit["surface"] == "palm"]
    leads = {
        Path(hit["source"]).stem for hit in hits if float(hit["expected_false_candidates"]) < 0.1
    }
    assert leads == set(re.findall(r"`(IMG_\d+)`", walk_through))


def test_the_manual_names_every_column_of_an_export():
    assert not [column for column in (*HIT_COLUMNS, *MEMBER_COLUMNS) if f"`{column}`" not in MANUAL]
