"""The likelihood ratio of sets of carriers: its formula, and its mean over every relabelling."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from allel_retroarg.methods.founder.evidence import COLUMNS, Evidence
from allel_retroarg.methods.founder.prior import Prior, label_scale
from allel_retroarg.methods.founder.sets import Sets
from allel_retroarg.model.phenotype import make_phenotype
from allel_retroarg.null.relabellings import relabellings
from tests.founder import naive
from tests.founder.studies import with_every_relabelling

PRIOR = Prior(0.1, 2, modes=(1.0, 0.0, 0.0), effects=(0.3, 0.5, 0.2), unit=2.0, steepest=1.5)


def one_mode(mode):
    return replace(PRIOR, modes=tuple(np.eye(3)[mode]))


def sets_of(copies):
    """A set for each row of `copies`, each at an anchor of its own."""
    members = [[2 * v + k for v, count in enumerate(row) for k in range(count)] for row in copies]
    ends = np.cumsum([len(row) for row in members])
    rows = np.zeros((len(copies), 6), np.int32)
    rows[:, :3] = np.column_stack([np.arange(len(copies)), np.r_[0, ends[:-1]], ends])
    return Sets(np.concatenate(members).astype(np.uint32), rows, np.ones(len(copies)))


def score(sets, null, prior, lowering=0.3):
    return Evidence(null, np.arange(len(null.scores)), prior).score(sets, sets.rows[:, 0].max() + 1, lowering)


def expected(g, null, prior, lowering=0.3):
    effects = np.outer([1 - lowering, lowering], prior.effects)
    return naive.log_ratio(g, null.labels, null.strata, effects, prior.unit, prior.steepest / label_scale(null.scores))


def trait(kind, rng, people):
    return {
        "balanced": np.arange(people) % 2,
        "unbalanced": np.arange(people) % 9 == 0,
        "ordinal": np.arange(people) % 3,
        "skewed": rng.lognormal(0, 1.5, people),
    }[kind]


@pytest.mark.parametrize("mode", range(3))
@pytest.mark.parametrize("stratum_size", [2, 7, 300])
@pytest.mark.parametrize("kind", ["balanced", "unbalanced", "ordinal", "skewed"])
def test_formula(kind, stratum_size, mode):
    rng = np.random.default_rng(mode)
    people = 60 if stratum_size < 60 else 300
    null = relabellings(make_phenotype(trait(kind, rng, people), strata=np.arange(people) // stratum_size), 140, 1)
    copies = rng.binomial(2, [[0.1], [0.6]], (2, people))
    logs, observed = score(sets_of(copies), null, one_mode(mode))
    wanted = np.array([expected(naive.CODINGS[mode][row], null, PRIOR) for row in copies])
    assert_allclose(logs, wanted, atol=0.03)
    assert_allclose(logsumexp(observed, axis=1), logs[:, 0], atol=2e-3)


def test_nested_sets_and_modes_add_up_by_their_weights():
    rng = np.random.default_rng(1)
    null = relabellings(make_phenotype(np.arange(80) % 2, strata=np.arange(80) // 30), COLUMNS + 5, 1)
    members = np.r_[np.arange(20), np.arange(20, 80, 2), np.arange(21, 61, 2), rng.permutation(80)[:9] * 2]
    rows = np.zeros((4, 6), np.int32)
    rows[:, :3] = [[0, 0, 24], [0, 0, 45], [0, 0, 70], [1, 70, 79]]
    sets = Sets(members.astype(np.uint32), rows, np.array([0.2, 0.3, 0.5, 1]))
    prior = replace(PRIOR, modes=(0.5, 0.3, 0.2))
    logs, _ = score(sets, null, prior)
    copies = [naive.copies_of(members[start:end], 80) for start, end in rows[:, 1:3]]
    parts = np.array([[expected(coding[row], null, prior) for coding in naive.CODINGS] for row in copies])
    assert_allclose(np.exp(logs[0]), np.einsum("s,m,smr", sets.weights[:3], prior.modes, np.exp(parts[:3])), rtol=0.03)
    assert_allclose(logs[1], parts[3, 0], atol=0.03)


def test_a_set_that_everyone_is_in():
    """The last person's second copy comes when the list of carriers is already full."""
    null = relabellings(make_phenotype(np.arange(10) < 5), 30, 1)
    copies = np.array([2, 2, 1, 1, 1, 1, 1, 1, 1, 2])
    assert_allclose(score(sets_of([copies]), null, PRIOR)[0][0], expected(copies, null, PRIOR), atol=0.03)


@pytest.mark.parametrize("unit", [2.0, np.inf])
@pytest.mark.parametrize("people", [600, 6000])
def test_overwhelming_evidence_keeps_its_value(people, unit):
    y = np.arange(people) % 2
    copies = np.random.default_rng(1).binomial(2, 0.02 + 0.9 * y)
    null, prior = relabellings(make_phenotype(y), 3, 1), replace(PRIOR, unit=unit, steepest=1.0)
    logs, _ = score(sets_of([copies]), null, prior)
    assert logs[0, 0] == pytest.approx(expected(copies, null, prior)[0], rel=0.01)


@pytest.mark.parametrize("seed", range(40))
def test_the_mean_over_every_relabelling_is_at_most_one(seed):
    rng = np.random.default_rng(seed)
    people = int(rng.choice([2, 3, 5, 7] if seed % 2 else [2, 4, 9, 13, 40]))
    if seed % 2:
        y = rng.lognormal(0, 1.5, people)
    else:
        y = rng.permutation(people) < rng.integers(1, 3 if people == 40 else people)
    strata = np.arange(people) // rng.choice([2, 4, 99, 99])
    y[:2] = 0, 1
    null = with_every_relabelling(relabellings(make_phenotype(y, strata=strata), 0, 1))
    copies = rng.binomial(2, rng.uniform(0, 0.8, (30, 1)), (30, people))
    copies[:, 0], copies[:, -1] = rng.integers(1, 3, 30), 0
    for mode in range(3):
        for effects in np.eye(3):
            prior = replace(one_mode(mode), effects=tuple(effects), steepest=rng.choice([0.1, 0.5, 1.5]))
            logs, _ = score(sets_of(copies), null, prior, lowering=float(rng.integers(2)))
            assert np.exp(logs).mean(axis=1).max() <= 1.001


def test_the_bound_gives_little_away_in_a_large_sample():
    null = relabellings(make_phenotype(np.arange(500) < 100), 20_000, 1)
    copies = np.random.default_rng(1).binomial(2, 0.1, (1, 500))
    logs, _ = score(sets_of(copies), null, replace(PRIOR, effects=(1.0, 0.0, 0.0), unit=1.0))
    assert np.exp(logs).mean() == pytest.approx(1, abs=0.04)


def test_relabellings_with_the_same_total_tie_exactly():
    null = relabellings(make_phenotype(np.arange(30) < 12), 2 * COLUMNS, 1)
    copies = np.arange(30) % 4 == 0
    logs, _ = score(sets_of([copies.astype(int)]), null, PRIOR)
    totals = copies.astype(int) @ null.labels
    assert_array_equal(logs[0] == logs[0, 0], totals == totals[0])
