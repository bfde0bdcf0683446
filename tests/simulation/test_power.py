"""Power studies, sample sizes and the paper's experiments."""

import itertools
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from allel_retroarg import InputError, LimitError, Model, scan
from allel_retroarg.model.phenotype import make_phenotype
from allel_retroarg.null.relabellings import relabellings
from allel_retroarg.simulation import Power, power, sample_size, simulate
from allel_retroarg.simulation.paper import FIGURES
from allel_retroarg.simulation.trials import METHODS, golden_standard
from tests.simulation import naive
from tests.simulation.support import MODEL

QUICK = {"markers": 6, "simplified": True, "permutations": 99, "seed": 1, "threads": 1}


def test_a_row_is_what_simulate_and_scan_give_for_its_seed():
    result = power(MODEL, cases=30, controls=40, methods=METHODS, replicates=2, **QUICK)
    assert len(result.studies) == 12
    for row in result.studies.filter(pl.col("method") != "golden").iter_rows(named=True):
        study = simulate(MODEL, cases=30, controls=40, markers=6, simplified=True, seed=row["seed"])
        method = row["method"].replace("single_marker", "clod")
        options = {"method": method, "model": MODEL if method in ("lod", "plod") else None, "fine_map": False}
        again = scan(study.genotypes, study.pos, study.phenotype, permutations=99, seed=row["seed"], **options)
        single = again.single_marker["p_adjusted"].min()
        assert row["p_value"] == (single if row["method"] == "single_marker" else again.p_value)


def test_threads_and_other_sizes_do_not_change_a_study():
    options = QUICK | {"methods": ["lod", "golden"], "replicates": 5, "locus": "random"}
    reports = []
    both = power(MODEL, cases=[40, 20], **options | {"threads": 2}, progress=lambda *report: reports.append(report[:2]))
    assert both.studies.filter(cases=20).equals(power(MODEL, cases=20, **options).studies)
    assert both.studies["locus"].n_unique() == 10
    assert reports[-1] == (10, 10)


@pytest.mark.parametrize("model", [MODEL, Model.quantitative(variance_explained=0.3, disease_frequency=0.4)])
def test_the_golden_standard_is_the_exact_test_of_the_carriers(model):
    y = np.array([1, 1, 1, 0, 0, 0]) if model is MODEL else np.array([1.5, 0.7, 0.2, 0, -0.4, -2])
    study = simulate(model, phenotype=y, markers=2, simplified=True, seed=4)
    if model is MODEL:
        psi = [np.array(model.penetrance) if status else 1 - np.array(model.penetrance) for status in y]
    else:
        psi = [stats.norm.pdf(value, model.penetrance.means, model.penetrance.sd) for value in y]
    chances = np.array([naive.carrier_chances(model.disease_frequency, row) for row in psi])
    scores = np.array([chances[order, study.copies].prod() for order in itertools.permutations(range(6))])
    p_value, score, _ = golden_standard(study, relabellings(make_phenotype(y), 20_000, 1))
    assert study.copies.any()
    assert p_value == pytest.approx(np.mean(scores >= scores[0] * (1 - 1e-9)), abs=0.012)
    assert 10**score == pytest.approx(scores[0] / model.genotype_probabilities[study.copies].prod())


def test_the_roc_counts_ties_and_has_wilson_s_band():
    rows = {"method": "lod", "people": 4, "cases": 2, "controls": 2, "locus": 100, "estimate": [90, 130, 100, 300]}
    result = Power(pl.DataFrame(rows | {"p_value": [0.01, 0.05, 0.06, 1]}), 0.05, 99, 1)
    row = result.table.row(0, named=True)
    assert (row["power"], row["replicates"], row["median_error"]) == (0.5, 4, 20)
    assert (row["power_low"], row["power_high"]) == pytest.approx(stats.binomtest(2, 4).proportion_ci(method="wilson"))
    assert result.roc()["power"].gather([0, -1]).to_list() == [0.25, 1]


def test_null_p_values_are_uniform():
    result = power(MODEL, cases=25, methods=["lod", "plod", "single_marker"], locus=None, replicates=120, **QUICK)
    for rows in result.studies.partition_by("method"):
        assert stats.kstest(rows["p_value"].to_numpy() - 0.005, "uniform").pvalue > 0.005


def test_the_paper_s_scores_peak_near_the_locus_and_rank_as_it_says():
    curves = replace(FIGURES[6], permutations=20).power(15, seed=1).studies
    for method in ("lod", "plod"):
        assert curves.filter(method=method)["estimate"].median() == pytest.approx(360_000, abs=80_000)
    studies = replace(FIGURES[7], permutations=99).power(40, seed=1).studies
    golden, lod, plod = (studies.filter(method=name)["p_value"].mean() for name in ("golden", "lod", "plod"))
    assert golden < lod < plod < 0.5


def test_the_size_that_is_found_has_the_target_power():
    model = Model.multiplicative(prevalence=0.01, relative_risk=2, disease_frequency=0.1)
    found = sample_size(model, 0.7, method="golden", controls_per_case=2, **QUICK)
    assert found.people_low < found.people == found.cases + found.controls < found.people_high < 1.6 * found.people_low
    assert found.controls == pytest.approx(2 * found.cases, abs=2)
    check = power(
        model, cases=found.cases, controls=found.controls, methods="golden", replicates=400, **QUICK | {"seed": 2}
    )
    assert check.table["power"][0] == pytest.approx(0.7, abs=0.09)


def test_an_unreachable_target_is_said_to_be():
    with pytest.raises(LimitError, match="most_people"):
        sample_size(Model(0.1, (0.1, 0.1, 0.1)), method="single_marker", most_people=300, replicates=20, **QUICK)


def test_selecting_the_tails_adds_power():
    model = Model.quantitative(variance_explained=0.02, disease_frequency=0.3)
    options = QUICK | {"people": 60, "methods": "golden", "replicates": 60}
    assert power(model, tails=0.02, **options).table["power"][0] > power(model, **options).table["power"][0] + 0.3


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"methods": ["lod", "best"]}, "methods.*'best'"),
        ({"alpha": 1e-4}, "9,999 permutations"),
        ({"alpha": 5}, "alpha"),
        ({"replicates": 0}, "replicates"),
        ({"cases": [10, 20], "controls": [1, 2, 3]}, "controls"),
        ({"cases": []}, "cases"),
        ({"people": 10}, "one design"),
        ({"window": 4}, "window"),
        ({"threads": 0}, "threads"),
    ],
)
def test_a_bad_option_is_named(options, named):
    with pytest.raises(InputError, match=named):
        power(MODEL, **{"cases": 10, **options})
