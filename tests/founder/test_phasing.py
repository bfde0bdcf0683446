"""Phasing: its kernels against plain twins, and what it must keep."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from allel_retroarg.haplotypes.phasing import phase
from allel_retroarg.kernels import phase as kernels
from allel_retroarg.kernels.lanes import WIDTH
from tests.founder import naive
from tests.founder.studies import ABSENT, MISSING, population


def run(calls, pos, phased=None):
    frequency = (calls == 1).sum(axis=(1, 2)) / np.maximum((calls >= 0).sum(axis=(1, 2)), 1)
    return phase(np.ascontiguousarray(calls), phased, pos / 1e6, frequency).reshape(calls.shape)


def neighbours(packed, called):
    found = np.empty((4 * packed.shape[1], len(packed), 2), np.int32)
    kernels.neighbours(packed.T.copy(), called.T.copy(), np.empty((4, len(packed) + 257), np.uint32), found)
    return found


@pytest.mark.parametrize("people", [1, 2, 9, 150])
def test_neighbours(people):
    alleles = population(np.random.default_rng(people), people, 96)[0].reshape(96, -1).T
    fit = np.random.default_rng(1).random((people, 3)) < 0.8
    found = neighbours(naive.pack(alleles), naive.pack(fit.repeat(32, axis=1)))
    assert_array_equal(found.transpose(1, 0, 2), naive.neighbours(alleles, fit.repeat(4, axis=1)))


def panel_of(packed, found, v):
    """(sites, WIDTH): the alleles that person v may copy."""
    panel = np.full((packed.shape[1], WIDTH), 0xDEADBEEF, np.uint32)
    kernels._mosaics(packed, found, v, np.zeros(len(packed), np.uint8), np.empty((3, WIDTH), np.uint32), panel)
    assert (panel[:, :, None] == packed.T[:, None, :]).any(axis=2).all()
    return (panel[:, None, :] >> np.arange(32)[:, None] & 1).reshape(-1, WIDTH)


def test_a_panel_holds_the_neighbours_where_they_were_found():
    alleles = population(np.random.default_rng(1), 200, 640)[0].reshape(640, -1).T
    packed = naive.pack(alleles)
    found = neighbours(packed, naive.pack(np.ones((200, 640), bool)))
    for v in range(0, 200, 40):
        panel, held = panel_of(packed, found, v), []
        for stop, sites in enumerate(np.arange(640).reshape(-1, 8)):
            near = found[stop, 2 * v : 2 * v + 2].ravel()
            held += [(alleles[h, sites] == panel[sites].T).all(axis=1).any() for h in near[near >= 0]]
        assert np.mean(held) > 0.98


@pytest.mark.parametrize(("missing", "known"), [(0, 0), (0.15, 0), (0.1, 0.5)])
def test_copying_pass(missing, known):
    rng = np.random.default_rng(2)
    g, pos = population(rng, 40, 96)
    alleles, distance = g.reshape(96, -1).T.copy(), (pos / 3e5).astype(np.float32)
    called, given = rng.random((40, 96)) >= missing, rng.random((40, 96)) < known
    mixed = called & (alleles[::2] != alleles[1::2])
    given[np.arange(40), mixed.argmax(axis=1)] = True  # the first heterozygote is a toss-up
    masks = [naive.pack(mask) for mask in (called, mixed, given)]
    packed, luck = naive.pack(alleles), rng.uniform(-1, 1, 14).astype(np.float32)
    found, compared = neighbours(packed, masks[0]), 0
    for v in range(40):
        result, more = packed.copy(), (np.float32(1e-3), luck, kernels.scratch_for(packed))
        kernels.recopy(packed, found, *masks, np.array([v]), distance, *more, result, np.zeros(40, int))
        rows = [2 * v, 2 * v + 1]
        model = panel_of(packed, found, v), called[v], given[v], distance.astype(float), 1e-3, itertools.cycle(luck)
        pair, margin = naive.copying_pass(alleles[rows], *model)
        assert_array_equal(np.delete(result, rows, axis=0), np.delete(packed, rows, axis=0))
        if margin > 1e-4:
            assert_array_equal(result[rows], naive.pack(pair))
            compared += 1
    assert compared >= 30


@pytest.mark.parametrize("seed", range(60))
def test_calls_and_given_phase_are_kept(seed):
    rng = np.random.default_rng(seed)
    truth, pos = population(rng, rng.choice([1, 2, 3, 17, 50]), rng.choice([1, 2, 5, 31, 32, 33, 64, 100]))
    phased = rng.random(truth.shape[:2]) < rng.choice([0, 0.5, 1])
    haploid = rng.random(truth.shape[1]) < rng.choice([0, 0.5, 1])
    truth[:, haploid, 1] = truth[:, haploid, 0]
    calls = np.where(phased[..., None], truth, np.sort(truth, axis=2))
    called = rng.random(phased.shape) >= rng.choice([0, 0.15, 0.9, 1])
    calls[~called] = MISSING
    calls[:, haploid, 1] = ABSENT
    found = run(calls, pos * rng.choice([0, 1, 10**6]), phased if phased.any() else None)
    assert found.max() <= 1
    assert_array_equal(found.sum(axis=2)[called], truth.sum(axis=2)[called])
    assert_array_equal(found[called & phased], truth[called & phased])


def test_a_haploid_stays_one_haplotype_where_calls_are_missing():
    rng = np.random.default_rng(1)
    calls, pos = population(rng, 60, 100)
    calls[rng.random(calls.shape[:2]) < 0.15] = MISSING
    calls[:, :, 1] = ABSENT
    found = run(calls, pos)
    assert_array_equal(found[..., 0], found[..., 1])


@pytest.mark.parametrize(("people", "missing", "most"), [(50, 0, 0.2), (400, 0, 0.12), (400, 0.15, 0.16)])
def test_accuracy(people, missing, most):
    rng = np.random.default_rng(1)
    truth, pos = population(rng, people, 300, spacing=3000)
    called = rng.random(truth.shape[:2]) >= missing
    found = run(np.where(called[..., None], np.sort(truth, axis=2), MISSING), pos)
    assert naive.switch_error(truth, found, called) < most
    if missing:
        assert (found.sum(axis=2) != truth.sum(axis=2))[~called].mean() < 0.2
        assert found[~called].mean() == pytest.approx(truth[~called].mean(), abs=0.01)
