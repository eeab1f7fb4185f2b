import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import thenar
from conftest import PALM, SAME_HAND, STRANGER, changed_somewhere, made_up
from thenar.calibration.conditions import conditions
from thenar.calibration.likelihood import cllr, cllr_min, elub, logistic
from thenar.calibration.scales import shipped
from thenar.evaluation.calibrate import calibrate_study
from thenar.evaluation.study import Study
from thenar.matching.scoring import FalseMatchRate
from thenar.report.calibration import calibration_page
from thenar.report.words import rate_text
from thenar.support.labels import Label
from thenar.template.packing import without


def ratios(seed, apart):
    rng = np.random.default_rng(seed)
    return rng.normal(apart, 1.2, 150).round(2), rng.normal(-apart, 1.0, 4000).round(2)


@pytest.mark.parametrize(("seed", "apart"), [(0, 0.5), (1, 1.5), (2, 3), (3, 6)])
def test_the_costs_and_bounds_are_lirs(seed, apart):
    metrics = pytest.importorskip("lir.metrics")
    from lir.algorithms import bayeserror
    from lir.data.models import LLRData

    same, different = ratios(seed, apart)
    logs, truth = np.append(same, different), np.repeat([1, 0], [len(same), len(different)])
    data = LLRData(features=logs, hypothesis=truth)
    assert cllr(same, different) == pytest.approx(metrics.cllr(data))
    assert cllr_min(same, different) == pytest.approx(metrics.cllr_min(data), abs=1e-6)
    assert elub(same, different) == pytest.approx(bayeserror.elub(data), abs=0.021)


def test_the_line_is_scikit_learns():
    same, different = ratios(0, 0.5)
    model = LogisticRegression(alpha=0, class_weight="balanced")
    model.fit(np.append(same, different)[:, None], np.repeat([1, 0], [len(same), len(different)]))
    expected = np.append(model.coef_, model.intercept_) / np.log(10)
    assert logistic(same, different) == pytest.approx(expected, abs=0.02)


def test_every_match_has_a_rate_and_none_a_ratio(template):
    same, stranger = thenar.match(template, SAME_HAND), thenar.match(template, STRANGER)
    assert same.false_match_rate.is_bound and 1e-5 < same.false_match_rate.value < 1e-3
    assert not stranger.false_match_rate.is_bound and stranger.false_match_rate.value > 0.005
    assert "casework" in same.false_match_rate.population and same.likelihood_ratio is None
    assert thenar.match(template, SAME_HAND, method="cosine").false_match_rate is None
    assert thenar.match(made_up(0), made_up(1)).false_match_rate is None


def test_a_score_counts_for_less_when_less_shows(template):
    scale, part = shipped().scales["hand same"], without(template, ["palm", "thumb", "little"])
    whole, fingers = scale.rate(
        scale.standardised(0.2, conditions([template], [template, part])[0])
    )
    assert fingers > 2 * whole


def test_words_never_overstate():
    assert rate_text(FalseMatchRate(1 / 1299, False, "")) == "about 1 in 1,200"
    assert rate_text(FalseMatchRate(1e-4, True, "")) == "no more than 1 in 10,000"


@pytest.fixture(scope="module")
def lab():
    """A stand-in lab: made-up templates of 40 people, four each."""
    labels = [Label(PALM, str(n), "right") for n in range(40) for _ in range(4)]
    templates = [made_up(n, slide=slide) for n in range(40) for slide in range(4)]
    return calibrate_study(Study(labels, templates, {}), "same", "<our> lab")


def test_a_labs_calibration_gives_bounded_ratios(lab, tmp_path):
    (tmp_path / "lab.json").write_bytes(lab.calibration.to_bytes())
    own = thenar.Calibration.load(tmp_path / "lab.json")
    same, stranger = (thenar.match(made_up(90), made_up(n), calibration=own) for n in (90, 91))
    assert own == lab.calibration and lab.cllr - lab.cllr_min < 0.05
    assert same.likelihood_ratio.is_bound and 100 < same.likelihood_ratio.value <= 780 / 3 + 1e-6
    assert 1 / 40 - 1e-9 <= stranger.likelihood_ratio.value < 1
    assert b"&lt;our&gt; lab" in calibration_page(lab)


def test_a_calibration_answers_only_for_what_it_was_fitted_on(lab, template):
    partial = thenar.match(made_up(1), without(made_up(1), ["palm"]), calibration=lab.calibration)
    assert partial.likelihood_ratio is None and "No likelihood ratio" in partial.notes[0]
    with pytest.raises(thenar.ModelMismatchError, match="thenar calibrate"):
        thenar.match(template, template, calibration=lab.calibration)
    with pytest.raises(thenar.CalibrationError, match="--hands opposite"):
        lab.calibration.scale_for(made_up(0), "opposite")


def test_too_little_data_is_refused(people, run, tmp_path):
    status, _, error = run("calibrate", people, "--out", tmp_path / "lab.json")
    assert status == 1 and "genuine pairs of 6 people" in error
    assert not (tmp_path / "lab.json").exists()


@given(st.data())
def test_a_changed_file_is_refused_or_usable(lab, tmp_path_factory, data):
    table = changed_somewhere(json.loads(lab.calibration.to_bytes()), data)
    (path := tmp_path_factory.getbasetemp() / "changed.json").write_text(json.dumps(table))
    with suppress(thenar.ThenarError):
        result = thenar.match(made_up(0), made_up(1), calibration=thenar.Calibration.load(path))
        assert 0 < result.false_match_rate.value <= 1
