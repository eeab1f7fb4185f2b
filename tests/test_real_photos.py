"""Floors for the shipped model on real photos. benchmarks/ gives the full figures."""

from functools import cache

import pytest

import thenar
from cut_hands import close_up, without_little_finger
from protocol import altered, embedded, enlarged, figures, jpeg
from rates import STATED, as_released, costs, digits_only, observed, reached, scored


@pytest.fixture(scope="module")
def study(data):
    recognizer = thenar.Recognizer()
    return cache(lambda name: embedded(data / "eval" / name, recognizer))


@pytest.mark.parametrize(
    ("name", "rank1", "eer"),
    [
        ("snapshots", 0.94, 0.09),
        ("rig", 0.98, 0.015),
        ("sharp", 0.98, 0.015),
        ("studio", 0.98, 0.015),
        ("rough", 0.93, 0.05),
        ("palms", 0.998, 1e-3),
        ("dorsal-sharp", 0.96, 0.03),
    ],
)
def test_accuracy(study, name, rank1, eer):
    found = figures(study(name))
    assert found.rank1.value >= rank1 and found.eer.value <= eer


def test_int8_costs_no_accuracy(data, study):
    exact = figures(embedded(data / "eval" / "sharp", thenar.Recognizer(precision="fp32")))
    found = figures(study("sharp"))
    assert found.rank1.value == pytest.approx(exact.rank1.value, abs=0.015)
    assert found.eer.value == pytest.approx(exact.eer.value, abs=0.015)


@pytest.mark.parametrize(("name", "surface"), [("rough", "palm"), ("dorsal-sharp", "back")])
def test_sides_and_surfaces(study, name, surface):
    pairs = zip(study(name).templates, study(name).labels, strict=True)
    right = [bool(t) and (t.side, t.surface) == (label.side, surface) for t, label in pairs]
    assert sum(right) >= 0.97 * len(right)


@pytest.mark.parametrize("cut", [close_up, without_little_finger])
def test_hands_that_the_frame_cuts(study, cut):
    found = figures(altered(study("rig"), thenar.Recognizer(), cut, gallery_too=False))
    assert found.rank1.value >= 0.9


def test_opposite_hands(study):
    assert figures(study("sharp"), hands="opposite").eer.value <= 0.15


@pytest.mark.parametrize("hands", ["same", "opposite"])
@pytest.mark.parametrize("name", ["snapshots", "rig", "sharp", "dorsal-sharp"])
def test_the_shipped_rates_hold(study, name, hands):
    for case in (study(name), as_released(study(name))):
        pairs = zip(observed(case, hands), STATED, strict=True)
        # At the rarer rate, these sets expect only a few pairs.
        assert all(rate <= 2 * stated + 0.002 for rate, stated in pairs)


def test_the_shipped_rates_hold_for_digits_alone(study):
    assert observed(digits_only(study("rig")))[0] <= 2 * STATED[0]


def test_most_true_snapshots_are_stated_as_rare(study):
    scale, genuine, _ = scored(study("snapshots"), "same")
    assert reached(scale, genuine)[0] >= 0.75


def test_a_calibration_holds_for_other_people(study):
    assert all(cost - least <= 0.06 for cost, least in costs(study("rough")))


@pytest.mark.parametrize("name", ["snapshots/0015.jpg", "odd/nearly-black.jpg"])
def test_a_dark_hand_is_refused_or_of_low_quality(data, name):
    assert all(hand.quality < 0.3 for hand in thenar.embed_all(data / "eval" / name))


def test_clutter_is_no_second_hand(data):
    assert len(thenar.embed_all(data / "eval" / "odd" / "one-palm-and-clutter.jpg")) == 1


def accepted(folder):
    outcomes = list(thenar.embed_many(sorted(folder.glob("*.jpg"))))
    return sum(bool(outcome.templates) for outcome in outcomes), outcomes


def test_photos_with_no_person_give_no_hand(data):
    assert accepted(data / "eval" / "empty")[0] <= 1


def test_a_large_photo_needs_more_evidence_for_a_small_hand(data):
    # A shadow among broccoli and a zebra's leg come close to passing for backs.
    for path in sorted((data / "eval" / "empty").glob("*.jpg"))[:4:3]:
        assert thenar.embed_all(jpeg(enlarged(path, (4000, 3000)))) == []


def test_fists_are_refused_and_mostly_named(data):
    count, outcomes = accepted(data / "train" / "fists")
    assert count <= 2
    assert sum("a fist," in str(outcome.error) for outcome in outcomes) > len(outcomes) / 2
