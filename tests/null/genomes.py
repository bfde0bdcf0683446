"""Small genomes of siblings and of two populations."""

from dataclasses import dataclass

import numpy as np

import allel_retroarg as ra
from allel_retroarg.readers.arrays import as_study
from tests.engine.studies import mosaics


@dataclass(frozen=True)
class Genome:
    g: np.ndarray
    pos: np.ndarray
    chrom: np.ndarray
    family: np.ndarray
    population: np.ndarray

    def study(self, y, **options):
        return as_study(self.g, self.pos, y, {"chrom": self.chrom, **options})

    def scan(self, y, **options):
        defaults = {"chrom": self.chrom, "permutations": 199, "seed": 1, "threads": 1, "fine_map": False}
        return ra.scan(self.g, self.pos, y, **defaults | options)

    def heritable(self, rng, share=0.6):
        """A normal trait, of which families explain the `share`."""
        common = rng.normal(size=self.family.max() + 1)[self.family]
        return np.sqrt(share) * common + np.sqrt(1 - share) * rng.normal(size=len(common))


def genome(seed, families=40, siblings=4, contigs=10, markers=150, cm=90, populations=1):
    """Each population has ancestral haplotypes of its own. With one sibling, people are unrelated."""
    rng = np.random.default_rng(seed)
    family = np.repeat(np.arange(families), siblings)
    blocks, pos = [], np.linspace(1, cm * 1e6, markers).astype(np.int64)
    for _ in range(contigs):
        parts = [mosaics(rng, pos, 4 * families // populations, 40, 2e6) for _ in range(populations)]
        parents = np.hstack(parts).reshape(markers, families, 2, 2)
        strand = np.cumsum(rng.random((markers, len(family), 2)) < cm / markers / 100, axis=0)
        strand = (strand + rng.integers(2, size=(len(family), 2))) % 2
        blocks.append(np.take_along_axis(parents[:, family], strand[..., None], axis=3)[..., 0])
    chrom = np.repeat(np.arange(1, contigs + 1).astype(str), markers)
    return Genome(
        np.sort(np.concatenate(blocks)), np.tile(pos, contigs), chrom, family, family * populations // families
    )
