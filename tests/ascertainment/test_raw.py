"""Raw twin data and the two-stage design, against family-by-family likelihoods and the simulated truth."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from allel_retroarg import InputError
from allel_retroarg.ascertainment import NotIdentifiedError, fit_pairs, fit_screened, fit_twins
from tests.ascertainment import naive
from tests.ascertainment.cases import load


def near_truth(fit, **truth):
    return all(abs(fit.estimates[name] - value) < 3.5 * fit.standard_errors[name] for name, value in truth.items())


def test_raw_rows_counts_and_tables_agree():
    counts = load("ordinal3_tables.csv")
    raw = counts[np.repeat(np.arange(len(counts)), counts["count"])].with_columns(pl.col("twin1", "twin2") + 1)
    tables = counts.sort("zygosity", "twin1", "twin2")["count"].to_numpy().reshape(2, 3, 3)
    expected = fit_twins(tables[1], tables[0]).estimates
    assert fit_pairs(counts, frequency="count").estimates == pytest.approx(expected, abs=1e-7)
    assert fit_pairs(pd.DataFrame(raw.to_dict(as_series=False)), "twin").estimates == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("ordinal", [False, True])
def test_ascertained_pairs_with_covariates_and_missing_twins(ordinal):
    rng = np.random.default_rng(1)
    data = naive.simulate_pairs(rng, 70)
    for twin in "12":
        data[f"age{twin}"] = rng.normal(size=140)
        data[f"twin{twin}"] += 0.3 * data[f"age{twin}"]
    data["twin2"][::7] = np.nan
    data["n"] = rng.integers(1, 4, 140)
    data = pl.DataFrame(data).filter(pl.any_horizontal(pl.col("twin1", "twin2").fill_nan(-9) > 0.2))
    options = {"above": 0.2}
    if ordinal:
        data = data.with_columns((pl.col("twin1", "twin2").fill_nan(None) > 0.2).cast(float))
        options = {"thresholds": 0.2}
    fit = fit_pairs(data, model="AE", covariates="age", frequency="n", pi=0.5, **options)

    p, total = fit.estimates, 0
    for zygosity, *values, age1, age2, n in data.fill_null(np.nan).iter_rows():
        mean = p.get("mean", 0) + p["b_age"] * np.array([age1, age2])
        shared = p["A"] * (1 if zygosity == "MZ" else 0.5)
        cov = [[p.get("V", 1), shared], [shared, p.get("V", 1)]]
        weights = [[0, 0], [0.5, 0.5]] if np.isnan(values[1]) else [[0, 0.5], [0.5, 0.75]]
        density = naive.family_likelihood(values, mean, cov, [[0.2] if ordinal else None] * 2)
        sampled = weights[values[0] > 0.2][values[1] > 0.2]
        total -= 2 * n * np.log(sampled * density / naive.selected_probability(mean, cov, [0.2], weights))
    assert fit.minus2lnl == pytest.approx(total, abs=1e-7)


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"ascertainment": "complete", "below": -1}, lambda x, y: (x < -1) | (y < -1)),
        ({"ascertainment": "both", "above": 0}, lambda x, y: (x > 0) & (y > 0)),
        (
            {"ascertainment": "both", "below": -0.5, "above": 1},
            lambda x, y: (abs(x - 0.25) > 0.75) & (abs(y - 0.25) > 0.75),
        ),
    ],
)
def test_selected_continuous_pairs_give_the_population_values(options, kept):
    data = pl.DataFrame(naive.simulate_pairs(np.random.default_rng(2), 50_000))
    data = data.filter(kept(pl.col("twin1"), pl.col("twin2")))
    assert near_truth(fit_pairs(data, **options), A=0.5, C=0.2, E=0.3, mean=0)


def test_units_and_origins_do_not_matter():
    data = load("australian_bmi.csv")
    moved = data.with_columns(pl.col("bmi1", "bmi2") * 1e-4 + 0.5, age=(2000 - pl.col("age")) * 365)
    plain, other = (fit_pairs(frame, "bmi", "ADE", covariates=["age"]) for frame in (data, moved))
    assert other.estimates["h2"] == pytest.approx(plain.estimates["h2"], abs=1e-5)
    assert other.standard_errors["h2"] == pytest.approx(plain.standard_errors["h2"], rel=5e-3)


def test_a_twin_without_a_covariate_is_left_out_and_counted(caplog):
    data = load("australian_bmi.csv").drop_nulls()
    gaps = data.with_columns(age=pl.when(pl.int_range(pl.len()) >= 5).then("age"))
    assert fit_pairs(gaps, "bmi", covariates="age").minus2lnl == pytest.approx(
        fit_pairs(data[5:], "bmi", covariates="age").minus2lnl, abs=1e-6
    )
    assert "covariate: 10" in caplog.text


def test_sampling_weights_correct_the_estimates_and_do_not_shrink_the_errors():
    rng = np.random.default_rng(3)
    data = pl.DataFrame(naive.simulate_pairs(rng, 5000))
    data = data.with_columns(w=pl.when(pl.col("twin1") > 0.5).then(1.0).otherwise(5.0))
    data = data.filter(rng.random(len(data)) < 1 / data["w"].to_numpy())
    fit, scaled = (fit_pairs(data.with_columns(pl.col("w") * factor), weight="w") for factor in (1, 1e-4))
    assert near_truth(fit, A=0.5, C=0.2, mean=0)
    assert scaled.standard_errors == pytest.approx(fit.standard_errors, rel=1e-3)
    assert fit.standard_errors["mean"] > 1.5 * fit_pairs(data, frequency="w").standard_errors["mean"]
    with pytest.raises(InputError, match="sampling weights has no likelihood-ratio"):
        fit.test({"C": 0})


def two_stage(rng, n):
    a, c, e = (
        np.array([[0.4, 0.35], [0.35, 0.5]]),
        np.array([[0.25, 0.1], [0.1, 0.2]]),
        np.array([[0.35, 0.15], [0.15, 0.3]]),
    )
    covs = {
        z: np.kron(share * a + c, 1 - np.eye(2)) + np.kron(a + c + e, np.eye(2))
        for z, share in (("MZ", 1), ("DZ", 0.5))
    }
    values = np.vstack([rng.multivariate_normal(np.zeros(4), cov, n) for cov in covs.values()])
    frame = pl.DataFrame(values, schema=["screen1", "screen2", "exam1", "exam2"])
    return frame.with_columns(zygosity=np.repeat(list(covs), n), draw=rng.random(2 * n))


POSITIVE = pl.max_horizontal("screen1", "screen2") > 0.8
TRUTH = {"A_screen": 0.4, "A_exam": 0.5, "C_exam": 0.2, "A_cross": 0.35, "r": 0.6}


def test_examining_only_positive_screens_needs_no_correction():
    data = two_stage(np.random.default_rng(4), 30_000).with_columns(pl.when(POSITIVE).then(pl.col("exam1", "exam2")))
    assert near_truth(fit_screened(data), mean_exam=0, var_exam=1, **TRUTH)


@pytest.mark.parametrize("binary", [(), ("screen1", "screen2", "exam1", "exam2")])
def test_undersampled_negative_screens(binary):
    data = two_stage(np.random.default_rng(5), 100_000).filter(POSITIVE | (pl.col("draw") < 0.1))
    data = data.with_columns(pl.col(name) > 0.8 for name in binary)
    fit = fit_screened(data, undersampling=0.1, above=None if binary else 0.8)
    assert near_truth(fit, **TRUTH, **({"t_screen": 0.8, "t_exam": 0.8} if binary else {"mean_exam": 0}))


def test_binary_screen_with_a_continuous_examination_matches_the_naive_likelihood():
    data = two_stage(np.random.default_rng(6), 150).filter(POSITIVE).with_columns(pl.col("screen1", "screen2") > 0.8)
    with pytest.raises(InputError, match="undersampling as 0"):
        fit_screened(data)
    fit = fit_screened(data, model="AE", undersampling=0, known={"t_screen": 0.8})
    p, total = fit.estimates, 0
    a, e = (np.array([[p[f"{x}_screen"], p[f"{x}_cross"]], [p[f"{x}_cross"], p[f"{x}_exam"]]]) for x in "AE")
    sd, mean = np.repeat([1, np.sqrt(p["var_exam"])], 2), np.repeat([0, p["mean_exam"]], 2)
    for *values, zygosity, _ in data.iter_rows():
        cov = np.kron(a * (1 if zygosity == "MZ" else 0.5), 1 - np.eye(2)) + np.kron(a + e, np.eye(2))
        density = naive.family_likelihood(values, mean, cov * np.outer(sd, sd), [[0.8], [0.8], None, None])
        total -= 2 * np.log(density / naive.selected_probability([0, 0], cov[:2, :2], [0.8], [[0, 1], [1, 1]]))
    assert fit.minus2lnl == pytest.approx(total, abs=1e-7)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"trait": "height"}, "no column 'height'"),
        ({"zygosity": ["MZ", "1"] * 20}, {}, "Row 2: zygosity is '1'"),
        ({"twin2": [np.inf] * 40}, {}, "Row 1: twin2 is infinite"),
        ({"twin2": ["a"] * 40}, {}, "twin2 must be numbers"),
        ({"twin2": [1.5] * 39}, {}, "39 rows"),
        ({"twin1": [0, 1] * 20, "twin2": [0, 1, -9, 1] * 10}, {}, "Row 3: twin2 is negative"),
        ({"twin1": [0, 1] * 20, "twin2": [0, 1, 1, 9] * 10}, {}, "Row 4: twin2 is 9, which stands apart"),
        ({}, {"ascertainment": "twin1"}, "above or below which"),
        ({}, {"above": 0}, "Also name the ascertainment"),
        ({}, {"ascertainment": "twin1", "above": 0}, "could not have sampled"),
        ({}, {"prevalence": 0.1}, "is continuous"),
        ({}, {"variance": -1}, "variance above 0"),
        ({"age": [3] * 40}, {"covariates": ["age"]}, "has one value"),
        ({"n": [-1] * 40}, {"frequency": "n"}, "Row 1: a count"),
    ],
)
def test_bad_rows_are_refused(change, options, message):
    with pytest.raises(InputError, match=message):
        fit_pairs(naive.simulate_pairs(np.random.default_rng(7), 20) | change, **options)


def test_repeated_covariates_and_one_zygosity_are_not_identified():
    data = load("australian_bmi.csv").with_columns(months=pl.col("age") * 12)
    with pytest.raises(NotIdentifiedError, match="repeats another"):
        fit_pairs(data, "bmi", covariates=["age", "months"])
    with pytest.raises(NotIdentifiedError, match="complete DZ pairs"):
        fit_pairs(data.filter(zygosity="MZ"), "bmi")
