"""VCF and BCF, parsed once by cyvcf2 into a spool."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, LimitError, RetroargError
from allel_retroarg.model.contigs import LAST_POSITION
from allel_retroarg.model.genotypes import ABSENT, MISSING, MOST_ALLELES, pairs, tidy_calls, unpair
from allel_retroarg.readers.genotypes.dosage import DOSAGE_FIELDS, QUALITY_KEYS, TYPED, field_dosage, with_dosage
from allel_retroarg.readers.genotypes.spool import Spool
from allel_retroarg.readers.genotypes.store import (
    FAILED_FILTER,
    PASSING,
    PHASE_SETS,
    TOO_MANY_ALLELES,
    GenotypeFile,
    Part,
    Request,
    has_values,
)
from allel_retroarg.readers.genotypes.vcf_checks import (
    check_lines,
    find_index,
    read_header,
    records,
    without_leading_phase,
)
from allel_retroarg.readers.regions import Regions
from allel_retroarg.readers.sheets.sheet import People

LAST_BCF_POSITION = 2**31 - 1
_TEXT = dict.fromkeys(["chrom", "id", "alleles", "reason"], pl.String)
_SCHEMA = _TEXT | {"pos": pl.Int64, "row": pl.Int64, "quality": pl.Float32}
_FRAME_ROWS = 2**14
_THREADED_FROM = 2**20  # bytes


class _UnusableIndexError(Exception):
    """The index does not lead to a region's records, so the whole file is read."""


class VcfFile(GenotypeFile):
    def __init__(self, path: Path) -> None:
        self.name, self.paths = str(path), [path]
        self._header = header = read_header(path)
        self.format = "VCF" if header.is_text else "BCF"
        self.people = People(self.name, [""] * len(header.samples), header.samples)
        self.contig_lengths = {name: length for name, length in header.contigs.items() if length}
        self.mask_fields, self.autosomes = header.fields, header.autosomes

    def load(self, request: Request) -> Part:
        regions, declared = request.regions, list(self._header.contigs)
        known = regions and not (declared and regions.unknown(declared))  # cyvcf2 lists the header's, if it has any
        if known and find_index(self.paths[0], self._header, request.warnings):
            with suppress(_UnusableIndexError):
                return self._read(request, indexed=True)
        return self._read(request, indexed=False)

    def _read(self, request: Request, indexed: bool) -> Part:
        path, header, regions = self.paths[0], self._header, request.regions
        found = _Records(self.name, request, [key for key in QUALITY_KEYS if key in header.info])
        contigs = check_lines(path, header) if header.is_text and not indexed else []
        if header.is_text and header.version >= "4.4" and not indexed:
            with found.spool.writing():
                path = without_leading_phase(path, header, found.spool.folder)
        spans: dict[str, tuple[int, int] | None] = {}
        chrom, pos, seen = None, 0, 0
        try:
            with self._open(path, contigs, found) as file:
                for record in _seek(file, regions, spans) if indexed and regions else file:
                    if not record.CHROM:  # a blank line
                        continue
                    chrom, pos, seen = record.CHROM, record.start + 1, seen + 1
                    if pos < 0:
                        raise LimitError(
                            f"{self.name}: contig {chrom} has a position outside 0 to {LAST_BCF_POSITION:,}, "
                            "the limit for BCF. Use a VCF."
                        )
                    if chrom not in spans:
                        spans[chrom] = regions.span(chrom) if regions else (0, LAST_POSITION)
                    if (span := spans[chrom]) and span[0] <= pos <= span[1]:
                        found.add(record, chrom, pos * (chrom != "0" or not header.from_plink))
                        if request.watch and record.FORMAT:
                            request.watch(file, record, found.columns)
                if indexed:
                    seen = max(_indexed_records(file), seen)
        except (RetroargError, MemoryError):
            raise
        except Exception as error:  # cyvcf2 raises a bare Exception
            if indexed:
                raise _UnusableIndexError from error
            place = f"after {chrom}:{pos}" if chrom else "in its header or first record"
            if header.is_text:
                place = f"line {next(islice(records(self.paths[0], header), seen, None), (header.lines,))[0]}"
                raise InputError(
                    f"{self.name}, {place}: has a call that is not valid, or a field of the wrong type. Correct it."
                ) from error
            raise InputError(f"{self.name}: is cut short or corrupt {place}. Copy or export it again.") from error
        return found.part(list(spans), seen)

    @contextmanager
    def _open(self, path: Path, contigs: list[str], found: "_Records") -> Iterator[Any]:
        """htslib is silenced, since its faults reach the user as our errors."""
        import cyvcf2

        samples, people = self._header.samples, found.request.people
        wanted, places = np.unique(people, return_inverse=True)
        names = [samples[k] for k in wanted]
        # htslib saves time by skipping samples, but takes their names as one list with commas.
        subset = 2 * len(names) <= len(samples) and not any("," in name or name[0] in "^-" for name in names)
        found.columns = places if subset else slice(None) if np.array_equal(people, np.arange(len(samples))) else people
        cyvcf2.cyvcf2.set_htslib_log_level(0)
        try:
            with closing(cyvcf2.VCF(str(path.absolute()), samples=names if subset else None)) as file:
                if contigs and path.stat().st_size > _THREADED_FROM:
                    file.set_threads(2)  # which unpack the text ahead of its parsing
                for name in (name for name in contigs if name not in self._header.contigs):
                    file.add_to_header(f"##contig=<ID={name}>")  # or else cyvcf2 crashes on a bad record of it
                for name in (*found.masks, *DOSAGE_FIELDS) if self._header.is_text else ():
                    if name in self._header.fields:
                        file.remove_header(name, [2])  # of FORMAT, whose types are often misdeclared
                    file.add_to_header(f'##FORMAT=<ID={name},Number=.,Type=Float,Description="">')
                yield file
        finally:
            cyvcf2.cyvcf2.set_htslib_log_level(3)


