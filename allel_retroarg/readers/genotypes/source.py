"""The calls of a study's markers, gathered from its files in one form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from allel_retroarg.model.genotypes import ABSENT, MISSING, Calls, alt_copies, heterozygous, pairs, unpair
from allel_retroarg.qc.tally import BlockTally
from allel_retroarg.readers.genotypes.store import Store, block_rows


@dataclass(frozen=True)
class Stores:
    """The RawCalls of a study's stores, each for its own `columns`. Rows run through them all, from their `starts`."""

    stores: Sequence[Store]
    columns: Sequence[np.ndarray]
    starts: np.ndarray

    def _windows(self, rows: np.ndarray) -> Iterator[tuple[Store, np.ndarray, np.ndarray]]:
        """A store, its rows and its columns for each run of the increasing `rows` that is read at once."""
        parts = np.split(rows, np.searchsorted(rows, self.starts[1:]))
        for store, columns, start, own in zip(self.stores, self.columns, self.starts, parts, strict=True):
            for window in store.windows(own - start):
                yield store, window, columns

    def tallies(self, rows: np.ndarray) -> Iterator[BlockTally]:
        return (store.tally(window, columns) for store, window, columns in self._windows(rows))

    def blocks(self, rows: np.ndarray) -> Iterator[Calls]:
        if (np.diff(rows) > 0).all():
            return (store.read(window, columns) for store, window, columns in self._windows(rows))
        step = max(16 * block_rows(len(self.columns[0])), *(store.window for store in self.stores))
        return (self.read(rows[at : at + step]) for at in range(0, len(rows), step))

    def read(self, rows: np.ndarray) -> Calls:
        """The calls of different `rows`, in any order, as new arrays."""
        shape, order, done = (len(rows), len(self.columns[0])), np.argsort(rows, kind="stable"), 0
        cells, phased, dosage = np.empty(shape, "<i2"), None, None
        without = np.ones(len(rows), bool)
        for block in self.blocks(rows[order]):
            here = order[done : (done := done + len(block.alleles))]
            cells[here] = pairs(block.alleles)
            if block.phased is not None:
                phased = np.zeros(shape, bool) if phased is None else phased
                phased[here] = block.phased
            if block.dosage is not None:
                dosage = np.empty(shape, np.float32) if dosage is None else dosage
                dosage[here], without[here] = block.dosage, False
        if dosage is not None:
            dosage[without] = alt_copies(unpair(cells[without]))
        return Calls(unpair(cells), phased, dosage)


class StudySource:
    """A GenotypeSource that gives the same calls from every format.

    If the study is `phased`, calls whose order means nothing count as phased; if `all_phased`, every call does. An
    unphased heterozygote has its lower allele first. On `sex_linked` markers the `haploid` have one chromosome.
    """

    def __init__(
        self,
        stores: Stores,
        rows: np.ndarray,
        *,
        phased: bool,
        all_phased: bool = False,
        sex_linked: np.ndarray | None = None,
        haploid: np.ndarray | None = None,
        reliable: np.ndarray | None = None,
    ) -> None:
        self._stores, self._count, self._haploid = stores, len(rows), haploid
        self._phased, self._all_phased = phased, all_phased
        # These are kept as runs or bits, since this object travels with every task.
        shifts = rows - np.arange(len(rows))
        self._breaks = np.flatnonzero(np.r_[True, np.diff(shifts) != 0])
        self._shifts = shifts[self._breaks]
        self._flips = np.flatnonzero(np.diff([] if sex_linked is None else sex_linked, prepend=False))
        self._reliable = None if reliable is None or reliable.all() else np.packbits(reliable, bitorder="little")

    def read(self, start: int, stop: int) -> Calls:
        wanted = np.arange(*slice(start, stop).indices(self._count))
        calls = self._stores.read(wanted + self._shifts[np.searchsorted(self._breaks, wanted, side="right") - 1])
        cells, phased = pairs(calls.alleles), None
        if self._all_phased:
            phased = np.ones(cells.shape, bool)
        else:
            backwards = calls.alleles[..., 0].view(np.uint8) > calls.alleles[..., 1].view(np.uint8)
            if self._phased:
                phased = ~heterozygous(calls.alleles) | (False if calls.phased is None else calls.phased)
                backwards &= ~phased
            if backwards.any():
                np.copyto(cells, cells.byteswap(), where=backwards)
        linked = np.flatnonzero(np.searchsorted(self._flips, wanted, side="right") % 2)
        if self._haploid is not None and linked.size:
            single = np.ix_(linked, np.flatnonzero(self._haploid))
            lost = heterozygous(unpair(own := cells[single])) | (own == MISSING)
            cells[single] = np.where(lost, MISSING, (own & 255) | (ABSENT << 8))
            if phased is not None:
                phased[single] = True
            if calls.dosage is not None:
                calls.dosage[single] = np.where(lost, np.nan, calls.dosage[single])
        reliable = None if self._reliable is None else (self._reliable[wanted // 8] >> wanted % 8 & 1).astype(bool)
        return Calls(calls.alleles, phased, calls.dosage, reliable)
