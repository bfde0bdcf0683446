"""Times of lod, plod, clod and the trend test, beside plain NumPy and PLINK 1.9.

    python -m tests.benchmarks.bench_windows

Times are CPU seconds on one thread, the best of a few runs. The NumPy peer of the paper's table 1 does only the dense
part of the job: the permutations, one float32 product a position and its reduction.
"""

import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from bed_reader import to_bed
from threadpoolctl import threadpool_limits

import allel_retroarg as ra
from allel_retroarg.haplotypes.sites import code_sites
from allel_retroarg.methods.trend import trend_scores
from allel_retroarg.model.genotypes import Calls
from allel_retroarg.model.phenotype import make_phenotype
from allel_retroarg.null.relabellings import relabellings
from tests.support import ROOT

MODEL = ra.Model(0.1, (0.001, 0.002, 0.004))
TABLE_1 = [("lod", 5, 20, 100_000), ("lod", 10, 5, 10_000), ("plod", 5, 20, 100_000), ("plod", 10, 5, 10_000)]
TABLE_1 += [("plod", 25, 5, 10_000)]


def cpu():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def best(job, runs=2):
    clock = [cpu()]
    for _ in range(runs):
        job()
        clock.append(cpu())
    return float(np.diff(clock).min())


def paper_scan(method, markers, positions, permutations):
    calls = np.random.default_rng(1).integers(0, 2, (markers, 400, 2), np.int8)
    pos, at = np.linspace(1, 1_000_001, markers), np.linspace(30_000, 970_000, positions)
    options = {"window": markers, "allele_frequency": 0.5, "permutations": permutations, "threads": 1}
    ra.scan(calls, pos.round(), np.arange(400) < 200, cm=pos / 1e6, at=at, method=method, model=MODEL, **options)


def dense_part(method, markers, positions, permutations):
    rng = np.random.default_rng(0)
    labels = rng.permuted(np.tile(np.float32(np.arange(400) < 200), (permutations, 1)), axis=1).T
    matrix = rng.random((400 if method == "plod" else 2**markers, 400), np.float32) / 10
    for _ in range(positions):
        terms = matrix @ labels
        if method == "plod":
            np.einsum("vq,vq->q", terms, labels)
        else:
            terms -= terms.max(axis=0)
            np.log(np.exp(terms, out=terms).sum(axis=0))


def mosaic(people, markers):
    """Calls in LD: each block of 20 markers has 12 haplotypes."""
    rng = np.random.default_rng(2)
    pool = (rng.random((markers, 12)) < rng.uniform(0.05, 0.5, (markers, 1))).astype(np.int8)
    blocks = [block[:, rng.integers(12, size=(people, 2))] for block in np.split(pool, markers // 20)]
    return np.ascontiguousarray(np.concatenate(blocks)), 1 + 5000 * np.arange(markers)


def trend_beside_plink(people, markers, folder):
    (calls, pos), y = mosaic(people, markers), np.arange(people) % 2

    def ours():
        region, null = code_sites(Calls(calls), "1", pos, pos / 1e6), relabellings(make_phenotype(y), 1000, 1)
        np.max([block.max(axis=0) for block in trend_scores(region, np.arange(markers), null)], axis=0)

    name = f"trend test, {people:,} people, {markers:,} SNPs, 1,000 permutations"
    if not shutil.which("plink1.9"):
        return name, best(ours), None, None
    properties = {"pheno": y + 1, "chromosome": ["1"] * markers, "bp_position": pos}
    to_bed(folder / "a.bed", calls.sum(axis=2, dtype=np.int8).T, properties=properties)
    command = shlex.split("plink1.9 --bfile a --model trend-only mperm=1000 --allow-no-sex --threads 1 --memory 1000")
    peer = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
    return name, best(ours), "PLINK 1.9 --model trend-only mperm, with its files", best(peer)


def measure():
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        for job in TABLE_1:
            name = "{}, 400 people, {} markers, {} positions, {:,} permutations".format(*job)
            peer = best(partial(dense_part, *job), 1 if job[2] > 5 else 3)
            yield name, best(partial(paper_scan, *job)), "NumPy, the dense part", peer
        yield "lod, 400 people, window 16, 1 position", best(partial(paper_scan, "lod", 16, 1, 1000), 1), None, None
        for people, markers in ((1000, 400), (10_000, 400), (1000, 4000)):
            calls, pos = mosaic(people, markers)
            for method in ("clod", "lod", "plod") if markers == 400 else ("clod",):
                scan = partial(ra.scan, calls, pos, np.arange(people) % 2, method=method, threads=1)
                scan(at=[1])
                yield f"{method}, {people:,} people, {markers:,} SNPs, 1,000 permutations", best(scan, 1), None, None
        (calls, pos), level = mosaic(1000, 400), np.random.default_rng(3).normal(size=1000)
        for method, positions in (("clod", 400), ("lod", 40), ("plod", 1)):
            scan = partial(ra.scan, calls, pos, level, method=method, at=pos[:positions], threads=1)
            yield f"{method}, quantitative, 1,000 people, positions: {positions}", best(scan), None, None
        for size in ((1000, 10_000), (10_000, 10_000)):
            yield trend_beside_plink(*size, Path(folder))
        data = ROOT / "data"
        command = [Path(sys.executable).with_name("retroarg"), "scan", data / "example.vcf.gz", "--method", "clod"]
        command += ["--pheno", data / "example.pheno.tsv", "--map", data / "example.map.gz", "--threads", "1"]
        whole = partial(subprocess.run, [*command, "--out", Path(folder) / "a"], check=True, capture_output=True)
        yield "retroarg scan --method clod on the example", best(whole, 1), None, None


if __name__ == "__main__":
    for name, ours, peer, theirs in measure():
        print(f"{name}: {ours:.3f} s" + (f"; {peer}: {theirs:.3f} s" if peer else ""), flush=True)
