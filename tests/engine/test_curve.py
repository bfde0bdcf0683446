import numpy as np
import pytest

from allel_retroarg.engine import bumps as curve
from allel_retroarg.engine.plan import ContigPlan, MarkerRun
from allel_retroarg.model.genetic_map import GeneticMap
from allel_retroarg.null import significance
from tests.engine import naive


def peak_of(at, lod):
    cm = at / 1e6
    segment = ContigPlan(MarkerRun("1", False, 0, at, cm), GeneticMap.constant(), at, cm, [])
    (bump,) = curve.bumps(lod, lod == lod.max())
    return curve.locate(segment, lod, bump.top, curve.stretch_of(segment, lod, bump))


@pytest.mark.parametrize("seed", range(20))
def test_bumps_match_a_plain_search_at_any_threshold(seed):
    rng = np.random.default_rng(seed)
    lod = np.cumsum(rng.integers(-2, 3, 80)) + rng.integers(-3, 6, 80) * (seed % 2) * 1.0
    for level in (-np.inf, np.median(lod), lod.max()):
        found = curve.bumps(lod, lod >= level)
        assert [bump.top for bump in found] == [k for k in naive.tops(lod.tolist()) if lod[k] >= level]
        assert all(bump.basin.start + lod[bump.basin].argmax() == bump.top for bump in found)


def test_a_normal_likelihood_gives_its_mean_and_interval_on_an_uneven_grid():
    at = np.r_[1:2_000_000:500, 2_000_000:4_000_000:5000]
    peak = peak_of(at, 2.5 - ((at - 2_000_000) / 100_000) ** 2 / 2 / np.log(10))
    found = [peak[name] for name in ("ci_start", "pos", "ci_end")]
    np.testing.assert_allclose(found, [1_804_000, 2_000_000, 2_196_000], atol=1500)
    assert peak["cm"] == pytest.approx(peak["pos"] / 1e6)
    assert not peak["at_edge"]


def test_a_curve_that_rises_to_the_end_is_flagged():
    at = np.arange(1, 50) * 10_000
    assert peak_of(at, at / 50_000)["at_edge"]


def test_one_position_is_its_own_interval():
    peak = peak_of(np.array([700]), np.array([-0.2]))
    assert (peak["ci_start"], peak["pos"], peak["ci_end"]) == (700, 700, 700)


@pytest.mark.parametrize("count", [19, 20, 39, 99, 1000])
def test_the_threshold_is_where_the_adjusted_p_value_passes_alpha(count):
    rng = np.random.default_rng(count)
    maxima = rng.integers(0, 40, count) / 7
    lod = np.arange(90) / 14 * (1 + 1e-13)
    p = significance.p_adjusted(lod, maxima)
    np.testing.assert_array_equal(p, [(np.sum(maxima >= x - 1e-10) + 1) / (count + 1) for x in lod])
    np.testing.assert_array_equal(significance.significant(lod, significance.threshold(maxima)), p <= 0.05)


def test_too_few_relabellings_have_no_threshold():
    assert significance.threshold(np.arange(18.0)) is None


def test_inflation_is_the_factor_on_chi_squared():
    from scipy.special import erfc

    chi2 = 1.5 * np.random.default_rng(0).chisquare(1, 200_000)
    assert significance.inflation(erfc(np.sqrt(chi2 / 2))) == pytest.approx(1.5, abs=0.02)
