"""What VCF and BCF share: the rules for a record, and the gathering of records into a spool."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError
from allel_retroarg.model.contigs import LAST_POSITION
from allel_retroarg.model.genotypes import ABSENT, MISSING, MOST_ALLELES, tidy_calls
from allel_retroarg.readers.genotypes.spool import Spool
from allel_retroarg.readers.genotypes.store import FAILED_FILTER, TOO_MANY_ALLELES, Request

PHASE_SETS = frozenset(["PS", "PID"])
_SCHEMA = dict.fromkeys(["chrom", "pos", "id", "alleles", "reason", "row"], pl.String) | {
    "pos": pl.Int64,
    "row": pl.Int64,
}
_CHROM, _POS, _ALLELES, _REASON = 0, 1, 3, 4
_FRAME_ROWS = 2**14


@contextmanager
def htslib() -> Iterator[Any]:
    """cyvcf2, silenced: htslib writes to stderr by itself, but its faults reach the user as our errors."""
    import cyvcf2

    cyvcf2.cyvcf2.set_htslib_log_level(0)
    try:
        yield cyvcf2
    finally:
        cyvcf2.cyvcf2.set_htslib_log_level(3)


class Collector:
    """The marker table of one file, and its spool. `held` are the records whose calls the next block will hold."""

    def __init__(self, name: str, request: Request) -> None:
        self.name, self.request, self.masks = name, request, request.options.masks
        self.spool = Spool(len(request.people), request.work_dir)
        self.contigs: dict[str, tuple[int, int] | None] = {}
        self.held: list[list[Any]] = []
        self.seen = self.half_calls = self.masked_calls = self.phase_sets = 0
        self._local: list[int] = []
        self._rows: list[list[Any]] = []
        self._frames: list[pl.DataFrame] = []
        self._spooled = 0

    def wants(self, chrom: str, pos: int) -> bool:
        """Count a record, and say whether it is within the span of the regions."""
        self.seen += 1
        if chrom not in self.contigs:
            regions = self.request.regions
            self.contigs[chrom] = regions.span(chrom) if regions else (0, LAST_POSITION)
        span = self.contigs[chrom]
        return span is not None and span[0] <= pos <= span[1]

    def add(self, chrom: str, pos: int, name: str | None, alleles: list[str], passed: bool, fields: list[str]) -> bool:
        """List a record, and say whether its calls are wanted, as the next row of the block."""
        reason = None
        if not fields or fields[0] != "GT":
            reason = "GT is not the first field" if "GT" in fields else "no GT"
        elif not (passed or self.request.options.keep_filtered):
            reason = FAILED_FILTER
        elif len(alleles) > MOST_ALLELES:
            reason = TOO_MANY_ALLELES
        self._rows.append([chrom, pos, name, "\t".join(alleles), reason, self._spooled + len(self.held)])
        if reason is None:
            if len(fields) > 1 and self.request.options.phased is None and not PHASE_SETS.isdisjoint(fields):
                self._local.append(len(self.held))
            self.held.append(self._rows[-1])
        return reason is None

    def decode(
        self, at: int, record: Any, columns: np.ndarray | None, row: np.ndarray, kind: str | None = None
    ) -> None:
        """Put the calls of cyvcf2's record for `held[at]` in `row`, int16 (people, 3): two alleles and the phase.

        `kind` is the type of the masks' fields, if the record has no file to tell it.
        """
        calls = record.genotype.array()
        calls = calls if columns is None else calls.take(columns, axis=0)
        if calls.shape[1] == 3:
            row[:] = calls
        elif calls.shape[1] == 2:  # all haploid, so the second column is the phase
            row[:, 0], row[:, 1], row[:, 2] = calls[:, 0], ABSENT, 0
        elif (calls[:, 2:-1] >= 0).any():
            row[:], self.held[at][_REASON] = 0, "calls of more than two alleles"
        else:
            row[:] = calls[:, [0, 1, -1]]
        for field, least in self.masks.items():
            if field in record.FORMAT:
                values = record.format(field, kind)[slice(None) if columns is None else columns, 0]
                low = (values >= 0) & (values < least) & (row[:, 0] >= 0)  # an absent value is negative or NaN
                self.masked_calls += int(low.sum())
                row[low, :2] = MISSING

    def write(self, alleles: np.ndarray, phased: np.ndarray) -> None:
        """Spool the calls of the held records: int8 (records, people, 2) and bool (records, people)."""
        highest = alleles.reshape(len(alleles), -1).max(axis=1).tolist()
        for row, allele in zip(self.held, highest, strict=True):
            if allele > (listed := row[_ALLELES].count("\t")):
                raise InputError(
                    f"{self.name}, at {row[_CHROM]}:{row[_POS]}: a call has allele {allele}, but ALT lists {listed}. "
                    "Correct the record, or export the file again."
                )
        if self._local:
            self.phase_sets += int(phased[self._local].any(axis=1).sum())
            phased[self._local] = False
        calls, half = tidy_calls(alleles, phased)
        self.half_calls += int(np.count_nonzero(half))
        self.spool.append(calls)
        self.request.progress(len(alleles))
        self._spooled += len(alleles)
        self.held, self._local = [], []
        if len(self._rows) >= _FRAME_ROWS:
            self._frame()

    def variants(self) -> pl.DataFrame:
        self._frame()
        return pl.concat(self._frames)

    def _frame(self) -> None:
        self._frames.append(pl.DataFrame(list(zip(*self._rows, strict=True)), schema=_SCHEMA, orient="col"))
        self._rows = []
