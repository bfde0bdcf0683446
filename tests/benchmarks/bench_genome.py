"""Whole commands on array-like genomes, beside PLINK 1.9's single-marker permutation test.

    python -m tests.benchmarks.bench_genome            # the README's scan, and 1,000 samples by 24,000 SNPs
    python -m tests.benchmarks.bench_genome --large    # also 2,000 by 500,000, and up to 100,000 samples

The genotypes have real LD: every 3 Mb is a new draw of 500 common sites of tests/data/kg_chr20, with its map, and
each chromosome is a mosaic of that panel's. One untyped variant affects the trait, so a run includes a fine pass.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np

from tests.support import KG, ROOT

TILE_BP, TILE_MARKERS, PIECE_CM = 3_000_000, 500, 1.0
LARGE = [(2000, 500_000, 22), (10_000, 24_000, 1), (100_000, 4000, 1)]  # samples, markers, contigs
RETROARG = [sys.executable, "-c", "from allel_retroarg.cli.main import main; main()"]


@cache
def panel():
    """Haplotypes (sites, chromosomes), with bp and cM from the start of the tile."""
    from cyvcf2 import VCF

    records = [(v.POS, v.genotype.array()[:, :2].ravel() > 0) for v in VCF(KG / "eur503.chr20_1-4Mb.vcf.gz")]
    pos, first = np.unique([record[0] for record in records], return_index=True)
    human = np.loadtxt(KG / "chr20.b37.gmap.gz", skiprows=1)
    cm = np.interp(pos, human[:, 0], human[:, 2])
    return np.array([records[k][1] for k in first]), pos - pos[0] + 1, cm - cm[0]


def tile(rng, people, frequency):
    """Allele counts (markers, people), bp and cM of one tile, and the counts of a hidden variant near `frequency`."""
    haplotypes, pos, cm = panel()
    share = haplotypes.mean(axis=1)
    hidden = np.argmin(abs(share - frequency) + abs(pos / TILE_BP - 0.5))
    typed = rng.choice(np.flatnonzero((abs(share - 0.5) < 0.45) & (pos != pos[hidden])), TILE_MARKERS, replace=False)
    rows = np.sort(np.r_[typed, hidden])
    source = rng.integers(haplotypes.shape[1], size=2 * people)
    counts = np.empty((len(rows), people), np.uint8)
    for k, (row, step) in enumerate(zip(rows, np.diff(cm[rows], prepend=0), strict=True)):
        switching = rng.integers(2 * people, size=rng.poisson(2 * people * step / PIECE_CM))
        source[switching] = rng.integers(haplotypes.shape[1], size=len(switching))
        drawn = haplotypes[row, source].view(np.uint8)
        counts[k] = drawn[:people] + drawn[people:]
    shown = rows != hidden
    return counts[shown], pos[rows[shown]], cm[rows[shown]], counts[~shown][0]


def write_genome(prefix, people, markers, contigs=1, seed=1):
    """Write PREFIX.bed, .bim and .fam, a tile at a time. `people` is a multiple of 4, and `markers` of 500."""
    rng = np.random.default_rng(seed)
    tiles = np.array_split(np.arange(markers // TILE_MARKERS), contigs)
    with open(f"{prefix}.bed", "wb") as bed, open(f"{prefix}.bim", "w") as bim:
        bed.write(b"\x6c\x1b\x01")
        for contig, numbers in enumerate(tiles, 1):
            for k, number in enumerate(numbers):
                counts, pos, cm, hidden = tile(rng, people, frequency=0.1)
                if contig == 1 and k == len(numbers) // 2:
                    risk = 0.45 + 0.4 * np.sqrt(min(1, 1000 / people)) * (hidden > 0)
                codes = np.array([3, 2, 0], np.uint8)[counts]
                bed.write((codes[:, 0::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6).tobytes())
                places = zip(cm + k * panel()[2][-1], pos + k * TILE_BP, strict=True)
                bim.writelines(f"{contig}\tm{number}_{bp}\t{place:.6f}\t{bp}\tG\tA\n" for place, bp in places)
    status = rng.random(people) < risk
    Path(f"{prefix}.fam").write_text("".join(f"p{v} p{v} 0 0 0 {1 + case}\n" for v, case in enumerate(status)))
    return prefix


def timed(command):
    """Wall seconds and peak memory in MB of a whole command."""
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return time.perf_counter() - began, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def scan(prefix, *options, threads=2):
    return timed([*RETROARG, "scan", f"{prefix}.bed", "--seed", 1, "--threads", threads, "--out", prefix, *options])


def plink(prefix, repeats=3):
    """The peer's name and best time, if it is installed."""
    if not shutil.which("plink1.9"):
        return None, None
    options = ["--assoc", "mperm=1000", "--allow-no-sex", "--threads", 2, "--memory", 2000, "--out", f"{prefix}.plink"]
    return "PLINK 1.9 --assoc mperm=1000", min(
        timed(["plink1.9", "--bfile", prefix, *options])[0] for _ in range(repeats)
    )


