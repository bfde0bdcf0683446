"""The window methods through `scan`: refusals, invariance and permutation tests."""

import numpy as np
import pytest

import allel_retroarg as ra
from tests.windows.studies import small_study, status

METHODS = ["clod", "lod", "plod"]
RNG = np.random.default_rng(1)
STUDY, Y = small_study(RNG, 210, 120, missing=0.02), status(RNG, 120)


@pytest.mark.parametrize(
    ("method", "options", "error", "message"),
    [
        ("lod", {"window": 21}, ra.LimitError, "limit is 20"),
        ("clod", {"window": 21}, ra.LimitError, "limit is 20"),
        ("plod", {"window": 201}, ra.LimitError, "limit is 200"),
        ("plod", {"subsets": 4}, ra.LimitError, "limit is 3,125,000"),
        ("plod", {"subsets": [range(9)]}, ra.LimitError, "limit is 8"),
        ("plod", {"subsets": 0}, ra.InputError, "size from 1"),
        ("plod", {"subsets": [[0, 0]]}, ra.InputError, "different samples"),
        ("plod", {"subsets": [[0, 120]]}, ra.InputError, "0 to 119"),
        ("plod", {"subsets": [1, 2]}, ra.InputError, "lists"),
        ("plod", {"subsets": []}, ra.InputError, "empty"),
        ("lod", {"subsets": 2}, ra.InputError, "plod"),
        ("lod", {"covariates": np.arange(120)}, ra.InputError, "covariates"),
        ("plod", {"covariates": np.arange(120)}, ra.InputError, "covariates"),
        ("lod", {"allele_frequency": [0.5] * 3}, ra.InputError, "210 markers"),
        ("lod", {"allele_frequency": [50] * 210}, ra.InputError, "from 0 to 1"),
        ("lod", {"model": ra.Model(0.1, mutation_probability=[0.1, 0.1])}, ra.InputError, "210 markers"),
        ("clod", {"model": ra.Model(0.1, ra.NormalPenetrance((0, 1, 2)))}, ra.InputError, "binary"),
    ],
)
def test_refusals(method, options, error, message):
    with pytest.raises(error, match=message):
        ra.scan(STUDY.calls, STUDY.pos, Y, method=method, **options)


@pytest.mark.parametrize("method", METHODS)
def test_chunks_and_the_choice_of_ref_change_nothing(method):
    rows, flipped = slice(90), np.random.default_rng(2).random(90) < 0.5
    calls, pos, frequency = STUDY.calls[rows].copy(), STUDY.pos[rows].copy(), STUDY.frequency[rows]
    pos[29:40] = pos[29]  # a chunk starts among markers at one position
    model = ra.Model(0.1, mutation_probability=np.linspace(0, 0.05, 90))
    options = {"model": model, "window": 5}
    whole = type(STUDY)(calls, STUDY.phased[rows], pos, frequency)
    expected = whole.scores(method, Y, np.unique(pos), allele_frequency=frequency, **options)[0][:, 0]
    calls = np.where(flipped[:, None, None] & (calls >= 0), 1 - calls, calls)
    frequency = np.where(flipped, 1 - frequency, frequency)
    result = ra.scan(calls, pos, Y, method=method, allele_frequency=frequency, permutations=0, **options)
    np.testing.assert_allclose(result.table["lod"], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["binary", "ordinal", "quantitative", "psi"])
def test_a_planted_haplotype_is_found_without_a_model(method, kind):
    rng = np.random.default_rng(3)
    study, carries = small_study(rng, 8, 120, missing=0.02), rng.random((120, 2)) < 0.2
    study.calls[:, carries] = (study.frequency < 0.5)[:, None]
    level = 2 * carries.sum(axis=1) + rng.normal(size=120)
    psi = np.exp(-((level[:, None] - [0, 2, 4]) ** 2) / 2)
    y = {"binary": level > 1, "ordinal": np.digitize(level, [0, 2]), "quantitative": level, "psi": psi}[kind]
    options = {"kind": kind, "strata": np.arange(120) % 2, "at": [500_000], "permutations": 199, "seed": 1}
    result = ra.scan(study.calls, study.pos, y, method=method, allele_frequency=study.frequency, **options)
    assert result.p_value == 1 / 200


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("call", [-1, 0])
def test_markers_without_information_are_refused(method, call):
    g = np.full((3, 120, 2), call)
    with pytest.raises(ra.InputError, match="no marker is left"):
        ra.scan(g, [10, 20, 30], Y, method=method, permutations=50)
