import numpy as np
import pytest

from allel_retroarg.haplotypes.sites import code_sites, fixed_shuffle, haploid_people
from allel_retroarg.model.genotypes import ABSENT, MISSING, Calls
from tests.engine import naive


def code(alleles, phased=None, first_row=0):
    pos = np.arange(1, len(alleles) + 1)
    return code_sites(Calls(np.asarray(alleles, np.int8), phased), "1", pos, pos / 10, first_row)


def tie_ridden_calls(seed):
    rng = np.random.default_rng(seed)
    markers, people = 200, rng.integers(1, 7)
    alleles = rng.integers(0, rng.integers(1, 5, (markers, 1, 1)), (markers, people, 2)).astype(np.int8)
    alleles[rng.random((markers, people)) < 0.1, 1] = ABSENT
    alleles[rng.random((markers, people)) < 0.1] = MISSING
    return alleles, rng.random((markers, people)) < [0, 0.5, 1][seed % 3]


@pytest.mark.parametrize("seed", range(12))
def test_sites_match_the_plain_coding(seed):
    alleles, phased = tie_ridden_calls(seed)
    region = code(alleles, phased, first_row=7)
    expected = naive.sites(alleles.tolist(), phased.tolist(), fixed_shuffle(alleles.shape[1]).tolist())
    marker, allele, major, calls = map(np.array, zip(*expected, strict=True))
    np.testing.assert_array_equal(region.marker, marker + 7)
    np.testing.assert_array_equal(region.pos, marker + 1)
    np.testing.assert_array_equal([region.allele, region.major], [allele, major])
    np.testing.assert_array_equal(region.calls, calls)
    np.testing.assert_allclose(region.frequency, (calls == 1).sum((1, 2)) / np.maximum((calls >= 0).sum((1, 2)), 1))
    np.testing.assert_allclose(region.call_rate, (calls[..., 0] >= 0).mean(axis=1))


@pytest.mark.parametrize("seed", range(12))
def test_sites_ignore_how_alleles_are_numbered(seed):
    alleles, phased = tie_ridden_calls(seed)
    renumbered = np.array([3, 126, 0, 1, ABSENT, MISSING], np.int8)[alleles]
    swap = ~phased & (renumbered[..., 1] >= 0)
    renumbered[swap] = renumbered[swap][:, ::-1]
    np.testing.assert_array_equal(code(alleles, phased).calls, code(renumbered, phased).calls)


def test_people_listed_first_do_not_win_ties():
    first_half_wins = []
    for people in range(2, 202, 2):
        alleles = np.zeros((1, people, 2))
        alleles[0, : people // 2] = 1
        first_half_wins.append(code(alleles).major[0])
    assert 0.35 < np.mean(first_half_wins) < 0.65


def test_haploid_people_are_those_with_a_fair_share_of_haploid_calls():
    alleles = np.zeros((40, 5, 2))
    alleles[:, 0, 1] = alleles[:10, 1, 1] = alleles[:1, 2, 1] = ABSENT
    alleles[1:, 0] = alleles[:, 3] = MISSING
    assert haploid_people(code(alleles)).tolist() == [True, True, False, False, False]
