"""CPU time of replication and of the IBD similarity: python -m tests.benchmarks.bench_replication"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import allel_retroarg as ra
from tests.benchmarks.bench_export import seconds
from tests.engine.studies import make_study
from tests.support import ROOT

LOCUS, MARKERS = 2_000_000, 400
ALLELES = [["A", "G"]] * MARKERS


def study(people):
    made = make_study(1, people=people, markers=MARKERS, loci=[("1", LOCUS)], carriers=0.1)
    return made.g, made.pos, made.y


def hamming(g):
    """The simplest similarity that a user has at hand: identity by state, on haplotypes that are already phased."""
    import allel

    return allel.pairwise_distance(allel.GenotypeArray(g).to_haplotypes(), "hamming")


def measure():
    g, pos, y = study(1000)
    founder = ra.Founder.from_result(ra.scan(g, pos, y, alleles=ALLELES, permutations=0, threads=1))
    for people in (1000, 10_000):
        g, pos, y = study(people)
        ours = partial(ra.replicate, founder, np.sort(g, axis=2), pos, y, alleles=ALLELES, seed=1)
        yield f"replicate: {people:,} people, 400 unphased markers, 9,999 permutations", seconds(ours), None, None
    for people in (250, 2500):
        g, pos, _ = study(people)
        ours = seconds(partial(ra.ibd_similarity, g, LOCUS, pos=pos, phased=True))
        name = f"ibd_similarity: {2 * people:,} chromosomes, 400 markers"
        yield name, ours, "scikit-allel, Hamming distance", seconds(partial(hamming, g))

    vcf, sheet, genetic_map = (ROOT / "data" / f"example.{end}" for end in ("vcf.gz", "pheno.tsv", "map.gz"))
    with tempfile.TemporaryDirectory() as scratch:
        result = ra.scan(ra.read_study(vcf, sheet, map=genetic_map), permutations=0, threads=1)
        saved = ra.Founder.from_result(result).save(Path(scratch, "founder.json"))
        command = [Path(sys.executable).with_name("retroarg"), "replicate", saved, vcf, "--pheno", sheet]
        run = partial(subprocess.run, [*command, "--out", Path(scratch, "r")], check=True, capture_output=True)
        yield "retroarg replicate: the example", seconds(run), None, None


if __name__ == "__main__":
    for name, ours, peer, theirs in measure():
        print(f"{name}: {ours:.2f} s" + (f" ({peer}: {theirs:.2f} s)" if peer else ""))
