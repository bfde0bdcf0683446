"""Haplotypes with their isolated miscalls mended, which would each end a match. Blind to phenotype."""

import numpy as np

from allel_retroarg.haplotypes.landmarks import landmarks
from allel_retroarg.kernels import miscalls as kernels

FLANK = 12  # sites that must match on each side
REACH = 2  # of the landmarks between which sites are judged together
RATIO = 50.0  # so up to about one in 50 of a haplotype's copies may be misread at a site


def mend(alleles: np.ndarray, pos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`alleles` (sites, 2 * people) as mended, and how many of each person's were."""
    (sites, count), alleles = alleles.shape, alleles.copy()
    mended = np.zeros(count, np.int64)
    if sites > 2 * FLANK:
        cuts = np.r_[FLANK, FLANK + 1 + np.flatnonzero(landmarks(pos, REACH)[FLANK + 1 : -FLANK]), sites - FLANK]
        ones = alleles.sum(axis=1, dtype=np.int32)
        words, table = np.zeros((3, count), np.uint64), np.zeros((3, 2 << count.bit_length()), np.uint64)
        kernels.mend(alleles, cuts, FLANK, RATIO, np.minimum(ones, count - ones), words, table, mended)
    return alleles, mended[::2] + mended[1::2]
