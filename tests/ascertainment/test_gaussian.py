"""Rectangle probabilities against adaptive quadrature."""

import numpy as np
import pytest

from allel_retroarg import InputError
from allel_retroarg.ascertainment import rectangle_probability, selection_probabilities
from tests.ascertainment import naive


def random_limits(rng, k, reach):
    lower, upper = np.sort(rng.uniform(-reach, reach, (2, k)), axis=0)
    return np.where(rng.random(k) < 0.35, -np.inf, lower), np.where(rng.random(k) < 0.35, np.inf, upper)


def test_two_dimensions_are_accurate_in_the_tails():
    rng = np.random.default_rng(0)
    for _ in range(300):
        (lower, upper), r = random_limits(rng, 2, 5), rng.uniform(-0.95, 0.95)
        expected = naive.bivariate_rectangle(lower, upper, r)
        assert rectangle_probability(lower, upper, [[1, r], [r, 1]]) == pytest.approx(expected, rel=1e-9, abs=1e-100)


@pytest.mark.parametrize(("k", "tolerance"), [(1, 1e-13), (3, 1e-10), (4, 1e-10), (5, 1e-10), (6, 1e-10), (8, 3e-5)])
def test_any_dimension_with_means_and_scales(k, tolerance):
    rng = np.random.default_rng(k)
    for _ in range(20 if k < 6 else 3):
        lower, upper = random_limits(rng, k, 2.5)
        loadings, mean, sd = (
            rng.choice([-1, 1], k) * rng.uniform(0.5, 0.995, k),
            rng.normal(size=k),
            rng.uniform(1, 9, k),
        )
        cov = (np.outer(loadings, loadings) + np.diag(1 - loadings**2)) * np.outer(sd, sd)
        found = rectangle_probability(mean + sd * lower, mean + sd * upper, cov, mean)
        assert found == pytest.approx(naive.one_factor_rectangle(lower, upper, loadings), abs=tolerance)


def test_orthants_at_zero_and_perfect_correlation():
    r = np.array([-1, -0.5, 0, 0.5, 1])
    cov = np.moveaxis([[r * 0 + 1, r], [r, r * 0 + 1]], -1, 0)
    np.testing.assert_allclose(rectangle_probability(0, np.inf, cov), 0.25 + np.arcsin(r) / (2 * np.pi), atol=1e-15)
    assert selection_probabilities(1, 0.1).row(0)[3:] == pytest.approx((0.1, 0.1, 0, 0.2))


def test_many_rectangles_at_once_sum_to_one():
    edges = np.array([-np.inf, *np.linspace(-2, 2, 10), np.inf])
    cells = np.indices((11, 11, 11)).reshape(3, -1).T
    cov = [[1, 0.7, -0.2], [0.7, 1, 0.3], [-0.2, 0.3, 1]]
    assert rectangle_probability(edges[cells], edges[cells + 1], cov).sum() == pytest.approx(1, abs=1e-10)


@pytest.mark.parametrize(
    ("lower", "upper", "cov", "message"),
    [
        ([1, 0], [0, 1], np.eye(2), "lower limit"),
        ([0, np.nan], [1, 1], np.eye(2), "lower limit"),
        ([0, 0], [1, 1], [[1, 2], [2, 1]], "positive definite"),
        ([0, 0], [1, 1], [[1, 0.2], [0.3, 1]], "symmetric"),
        ([0, 0, 0], [1, 1, 1], np.eye(2), "k x k"),
        (0, 1, np.eye(101), "limit is 100"),
    ],
)
def test_bad_rectangles_are_refused(lower, upper, cov, message):
    with pytest.raises(InputError, match=message):
        rectangle_probability(lower, upper, cov)


@pytest.mark.parametrize("arguments", [(1.1, 0.1), (0.5, 10), (0.5, 0.6, 0.6), ([0, 0.5], [0.1, 0.2, 0.3])])
def test_bad_designs_are_refused(arguments):
    with pytest.raises(InputError, match=r"correlation|shares|one length"):
        selection_probabilities(*arguments)
