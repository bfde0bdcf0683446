"""Albinism in 1,814 related mice, beside GEMMA's kinship matrix and mixed model: python -m tests.benchmarks.bench_mouse

It has one gene, on chromosome 7, and the run fails if a significant peak lies elsewhere.
"""

import shutil
import tempfile

import numpy as np
import polars as pl

from tests.benchmarks.bench_genome import RETROARG, timed
from tests.support import outside


def gemma(folder, out):
    sheet = dict(pl.read_csv(folder / "mouse.pheno.tsv", separator="\t", infer_schema=False)["sample", "albino"].rows())
    np.savetxt(f"{out}/trait.txt", [sheet[name] for name in np.loadtxt(folder / "mouse.fam", str)[:, 1]], "%s")
    shared = ["gemma", "-bfile", folder / "mouse", "-p", f"{out}/trait.txt", "-outdir", out, "-o", "gemma", "-silence"]
    return timed([*shared, "-gk", 1])[0] + timed([*shared, "-k", f"{out}/gemma.cXX.txt", "-lmm", 1])[0]


def measure(large=False):
    folder = outside("mouse")
    with tempfile.TemporaryDirectory() as out:
        inputs = [folder / "mouse.bed", "--pheno", folder / "mouse.pheno.tsv", "--trait", "albino"]
        seconds = min(
            timed([*RETROARG, "scan", *inputs, "--threads", 2, "--out", f"{out}/albino"])[0] for _ in range(2)
        )
        peaks = pl.read_csv(f"{out}/albino.peaks.tsv", separator="\t").filter(pl.col("p_adjusted") <= 0.05)
        if set(peaks["chrom"]) != {7}:
            raise SystemExit(f"Significant peaks are on chromosomes {peaks['chrom'].to_list()}, and not on 7 alone.")
        peer = ("GEMMA -gk and -lmm", gemma(folder, out)) if shutil.which("gemma") else (None, None)
        yield f"retroarg scan, mouse albinism ({len(peaks)} significant, {peaks['mode'][0]})", seconds, *peer


if __name__ == "__main__":
    for name, ours, peer, theirs in measure():
        print(f"{name}: {ours:.2f} s" + (f"; {peer} {theirs:.2f} s" if peer else ""))
