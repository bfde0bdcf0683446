"""The genome as a yardstick, and p-values beyond the relabellings."""

import numpy as np
import pytest

from allel_retroarg.null.significance import p_adjusted, p_extrapolated
from allel_retroarg.null.yardstick import FACTORS, Yardstick, count_reaching


@pytest.mark.parametrize(("inflation", "allowance", "rate"), [(1, 1, 0.1), (2, 1, 0.1), (1.3, 1.6, None)])
def test_a_wrong_scale_is_absorbed_unless_it_is_allowed(inflation, allowance, rate):
    rng, p_values = np.random.default_rng(1), []
    for _ in range(1000):
        blocks = rng.gumbel(2, 0.4, (70, 100))
        blocks[:, 0] *= inflation
        maxima = blocks[:10].max(axis=0) - 2
        yardstick = Yardstick.measure(blocks[10:] - 2, -2, allowance)
        p_values.append(p_adjusted(maxima[:1], yardstick.raised(maxima[1:]))[0])
    found = np.mean(np.array(p_values) <= 0.1)
    assert found == pytest.approx(rate, abs=0.03) if rate else found > 0.3


@pytest.mark.parametrize("factor", [1, 1.25, 1.6])
def test_counts_follow_the_factor(factor):
    scores = np.random.default_rng(2).chisquare(1, (50, 5001))
    reached = Yardstick(np.r_[factor, np.ones(5000)], 0).reached(count_reaching(scores, FACTORS))
    exact = (scores[:, 1:] * factor >= scores[:, :1]).sum(axis=1)
    np.testing.assert_allclose(reached, exact, **{} if factor in FACTORS else {"rtol": 0.05, "atol": 2})


def test_the_tail_continues_the_counts():
    maxima, scores = np.random.default_rng(3).gumbel(1, 0.4, 5000), np.array([1, 2, 5, 7, 1000])
    found = p_extrapolated(scores, maxima)
    np.testing.assert_array_equal(found[:2], p_adjusted(scores[:2], maxima))
    np.testing.assert_allclose(np.log10(found[2:4]), (1 - scores[2:4]) / 0.4 / np.log(10), atol=0.35)
    assert found[4] == 1e-300
    assert np.isnan(p_extrapolated(scores, maxima[:100])).all()
