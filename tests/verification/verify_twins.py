"""Sampling behaviour of the twin and missing-data fits: python -m tests.verification.verify_twins

Each rate must lie within three binomial standard errors of its nominal value.
"""

import sys

import numpy as np
import polars as pl
from scipy import stats

from allel_retroarg import ascertainment as asc
from tests.ascertainment import naive

STUDIES = 400
POPULATION = {"mean_x": 0, "mean_y": 0, "var_x": 1, "var_y": 1, "cov_x_y": 0.5}


def missingness(rng):
    x, y = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 500).T
    for name, seen, rate in (("MCAR", rng.normal(size=500) > 0, 0.05), ("MAR", x > 0, 0.05), ("NMAR", y > 0, 1)):
        fit = asc.fit_normal({"x": x, "y": np.where(seen, y, np.nan)})
        yield f"{name}: the true moments are rejected", fit.test(POPULATION)["p_value"].item() <= 0.05, rate


def proband_tables(rng, a, c):
    """Twins with a prevalence of 5%, of whom each affected one is a proband with chance 0.5."""
    pairs = naive.simulate_pairs(rng, 10_000, a, c)
    affected = np.column_stack([pairs["twin1"], pairs["twin2"]]) > stats.norm.isf(0.05)
    found = (affected & (rng.random(affected.shape) < 0.5)).any(axis=1)
    return [
        np.bincount(affected[found & (pairs["zygosity"] == z)] @ [2, 1], minlength=4).reshape(2, 2)
        for z in ("MZ", "DZ")
    ]


def ascertained(rng):
    fit = asc.fit_twins(*proband_tables(rng, 0.4, 0.3), prevalence=0.05, pi=0.5)
    *_, lower, upper = fit.intervals("A").row(0)
    yield "incomplete ascertainment: the interval covers A", lower <= 0.4 <= upper, 0.95
    tables = proband_tables(rng, 0.6, 0)
    ace, ae = (asc.fit_twins(*tables, model, prevalence=0.05, pi=0.5) for model in ("ACE", "AE"))
    yield "incomplete ascertainment: a true C = 0 is rejected", ace.compare(ae)["p_value"].item() <= 0.05, 0.05


def weighted(rng):
    data = pl.DataFrame(naive.simulate_pairs(rng, 3000))
    data = data.with_columns(w=pl.when(pl.col("twin1") > 0.5).then(1.0).otherwise(4.0))
    fit = asc.fit_pairs(data.filter(rng.random(len(data)) < 1 / data["w"].to_numpy()), weight="w")
    *_, lower, upper = fit.intervals("h2").row(0)
    yield "sampling weights: the interval covers h2", lower <= 0.5 <= upper, 0.95


def main():
    rng, results = np.random.default_rng(2004), {}
    for experiment in (missingness, ascertained, weighted):
        for _ in range(STUDIES):
            for name, happened, nominal in experiment(rng):
                results.setdefault((name, nominal), []).append(happened)
    failures = 0
    for (name, nominal), outcomes in results.items():
        passed = abs(np.mean(outcomes) - nominal) <= 3 * np.sqrt(nominal * (1 - nominal) / STUDIES)
        failures += not passed
        print(f"{name:55}{np.mean(outcomes):7.3f}  nominal {nominal:<5}{'ok' if passed else 'FAILED'}")
    return failures


if __name__ == "__main__":
    sys.exit(main())
