"""Twin tables: the ascertainment schemes, inference, edges and refusals."""

import numpy as np
import pytest
from scipy import stats

from allel_retroarg import InputError
from allel_retroarg.ascertainment import NotIdentifiedError, fit_twins
from tests.ascertainment import naive

MZ, DZ = [[329, 83], [95, 83]], [[201, 94], [82, 63]]
CASES_MZ, CASES_DZ = [[-1, 83], [95, 83]], [[-1, 94], [82, 63]]


@pytest.mark.parametrize("prevalence", [0.2, 1e-4])
@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({"ascertainment": "complete"}, [[0, 1], [1, 1]]),
        ({"ascertainment": "single"}, [[0, 1], [1, 2]]),
        ({"pi": 0.3}, [[0, 0.3], [0.3, 0.51]]),
        ({"ascertainment": "twin1"}, [[0, 0], [1, 1]]),
        ({"ascertainment": [[0.1, 1], [1, 1]]}, [[0.1, 1], [1, 1]]),
    ],
)
def test_expected_counts_give_back_the_truth(prevalence, options, weights):
    sampled = [naive.cell_probabilities(r, [stats.norm.isf(prevalence)]) * weights for r in (0.8, 0.5)]
    fit = fit_twins(*(1000 * cells / cells.sum() for cells in sampled), prevalence=prevalence, **options)
    assert [fit.estimates[name] for name in "ACE"] == pytest.approx([0.6, 0.2, 0.2], abs=1e-6)
    np.testing.assert_allclose(fit.expected()["expected"], fit.expected()["observed"], rtol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_random_tables_reach_the_naive_maximum(seed):
    rng = np.random.default_rng(seed)
    mz, dz = rng.integers(0, 12, (2, 2, 2)) + np.eye(2, dtype=int) * 6
    mz[0, 0] = -1  # in one table only
    fit = fit_twins(mz, dz, thresholds=0.4)
    at_estimates = naive.tables_minus2lnl(mz, dz, fit.estimates["r_mz"], fit.estimates["r_dz"], [0.4], 1)
    assert fit.minus2lnl == pytest.approx(at_estimates, abs=1e-7)
    assert fit.minus2lnl <= naive.best_ace(mz, dz, [0.4], 1, [(0.5, 0.5)]) + 1e-6


def test_one_prevalence_fixes_the_threshold_of_affection_and_the_rest_are_estimated():
    weights = np.array([[0, 0, 1], [0, 0, 1], [1, 1, 1]])
    tables = [1e5 * naive.cell_probabilities(r, [1.0, 2.0]) * weights for r in (0.7, 0.45)]
    fit = fit_twins(*tables, ascertainment="complete", above=1, prevalence=stats.norm.sf(2))
    assert [fit.estimates[name] for name in ("A", "C", "t1", "t2")] == pytest.approx([0.5, 0.2, 1, 2], abs=1e-6)
    assert fit.standard_errors["t2"] is None


def test_no_discordant_mz_pair_puts_e_on_its_bound():
    fit = fit_twins([[80, 0], [0, 20]], [[70, 10], [10, 10]])
    assert "E" in fit.at_bound
    _, estimate, _, lower, upper = fit.intervals("E").row(0)
    assert lower <= estimate < 1e-5 < upper
    assert fit.test({"E": upper})["chi2"].item() == pytest.approx(3.841459, abs=1e-3)


def test_limit_against_a_steep_edge_is_on_the_profile():
    fit = fit_twins([[0, 1], [7, 984]], [[0, 207], [213, 572]], ascertainment="single", prevalence=0.7)
    for limit in fit.intervals("A").row(0)[3:]:
        assert fit.test({"A": limit})["chi2"].item() == pytest.approx(3.841459, abs=1e-3)


def test_likelihood_ratio_tests():
    ade, ae, ce, e = (fit_twins(MZ, DZ, model) for model in ("ADE", "AE", "CE", "E"))
    tests = ade.compare(ae, e)
    assert tests["chi2"].to_list() == pytest.approx([0.17672, 47.51502], abs=1e-4)
    assert tests["df"].to_list() == [1, 2]
    assert tests["p_chi2"][0] == pytest.approx(stats.chi2.sf(0.17672, 1), abs=1e-4) == 2 * tests["p_value"][0]
    assert ade.test({"D": 0}).row(0)[1:] == pytest.approx(tests.row(0)[1:], abs=1e-5)
    assert fit_twins(MZ, DZ).compare(ae)["p_value"].item() == 1
    assert ae.test({"A": 0.5, "E": 0.5})["df"].item() == 1
    interior = fit_twins(MZ, DZ, "AE", thresholds="per_twin").compare(ae)
    assert interior["p_value"].item() == interior["p_chi2"].item()
    with pytest.raises(InputError, match="not nested"):
        ade.compare(ce)
    with pytest.raises(InputError, match="same data"):
        ade.compare(fit_twins(MZ, MZ, "AE"))
    with pytest.raises(InputError, match="cannot take A = 2"):
        ae.test({"A": 2})


def test_a_model_with_nothing_to_estimate():
    fit = fit_twins(CASES_MZ, CASES_DZ, "E", prevalence=0.5)
    assert fit.minus2lnl == pytest.approx(2 * 500 * np.log(3))
    assert fit.intervals()["lower"].null_count() == len(fit.estimates)


@pytest.mark.parametrize("model", ["ACE", "ADE"])
def test_a_bound_does_not_hide_a_ridge(model):
    with pytest.raises(NotIdentifiedError, match="supply the prevalence"):
        fit_twins([[-1, 90], [90, 40]], [[-1, 90], [90, 60]], model)


@pytest.mark.parametrize(
    ("mz", "dz", "options", "message"),
    [
        ([[0, 83], [95, 83]], [[0, 94], [82, 63]], {"prevalence": 0.3}, "seem to have been ascertained"),
        (MZ, DZ, {"ascertainment": "complete"}, "MZ table, row 1, column 1: the ascertainment could not"),
        (MZ, [[201, -2], [82, 63]], {}, "DZ table, row 1, column 2: a count is missing or negative"),
        (MZ, [[201, None], [82, 63]], {}, "DZ table, row 1, column 2"),
        (MZ, [[1, 2, 3], [4, 5, 6]], {}, "square table"),
        (MZ, [[1, 2], [3]], {}, "equal length"),
        (MZ, np.ones((3, 3)), {}, "2 categories and the DZ table 3"),
        (MZ, np.zeros((2, 2)), {}, "Supply complete DZ pairs"),
        (np.zeros((2, 2)), np.zeros((2, 2)), {}, "frequency above 0"),
        ([[9, 0], [0, 0]], [[9, 0], [0, 0]], {}, "Nobody is in category 1"),
        (MZ, DZ, {"model": "AC"}, "Unknown model"),
        (MZ, DZ, {"prevalence": 31}, "between 0 and 1"),
        (MZ, DZ, {"prevalence": 0.3, "thresholds": 0.5}, "not both"),
        (MZ, DZ, {"thresholds": [0.1, 0.5]}, "need 1 thresholds"),
        (np.ones((3, 3)), np.ones((3, 3)), {"prevalence": [0.1, 0.3]}, "descend"),
        (CASES_MZ, CASES_DZ, {"ascertainment": "incomplete"}, "needs pi"),
        (CASES_MZ, CASES_DZ, {"ascertainment": "single", "pi": 0.5}, "pi belongs"),
        (CASES_MZ, CASES_DZ, {"ascertainment": np.ones((2, 2)), "pi": 0.5}, "pi belongs"),
        (CASES_MZ, CASES_DZ, {"ascertainment": "double"}, "Unknown ascertainment"),
        (np.ones((21, 21)), np.ones((21, 21)), {}, "limit is 20"),
    ],
)
def test_bad_tables_are_refused(mz, dz, options, message):
    with pytest.raises(InputError, match=message):
        fit_twins(mz, dz, **options)