def _query(file: Any, chrom: str, start: int = 1) -> tuple[Any, bool]:
    """The first record from a position on, or None; and whether the index knows the contig."""
    name = f"{{{chrom}}}" if ":" in chrom else chrom
    with warnings.catch_warnings(record=True, action="always") as unknown:
        return next(file(f"{name}:{min(start, LAST_BCF_POSITION)}-"), None), not unknown


def _seek(file: Any, regions: Regions, contigs: dict[str, Any]) -> Iterator[Any]:
    """A query that meets damage ends quietly. So it only finds each region's start, and plain reading goes on.

    `contigs` gains those that have records.
    """
    for chrom in file.seqnames:
        span = regions.span(chrom)
        first, known = _query(file, chrom, span[0] if span else 1)
        if first is None and span and known:
            raise _UnusableIndexError
        if first is not None:
            contigs[chrom] = span
        for record in chain([first], file) if first is not None and span else ():
            if record.CHROM and not record.FORMAT:
                raise _UnusableIndexError
            if span and record.CHROM and (chrom != record.CHROM or record.start >= span[1]):
                break
            yield record
    if not contigs:
        raise _UnusableIndexError


def _indexed_records(file: Any) -> int:
    """0 for an index without counts, such as htsjdk's."""
    try:
        return int(file.num_records)
    except ValueError:
        return 0


