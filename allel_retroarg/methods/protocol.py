"""What the scan asks of a method, and what it gives one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from allel_retroarg.haplotypes.sites import Sites
from allel_retroarg.null.protocol import Relabellings


@dataclass(frozen=True)
class ChunkBounds:
    """One unit of work within a contig: it scores the positions from `first` to `last` bp, from the markers `reads`."""

    first: int
    last: int
    reads: slice


class Scorer(Protocol):
    """A method's work on some sites as far as it goes without a phenotype. Several traits can share it."""

    def scores(self, at: np.ndarray, at_cm: np.ndarray, null: Relabellings) -> Iterator[np.ndarray]:
        """Yield log10 scores, float64 (positions, null.count + 1), for successive runs of `at`; column 0 observed.

        A position's score does not depend on the other positions scored, and a relabelling that ties with it scores
        within `significance.TIE` of it.
        """

    def among(self, people: np.ndarray) -> "Scorer":
        """The same for some of the people, given by their increasing numbers."""

    def without(self, marker: int) -> "Scorer":
        """The same without one marker, given as in `Sites.marker`."""


class Method(Protocol):
    """A score for positions: a small, frozen, picklable value. `pos` and `cm` are those of one contig's markers.

    `moments` asks for the mean and deviation of each position's null scores in the table. `fine_mapped` says that the
    peaks are founder haplotypes, which the fine pass can describe.
    """

    moments: ClassVar[bool]
    fine_mapped: ClassVar[bool]

    def grid(self, pos: np.ndarray, cm: np.ndarray) -> np.ndarray:
        """The default positions to score: increasing, distinct bp."""

    def spans(self, pos: np.ndarray, cm: np.ndarray, people: int) -> list[ChunkBounds]:
        """Units of work in order, which between them cover every bp from 1 up exactly once."""

    def gain(self, people: int) -> float:
        """The factor that brings a score to the scale of the whole sample's LOD."""

    def prepare(self, sites: Sites) -> Scorer:
        """Do the work that is blind to the phenotype."""