def write_traits(prefix, count):
    """A sheet of the .fam's status and of copies with a tenth of their values shuffled, so that each has its peak."""
    rng, rows = np.random.default_rng(1), np.loadtxt(f"{prefix}.fam", str)
    status = rows[:, 5]
    traits = [np.where(rng.random(len(status)) < 0.1 * (k > 0), rng.permutation(status), status) for k in range(count)]
    header = " ".join(["IID", *(f"t{k}" for k in range(count))])
    np.savetxt(f"{prefix}.traits", np.column_stack([rows[:, 1], *traits]), "%s", header=header, comments="")
    return ["--pheno", f"{prefix}.traits", *(f"--trait=t{k}" for k in range(count))]


def example(folder):
    """The README's scan."""
    inputs = [ROOT / "data/example.vcf.gz", "--pheno", ROOT / "data/example.pheno.tsv"]
    return timed([*RETROARG, "scan", *inputs, "--map", ROOT / "data/example.map.gz", "--out", f"{folder}/example"])[0]


def measure(large=False):
    yield "retroarg --help", min(timed([*RETROARG, "--help"])[0] for _ in range(5)), None, None
    with tempfile.TemporaryDirectory() as folder:
        with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=f"{folder}/cache"):
            yield "The README's scan, the first time (compiling)", example(folder), None, None
            yield "The README's scan, after that", min(example(folder) for _ in range(3)), None, None
        base = write_genome(f"{folder}/base", 1000, 24_000)
        scan(base)  # compiles the kernels
        peer, (alone, memory) = plink(base), min(scan(base) for _ in range(3))
        yield f"retroarg scan, 1,000 x 24,000, two threads ({memory:.0f} MB)", alone, *peer
        for name, options, threads in (
            ("one thread", [], 1),
            ("two threads, no figures", ["--no-figures"], 2),
            ("two threads, no kinship", ["--no-kinship"], 2),
        ):
            seconds, memory = scan(base, *options, threads=threads)
            yield f"retroarg scan, 1,000 x 24,000, {name} ({memory:.0f} MB)", seconds, *peer
        each = (min(scan(base, *write_traits(base, 4))[0] for _ in range(2)) - alone) / 3
        yield "Each further trait of four", each, "the first trait", alone
        for people, markers, contigs in LARGE * large:
            prefix = write_genome(f"{folder}/large", people, markers, contigs)
            seconds, memory = scan(prefix)
            cost = f"{memory:.0f} MB; {seconds / people / markers / (alone / 24e6):.2f} of the first's time a genotype"
            yield f"retroarg scan, {people:,} x {markers:,}, two threads ({cost})", seconds, *plink(prefix, repeats=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--large", action="store_true")
    for name, ours, peer, theirs in measure(parser.parse_args().large):
        print(
            f"{name}: {ours:.2f} s" + (f"; {peer} {theirs:.2f} s, ratio {ours / theirs:.2f}" if peer else ""),
            flush=True,
        )
