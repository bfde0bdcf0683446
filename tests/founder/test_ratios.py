"""The likelihood ratio of sets of carriers: its formula, and its mean over every relabelling."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.haplotypes.sites import code_sites
from allel_retroarg.kernels.blocks import SIZE
from allel_retroarg.methods.founder.carriers import block_sets, find_blocks, typed_sets
from allel_retroarg.methods.founder.prior import Prior
from allel_retroarg.methods.founder.ratios import Trait
from allel_retroarg.model.genotypes import Calls
from allel_retroarg.model.phenotype import make_phenotype
from allel_retroarg.null.protocol import Spread
from allel_retroarg.null.relabellings import relabellings
from tests.founder import naive
from tests.founder.studies import population, with_every_relabelling

PRIOR = Prior(0.1, 2, modes=(1.0, 0.0, 0.0), effects=(0.3, 0.5, 0.2), unit=2.0, steepest=1.5, lowering=0.3)
TRAITS = {
    "balanced": lambda rng, people: np.arange(people) % 2,
    "unbalanced": lambda rng, people: np.arange(people) % 9 == 0,
    "ordinal": lambda rng, people: np.arange(people) % 3,
    "skewed": lambda rng, people: rng.lognormal(0, 1.5, people),
}


def one_mode(mode):
    return replace(PRIOR, modes=tuple(np.eye(3)[mode]))


def sets_of(copies, imputed=False):
    """A set for each row of `copies`, in which NaN is a missing call, each with a target of its own."""
    copies = np.array(copies, np.float32)
    count, people = copies.shape
    calls = np.where(np.isnan(copies)[..., None], -1, copies[..., None] > [1.5, 0.5]).astype(np.int8)
    sites = code_sites(Calls(calls * 0), "1", np.arange(count), np.arange(count))
    haplotypes = Haplotypes(
        replace(sites, calls=calls, dosage=copies if imputed else None), None, np.arange(people), None
    )
    return next(typed_sets(haplotypes, np.arange(count), np.arange(count)))


def score(sets, null, prior, bias=None):
    """The log ratios (targets, columns), and the observed ones in full range."""
    sums, observed = Trait(null, np.arange(len(null.scores))).ratios(sets, prior, sets.targets.max() + 1, bias)
    with np.errstate(divide="ignore"):
        return np.log(np.hstack(sums)[:, : null.count + 1], dtype=np.float64), observed


def expected(copies, mode, null, prior, shrink=1.0):
    effects, scale = (
        np.outer([1 - prior.lowering, prior.lowering], prior.effects),
        Trait(null, np.arange(len(copies))).scale,
    )
    g = np.interp(copies, [0, 1, 2], naive.CODINGS[mode])
    return naive.log_ratio(g, null.residuals.astype(float), effects, prior.unit, prior.steepest / scale, shrink)


@pytest.mark.parametrize("mode", range(3))
@pytest.mark.parametrize("calls", ["whole", "missing", "imputed"])
@pytest.mark.parametrize("kind", TRAITS)
def test_formula(kind, calls, mode):
    rng = np.random.default_rng(mode)
    null = relabellings(make_phenotype(TRAITS[kind](rng, 400)), 140, 1)
    copies = rng.binomial(2, [[0.2], [0.8]], (2, 400)).astype(float)
    if calls == "imputed":
        copies = (copies + rng.integers(-6, 7, copies.shape) / 16).clip(0, 2)
    if calls != "whole":
        copies[:, rng.random(400) < 0.1] = np.nan
    logs, observed = score(sets_of(copies, calls == "imputed"), null, one_mode(mode))
    # The means that stand for missing calls are rounded.
    errors = np.abs(logs - [expected(row, mode, null, PRIOR) for row in copies])
    assert errors.max() < 0.03 if calls == "whole" else errors.mean() < 0.15
    assert_allclose(observed, logs[:, 0])


def test_nested_blocks_and_modes_add_up_by_their_weights():
    rng = np.random.default_rng(1)
    g, _ = population(rng, 80, 30)
    g[:, ::2, 1] = g[:, ::2, 0]
    rows, orders = find_blocks(g.reshape(30, -1).astype(np.uint8), np.r_[0:31:5], 4, 100)
    copies = [np.bincount(orders[a, low : low + size] // 2, minlength=80) for a, low, size in rows[:, : SIZE + 1]]
    # Only blocks whose modes can be told apart have a weight; the others are still their parts.
    weight = rng.random(len(rows)) * [4 <= (row == 2).sum() < (row > 0).sum() <= 8 * (row == 2).sum() for row in copies]
    first = rng.integers(3, size=len(rows))
    sets = replace(block_sets(rows, orders), targets=np.arange(4), first=first, stop=first + 2, weight=weight).needed()[
        0
    ]
    null, prior = relabellings(make_phenotype(np.arange(80) % 3 == 0), 300, 1), replace(PRIOR, modes=(0.5, 0.3, 0.2))
    wanted = np.zeros((4, 301))
    for k in np.flatnonzero(weight):
        parts = np.exp([expected(copies[k], mode, null, prior) for mode in range(3)])
        wanted[first[k] : first[k] + 2] += weight[k] * (prior.modes @ parts)
    assert (sets.parent >= 0).any()
    assert_allclose(score(sets, null, prior)[0], np.log(wanted), atol=0.03)
    assert_allclose(score(sets, null, prior, np.zeros(len(sets.kind)))[1], np.log(wanted[:, 0]), atol=0.03)


@pytest.mark.parametrize("mode", range(3))
def test_among_relatives_each_set_is_scaled_by_its_own_variance(mode):
    rng = np.random.default_rng(mode)
    null, copies = relabellings(make_phenotype(np.arange(200) % 2), 20, 1), rng.binomial(2, 0.4, 200)
    spread = vars(null)["spread"] = Spread(rng.integers(-60, 90, (200, 512), np.int8), 0.01)
    g = naive.CODINGS[mode][copies] - naive.CODINGS[mode][copies].mean()
    shrink = np.sqrt(g @ g * null.residuals[:, 0].var(ddof=1) / (spread.unit * ((g @ spread.columns) ** 2).sum()))
    assert_allclose(
        score(sets_of([copies]), null, one_mode(mode))[0][0], expected(copies, mode, null, PRIOR, shrink), atol=0.03
    )


@pytest.mark.parametrize("people", [600, 6000])
def test_overwhelming_evidence_keeps_its_value(people):
    y = np.arange(people) % 2
    copies = np.random.default_rng(1).binomial(2, 0.02 + 0.9 * y)
    null, prior = relabellings(make_phenotype(y), 3, 1), replace(PRIOR, steepest=1.0)
    assert score(sets_of([copies]), null, prior)[1][0] == pytest.approx(expected(copies, 0, null, prior)[0], rel=0.01)


@pytest.mark.parametrize("seed", range(30))
def test_the_mean_over_every_relabelling_is_at_most_one(seed):
    rng = np.random.default_rng(seed)
    people = int(rng.choice([2, 3, 5, 7] if seed % 2 else [2, 4, 9, 13, 40]))
    y = (
        rng.lognormal(0, 1.5, people)
        if seed % 2
        else rng.permutation(people) < rng.integers(1, 3 if people == 40 else people)
    )
    y[:2] = 0, 1
    null = with_every_relabelling(relabellings(make_phenotype(y), 0, 1))
    copies = rng.binomial(2, rng.uniform(0, 0.8, (30, 1)), (30, people))
    copies[:, 0], copies[:, -1] = rng.integers(1, 3, 30), 0
    for mode in range(3):
        for effects in np.eye(3):
            choices = {"steepest": rng.choice([0.1, 0.5, 1.5]), "lowering": float(rng.integers(2))}
            logs, _ = score(sets_of(copies), null, replace(one_mode(mode), effects=tuple(effects), **choices))
            assert np.exp(logs).mean(axis=1).max() <= 1.001


def test_the_bound_gives_little_away_in_a_large_sample():
    null = relabellings(make_phenotype(np.arange(500) < 100), 20_000, 1)
    copies = np.random.default_rng(1).binomial(2, 0.1, (1, 500))
    logs, _ = score(sets_of(copies), null, replace(PRIOR, effects=(1.0, 0.0, 0.0), unit=1.0))
    assert np.exp(logs).mean() == pytest.approx(1, abs=0.04)


def test_relabellings_with_the_same_total_tie_exactly():
    null, copies = relabellings(make_phenotype(np.arange(30) < 12), 500, 1), np.arange(30) % 4 == 0
    logs, totals = score(sets_of([copies]), null, PRIOR)[0], copies.astype(int) @ null.labels
    assert_array_equal(logs[0] == logs[0, 0], totals == totals[0])


@pytest.mark.parametrize("stratum", [0, 1])
def test_strata_of_very_different_risks_keep_the_mean_near_one(stratum):
    strata, rng = (np.arange(2000) >= 200).astype(int), np.random.default_rng(1)
    y = np.arange(2000) % np.where(strata, 50, 2) == 0
    null = relabellings(make_phenotype(y, strata=strata), 4000, 1)
    copies = rng.binomial(2, 0.1, (5, 2000)) * (strata == stratum)
    ratios = np.exp(score(sets_of(copies), null, replace(PRIOR, effects=(1.0, 0.0, 0.0), unit=1.5))[0])
    assert 0.5 < ratios.mean() < 1.1
