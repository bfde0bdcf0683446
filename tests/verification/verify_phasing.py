"""The switch error and CPU time of the founder scan's phasing, beside Beagle's.

    python -m tests.verification.verify_phasing --replicates 1

Simulated studies have 400 SNPs of frequency 5% or more in 2 Mb of a coalescent population of 10,000. The real one is
the array sites of tests/data/kg_chr20, whose published phase, itself an estimate, stands for the truth.
Beagle runs on one thread with its defaults, and its time includes starting Java and reading the file.
The switch error must be at most 1.5 times Beagle's plus 0.01; where Beagle is not run, at most 0.2.
"""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import allel
import msprime
import numpy as np

from allel_retroarg.haplotypes.phasing import phase
from tests.founder.naive import switch_error
from tests.support import KG

# People (None for the real data), the share of missing calls, and whether to run Beagle.
STUDIES = {
    "1,000 people": (1000, 0, True),
    "50 people": (50, 0, True),
    "1,000 people, 15% missing": (1000, 0.15, True),
    "kg_chr20 array sites": (None, 0, True),
    "20,000 people": (20_000, 0, False),
}


def simulated(people, seed):
    trees = msprime.sim_ancestry(
        people, population_size=10_000, sequence_length=2e6, recombination_rate=1e-8, random_seed=seed
    )
    trees = msprime.sim_mutations(trees, rate=4e-9, model="binary", random_seed=seed)
    rows = [(v.site.position + 1, v.genotypes.astype(np.int8)) for v in trees.variants()]
    rows = [row for row in rows if 0.05 <= row[1].mean() <= 0.95]
    kept = np.sort(np.random.default_rng(seed).permutation(len(rows))[:400])
    pos = np.array([rows[k][0] for k in kept], np.int64)
    return np.array([rows[k][1] for k in kept]).reshape(len(pos), people, 2), pos, pos / 1e6


def real():
    folder = KG
    callset = allel.read_vcf(str(folder / "eur503.chr20_1-4Mb.vcf.gz"), fields=["POS", "GT"])
    g, pos = callset["calldata/GT"], callset["variants/POS"]
    array = np.isin(pos, np.loadtxt(folder / "omni_array_positions.txt")) & (np.diff(pos, prepend=0) > 0)
    kept = array & (g.min(axis=(1, 2)) == 0) & (g.max(axis=(1, 2)) == 1)
    bp, _, cm = np.loadtxt(folder / "chr20.b37.gmap.gz", skiprows=1).T
    return g[kept], pos[kept], np.interp(pos[kept], bp, cm)


def ours(calls, cm):
    frequency = (calls == 1).sum(axis=(1, 2)) / (calls >= 0).sum(axis=(1, 2))
    start = time.process_time()
    found = phase(calls, None, cm, frequency)
    return found.reshape(calls.shape), time.process_time() - start


def beagle(calls, pos, cm):
    cells = np.array(["./.", "0/0", "0/1", "1/1"])[(calls.sum(axis=2) + 1).clip(min=0)]
    names = "\t".join(f"p{v}" for v in range(calls.shape[1]))
    lines = ["##fileformat=VCFv4.2", f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{names}"]
    lines += ["\t".join([f"1\t{bp}\t.\tA\tG\t.\t.\t.\tGT", *row]) for bp, row in zip(pos, cells, strict=True)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in.vcf").write_text("\n".join(lines) + "\n")
        (folder / "in.map").write_text("".join(f"1 . {c:.7f} {bp}\n" for c, bp in zip(cm, pos, strict=True)))
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = ["beagle", "gt=in.vcf", "map=in.map", "out=out", "nthreads=1"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start
        return allel.read_vcf(str(folder / "out.vcf.gz"), fields=["GT"])["calldata/GT"], seconds


def replicate(people, missing, compare, seed):
    """For each program: the switch error, the share of missing genotypes imputed wrongly, and CPU seconds."""
    truth, pos, cm = real() if people is None else simulated(people, seed)
    called = np.random.default_rng(seed).random(truth.shape[:2]) >= missing
    calls = np.where(called[..., None], np.sort(truth, axis=2), -1)
    figures = []
    for found, seconds in [ours(calls, cm), *([beagle(calls, pos, cm)] if compare else [])]:
        wrong = (found.sum(axis=2) != truth.sum(axis=2)).sum() / max((~called).sum(), 1)
        figures.append((switch_error(truth, found, called), wrong, seconds))
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replicates", type=int, default=1)
    parser.add_argument("--first-seed", type=int, default=1)
    arguments = parser.parse_args()
    replicate(10, 0, False, 1)  # compiles the kernels
    failed = False
    for name, (people, missing, compare) in STUDIES.items():
        compare = compare and shutil.which("beagle") is not None
        seeds = arguments.first_seed + np.arange(arguments.replicates if people else 1)
        figures = np.mean([replicate(people, missing, compare, seed) for seed in seeds], axis=0)
        passed = figures[0, 0] <= (1.5 * figures[1, 0] + 0.01 if compare else 0.2)
        failed |= not passed
        parts = [
            f"{program} {switches:.2%} switches, "
            + f"{wrong:.2%} imputed wrongly, " * bool(missing)
            + f"{seconds:.3g} s"
            for program, (switches, wrong, seconds) in zip(("retroarg", "Beagle"), figures, strict=False)
        ]
        print(f"{name}: {'; '.join(parts)}{'' if passed else '  FAILED'}", flush=True)
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
