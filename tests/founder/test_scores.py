"""The founder LOD: its meaning under the null, what it must not depend on, and how a Model narrows it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import allel_retroarg as ra
from allel_retroarg.haplotypes.haplotypes import haplotypes_of
from allel_retroarg.haplotypes.sites import code_sites
from allel_retroarg.kernels.blocks import FIRST, STOP
from allel_retroarg.methods.founder.carriers import ANCHORS, cuts_of, find_blocks
from allel_retroarg.methods.founder.method import FounderScan
from allel_retroarg.methods.founder.prior import prior_for
from allel_retroarg.methods.founder.weights import block_weights
from allel_retroarg.model.genotypes import ArraySource
from allel_retroarg.model.penetrance import MODES, NormalPenetrance, OrdinalPenetrance
from allel_retroarg.model.phenotype import make_phenotype
from allel_retroarg.null.relabellings import relabellings
from tests.founder.studies import MISSING, case_control, lods, plant, population, scan, with_every_relabelling

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

DESIGNS = ("unbalanced", "inbred", "haploid", "cases first", "missing in cases", "strata", "pairs", "normal", "skewed")


def design(name, rng, people, markers):
    """Genotypes, positions, a trait with no locus, and strata."""
    g, pos = population(rng, people, markers)
    y, strata = np.arange(people) < people // 2, None
    if name == "unbalanced":
        y = np.arange(people) < max(people // 12, 2)
    elif name == "inbred":
        g[:, ::2, 1] = g[:, ::2, 0]
    elif name == "haploid":
        g = g[:, :, :1]
    elif name == "missing in cases":
        g[(rng.random(g.shape[:2]) < 0.3) & y] = MISSING
    elif name == "strata":
        strata = np.arange(people) % 3
        y = np.arange(people) // 3 < (strata + 1) * people // 12
    elif name == "pairs":
        y, strata = np.arange(people) % 2, np.arange(people) // 2
    elif name in ("normal", "skewed"):
        y = rng.normal(size=people) if name == "normal" else rng.lognormal(0, 2, people)
    return np.sort(g, axis=2), pos, y, strata


def all_scores(g, pos, null, model=None):
    """(positions, relabellings + 1)."""
    region, at = code_sites(ArraySource(g).read(0, len(g)), "1", pos, pos / 1e6), pos[::5]
    return np.vstack(list(FounderScan(model).prepare(region).scores(at, at / 1e6, null)))


@pytest.mark.parametrize("name", DESIGNS)
def test_the_ratio_averages_at_most_one_over_every_relabelling(name):
    for seed in range(3):
        g, pos, y, strata = design(name, np.random.default_rng(seed), 7 if name in ("normal", "skewed") else 14, 30)
        null = with_every_relabelling(relabellings(make_phenotype(y, strata=strata), 0, 1))
        for model in (None, ra.Model(0.2, (0.01, 0.01, 0.9) if y.dtype != float else None)):
            # The bound pools the strata. Within pairs it holds for the average set, and not for each.
            means = (10 ** all_scores(g, pos, null, model)).mean(axis=1)
            assert means.mean() <= 1.001 and means.max() <= (1.1 if name == "pairs" else 1.001)


@pytest.mark.parametrize("name", DESIGNS)
def test_the_ratio_averages_at_most_one_in_larger_studies(name):
    g, pos, y, strata = design(name, np.random.default_rng(1), 240, 60)
    ratios = (10 ** all_scores(g, pos, relabellings(make_phenotype(y, strata=strata), 4000, 1))[:, 1:]).mean(axis=0)
    # Capping can only lower the mean, and gives it a standard error that can be trusted.
    capped = ratios.clip(max=100)
    assert 0.1 < capped.mean() <= 1 + 3 * capped.std() / np.sqrt(len(capped))


@pytest.mark.parametrize("name", ["unbalanced", "cases first", "missing in cases"])
def test_cases_listed_first_do_not_stand_out(name):
    p = []
    for seed in range(30):
        g, pos, y, _ = design(name, np.random.default_rng(seed), 120, 12)
        p.append(scan(g, pos, y, fine_map=False, seed=seed).p_value)
    assert 0.33 < np.mean(p) < 0.7 and np.mean(np.array(p) <= 0.05) <= 0.17


def test_a_relabelling_scores_as_it_would_if_observed():
    g, pos, y, _ = design("cases first", np.random.default_rng(1), 60, 50)
    null = relabellings(make_phenotype(y), 1100, 1)
    scores = all_scores(g, pos, null)
    for column in (1, 33, 1100):
        assert_allclose(lods(g, pos, null.labels[:, column], at=pos[::5]), scores[:, column], atol=1e-12)


def test_ties_count():
    """One relabelling in six of two cases among four people is the observed one."""
    g, pos = population(np.random.default_rng(1), 4, 40)
    g[:, :2] = g[:, :1, :1]
    result = scan(g, pos, [1, 1, 0, 0], permutations=1499, fine_map=False)
    same = (relabellings(make_phenotype([1, 1, 0, 0]), 1499, 1).labels[:2] == 1).all(axis=0).mean()
    assert result.table["p_pointwise"].min() == pytest.approx(same)
    assert result.p_value == pytest.approx(same)


@pytest.mark.parametrize(("people", "least"), [(1500, 100), (8000, 300)])
@pytest.mark.parametrize("model", [None, ra.Model(0.02, (1e-4, 0.01, 0.9))], ids=["averaged", "model"])
def test_huge_lods_stay_finite(people, least, model):
    study, y = case_control(1, people, 0.97, 0.005, markers=30, age=50)
    result = scan(study.g, study.pos, y, phased=True, model=model, fine_map=people < 2000)
    assert result.table["lod"].is_finite().all() and np.isfinite(result.maxima).all()
    assert least < result.table["lod"].max() <= people * np.log10(2)
    assert result.p_value == 1 / 40 and len(result.peaks) == 1


def test_a_model_keeps_the_signal_of_one_strong_marker():
    y = np.arange(1000) % 2
    g = (np.random.default_rng(1).random((1, 1000, 2)) < (0.1 + 0.7 * y)[:, None]).astype(np.int8)
    assert lods(g, [1000], y, model=ra.Model(0.1, (0.001, 0.03, 0.9))).max() > 50


@pytest.mark.parametrize("gap_after", [None, 505, 509, 516, 520])
def test_a_score_does_not_depend_on_the_other_positions(gap_after):
    study, y = case_control(1, 24, markers=640)
    g = study.g
    g[:, :2], g[:, 2:4] = 1, 0  # so that every marker is used
    pos, k = study.pos.copy(), gap_after or 512
    pos[k:] += 12_000_000 * (gap_after is not None)
    at = np.unique(np.r_[1, pos[[100, 470, 550]], np.linspace(pos[k - 1], pos[k], 7).astype(int), pos[-1] + 10**6])
    assert_allclose([lods(g, pos, y, at=[bp])[0] for bp in at], lods(g, pos, y, at=at), atol=1e-9)


def test_a_score_does_not_depend_on_the_permutations_or_the_seed():
    study, y = case_control(1, 80, markers=60)
    alone = lods(study.unphased, study.pos, y)
    for permutations in (1, 127, 128, 1024):
        found = lods(study.unphased, study.pos, y, permutations=permutations, seed=permutations)
        assert_allclose(found, alone, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("markers", "phased"), [(60, False), (60, True), (300, False)])
def test_the_order_of_people_does_not_matter(markers, phased):
    study, y = case_control(2, 100, markers=markers)
    g = study.g if phased else study.unphased
    g = g[g.sum(axis=(1, 2)) != 100]  # which allele is the commoner must be clear
    pos, order = study.pos[: len(g)], np.random.default_rng(1).permutation(100)
    assert_allclose(lods(g[:, order], pos, y[order], phased=phased), lods(g, pos, y, phased=phased), atol=1e-4)


def test_evidence_fades_beyond_the_markers():
    study, y = case_control(1, 200, markers=20)
    near, far, farthest = lods(study.g, study.pos, y, at=study.pos[-1] + np.array([0, 5 * 10**6, 10**9]))
    assert near > max(far, 3) and farthest == pytest.approx(0, abs=1e-6)


def test_no_information_gives_no_evidence():
    g = np.zeros((8, 40, 2), np.int8)
    g[np.arange(8), np.arange(8), 1] = 1
    result = scan(g, np.arange(1, 9) * 1000, np.arange(40) % 2)
    assert (result.table["lod"] == 0).all() and result.p_value == 1


def prior(y, model):
    return prior_for(relabellings(make_phenotype(y), 0, 1), model)


@pytest.mark.parametrize(
    ("penetrance", "mode", "lowers"),
    [
        ((0.01, 0.03, 0.09), "additive", False),
        ((0.01, 0.1, 0.1), "dominant", False),
        ((0, 1, 1), "dominant", False),
        ((0.01, 0.01, 0.5), "recessive", False),
        ((0, 0, 1), "recessive", False),
        ((0.2, 0.05, 0.05), "dominant", True),
        (NormalPenetrance((0, 1, 2)), "additive", False),
        (NormalPenetrance((0, 0, -2)), "recessive", True),
        (OrdinalPenetrance.from_thresholds([0, 1], [0, 1, 1]), "dominant", False),
    ],
)
def test_a_penetrance_picks_the_mode_and_direction(penetrance, mode, lowers):
    y = np.arange(300) % (2 if isinstance(penetrance, tuple) else 3)
    found = prior(y, ra.Model(0.05, penetrance))
    assert MODES[np.argmax(found.modes)] == mode and sum(found.modes) == pytest.approx(1)
    assert (found.lowering > 0.5) == lowers


def test_a_model_without_a_penetrance_narrows_only_the_frequency():
    y = np.arange(300) % 2
    wide, narrow = prior(y, None), prior(y, ra.Model(0.3))
    assert narrow.frequency == 0.3 and narrow.spread < wide.spread
    assert (narrow.modes, narrow.effects, narrow.lowering) == (wide.modes, wide.effects, wide.lowering)


def test_the_right_model_beats_wrong_ones():
    rng = np.random.default_rng(1)
    study = plant(rng, np.full(400, 0.3), 60, age=60)
    right = ra.Model(0.3, (0.15, 0.15, 0.9))
    y = right.draw(study.copies, rng)
    models = right, None, ra.Model(0.3, (0.15, 0.9, 0.9)), ra.Model(0.3, (0.9, 0.9, 0.15))
    tops = [lods(study.unphased, study.pos, y, model=model).max() for model in models]
    assert tops[0] > tops[1] - 1 and tops[0] > max(tops[2:]) + 2
    psi = lods(study.unphased, study.pos, right.likelihood(y), model=ra.Model(0.3)).max()
    assert psi == pytest.approx(tops[0], rel=0.25)


@pytest.mark.parametrize("kind", ["quantitative", "ordinal"])
def test_a_model_of_a_graded_trait_finds_its_own_direction(kind):
    rng = np.random.default_rng(1)
    study = plant(rng, np.full(300, 0.1), 60, age=60)
    right, wrong = (
        ra.Model(0.1, NormalPenetrance(m) if kind == "quantitative" else OrdinalPenetrance.from_thresholds([0, 1], m))
        for m in ((0, 1.5, 3), (0, -1.5, -3))
    )
    y = right.draw(study.copies, rng)
    tops = [lods(study.unphased, study.pos, y, kind=kind, model=model).max() for model in (right, None, wrong)]
    assert tops[0] > max(tops[1] - 1, tops[2], 3)


def test_several_founders_in_one_gene_are_pooled(monkeypatch):
    rng, y = np.random.default_rng(1), np.arange(600) % 2
    g, pos = population(rng, 600, 160)
    for carriers in rng.permutation(np.flatnonzero(y))[:90].reshape(6, 15):
        carriers = np.r_[carriers, rng.choice(np.flatnonzero(y == 0), 2)]
        g[:, carriers, 0] = rng.random((160, 1)) < g.mean(axis=(1, 2))[:, None]
    pooled = lods(g, pos, y, phased=True).max()
    monkeypatch.setattr("allel_retroarg.methods.founder.scorer.FOUNDERS", 1e-3)
    assert pooled > max(lods(g, pos, y, phased=True).max() + 1, 3)


def test_a_models_age_acts_and_a_young_one_favours_long_blocks():
    study, y = case_control(1, 200, markers=200)
    young, old = (lods(study.g, study.pos, y, phased=True, model=ra.Model(0.1, generations=t)) for t in (20, 5000))
    assert np.abs(young - old).max() > 0.05
    haplotypes = haplotypes_of(
        code_sites(ArraySource(study.g, phased=True).read(0, 200), "1", study.pos, study.pos / 1e6)
    )
    blocks = find_blocks(haplotypes.alleles, cuts_of(haplotypes, *ANCHORS), 8, 200)[0]
    lengths = [
        np.average(blocks[:, STOP] - blocks[:, FIRST], weights=block_weights(blocks, haplotypes, t)) for t in (20, 5000)
    ]
    assert lengths[0] > 1.1 * lengths[1]


def test_the_commonest_of_several_alleles_is_tested():
    rng, y = np.random.default_rng(1), np.arange(400) % 2
    g = np.where(rng.random((1, 400, 2)) < (0.25 + 0.25 * y)[:, None], 3, rng.integers(4, 20, (1, 400, 2)))
    result = scan(g, [1000], y, fine_map=False)
    best = result.single_marker.sort("chi2").row(-1, named=True)
    assert len(result.single_marker) == 17 and best["allele"] == "3" and result.table["lod"].max() > 4


def test_scores_far_from_the_ends_do_not_depend_on_where_a_region_is_cut():
    study, y = case_control(1, 60, markers=6000)
    whole = scan(study.unphased, study.pos, y, permutations=0, fine_map=False).table
    part = scan(study.unphased[37:], study.pos[37:], y, permutations=0, fine_map=False).table
    whole, part = (table.filter(table["pos"] > study.pos[3500]) for table in (whole, part))
    assert whole["pos"].equals(part["pos"])
    assert_allclose(whole["lod"], part["lod"], atol=1e-9)


def test_leaving_out_people_or_a_marker_keeps_the_phase():
    study, y = case_control(1, 120, markers=100)
    sites = code_sites(ArraySource(study.g, phased=True).read(0, 100), "1", study.pos, study.pos / 1e6)
    people, method, at = np.flatnonzero(np.arange(120) % 7), FounderScan(), study.pos[::9]
    null, scorer = relabellings(make_phenotype(y), 3, 1), method.prepare(sites)
    for reused, anew, own in (
        (scorer.among(people), sites.among(people), null.among(people)),
        (scorer.without(40), sites[sites.marker != 40], null),
    ):
        found, wanted = (np.vstack(list(each.scores(at, at / 1e6, own))) for each in (reused, method.prepare(anew)))
        assert_allclose(found, wanted, atol=0.02)
