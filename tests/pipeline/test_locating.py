"""Backs, cut hands and earlier models' outputs, on drawn hands."""

import numpy as np
import pytest
from PIL import Image, ImageOps

import thenar
from conftest import BACK, PALM, SAME_HAND, STRANGER
from thenar.backends.cpu import CpuBackend


def test_a_back_has_the_side_of_the_hand_and_not_of_its_outline():
    back, mirrored = thenar.embed(BACK), thenar.embed(ImageOps.mirror(Image.open(BACK)))
    assert (back.surface, back.side) == ("back", "left")
    assert (mirrored.surface, mirrored.side) == ("back", "right")
    # The back of an upright left hand has its thumb on the right.
    thumb_tip, little_tip = back.keypoints[41], back.keypoints[15]
    assert thumb_tip[0] > little_tip[0]


def test_no_hint_makes_a_palm_of_a_clear_back():
    keypoints = thenar.embed(BACK).keypoints
    for hints in ({"side": "right"}, {"box": (0, 0, 480, 480)}, {"keypoints": keypoints}):
        assert thenar.embed(BACK, **hints).surface == "back"
    with pytest.raises(thenar.NoHandError, match="shows a back"):
        thenar.embed(BACK, keypoints=keypoints, surface="palm")


@pytest.mark.parametrize("cuts", [(0.2, 0.2, 0.2, 0.2), (0.3, -0.1, -0.1, -0.1)])
def test_a_hand_that_the_frame_cuts_is_found_and_matched(picture, template, cuts):
    left, top, width, height = template.box
    corners = np.array([left, top, left + width, top + height])
    corners += np.multiply(cuts, (width, height, -width, -height))
    cut = thenar.embed(picture.crop(tuple(corners.clip(0, picture.width).round())))
    assert (cut.surface, cut.side) == ("palm", "right")
    own, stranger = thenar.score_matrix([cut], [SAME_HAND, STRANGER])[0]
    assert own > stranger


@pytest.mark.parametrize("columns", [5, 6], ids=["0.1.0", "0.2.1"])
def test_a_localizer_with_a_released_ones_outputs_gives_palms_only(monkeypatch, columns):
    run = CpuBackend.run

    def with_fewer_columns(backend, graph, tensors):
        outputs = run(backend, graph, tensors)
        return outputs | {"seen": outputs["seen"][:, :columns]} if "seen" in outputs else outputs

    monkeypatch.setattr(CpuBackend, "run", with_fewer_columns)
    palm, back = thenar.Recognizer().embed_many([PALM, BACK])
    assert [hand.surface for hand in palm.templates] == ["palm"]
    assert not back.templates
    assert "back of a hand" in back.unusable[0].reason
