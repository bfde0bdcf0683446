"""Slow checks of the simulator, and of the paper's findings, with numerical tolerances.

    python -m tests.verification.verify_simulation [--seed S] [CHECK ...]

Prints a line a figure, and exits with 1 if any is outside its tolerance. Needs msprime.
"""

import argparse
import math
import sys
from dataclasses import replace

import msprime
import numpy as np
from scipy import stats

from allel_retroarg import GeneticMap, Model, scan
from allel_retroarg.simulation import History, Markers, conditions, likelihood, power, simulate
from allel_retroarg.simulation.paper import FIGURES, LENGTH
from tests.simulation import naive
from tests.simulation.support import MODEL, ONLY, z_scores

Z_LIMIT = 4.0
RARE = Model(0.001, (1e-5, 0.02, 0.5))
# Ever closer to assumptions i-iv: a larger population, and carriers that stay numerous for longer.
STEPS = {
    "N = 1e5, exponential": History(population_size=1e5, ancestral_size=200),
    "N = 1e7, exponential": History(population_size=1e7, ancestral_size=1e4),
    "N = 1e6, constant N_M": History(sizes=[1e6], mutated_copies=[2e3]),
    "N = 1e9, constant N_M": History(sizes=[1e9], mutated_copies=[2e6]),
}


def ancestry_summary(trees, places):
    """Time to the common ancestor, the number of trees, and the sums of D² and of p(1-p)q(1-q) at each distance.

    The sums run over all pairs of branches, weighed by length: their means give σ²_d free of the noise of mutation.
    """
    branches = []
    for place in places:
        tree = trees.at(place)
        nodes = [node for node in tree.nodes() if node != tree.root]
        below = np.zeros((len(nodes), trees.num_samples))
        for row, node in zip(below, nodes, strict=True):
            row[list(tree.samples(node))] = 1
        branches.append((below - below.mean(axis=1, keepdims=True), np.array([*map(tree.branch_length, nodes)])))
    (first, length), others = branches[0], branches[1:]
    d2 = [length @ (first @ other.T / trees.num_samples) ** 2 @ lengths for other, lengths in others]
    spread = [(length @ first.var(axis=1)) * (lengths @ other.var(axis=1)) for other, lengths in others]
    return [trees.first().time(trees.first().root), trees.num_trees, *d2, *spread]


def neutral(seed, replicates=4000):
    """No locus: the same history in msprime."""
    places, length = [0, 2000, 20_000, 99_999], 100_000
    even, hotspot = GeneticMap.constant(1), GeneticMap([1, 10_001, 12_001, length + 1], [0, 0.005, 0.085, 0.1])
    kappa = math.log(100) / 400
    histories = {  # our history, msprime's epochs as (start, size, growth), and the map
        "constant": ({"sizes": [5000]}, [(0, 5000, 0)], even),
        "growth": (
            {"population_size": 3e5, "growth_rate": kappa, "ancestral_size": 3000},
            [(0, 3e5, kappa), (400, 3000, 0)],
            even,
        ),
        "bottleneck, hotspot": (
            {"sizes": [8000] * 200 + [300] * 100 + [4000]},
            [(0, 8000, 0), (200, 300, 0), (300, 4000, 0)],
            hotspot,
        ),
    }
    for name, (options, epochs, genetic_map) in histories.items():
        demography = msprime.Demography()
        demography.add_population(initial_size=1)
        for start, size, growth in epochs:
            demography.add_population_parameters_change(start, initial_size=size, growth_rate=growth)
        ends = np.unique(np.r_[genetic_map.pos.clip(1, length + 1), 1, length + 1])
        rates = msprime.RateMap(position=ends - 1, rate=np.diff(genetic_map.to_cm(ends)) / 100 / np.diff(ends))
        peers = msprime.sim_ancestry(
            10, demography=demography, recombination_rate=rates, random_seed=seed, num_replicates=replicates
        )
        design = {"people": 10, "markers": Markers([1, length], genetic_map=genetic_map), "locus": None}
        history = History(**options, founder_generation=math.inf)
        studies = (simulate(MODEL, **design, history=history, seed=seed * 10**6 + k) for k in range(replicates))
        ours = np.array([ancestry_summary(study.to_tskit(), places) for study in studies])
        theirs = np.array([ancestry_summary(trees, places) for trees in peers])

        def linearised(rows):  # so that a ratio of means has a standard error too
            ratio = rows[:, 2:5].mean(axis=0) / rows[:, 5:].mean(axis=0)
            return np.c_[rows[:, :2], ratio + (rows[:, 2:5] - ratio * rows[:, 5:]) / rows[:, 5:].mean(axis=0)]

        ours, theirs = linearised(ours), linearised(theirs)
        labels = ["TMRCA", "trees", *(f"σ²_d at {round(place, -3) // 1000} kb" for place in places[1:])]
        for label, a, b, z in zip(labels, ours.mean(axis=0), theirs.mean(axis=0), z_scores(ours, theirs), strict=True):
            yield f"{name}: {label} {a:.4g}, msprime {b:.4g}, z = {z:.1f}", abs(z) < Z_LIMIT and abs(a / b - 1) < 0.08
        p = stats.ks_2samp(ours[:, 0], theirs[:, 0]).pvalue
        yield f"{name}: TMRCA distribution, Kolmogorov-Smirnov p = {p:.2g}", p > 0.001


