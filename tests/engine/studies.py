"""Small studies with LD and planted founder mutations, and a way to compare two results."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import allel_retroarg as ra

MODEL = ra.Model(0.1, (0.01, 0.05, 0.2), generations=100)
METHODS = {
    "founder": {},
    "clod": {"window": 4},
    "lod": {"window": 4, "model": MODEL},
    "plod": {"window": 4, "model": MODEL},
}
FRAMES = ("table", "peaks", "single_marker", "carriers", "founders")


def mosaics(rng, pos, chromosomes, ancestors=12, piece_bp=150_000):
    """int8 (markers, chromosomes): pieces of a few ancestral haplotypes."""
    panel = (rng.random((len(pos), ancestors)) < rng.uniform(0.15, 0.6, (len(pos), 1))).astype(np.int8)
    switches = rng.random((len(pos), chromosomes)) < -np.expm1(-np.diff(pos, prepend=pos[0]) / piece_bp)[:, None]
    source = rng.integers(ancestors, size=(len(pos), chromosomes))
    source = np.take_along_axis(source, np.cumsum(switches, axis=0), axis=0)
    return np.take_along_axis(panel, source, axis=1)


@dataclass(frozen=True)
class Arrays:
    g: np.ndarray
    pos: np.ndarray
    y: np.ndarray
    chrom: np.ndarray
    copies: list  # of each planted mutation

    def scan(self, method="clod", **options):
        defaults = {"chrom": self.chrom, "permutations": 99, "seed": 1, "threads": 1, **METHODS[method]}
        return ra.scan(self.g, self.pos, self.y, method=method, **defaults | options)

    def contig(self, *names):
        rows = np.isin(self.chrom, names)
        return replace(self, g=self.g[rows], pos=self.pos[rows], chrom=self.chrom[rows])


def make_study(seed, people=120, markers=60, contigs=("1",), loci=(), spacing=10_000, missing=0.0, carriers=0.3):
    """Cases come first. Each of `loci`, (contig, bp), has a mutation on that share of the cases' chromosomes."""
    rng = np.random.default_rng(seed)
    y = np.arange(people) < people // 2
    blocks, positions, copies = [], [], []
    for name in contigs:
        pos = np.sort(rng.choice(markers * spacing, markers, replace=False)) + 1
        haplotypes = mosaics(rng, pos, 2 * people)
        for locus in (bp for contig, bp in loci if contig == name):
            mutated = rng.random(2 * people) < np.repeat(np.where(y, carriers, 0.01), 2)
            left, right = rng.exponential(400_000, (2, 2 * people)) + 30_000
            shared = mutated & (pos[:, None] > locus - left) & (pos[:, None] < locus + right)
            haplotypes = np.where(shared, rng.integers(0, 2, (markers, 1), np.int8), haplotypes)
            copies.append(mutated.reshape(people, 2).sum(axis=1))
        blocks.append(haplotypes.reshape(markers, people, 2))
        positions.append(pos)
    g = np.concatenate(blocks)
    g[rng.random(g.shape[:2]) < missing] = -1
    return Arrays(g, np.concatenate(positions), y, np.repeat(contigs, markers), copies)


def assert_identical(one, other, ignore=()):
    """Every frame agrees to the last bit, but for the columns in `ignore`."""
    for name in FRAMES:
        frames = (getattr(result, name).select(pl.exclude(ignore)) for result in (one, other))
        assert_frame_equal(*frames, check_exact=True)
    np.testing.assert_array_equal(one.maxima, other.maxima)
    np.testing.assert_array_equal(one.single_marker_maxima, other.single_marker_maxima)
    np.testing.assert_equal(one.p_value, other.p_value)


def write_files(study, folder):
    """The study as a VCF and a .bed whose alleles are the other way round, and a sheet in two orders."""
    from bed_reader import to_bed

    names = [f"p{v}" for v in range(len(study.y))]
    lines = ["##fileformat=VCFv4.2", "##contig=<ID=1>", "##contig=<ID=2>"]
    lines += ['##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">']
    lines += ["\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *names])]
    for k, (chrom, pos, calls) in enumerate(zip(study.chrom, study.pos, study.g, strict=True)):
        cells = ["./." if a < 0 else f"{a}/{b}" for a, b in calls]
        lines.append("\t".join([f"{chrom}\t{pos}\tm{k}\tA\tG\t.\t.\t.\tGT", *cells]))
    (folder / "study.vcf").write_text("\n".join(lines) + "\n")
    markers = len(study.pos)
    properties = {"iid": names, "chromosome": study.chrom, "bp_position": study.pos}
    properties |= {"sid": [f"m{k}" for k in range(markers)], "allele_1": ["A"] * markers, "allele_2": ["G"] * markers}
    to_bed(folder / "study.bed", np.where(study.g[..., 0] < 0, np.nan, 2 - study.g.sum(axis=2)).T, properties)
    sheet = pl.DataFrame({"sample": names, "status": study.y.astype(int)})
    sheet.write_csv(folder / "sheet.csv")
    sheet.sample(fraction=1, shuffle=True, seed=0).write_csv(folder / "shuffled.csv")
