"""Genotype calls in one form, whatever they were read from."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

MISSING = -1
ABSENT = -2  # the second chromosome of a haploid


@dataclass(frozen=True)
class Calls:
    """A block of calls.

    `alleles` is int8 (markers, people, 2): an index into the marker's alleles, MISSING in both places for a missing
    or half call, ABSENT in the second place for a haploid. `phased` is bool (markers, people), or None if no call is.
    """

    alleles: np.ndarray
    phased: np.ndarray | None = None


class GenotypeSource(Protocol):
    """Random access to a study's calls. It pickles cheaply, and threads may read at the same time."""

    def read(self, start: int, stop: int) -> Calls:
        """The calls of rows `start:stop` of the study's marker table, for the study's people in order."""
