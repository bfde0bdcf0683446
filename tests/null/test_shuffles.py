"""Shuffles, and the strata and scores that covariates lead to."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from allel_retroarg.errors import InputError
from allel_retroarg.model.phenotype import make_phenotype
from allel_retroarg.null.relabellings import relabellings


def null_of(y, covariates=None, strata=None, count=0, seed=1):
    return relabellings(make_phenotype(y, covariates, strata), count, seed)


def test_every_order_within_strata_is_equally_likely():
    strata = np.array([0, 1, 0, 2, 0, 1, 0, 1])
    donors = null_of(np.arange(8.0), strata=strata, count=144_000).donors
    assert (strata[donors] == strata[:, None]).all()
    assert (np.arange(8) == np.sort(donors, axis=0).T).all()
    orders, counts = np.unique(8 ** np.arange(8) @ donors[:, 1:], return_counts=True)
    assert len(orders) == 24 * 6
    assert np.sum((counts - 1000) ** 2 / 1000) < 143 + 4 * np.sqrt(2 * 143)


def test_successive_shuffles_and_seeds_are_unrelated():
    a, b = (null_of(np.arange(50.0), count=4000, seed=seed).donors for seed in (1, 2))
    for x, y in ((a[:, 1:-1], a[:, 2:]), (a[:, 1:], b[:, 1:]), (a[:, 2:], b[:, 1:-1])):
        assert (x == y).mean() == pytest.approx(1 / 50, abs=0.0015)


def test_a_shuffle_depends_on_its_number_alone():
    null = null_of(np.arange(31) % 3 == 0, strata=np.arange(31) % 2, count=200, seed=2**70)
    later = replace(null, first=70, count=65)
    np.testing.assert_array_equal(later.labels[:, 1:], null.labels[:, 71:136])
    np.testing.assert_array_equal(null.scores[null.donors], null.labels)
    np.testing.assert_array_equal(null.relabel(null.scores * 1.0), null.labels)
    assert len(pickle.dumps(null)) < null.labels.size / 2
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(null)).labels, null.labels)


def test_within_crosses_the_strata():
    null = null_of([0, 1, 0, 1, 1, 0], strata=list("aabbab")).within(np.array([5, 5, 5, 5, 2, 5]))
    assert null.strata.tolist() == [0, 0, 1, 1, 2, 1]


def test_a_few_categories_give_exact_cells():
    rng = np.random.default_rng(1)
    sex, site = rng.integers(2, size=200), rng.choice(list("abc"), 200)
    y = rng.random(200) < 0.5
    crossed = null_of(y, strata={"sex": sex, "site": site}).strata
    np.testing.assert_array_equal(null_of(y, {"sex": sex, "site": site}).strata, crossed)
    np.testing.assert_array_equal(null_of(y, {"sex": sex}, site).strata, crossed)


def test_bands_balance_the_covariates_whatever_their_units():
    rng = np.random.default_rng(2)
    x, centre = rng.normal(size=(2000, 3)), rng.integers(2, size=2000)
    y = rng.random(2000) < 1 / (1 + np.exp(-x[:, 0] - x[:, 1] - centre))
    strata = null_of(y, x, centre).strata
    residual = y - (np.bincount(strata, y) / np.bincount(strata))[strata]
    assert abs(residual @ x).max() / np.sqrt(residual @ residual) < 0.5  # unadjusted, this z-score is 15
    assert 10 <= strata.max() < 48
    assert len(set(zip(strata, centre, strict=True))) == strata.max() + 1
    same = np.c_[x * [1e8, -1e-8, 1] + [1e9, 0, 3], x[:, 0] - x[:, 1], np.ones(2000), centre]
    assert len(set(zip(strata, null_of(y, same, centre).strata, strict=True))) < 2 * (strata.max() + 1)
    assert null_of(rng.permutation(y), x).strata.max() < 8


def test_equal_covariates_stay_together():
    rng = np.random.default_rng(3)
    age = rng.integers(20, 80, 400)
    strata = null_of(rng.random(400) < age / 100, age).strata
    assert strata.max() > 2
    assert len(set(zip(age, strata, strict=True))) == len(set(age))


def test_a_covariate_that_separates_some_people_sets_them_apart():
    rng = np.random.default_rng(4)
    sure = np.arange(300) < 60
    strata = null_of(sure | (rng.random(300) < 0.4), np.c_[sure, rng.normal(size=300)]).strata
    assert not set(strata[sure]) & set(strata[~sure])


def test_matched_sets_are_never_split():
    rng = np.random.default_rng(5)
    pair, y, x = np.arange(200) // 2, np.arange(200) % 2, rng.normal(size=200)
    np.testing.assert_array_equal(null_of(y, x[pair], pair).strata, pair)
    null = null_of(5 * x + rng.normal(size=200), x, pair)
    np.testing.assert_array_equal(null.strata, pair)
    assert abs(np.corrcoef(null.scores, x)[0, 1]) < 0.05
    with pytest.raises(InputError, match="matched sets"):
        null_of(y, x, pair)


def test_a_few_pairs_beside_a_large_stratum_stay_whole():
    rng = np.random.default_rng(8)
    sets, sex = np.r_[np.arange(20) // 2, np.full(380, 10)], rng.integers(2, size=400)
    y = np.r_[np.arange(20) % 2, rng.random(380) < 0.3 + 0.4 * sex[20:]]
    strata = null_of(y, sex, sets).strata
    np.testing.assert_array_equal(strata[:20], sets[:20])
    assert len(set(strata[20:])) == len(set(zip(strata[20:], sex[20:], strict=True))) == 2


@pytest.mark.parametrize("given", ["covariates", "strata"])
def test_adjusting_for_the_trait_itself_is_refused(given):
    y = np.arange(100) % 2
    with pytest.raises(InputError, match="determine the trait"):
        null_of(y, **{given: y})


def test_too_many_covariates_are_refused():
    with pytest.raises(InputError, match="too many"):
        null_of(np.arange(30) % 2, np.random.default_rng(6).normal(size=(30, 20)))


def test_skewed_traits_are_ranked_and_selected_ones_are_not():
    z = np.random.default_rng(7).normal(size=2000)
    scores = null_of(np.exp(3 * z)).scores
    assert (scores.min(), scores.max()) == (0, 127)
    assert np.corrcoef(scores, z)[0, 1] > 0.995
    tails = z[abs(z) > 1.3]
    assert np.corrcoef(null_of(tails).scores, tails)[0, 1] > 0.999


def test_a_psi_matrix_scores_by_its_log_ratio():
    psi = np.array([[0.9, 0.5, 0.1], [0.2, 0.2, 0.2], [0.1, 0.1, 0.9], [0.0, 0.5, 0.5]])
    assert (np.diff(null_of(psi).scores.astype(int)) > 0).all()
    np.testing.assert_array_equal(null_of(psi * [[1], [7], [0.1], [2]]).scores, null_of(psi).scores)
