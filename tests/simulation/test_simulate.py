"""Designs, founders, mutations and the refusals of `simulate`."""

import math
from dataclasses import replace

import allel
import numpy as np
import pytest

from allel_retroarg import GeneticMap, InputError, LimitError, Model
from allel_retroarg.model.penetrance import OrdinalPenetrance
from allel_retroarg.simulation import History, Markers, alleles, simulate
from tests.simulation.support import MODEL, ONLY, founders_at

STILL = replace(MODEL, mutation_probability=0)
QUANTITATIVE = Model.quantitative(variance_explained=0.2, disease_frequency=0.2)


def test_a_recorded_seed_repeats_the_study():
    first = simulate(MODEL, cases=20, controls=30, markers=70)
    again = simulate(MODEL, cases=20, controls=30, markers=70, seed=first.seed)
    assert isinstance(first.genotypes, allel.GenotypeArray)
    assert first.genotypes.shape == (70, 50, 2)
    assert first.phenotype.tolist() == [1] * 20 + [0] * 30
    assert (first.haplotypes == again.haplotypes).all()
    assert (
        first.haplotypes != simulate(MODEL, cases=20, controls=30, markers=70, seed=first.seed + 1).haplotypes
    ).any()


def test_mutations_follow_equation_15_marker_by_marker():
    frequency, q = np.tile([0, 0, 1, 0.2, 0.9], 30), np.tile([0, 0.3, 0.1, 0.05, 0], 30)
    markers = Markers.even(150, allele_frequency=frequency)
    study = simulate(
        replace(MODEL, mutation_probability=q), people=10_000, markers=markers, locus=None, simplified=True, seed=1
    )
    assert study.haplotypes.mean(axis=(1, 2)) == pytest.approx((1 - q) * frequency + q * (1 - frequency), abs=0.013)
    assert not study.haplotypes[::5].any()
    assert not study.carriers.any()
    assert study.shared.is_empty()
    assert not study.ibd["mutated"].any()


@pytest.mark.parametrize("simplified", [False, True])
@pytest.mark.parametrize("block", [1, 1 << 24])
def test_each_founder_is_one_haplotype_of_the_panel(simplified, block, monkeypatch):
    monkeypatch.setattr(alleles, "BLOCK_ALLELES", block)
    panel = np.random.default_rng(0).integers(0, 2, (300, 7))
    markers = Markers.even(300, panel=panel)
    study = simulate(STILL, cases=10, controls=5, markers=markers, simplified=simplified, seed=2)
    founder, haplotypes = founders_at(study, study.pos), study.haplotypes.reshape(300, -1)
    used = set()
    for number in np.unique(founder):
        marker, chromosome = np.nonzero(founder == number)
        fits = np.flatnonzero((panel[marker] == haplotypes[marker, chromosome, None]).all(axis=0))
        assert len(fits)
        used |= {*fits} if len(fits) == 1 else set()
    assert len(used) == 7


def test_a_panel_loses_its_unphased_people_and_unusable_markers(caplog):
    g = allel.GenotypeArray(np.tile([[0, 1], [1, 1], [1, 0]], (6, 1, 1)), dtype="i1")
    g[1, 0], g[2, 1] = (-1, -1), (0, 2)
    g.is_phased = np.tile([True, True, False], (6, 1))
    markers = Markers.from_panel(g, [10, 20, 30, 40, 40, 50], alleles=[(a, "T") for a in "ACGACG"], chrom="7")
    assert "1 of 3 people (unphased) and 3 of 6 markers" in caplog.text
    assert markers.pos.tolist() == [10, 40, 50]
    assert markers.panel.tolist() == [[0, 1, 1, 1]] * 3
    assert markers.alleles[:, 0].tolist() == ["A", "A", "G"]
    with pytest.raises(InputError, match="phased=True"):
        Markers.from_panel(g.values, np.arange(1, 7))


def test_thinning_keeps_common_markers_across_the_region():
    panel = np.tile([[0, 1] * 20, [1] + [0] * 39], (50, 1))
    thinned = Markers.even(100, length=99, panel=panel).thinned(8)
    assert thinned.pos.tolist() == [1, 15, 29, 43, 57, 71, 85, 99]
    with pytest.raises(InputError, match="only 50"):
        Markers.even(100, panel=panel).thinned(51)


