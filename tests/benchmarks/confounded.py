"""False positives and power of the default scan with relatives, mixed ancestry and batch artefacts.

Each study is a genome of 20 chromosomes, bred forward from a coalescent population and written as PLINK
files. The sheet holds only ID and status: no pedigree, ancestry or covariate. Chromosome 1 is scanned.
Under the null the trait is heritable, but nothing on chromosome 1 bears on it. With `--causal`, an untyped
mutation there does too. The peer is the single-marker mixed model, leaving out the scanned chromosome.

    python -m tests.benchmarks.confounded --replicates 100             # false positives
    python -m tests.benchmarks.confounded --replicates 50 --causal     # power

Needs msprime. The base population is cached under the system's temporary folder.
"""

import argparse
import json
import logging
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msprime
import numpy as np
from bed_reader import to_bed
from scipy import optimize

import allel_retroarg

CHROMOSOMES, LENGTH, BASE = 20, 60_000_000, 1000
DENSE, SPARSE, HIDDEN = 3000, 800, 2000  # markers on chromosome 1 and on each other; untyped variants on 1
PERMUTATIONS, ALPHA = 999, 0.005
MISSING = -127
PEDIGREES = ("unrelated", "families", "breed", "ancestry", "litters", "clustered")
ARTEFACTS = ("case_errors", "control_errors", "two_arrays", "bad_marker")
SCENARIOS = PEDIGREES + ARTEFACTS


@dataclass(frozen=True)
class Study:
    copies: np.ndarray  # (markers, people)
    chrom: np.ndarray
    pos: np.ndarray
    y: np.ndarray
    locus: int | None  # bp on chromosome 1


def simulate_base() -> dict[str, np.ndarray]:
    rng, parts = np.random.default_rng(1), []
    for chrom in range(1, CHROMOSOMES + 1):
        size = 5000 if chrom == 1 else 1000
        trees = msprime.sim_ancestry(
            BASE, population_size=size, sequence_length=LENGTH, recombination_rate=1e-8, random_seed=chrom
        )
        trees = msprime.sim_mutations(trees, rate=2e-9, model=msprime.BinaryMutationModel(), random_seed=chrom)
        alleles = np.array([variant.genotypes.astype(np.uint8) for variant in trees.variants()])
        frequency = alleles.mean(axis=1)
        common = np.flatnonzero((frequency > 0.05) & (frequency < 0.95))
        typed = rng.choice(common, DENSE if chrom == 1 else SPARSE, replace=False)
        rare = np.flatnonzero((frequency > 0.003) & (frequency < 0.04))
        sites = np.sort(np.r_[typed, rng.choice(rare, HIDDEN if chrom == 1 else 0, replace=False)])
        pos = trees.sites_position[sites].astype(np.int64) + 1
        parts.append((alleles[sites], np.full(len(sites), chrom), pos, np.isin(sites, typed)))
    return dict(zip(("alleles", "chrom", "pos", "typed"), map(np.concatenate, zip(*parts, strict=True)), strict=True))


def base() -> dict[str, np.ndarray]:
    cached = Path(tempfile.gettempdir()) / "retroarg-related.npz"
    if not cached.exists():
        with tempfile.NamedTemporaryFile(dir=cached.parent, delete=False) as partial:
            np.savez_compressed(partial, **simulate_base())
        Path(partial.name).replace(cached)
    return dict(np.load(cached))


