"""Recode allele indices as two-allele sites, in a way that ignores which allele is REF."""

import numpy as np

from allel_retroarg.kernels.jit import bare_kernel, kernel

MOST_ALLELES = 128  # of one marker, as calls are int8


@bare_kernel
def _precedes(row: np.ndarray, phased: np.ndarray, order: np.ndarray, a: int, b: int) -> bool:
    """Whether allele `a` ranks before the equally common `b` in a marker's row of calls, with phased (people or 0,).

    The first person in `order` with more copies of one decides; failing that, the first whose phase tells them apart.
    Alleles that neither separates give the same sites whichever comes first.
    """
    by_phase = 0
    for v in order:
        first, second = (row[2 * v] == a) - (row[2 * v] == b), (row[2 * v + 1] == a) - (row[2 * v + 1] == b)
        if first + second != 0:
            return first + second > 0
        if by_phase == 0 and phased.size and phased[v]:
            by_phase = first
    return by_phase > 0


@kernel
def rank_alleles(calls: np.ndarray, phased: np.ndarray, top: np.ndarray, order: np.ndarray, sites: np.ndarray) -> int:
    """Fill `sites` (room, 6) with marker, allele, major allele, its copies, called chromosomes and called people.

    `calls` is (markers, 2 * people), `phased` (markers, people or 0), `top` each marker's highest allele or 1, and
    `order` a shuffle of the people. Returns the number of sites, which is at most the sum of `top + 1`.
    """
    people = len(order)
    count, ranked = np.empty(MOST_ALLELES, np.int64), np.empty(MOST_ALLELES, np.int64)
    s = 0
    for k in range(len(calls)):
        row = calls[k]
        seen = chromosomes = 0
        for a in range(top[k] + 1):
            allele, copies = np.int8(a), np.int32(0)
            for j in range(row.size):
                copies = np.int32(copies + (row[j] == allele))
            count[a] = copies
            chromosomes += count[a]
            if copies == 0:
                continue
            i = seen
            while i > 0 and (
                copies > count[ranked[i - 1]]
                or (copies == count[ranked[i - 1]] and _precedes(row, phased[k], order, a, ranked[i - 1]))
            ):
                ranked[i] = ranked[i - 1]
                i -= 1
            ranked[i] = a
            seen += 1
        if seen == 0:
            ranked[0] = 0
        if seen < 2:
            ranked[1] = ranked[0] == 0
            seen = 2
        called = people
        if chromosomes < 2 * people:
            for v in range(people):
                called -= row[2 * v] < 0
        for i in range(1, seen + (seen > 2)):  # of several alleles, the commonest comes last, against the next
            sites[s, 0], sites[s, 1], sites[s, 2] = k, ranked[i % seen], ranked[i // seen]
            sites[s, 3], sites[s, 4], sites[s, 5] = count[ranked[i % seen]], chromosomes, called
            s += 1
    return s


@kernel
def recode(calls: np.ndarray, phased: np.ndarray, sites: np.ndarray, coded: np.ndarray) -> None:
    """Fill `coded` (sites, 2 * people): 1 for the site's allele, 0 for another, negatives kept; (0, 1) if unphased."""
    for s in range(len(sites)):
        row, known, out, allele = calls[sites[s, 0]], phased[sites[s, 0]], coded[s], np.int8(sites[s, 1])
        for j in range(row.size):
            out[j] = row[j] if row[j] < 0 else np.int8(row[j] == allele)
        pair = out.view(np.int16)  # on a little-endian machine, (1, 0) is 1 and (0, 1) is 256
        if known.size:
            for v in range(pair.size):
                pair[v] = np.int16(256) if (pair[v] == 1) & (not known[v]) else pair[v]
        else:
            for v in range(pair.size):
                pair[v] = np.int16(256) if pair[v] == 1 else pair[v]