def carriers(seed):
    """Equation (7), in 200,000 cases and as many controls."""
    model = Model(0.1, (0.02, 0.1, 0.6))
    study = simulate(model, cases=200_000, controls=200_000, markers=2, seed=seed)
    for status, psi in ((1, np.array(model.penetrance)), (0, 1 - np.array(model.penetrance))):
        gap = abs(
            np.bincount(study.copies[study.phenotype == status]) / 200_000 - naive.carrier_chances(0.1, psi)
        ).max()
        yield f"status {status}: shares with 0, 1 and 2 copies are within {gap:.4f} of (7)", gap < 0.004


def convergence(seed, replicates=400):
    """Equation (A.2), and the independence of carriers, as the history approaches assumptions i-iv."""
    markers, errors = Markers.even(21), []
    expected = np.exp(-1.5 * abs(markers.pos - 360_001) / 1e6)
    for name, history in (STEPS | {"simplified": None}).items():
        design = {"phenotype": ONLY[[2] * 50], "markers": markers, "history": history, "simplified": history is None}
        reached = []
        for k in range(replicates):
            shared = simulate(RARE, **design, seed=seed * 10**6 + k).shared
            start, end = (shared[column].to_numpy()[:, None] for column in ("start", "end"))
            reached.append(((start <= markers.pos) & (markers.pos <= end)).mean(axis=0))
        gap = abs(np.mean(reached, axis=0) - expected).max()
        inflation = (np.var(reached, axis=0) / (expected * (1 - expected) / 100))[[0, -1]].mean()
        errors.append(inflation)
        worst = "" if history is None else f" (∫ μ_M = {conditions(RARE, history)['value'][4]:.2g})"
        holds = history is None or name == [*STEPS][-1]
        text = f"{name}{worst}: sharing within {gap:.3f} of (A.2), its variance {inflation:.2f} times a star's"
        yield text, not holds or (gap < 0.01 and abs(inflation - 1) < 0.2)
    yield "the variance falls at each step", errors[:4] == sorted(errors[:4], reverse=True)