class _Records:
    """The marker table of one file, and its spool, which is written a block of records at a time."""

    def __init__(self, name: str, request: Request, quality_keys: list[str]) -> None:
        self.request, self.masks, self.spool = (
            request,
            request.options.masks,
            Spool(len(request.people), request.work_dir),
        )
        self.columns: Any = slice(None)
        self._name, self._quality_keys = name, quality_keys
        self._calls = np.empty((self.spool.window, len(request.people), 3), np.int16)  # two alleles and the phase
        self._dosage: np.ndarray | None = None
        self._rows: list[tuple[Any, ...]] = []
        self._frames: list[pl.DataFrame] = []
        self._used: dict[str, Any] = {}
        self._held = self._spooled = self._half_calls = self._masked_calls = self._phase_sets = 0

    def add(self, record: Any, chrom: str, pos: int) -> None:
        fields = record.FORMAT  # first, since cyvcf2 crashes on the alleles of a record that is a stub
        name, alleles = (record.ID, [record.REF, *record.ALT]) if fields else (None, [])
        filters = frozenset((record.FILTER or "").split(";"))
        source = next((field for field in DOSAGE_FIELDS if field in fields), None) if len(alleles) == 2 else None
        reason: str | None
        if fields[:1] != ["GT"] and ("GT" in fields or not source):
            reason = "GT is not the first field" if "GT" in fields else "no GT"
        elif not (filters <= PASSING or self.request.options.keep_filtered):
            reason = FAILED_FILTER
        else:
            reason = TOO_MANY_ALLELES if len(alleles) > MOST_ALLELES else self._decode(record, fields, source)
        quality = None if reason else self._quality(record, filters)
        self._rows.append((chrom, name, "\t".join(alleles), reason, pos, self._spooled + self._held, quality))
        self._held += reason is None
        if self._held == len(self._calls):
            self._write()

    def _decode(self, record: Any, fields: list[str], source: str | None) -> str | None:
        """Hold a record's calls, or give the reason why they cannot be used."""
        row = self._calls[self._held]
        if fields[0] != "GT":
            row[:] = MISSING, MISSING, 0
        elif (calls := record.genotype.array()[self.columns]).shape[1] == 3:
            row[:] = calls
        elif calls.shape[1] == 2:  # all haploid, so the second column is the phase
            row[:, 0], row[:, 1], row[:, 2] = calls[:, 0], ABSENT, 0
        elif (calls[:, 2:-1] >= 0).any():
            return "calls of more than two alleles"
        else:
            row[:] = calls[:, [0, 1, -1]]
        if len(fields) == 1 and not source:
            return None
        dosage = field_dosage(source, record.format(source)[self.columns], row[:, 1] == ABSENT) if source else None
        if source and dosage is not None:
            if self._dosage is None:
                self._dosage = np.full(self._calls.shape[:2], np.nan, np.float32)
            self._dosage[self._held], self._used["dosage"] = dosage, self._used.get("dosage", source)
        for field, least in self.masks.items():
            if field in fields:
                values = record.format(field)[self.columns, 0]
                low = (values >= 0) & (values < least)  # an absent value is negative or NaN
                self._masked_calls += int((low & (row[:, 0] >= 0)).sum())
                row[low, :2] = MISSING
                if self._dosage is not None:
                    self._dosage[self._held, low] = np.nan
        sets = (record.format(field) for field in PHASE_SETS.intersection(fields))
        if self.request.options.phased is None and len(fields) > 1 and row[:, 2].any() and any(map(has_values, sets)):
            row[:, 2], self._phase_sets = 0, self._phase_sets + 1
        return None

    def _quality(self, record: Any, filters: frozenset[str]) -> float | None:
        for key in self._quality_keys:
            if (value := record.INFO.get(key)) is not None and not isinstance(value, str | bool):
                self._used.setdefault("quality", key)
                typed = not filters.isdisjoint(TYPED) or any(record.INFO.get(flag) for flag in TYPED)
                return 1.0 if typed else max(each or 0.0 for each in value) if isinstance(value, tuple) else value
        return None

    def _write(self) -> None:
        block = self._calls[: self._held]
        narrow = (block.clip(max=MOST_ALLELES) if block.max() > MOST_ALLELES else block).astype(np.int8)
        calls, half = tidy_calls(unpair(pairs(narrow[..., :2])), narrow[..., 2].astype(bool))
        self.spool.append(calls if self._dosage is None else with_dosage(calls, self._dosage[: self._held]))
        self.request.progress(self._held)
        self._half_calls += int(np.count_nonzero(half))
        self._spooled, self._held, self._dosage = self._spooled + self._held, 0, None
        if len(self._rows) >= _FRAME_ROWS:
            self._frame()

    def _frame(self) -> None:
        self._frames.append(pl.DataFrame(list(zip(*self._rows, strict=True)), schema=_SCHEMA, orient="col"))
        self._rows = []

    def part(self, contigs: list[str], seen: int) -> Part:
        if self._held:
            self._write()
        self._frame()
        if self._phase_sets:
            self.request.warnings.append(
                f"{self._name}: {self._phase_sets:,} records are phased only within phase sets (PS, PSL or PID), and "
                "are read as unphased. Give --phased if each set spans its chromosome."
            )
        variants, columns = pl.concat(self._frames), np.arange(len(self.request.people))
        counts = seen - variants.height, self._half_calls, self._masked_calls
        return Part(self._name, variants, self.spool, columns, contigs, *counts, streamed=True, **self._used)
