"""The trend test under every relabelling."""

import numpy as np
import pytest

from allel_retroarg.methods.trend import trend_scores
from allel_retroarg.model.phenotype import make_phenotype
from allel_retroarg.null.relabellings import relabellings
from tests.windows import naive
from tests.windows.studies import small_study, status


def chi2(region, null):
    return np.concatenate(list(trend_scores(region, np.arange(len(region.pos)), null)))


@pytest.mark.parametrize(("people", "strata"), [(9, 1), (40, 20), (60, 3), (2500, 2)])
@pytest.mark.parametrize("binary", [True, False])
def test_matches_the_formula(people, strata, binary):
    rng = np.random.default_rng(people)
    study = small_study(rng, 6, people, haploid=0.2, missing=0.2)
    study.calls[0], study.calls[1], study.calls[2] = -1, 1, rng.integers(2, size=(people, 2))
    y = status(rng, people) if binary else rng.random(people) ** 0.1
    null, region = relabellings(make_phenotype(y, strata=np.arange(people) % strata), 5, 1), study.region
    expected = [[naive.trend(calls, labels, null.strata) for labels in null.labels.T * 1.0] for calls in region.calls]
    np.testing.assert_allclose(chi2(region, null), expected, rtol=1e-9, atol=1e-11)


def test_calls_that_fail_in_cases_leave_it_chi_squared():
    rng = np.random.default_rng(1)
    study, y = small_study(rng, 900, 300, missing=0), status(rng, 300)
    study.calls[rng.random((900, 300)) < 0.8 * y] = -1
    scores = chi2(study.region, relabellings(make_phenotype(y), 200, 1))
    assert scores[:, 0].mean() == pytest.approx(1, abs=0.15)
    assert scores[:, 1:].mean() == pytest.approx(1, abs=0.02)
