import json
import subprocess
import sys

import pytest
from PIL import Image

import thenar
from conftest import PALM, SAME_HAND, is_private, palm_crop
from thenar.frontend import cli


def test_match(run):
    expected = thenar.match(PALM, SAME_HAND)
    status, out, _ = run("match", PALM, SAME_HAND)
    assert (status, out.split()[:2]) == (0, ["score", f"{expected.score:.3f}"])
    result = json.loads(run("match", PALM, SAME_HAND, "--json")[1])
    assert (result["score"], result["regions"]) == (expected.score, expected.regions)


def test_a_saved_template_is_private_matches_and_is_never_overwritten(run, template, tmp_path):
    saved = tmp_path / "a.thenar"
    assert json.loads(run("embed", PALM, "-o", saved, "--json")[1])["side"] == "right"
    assert is_private(saved)
    assert run("match", saved, SAME_HAND) == run("match", PALM, SAME_HAND)
    assert run("embed", SAME_HAND, "-o", saved)[0] == 1
    assert saved.read_bytes() == template.to_bytes()
    saved.write_bytes(template.to_bytes()[:-1])
    assert "a.thenar': the template is damaged" in run("match", saved, PALM)[2]


def test_a_cropped_palm_is_valid_json(run, tmp_path):
    palm_crop(PALM).save(tmp_path / "crop.png")
    result = json.loads(run("embed", tmp_path / "crop.png", "--palm", "--json")[1])
    assert (result["regions"], result["keypoints"][9]) == (["palm"], None)


def test_a_refusal_is_told_apart_from_a_failure(run, tmp_path):
    Image.new("RGB", (200, 200), "grey").save(tmp_path / "wall.png")
    status, out, error = run("match", PALM, tmp_path / "wall.png", "--json")
    assert (status, json.loads(out)["error"]) == (3, "NoHandError")
    assert "wall.png" in error
    assert run("match", PALM, "missing.jpg")[:2] == (1, "")


def test_doctor(run, template, tmp_path):
    report = json.loads(run("doctor", "--json")[1])
    assert (report["model_id"], report["precision"]) == (template.model_id, "int8")
    assert run("doctor", "--model", tmp_path)[0] == 1


def test_a_new_module_is_a_new_command(run, monkeypatch, tmp_path):
    (tmp_path / "wave.py").write_text("add_arguments = id\ndef run(options): return 7")
    monkeypatch.setattr(cli, "__path__", [*cli.__path__, str(tmp_path)])
    assert run("wave")[0] == 7


def test_help_lists_the_commands_without_importing_them():
    command = [sys.executable, "-X", "importtime", "-m", "thenar", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Score how alike" in done.stdout and "common" not in done.stdout.split()
    assert "numpy" not in done.stderr


def test_a_killed_command_leaves_no_file(tmp_path):
    program = (
        "import os, sys, thenar, thenar.frontend.cli as cli;"
        "thenar.calibrate = lambda *args, **options: os._exit(9);"
        "cli.main(['calibrate', 'photos', '--report', 'report.html'])"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 9
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["taken.json", "missing/new.json"])
def test_an_unusable_output_is_refused_before_the_work(run, tmp_path, name):
    (tmp_path / "taken.json").write_text("evidence")
    status, _, error = run("calibrate", "no photos", "--out", tmp_path / name)
    assert status == 1 and name.rpartition("/")[2] in error
    assert (tmp_path / "taken.json").read_text() == "evidence"
