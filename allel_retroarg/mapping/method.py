"""What the scan asks of a method, and what it gives one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from allel_retroarg.mapping.relabel import Relabellings


@dataclass(frozen=True)
class Region:
    """A run of markers on one contig as two-allele sites, in a coding that ignores which allele is REF.

    A marker gives one site for each allele but its commonest, the commoner first; a monomorphic marker gives one.
    `calls` is int8 (sites, people, 2): 1 for the site's allele, 0 for any other, MISSING or ABSENT. An unphased
    heterozygote is (0, 1). `phased` is bool (sites, people) or None. The other arrays are (sites,): `marker` is the row
    of the study's marker table, `allele` and `major` index that marker's alleles, and `frequency` is the share of 1s.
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

    def __getitem__(self, sites: slice | np.ndarray) -> "Region":
        """Some of the sites."""
        return Region(**{name: a if a is None or name == "chrom" else a[sites] for name, a in vars(self).items()})


@dataclass(frozen=True)
class Span:
    """One unit of work within a contig: it scores the positions from `first` to `last` bp, from the markers `reads`."""

    first: int
    last: int
    reads: slice


class Method(Protocol):
    """A score for positions: a small, frozen, picklable value. `pos` and `cm` are those of one contig's markers.

    A position's score does not depend on the other positions scored, and a relabelling that ties with it scores
    within `significance.TIE` of it.
    """

    def grid(self, pos: np.ndarray, cm: np.ndarray) -> np.ndarray:
        """The default positions to score: increasing, distinct bp."""

    def spans(self, pos: np.ndarray, cm: np.ndarray, people: int) -> list[Span]:
        """Units of work in order, which between them cover every bp from 1 up exactly once."""

    def scores(self, region: Region, at: np.ndarray, at_cm: np.ndarray, null: Relabellings) -> Iterator[np.ndarray]:
        """Yield log10 scores, float64 (positions, null.count + 1), for successive runs of `at`; column 0 observed."""
