"""Power, false positives and location accuracy of `allel_retroarg.scan` on realistic LD.

Each replicate is 2 Mb of a coalescent population (msprime, human chromosome 20 hotspots;
odd seeds outbred, even seeds an isolate), typed on an array of 400 common SNPs, unphased.
The peer is the single-marker trend test with max(T) permutations, on the same samples.

    python -m tests.benchmarks.power --replicates 100                     # default method, all scenarios
    python -m tests.benchmarks.power --scenarios rare null --method clod

Needs msprime. Populations are cached under the system's temporary folder.
"""

import argparse
import json
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import allel
import msprime
import numpy as np
import tskit
from scipy.special import logsumexp

import allel_retroarg
from tests.support import KG

LENGTH, MARKERS, POPULATION = 2_000_000, 400, 10_000
PERMUTATIONS, ALPHA = 999, 0.005
MAP = KG / "chr20.b37.gmap.gz"
FREQUENCIES = {"rare": (0.007, 0.015), "low": (0.02, 0.05), "common": (0.1, 0.3)}


@dataclass(frozen=True)
class Scenario:
    frequency: str
    z: float = 0.0  # expected allelic z-score of the causal variant itself
    typed: bool = False  # the causal variant is on the array
    recessive: bool = False  # nine cases in ten are homozygous
    cases: int = 500
    controls: int = 500


SCENARIOS = {
    "rare": Scenario("rare", z=6.5),
    "low": Scenario("low", z=6.5),
    "common": Scenario("common", z=5.0),
    "typed": Scenario("common", z=5.0, typed=True),
    "strong": Scenario("low", z=12.0),
    "recessive": Scenario("low", recessive=True, cases=30, controls=120),
    "null": Scenario("low"),
}


def demography(isolate: bool) -> msprime.Demography:
    size, onset = (200_000, 80) if isolate else (500_000, 250)
    history = msprime.Demography()
    growth = np.log(400 if isolate else 100) / onset
    history.add_population(initial_size=size, growth_rate=growth)
    history.add_population_parameters_change(onset, initial_size=5000, growth_rate=0)
    history.add_population_parameters_change(1200, initial_size=2000, growth_rate=0)
    history.add_population_parameters_change(2000, initial_size=12_000, growth_rate=0)
    return history


def simulate_trees(seed: int, rng: np.random.Generator) -> tuple[tskit.TreeSequence, np.ndarray, np.ndarray]:
    """A population, and the frequency and cM of each of its sites. A site that mutated twice has frequency 0."""
    human = np.loadtxt(MAP, skiprows=1)
    start = rng.choice(np.r_[2e6:23e6:1e5, 32e6:58e6:1e5])  # clear of the centromere
    grid = np.arange(0.0, LENGTH + 1, 2000)
    cm = np.interp(grid + start, human[:, 0], human[:, 2])
    rates = msprime.RateMap(position=grid, rate=np.diff(cm) / 100 / 2000 + 1e-11)
    trees = msprime.sim_ancestry(
        POPULATION, demography=demography(seed % 2 == 0), recombination_rate=rates, random_seed=seed
    )
    trees = msprime.sim_mutations(trees, rate=1.25e-8, model=msprime.BinaryMutationModel(), random_seed=seed)
    frequency = np.zeros(trees.num_sites)
    for tree in trees.trees():
        for site in tree.sites():
            if len(site.mutations) == 1:
                frequency[site.id] = tree.num_samples(site.mutations[0].node) / trees.num_samples
    return trees, frequency, np.interp(trees.sites_position.astype(np.int64) + 1, grid, cm - cm[0])


def simulate_population(seed: int) -> dict[str, np.ndarray]:
    """Array haplotypes, then one causal variant per frequency class as the last rows."""
    rng = np.random.default_rng(seed)
    trees, frequency, cm = simulate_trees(seed, rng)
    pos = trees.sites_position.astype(np.int64) + 1
    inner = (pos > 0.15 * LENGTH) & (pos < 0.85 * LENGTH)
    causal = [
        rng.choice(np.flatnonzero(inner & (frequency > low) & (frequency < high))) for low, high in FREQUENCIES.values()
    ]
    common = np.setdiff1d(np.flatnonzero((frequency > 0.05) & (frequency < 0.95)), causal)
    sites = np.r_[np.sort(rng.choice(common, MARKERS, replace=False)), causal]
    variant = tskit.Variant(trees)
    haplotypes = np.empty((len(sites), trees.num_samples), np.int8)
    for row, site_id in enumerate(sites):
        variant.decode(site_id)
        haplotypes[row] = variant.genotypes
    return {"haplotypes": haplotypes, "pos": pos[sites], "cm": cm[sites]}


def population(seed: int) -> dict[str, np.ndarray]:
    cached = Path(tempfile.gettempdir()) / "retroarg-power" / f"{seed}.npz"
    if not cached.exists():
        cached.parent.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=cached.parent, delete=False) as partial:
            np.savez_compressed(partial, **simulate_population(seed))
        Path(partial.name).replace(cached)
    return dict(np.load(cached))


