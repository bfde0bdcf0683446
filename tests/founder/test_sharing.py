"""The sharing of a founder, and the sets of carriers that follow from it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from allel_retroarg.kernels import sharing as kernels
from allel_retroarg.kernels.lanes import WIDTH, padded
from tests.founder import naive
from tests.founder.studies import population


def keys_of(alleles, founder, gain, penalty, offset, anchors, flank):
    wide = np.pad(alleles, ((0, 0), (0, padded(alleles.shape[1]) - alleles.shape[1])), constant_values=2)
    blocks = np.ascontiguousarray(wide.reshape(len(wide), -1, WIDTH).transpose(1, 0, 2))
    keys = np.empty((len(anchors), wide.shape[1]), np.int16)
    kernels.sharing(blocks, np.ascontiguousarray(founder), gain, penalty, offset, anchors, flank, keys)
    return keys


def haplotypes(rng, people, sites):
    return population(rng, people, sites)[0].reshape(sites, -1).astype(np.uint8)


@pytest.mark.parametrize("seed", range(12))
def test_sharing(seed):
    rng = np.random.default_rng(seed)
    sites, people = rng.choice([1, 7, 90]), rng.choice([2, 16, 37])
    alleles, gain = haplotypes(rng, people, sites), rng.integers(1, 75, sites).astype(np.int16)
    anchors = np.unique(rng.integers(0, sites + 1, 6))
    penalty, offset, flank = int(rng.choice([60, 480])), 80, int(rng.choice([0, 5, 256]))
    keys = keys_of(alleles, alleles[:, 1], gain, penalty, offset, anchors, flank)
    sides = naive.sharing(alleles, alleles[:, 1], gain, penalty, anchors, flank)
    # The logarithm is read from a float's bits: exact at powers of 2, and a straight line between them.
    fraction, exponent = np.frexp((sides + offset).prod(axis=0))
    assert_array_equal(keys[:, : 2 * people], np.floor(32 * (exponent + 2 * fraction - 2)))
    assert (keys[:, 2 * people :] <= keys[:, : 2 * people].min(axis=1, keepdims=True)).all()


def test_a_very_long_match_saturates():
    alleles, anchors = np.zeros((3000, 4), np.uint8), np.arange(2, 3000, 4)
    keys = keys_of(alleles, alleles[:, 0], np.full(3000, 74, np.int16), 480, 80, anchors, 256)
    sides = np.minimum(74 * np.array([anchors, 3000 - anchors]), kernels.CEILING) + 80
    assert_allclose(keys[:, 0], 32 * np.log2(sides.prod(axis=0)), atol=4)


@pytest.mark.parametrize("seed", range(12))
def test_nest(seed):
    rng = np.random.default_rng(seed)
    people, sites = rng.choice([3, 16, 45]), rng.choice([4, 60])
    alleles, gain = haplotypes(rng, people, sites), rng.integers(1, 75, sites).astype(np.int16)
    anchors = np.unique(rng.integers(0, sites + 1, 4))
    limits = int(rng.integers(2, 4)), int(1.5 * people), float(rng.choice([1.5, 3])), float(rng.choice([1.1, 1.3, 2]))
    nearest = np.full((len(anchors), padded(2 * people)), 2 * people, np.int32)
    ranks, expected = nearest[:, : 2 * people].copy(), []
    members, sets, filled = np.empty(10**5, np.uint32), np.empty((10**4, 6), np.int32), np.zeros(2, np.int64)
    for founder in rng.permutation(2 * people)[:20]:
        keys = keys_of(alleles, alleles[:, founder], gain, 480, 80, anchors, 256)
        kernels.nest(keys, founder, nearest, *limits, members, sets, filled)
        for a in range(len(anchors)):
            found, ranks[a] = naive.nest(keys[a, : 2 * people], founder, ranks[a], *limits)
            expected += [(a, np.bincount(c // 2, minlength=people).tolist(), *rest, founder) for c, *rest in found]
    rows = sets[: filled[1]].tolist()
    assert [(a, naive.copies_of(members[i:j], people).tolist(), *rest) for a, i, j, *rest in rows] == expected
    assert_array_equal(nearest[:, : 2 * people], ranks)


def test_typed_sets():
    copies = np.random.default_rng(1).integers(0, 3, (9, 13)).astype(np.uint8)
    copies[2], copies[5], copies[-1, -1] = 0, 2, 0
    members, sets = np.empty(int(copies.sum()) + 2, np.uint32), np.zeros((9, 6), np.int32)
    kernels.typed_sets(copies, np.arange(9) // 2, members, sets)
    assert_array_equal(sets[:, 0], np.arange(9) // 2)
    assert_array_equal([naive.copies_of(members[start:end], 13) for start, end in sets[:, 1:3]], copies)
