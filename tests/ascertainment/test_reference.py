"""Agreement with OpenMx on the reference fits, and with SciPy on the selection probabilities."""

import numpy as np
import pytest

import allel_retroarg as ra
from allel_retroarg import ascertainment as asc
from tests.ascertainment.cases import CASES, EXPECTED, TOLERANCES, call, differences, load


@pytest.mark.parametrize("name", CASES)
def test_fit_matches_openmx(name):
    case = CASES[name]
    fit, found = differences(case)
    assert {key: value for key, value in found.items() if not value < TOLERANCES[key]} == {}
    assert fit.identified == case["identified"]
    assert any(fit.standard_errors.values()) == case["se_usable"]
    if case["identified"]:
        assert set(fit.at_bound) == set(case["at_bound"])
    if "G2" in case and name != "2_complete_ACE_fixed_uncorrected":
        assert fit.goodness_of_fit()["g2"].item() == pytest.approx(case["G2"], abs=1e-4)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case["identified"]])
def test_unidentified_fit_is_refused_with_what_to_supply(name):
    with pytest.raises(asc.NotIdentifiedError, match="Fit ACE if" if "ACDE" in name else "supply the prevalence"):
        call(CASES[name])(allow_unidentified=False)


@pytest.mark.parametrize("name", EXPECTED["threshold_ridge_scipy_only"])
def test_estimates_along_the_threshold_ridge(name):
    for point in EXPECTED["threshold_ridge_scipy_only"][name]:
        fit = call(CASES[name])(thresholds=point["t"])
        found = fit.estimates["A"], fit.estimates["C"], fit.minus2lnl
        assert found == pytest.approx((point["A"], point["C"], point["minus2lnL"]), abs=1e-4)


def test_selection_probabilities_keep_their_relative_accuracy():
    expected = load("selection_probabilities.csv")
    found = asc.selection_probabilities(expected["r"], expected["upper_tail"], expected["lower_tail"])
    assert found.columns == expected.columns
    np.testing.assert_allclose(found.to_numpy(), expected.to_numpy(), rtol=1e-9)


def test_the_published_call():
    mz, dz = [[-1, 83], [95, 83]], [[-1, 94], [82, 63]]
    fit = ra.ascertainment.fit_twins(mz=mz, dz=dz, model="ACE", prevalence=646 / 2060)
    assert (fit.estimates["A"], fit.minus2lnl) == pytest.approx((0.29101, 1092.88961), abs=1e-5)
