"""PLINK 2's .pgen, with its phase, its dosages and its multi-allelic markers, through pgenlib."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, require
from allel_retroarg.model.genotypes import MOST_ALLELES, Calls, pairs, tidy_calls, unpair
from allel_retroarg.qc.tally import BlockTally, tally_copies
from allel_retroarg.readers.genotypes.bed import plink_variants, read_bim
from allel_retroarg.readers.genotypes.dosage import QUALITY_KEYS, TYPED, with_dosage
from allel_retroarg.readers.genotypes.store import (
    FAILED_FILTER,
    PASSING,
    TOO_MANY_ALLELES,
    GenotypeFile,
    Handle,
    Part,
    Request,
    Store,
    block_rows,
    copies_to_calls,
)
from allel_retroarg.readers.genotypes.vcf_checks import declared_contigs
from allel_retroarg.readers.sheets.sheet import People
from allel_retroarg.readers.sheets.table import Table, fam_table, split_table
from allel_retroarg.readers.text import read_text, reading, require_width, split_blanks


def _beside(path: Path, *suffixes: str) -> Path:
    options = [path.with_suffix(suffix) for suffix in suffixes]
    return next((option for option in options if option.exists()), options[0])


def _read_psam(path: Path) -> tuple[Table, People]:
    table = split_table(str(path), read_text(path), " ")
    at = next((k for k, row in enumerate(table.rows) if row[0] in ("#FID", "#IID")), None)
    if at is None:
        table = fam_table(table.name, zip(table.lines, table.rows, strict=True))
    else:
        header = [table.rows[at][0][1:], *table.rows[at][1:]]
        table = Table(table.name, table.rows[at + 1 :], table.lines[at + 1 :], " ", header)
    header = table.header or []
    if "IID" not in header[:2] or not table.rows:
        raise InputError(f"{path}: lists no samples under the heading IID. Copy or export it again.")
    place = header.index("IID")
    for line, row in zip(table.lines, table.rows, strict=True):
        if len(row) < len(header):
            raise InputError(f"{path}, line {line}: has fewer columns than the header. Copy or export it again.")
    if "SID" in header:  # which tells apart the samples of one individual
        at, counts = header.index("SID"), Counter(tuple(row[: place + 1]) for row in table.rows)
        for row in table.rows:
            row[place] += f"_{row[at]}" * (counts[tuple(row[: place + 1])] > 1 and row[at] != "0")
        for row in (header, *table.rows):
            del row[at]
    families = [row[0] if place else "" for row in table.rows]
    return table, People(table.name, families, [row[place] for row in table.rows])


def _pvar_text(path: Path) -> str:
    if path.suffix != ".zst":
        return read_text(path)
    zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    try:
        with reading(path), zstd.open(path, "rt", encoding="utf-8", errors="replace") as file:
            return str(file.read())
    except zstd.ZstdError as error:
        raise InputError(f"{path}: is cut short or corrupt. Copy or export it again.") from error


def _read_pvar(path: Path, text: str, keep_filtered: bool) -> tuple[pl.DataFrame, str | None]:
    """The marker table, and the key of INFO that gave its quality."""
    header = re.search(r"^#(CHROM\s.*)\n", text, re.MULTILINE)
    if header is None:
        return read_bim(path), None
    place = {name: str(k) for k, name in enumerate(header[1].split())}
    if not {"POS", "ID", "REF", "ALT"} <= set(place):
        raise InputError(f"{path}: its header lacks one of POS, ID, REF and ALT. Export it again.")
    frame = split_blanks(text[header.end() :], len(place), text.count("\n", 0, header.end()) + 1)
    require_width(frame, len(place), path, ", ".join(place))
    variants = plink_variants(frame, path, place["POS"], place.get("CM"), place["ID"])
    variants = variants.with_columns(
        alleles=frame[place["REF"]] + "\t" + frame[place["ALT"]].str.replace_all(",", "\t")
    )
    filters, info = (
        frame[place[name]] if name in place else pl.Series([""] * frame.height) for name in ("FILTER", "INFO")
    )
    failed = ~filters.str.split(";").list.eval(pl.element().is_in(list(PASSING))).list.all() & (not keep_filtered)
    key = next((key for key in QUALITY_KEYS if info.str.contains(f"(^|;){key}=").any()), None)
    if key:
        quality = info.str.extract(f"(?:^|;){key}=([^;]*)").str.split(",").cast(pl.List(pl.Float32), strict=False)
        typed = (filters + ";" + info).str.contains(f"(^|;)({'|'.join(TYPED)})(;|$)")
        variants = variants.with_columns(quality=pl.when(typed).then(1.0).otherwise(quality.list.max()))
    too_many = pl.col("alleles").str.count_matches("\t") >= MOST_ALLELES
    reason = pl.when(failed).then(pl.lit(FAILED_FILTER)).when(too_many).then(pl.lit(TOO_MANY_ALLELES))
    return variants.with_columns(reason=reason), key


class PgenFile(GenotypeFile):
    format = "PLINK .pgen"

    def __init__(self, path: Path) -> None:
        require("pgenlib", "pgenlib", f"{path}: reading a .pgen")
        self.name = str(path)
        self.paths = [path, _beside(path, ".pvar", ".pvar.zst", ".pvar.gz", ".bim"), _beside(path, ".psam", ".fam")]
        with reading(path):
            path.stat()
        self.table, self.people = _read_psam(self.paths[2])
        self._text = _pvar_text(self.paths[1])
        self.contig_lengths, self.autosomes = declared_contigs(self._text.partition("#CHROM")[0])

    def load(self, request: Request) -> Part:
        variants, quality = _read_pvar(self.paths[1], self._text, request.options.keep_filtered)
        counts = variants["alleles"].str.count_matches("\t").to_numpy() + 1
        store = PgenStore(self.paths[0].absolute(), len(self.people.ids), counts)
        return Part(self.name, variants, store, request.people, dosage="the .pgen", quality=quality)


def _open(path: Path, people: int, markers: int, many: np.ndarray, counts: np.ndarray) -> Any:
    import pgenlib

    offsets = None
    if len(many):  # without them, calls with a second ALT are read wrongly or not at all
        alleles = np.full(markers + 1, 2, np.uintp)
        alleles[0], alleles[many + 1] = 0, counts
        offsets = np.cumsum(alleles, dtype=np.uintp)
    return pgenlib.PgenReader(os.fsencode(path), raw_sample_ct=people, variant_ct=markers, allele_idx_offsets=offsets)


class PgenStore(Store):
    def __init__(self, path: Path, people: int, allele_counts: np.ndarray) -> None:
        self.window, self._path, self._people = block_rows(people), path, people
        self._many = np.flatnonzero(allele_counts > 2)
        self._file = Handle(_open, path, people, len(allele_counts), self._many, allele_counts[self._many])
        with path.open("rb") as file:
            start = file.read(12).ljust(12)
        # By the specification, dosages need one of two fixed-width modes, or record types of 8 bits.
        self._may_have_dosage = start[2] in (3, 4) or (start[2] >= 0x10 and 4 <= start[11] & 15 < 8) or start[2] >= 0x20
        with self._reader() as reader:
            self._has_phase = bool(reader.hardcall_phase_present())
            reader.read(len(allele_counts) - 1, np.empty(people, np.int8))  # a cut shows here, whatever the region

    def read(self, rows: np.ndarray, columns: np.ndarray) -> Calls:
        calls = self._calls(rows, columns)
        if not (self._may_have_dosage and (two := ~np.isin(rows, self._many)).any()):
            return calls
        dosage, found = (np.full((count, self._people), np.nan, np.float32) for count in (len(rows), two.sum()))
        with self._reader() as reader:
            reader.read_dosages_list(rows[two].astype(np.uint32), found)
        dosage[two] = np.where(found < 0, np.nan, found)
        return with_dosage(calls, self._choose(dosage, columns))

    def _calls(self, rows: np.ndarray, columns: np.ndarray) -> Calls:
        if self._is_plain(rows):
            return copies_to_calls(self._copies(rows, columns))
        alleles, phased = np.empty((len(rows), 2 * self._people), np.int32), np.empty((len(rows), self._people), bool)
        with self._reader() as reader:
            reader.read_alleles_and_phasepresent_list(rows.astype(np.uint32), alleles, phased)
        cells = pairs(alleles.astype(np.int8).reshape(len(rows), -1, 2))
        return tidy_calls(unpair(self._choose(cells, columns)), self._choose(phased, columns))[0]

    def tally(self, rows: np.ndarray, columns: np.ndarray) -> BlockTally:
        plain = self._is_plain(rows) and not self._may_have_dosage
        return tally_copies(self._copies(rows, columns)) if plain else super().tally(rows, columns)

    def _is_plain(self, rows: np.ndarray) -> bool:
        first, last = np.searchsorted(self._many, [rows[0], rows[-1] + 1])
        return not self._has_phase and first == last

    def _copies(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        copies = np.empty((len(rows), self._people), np.int8)
        with self._reader() as reader:
            reader.read_list(rows.astype(np.uint32), copies)
        return self._choose(copies, columns)

    def _choose(self, block: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return block if np.array_equal(columns, np.arange(self._people)) else block.take(columns, axis=1)

    @contextmanager
    def _reader(self) -> Iterator[Any]:
        try:
            yield self._file()
        except RuntimeError as error:
            cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
            raise InputError(
                f"{self._path}: is cut short, is corrupt, or does not go with its .pvar and .psam "
                f"({' '.join(cause.split())}). Copy all three again."
            ) from error
