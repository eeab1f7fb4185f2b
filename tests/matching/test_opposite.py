import json

import cv2
import numpy as np
import pytest
from PIL import ImageOps

import thenar
from conftest import OTHER_HAND, PALM, SAME_HAND, STRANGER, palm_crop
from thenar.backends.region_pictures import aligned
from thenar.matching.classical import blpoc, nmrt
from thenar.matching.classical.matchers import MATCHERS
from thenar.matching.classical.points import dog_points, edge_points
from thenar.template.packing import without


@pytest.fixture(scope="module")
def palm(template):
    return cv2.cvtColor(aligned(PALM, template)[0], cv2.COLOR_RGB2GRAY)


@pytest.mark.parametrize("name", MATCHERS)
@pytest.mark.parametrize("shift", [(0, 0), (5, -3), (-7, 8)])
def test_a_known_shift_is_recovered(palm, name, shift):
    matcher = MATCHERS[name]
    still, moved = map(matcher.features, (palm, np.roll(palm, shift, axis=(1, 0))))
    found = nmrt.shift(still, moved) if name == "nmrt" else blpoc.shift(moved, still)
    assert found.tolist() == list(shift)
    assert matcher.score(still, still) == pytest.approx(1, abs=1e-3)


def test_how_many_reference_points(palm):
    assert [len(dog_points(palm, count)) for count in (64, 100, 144)] == [64, 100, 144]
    assert 160 <= len(edge_points(palm)) <= 220
    blank = MATCHERS["blpoc-edges"].features(np.zeros_like(palm))
    assert np.isnan(blpoc.score(blank, blank))


@pytest.mark.parametrize("method", ["nmrt", "blpoc-dog", "blpoc-edges"])
def test_the_classical_matchers_tell_hands_apart_and_need_photos(template, method):
    same, stranger = thenar.score_matrix([PALM], [SAME_HAND, STRANGER], method=method)[0]
    assert thenar.match(PALM, SAME_HAND, method=method).score == same > stranger
    with pytest.raises(thenar.ArgumentError, match="needs the photos"):
        thenar.match(template, PALM, method=method)


def test_drawn_peoples_two_hands_are_alike(people):
    assert thenar.evaluate(people, hands="opposite").overall.eer.value < 0.25


def test_the_result_says_how_to_read_it(template):
    result = thenar.match(template, OTHER_HAND, hands="opposite")
    assert result.hands == "opposite" and len(result.notes) == 1 and "weak" in result.notes[0]
    assert "mirrored" in thenar.match(template, STRANGER, hands="opposite").notes[1]
    assert thenar.match(template, STRANGER).notes == ()


def test_the_matrix_holds_each_match_either_way_round(template):
    hands = [template, thenar.embed(OTHER_HAND), without(thenar.embed(STRANGER), ["palm"])]
    matrix = thenar.score_matrix(hands, hands, hands="opposite")
    expected = [[thenar.match(b, a, hands="opposite").score for b in hands] for a in hands]
    np.testing.assert_allclose(matrix, expected, atol=1e-5)


def test_colour_and_exposure_are_no_evidence(picture, template):
    dim = ImageOps.grayscale(picture).point(lambda level: level * 0.7)
    again = thenar.embed(dim, keypoints=template.keypoints)
    assert thenar.match(again, template, hands="opposite", method="cosine").score > 0.85


def test_the_command_on_cropped_palms(run, tmp_path):
    for name, path in (("r.png", PALM), ("l.png", OTHER_HAND)):
        palm_crop(path).save(tmp_path / name)
    sides = "--palm", "--side-a", "right", "--side-b", "left", "--hands", "opposite", "--json"
    for method in ("elastic", "nmrt"):
        out = run("match", tmp_path / "r.png", tmp_path / "l.png", *sides, "--method", method)[1]
        assert list(json.loads(out)["regions"]) == ["palm"]
