import json

import thenar
from conftest import BACK, PALM, SAME_HAND, palm_crop


def test_match(run):
    expected = thenar.match(PALM, SAME_HAND)
    status, out, _ = run("match", PALM, SAME_HAND)
    assert (status, out.split()[:2]) == (0, ["score", f"{expected.score:.3f}"])
    result = json.loads(run("match", PALM, SAME_HAND, "--json")[1])
    assert (result["score"], result["regions"]) == (expected.score, expected.regions)


def test_a_saved_template_is_private_matches_and_is_never_overwritten(run, template, tmp_path):
    saved = tmp_path / "a.thenar"
    assert json.loads(run("embed", PALM, "-o", saved, "--json")[1])["side"] == "right"
    assert saved.stat().st_mode & 0o077 == 0
    assert run("match", saved, SAME_HAND) == run("match", PALM, SAME_HAND)
    assert run("embed", SAME_HAND, "-o", saved)[0] == 1
    assert saved.read_bytes() == template.to_bytes()
    saved.write_bytes(template.to_bytes()[:-1])
    assert "a.thenar': the template is damaged" in run("match", saved, PALM)[2]


def test_a_cropped_palm_is_valid_json(run, tmp_path):
    palm_crop(PALM).save(tmp_path / "crop.png")
    result = json.loads(run("embed", tmp_path / "crop.png", "--palm", "--json")[1])
    assert (result["regions"], result["keypoints"][9]) == (["palm"], None)


def test_a_refusal_is_told_apart_from_a_failure(run):
    status, out, error = run("match", PALM, BACK, "--json")
    assert (status, json.loads(out)["error"]) == (3, "NoHandError")
    assert BACK.name in error
    assert run("match", PALM, "missing.jpg")[:2] == (1, "")


def test_doctor(run, template, tmp_path):
    report = json.loads(run("doctor", "--json")[1])
    assert (report["model_id"], report["precision"]) == (template.model_id, "int8")
    assert run("doctor", "--model", tmp_path)[0] == 1
