"""A polygenic trait in 10,000 unrelated people keeps its true peaks: python -m tests.verification.verify_polygenic

The genome is that of the benchmarks, 24,000 SNPs in 48 tiles. Every third tile has an untyped variant that explains
0.7% of the liability, and 400 typed SNPs explain 40% between them. A locus is found if its tile has a significant LOD.
"""

import logging

import numpy as np
import polars as pl

import allel_retroarg as ra
from tests.benchmarks.bench_genome import TILE_BP, panel, tile

PEOPLE, TILES, TILES_A_CONTIG = 10_000, 48, 6


def standardised(values):
    return (values - values.mean()) / values.std()


def main():
    logging.getLogger("allel_retroarg").setLevel(logging.ERROR)
    rng = np.random.default_rng(2001)
    counts, pos, cm, hidden = zip(*(tile(rng, PEOPLE, 0.05) for _ in range(TILES)), strict=True)
    number = np.repeat(np.arange(TILES), len(pos[0]))
    counts, chrom, place = np.concatenate(counts), number // TILES_A_CONTIG + 1, number % TILES_A_CONTIG
    pos, cm = np.concatenate(pos) + place * TILE_BP, np.concatenate(cm) + place * panel()[2][-1]
    major = np.sqrt(0.007) * sum(map(standardised, hidden[::3]))
    minor = np.sqrt(0.4) * standardised(rng.normal(size=400) @ counts[rng.choice(len(counts), 400, replace=False)])
    y = major + minor + np.sqrt(0.6 - major.var()) * rng.normal(size=PEOPLE) > 0
    g = np.stack([counts > 1, counts > 0], axis=2).view(np.int8)
    found = {}
    for kinship in (True, False):
        result = ra.scan(g, pos, y, cm=cm, chrom=chrom, kinship=kinship, permutations=199, seed=1, fine_map=False)
        tiles = (pl.col("chrom").cast(int) - 1) * TILES_A_CONTIG + pl.col("pos") // TILE_BP
        found[kinship] = set(result.table.filter(pl.col("p_adjusted") <= 0.05).select(tiles).to_series())
        loci, inflation = len(found[kinship] & set(range(0, TILES, 3))), result.settings["inflation"]["single_marker"]
        print(f"kinship={kinship}: {loci} of {TILES // 3} loci, {len(found[kinship])} tiles in all; λ {inflation:.2f}")
        print(result.settings["null"], flush=True)
    if len(found[True]) < 0.95 * len(found[False]):
        raise SystemExit("True peaks were lost.")


if __name__ == "__main__":
    main()
