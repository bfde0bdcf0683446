"""The founder scan of one region, beside the haplotype tests of PLINK 1.07 and haplo.stats.

With `large`, the peers run all 999 permutations. Otherwise they run 0 and 20, and the rest is extrapolated.
"""

import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from bed_reader import to_bed

from tests.benchmarks.bench_genome import scan, timed

HAPLO_STATS = """
suppressMessages(library(haplo.stats))
arguments <- commandArgs(TRUE)
data <- as.matrix(read.table(arguments[1]))
count <- as.integer(arguments[2])
ctl <- score.sim.control(min.sim = max(count, 1), max.sim = max(count, 1))
invisible(haplo.score.slide(data[, 1], data[, -1], "binomial", n.slide = 5, simulate = count > 0, sim.control = ctl))
"""


def seconds(job):
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def plink(prefix, permutations):
    options = ["--hap-window", 5, "--hap-logistic", "--hap-omnibus", "--allow-no-sex", "--silent"]
    options += ["--mperm", permutations] if permutations else []
    return timed(["plink1", "--noweb", "--bfile", prefix, *options, "--out", f"{prefix}.plink"])[0]


def haplo_stats(prefix, permutations):
    Path(f"{prefix}.R").write_text(HAPLO_STATS)
    return timed(["Rscript", f"{prefix}.R", f"{prefix}.txt", permutations])[0]


def peers(prefix, large):
    found = {"PLINK 1.07 --hap-logistic --hap-omnibus --mperm 999": plink} if shutil.which("plink1") else {}
    probe = ["Rscript", "-e", "library(haplo.stats)"]
    if shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode:
        found["haplo.score.slide, 999 simulations"] = haplo_stats
    for name, peer in found.items():
        if large:
            yield name, peer(prefix, 999)
        else:
            fixed = peer(prefix, 0)
            yield f"{name} (extrapolated)", fixed + (peer(prefix, 20) - fixed) * 999 / 20


def write(study, prefix):
    markers, people, _ = study.pairs.shape
    properties = {"pheno": (study.y + 1).astype(str), "chromosome": ["1"] * markers, "bp_position": study.pos}
    to_bed(
        f"{prefix}.bed", study.pairs.sum(axis=2).T.astype(np.int8), properties=properties | {"cm_position": study.cm}
    )
    alleles = np.sort(study.pairs, axis=2).transpose(1, 0, 2).reshape(people, -1) + 1
    np.savetxt(f"{prefix}.txt", np.column_stack([study.y, alleles]), "%d")
    return prefix


def measure(large=False):
    with tempfile.TemporaryDirectory() as folder:
        from tests.verification import designs

        studies = [designs.scenario("rare", seed) for seed in range(1001, 1011)]
        studies[0].scan(1)

        def median(**options):
            return np.median([seconds(partial(study.scan, 1, threads=1, **options)) for study in studies])

        prefix, ours = write(studies[0], f"{folder}/study"), median()
        for peer in list(peers(prefix, large)) or [(None, None)]:
            yield "ra.scan, 1,000 x 400, 999 permutations, one thread", ours, *peer
        yield "The same without the fine pass", median(fine_map=False), None, None
        covariates = np.random.default_rng(1).normal(size=(1000, 5))
        yield "The same with five covariates and the fine pass", median(covariates=covariates), None, None
        yield "The same as a command, with all outputs", min(scan(prefix, threads=1)[0] for _ in range(2)), None, None
        sequence = designs.planted(1, sequence=True)
        yield "ra.scan, sequence: 503 x 25,000 in 3 Mb, two threads", seconds(partial(sequence.scan, 1)), None, None