def monte_carlo(seed):
    """The likelihood (5) against `lod`, for three cases and a control at five markers."""
    counts = np.array([[1, 1, 0, 0], [1, 2, 1, 0], [1, 1, 1, 1], [0, 0, 0, 1], [1, 0, 1, 0]])
    g, y, markers = np.stack([counts > 1, counts > 0], axis=2), [1, 1, 1, 0], Markers.even(5, allele_frequency=0.3)
    options = {"window": 5, "at": [360_001], "allele_frequency": markers.allele_frequency, "permutations": 0}
    lod = scan(g.astype(np.int8), markers.pos, y, cm=markers.cm, method="lod", model=RARE, **options).table["lod"][0]
    for name, history in (STEPS | {"simplified": None}).items():
        design = {"model": RARE, "locus": 0.36, "history": history, "simplified": history is None}
        result = likelihood(g, markers, y, **design, draws=400_000, seed=seed)
        holds = history is None or name == [*STEPS][-1]
        text = f"{name}: LOD {result.lod:.4f} ± {result.lod_se:.4f}, lod {lod:.4f}"
        yield text, not holds or abs(result.lod - lod) < Z_LIMIT * result.lod_se


def peaks(seed, replicates=200):
    """Figure 6: where the highest score lies."""
    experiment = replace(FIGURES[6], permutations=999)
    studies = experiment.power(replicates, seed).studies
    for method in ("lod", "plod"):
        rows = studies.filter(method=method)
        place = (rows["estimate"].to_numpy() - 1) / LENGTH
        near, found = np.mean(abs(place - 0.36) <= 0.15), np.mean(rows["p_value"].to_numpy() <= 0.001)
        text = f"{method}: median peak at {np.median(place):.2f}, {near:.0%} within 0.15 of τ; p ≤ 0.001 in {found:.0%}"
        yield text, abs(np.median(place) - 0.36) < 0.05


def ranking(seed, replicates=1000):
    """Figures 7 and 8, with ten times the paper's studies and a tenth of its permutations."""
    areas = {}
    for figure in (7, 8):
        result = replace(FIGURES[figure], permutations=999).power(replicates, seed)
        for (method,), rows in result.studies.group_by("method", maintain_order=True):
            areas[figure, method] = 1 - rows["p_value"].to_numpy()
            powers = ", ".join(f"{np.mean(rows['p_value'].to_numpy() <= a):.3f}" for a in (0.01, 0.05))
            yield (
                f"figure {figure}, {method}: power at 0.01, 0.05: {powers}; area {areas[figure, method].mean():.3f}",
                True,
            )
    areas["chance"] = np.full(replicates, 0.5)
    pairs = [
        ((7, "golden"), (7, "lod")),
        ((7, "lod"), (7, "plod")),
        ((7, "plod"), "chance"),
        ((8, "plod"), (7, "plod")),
    ]
    for better, worse in [*pairs, ((7, "lod"), (8, "plod"))]:
        gain = areas[better] - areas[worse]
        z = gain.mean() / gain.std() * math.sqrt(replicates)
        yield f"area of {better} less {worse}: {gain.mean():.3f}, z = {z:.1f}", z > 2 or (better, worse) not in pairs


def null(seed, replicates=1000):
    """Uniform p-values without a locus, in a population small enough to have LD."""
    methods = ["founder", "clod", "lod", "plod", "single_marker"]
    design = {"cases": 100, "markers": 10, "locus": None, "history": History(population_size=500)}
    result = power(MODEL, **design, methods=methods, replicates=replicates, permutations=199, seed=seed)
    for (method,), rows in result.studies.group_by("method", maintain_order=True):
        p = rows["p_value"].to_numpy()
        even = stats.chisquare(np.bincount(np.ceil(p * 10 - 1e-9).astype(int) - 1, minlength=10)).pvalue
        text = f"{method}: {np.mean(p <= 0.05):.1%} at p ≤ 0.05; χ² test of uniformity p = {even:.2g}"
        yield text, even > 0.001 and 0.028 <= np.mean(p <= 0.05) <= 0.072


CHECKS = {check.__name__: check for check in (neutral, carriers, convergence, monte_carlo, peaks, ranking, null)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    failed = False
    for name in arguments.checks or CHECKS:
        for text, passed in CHECKS[name](arguments.seed):
            print(f"{'ok  ' if passed else 'FAIL'} {name}: {text}", flush=True)
            failed |= not passed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
