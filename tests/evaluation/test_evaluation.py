import json
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_curve, top_k_accuracy_score

import thenar
from thenar.evaluation.trial import Trial


def synthetic(seed=0, people=60, probes=4, spread=0.0):
    """One gallery photo of each person, then the probes; some people are easier than others."""
    rng = np.random.default_rng(seed)
    who = np.concatenate([np.arange(people), np.arange(people).repeat(probes)])
    roles = ["gallery"] * people + ["probe"] * people * probes
    trial = Trial.of([f"{n:03}" for n in who], ["right"] * len(who), roles)
    ease = (2.5 + spread * rng.normal(size=people))[who[people:], None]
    return trial, (rng.normal(size=trial.genuine.shape) + ease * trial.genuine).astype("f4")


def test_the_figures_are_scikit_learns():
    trial, scores = synthetic()
    figures = trial.figures(scores)
    fmr, found, thresholds = roc_curve(
        trial.genuine.ravel(), scores.ravel(), drop_intermediate=False
    )
    crossing = np.abs(fmr - (1 - found)).argmin()
    assert figures.eer.value == pytest.approx((fmr + 1 - found)[crossing] / 2, abs=1e-4)
    assert list(figures.fnmr_at_fmr) == [0.01, 0.001]
    for limit, rate in figures.fnmr_at_fmr.items():
        assert rate.value == pytest.approx(1 - found[fmr <= limit].max())
    for threshold, *rates in figures.det:
        at = thresholds == np.float32(threshold)
        assert rates == pytest.approx([fmr[at][0], 1 - found[at][0]])
    truth = trial.genuine.argmax(axis=1)
    expected = [top_k_accuracy_score(truth, scores, k=k) for k in range(1, 31)]
    assert figures.cmc == pytest.approx(expected)
    assert (figures.rank1.value, figures.rank30.value) == (figures.cmc[0], figures.cmc[-1])
    strangers = np.where(trial.genuine, -9, scores).max(axis=1)
    mates = np.where(scores.argmax(axis=1) == truth, scores.max(axis=1), -9)
    fpir, found, _ = roc_curve(np.repeat([1, 0], len(mates)), np.append(mates, strangers))
    assert figures.fnir_at_fpir[0.1].value == pytest.approx(1 - found[fpir <= 0.1].max())


def test_a_refusal_and_a_tie_are_misses():
    trial = Trial.of([*"abaaba"], [None] * 6, ["gallery"] * 2 + ["probe"] * 4)
    figures = trial.figures(np.array([[0.9, 0.1], [np.nan] * 2, [0.3, 0.8], [0.5, 0.5]], "f4"))
    assert (figures.rank1.value, figures.rank30.value) == (0.5, 0.75)


def test_the_other_hand_takes_no_part_and_all_pairs_count_once():
    trial = Trial.of([*"aaabb"], ["left", "left", "right", "left", "left"], [None] * 5)
    figures = trial.figures(np.ones((5, 5), "f4"))
    assert (figures.probes, figures.genuine_pairs, figures.impostor_pairs) == (4, 2, 6)


def test_intervals_hold_the_truth_when_errors_cluster_by_person():
    truth = np.mean([t.figures(s).eer.value for t, s in [synthetic(99, 900, spread=1.5)]])
    rates = [t.curve(s).eer() for t, s in (synthetic(n, 40, 10, 1.5) for n in range(60))]
    assert 0.87 <= np.mean([rate.low <= truth <= rate.high for rate in rates]) <= 1
    assert np.mean([rate.high - rate.low for rate in rates]) < 0.15


def test_no_errors_is_not_a_promise_of_none():
    trial, _ = synthetic()
    figures = trial.figures(trial.genuine.astype("f4"))
    assert figures.eer.value == 0 < figures.eer.high and figures.rank1.low < 1


def test_a_folder_for_each_person(people):
    result = thenar.evaluate(people)
    assert (result.photos, result.people, result.overall.genuine_pairs) == (24, 6, 18)
    assert min(result.overall.rank1.value, result.regions["palm"].rank1.value) > 0.9
    assert thenar.evaluate(people, hands="opposite").overall.genuine_pairs == 18


def test_the_command_with_groups_a_refusal_and_a_duplicate(people, tmp_path, run):
    folder = shutil.copytree(people, tmp_path / "photos")
    Image.new("RGB", (256, 256)).save(folder / "person 0" / "2.jpg")
    shutil.copy(folder / "person 1" / "1.jpg", folder / "person 2" / "2.jpg")
    rows = [
        f"person {n}\\{pose}.jpg;{n};{'Probe' if pose else 'gallery'};{'<b>' if n % 2 else 'x'}"
        for n in range(6)
        for pose in range(3)
    ]
    (folder / "l.csv").write_text("\ufeffFile;Person;Role;Camera\r\n" + "\r\n".join(rows))
    status, out, error = run(
        "evaluate", folder / "l.csv", "--json", "--report", tmp_path / "r.html"
    )
    result = json.loads(out)
    assert status == 0 and "duplicate file under different people" in error
    assert result["overall"]["rank1"]["value"] == pytest.approx(10 / 12)
    assert len(result["refusals"]) == 1
    assert result["groups"]["camera"]["<b>"]["figures"]["impostor_pairs"] == 12
    page = (tmp_path / "r.html").read_text()
    assert page.count("<svg") == 2 and "<b>" not in page and "http:" not in page
    assert "83.33%" in run("evaluate", folder / "l.csv")[1]


def test_labels_with_nothing_to_measure_say_so(people, tmp_path):
    with pytest.raises(thenar.LabelError, match="lists no photo"):
        thenar.evaluate(people / "person 0")
    shutil.copytree(people / "person 0", tmp_path / "one")
    with pytest.raises(thenar.LabelError, match="two people"):
        thenar.evaluate(tmp_path)
