"""From a block of calls to the sites that the methods score."""

from functools import lru_cache

import numpy as np

from allel_retroarg.kernels import coding
from allel_retroarg.mapping.method import Region
from allel_retroarg.model.genotypes import ABSENT, Calls

_SHUFFLE_SEED = 20070801  # part of the method: another value would break ties another way


@lru_cache(maxsize=8)
def fixed_shuffle(size: int) -> np.ndarray:
    """An order of `size` people for breaking ties, so that cases listed first do not win them. Do not write to it."""
    # The raw stream of a bit generator, unlike Generator's methods, is the same in every NumPy release.
    return np.argsort(np.random.PCG64(_SHUFFLE_SEED).random_raw(size), kind="stable")


def code_region(calls: Calls, chrom: str, pos: np.ndarray, cm: np.ndarray, first_row: int = 0) -> Region:
    """The sites of a block whose markers lie at `pos` and `cm`, from row `first_row` of the study's marker table."""
    # Read-only or strided arrays would each compile the kernels again.
    markers, people = calls.alleles.shape[:2]
    rows = np.require(calls.alleles, np.int8, ["C", "W"]).reshape(markers, 2 * people)
    known = calls.phased if calls.phased is not None and calls.phased.any() else np.empty((markers, 0), bool)
    known = np.require(known, bool, ["C", "W"])

    top = rows.max(axis=1, initial=1).astype(np.int64)
    sites = np.empty((top.sum(), 6), np.int64)
    sites = sites[: coding.rank_alleles(rows, known, top, fixed_shuffle(people), sites)]
    coded = np.empty((len(sites), 2 * people), np.int8)
    coding.recode(rows, known, sites, coded)
    marker, allele, major, copies, chromosomes, called = np.ascontiguousarray(sites.T)
    return Region(
        chrom=chrom,
        pos=pos[marker],
        cm=cm[marker],
        calls=coded.reshape(len(sites), people, 2),
        phased=known[marker] if known.size else None,
        marker=marker + first_row,
        allele=allele,
        major=major,
        frequency=copies / np.maximum(chromosomes, 1),
        call_rate=called / people,
    )


def haploid_people(region: Region) -> np.ndarray:
    """bool (people,): who is haploid here, in over a tenth of their calls: more than the odd deletion."""
    if region.calls.min(initial=0) > ABSENT:
        return np.zeros(region.calls.shape[1], bool)
    haploid, diploid = (
        np.add.reduce(is_so, dtype=np.int32)[:, 1] for is_so in (region.calls == ABSENT, region.calls >= 0)
    )
    return 9 * haploid > diploid
