"""Relatives and ancestry, from the genotypes alone."""

from dataclasses import replace

import numpy as np
import pytest

from allel_retroarg.null import relatedness
from allel_retroarg.null.fit import fit_null, relatedness_of
from allel_retroarg.null.mixed import MixedModel
from allel_retroarg.null.relabellings import Shuffles
from tests.null import naive
from tests.null.genomes import genome

SIBS = genome(1, contigs=20)
Y = SIBS.heritable(np.random.default_rng(1))


def same_groups(one, other):
    return np.mean((one[:, None] == one) == (other[:, None] == other))


def test_the_matrix_leaves_out_the_scanned_chromosome():
    found = relatedness_of(SIBS.study(Y))
    for key, rows in (("3", SIBS.chrom != "3"), ("x", SIBS.chrom != "")):
        ((_, matrix),) = found.matrices(found.fold(key))
        np.testing.assert_allclose(matrix, naive.relationships(SIBS.g[rows]), atol=0.02)


def test_siblings_and_duplicates_are_found():
    g = SIBS.g.copy()
    g[:, 159] = g[:, 0]
    found = relatedness_of(replace(SIBS, g=g).study(Y))
    assert found.related and found.closest[[0, 159]].tolist() == [1, 1]
    assert np.median(found.closest) == pytest.approx(0.52, abs=0.05)
    assert same_groups(found.families[:159], SIBS.family[:159]) == 1


def test_unrelated_people_are_shuffled_freely():
    people = genome(2, families=160, siblings=1)
    y = people.g[::7].sum(axis=(0, 2)) + 0.5  # as heritable as a trait can be
    null = fit_null(people.study(y), 9, 1)
    assert type(null.relabellings) is Shuffles and not null.relabellings.strata.any()
    assert (null.account["basis"], null.account["components"], null.account["families"]) == ("genome", 0, 0)


def test_one_long_chromosome_shows_two_populations():
    people = genome(3, families=200, siblings=1, contigs=1, markers=600, populations=2)
    found = relatedness_of(people.study(people.population))
    assert found.real == 1 and not found.genome_wide
    assert abs(np.corrcoef(found.components[:, 0], people.population)[0, 1]) > 0.95


def test_one_long_haplotype_is_not_ancestry():
    people = genome(4, families=200, siblings=1, contigs=1, markers=600)
    carriers = np.arange(200) < 80
    people.g[:150, carriers] = people.g[:150, :1, :1]
    found = relatedness_of(people.study(carriers))
    assert found.real == 0 and not found.related


def test_inbred_lines_have_the_same_scale():
    lines = replace(SIBS, g=SIBS.g[:, :, [0, 0]])
    ((_, matrix),) = relatedness_of(lines.study(Y)).matrices(None)
    assert matrix.diagonal().mean() == pytest.approx(1, abs=0.02)


def test_a_large_sample_is_divided_into_families(monkeypatch):
    monkeypatch.setattr(relatedness, "MOST_DENSE", 100)
    people = genome(5, families=150, siblings=3, contigs=20)
    null = fit_null(people.study(people.heritable(np.random.default_rng(5), 0.35)), 200, 1).relabellings
    assert isinstance(null, MixedModel) and null.share == pytest.approx(0.7, abs=0.2)
    groups = null.relatedness.matrices(None)
    assert len(groups) > 2 and sum(len(members) for members, _ in groups) > 440
    traits = null.labels[:, 1:].astype(float)
    assert np.corrcoef(traits[0::3].ravel(), traits[1::3].ravel())[0, 1] == pytest.approx(null.share / 2, abs=0.06)


def test_a_given_matrix_is_used_on_a_short_region():
    pedigree = (SIBS.family[:, None] == SIBS.family) / 2 + np.eye(160) / 2
    short = replace(SIBS, g=SIBS.g[:20], pos=SIBS.pos[:20], chrom=SIBS.chrom[:20])
    assert fit_null(short.study(Y), 0, 1).account["basis"] == "too short"
    null = fit_null(short.study(Y, kinship=3 * pedigree), 0, 1)
    assert (null.account["basis"], null.account["families"]) == ("matrix", 40)
    assert null.account["share"] >= 0.7


def test_a_shared_home_is_not_taken_for_many_genes():
    people, rng = genome(6, families=80, markers=100), np.random.default_rng(6)
    genes = rng.normal(size=1000) @ people.g.sum(axis=2)
    polygenic, home = genes / genes.std() + rng.normal(size=320), people.heritable(rng, 0.5)
    assert fit_null(people.study(polygenic), 0, 1).allowance > 1.05
    assert fit_null(people.study(home), 0, 1).allowance == 1


def test_sketches_find_the_pairs_that_the_matrix_does(monkeypatch):
    study = genome(7, families=600, siblings=2, markers=100).study(np.arange(1200) % 2)
    expected = relatedness_of(study)
    monkeypatch.setattr(relatedness, "MOST_DENSE", 100)
    found = relatedness_of(study)
    first_degree = [{*map(tuple, each.pairs[each.relationships > 0.36].tolist())} for each in (found, expected)]
    assert len(first_degree[1]) > 550 and len(first_degree[0] ^ first_degree[1]) < 10


def test_miscalls_in_one_group_are_not_taken_for_many_genes():
    people, y = genome(8, families=300, siblings=1, markers=400), np.arange(300) < 100
    assert fit_null(people.study(y), 0, 1).allowance > 1.05
    people.g[:, y] ^= np.random.default_rng(8).random(people.g[:, y].shape) < 0.02
    assert fit_null(people.study(y), 0, 1).allowance == 1
