"""lod and plod are the paper's, for the observed phenotype and for every relabelling."""

import json

import numpy as np
import pytest

import allel_retroarg as ra
from allel_retroarg.methods.windows import lod as lod_module
from allel_retroarg.methods.windows import plod as plod_module
from allel_retroarg.methods.windows import products, window
from allel_retroarg.model.penetrance import Model, NormalPenetrance, OrdinalPenetrance
from tests.support import ROOT
from tests.windows import naive
from tests.windows.studies import small_study, status

CASES = json.loads((ROOT / "tests/windows/lod_cases.json").read_text())
MODEL = Model(0.1, (0.01, 0.05, 0.4), generations=120, mutation_probability=0.01)
FORMS = [{}, {"phased": 1.0}, {"phased": 0.5}, {"haploid": 1.0}, {"haploid": 0.4, "phased": 0.5}]


@pytest.mark.parametrize("method", ["lod", "plod"])
@pytest.mark.parametrize("case", CASES)
def test_reference_values(case, method):
    counts = np.array(case["alt_counts"])[..., None]
    calls = np.where(counts < 0, -1, counts > [1, 0]).astype(np.int8)
    options = {name: case[name] for name in ("cm", "at", "allele_frequency")}
    result = ra.scan(
        calls, case["pos"], case["y"], method=method, model=Model(**case["model"]), window=len(calls), **options
    )
    np.testing.assert_allclose(result.table["lod"], case[method], rtol=0, atol=1e-12)


def enumerate_at(study, x, psi, model=MODEL, rows=slice(None), frequency=None):
    frequency = study.frequency if frequency is None else frequency
    q = np.broadcast_to(model.mutation_probability, len(study.pos))
    shared = naive.segments(study.pos[rows], study.cm[rows], x, x / 1e6, model.generations)
    calls = study.calls[rows], study.phased[rows]
    p = model.disease_frequency
    return naive.ratio_table(*calls, shared, psi, p, frequency[rows], q[rows], model.genotype_frequency)


def status_psi(model):
    return [1 - np.array(model.penetrance), model.penetrance]


@pytest.mark.parametrize("form", FORMS)
def test_binary_traits_match_enumeration(form):
    rng = np.random.default_rng(len(str(form)))
    study, y = small_study(rng, 3, 7, **form), status(rng, 7)
    model = Model(0.2, (0.01, 0.3, 0.9), 200, (0.001, 0.05, 0.0), genotype_frequency=(0.7, 0.2, 0.1))
    at = [5000, study.pos[1], study.pos[1] + 500, 1_200_000]
    tables = [enumerate_at(study, x, status_psi(model), model) for x in at]
    options = {"count": 6, "model": model, "allele_frequency": study.frequency, "strata": np.arange(7) % 2}
    scores, null = study.scores("lod", y, at, **options)
    np.testing.assert_allclose(scores, [[naive.lod(*t, rows) for rows in null.labels.T] for t in tables], atol=1e-11)
    for subsets in (1, 2, 3, 4, [[0, 3], [6, 2, 1], [4], [3, 0], [0, 1, 2, 3, 4]]):
        scores, null = study.scores("plod", y, at, subsets=subsets, **options)
        expected = [[naive.plod(*table, rows, subsets) for rows in null.labels.T] for table in tables]
        np.testing.assert_allclose(scores, expected, atol=1e-11)


@pytest.mark.parametrize("form", [FORMS[0], FORMS[4]])
@pytest.mark.parametrize("kind", ["quantitative", "ordinal", "psi"])
def test_other_traits_match_enumeration(kind, form):
    rng = np.random.default_rng(5)
    study = small_study(rng, 3, 6, **form)
    if kind == "quantitative":
        y, penetrance = rng.normal(size=6), NormalPenetrance((0, 1, 1.5), 0.8)
        psi = np.exp(-(((y[:, None] - [0, 1, 1.5]) / 0.8) ** 2) / 2)
    elif kind == "ordinal":
        table = np.array([[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.1, 0.1, 0.8]])
        y, penetrance = np.arange(6) % 3, OrdinalPenetrance(table)
        psi = table.T[y]
    else:
        y = psi = rng.random((6, 3))
        penetrance = None
    model, x = Model(0.15, penetrance), study.pos[0] + 700
    table = enumerate_at(study, x, psi, model)
    options = {"count": 140, "model": model, "allele_frequency": study.frequency, "kind": kind}
    scores, null = study.scores("lod", y, [x], **options)
    np.testing.assert_allclose(scores[0], [naive.lod(*table, rows) for rows in null.donors.T], atol=1e-11)
    for subsets in (1, 2, 3, [[5, 0, 2, 1]]):
        scores, null = study.scores("plod", y, [x], subsets=subsets, **options)
        expected = [naive.plod(*table, rows, subsets) for rows in null.donors.T[::10]]
        np.testing.assert_allclose(scores[0, ::10], expected, atol=1e-11)