def mate(people: np.ndarray, parents: np.ndarray, morgans: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`people` is (people, 2, sites) and `parents` (children, 2). `morgans` has wide gaps between chromosomes."""
    children = np.empty((len(parents), 2, people.shape[2]), np.uint8)
    for (child, side), parent in np.ndenumerate(parents):
        cuts = np.searchsorted(morgans, np.sort(rng.uniform(0, morgans[-1], rng.poisson(morgans[-1]))))
        strand = (np.arange(len(cuts) + 1) + rng.integers(2)) % 2 == 1
        second = np.repeat(strand, np.diff(cuts, prepend=0, append=len(morgans)))
        children[child, side] = np.where(second, people[parent, 1], people[parent, 0])
    return children


def litters(sires: int, dams: int, count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """The parents of `count` litters; the first `sires` people are the sires, and the next `dams` the dams."""
    return np.column_stack([rng.integers(sires, size=count), sires + rng.integers(dams, size=count)]).repeat(size, 0)


def draw_people(name: str, source: dict[str, np.ndarray], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Haplotypes (people, 2, sites), and the part of each person's liability that their surroundings give."""
    people = rng.permutation(source["alleles"].T).reshape(BASE, 2, -1)
    morgans = source["pos"] * 1e-8 + (source["chrom"] - 1) * (LENGTH * 1e-8 + 3)
    if name == "unrelated" or name in ARTEFACTS:
        return people[:600], np.zeros(600)
    if name == "families":
        sibs = mate(people, np.arange(300).reshape(150, 2).repeat(4, 0), morgans, rng)
        return sibs, rng.normal(0, 0.3, 150).repeat(4)
    if name == "ancestry":
        demes = []
        for deme in (people[:200], people[200:400]):
            for children in [200] * 14 + [300]:
                deme = mate(deme, litters(100, 100, children, 1, rng), morgans, rng)
            demes.append(deme)
        return np.concatenate(demes), np.repeat([-0.5, 0.5], 300)
    for _ in range(10):
        people = rng.permutation(mate(people, litters(25, 175, 100, 2, rng), morgans, rng))
    count = 150 if name == "breed" else 400
    return mate(people, litters(25, 175, count, 4, rng), morgans, rng), np.zeros(4 * count)


def spoil(name: str, copies: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The calls, when cases and controls were typed in separate batches."""
    if name in ("case_errors", "control_errors"):  # 1% of one group's alleles are miscalled
        wrong = (rng.random(copies.shape, np.float32) < 0.02) & (y == (name == "case_errors"))
        copies[wrong] = np.where(copies[wrong] == 1, 2 * rng.integers(2, size=wrong.sum()), 1)
    if name == "two_arrays":  # the cases' array lacks 30% of the markers
        copies[np.ix_(rng.random(len(copies)) < 0.3, y)] = MISSING
    if name == "bad_marker":  # at one common marker, 60% of the cases' heterozygotes are called homozygous
        marker = rng.choice(np.flatnonzero(np.abs(copies[:DENSE].mean(axis=1) - 1) < 0.4))
        copies[marker, (copies[marker] == 1) & y & (rng.random(len(y)) < 0.6)] = 0
    return copies


def draw_study(seed: int, name: str, causal: bool, source: dict[str, np.ndarray]) -> Study:
    rng = np.random.default_rng([seed, SCENARIOS.index(name)])
    people, surroundings = draw_people(name, source, rng)
    copies, chrom, pos, typed = people.sum(axis=1, dtype=np.int8).T, source["chrom"], source["pos"], source["typed"]
    frequency = copies.mean(axis=1) / 2
    hidden = ~typed & (pos > 0.1 * LENGTH) & (pos < 0.9 * LENGTH)
    if name == "clustered" and not causal:
        # No genetic cause at all: the 24 affected are three pups from each of eight litters.
        status = np.isin(np.arange(len(people)), rng.choice(400, 8, replace=False)[:, None] * 4 + np.arange(3))
        kept = np.r_[np.flatnonzero(status), rng.choice(np.flatnonzero(~status), 150, replace=False)]
        copies, y, site = copies[:, kept], status[kept], 0
    elif name in ("litters", "clustered"):
        # A recessive disease: 20 affected and 150 others. Under the null its gene is on another chromosome.
        affected = (copies == 2).sum(axis=1)
        allowed = (hidden if causal else chrom > 1) & (affected >= 20)
        site = rng.choice(np.flatnonzero(allowed & (affected <= max(60, affected[allowed].min()))))
        status = copies[site] == 2
        kept = np.r_[np.flatnonzero(status)[:20], rng.choice(np.flatnonzero(~status), 150, replace=False)]
        copies, y = copies[:, kept], status[kept]
    else:
        polygenic = rng.normal(size=500) @ copies[rng.choice(np.flatnonzero(chrom > 1), 500, replace=False)]
        liability = 0.5**0.5 * (polygenic / polygenic.std() + rng.normal(size=len(people))) + surroundings
        site = rng.choice(np.flatnonzero(hidden & (frequency > 0.025) & (frequency < 0.05)))
        liability += causal * (1.1 if name == "breed" else 1.6) * copies[site]
        y = liability > np.quantile(liability, 0.7)
    calls = spoil(name, copies[typed], y, rng)
    return Study(calls, chrom[typed], pos[typed], y, int(pos[site]) if causal else None)


def mixed_model(study: Study, seed: int) -> tuple[float, int]:
    """The single-marker mixed model's chromosome-wide p-value, from normal draws, and its lead SNP."""
    called = (study.copies != MISSING).all(axis=1)
    z, chrom, pos = study.copies[called], study.chrom[called], study.pos[called]
    z = z - z.mean(axis=1, keepdims=True)
    z = (z / (z.std(axis=1, keepdims=True) + 1e-9)).astype(np.float32)
    others, y = z[chrom > 1], study.y - study.y.mean()
    values, vectors = np.linalg.eigh(others.T @ others / len(others))
    values, rotated = values[1:], vectors[:, 1:].T @ y  # the least eigenvector is the intercept

    def deviance(share: float) -> float:
        variance = share * values + 1 - share
        return np.log(variance).sum() + len(values) * np.log((rotated**2 / variance).sum())

    share = optimize.minimize_scalar(deviance, bounds=(0, 0.99), method="bounded").x
    scale = (share * values + 1 - share) ** -0.5
    markers = z[chrom == 1] @ vectors[:, 1:] * scale
    markers /= np.linalg.norm(markers, axis=1, keepdims=True) + 1e-9
    traits = np.column_stack([rotated * scale, np.random.default_rng(seed).normal(size=(len(values), PERMUTATIONS))])
    chi2 = (markers @ (traits / traits.std(axis=0))) ** 2
    return float(np.mean(chi2.max(axis=0) >= chi2[:, 0].max())), int(pos[chi2[:, 0].argmax()])


def write(study: Study, folder: Path) -> None:
    ids = [f"s{i}" for i in range(len(study.y))]
    markers = {"chromosome": study.chrom.astype(str), "bp_position": study.pos, "cm_position": study.pos / 1e6}
    to_bed(folder / "study.bed", study.copies.T, properties={"fid": ids, "iid": ids, **markers})
    rows = "".join(f"{person}\t{int(status)}\n" for person, status in zip(ids, study.y, strict=True))
    (folder / "study.tsv").write_text("sample\tstatus\n" + rows)


def default_scan(study: Study, seed: int, permutations: int = PERMUTATIONS) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as name:
        write(study, folder := Path(name))
        read = allel_retroarg.read_study(folder / "study.bed", pheno=folder / "study.tsv", region="1")
        result = allel_retroarg.scan(read, permutations=permutations, seed=seed, fine_map=study.locus is not None)
    return result.p_value, result.peaks.sort("lod", descending=True)["pos"][0]


def evaluate(name: str, seeds: range, causal: bool, permutations: int = PERMUTATIONS) -> dict[str, dict[str, float]]:
    source, tools = base(), {"retroarg": partial(default_scan, permutations=permutations), "mixed_model": mixed_model}
    rows: dict[str, list[tuple[float, float, float]]] = {tool: [] for tool in tools}
    for seed in seeds:
        study = draw_study(seed, name, causal, source)
        for tool, test in tools.items():
            began = time.perf_counter()
            p_value, estimate = test(study, seed)
            rows[tool].append((p_value, abs(estimate - (study.locus or 0)) / 1e3, time.perf_counter() - began))
    figures = {}
    for tool, (p_value, error, seconds) in ((tool, np.array(row).T) for tool, row in rows.items()):
        figures[tool] = {"at_05": np.mean(p_value <= 0.05), "at_005": np.mean(p_value <= ALPHA)}
        figures[tool]["median_seconds"] = np.median(seconds)
        if causal:
            figures[tool]["median_error_kb"] = np.median(error)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    parser.add_argument("--replicates", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=1001)
    parser.add_argument("--permutations", type=int, default=PERMUTATIONS, help="of the scan")
    parser.add_argument("--causal", action="store_true")
    arguments = parser.parse_args()
    logging.getLogger("allel_retroarg").setLevel(logging.ERROR)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.replicates)
    for name in arguments.scenarios:
        for tool, figures in evaluate(name, seeds, arguments.causal, arguments.permutations).items():
            rounded = {key: round(float(value), 2) for key, value in figures.items()}
            print(json.dumps({"scenario": name, "tool": tool, **rounded}), flush=True)


if __name__ == "__main__":
    main()
