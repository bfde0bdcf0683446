"""From a block of calls to the sites that the methods score."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from allel_retroarg.kernels import coding
from allel_retroarg.model.genotypes import ABSENT, Calls, pairs, unpair

_SHUFFLE_SEED = 20070801  # part of the method: another value would break ties another way


@dataclass(frozen=True)
class Sites:
    """A run of markers on one contig as two-allele sites, in a coding that ignores which allele is REF.

    A marker gives one site for each allele but its commonest, the commoner first; a monomorphic marker gives one.
    With three alleles or more it ends with the `commonest`, to be tested too; its `major` is the next commonest.
    `calls` is int8 (sites, people, 2): 1 for the site's allele, 0 for any other, MISSING or ABSENT. An unphased
    heterozygote is (0, 1). `phased` is bool (sites, people) or None. The other arrays are (sites,): `marker` is the row
    of the study's marker table, `allele` and `major` index that marker's alleles, and `frequency` is the share of 1s.
    `dosage` is float32 (sites, people), the expected copies of the site's allele with NaN for missing, or None without
    imputed data. Haplotypes use only the `reliable` sites: those that are typed or well imputed.
    `panel` is a reference panel's phased calls in the same coding, or None.
    """

    chrom: str
    pos: np.ndarray
    cm: np.ndarray
    calls: np.ndarray
    phased: np.ndarray | None
    marker: np.ndarray
    allele: np.ndarray
    major: np.ndarray
    frequency: np.ndarray
    call_rate: np.ndarray
    reliable: np.ndarray
    commonest: np.ndarray
    dosage: np.ndarray | None = None
    panel: np.ndarray | None = None

    def __getitem__(self, sites: slice | np.ndarray) -> "Sites":
        """Some of the sites."""
        return Sites(**{name: a if a is None or name == "chrom" else a[sites] for name, a in vars(self).items()})

    def among(self, people: np.ndarray) -> "Sites":
        """The same sites in some of the people, given by their numbers."""
        calls = unpair(pairs(self.calls).take(people, axis=1))
        return replace(
            self,
            calls=calls,
            phased=None if self.phased is None else self.phased.take(people, axis=1),
            frequency=(calls == 1).sum(axis=(1, 2)) / np.maximum((calls >= 0).sum(axis=(1, 2)), 1),
            call_rate=(calls[:, :, 0] >= 0).mean(axis=1),
            dosage=None if self.dosage is None else self.dosage.take(people, axis=1),
        )


@lru_cache(maxsize=8)
def fixed_shuffle(size: int) -> np.ndarray:
    """An order of `size` people for breaking ties, so that cases listed first do not win them. Do not write to it."""
    # The raw stream of a bit generator, unlike Generator's methods, is the same in every NumPy release.
    return np.argsort(np.random.PCG64(_SHUFFLE_SEED).random_raw(size), kind="stable")


def code_sites(calls: Calls, chrom: str, pos: np.ndarray, cm: np.ndarray, first_row: int = 0) -> Sites:
    """The sites of a block whose markers lie at `pos` and `cm`, from row `first_row` of the study's marker table."""
    # Read-only or strided arrays would each compile the kernels again.
    markers, people = calls.alleles.shape[:2]
    rows = np.require(calls.alleles, np.int8, ["C", "W"]).reshape(markers, 2 * people)
    known = calls.phased if calls.phased is not None and calls.phased.any() else np.empty((markers, 0), bool)
    known = np.require(known, bool, ["C", "W"])

    top = rows.max(axis=1, initial=1).astype(np.int64)
    sites = np.empty((top.sum() + markers, 6), np.int64)
    sites = sites[: coding.rank_alleles(rows, known, top, fixed_shuffle(people), sites)]
    coded = np.empty((len(sites), 2 * people), np.int8)
    coding.recode(rows, known, sites, coded)
    marker, allele, major, copies, chromosomes, called = np.ascontiguousarray(sites.T)
    panel = None if calls.panel is None else calls.panel[marker]
    return Sites(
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
        reliable=np.ones(len(marker), bool) if calls.reliable is None else calls.reliable[marker],
        commonest=(np.diff(marker, prepend=-1) == 0) & (np.diff(major, prepend=0) != 0),
        panel=None if panel is None else np.where(panel < 0, panel, panel == allele[:, None, None]),
        dosage=None if calls.dosage is None else _site_dosage(calls, coded, marker, allele, top),
    )


def _site_dosage(
    calls: Calls, coded: np.ndarray, marker: np.ndarray, allele: np.ndarray, top: np.ndarray
) -> np.ndarray:
    """Each site's expected copies: the dosages where a two-allele marker has them, and otherwise the calls."""
    assert calls.dosage is not None
    copies = copies_of(coded.reshape(len(coded), coded.shape[1] // 2, 2))
    hard = np.where(copies < 0, np.float32(np.nan), copies)
    given = np.where(allele[:, None] == 1, calls.dosage[marker], 2 - calls.dosage[marker])
    return np.where(np.isnan(given) | (top[marker, None] > 1), hard, given)


def copies_of(calls: np.ndarray) -> np.ndarray:
    """int8 (sites, people) from some of `Sites.calls`. A haploid counts as a homozygote; a missing call is negative."""
    first, second = calls[:, :, 0], calls[:, :, 1]
    return first + np.where(second < 0, first, second)


def haploid_people(region: Sites) -> np.ndarray:
    """bool (people,): who is haploid here, in over a tenth of their calls: more than the odd deletion."""
    if region.calls.min(initial=0) > ABSENT:
        return np.zeros(region.calls.shape[1], bool)
    haploid, diploid = (
        np.add.reduce(is_so, dtype=np.int32)[:, 1] for is_so in (region.calls == ABSENT, region.calls >= 0)
    )
    return 9 * haploid > diploid
