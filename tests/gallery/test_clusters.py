import numpy as np
import pytest

import thenar
from conftest import PALM, SAME_HAND, STRANGER, made_up
from thenar.calibration.compare import Rates
from thenar.gallery import linking


@pytest.fixture
def gallery(tmp_path):
    with thenar.Gallery(tmp_path / "case.db") as opened:
        yield opened


@pytest.fixture
def stand_in_rates(monkeypatch):
    """Made-up templates have no calibration. Strangers among them score about 0."""

    def rates(probes, references, scores, hands, calibration):
        standardised = scores.astype(float) / 0.04
        values = np.maximum(10 ** -(standardised.clip(0) / 1.2), 1e-4)
        return Rates(values, values <= 1e-4, standardised, "made-up hands")

    monkeypatch.setattr(linking, "false_match_rates", rates)


def stand_in_scores(monkeypatch, gallery, count, scores):
    """Fills the gallery with hands whose pairs score as given, and otherwise 0."""
    hands = [made_up(n) for n in range(1, count + 1)]
    number = dict(zip(hands, gallery.add_many((hand, None, None) for hand in hands), strict=True))

    def score(a, b):
        return scores.get((number[a], number[b])) or scores.get((number[b], number[a]), 0.0)

    def matrix(probes, references):
        return np.array([[score(a, b) for b in references] for a in probes])

    monkeypatch.setattr(linking, "score_matrix", matrix)


def ids(clusters):
    return [sorted(hand.id for hand in group) for group in clusters]


def test_two_photos_of_a_hand_are_one_cluster(gallery):
    for photo in (STRANGER, PALM, SAME_HAND):
        gallery.add(photo)
    gallery.add(PALM, "ann")
    clusters = gallery.cluster()
    assert (ids(clusters), clusters.searched, clusters.alone) == ([[2, 3]], 3, 1)
    link = clusters[0].weakest_link
    assert link.score == pytest.approx(thenar.match(PALM, SAME_HAND).score, abs=1e-4)
    assert link.false_match_rate.value < 0.001
    assert ids(gallery.cluster(named=True)) == [[2, 3, 4]]
    with pytest.raises(thenar.NotComparableError, match="nobody"):
        gallery.cluster(people=["nobody"])


def test_one_photo_that_is_like_two_people_does_not_join_them(gallery, monkeypatch, stand_in_rates):
    two_people = {(1, 2): 0.6, (2, 3): 0.5, (1, 3): 0.45, (4, 5): 0.6}
    odd_photo = {(6, 1): 0.9, (6, 2): 0.4, (6, 3): 0.4, (6, 4): 0.8}
    stand_in_scores(monkeypatch, gallery, 6, two_people | odd_photo)
    clusters = gallery.cluster()
    assert not any({1, 4} <= set(group) or {2, 5} <= set(group) for group in ids(clusters))
    assert {1, 2, 3} <= set(ids(clusters)[0]) and clusters[0].weakest_link.score == 0.5


@pytest.mark.parametrize(("count", "expected"), [(4, [[1, 2]]), (150, [])])
def test_a_larger_gallery_needs_a_stronger_link(
    gallery, monkeypatch, stand_in_rates, count, expected
):
    stand_in_scores(monkeypatch, gallery, count, {(1, 2): 0.23})
    assert ids(gallery.cluster()) == expected


def test_the_codes_find_the_pairs_in_a_gallery_too_large_for_all(
    gallery, monkeypatch, stand_in_rates
):
    for name, value in {"PAIR_BUDGET": 0, "NEIGHBOURS": 4}.items():
        monkeypatch.setattr(linking, name, value)
    monkeypatch.setattr("thenar.gallery.clustering.NEIGHBOURS", 4)
    # Two bursts of one hand, each larger than a hand's neighbours, among strangers.
    burst = [made_up(0, slide=slide) for slide in (0, 1) for _ in range(7)]
    hands = [*burst, made_up(1, slide=1), *map(made_up, range(1, 60))]
    gallery.add_many((hand, None, None) for hand in hands)
    assert ids(gallery.cluster()) == [list(range(1, 15)), [15, 16]]
