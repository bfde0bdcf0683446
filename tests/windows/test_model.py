"""Models and phenotypes: what they compute, and what they refuse."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import norm

from allel_retroarg.errors import InputError
from allel_retroarg.model.penetrance import Model, NormalPenetrance, OrdinalPenetrance
from allel_retroarg.model.phenotype import has_values, make_phenotype


@pytest.mark.parametrize(
    ("name", "ratios"), [("multiplicative", (3, 9)), ("additive", (3, 5)), ("dominant", (3, 3)), ("recessive", (1, 3))]
)
@pytest.mark.parametrize("genotypes", [None, (0.85, 0.1, 0.05)])
def test_constructors_give_the_prevalence_and_risks(name, ratios, genotypes):
    options = {"disease_frequency": 0.1, "generations": 40, "genotype_frequency": genotypes}
    model = getattr(Model, name)(prevalence=0.02, relative_risk=3, **options)
    assert np.dot(genotypes or (0.81, 0.18, 0.01), model.penetrance) == pytest.approx(0.02)
    assert np.divide(model.penetrance[1:], model.penetrance[0]) == pytest.approx(ratios)
    assert (model.prevalence, model.generations) == pytest.approx((0.02, 40))


def test_liability_has_one_threshold_and_the_share_of_variance():
    model = Model.liability(prevalence=0.01, variance_explained=0.2, disease_frequency=0.05)
    assert model.prevalence == pytest.approx(0.01, rel=1e-9)
    steps = np.diff(norm.ppf(model.penetrance)) * np.sqrt(0.8)
    assert steps**2 * 2 * 0.05 * 0.95 == pytest.approx([0.2, 0.2])


@pytest.mark.parametrize(
    "penetrance",
    [(0.1, 0.3, 0.9), NormalPenetrance((0, 1, 3), 2), OrdinalPenetrance.from_thresholds([0, 1], [0, 1, 2])],
)
def test_drawn_phenotypes_agree_with_equation_7(penetrance):
    rng, model = np.random.default_rng(1), Model(0.3, penetrance)
    copies = rng.choice(3, 100_000, p=model.genotype_probabilities)
    y = model.draw(copies, rng)
    for side in (y > 0.5, y <= 0.5):
        assert model.copies_given(y[side]).mean(axis=0) == pytest.approx(
            np.bincount(copies[side]) / side.sum(), abs=0.01
        )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Model(0), "disease_frequency"),
        (lambda: Model(np.nan), "disease_frequency"),
        (lambda: Model(0.1, (0.1, 0.2)), "penetrance"),
        (lambda: Model(0.1, (0.1, 0.2, 1.2)), "penetrance"),
        (lambda: Model(0.1, "dominant"), "penetrance"),
        (lambda: Model(0.1, (0, 0, 0)), "cases and controls"),
        (lambda: Model(0.1, generations=-1), "generations"),
        (lambda: Model(0.1, mutation_probability=[0.1, 0.5]), "mutation_probability"),
        (lambda: Model(0.1, genotype_frequency=(0.5, 0.3, 0.2)), "implies"),
        (lambda: Model(0.1, genotype_frequency=(0.5, 0.2, 0)), "add up"),
        (lambda: Model.multiplicative(prevalence=0.3, relative_risk=9, disease_frequency=0.01), "above 1"),
        (lambda: Model.liability(prevalence=0.1, variance_explained=1, disease_frequency=0.1), "variance_explained"),
        (lambda: Model(0.1, (0.1, 0.2, 0.3)).likelihood([0.5]), "NormalPenetrance"),
        (lambda: Model(0.1).likelihood([1]), "no penetrance"),
        (lambda: NormalPenetrance((0, 1, 2), 0), "sd"),
        (lambda: OrdinalPenetrance([[0.5, 0.4]] * 3), "add up"),
        (lambda: OrdinalPenetrance.from_thresholds([1, 0], [0, 1, 2]), "rising"),
    ],
)
def test_impossible_models_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


GRADES, LEVELS = ["mild", "severe", "none", "mild"], ["none", "mild", "moderate", "severe"]


@pytest.mark.parametrize(
    ("y", "kind", "values"),
    [
        ([True, False, True], "binary", [1, 0, 1]),
        (np.array([2, 1, 2]), "binary", [1, 0, 1]),
        (pd.Series([1, 0], dtype="Int64"), "binary", [1, 0]),
        (pl.DataFrame({"y": [True, False]}), "binary", [1, 0]),
        ([0.5, -9, 3], "quantitative", [0.5, -9, 3]),
        (pl.Series(GRADES, dtype=pl.Enum(LEVELS)), "ordinal", [1, 3, 0, 1]),
        (pd.Series(pd.Categorical(GRADES, LEVELS, ordered=True)), "ordinal", [1, 3, 0, 1]),
        (pd.Categorical(GRADES, LEVELS, ordered=True), "ordinal", [1, 3, 0, 1]),
        ([[1, 2, 3], [3, 2, 1]], "psi", [[1, 2, 3], [3, 2, 1]]),
    ],
)
def test_kinds_of_trait(y, kind, values):
    phenotype = make_phenotype(y)
    assert (phenotype.kind, phenotype.values.tolist()) == (kind, values)


@pytest.mark.parametrize("frame", [dict, pl.DataFrame, pd.DataFrame])
def test_covariates_with_categories_and_gaps(frame):
    y = np.ma.array([0, 1, 0, 1, 0, 1, 0, 1, 1], mask=[0] * 8 + [1])
    covariates = frame({"age": [30, 40, None, 60, 70, 80, 90, 20, 10], "site": [*"bab", None, *"cabca"]})
    keep = has_values(y, covariates)
    assert np.flatnonzero(~keep).tolist() == [2, 3, 8]
    phenotype = make_phenotype(y, covariates, list("zzzzyyzxx"), keep=keep)
    assert phenotype.covariates.T.tolist() == [[30, 40, 70, 80, 90, 20], [1, 0, 0, 0, 1, 0], [0, 0, 1, 0, 0, 1]]
    assert phenotype.strata.tolist() == [0, 0, 1, 1, 0, 2]
    assert phenotype.take(np.array([5, 4])).strata.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [0, 0, 0]}, "no cases"),
        ({"y": [True, True]}, "no controls"),
        ({"y": [2.5, 2.5]}, "same value"),
        ({"y": []}, "No sample"),
        ({"y": [1, np.nan, 0]}, "sample 2"),
        ({"y": [1, np.inf, 0]}, "infinite"),
        ({"y": ["case", "control"]}, "labels"),
        ({"y": np.ones((4, 2))}, "three columns"),
        ({"y": [[1, 1, 1], [0, 0, 0]]}, "Row 2"),
        ({"y": [0, 1, 2], "kind": "binary"}, "two values"),
        ({"y": [0, 1], "kind": "count"}, "must be one of"),
        ({"y": [0, 1], "covariates": [1, 2, 3]}, "3 rows"),
        ({"y": [0, 1], "strata": "centre"}, "column itself"),
        ({"y": [0, 1, 0, 1], "covariates": ["1.5", "2", "3", "4"]}, "as numbers"),
    ],
)
def test_bad_phenotypes_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        make_phenotype(**arguments)
