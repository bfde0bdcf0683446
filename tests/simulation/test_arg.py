"""The genealogy: against the paper's events written out plainly, against msprime, and against theory."""

import math
from dataclasses import replace

import numpy as np
import pytest

from allel_retroarg import GeneticMap, Model
from allel_retroarg.simulation import History, Markers, genealogy, simulate
from tests.simulation import naive
from tests.simulation.support import MODEL, ONLY, founders_at, z_scores


def sharing(founder):
    """For a homozygous carrier and a non-carrier: who shares a founder at each marker, and along each chromosome."""
    pairs = [founder[:, a] == founder[:, b] for a, b in ((0, 1), (0, 2), (2, 3))]
    return np.r_[np.ravel(pairs), founder[0, [0, 2]] == founder[-1, [0, 2]]]


@pytest.mark.parametrize("founders", [12, 20])
def test_the_four_events_match_the_naive_process(founders):
    # Small, with a common allele and ρ near 1, so that every kind of event and change of subpopulation is frequent.
    model = Model(0.5, (0.1, 0.2, 0.3), generations=12)
    markers = Markers([1, 3_000_001, 5_000_001, 10_000_001])
    history = History(population_size=20, growth_rate=0.02, founder_generation=founders)
    rng = np.random.default_rng(1)
    sizes = (lambda t: 40 * math.exp(-0.02 * t), lambda t: 20 ** (1 - t / 12))
    plain = [
        sharing(naive.arg([1, 1, 0, 0], [0, 0.03, 0.05, 0.1], 0.036, *sizes, 12, founders, rng)) for _ in range(1500)
    ]
    studies = (simulate(model, phenotype=ONLY[[2, 0]], markers=markers, history=history, seed=k) for k in range(1500))
    assert abs(z_scores([sharing(founders_at(study, markers.pos)) for study in studies], plain)).max() < 3.5


def test_neutral_ancestry_matches_msprime():
    msprime = pytest.importorskip("msprime")
    demography = msprime.Demography()
    demography.add_population(initial_size=2000, growth_rate=math.log(4) / 300)
    demography.add_population_parameters_change(300, initial_size=500, growth_rate=0)
    history = History(
        population_size=2000, growth_rate=math.log(4) / 300, ancestral_size=500, founder_generation=math.inf
    )
    markers = Markers.even(2, length=200_000)

    def summary(trees):
        return trees.first().time(trees.first().root), trees.num_trees, trees.diversity(mode="branch")

    ours = (simulate(MODEL, people=4, markers=markers, locus=None, history=history, seed=k) for k in range(400))
    theirs = msprime.sim_ancestry(
        4, demography=demography, sequence_length=200_000, recombination_rate=1e-8, random_seed=1, num_replicates=400
    )
    assert abs(z_scores([summary(study.to_tskit()) for study in ours], [*map(summary, theirs)])).max() < 3.5


@pytest.mark.parametrize("simplified", [False, True])
def test_carriers_follow_equation_7(simplified):
    model = Model(0.15, (0.05, 0.3, 0.9))
    study = simulate(model, cases=20_000, controls=20_000, markers=2, simplified=simplified, seed=1)
    for status, psi in ((1, np.array(model.penetrance)), (0, 1 - np.array(model.penetrance))):
        carriers = study.carriers[study.phenotype == status]
        none, one, two = naive.carrier_chances(0.15, psi)
        assert np.bincount(carriers @ [2, 1]) / 20_000 == pytest.approx([none, one / 2, one / 2, two], abs=0.012)


@pytest.mark.parametrize("graph", [False, True])
def test_shared_lengths_follow_equation_a2_on_an_uneven_map(graph):
    hotspot = GeneticMap([1, 400_000, 450_000, 700_000, 1_000_001], [5, 5.2, 5.7, 5.7, 6])
    markers = Markers.even(11, genetic_map=hotspot)
    study = simulate(MODEL, phenotype=ONLY[[2] * 5000], markers=markers, simplified=True, graph=graph, seed=2)
    start, end = study.shared["start"].to_numpy(), study.shared["end"].to_numpy()
    reached = [((start <= pos) & (pos <= end)).mean() for pos in markers.pos]
    assert reached == pytest.approx(np.exp(-1.5 * abs(markers.cm - hotspot.to_cm(study.locus))), abs=0.018)
    assert not ((study.breakpoints > 450_000) & (study.breakpoints <= 700_000)).any()
    assert ((study.breakpoints > 400_000) & (study.breakpoints <= 450_000)).mean() == pytest.approx(0.5, abs=0.06)


