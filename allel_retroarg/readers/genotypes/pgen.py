"""PLINK 2's .pgen, with its phase and its multi-allelic markers, through pgenlib."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, require
from allel_retroarg.model.genotypes import MOST_ALLELES, Calls, pairs, tidy_calls, unpair
from allel_retroarg.qc.tally import BlockTally, tally_copies
from allel_retroarg.readers.genotypes.bed import plink_variants, read_bim
from allel_retroarg.readers.genotypes.store import (
    FAILED_FILTER,
    TOO_MANY_ALLELES,
    GenotypeFile,
    Handle,
    Part,
    Request,
    Store,
    block_rows,
    copies_to_calls,
)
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
        raise InputError(f"{path}: lists no people under the heading IID. Copy or export it again.")
    place = header.index("IID")
    for line, row in zip(table.lines, table.rows, strict=True):
        if len(row) < len(header):
            raise InputError(f"{path}, line {line}: has fewer columns than the header. Copy or export it again.")
    return table, People(
        table.name, [row[0] if place else "" for row in table.rows], [row[place] for row in table.rows]
    )


def _pvar_text(path: Path) -> str:
    if path.suffix != ".zst":
        return read_text(path)
    try:
        with reading(path):  # Polars unpacks Zstandard, for which Python has nothing before 3.14
            lines = pl.read_csv(path.read_bytes(), has_header=False, separator="\x01", quote_char=None)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path}: is cut short or corrupt. Copy or export it again.") from error
    return lines.to_series().str.join("\n").item()


def _read_pvar(path: Path, text: str, keep_filtered: bool) -> pl.DataFrame:
    header = re.search(r"^#(CHROM\s.*)\n", text, re.MULTILINE)
    if header is None:
        return read_bim(path)
    place = {name: str(k) for k, name in enumerate(header[1].split())}
    if not {"POS", "ID", "REF", "ALT"} <= set(place):
        raise InputError(f"{path}: its header lacks one of POS, ID, REF and ALT. Export it again.")
    frame = split_blanks(text[header.end() :], len(place), text.count("\n", 0, header.end()) + 1)
    require_width(frame, len(place), path, ", ".join(place))
    variants = plink_variants(frame, path, place["POS"], place.get("CM"), place["ID"])
    variants = variants.with_columns(
        alleles=frame[place["REF"]] + "\t" + frame[place["ALT"]].str.replace_all(",", "\t")
    )
    failed = ~frame[place["FILTER"]].is_in(["PASS", "."]) if "FILTER" in place and not keep_filtered else False
    too_many = pl.col("alleles").str.count_matches("\t") >= MOST_ALLELES
    reason = pl.when(failed).then(pl.lit(FAILED_FILTER)).when(too_many).then(pl.lit(TOO_MANY_ALLELES))
    return variants.with_columns(reason=reason)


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
        lengths = re.findall(r"##contig=<ID=([^,>]+)[^>\n]*,length=([0-9]{1,15})\b", self._text)
        self.contig_lengths = {name: int(length) for name, length in lengths}

    def load(self, request: Request) -> Part:
        variants = _read_pvar(self.paths[1], self._text, request.options.keep_filtered)
        counts = variants["alleles"].str.count_matches("\t").to_numpy() + 1
        store = PgenStore(self.paths[0].absolute(), len(self.people.ids), counts)
        return Part(self.name, variants, store, request.people)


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
        with self._reader() as reader:
            self._has_phase = bool(reader.hardcall_phase_present())
            reader.read(len(allele_counts) - 1, np.empty(people, np.int8))  # a cut shows here, whatever the region

    def read(self, rows: np.ndarray, columns: np.ndarray) -> Calls:
        if self._is_plain(rows):
            return copies_to_calls(self._copies(rows, columns))
        alleles, phased = np.empty((len(rows), 2 * self._people), np.int32), np.empty((len(rows), self._people), bool)
        with self._reader() as reader:
            reader.read_alleles_and_phasepresent_list(rows.astype(np.uint32), alleles, phased)
        cells = pairs(alleles.astype(np.int8).reshape(len(rows), -1, 2))
        return tidy_calls(unpair(self._choose(cells, columns)), self._choose(phased, columns))[0]

    def tally(self, rows: np.ndarray, columns: np.ndarray) -> BlockTally:
        return tally_copies(self._copies(rows, columns)) if self._is_plain(rows) else super().tally(rows, columns)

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
