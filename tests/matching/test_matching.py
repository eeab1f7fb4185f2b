import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import thenar
from conftest import made_up
from thenar.template.value import unpack

hands = st.builds(
    made_up, st.integers(0, 5), st.sets(st.integers(0, 5), max_size=4), st.integers(0, 3)
)


@given(
    st.lists(hands, max_size=3), st.lists(hands, max_size=3), st.sampled_from(["elastic", "cosine"])
)
def test_the_matrix_holds_each_match_either_way_round(probes, references, method):
    matrix = thenar.score_matrix(probes, references, method=method)
    assert matrix.shape == (len(probes), len(references))
    for (row, column), score in np.ndenumerate(matrix):
        a, b = probes[row], references[column]
        if np.isnan(score):
            with pytest.raises(thenar.NotComparableError, match="share"):
                thenar.match(a, b, method=method)
        else:
            assert thenar.match(a, b, method=method).score == pytest.approx(score, abs=1e-5)
            assert thenar.match(b, a, method=method).score == pytest.approx(score, abs=1e-5)


def test_a_matrix_larger_than_its_blocks():
    templates = [made_up(seed) for seed in range(140)]
    matrix = thenar.score_matrix(templates, templates[:67])
    assert np.array_equal(matrix > 0.99, np.eye(140, 67, dtype=bool))


def test_elastic_matching_follows_skin_that_slid():
    still, slid = made_up(0), made_up(0, slide=3)
    assert thenar.match(still, slid).regions["palm"] > 0.7
    assert thenar.match(still, slid, method="cosine").regions["palm"] < 0.05


def test_baselines_lower_all_but_a_perfect_score():
    plain = thenar.match(made_up(0), made_up(1)).score
    a, b = made_up(0, baseline=0.05), made_up(1, baseline=0.15)
    assert thenar.match(a, b).score == pytest.approx((plain - 0.2) / 0.8, abs=1e-3)
    assert thenar.match(b, b).score == pytest.approx(1)


def test_blur_counts_only_as_far_as_both_photos_have_it():
    sharp, blurred = made_up(0), made_up(0, blur=0.2)
    plain = thenar.match(sharp, made_up(1)).score
    assert thenar.match(blurred, made_up(1)).score == plain
    both = thenar.match(blurred, made_up(1, blur=0.1)).score
    assert both == pytest.approx((plain - 0.1) / 0.9, abs=1e-3)


def test_the_cosine_is_the_papers():
    a, b = made_up(0), made_up(0, slide=1, baseline=0.1)
    x, y = np.hstack([maps.features.reshape(2, -1) for maps in unpack([a, b])]).astype(float)
    expected = x @ y / np.linalg.norm(x) / np.linalg.norm(y)
    assert thenar.match(a, b, method="cosine").score == pytest.approx(expected, abs=1e-5)


def test_a_hidden_region_is_left_out_and_not_counted_against():
    result = thenar.match(made_up(0), made_up(0, hidden={1, 5}))
    assert result.score == pytest.approx(1, abs=1e-3)
    assert list(result.regions) == ["palm", "ring", "middle", "index"]
    assert result.overlap == pytest.approx(7 / 9)


def test_differently_framed_templates_are_not_compared():
    kinds = [made_up(0), made_up(0, kind="palm"), made_up(0, kind="palm", side=None)]
    assert np.array_equal(np.isnan(thenar.score_matrix(kinds, kinds)), ~np.eye(3, dtype=bool))
    with pytest.raises(thenar.NotComparableError, match="whole hand"):
        thenar.match(kinds[0], kinds[1])
    with pytest.raises(thenar.NotComparableError, match="side"):
        thenar.match(kinds[1], kinds[2])


def test_training_uses_the_score_that_users_get():
    torch = pytest.importorskip("torch")
    from thenar_export.training.elastic_loss import elastic_terms

    pair = [made_up(0, hidden={2}), made_up(0, hidden={5}, slide=1)]
    terms = sum(
        elastic_terms(
            torch.tensor(maps.features).float().movedim(-1, 2), torch.tensor(maps.shown)[:, :, None]
        ).sum(dim=1)
        for maps in unpack(pair)
    )
    score = terms[0] / (terms[2] * terms[3]).sqrt()
    assert thenar.match(*pair).score == pytest.approx(score.item(), abs=1e-5)


def test_bad_arguments_say_what_is_allowed():
    with pytest.raises(thenar.ArgumentError, match="'elastic', 'cosine'"):
        thenar.match(made_up(0), made_up(1), method="best")
    with pytest.raises(thenar.ArgumentError, match="two lists"):
        thenar.score_matrix(made_up(0), [made_up(1)])