def test_the_full_model_becomes_a_star_when_the_assumptions_hold():
    history = History(sizes=[5e11], mutated_copies=[1e9])
    study = simulate(replace(MODEL, disease_frequency=0.001), phenotype=ONLY[[2] * 2000], history=history, seed=3)
    assert study.shared["left_cm"].mean() == pytest.approx((1 - math.exp(-1.5 * 0.36)) / 1.5, abs=0.008)
    assert study.shared["right_cm"].mean() == pytest.approx((1 - math.exp(-1.5 * 0.64)) / 1.5, abs=0.012)
    assert (study.genealogy.edges["parent"] == study.genealogy.mutation_node).sum() >= 3990


HISTORIES = {
    "star": {"simplified": True},
    "star by events": {"simplified": True, "graph": True},
    "default": {},
    "every event": {"graph": True, "history": History(population_size=500)},
    "old founders": {"history": History(population_size=2000, founder_generation=700, random_trajectory=True)},
    "common ancestors": {"history": History(population_size=400, founder_generation=math.inf)},
}


@pytest.mark.parametrize("name", HISTORIES)
@pytest.mark.parametrize("seed", range(3))
def test_the_truth_agrees_with_the_tree_sequence(name, seed):
    pytest.importorskip("tskit")
    model = replace(MODEL, mutation_probability=0.05)
    markers = Markers.even(150, start=1 + 5000 * seed, allele_frequency=0.3)
    study = simulate(model, cases=12, controls=8, markers=markers, seed=seed, **HISTORIES[name])
    trees = study.to_tskit()
    assert (trees.genotype_matrix(alleles=("0", "1")) == study.haplotypes.reshape(150, 40)).all()
    assert (trees.sites_position + 1).tolist() == study.pos.tolist()
    assert {*(study.breakpoints - 1)} == {*trees.breakpoints()} - {0, study.pos[0] - 1, study.pos[-1]}

    # At the locus the carriers, and only they, descend from the mutated chromosome.
    carriers, mutated = np.flatnonzero(study.carriers).tolist(), trees.metadata["mutation_node"]
    assert sorted(trees.at(trees.metadata["locus"]).samples(mutated)) == carriers
    assert trees.node(mutated).time == model.generations
    assert study.shared["chromosome"].to_list() == carriers
    for chromosome, start, end in study.shared.select("chromosome", "start", "end").head(4).iter_rows():
        inside = [pos for pos in (start - 1, start, end, end + 1) if study.pos[0] <= pos <= study.pos[-1]]
        assert [trees.at(pos - 1).is_descendant(chromosome, mutated) for pos in inside] == [
            start <= pos <= end for pos in inside
        ]

    for pos, founder in zip(study.pos[::30], founders_at(study, study.pos[::30]), strict=True):
        tree = trees.at(pos - 1)
        families = {frozenset(tree.samples(root)) for root in tree.roots}
        assert families == {frozenset(np.flatnonzero(founder == number).tolist()) for number in founder}
    lengths = study.ibd.group_by("chromosome").sum()
    assert (lengths["end"] - lengths["start"]).sum() + len(study.ibd) == 40 * (study.pos[-1] - study.pos[0] + 1)


def test_a_sample_of_carriers_keeps_its_mutation_past_their_common_ancestor():
    history = History(population_size=50, founder_generation=math.inf)
    for seed in range(30):
        study = simulate(MODEL, phenotype=ONLY[[2]], markers=5, history=history, seed=seed)
        assert len(study.shared) == 2
        assert study.genealogy.nodes["time"][study.genealogy.mutation_node] == MODEL.generations


def test_pausing_and_growing_do_not_change_the_draw(monkeypatch):
    options = {"cases": 3, "controls": 3, "markers": Markers.even(50, length=2e7), "seed": 4}
    options["history"] = History(population_size=3000, founder_generation=1000)
    grown = simulate(MODEL, **options)
    roomy = genealogy.Workspace.empty
    monkeypatch.setattr(genealogy.Workspace, "empty", lambda room, *rest: roomy(50_000, *rest))
    monkeypatch.setattr(genealogy, "STEPS", 7)
    paused = simulate(MODEL, **options)
    assert len(grown.genealogy.nodes) > 500
    assert (grown.genealogy.edges == paused.genealogy.edges).all()