def test_windows_slide_and_stop_at_the_ends():
    rng = np.random.default_rng(2)
    study, y = small_study(rng, 6, 4), status(rng, 4)
    at = [1, *study.pos, 2_000_000]
    scores, _ = study.scores("lod", y, at, model=MODEL, window=3, allele_frequency=study.frequency)
    for x, start, score in zip(at, [0, 0, 0, 1, 2, 3, 3, 3], scores[:, 0], strict=True):
        table = enumerate_at(study, x, status_psi(MODEL), rows=slice(start, start + 3))
        assert score == pytest.approx(naive.lod(*table, y), abs=1e-11)


def test_founder_frequencies_are_estimated_through_equation_15():
    rng = np.random.default_rng(3)
    study, y = small_study(rng, 3, 9, haploid=0.3), status(rng, 9)
    study.calls[2] = np.minimum(study.calls[2], 0)
    today = (study.calls == 1).sum(axis=(1, 2)) / (study.calls >= 0).sum(axis=(1, 2))
    table = enumerate_at(study, 400_000, status_psi(MODEL), frequency=((today - 0.01) / 0.98).clip(0, 1))
    for name, expected in (("lod", naive.lod(*table, y)), ("plod", naive.plod(*table, y))):
        assert study.scores(name, y, [400_000], model=MODEL)[0][0, 0] == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("phased", [0.0, 1.0])
def test_a_multi_allelic_marker_is_its_commonest_allele_against_the_rest(phased):
    rng = np.random.default_rng(4)
    study, y = small_study(rng, 3, 60, phased=phased, haploid=0.2), status(rng, 60)
    alleles = rng.choice(4, (60, 2), p=[0.15, 0.15, 0.55, 0.15])
    called = study.calls[1] >= 0
    study.calls[1][called] = alleles[called]
    several = study.scores("lod", y, [300_000], count=5)[0]
    study.calls[1][called] = alleles[called] != 2
    np.testing.assert_allclose(several, study.scores("lod", y, [300_000], count=5)[0], atol=1e-10)


@pytest.mark.parametrize("name", ["lod", "plod", "clod"])
@pytest.mark.parametrize("binary", [True, False])
def test_blocks_float32_and_pruning_keep_the_scores(name, binary, monkeypatch):
    rng = np.random.default_rng(6)
    study = small_study(rng, 9, 150, missing=0.02)
    y, model = (status(rng, 150, 40), MODEL) if binary else (rng.normal(size=150), Model(0.1))
    options = {"count": 1100 if binary else 200, "model": model, "window": 9}
    with monkeypatch.context() as plain:
        plain.setattr(products, "FEW_PEOPLE", 1000)
        plain.setattr(lod_module, "FEW_PEOPLE", 1000)
        exact = study.scores(name, y, [1, 500_000], **options)[0]
    monkeypatch.setattr(window, "BLOCK_CELLS", 1)
    for limit in ("BLOCK_RATIOS", "LISTED_RATIOS", "FORM_CELLS"):
        monkeypatch.setattr(plod_module, limit, 20_000)
    fast = study.scores(name, y, [1, 500_000], **options)[0]
    np.testing.assert_allclose(fast[:, 0], exact[:, 0], rtol=0, atol=1e-11)
    np.testing.assert_allclose(fast, exact, rtol=0, atol=2e-4 * exact.std(axis=1).min())


@pytest.mark.parametrize("name", ["lod", "plod", "clod"])
def test_ties_survive_float32(name):
    rng = np.random.default_rng(7)
    study, y = small_study(rng, 2, 300, missing=0), status(rng, 300)
    study.calls[0] = 0
    study.calls[0, :6, 1] = 1
    study.pos[1] = 900_000_000  # unlinked, so it splits the groups without changing any score
    scores, null = study.scores(name, y, study.pos[:1], count=500)
    tied = null.labels[:6].sum(axis=0) == y[:6].sum()
    assert 20 < tied.sum() < 400
    np.testing.assert_array_equal(scores[0] == scores[0, 0], tied)
