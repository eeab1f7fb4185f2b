"""What 0.2.1 wrote, from drawn hands, and its bundle, which the repository's history holds."""

import io
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

import thenar
from conftest import BACK, PALM, SAME_HAND, STRANGER

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def released():
    paths = sorted(STORED.glob("format2_*"))
    return [thenar.Template.from_bytes(path.read_bytes()) for path in paths]


def test_released_templates_score_as_they_did(released):
    result = thenar.match(*released)
    assert [(t.format, t.surface, t.warnings) for t in released] == [(2, "palm", ())] * 2
    assert result.score == pytest.approx(0.60493, abs=1e-4) and not result.notes
    assert result.regions["little"] == pytest.approx(0.33615, abs=1e-4)
    assert result.false_match_rate.value < 1e-3


def test_released_templates_match_todays_photos(released):
    same, stranger = (thenar.match(released[0], path) for path in (SAME_HAND, STRANGER))
    assert same.score > 0.4 and stranger.score < 0.15 and "coarse creases" in same.notes[0]
    assert same.false_match_rate.value < 1e-3 < stranger.false_match_rate.value


def test_a_released_calibration_keeps_its_id_and_its_ratios(released):
    calibration = thenar.Calibration.load(STORED / "calibration1.json")
    assert calibration.id == "5a812a15f5ee4e19"
    assert thenar.match(*released, calibration=calibration).likelihood_ratio.value == pytest.approx(
        155
    )
    today = thenar.match(PALM, SAME_HAND, calibration=calibration)
    assert (
        today.likelihood_ratio.value == pytest.approx(155) and "calibrate again" in today.notes[0]
    )


@pytest.mark.parametrize(("commit", "stored"), [("6ba5e50", "format2"), ("b6b0aec", "format1")])
def test_a_released_bundle_gives_the_templates_that_it_gave(commit, stored, tmp_path):
    command = ["git", "-C", STORED.parents[1], "archive", f"{commit}:sdk/thenar/models/default"]
    archive = shutil.which("git") and subprocess.run(command, capture_output=True).stdout
    if not archive:
        pytest.skip("the repository's history is not at hand")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        for member in files:
            (tmp_path / member.name).write_bytes(files.extractfile(member).read())
    old = thenar.Template.from_bytes((STORED / f"{stored}_a.thenar").read_bytes())
    with thenar.Recognizer(tmp_path) as recognizer:
        again = recognizer.embed(PALM)
        assert not recognizer.embed_all(BACK)
    assert again.model_id == again.family == old.model_id
    assert thenar.match(old, again).score > 0.6
