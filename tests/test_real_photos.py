"""Floors for the shipped model on real photos. benchmarks/accuracy.py gives the full figures."""

import numpy as np
import pytest

import thenar
from protocol import Trial, embed_set, trial


def embedded(folder, precision="int8"):
    recognizer = thenar.Recognizer(precision=precision)
    return embed_set(folder, lambda path, _: recognizer.embed(path))


def test_the_protocol_counts_a_refusal_as_a_miss():
    scores = np.array([[0.9, 0.1], [0.3, 0.8], [-2, -2], [0.7, 0.2]])
    genuine = np.array([[1, 0], [0, 1], [1, 0], [1, 0]], dtype=bool)
    result = Trial(scores, genuine, ~genuine)
    assert (result.rank1, result.eer) == (0.75, 0.25)


@pytest.mark.parametrize(("name", "rank1", "eer"), [("studio", 0.93, 0.04), ("rough", 0.70, 0.15)])
def test_accuracy(data, name, rank1, eer):
    hands = embedded(data / "eval" / name)
    result = trial(hands)
    assert result.rank1 >= rank1
    assert result.eer <= eer
    if name == "studio":
        assert hands.right_side >= 0.98
        exact = trial(embedded(data / "eval" / name, "fp32"))
        assert (result.rank1, result.eer) == pytest.approx((exact.rank1, exact.eer), abs=0.005)


@pytest.mark.parametrize(("name", "most"), [("empty", 1), ("backs", 9)])
def test_what_is_not_a_palm_is_refused(data, name, most):
    assert embedded(data / "eval" / name).accepted <= most


def test_fists_are_refused_and_mostly_named(data):
    outcomes = list(thenar.embed_many(sorted((data / "train" / "fists").glob("*.jpg"))))
    assert sum(bool(outcome.templates) for outcome in outcomes) <= 2  # As the model card says.
    assert sum("a fist," in str(outcome.error) for outcome in outcomes) > len(outcomes) / 2
