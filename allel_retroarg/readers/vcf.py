"""VCF and BCF, through cyvcf2, parsed once into a spool."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import cyvcf2
import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, LimitError, RetroargError
from allel_retroarg.model.genotypes import ABSENT, MISSING, MOST_ALLELES, pairs, tidy_calls, unpair
from allel_retroarg.readers.bgzf import Index, find_index, require_whole
from allel_retroarg.readers.sheet import People
from allel_retroarg.readers.spool import Spool
from allel_retroarg.readers.store import FAILED_FILTER, GenotypeFile, Part, Request
from allel_retroarg.readers.vcf_header import describe_line, read_header

LAST_VCF_POSITION = 2**31 - 1  # cyvcf2 gives positions as 32-bit integers
PHASE_SETS = frozenset(["PS", "PID"])
_SCHEMA = {"chrom": pl.String, "pos": pl.Int64, "id": pl.String, "alleles": pl.String, "reason": pl.String}
_FRAME_ROWS = 2**14


@contextmanager
def _quiet_htslib() -> Iterator[None]:
    """htslib writes to stderr by itself; its faults reach the user as our errors instead."""
    cyvcf2.cyvcf2.set_htslib_log_level(0)
    try:
        yield
    finally:
        cyvcf2.cyvcf2.set_htslib_log_level(3)


class VcfFile(GenotypeFile):
    def __init__(self, path: Path) -> None:
        self.name, self.path, self.paths = str(path), path, [path]
        self.header = header = read_header(path)
        require_whole(path, header.is_text)
        self.format = "VCF" if header.is_text else "BCF"
        self.people = People(self.name, [""] * len(header.samples), header.samples)
        self.contig_lengths = {name: length for name, length in header.contigs.items() if length}
        self.mask_fields = header.fields

    def load(self, request: Request) -> Part:
        if self.header.is_text and (fault := describe_line(self.path, self.header, 0)):  # htslib ignores extra columns
            raise InputError(f"{self.name}, line {self.header.lines + 1}: {fault}. Export the file again.")
        index = find_index(self.path, list(self.header.contigs), request.warnings) if request.regions else None
        if not self.header.is_text and self.path.suffix != ".bcf":  # cyvcf2 tells a BCF's index by the name
            index = None
        wanted, columns = np.unique(request.people, return_inverse=True)
        names = [self.header.samples[k] for k in wanted]
        # htslib saves time by skipping samples, but takes their names as one list with commas.
        subset = 2 * len(names) <= len(self.header.samples) and not any("," in n or n[0] in "^-" for n in names)
        with _quiet_htslib(), closing(self.open(names if subset else None)) as vcf:
            parser = _Parser(self, request, columns if subset else request.people, len(vcf.samples))
            parser.run(vcf, index)
        if parser.phase_sets and request.options.phased is None:
            request.warnings.append(
                f"{self.name}: {parser.phase_sets:,} records are phased only within phase sets (PS or PID), and are "
                "read as unphased. Give --phased if each set spans its chromosome."
            )
        variants = pl.concat(parser.frames).with_columns(row=pl.col("reason").is_null().cum_sum().cast(pl.Int64) - 1)
        if self.header.from_plink:
            variants = variants.with_columns(pos=pl.when(pl.col("chrom") == "0").then(0).otherwise("pos"))
        total = sum(index.counts.values()) if index else parser.seen - parser.blank
        return Part(
            self.name,
            variants,
            parser.spool,
            np.arange(len(request.people)),
            list(index.counts if index else parser.contigs),
            total - variants.height,
            parser.half_calls,
            parser.masked_calls,
            streamed=True,
        )

    def open(self, samples: list[str] | None) -> Any:
        try:
            return cyvcf2.VCF(str(self.path.absolute()), samples=samples)
        except Exception as error:
            raise InputError(
                f"{self.name}: htslib cannot read its header. Look for the fault with bcftools."
            ) from error


class _Parser:
    """One pass over the records. The order of its checks matters: cyvcf2 ends the process on a malformed record."""

    def __init__(self, file: VcfFile, request: Request, columns: np.ndarray, width: int) -> None:
        self.file, self.request, self.columns = file, request, columns
        self.everyone = np.array_equal(columns, np.arange(width))
        self.spool = Spool(len(columns), request.work_dir)
        self.block = np.empty((self.spool.window, len(columns), 3), np.int16)  # two alleles and the phase
        self.held: list[tuple[str, int, int]] = []
        self.rows: list[tuple[Any, ...]] = []
        self.frames: list[pl.DataFrame] = []
        self.contigs: dict[str, tuple[int, int] | None] = {}
        self.seen = self.blank = self.half_calls = self.masked_calls = self.phase_sets = 0

    def run(self, vcf: Any, index: Index | None) -> None:
        regions, masks, chrom, pos = self.request.regions, self.request.options.masks, None, 0
        try:
            for record in self._query(vcf, index) if index else vcf:
                fields = record.FORMAT
                if fields or record.CHROM:
                    if not fields and self.file.header.is_text:
                        raise ValueError("a line without FORMAT")
                    chrom, pos = record.CHROM, record.POS
                    if pos < 0:
                        raise LimitError(
                            f"{self.file.name}: contig {chrom} has a position outside 0 to {LAST_VCF_POSITION:,}, "
                            "the limit for VCF. Correct it, or split the contig."
                        )
                    if chrom not in self.contigs:
                        self.contigs[chrom] = regions.span(chrom) if regions else (0, LAST_VCF_POSITION)
                    if (span := self.contigs[chrom]) and span[0] <= pos <= span[1]:
                        self._add(record, fields, chrom, pos, masks)
                else:
                    self.blank += 1
                self.seen += 1
        except (RetroargError, MemoryError):
            raise
        except Exception as error:  # cyvcf2 raises a bare Exception
            raise self._damage(index, f"after {chrom}:{pos}" if chrom else "before any good record") from error
        self._flush()
        self._frame()

    def _damage(self, index: Index | None, place: str) -> InputError:
        file = self.file
        if index or not file.header.is_text:
            blame = f", or {index.path} is not its index" if index else ""
            return InputError(f"{file.name}: is corrupt {place}{blame}. Copy or export it again.")
        fault = describe_line(file.path, file.header, self.seen) or "is not a valid record; check its POS and its calls"
        line = file.header.lines + self.seen + 1
        return InputError(f"{file.name}, line {line}, {place}: {fault}. Correct the line, or export the file again.")

    def _query(self, vcf: Any, index: Index) -> Iterator[Any]:
        """The records of the regions. A query that meets damage ends quietly, so each must be shown to be complete."""
        assert self.request.regions is not None
        for chrom, total in index.counts.items():
            if not (span := self.request.regions.span(chrom)):
                continue
            name = f"{{{chrom}}}" if ":" in chrom else chrom
            count = 0
            for count, record in enumerate(vcf(f"{name}:{min(span[0], LAST_VCF_POSITION)}-"), 1):  # noqa: B007
                if span[1] < record.POS:
                    break
                yield record
            else:
                if count != total:
                    with closing(self.file.open([])) as sites:
                        if sum(1 for _ in sites(name)) != total:
                            raise ValueError("fewer records than the index has")

    def _add(self, record: Any, fields: list[str], chrom: str, pos: int, masks: dict[str, float]) -> None:
        options = self.request.options
        if fields[:1] != ["GT"]:
            self.rows.append((chrom, pos, None, "", "GT is not the first field" if "GT" in fields else "no GT"))
            return
        alleles, reason = [record.REF, *record.ALT], None
        if record.FILTER is not None and not options.keep_filtered:
            reason = FAILED_FILTER
        elif len(alleles) > MOST_ALLELES:
            reason = f"more than {MOST_ALLELES} alleles"
        else:
            calls = record.genotype.array()
            calls = calls if self.everyone else calls.take(self.columns, axis=0)
            row = self.block[len(self.held)]
            if calls.shape[1] == 3:
                row[:] = calls
            elif calls.shape[1] == 2:
                row[:, 0], row[:, 1], row[:, 2] = calls[:, 0], ABSENT, 0
            elif (calls[:, 2:-1] >= 0).any():
                reason = "calls of more than two alleles"
            else:
                row[:] = calls[:, [0, 1, -1]]
            if reason is None:
                if len(fields) > 1:
                    self._qualify(record, fields, row, masks)
                self.held.append((chrom, pos, len(alleles)))
                if len(self.held) == len(self.block):
                    self._flush()
        self.rows.append((chrom, pos, record.ID, "\t".join(alleles), reason))
        if len(self.rows) == _FRAME_ROWS:
            self._frame()

    def _qualify(self, record: Any, fields: list[str], row: np.ndarray, masks: dict[str, float]) -> None:
        if self.request.options.phased is None and not PHASE_SETS.isdisjoint(fields) and row[:, 2].any():
            self.phase_sets += 1
            row[:, 2] = 0
        for field, least in masks.items():
            if field in fields:
                values = record.format(field)[self.columns, 0]
                low = (values >= 0) & (values < least) & (row[:, 0] >= 0)  # an absent value is negative or NaN
                self.masked_calls += int(low.sum())
                row[low, :2] = MISSING

    def _flush(self) -> None:
        if not self.held:
            return
        block = self.block[: len(self.held)]
        highest = block.reshape(len(block), -1).max(axis=1)
        for k in np.flatnonzero(highest >= [count for *_, count in self.held]):  # or it is only the phase flag
            chrom, pos, count = self.held[k]
            if (allele := block[k, :, :2].max()) >= count:
                raise InputError(
                    f"{self.file.name}, at {chrom}:{pos}: a call has allele {allele}, but ALT lists {count - 1}. "
                    "Correct the record, or export the file again."
                )
        narrow = block.astype(np.int8)
        calls, half = tidy_calls(unpair(pairs(narrow[..., :2])), narrow[..., 2].astype(bool))
        self.half_calls += int(np.count_nonzero(half))
        self.spool.append(calls)
        self.request.progress(len(block))
        self.held.clear()

    def _frame(self) -> None:
        self.frames.append(pl.DataFrame(self.rows, schema=_SCHEMA, orient="row"))
        self.rows.clear()
