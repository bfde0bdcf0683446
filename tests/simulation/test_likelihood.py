"""The Monte Carlo likelihood, against enumeration, theory and the frequencies of simulated data."""

import json
import math
from collections import Counter

import numpy as np
import pytest

import allel_retroarg as ra
from allel_retroarg import GeneticMap, InputError, LimitError, Model
from allel_retroarg.simulation import History, Markers, likelihood, simulate
from tests.simulation import naive
from tests.simulation.support import MODEL
from tests.support import ROOT


def calls(counts):
    counts = np.array(counts)
    return np.where(counts[..., None] < 0, -1, np.stack([counts > 1, counts > 0], axis=2))


def test_the_star_limit_matches_the_enumerated_lods():
    cases = json.loads((ROOT / "tests/windows/lod_cases.json").read_text())
    for case in [case for case in cases if len(case["y"]) <= 5 and "is_phased" not in case][:4]:
        genetic_map = GeneticMap(case["pos"], case["cm"])
        markers = Markers(case["pos"], genetic_map=genetic_map, allele_frequency=case["allele_frequency"])
        options = {"model": Model(**case["model"]), "locus": case["at"][1], "simplified": True, "draws": 20_000}
        result = likelihood(calls(case["alt_counts"]), markers, case["y"], seed=1, **options)
        assert abs(result.lod - case["lod"][1]) < 3.5 * result.lod_se < 0.06


def test_the_full_model_matches_lod_where_the_assumptions_hold():
    model, markers = Model(0.001, (1e-5, 0.02, 0.5)), Markers.even(4, allele_frequency=0.3)
    g, y = calls([[1, 1, 0], [2, 1, 0], [1, 1, 1], [0, 1, 0]]), [1, 1, 0]
    history = History(sizes=[5e11], mutated_copies=[1e9])
    result = likelihood(g, markers, y, model=model, locus=0.36, history=history, draws=20_000, seed=2)
    options = {"method": "lod", "window": 4, "at": [360_001], "allele_frequency": np.full(4, 0.3), "permutations": 0}
    lod = ra.scan(g, markers.pos, y, cm=markers.cm, model=model, **options).table["lod"][0]
    assert abs(result.lod - lod) < 3.5 * result.lod_se < abs(lod) / 5


@pytest.mark.parametrize("count", [0, 1, 2])
def test_the_null_likelihood_allows_for_inbreeding(count):
    model = Model(0.2, (0.1, 0.2, 0.3), generations=100, mutation_probability=0)
    options = {"model": model, "locus": 0.5, "history": History(sizes=[100]), "draws": 20_000, "seed": 3}
    result = likelihood(calls([[count], [-1]]), Markers.even(2, allele_frequency=0.3), [1], **options)
    expected = naive.one_marker_likelihood(count, 1 - math.exp(-100 / 200), 0.3)
    assert 10**result.log10_null == pytest.approx(expected, rel=0.025)


def test_founders_from_a_panel_keep_their_ld():
    panel = np.array([[0, 0, 1, 1, 1], [0, 0, 1, 1, 0], [1, 0, 1, 1, 0]])
    markers = Markers.even(3, panel=panel, genetic_map=GeneticMap([1, 2e6], [0, 0]))
    model = Model(0.5, (0.1, 0.2, 0.9), mutation_probability=0)
    for counts in ([2, 2, 2], [1, 1, 1]):
        result = likelihood(
            calls(np.c_[counts]), markers, [1], model=model, locus=0.5, simplified=True, draws=100_000, seed=4
        )
        chances = naive.carrier_chances(0.5, np.array(model.penetrance))
        assert 10**result.log10_linked == pytest.approx(naive.panel_star_likelihood(counts, chances, panel), rel=0.03)


def test_the_likelihood_is_the_chance_of_simulating_the_data():
    model = Model(0.3, (0.01, 0.2, 0.9), generations=30, mutation_probability=0.05)
    markers = Markers.even(2, length=2e6, panel=[[0, 0, 1, 1], [0, 0, 1, 0]])
    options = {"locus": 0.36, "history": History(population_size=30, founder_generation=40)}
    studies = (simulate(model, phenotype=[1, 1], markers=markers, seed=k, **options) for k in range(2500))
    seen = Counter(tuple(study.haplotypes.sum(axis=2).ravel()) for study in studies)
    for counts, times in seen.most_common(3):
        result = likelihood(
            calls(np.reshape(counts, (2, 2))), markers, [1, 1], model=model, draws=20_000, seed=5, **options
        )
        assert abs(2500 * 10**result.log10_linked - times) < 3.5 * math.sqrt(times)


def test_the_standard_error_is_the_spread_between_seeds():
    g, options = calls([[2, 1], [2, 2], [1, 2]]), {"model": MODEL, "locus": 0.36, "draws": 1000, "threads": 1}
    results = [likelihood(g, Markers.even(3), [1, 1], simplified=True, seed=k, **options) for k in range(30)]
    assert np.std([r.ratio for r in results]) == pytest.approx(np.mean([r.ratio_se for r in results]), rel=0.35)
    assert results[0] == likelihood(g, Markers.even(3), [1, 1], simplified=True, seed=0, **options | {"threads": 2})


def test_unusable_data_are_refused():
    options = {"model": Model(0.2, (0.1, 0.2, 0.3), mutation_probability=0), "locus": 0.5, "draws": 100}
    with pytest.raises(LimitError, match="10 people"):
        likelihood(np.zeros((2, 11, 2), int), Markers.even(2), [1] * 11, **options)
    with pytest.raises(InputError, match="alleles 0 and 1"):
        likelihood(np.full((2, 1, 2), 2), Markers.even(2), [1], **options)
    with pytest.raises(InputError, match="No ARG"):
        likelihood(np.ones((2, 1, 2), int), Markers.even(2, allele_frequency=0), [1], **options)
