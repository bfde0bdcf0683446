"""Failed assays are left out, and true typed variants are not, on real genotypes."""

import pytest

import allel_retroarg as ra
from tests.verification.verify_artefacts import array_genotypes, draw


@pytest.fixture(scope="module")
def source():
    return array_genotypes()


def scan(name, source, seed=3):
    g, pos, cm, y, marker = draw(name, seed, *source)
    return ra.scan(g, pos, y, cm=cm, permutations=99, seed=1, fine_map=False, threads=1), marker


@pytest.mark.parametrize("name", ["bad_marker", "bad_both_ways"])
def test_a_badly_clustered_marker_is_dropped_and_counted(name, source):
    result, marker = scan(name, source)
    assert result.settings["failed_assays"] == [["1", marker, None]] and marker not in result.single_marker["pos"]
    assert result.p_value > 0.05 and f"1:{marker:,}" in repr(result)


@pytest.mark.parametrize("name", ["typed", "typed_rare", "typed_recessive"])
def test_a_true_typed_variant_survives(name, source):
    result, marker = scan(name, source)
    assert result.settings["failed_assays"] == [] and result.p_value == 0.01
    assert result.single_marker.filter(pos=marker)["p_adjusted"].item() == 0.01


def test_miscalls_in_cases_make_no_rare_marker_significant(source):
    results = [scan("case_errors", source, seed)[0] for seed in range(6)]
    assert sum(result.single_marker["p_adjusted"].min() <= 0.05 for result in results) <= 1
    assert sum(len(result.settings["failed_assays"]) for result in results) > 10