def case_frequency(p: float, scenario: Scenario) -> float:
    """The causal allele's frequency in cases that gives the scenario's z-score."""
    grid = np.linspace(p, 0.999, 5000)
    pooled = (grid + p) / 2
    variance = pooled * (1 - pooled) * (0.5 / scenario.cases + 0.5 / scenario.controls)
    return float(grid[np.argmax((grid - p) / np.sqrt(variance) >= scenario.z)])


def draw_study(seed: int, scenario: Scenario) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
    """Return true haplotype pairs (markers, people, 2), bp, cM, status and the causal position."""
    source, rng = population(seed), np.random.default_rng([seed, 1])
    row = MARKERS + list(FREQUENCIES).index(scenario.frequency)
    mutated = source["haplotypes"][row] == 1
    p = float(mutated.mean())
    y = rng.permutation(np.arange(scenario.cases + scenario.controls) < scenario.cases)
    carries = rng.random((len(y), 2)) < np.where(y, case_frequency(p, scenario), p)[:, None]
    if scenario.recessive:
        carries[y & (rng.random(len(y)) < 0.9)] = True
    chosen = np.empty(carries.shape, np.int64)
    for state in (True, False):
        slots = carries == state
        chosen[slots] = rng.choice(np.flatnonzero(mutated == state), slots.sum(), replace=False)
    rows = np.r_[:MARKERS, row] if scenario.typed else np.arange(MARKERS)
    rows = rows[np.argsort(source["pos"][rows])]
    return source["haplotypes"][rows][:, chosen], source["pos"][rows], source["cm"][rows], y, int(source["pos"][row])


def single_marker(pairs: np.ndarray, pos: np.ndarray, y: np.ndarray, seed: int) -> tuple[float, float, float, float]:
    """Max(T) p-value, lead SNP, and the span of the 95% credible set of SNPs."""
    labels = np.random.default_rng([seed, 2]).permuted(np.tile(y, (PERMUTATIONS, 1)), axis=1)
    dosage = pairs.sum(axis=2, dtype=np.float64)
    dosage -= dosage.mean(axis=1, keepdims=True)
    dosage /= np.sqrt((dosage**2).sum(axis=1, keepdims=True) * y.var()) + 1e-12
    chi2 = (dosage @ np.vstack([y, labels]).T) ** 2
    maxima = chi2.max(axis=0)
    posterior = np.exp(0.48 * chi2[:, 0] - logsumexp(0.48 * chi2[:, 0]))
    ranked = np.argsort(-posterior)
    credible = pos[ranked[: np.searchsorted(np.cumsum(posterior[ranked]), 0.95) + 1]]
    return float(np.mean(maxima >= maxima[0] - 1e-9)), pos[ranked[0]], credible.min(), credible.max()


def summarise(results: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    p_value, estimate, start, end = results.T
    return {
        "power": np.mean(p_value <= ALPHA),
        "power_05": np.mean(p_value <= 0.05),
        "median_error_kb": np.median(abs(estimate - truth)) / 1e3,
        "coverage": np.mean((start <= truth) & (truth <= end)),
        "median_width_kb": np.median(end - start) / 1e3,
    }


def evaluate(scenario: Scenario, seeds: range, method: str | None = None) -> dict[str, dict[str, float]]:
    ours, peer, truth, lods, seconds = [], [], [], [], []
    options = {"method": method} if method else {}
    for seed in seeds:
        pairs, pos, cm, y, causal = draw_study(seed, scenario)
        unphased = allel.GenotypeArray(np.sort(pairs, axis=2))
        began = time.perf_counter()
        result = allel_retroarg.scan(unphased, pos, y, cm=cm, permutations=PERMUTATIONS, seed=seed, **options)
        seconds.append(time.perf_counter() - began)
        top = result.peaks.sort("lod", descending=True).row(0, named=True)
        ours.append((result.p_value, top["pos"], top["ci_start"], top["ci_end"]))
        peer.append(single_marker(pairs, pos, y, seed))
        truth.append(causal)
        lods.append(top["lod"])
    extra = {"median_lod": np.median(lods), "max_lod": max(lods), "median_seconds": np.median(seconds)}
    return {
        "retroarg": summarise(np.array(ours), np.array(truth)) | extra,
        "single_marker": summarise(np.array(peer), np.array(truth)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--replicates", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=1001)
    parser.add_argument("--method")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.replicates)
    for name in arguments.scenarios:
        for tool, figures in evaluate(SCENARIOS[name], seeds, arguments.method).items():
            rounded = {key: round(float(value), 2) for key, value in figures.items()}
            print(json.dumps({"scenario": name, "tool": tool, **rounded}), flush=True)


if __name__ == "__main__":
    main()
