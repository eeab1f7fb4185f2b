import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RBFInterpolator

from thenar.backends.pyramid import Pyramid
from thenar.geometry.frames import Frame
from thenar.geometry.regions import KEYPOINTS, REGIONS, side_of, spline_weights
from thenar.media.photo import load


def test_regions_share_out_the_keypoints():
    points = [list(range(KEYPOINTS))[region.points] for region in REGIONS]
    assert [len(each) for each in points] == [9, 7, 7, 7, 7, 5]
    assert [point for each in points for point in each] == list(range(KEYPOINTS))


@pytest.mark.parametrize("region", REGIONS, ids=lambda region: region.name)
def test_weights_give_scipys_thin_plate_spline(region):
    rows, columns = region.size
    anchors = np.array(region.anchors) * (columns, rows)
    targets = anchors + np.random.default_rng(0).normal(0, 5, anchors.shape)
    pixels = np.indices((rows, columns)).reshape(2, -1)[::-1].T + 0.5
    expected = RBFInterpolator(anchors, targets, kernel="thin_plate_spline")(pixels)
    np.testing.assert_allclose(spline_weights(region) @ targets, expected, atol=1e-3)


@given(st.floats(0, 6.3), st.floats(0.1, 30), st.booleans())
def test_a_hands_crop_does_not_depend_on_where_it_lies(template, angle, scale, mirrored):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    moved = (template.keypoints * (-1 if mirrored else 1, 1)) @ turn * scale + 50
    assert side_of(moved) == ("left" if mirrored else "right")
    expected = Frame.around(template.keypoints).to_crop(template.keypoints)
    np.testing.assert_allclose(Frame.around(moved).to_crop(moved), expected, atol=1e-3)


@pytest.mark.parametrize("side", [200, 900, 2600])
def test_a_crop_shows_what_lies_at_its_coordinates(side):
    y, x = np.indices((side, side)) + 0.5
    spot = np.array([0.56, 0.43]) * side
    blob = 255 * np.exp(-((x - spot[0]) ** 2 + (y - spot[1]) ** 2) / (side / 30) ** 2)
    frame = Frame(np.array([0.5, 0.5]) * side, np.array([0.2, -0.3]) * side, True)
    crop = Pyramid(load(blob.round().astype(np.uint8))).crop(frame.view(128), replicate=False)[
        ..., 0
    ]
    centre = ((np.indices(crop.shape)[::-1] + 0.5) * crop).sum(axis=(1, 2)) / crop.sum()
    np.testing.assert_allclose(centre, (frame.to_crop(spot) + 1) * 64, atol=0.05)


@pytest.mark.parametrize("period", [2, 3, 4])
def test_stripes_too_fine_for_a_crop_do_not_alias(period):
    stripes = 128 + 100 * np.cos(2 * np.pi * np.arange(1000) / period)
    photo = load(np.tile(stripes.astype(np.uint8), (1000, 1)))
    crop = Pyramid(photo).crop(
        Frame(np.array([500, 500]), np.array([30, -390]), False).view(128), replicate=False
    )
    assert crop.std() < 3
