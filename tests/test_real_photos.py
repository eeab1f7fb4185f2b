"""Floors for the shipped model on real photos. benchmarks/ gives the full figures."""

import pytest

import thenar
from protocol import embedded, figures
from rates import STATED, costs, digits_only, observed


@pytest.fixture(scope="module")
def sets(data):
    names = ("studio", "rough", "palms")
    return {name: embedded(data / "eval" / name, thenar.Recognizer()) for name in names}


@pytest.mark.parametrize(
    ("name", "rank1", "eer"),
    [("studio", 0.98, 0.015), ("rough", 0.9, 0.05), ("palms", 0.998, 1e-3)],
)
def test_accuracy(sets, name, rank1, eer):
    found = figures(sets[name])
    assert found.rank1.value >= rank1 and found.eer.value <= eer


def test_int8_costs_no_accuracy(data, sets):
    exact = figures(embedded(data / "eval" / "studio", thenar.Recognizer(precision="fp32")))
    found = figures(sets["studio"])
    assert found.rank1.value == pytest.approx(exact.rank1.value, abs=0.005)
    assert found.eer.value == pytest.approx(exact.eer.value, abs=0.005)


def test_sides(sets):
    pairs = zip(sets["studio"].templates, sets["studio"].labels, strict=True)
    assert sum(not template or template.side != label.side for template, label in pairs) <= 15


@pytest.mark.parametrize(("name", "eer"), [("studio", 0.21), ("palms", 0.15)])
def test_opposite_hands(sets, name, eer):
    assert figures(sets[name], hands="opposite").eer.value <= eer


def test_the_shipped_rates_hold(sets):
    for study in (sets["studio"], sets["rough"], digits_only(sets["studio"])):
        assert all(rate <= 3 * stated for rate, stated in zip(observed(study), STATED, strict=True))


def test_a_calibration_holds_for_other_people(sets):
    assert all(cost - least <= 0.05 for cost, least in costs(sets["rough"]))


def accepted(folder):
    outcomes = list(thenar.embed_many(sorted(folder.glob("*.jpg"))))
    return sum(bool(outcome.templates) for outcome in outcomes), outcomes


@pytest.mark.parametrize(("name", "most"), [("empty", 1), ("backs", 9)])
def test_what_is_not_a_palm_is_refused(data, name, most):
    assert accepted(data / "eval" / name)[0] <= most


def test_fists_are_refused_and_mostly_named(data):
    count, outcomes = accepted(data / "train" / "fists")
    assert count <= 2
    assert sum("a fist," in str(outcome.error) for outcome in outcomes) > len(outcomes) / 2
