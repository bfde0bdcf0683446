"""Unstructured normals, mixtures and user-written models."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from allel_retroarg import InputError
from allel_retroarg.ascertainment import (
    Normal,
    NotIdentifiedError,
    Selection,
    fit_mixture,
    fit_model,
    fit_normal,
    fit_pairs,
    fit_twins,
    mixture_test,
)
from tests.ascertainment import naive
from tests.ascertainment.cases import load


def test_complete_data_give_the_sample_moments():
    table = np.random.default_rng(0).normal(size=(200, 5)) @ np.triu(np.ones((5, 5)))
    fit = fit_normal(dict(zip("abcde", table.T, strict=True)))
    cov = np.cov(table.T, bias=True)
    found = [fit.estimates[name] for name in ("mean_c", "var_e", "cov_b_d")]
    assert found == pytest.approx([table[:, 2].mean(), cov[4, 4], cov[1, 3]], abs=1e-6)


def test_mixed_columns_with_missing_values_match_the_naive_likelihood():
    rng = np.random.default_rng(1)
    table = rng.multivariate_normal(np.zeros(3), 0.5 + 0.5 * np.eye(3), 80)
    table[:, 0], table[:, 2] = np.digitize(table[:, 0], [-0.5, 0.5]), table[:, 2] > 0
    table[rng.random(table.shape) < 0.2] = np.nan
    fit = fit_normal(dict(zip("xyz", table.T, strict=True)), ordinal=["x", "z"])
    p = fit.estimates
    cov = [[1, p["cov_x_y"], p["cov_x_z"]], [p["cov_x_y"], p["var_y"], p["cov_y_z"]], [p["cov_x_z"], p["cov_y_z"], 1]]
    thresholds = [[p["t1_x"], p["t2_x"]], None, [p["t_z"]]]
    total = sum(np.log(naive.family_likelihood(row, [0, p["mean_y"], 0], cov, thresholds)) for row in table)
    assert fit.minus2lnl == pytest.approx(-2 * total, abs=1e-7)


def test_a_value_rounded_onto_the_cut_counts_as_selected():
    x = load("truncated_normal.csv")["x"].round(1)
    assert x.min() == 0
    above = fit_normal({"x": x}, selection=Selection({"x": 0}, [0, 1]))
    below = fit_normal({"x": -x}, selection=Selection({"x": 0}, [1, 0]))
    assert above.estimates["mean"] == pytest.approx(-below.estimates["mean"], abs=1e-5)


def test_columns_never_seen_together_are_not_identified():
    x = np.random.default_rng(2).normal(size=40)
    with pytest.raises(NotIdentifiedError, match="measured together"):
        fit_normal({"x": np.where(np.arange(40) < 20, x, np.nan), "y": np.where(np.arange(40) < 20, np.nan, x)})


def test_a_truncated_sample_with_no_maximum_is_refused():
    x = np.random.default_rng(3).exponential(size=300) ** 1.5
    with pytest.raises(NotIdentifiedError, match="supply known values"):
        fit_normal({"x": x}, selection=Selection({"x": 0}, [0, 1]))


def test_definition_variables_rebuild_the_twin_model():
    data = load("australian_bmi.csv").with_columns(r=pl.when(zygosity="MZ").then(1.0).otherwise(0.5))

    def predict(p, d):
        mean, total, shared = p["mean"] + p["b_age"] * d["age"], p["A"] + p["E"], p["A"] * d["r"]
        return Normal([mean, mean], [[total, shared], [shared, total]])

    fit = fit_model(
        data,
        ["bmi1", "bmi2"],
        predict,
        {"A": 1, "E": 1, "mean": 20, "b_age": 0},
        definitions=["age", "r"],
        derived=lambda p: {"h2": p["A"] / (p["A"] + p["E"])},
    )
    built_in = fit_pairs(data, "bmi", "AE", covariates=["age"])
    assert fit.minus2lnl == pytest.approx(built_in.minus2lnl, abs=1e-6)
    assert fit.intervals("h2").row(0)[1:] == pytest.approx(built_in.intervals("h2").row(0)[1:], abs=1e-5)


def test_ordinal_model_with_selection_rebuilds_the_table_fit():
    data = load("neale_tables.csv").filter(pl.col("twin1") + pl.col("twin2") > 0)
    data = data.with_columns(r=pl.when(zygosity="MZ").then(1.0).otherwise(0.5))
    twins = ["twin1", "twin2"]

    def predict(p, d):
        return Normal([0, 0], [[1, p["A"] * d["r"]], [p["A"] * d["r"], 1]], dict.fromkeys(twins, (0.5,)))

    probands = Selection(dict.fromkeys(twins, 0), [[0, 0.5], [0.5, 0.75]])
    fit = fit_model(
        data, twins, predict, {"A": 0.3}, definitions="r", ordinal=twins, frequency="count", selection=probands
    )
    table = fit_twins([[-1, 83], [95, 83]], [[-1, 94], [82, 63]], "AE", thresholds=0.5, pi=0.5)
    assert fit.minus2lnl == pytest.approx(table.minus2lnl, abs=1e-7)


def test_truncated_mixture_matches_the_naive_likelihood():
    x = load("mixture.csv").filter(pl.col("x") > -0.5)["x"].to_numpy()
    fit = fit_mixture(x, selection=Selection({"x": -0.5}, [0, 1]))
    p = fit.estimates
    parts = [(p[f"w{j}"], stats.norm(p[f"mean{j}"], np.sqrt(p["var"]))) for j in (1, 2)]
    density = sum(w * part.pdf(x) for w, part in parts) / sum(w * part.sf(-0.5) for w, part in parts)
    assert fit.minus2lnl == pytest.approx(-2 * np.log(density).sum(), abs=1e-7)
    assert p["w1"] == pytest.approx(0.7, abs=0.06)


@pytest.mark.parametrize("equal_variance", [True, False])
def test_small_components_are_found_and_ordered(equal_variance):
    rng = np.random.default_rng(4)
    x = rng.normal(rng.choice([100, 104, 112], 2000, p=[0.05, 0.93, 0.02]))
    p = fit_mixture(x, components=3, equal_variance=equal_variance).estimates
    assert [p["mean1"], p["mean2"], p["mean3"]] == pytest.approx([100, 104, 112], abs=0.5)


def test_mixtures_are_tested_by_the_bootstrap():
    x = load("mixture.csv")
    with pytest.raises(InputError, match="mixture_test"):
        fit_mixture(x).compare(fit_normal(x))
    _, ratio, _, p_value = mixture_test(x, replicates=19, seed=1).row(0)
    assert (ratio, p_value) == pytest.approx((2355.58951 - 2255.88399, 0.05), abs=1e-4)
    assert mixture_test(load("missingness.csv"), "x", replicates=19, seed=1)["p_value"].item() > 0.1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda d: fit_normal(d, known={"mean_x": 0}), "These can: mean, var"),
        (lambda d: fit_normal(d, selection=Selection({"y": 0}, [0, 1])), "must be one of the columns"),
        (lambda d: fit_normal(d["x"].to_list()), "frame or a mapping"),
        (lambda d: fit_normal({f"x{i}": d["x"] + i for i in range(10)}), "limit is 60"),
        (lambda d: Selection({"x": [1, 0]}, [0, 1, 1]), "ascending"),
        (lambda d: Selection({"x": 0}, [0, 1, 1]), "cuts make"),
        (lambda d: fit_mixture(d, components=0), "at least 1"),
        (lambda d: fit_model(d, "x", lambda p, _: Normal([0, 0], [[p["v"]]]), {"v": 1}), "list of 1 means"),
        (lambda d: fit_model(d, "x", lambda p, _: Normal([0], [[p["v"]]]), {"v": -1}), "starting values"),
        (lambda d: fit_model(d, "x", lambda p, _: Normal([0], [[p["a"] * p["b"]]]), {"a": 1, "b": 2}), "identify"),
    ],
)
def test_bad_models_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make(load("mixture.csv"))
