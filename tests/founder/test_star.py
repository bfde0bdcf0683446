"""The star model's kernels, a chromosome's relatives, and the regressions."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from allel_retroarg.finemap import estimates, relatives
from allel_retroarg.finemap.star import Star, flank_ratios
from allel_retroarg.kernels import star as kernels
from tests.founder import naive
from tests.founder.studies import plant


def sample(seed, people=12, sites=40):
    study = plant(np.random.default_rng(seed), np.full(people, 0.4), sites, age=400)
    return study.g.reshape(sites, -1).astype(np.uint8), study.pos, study.founder.astype(np.uint8)


@pytest.mark.parametrize("gap", [0, 1, 17, 40])
def test_consensus(gap):
    alleles, _, _ = sample(gap)
    weights = np.random.default_rng(gap).random(24)
    assert_array_equal(kernels.consensus(alleles, weights, gap), naive.consensus(alleles, weights, gap, 0.03))


def test_consensus_follows_the_last_chromosome_however_far():
    alleles = np.random.default_rng(1).integers(0, 2, (3000, 6)).astype(np.uint8)
    founder = kernels.consensus(alleles, np.array([1, 0.1, 0.1, 0.1, 0.1, 0.1]), 1500)
    assert_array_equal(founder, alleles[:, 0])


@pytest.mark.parametrize("sites", [1, 30, 300])
def test_background(sites):
    rng = np.random.default_rng(sites)
    matches = rng.random((sites, 9)) > np.linspace(0, 0.7, 9) ** 2
    weights = (np.arange(9) % 4 != 1).astype(float)
    chance = np.ones(matches.shape, np.float32)
    kernels.background(matches, weights, chance)
    left, right = (
        naive.background(m, weights, kernels.SHRINKAGE, kernels.LEVELS, 0.01) for m in (matches, matches[::-1])
    )
    assert_allclose(chance, np.sqrt(left * right[::-1]), rtol=1e-5)


@pytest.mark.parametrize("sites", [1, 2, 25])
@pytest.mark.parametrize("age", [10, 150, 5000])
def test_flank_ratios_sum_over_breakpoints(sites, age):
    rng = np.random.default_rng(sites)
    emission = rng.choice([0.002, 1.1, 2, 5], (sites, 6)).astype(np.float32)
    morgans = np.r_[0, rng.uniform(1e-4, 2e-3, sites - 1), 0]
    found = np.array(flank_ratios(emission, morgans, age))
    for gap in range(sites + 1):
        sides = naive.breakpoints(emission.astype(float), morgans, age, gap)
        assert_allclose(found[:, gap], [side.sum(axis=0) for side in sides], rtol=1e-3)


@pytest.mark.parametrize("gap", [0, 1, 16, 39, 40])
def test_descent_and_segments(gap):
    alleles, pos, founder = sample(3)
    star = Star(SimpleNamespace(alleles=alleles, pos=pos, cm=pos / 1e6), founder, np.ones(24, bool))
    some = np.arange(0, 24, 2)
    descent = star.descent(200, gap, some)
    assert_allclose(descent, naive.descent(star.emission[:, some].astype(float), star.morgans, 200, gap), atol=2e-3)
    for h, before, after, chance in zip(some, *star.segments(descent, gap, some), descent.T, strict=True):
        ends = [k for k in range(40) if alleles[k, h] != founder[k] and chance[k] < 0.5]
        assert before == max((k for k in ends if k < gap), default=-1)
        assert after == min((k for k in ends if k >= gap), default=40)


@pytest.mark.parametrize("mode", range(3))
def test_best_cuts(mode):
    rng = np.random.default_rng(mode)
    keys, residual = rng.integers(400, 440, (8, 64)).astype(np.int16), rng.normal(size=27)
    residual = (residual - residual.mean()) / residual.std()
    chi2, cuts, coding = np.empty(8), np.empty(8, np.int64), naive.CODINGS[mode].astype(float)
    kernels.best_cuts(keys, residual, coding, chi2, cuts)
    for row, found, cut in zip(keys[:, :54], chi2, cuts, strict=True):
        best, key = naive.best_cut(row, residual, coding)
        assert found == pytest.approx(best, abs=1e-4)
        assert key is None or cut == key


@pytest.mark.parametrize(("people", "gap"), [(1, 90), (2, 0), (12, 3), (12, 90), (12, 200), (150, 90)])
def test_nearest_relatives(people, gap):
    alleles, _, _ = sample(people, people, 200)
    closeness = naive.closeness(alleles, gap, 64 * relatives.WORDS, relatives.SLACK)
    best = []
    for h, row in enumerate(relatives.nearest_relatives(alleles, gap)):
        listed, others = row[row >= 0], np.flatnonzero(np.arange(2 * people) // 2 != h // 2)
        assert len(set(listed)) == len(listed) and set(listed) <= set(others)
        assert (row[len(listed) :] == -1).all() and (np.diff(closeness[h, listed]) <= 0).all()
        if 2 * people <= relatives.WINDOW:
            assert_array_equal(closeness[h, listed], np.sort(closeness[h, others])[::-1][: relatives.RELATIVES])
        best.append(closeness[h, listed].max(initial=0) == closeness[h, others].max(initial=0))
    assert np.mean(best) >= 0.95


@pytest.fixture
def no_ridge(monkeypatch):
    monkeypatch.setattr(estimates, "RIDGE", 1e-9)


@pytest.mark.parametrize("groups", [1, 3])
def test_regressions(groups, no_ridge):
    rng = np.random.default_rng(groups)
    strata = np.arange(600) % groups
    x = rng.binomial(2, 0.1 + 0.1 * strata) * rng.uniform(0.7, 1, 600)
    y = x + strata + rng.normal(size=600)
    assert_allclose(estimates._linear(x, y, strata)[:2], naive.linear(x, y, strata), rtol=1e-6)
    status = (rng.random(600) < expit(x - strata)).astype(float)
    assert_allclose(estimates._logistic(x, status, strata), naive.logistic(x, status, strata), rtol=0.01)


def test_matched_pairs_give_the_conditional_estimate(no_ridge):
    y = np.arange(400) % 2.0
    x = np.random.default_rng(1).binomial(2, 0.1 + 0.15 * y).astype(float)
    found = estimates._logistic(x, y, np.arange(400) // 2)
    assert_allclose(found[:2], naive.matched_pairs(x[1::2] - x[::2]), rtol=1e-3)


def test_a_haplotype_of_cases_alone_has_a_finite_effect():
    y = np.arange(200) % 2.0
    slope, variance, _ = estimates._logistic(y * (np.arange(200) < 60), y, np.zeros(200, int))
    assert 2 < slope < 10 and 0 < variance < 10
