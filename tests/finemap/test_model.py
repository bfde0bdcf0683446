"""The star model's kernels, the genealogies, and the likelihood of the trait."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from allel_retroarg.finemap import genealogy, penetrance, star
from allel_retroarg.kernels import genealogy as threading
from allel_retroarg.kernels import star as kernels
from allel_retroarg.model.phenotype import Phenotype
from allel_retroarg.null.relabellings import relabellings
from tests.finemap import naive
from tests.founder.studies import plant


def sample(seed, people=12, sites=40):
    study = plant(np.random.default_rng(seed), np.full(people, 0.4), sites, age=400)
    return study.g.reshape(sites, -1).astype(np.uint8), study.pos, study.founder.astype(np.uint8)


@pytest.mark.parametrize("gap", [0, 1, 17, 40])
def test_consensus(gap):
    alleles, _, _ = sample(gap)
    weights = np.random.default_rng(gap).random(24)
    assert_array_equal(kernels.consensus(alleles, weights, gap), naive.consensus(alleles, weights, gap, 0.03))


def test_consensus_follows_the_last_chromosome_however_far():
    alleles = np.random.default_rng(1).integers(0, 2, (3000, 6)).astype(np.uint8)
    founder = kernels.consensus(alleles, np.array([1, 0.1, 0.1, 0.1, 0.1, 0.1]), 1500)
    assert_array_equal(founder, alleles[:, 0])


@pytest.mark.parametrize("sites", [1, 30, 300])
def test_background(sites):
    rng = np.random.default_rng(sites)
    matches = rng.random((sites, 9)) > np.linspace(0, 0.7, 9) ** 2
    weights = (np.arange(9) % 4 != 1).astype(float)
    chance = np.ones(matches.shape, np.float32)
    kernels.background(matches, weights, chance)
    left, right = (
        naive.background(m, weights, kernels.SHRINKAGE, kernels.LEVELS, 0.01) for m in (matches, matches[::-1])
    )
    assert_allclose(chance, np.sqrt(left * right[::-1]), rtol=1e-5)


def on_map(alleles, pos):
    """Haplotypes at 1 cM/Mb, the Morgans in each gap, and the middle of each."""
    morgans = np.r_[0, np.diff(pos) * (1e-6 + star.CM_PER_BP), 0] / 100
    middles = (np.r_[pos[0], pos] + np.r_[pos, pos[-1] + 1e-6]) / 2
    return SimpleNamespace(alleles=alleles, pos=pos, cm=pos / 1e6), morgans, middles


@pytest.mark.parametrize("sites", [1, 2, 25])
@pytest.mark.parametrize("age", [10, 150, 5000])
def test_flank_ratios_sum_over_breakpoints(sites, age):
    rng = np.random.default_rng(sites)
    emission = rng.choice([0.002, 1.1, 2, 5], (sites, 6)).astype(np.float32)
    haplotypes, morgans, middles = on_map(None, rng.integers(10_000, 200_000, sites).cumsum())
    for gap, found in enumerate(star.Flanks(haplotypes, emission, age).log_ratios(middles)):
        left, right = naive.breakpoints(emission.astype(float), morgans, age, gap)
        assert_allclose(found, np.log(left.sum(axis=0) * right.sum(axis=0)), atol=1e-3)


@pytest.mark.parametrize("gap", [0, 1, 16, 39, 40])
def test_descent_and_segments(gap):
    alleles, pos, founder = sample(3)
    haplotypes, morgans, middles = on_map(alleles, pos)
    matches, at = alleles == founder[:, None], middles[gap]
    emission = star.emissions(matches, np.ones(24)).astype(float)
    descent = star.Flanks(haplotypes, emission, 200).descent(at)
    assert_allclose(descent, naive.descent(emission, morgans, 200, gap), atol=2e-3)
    for h, (start, end) in enumerate(star.segment_ends(pos, matches, descent, at).T):
        breaks = pos[~matches[:, h] & (descent[:, h] < 0.5)]
        inside = pos[(pos > breaks[breaks < at].max(initial=0)) & (pos < breaks[breaks >= at].min(initial=10**9))]
        assert (start, end) == (min([at, *inside]), max([at, *inside]))


@pytest.mark.parametrize(("people", "gap"), [(1, 90), (2, 0), (12, 3), (12, 64), (12, 330), (60, 170)])
def test_a_parent_is_the_closest_earlier_chromosome(people, gap):
    alleles, pos, _ = sample(people, people, 330)
    genealogies = genealogy.Genealogies(on_map(alleles, pos)[0])
    (tree,) = genealogies.trees(np.array([gap]), np.array([[5]]))
    ((_, _, worth),) = genealogies._sides(np.array([gap]))
    left, right = naive.match_lengths(alleles, gap, genealogy.SIDE)
    closeness, best = worth[0, left] + worth[1, right], []
    assert tree.parent[tree.joining[0]] == tree.joining[0]
    for turn, h in enumerate(tree.joining[1:], 1):
        assert tree.parent[h] in tree.joining[:turn]
        assert np.exp(tree.worth[h]) == pytest.approx(closeness[h, tree.parent[h]], rel=1e-4)
        best.append(closeness[h, tree.parent[h]] == closeness[h, tree.joining[:turn]].max())
    assert np.mean(best) >= 0.95


@pytest.mark.parametrize("seed", range(3))
def test_the_sum_over_mutations_is_exact(seed):
    rng = np.random.default_rng(seed)
    joining, parent = rng.permutation(7).astype(np.uint32), np.empty(7, np.uint32)
    parent[joining] = joining[(rng.random(7) * np.arange(7)).astype(int)]
    passes, ratios, prior = rng.random((7, threading.AGES)), rng.lognormal(size=7), rng.random(threading.AGES)
    passes[joining[0]] = 0
    below, totals, chance = np.empty(passes.shape), np.empty((2, threading.AGES)), np.zeros(7)
    tree = joining, parent, np.arange(7, dtype=np.uint8), passes
    threading.evidence(*tree, ratios, below, totals)
    threading.carrying(*tree, prior, below, chance)
    sums, parts = zip(*(naive.mutations(parent, column, ratios) for column in passes.T), strict=True)
    assert_allclose(totals, [sums, (1 - passes).sum(axis=0)])
    assert_allclose(chance, prior @ np.array(parts))


def test_overwhelming_evidence_stays_finite():
    alleles, pos, _ = sample(1, 300)
    trees = genealogy.Genealogies(on_map(alleles, pos)[0]).trees(np.array([16]), np.array([[1, 2]]))
    logs, chances = genealogy.weigh(trees, np.where(alleles[16], 20.0, -20.0))
    assert logs.min() > 1000 and np.isfinite(logs).all()
    assert np.corrcoef(chances[0], alleles[16])[0, 1] > 0.9


def null_of(y, strata, kind="binary"):
    return relabellings(Phenotype(values=y.astype(float), kind=kind, strata=strata.astype(np.int32)), 0, 0)


def effect_of(x, null):
    """The estimate and its variance, for known copies that act additively."""
    effect, low, high = penetrance.fit_penetrance(np.eye(3)[x], null, (1, 0, 0)).effect()
    return effect, ((high - low) / 2 / 1.96) ** 2


@pytest.mark.parametrize("groups", [1, 3])
def test_known_copies_give_the_plain_regressions(groups):
    rng = np.random.default_rng(groups)
    strata = np.arange(1500) % groups
    x = rng.binomial(2, 0.1 + 0.1 * strata)
    null = null_of(x + strata + rng.normal(size=1500), strata, "quantitative")
    assert_allclose(effect_of(x, null), naive.linear(x, null.scores.astype(float), strata), rtol=0.05)
    status = rng.random(1500) < expit(x - strata)
    assert_allclose(effect_of(x, null_of(status, strata)), naive.logistic(x, status, strata)[:2], rtol=0.05)


def test_uncertain_copies_are_summed_over():
    rng = np.random.default_rng(1)
    copies, strata = rng.dirichlet([1, 0.2, 0.1], 400), np.arange(400) % 2
    y = rng.random(400) < copies @ expit(np.array([-1.5, 1, 1]))
    fit = penetrance.fit_penetrance(copies, null_of(y, strata), (0, 1, 0))
    near = np.flatnonzero(fit.logs > fit.logs.max() - 5)[::8]
    exact = [naive.uncertain_logistic(copies, y, strata, fit.effects[k] * np.array([0, 1, 1])) for k in near]
    assert_allclose(fit.logs[near] - fit.logs[near].max(), exact - np.max(exact), atol=0.25)


def test_matched_pairs_give_the_conditional_estimate():
    y = np.arange(800) % 2
    x = np.random.default_rng(1).binomial(2, 0.1 + 0.15 * y)
    found = effect_of(x, null_of(y, np.arange(800) // 2))
    assert_allclose(found, naive.matched_pairs((x[1::2] - x[::2]).astype(float)), rtol=0.1)


def test_a_haplotype_of_cases_alone_has_a_finite_effect():
    y = np.arange(200) % 2
    slope, variance = effect_of(y * (np.arange(200) < 60), null_of(y, 0 * y))
    assert 2 < slope < 10 and 0 < variance < 10


def test_the_winners_curse_is_undone():
    """A true z of 3.5 passes a threshold of 4 in a third of studies, and those overstate it by a third."""
    rng, z_scores = np.random.default_rng(1), np.linspace(-3, 12, 600)
    seen = [z for z in rng.normal(3.5, 1, 600) if z > 4]
    fits = [penetrance.Penetrance(None, z_scores / 10, -((z_scores - z) ** 2) / 2, 0 * z_scores, None) for z in seen]
    found = 10 * np.array([fit.effect(z - 4) for fit, z in zip(fits, seen, strict=True)])
    assert np.mean(seen) > 4.5 and abs(found[:, 0].mean() - 3.5) < 0.3
    assert np.mean((found[:, 1] < 3.5) & (found[:, 2] > 3.5)) > 0.93
