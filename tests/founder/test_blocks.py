"""Landmarks, blocks and mending, against plain twins."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from allel_retroarg.haplotypes import miscalls
from allel_retroarg.haplotypes.landmarks import landmarks, scramble
from allel_retroarg.kernels import blocks as columns
from allel_retroarg.methods.founder import carriers
from tests.founder import naive
from tests.founder.studies import lods, population


def sample(seed, people=30, sites=40):
    g, pos = population(np.random.default_rng(seed), people, sites)
    g[:, ::4, 1] = g[:, ::4, 0]
    return g.reshape(sites, -1).astype(np.uint8), pos


def members(rows, orders):
    return [np.sort(orders[anchor, low : low + size]) for anchor, low, size in rows[:, : columns.SIZE + 1]]


@pytest.mark.parametrize("reach", [1, 2, 5, 40])
def test_landmarks(reach):
    pos = np.sort(np.random.default_rng(reach).integers(1, 900, 300))
    keys = scramble(pos)
    wanted = [reach <= k < 300 - reach and keys[k - reach : k + reach + 1].argmin() == reach for k in range(300)]
    assert_array_equal(landmarks(pos, reach), wanted)
    assert not landmarks(pos[: 2 * reach], reach).any()


@pytest.mark.parametrize("stride", [1, 3, 7])
@pytest.mark.parametrize("seed", range(3))
def test_each_block_is_found_once_with_its_measures(seed, stride, monkeypatch):
    monkeypatch.setattr(carriers, "BATCH_BLOCKS", 20)
    alleles, anchors = sample(seed)[0], np.r_[0:40:stride, 40]
    rows, orders = carriers.find_blocks(alleles, anchors, 3, 40)
    groups = members(rows, orders)
    found = [(row[columns.FIRST], row[columns.STOP], tuple(group)) for row, group in zip(rows, groups, strict=True)]
    assert len(set(found)) == len(found) and set(found) == naive.blocks(alleles, anchors, 3, 40)

    for row, group in zip(rows, groups, strict=True):
        first, stop, anchor = row[columns.FIRST], row[columns.STOP], anchors[row[columns.ANCHOR] + 1]
        same, outer, born = alleles == alleles[:, row[columns.FOUNDER], None], *row[[columns.OUTER_FIRST, columns.BORN]]
        assert same[outer - 1 : anchor].all(axis=0).sum() == len(group)
        assert same[outer:anchor].all(axis=0).sum() == row[columns.OUTER_SIZE] > len(group)
        assert born == next(a for a in anchors if a > first and same[first:a].all(axis=0).sum() == len(group))
        for site, part in ((first - 1, columns.LEFT_PART), (stop, columns.RIGHT_PART)):
            assert not 0 <= site < 40 or row[part] == np.bincount(alleles[site, group]).max()


@pytest.mark.parametrize("share", [1, 0.4, 0])
def test_a_forest_lists_each_blocks_copies_and_homozygotes(share):
    rows, orders = carriers.find_blocks(sample(1)[0], np.r_[0:40:3, 40], 2, 55)
    rows = rows[np.random.default_rng(1).random(len(rows)) < share]
    sets, counts = carriers.block_sets(rows, orders), np.zeros((len(rows), 2, 30), int)
    for k, group in enumerate(members(rows, orders)):
        parts = np.split(sets.members[sets.start[k] :], np.cumsum(sets.own[k]))[:2]
        counts[k] += [np.bincount(part, minlength=30) for part in parts]
        copies = np.bincount(group // 2, minlength=30)
        assert_array_equal(counts[k], [copies, copies == 2])
        assert_array_equal(sets.tallies[sets.kind[k]], np.bincount(copies, minlength=3))
        if sets.parent[k] >= 0:
            counts[sets.parent[k]] += counts[k]


@pytest.mark.parametrize("people", [2, 150])
def test_mending(people):
    founders, pos = sample(1, 4, 90)
    truth = founders[:, np.arange(2 * people) % 8]
    alleles = truth ^ (np.random.default_rng(1).random(truth.shape) < 0.01)
    found, counts = miscalls.mend(alleles, pos)
    inner = np.flatnonzero(landmarks(pos, miscalls.REACH))
    cuts = np.unique(np.r_[0, inner, 90].clip(miscalls.FLANK, 90 - miscalls.FLANK))
    assert_array_equal(found, naive.mend(alleles, cuts, miscalls.FLANK, miscalls.RATIO))
    assert_array_equal(counts, (found != alleles).reshape(90, people, 2).sum(axis=(0, 2)))
    judged = slice(cuts[0], cuts[-1])
    assert people == 2 or (found != truth)[judged].sum() < 0.5 * (alleles != truth)[judged].sum()


@pytest.mark.parametrize("spoilt", [0, 1])
@pytest.mark.parametrize("fault", ["miscalls", "another array"])
def test_worse_calls_in_one_group_give_no_peak(fault, spoilt):
    y, tops = np.arange(800) % 2, []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        g, pos = population(rng, 800, 300, spacing=2000)
        if fault == "miscalls":
            g ^= (rng.random(g.shape) < 0.007) & (y == spoilt)[:, None]
        else:
            g[np.ix_(rng.random(300) < 0.3, y == spoilt)] = -1
        tops.append(lods(np.sort(g, axis=2), pos, y).max())
    assert max(tops) < 2.5 and np.median(tops) < 1.2
