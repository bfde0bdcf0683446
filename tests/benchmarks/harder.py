"""Power where the leading methods can be told apart: weak effects, miscalls, several founders, two loci.

The populations and array are those of power.py, with 500 cases and 500 controls. Beside the scan are the single-marker
test, a sliding-window haplotype test that is given the true phase, and the limit: a single-marker test of every
variant, as if all the people had been sequenced without error.

    python -m tests.benchmarks.harder --replicates 100

`found` is the share of studies with a region-wide p of 0.005 or less. For the scan, `all_loci` is the share in which
every locus (a gene counts as one) has its own peak with p_adjusted <= 0.05, whose interval comes within 25 kb of it.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import allel
import numpy as np
import tskit

import allel_retroarg
from tests.benchmarks import peers, power

GENE, APART, SLACK = 50_000, 300_000, 25_000


@dataclass(frozen=True)
class Scenario:
    frequencies: tuple[float, float]
    z: float  # of each mutation, if it were typed
    mutations: int = 1
    one_gene: bool = True
    miscalled: float = 0.0  # the share of the array's alleles


SCENARIOS = {
    "weak_rare": Scenario((0.007, 0.015), 5.3),
    "weak_low": Scenario((0.02, 0.05), 5.3),
    "miscalls": Scenario((0.007, 0.015), 6.0, miscalled=0.005),
    "gene": Scenario((0.003, 0.012), 3.3, mutations=5),
    "two_loci": Scenario((0.015, 0.05), 7.0, mutations=2, one_gene=False),
}


def population(seed: int) -> tuple[tskit.TreeSequence, np.ndarray, np.ndarray]:
    cached = Path(tempfile.gettempdir()) / "retroarg-power" / f"{seed}.trees"
    if not cached.exists():
        cached.parent.mkdir(exist_ok=True)
        trees, frequency, cm = power.simulate_trees(seed, np.random.default_rng(seed))
        kept = frequency > 0.001
        np.save(cached.with_suffix(".npy"), [frequency[kept], cm[kept]])
        trees.delete_sites(np.flatnonzero(~kept)).dump(cached)
    return tskit.load(cached), *np.load(cached.with_suffix(".npy"))


def choose_mutations(
    pos: np.ndarray, frequency: np.ndarray, scenario: Scenario, rng: np.random.Generator
) -> np.ndarray:
    low, high = scenario.frequencies
    allowed = np.flatnonzero((np.abs(pos / power.LENGTH - 0.5) < 0.35) & (frequency > low) & (frequency < high))
    while True:
        first = rng.choice(allowed)
        distance = np.abs(pos[allowed] - pos[first])
        others = allowed[(distance > 0) & (distance < GENE / 2) if scenario.one_gene else distance > APART]
        if len(others) >= scenario.mutations - 1:
            sites = np.r_[first, rng.choice(others, scenario.mutations - 1, replace=False)]
            if len(set(frequency[sites])) == len(sites):  # not two mutations on one branch
                return sites


def draw_study(seed: int, name: str, sequenced: bool = True) -> tuple[peers.Study, np.ndarray, np.ndarray]:
    """The array study, the haplotype pairs of every variant (or of the array's), and the mutations' positions."""
    scenario, rng = SCENARIOS[name], np.random.default_rng([seed, 3, list(SCENARIOS).index(name)])
    trees, frequency, cm = population(seed)
    pos = trees.sites_position.astype(np.int64) + 1
    sites, variant, odds = choose_mutations(pos, frequency, scenario, rng), tskit.Variant(trees), 1.0
    for site in sites:
        variant.decode(site)
        p, q = frequency[site], power.case_frequency(frequency[site], power.Scenario("", z=scenario.z))
        odds = odds * np.where(variant.genotypes == 1, q * (1 - p) / (p * (1 - q)), 1)
    # Controls are a random sample, and cases are drawn by their odds. One chromosome may be drawn twice.
    y = rng.permutation(np.arange(1000) < 500)
    cases, controls = rng.choice(len(odds), (1000, 2), p=odds / odds.sum()), rng.choice(len(odds), (1000, 2))
    chosen, place = np.unique(np.where(y[:, None], cases, controls), return_inverse=True)
    typed = np.sort(rng.choice(np.flatnonzero(np.abs(frequency - 0.5) < 0.45), power.MARKERS, replace=False))
    rows = []
    for site in range(len(pos)) if sequenced else typed:
        variant.decode(site)
        rows.append(variant.genotypes[chosen].astype(np.int8))
    sequence = np.array(rows)[:, place.reshape(-1, 2)]
    array = (sequence[typed] if sequenced else sequence) ^ (rng.random((power.MARKERS, 1000, 2)) < scenario.miscalled)
    return peers.Study(seed, array, pos[typed], cm[typed], y), sequence, pos[sites]


def evaluate(name: str, seeds: range, compare: bool = True) -> dict[str, float]:
    rows = []
    for seed in seeds:
        study, sequence, loci = draw_study(seed, name, compare)
        unphased = allel.GenotypeArray(np.sort(study.pairs, axis=2))
        result = allel_retroarg.scan(
            unphased, study.pos, study.y, cm=study.cm, permutations=power.PERMUTATIONS, seed=seed
        )
        peaks = result.peaks.filter(result.peaks["p_adjusted"] <= 0.05)
        loci = np.median(loci, keepdims=True) if SCENARIOS[name].one_gene else loci
        holds = (peaks["ci_start"].to_numpy() - SLACK <= loci[:, None]) & (
            loci[:, None] <= peaks["ci_end"].to_numpy() + SLACK
        )
        p_values = {"found": result.p_value}
        if compare:
            sequence = sequence[sequence.sum(axis=(1, 2)) >= peers.MIN_COPIES]
            p_values["single_marker"] = peers.single_marker(study)[0]
            p_values["windows"] = peers.windows(study, peers.WINDOWS)[0]
            p_values["sequenced"] = power.single_marker(sequence, np.arange(len(sequence)), study.y, seed)[0]
        own_peaks = holds.any(axis=1).all() and holds.any(axis=0).sum() >= len(loci)
        rows.append({tool: p <= power.ALPHA for tool, p in p_values.items()} | {"all_loci": own_peaks})
    return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--replicates", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=1001)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.replicates)
    for name in arguments.scenarios:
        figures = evaluate(name, seeds, not arguments.no_peers)
        print(json.dumps({"scenario": name} | {key: round(value, 2) for key, value in figures.items()}), flush=True)


if __name__ == "__main__":
    main()
