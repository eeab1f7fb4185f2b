"""The shipped model, on drawn hands."""

import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps

import thenar
from conftest import OTHER_HAND, PALM, SAME_HAND, SAME_PHOTO, STRANGER, palm_crop

NOISE = np.random.default_rng(0).integers(0, 256, (300, 400, 3), dtype=np.uint8)


def test_the_same_hand_outscores_others(template):
    same, other, stranger = thenar.score_matrix([template], [SAME_HAND, OTHER_HAND, STRANGER])[0]
    assert same > max(other, stranger) + 0.2
    assert (template.side, thenar.embed(OTHER_HAND).side) == ("right", "left")


@pytest.mark.parametrize("angle", range(20, 360, 47))
def test_any_angle(picture, template, angle):
    turned = thenar.embed(picture.rotate(angle, Image.Resampling.BICUBIC, expand=True))
    assert turned.side == "right"
    assert thenar.match(turned, template).score > SAME_PHOTO


def test_a_mirrored_photo_matches_its_original(picture, template):
    mirrored = thenar.embed(ImageOps.mirror(picture))
    assert mirrored.side == "left"
    assert thenar.match(mirrored, template).score > SAME_PHOTO
    np.testing.assert_allclose(mirrored.keypoints * (-1, 1) + (480, 0), template.keypoints, atol=8)


@pytest.mark.parametrize("size", [(1400, 1400), (2500, 1400), (1400, 6000)])
def test_a_hand_a_quarter_of_the_photo_across(picture, template, size):
    wall = Image.new("RGB", size, picture.getpixel((0, 0)))
    corner = (size[0] - 500, size[1] - 520)
    wall.paste(picture, corner)
    found = thenar.embed(wall)
    assert thenar.match(found, template).score > SAME_PHOTO
    np.testing.assert_allclose(found.box[:2], np.add(template.box[:2], corner), atol=12)


def test_a_photo_of_64_pixels(picture):
    assert thenar.embed(picture.resize((64, 64), Image.Resampling.LANCZOS)).side == "right"


def test_a_box_chooses_the_hand(picture, template):
    both = Image.new("RGB", (960, 480))
    both.paste(picture)
    both.paste(Image.open(STRANGER), (480, 0))
    assert thenar.match(thenar.embed(both, box=template.box), template).score > SAME_PHOTO
    assert thenar.match(thenar.embed(both, box=(520, 30, 400, 420)), STRANGER).score > SAME_PHOTO


def test_given_keypoints_are_used_as_they_are(template):
    assert thenar.embed(PALM, keypoints=template.keypoints) == template
    moved = thenar.embed(PALM, keypoints=(template.keypoints + 6).tolist())
    assert np.array_equal(moved.keypoints, template.keypoints + 6)
    assert thenar.match(moved, template).score < 0.97


def test_a_given_side_is_recorded_and_does_not_spoil_the_template(template):
    told = thenar.embed(PALM, side="left")
    assert told.side == "left"
    assert thenar.match(told, template).score > SAME_PHOTO


def test_a_region_outside_the_frame_is_left_out(picture, template):
    without_thumb = picture.crop((0, 0, int(template.keypoints[37:, 0].min()) + 5, 480))
    result = thenar.match(without_thumb, template)
    assert "thumb" not in result.regions
    assert result.score > SAME_PHOTO


@pytest.mark.parametrize("embed", [thenar.embed, thenar.embed_palm])
@pytest.mark.parametrize(
    "image",
    [
        NOISE,
        NOISE[..., 0],
        NOISE[:1, :1],
        NOISE[:1],
        *(np.full_like(NOISE, v) for v in (0, 128, 255)),
    ],
)
def test_blank_and_noise_are_refused(embed, image):
    with pytest.raises(thenar.NoHandError):
        embed(image)


def test_keypoints_do_not_make_a_hand_of_noise(template):
    with pytest.raises(thenar.NoHandError):
        thenar.embed(NOISE, keypoints=template.keypoints)


def test_a_hand_with_no_crease_left_is_refused():
    with pytest.raises(thenar.NoHandError, match="too blurred"):
        thenar.embed_palm(palm_crop(PALM).filter(ImageFilter.GaussianBlur(9)))


def test_burnt_out_skin_is_left_out(picture, template):
    x, y = template.keypoints[4].astype(int).tolist()
    picture.paste("white", (x - 25, y - 25, x + 25, y + 25))
    assert thenar.match(picture, template).overlap < thenar.match(template, template).overlap - 0.02


def test_a_covered_palm_is_noticed_and_the_digits_still_match(picture, template):
    points = template.keypoints[:9]
    picture.paste(
        (40, 90, 160), np.ravel([points.min(axis=0), points.max(axis=0)]).astype(int).tolist()
    )
    covered = thenar.embed(picture)
    assert "palm hidden" in covered.quality_reasons and "palm" not in covered.regions
    assert thenar.match(covered, SAME_HAND).score > thenar.match(covered, STRANGER).score + 0.1


@pytest.mark.parametrize(
    ("reason", "spoil"),
    [
        ("too small", lambda picture: picture.resize((90, 90), Image.Resampling.LANCZOS)),
        ("blurred", lambda picture: picture.filter(ImageFilter.GaussianBlur(5))),
        ("tilted", lambda picture: picture.resize((280, 480))),
        ("overexposed", lambda picture: picture.point(lambda level: level * 2.4)),
    ],
)
def test_a_flaw_lowers_the_quality_and_is_named(picture, template, reason, spoil):
    spoilt = thenar.embed(spoil(picture))
    assert template.quality_reasons == () and reason in spoilt.quality_reasons
    assert spoilt.quality < template.quality - 0.1


def test_cropped_palms():
    a, b, stranger = (
        thenar.embed_palm(palm_crop(p), side="right") for p in (PALM, SAME_HAND, STRANGER)
    )
    assert thenar.match(a, b).score > thenar.match(a, stranger).score + 0.1
    assert list(thenar.match(a, b).regions) == ["palm"]
    mirrored = thenar.embed_palm(ImageOps.mirror(palm_crop(PALM)), side="left")
    assert thenar.match(a, mirrored).score > SAME_PHOTO


@pytest.mark.parametrize(
    "hints",
    [
        {"side": "L"},
        {"box": (1, 2, 3)},
        {"box": (0, 0, -5, 10)},
        {"box": "wide"},
        {"keypoints": np.zeros((21, 2))},
        {"keypoints": np.zeros((42, 2))},
        {"keypoints": np.full((42, 2), np.nan)},
    ],
)
def test_a_bad_hint_is_named(hints):
    with pytest.raises(thenar.ArgumentError, match=next(iter(hints))):
        thenar.embed(PALM, **hints)