def test_a_quantitative_sample_has_the_model_s_means():
    study = simulate(QUANTITATIVE, people=40_000, markers=2, simplified=True, seed=3)
    means = [study.phenotype[study.copies == copies].mean() for copies in range(3)]
    assert means == pytest.approx(QUANTITATIVE.penetrance.means, abs=0.06)
    assert study.carriers.mean() == pytest.approx(0.2, abs=0.005)


def test_tails_are_the_population_s_extremes():
    study = simulate(QUANTITATIVE, people=10_001, tails=0.05, markers=2, simplified=True, seed=4)
    rng = np.random.default_rng(0)
    copies = rng.binomial(2, 0.2, 400_000)
    copies = copies[np.argsort(rng.normal(np.array(QUANTITATIVE.penetrance.means)[copies], math.sqrt(0.8)))]
    assert study.copies[:5000].mean() == pytest.approx(copies[:20_000].mean(), abs=0.015)
    assert study.copies[5000:].mean() == pytest.approx(copies[-20_000:].mean(), abs=0.04)


def test_ordered_categories_set_the_copies():
    study = simulate(Model(0.3, OrdinalPenetrance(np.eye(3))), people=200, markers=2, seed=5)
    assert study.copies.tolist() == study.phenotype.tolist()


@pytest.mark.parametrize(("locus", "pos"), [(0, 101), (1, 1101), (0.36, 461), (700, 700)])
@pytest.mark.parametrize("simplified", [False, True])
def test_the_locus_is_a_fraction_or_a_position(locus, pos, simplified):
    markers = Markers.even(3, length=1000, start=101, genetic_map=GeneticMap.constant(1000))
    study = simulate(MODEL, phenotype=ONLY[[2] * 20], markers=markers, locus=locus, simplified=simplified, seed=6)
    assert study.locus == pos
    assert len(study.shared) == 40
    assert (study.shared["start"] <= pos).all()
    assert (study.shared["end"] >= pos).all()


def test_a_flat_map_has_no_crossovers():
    markers = Markers.even(20, genetic_map=GeneticMap([1, 2e6], [3, 3]))
    study = simulate(STILL, phenotype=ONLY[[2] * 10], markers=markers, seed=7)
    assert not len(study.breakpoints)
    assert (study.haplotypes == study.haplotypes[:, :1, :1]).all()


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"cases": -1}, "cases"),
        ({"cases": 2.5}, "cases"),
        ({"controls": None}, "controls"),
        ({"cases": 0, "controls": 0}, r"cases \+ controls"),
        ({"people": 5}, "one design"),
        ({"tails": 0.1}, "tails"),
        ({"markers": 1}, "markers"),
        ({"locus": 5e6}, "locus"),
        ({"locus": "middle"}, "locus"),
        ({"seed": -1}, "seed"),
        ({"simplified": True, "history": History()}, "simplified"),
        ({"model": QUANTITATIVE}, "three penetrances"),
        ({"model": replace(MODEL, mutation_probability=(0.1, 0.1))}, "mutation_probability"),
        ({"cases": None, "controls": None, "phenotype": [1, np.nan]}, "phenotype"),
    ],
)
def test_a_bad_option_is_named(options, named):
    with pytest.raises(InputError, match=named):
        simulate(**{"model": MODEL, "cases": 5, "controls": 5, **options})


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"pos": [5, 5]}, "pos"),
        ({"pos": [0, 5]}, "from 1"),
        ({"allele_frequency": 1.5}, "allele_frequency"),
        ({"allele_frequency": [0.1] * 3}, "allele_frequency"),
        ({"panel": [[0, 2], [0, 1]]}, "panel"),
        ({"genetic_map": [0, 1]}, "genetic_map"),
        ({"chrom": "a b"}, "chrom"),
    ],
)
def test_bad_markers_are_named(options, named):
    with pytest.raises(InputError, match=named):
        Markers(**{"pos": [1, 9], **options})


@pytest.mark.parametrize(
    "options",
    [
        {"people": 10**8},
        {"people": 10**6, "markers": 10**4},
        {"people": 10, "markers": 10**9},
        {"people": 10**5, "markers": Markers.even(2, length=2e8), "simplified": True},
        {
            "people": 2,
            "markers": Markers.even(2, length=1e8),
            "history": History(sizes=[1e5], founder_generation=math.inf),
        },
    ],
)
def test_a_job_past_the_limits_is_refused(options):
    with pytest.raises(LimitError, match="limit"):
        simulate(MODEL, **options)
