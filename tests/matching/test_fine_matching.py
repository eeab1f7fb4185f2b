"""The registering matcher, on drawn hands."""

import cv2
import numpy as np
import pytest
from PIL import Image

import thenar
from conftest import OTHER_HAND, PALM, SAME_HAND, STRANGER
from thenar.matching import fine
from thenar.matching.explain import explain
from thenar.matching.registration import DIGIT_GRID, PALM_GRID, deformation
from thenar.template.packing import without, without_detail
from thenar.template.value import unpack_detail


@pytest.fixture(scope="module")
def hands():
    return [thenar.embed(path) for path in (PALM, SAME_HAND, OTHER_HAND, STRANGER)]


@pytest.mark.parametrize("which", ["same", "opposite"])
def test_the_matrix_holds_each_match_either_way_round(hands, which):
    mixed = [*hands, without(hands[0], ["palm"]), without_detail(hands[1])]
    matrix = thenar.score_matrix(mixed, mixed[::-1], hands=which)[:, ::-1]
    single = [[thenar.match(a, b, hands=which).score for b in mixed] for a in mixed]
    assert matrix == pytest.approx(np.array(single), abs=1e-3)
    assert matrix == pytest.approx(matrix.T, abs=1e-3)
    assert thenar.score_matrix(mixed, mixed, hands=which) == pytest.approx(matrix, abs=1e-3)
    assert matrix.diagonal() == pytest.approx(1, abs=1e-3)


def test_half_of_a_large_symmetric_matrix_gives_the_other(hands):
    many = [without_detail(hand) for hand in hands * 25]
    small = thenar.score_matrix(many[:4], many[:4])
    assert thenar.score_matrix(many, many) == pytest.approx(np.tile(small, (25, 25)), abs=1e-5)


def test_registration_finds_a_smooth_deformation(template):
    palm = unpack_detail([template]).palm[0, 0].astype(np.float32)
    y, x = np.indices((64, 64), np.float32)
    down, right = 4 * np.sin(x / 20), (y - 32) / 8
    bent = cv2.remap(palm, x - right, y - down, cv2.INTER_LINEAR)
    first, second = (
        fine.prepare(np.int8(m.round())[None, None], PALM_GRID, np) for m in (palm, bent)
    )
    found = deformation(first.shifted, second.shifted, PALM_GRID, np)[:, 0, 0, 0]
    in_fine_cells = np.stack([down, right])[:, 4::8, 4::8]
    assert np.abs(2 * found - in_fine_cells)[:, 1:-1, 1:-1].mean() < 0.7


def test_shared_shading_earns_strangers_nothing():
    def score(seed, strength):
        shade = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(480, 480)), (0, 0), 12)
        light = 0.7 * np.exp(strength * shade / shade.std())[..., None]
        lit = (
            thenar.embed(
                (np.asarray(Image.open(path)) * light).clip(0, 250).astype(np.uint8),
                keypoints=thenar.embed(path).keypoints,
                surface="palm",
            )
            for path in (PALM, STRANGER)
        )
        return thenar.match(*lit).score

    # One shading alone moves a score by chance, by about 0.04.
    assert np.mean([score(seed, 0.12) for seed in range(8)]) < score(0, 0) + 0.02


@pytest.mark.parametrize("reduced", [lambda hand: hand, without_detail])
def test_an_explanation_shows_where_one_hand_agrees_and_a_stranger_does_not(hands, reduced):
    ours, again, _, stranger = map(reduced, hands)
    itself, same, other = (explain(ours, hand) for hand in (ours, again, stranger))
    assert [region.name for region in same] == [*thenar.match(ours, again).regions]
    assert all(np.array_equal(region.points_a, region.points_b) for region in itself)
    means = [palm.agreement[palm.compared].mean() for palm, *_ in (itself, same, other)]
    assert means[0] > 0.9 and means[1] > means[2] + 0.2


def test_hidden_regions_leave_the_fine_maps_too(template):
    fingers = without(template, ["palm", "thumb"])
    detail = unpack_detail([fingers])
    assert not detail.palm.any() and not detail.digits[0, -1].any() and detail.digits[0, 0].any()
    assert thenar.match(fingers, template).score == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("grid", "regions"), [(PALM_GRID, 1), (DIGIT_GRID, 5)])
def test_the_largest_steps_do_not_overflow_their_bytes(grid, regions):
    signs = np.random.default_rng(0).choice([-1, 1], (1, regions, *grid.fine_cells, 4))
    prepared = fine.prepare((7 * signs).astype(np.int8), grid, np)
    assert fine.products(prepared, prepared, grid, np).sum() == pytest.approx(49 * signs.size, 1e-5)
