"""Recode allele indices as two-allele sites, in a way that ignores which allele is REF."""

import numpy as np

from allel_retroarg.kernels.jit import kernel

MOST_ALLELES = 128  # of one marker, as calls are int8


@kernel
def _precedes(calls: np.ndarray, phased: np.ndarray, order: np.ndarray, a: int, b: int) -> bool:
    """Whether allele `a` ranks before the equally common `b`, at one marker: calls (people, 2), phased (people or 0,).

    The first person in `order` with more copies of one decides; failing that, the first whose phase tells them apart.
    Alleles that neither separates give the same sites whichever comes first.
    """
    for v in order:
        lead = int(calls[v, 0] == a) + int(calls[v, 1] == a) - int(calls[v, 0] == b) - int(calls[v, 1] == b)
        if lead != 0:
            return lead > 0
    if phased.size:
        for v in order:
            if phased[v] and (calls[v, 0] == a or calls[v, 0] == b):
                return calls[v, 0] == a
    return False


@kernel
def rank_alleles(calls: np.ndarray, phased: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The sites of calls (markers, people, 2), with phased (markers, people or 0) and a shuffle of the people.

    Returns int64 (sites, 6): marker, allele, major allele, copies of the allele, called chromosomes, called people.
    """
    markers, people = calls.shape[:2]
    flat = calls.reshape(markers, 2 * people)
    top = np.empty(markers, np.int8)
    room = 0
    for k in range(markers):
        row = flat[k]
        highest = np.int8(1)
        for j in range(row.size):
            highest = max(highest, row[j])
        top[k] = highest
        room += int(highest)

    sites = np.empty((room, 6), np.int64)
    count = np.empty(MOST_ALLELES, np.int64)
    ranked = np.empty(MOST_ALLELES, np.int64)
    s = 0
    for k in range(markers):
        row = flat[k]
        seen = chromosomes = 0
        for a in range(top[k] + 1):
            allele, copies = np.int8(a), np.int32(0)
            for j in range(row.size):
                copies = np.int32(copies + (row[j] == allele))
            count[a] = copies
            chromosomes += int(copies)
            if copies == 0:
                continue
            i = seen
            while i > 0 and (
                copies > count[ranked[i - 1]]
                or (copies == count[ranked[i - 1]] and _precedes(calls[k], phased[k], order, a, ranked[i - 1]))
            ):
                ranked[i] = ranked[i - 1]
                i -= 1
            ranked[i] = a
            seen += 1
        if seen == 0:
            ranked[0] = 0
        if seen < 2:
            ranked[1] = 1 if ranked[0] == 0 else 0
        called = people
        if chromosomes < 2 * people:
            for v in range(people):
                called -= row[2 * v] < 0
        for i in range(1, max(seen, 2)):
            sites[s, 0], sites[s, 1], sites[s, 2] = k, ranked[i], ranked[0]
            sites[s, 3], sites[s, 4], sites[s, 5] = count[ranked[i]], chromosomes, called
            s += 1
    return sites[:s]


@kernel
def recode(calls: np.ndarray, phased: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """int8 (sites, people, 2): 1 for the site's allele, 0 for another, negatives kept; (0, 1) if unphased."""
    markers, people = calls.shape[:2]
    flat = calls.reshape(markers, 2 * people)
    coded = np.empty((len(sites), 2 * people), np.int8)
    unknown = np.zeros(people, np.bool_)
    for s in range(len(sites)):
        row, out, allele = flat[sites[s, 0]], coded[s], np.int8(sites[s, 1])
        known = phased[sites[s, 0]] if phased.size else unknown
        for v in range(people):
            first, second = row[2 * v], row[2 * v + 1]
            first = first if first < 0 else np.int8(first == allele)
            second = second if second < 0 else np.int8(second == allele)
            swap = np.int8((first == 1) & (second == 0) & (not known[v]))
            out[2 * v], out[2 * v + 1] = first - swap, second + swap
    return coded.reshape(len(sites), people, 2)


@kernel
def haploid_people(calls: np.ndarray, absent: int) -> np.ndarray:
    """bool (people,): who has one chromosome in over a tenth of their calls (markers, people, 2)."""
    markers, people = calls.shape[:2]
    flat = calls.reshape(markers, 2 * people)
    lead = np.zeros(2 * people, np.int32)
    code = np.int8(absent)
    for k in range(markers):
        row = flat[k]
        for j in range(row.size):
            lead[j] += 9 * np.int32(row[j] == code) - np.int32(row[j] >= 0)
    haploid = np.empty(people, np.bool_)
    for v in range(people):
        haploid[v] = lead[2 * v + 1] > 0
    return haploid
