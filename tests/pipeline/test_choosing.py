"""Which hand `embed` takes, and what it says of those that it cannot use."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageFilter

import thenar
from conftest import PALM, STRANGER, side_by_side
from thenar.media.photo import load
from thenar.pipeline.select import choose
from thenar.template.packing import pack
from thenar.template.value import Maps, unpack


@pytest.fixture(scope="module")
def made(template):
    maps = tuple(Maps(*(array[0] for array in part)) for part in unpack([template]))

    def hand(surface, left):
        return pack(
            maps,
            kind="hand",
            side="right",
            surface=surface,
            box=(left, 0, 100, 100),
            blur=0,
            keypoints=template.keypoints,
            model_id=template.model_id,
            source_sha256=None,
        )

    return hand


def test_a_palm_comes_before_a_back_unless_the_caller_chooses(made):
    back, palm, other_back = hands = made("back", 0), made("palm", 200), made("back", 400)
    assert choose(hands, "it", None) == palm
    assert choose([back], "it", None) == back
    assert choose([back, palm], "it", None, surface="back") == back
    assert choose(hands, "it", None, box=(410, 0, 100, 100)) == other_back
    assert choose(hands, "it", 0) == back
    with pytest.raises(thenar.SeveralHandsError, match=r"3 hands.*2: right back") as raised:
        choose(hands, "it", None, surface="back")
    assert raised.value.hands == list(hands)
    with pytest.raises(thenar.SeveralHandsError, match="2 backs"):
        choose([back, other_back], "it", None)
    with pytest.raises(thenar.ArgumentError, match="shows a back, not a palm"):
        choose(hands, "it", 0, surface="palm")


def test_a_surface_that_does_not_show_is_refused(template, run):
    assert thenar.embed(PALM, surface="palm") == template
    for hints in ({}, {"keypoints": template.keypoints}):
        with pytest.raises(thenar.NoHandError, match="palm"):
            thenar.embed(PALM, surface="back", **hints)
    with pytest.raises(thenar.ArgumentError, match="surface"):
        thenar.embed(PALM, surface="side")
    assert run("embed", PALM, "--surface", "back")[0] == 3


def test_a_hand_that_cannot_be_used_is_listed_with_its_box(picture, template, run, tmp_path):
    scene = side_by_side(PALM, STRANGER)
    scene.paste(picture.filter(ImageFilter.GaussianBlur(9)))
    scene.save(path := tmp_path / "two.png")
    (outcome,) = thenar.embed_many([path])
    (unusable,) = outcome.unusable
    assert len(outcome.templates) == 1 and "blurred" in unusable.reason
    np.testing.assert_allclose(unusable.box, template.box, atol=25)
    assert json.loads(run("embed", path, "--json")[1])["unusable"][0]["reason"] == unusable.reason


def test_what_a_cut_off_file_lacks_is_never_skin(template):
    content = PALM.read_bytes()
    cut_off = content[: len(content) * 3 // 4]
    (outcome,) = thenar.embed_many([cut_off])
    (hand,) = outcome.templates
    assert outcome.warnings and hand.warnings == outcome.warnings
    assert "overexposed" not in hand.quality_reasons
    _, missing_from, _, _ = load(cut_off).missing
    palm_top, palm_bottom = hand.keypoints[:9, 1].min(), hand.keypoints[:9, 1].max()
    assert 0 < hand.shown["palm"] < (missing_from - palm_top) / (palm_bottom - palm_top) < 1


def test_each_page_is_searched_and_numbered(picture):
    pages = [Image.new("RGB", (99, 99)), picture]
    Image.open(STRANGER).save(file := io.BytesIO(), "TIFF", save_all=True, append_images=pages)
    seen = []
    with thenar.Recognizer() as recognizer:
        (outcome,) = recognizer.embed_many([file.getvalue()], on_picture=lambda: seen.append(1))
        (primary,) = recognizer.embed_many([file.getvalue()], primary_only=True)
    assert [hand.picture for hand in outcome.templates] == [0, 2] and len(seen) == 3
    assert primary.templates == thenar.embed_all(file.getvalue()) == outcome.templates[:1]


def test_numpy_scalars_are_numbers(template):
    assert thenar.embed(PALM, hand=np.int64(0)) == template
    assert thenar.Recognizer(threads=np.int32(1)).threads == 1
    with pytest.raises(thenar.ArgumentError, match="hand must be"):
        thenar.embed(PALM, hand=False)


def test_one_image_is_not_taken_for_a_list(picture):
    pixels = np.asarray(picture)
    for one in (pixels, pixels[..., 0], picture, bytearray(PALM.read_bytes()), None):
        with pytest.raises(thenar.ArgumentError, match="in a list"):
            thenar.embed_many(one)
    for stack in (pixels[None], pixels[None, ..., 0]):
        assert [len(outcome.templates) for outcome in thenar.embed_many(stack)] == [1]


def test_a_hint_for_a_saved_template_is_never_ignored(template, run, tmp_path):
    (saved := tmp_path / "a.thenar").write_bytes(template.to_bytes())
    for hint in (["--hand-a", 1], ["--box-a", 0, 0, 9, 9], ["--side-a", "left"]):
        status, _, said = run("match", saved, saved, *hint)
        assert status == 1 and "saved template" in said
    assert run("match", saved, saved, "--hand-a", 0, "--side-a", "right")[0] == 0
