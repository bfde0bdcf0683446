"""The calls of a study's markers, gathered from its files in one form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from allel_retroarg.model.genotypes import ABSENT, MISSING, Calls, pairs, unpair
from allel_retroarg.readers.genotypes.store import Store, heterozygous


@dataclass(frozen=True)
class Shelves:
    """The stores of a study and each one's columns. Markers are numbered through the stores, from their `starts`."""

    stores: Sequence[Store]
    columns: Sequence[np.ndarray]
    starts: np.ndarray

    def windows(self, rows: np.ndarray) -> Iterator[tuple[Store, np.ndarray, np.ndarray]]:
        """A store, its rows and its columns for each run of the increasing `rows` that is read at once."""
        cuts = np.searchsorted(rows, self.starts[1:])
        for store, columns, start, own in zip(
            self.stores, self.columns, self.starts, np.split(rows, cuts), strict=True
        ):
            for window in store.windows(own - start):
                yield store, window, columns

    def blocks(self, rows: np.ndarray) -> Iterator[Calls]:
        return (store.read(window, columns) for store, window, columns in self.windows(rows))


class StudySource:
    """A GenotypeSource that gives the same calls from every format.

    If the study is `phased`, calls whose order means nothing count as phased; "all" overrides the files' flags.
    An unphased heterozygote has its lower allele first. On `sex_linked` markers the `male` are haploid.
    """

    def __init__(
        self, shelves: Shelves, rows: np.ndarray, phased: bool | str, sex_linked: np.ndarray, male: np.ndarray | None
    ) -> None:
        self._shelves, self._phased, self._male, self._count = shelves, phased, male, len(rows)
        # Both are kept as runs, since this object travels with every task.
        shifts = rows - np.arange(len(rows))
        self._breaks = np.flatnonzero(np.diff(shifts, prepend=-1))
        self._shifts = shifts[self._breaks]
        self._flips = np.flatnonzero(np.diff(sex_linked, prepend=False))

    def read(self, start: int, stop: int) -> Calls:
        wanted = np.arange(*slice(start, stop).indices(self._count))
        rows = wanted + self._shifts[np.searchsorted(self._breaks, wanted, side="right") - 1]
        alleles = np.empty((len(rows), len(self._shelves.columns[0]), 2), np.int8)
        phased = np.ones(alleles.shape[:2], bool) if self._phased else None
        done = 0
        for block in self._shelves.blocks(rows):
            here, done = slice(done, done + len(block.alleles)), done + len(block.alleles)
            cells = pairs(block.alleles)
            if self._phased != "all":
                backwards = (cells >= 0) & ((cells & 255) > (cells >> 8))
                if phased is not None:
                    phased[here] = ~heterozygous(block.alleles)
                    if block.phased is not None:
                        phased[here] |= block.phased
                        backwards &= ~block.phased
                if backwards.any():
                    cells = np.where(backwards, cells.byteswap(), cells)
            pairs(alleles)[here] = cells
        linked = np.flatnonzero(np.searchsorted(self._flips, wanted, side="right") % 2)
        if self._male is not None and linked.size:
            males = np.ix_(linked, np.flatnonzero(self._male))
            cells = pairs(alleles)[males]
            lost = heterozygous(unpair(cells)) | (cells == MISSING)
            pairs(alleles)[males] = np.where(lost, MISSING, (cells & 255) | (ABSENT << 8))
            if phased is not None:
                phased[males] = True
        return Calls(alleles, phased)
