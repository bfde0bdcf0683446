"""The lines of a text VCF.

cyvcf2's own iterator crashes on a bad record of an undeclared contig, ends quietly at damage under an index, and
ignores surplus columns. So the lines are cut here. Ordinary calls are decoded a block at a time, which is also several
times faster, and cyvcf2 parses the records that have others.
"""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from allel_retroarg.errors import InputError
from allel_retroarg.model.contigs import LAST_POSITION
from allel_retroarg.model.genotypes import ABSENT, MISSING, MOST_ALLELES, pairs
from allel_retroarg.readers.genotypes.bgzf import Index, open_bytes
from allel_retroarg.readers.genotypes.vcf_header import FIXED_COLUMNS, Header
from allel_retroarg.readers.genotypes.vcf_records import Collector, htslib
from allel_retroarg.readers.text import reading

_TAB, _COLON, _SLASH, _BAR, _ZERO, _DOT = b"\t:/|0."
_PARSER_HEADER = (
    "##fileformat=VCFv4.2\n##contig=<ID=1>\n"
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    '##FORMAT=<ID=GQ,Number=1,Type=Float,Description="">\n'
    '##FORMAT=<ID=DP,Number=1,Type=Float,Description="">\n'
)


def decode_heads(heads: np.ndarray, bare: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Alleles, phase, and which rows were understood, from the first four bytes of each call (records, people).

    Understood are `a/b`, `a|b` and `a`, in single digits or dots. In `bare` rows the calls were taken to stand four
    bytes apart, which holds only if all are of the first two forms and end in a tab.
    """
    halves = heads.view("<u2")
    digits, marks = halves.astype(np.uint8), (halves >> 8).astype(np.uint8).view("<u2")
    between, after = marks.astype(np.uint8), (marks >> 8).astype(np.uint8)
    phased = between == _BAR
    diploid = (phased | (between == _SLASH)) & ((after == _TAB) | ((after == _COLON) & ~bare[:, None]))
    understood = diploid.all(axis=1)
    dots = digits == _DOT
    codes = (digits - np.uint8(_ZERO) + dots.view(np.uint8)).reshape(*heads.shape, 2)  # a dot becomes MISSING
    valid = ((digits - np.uint8(_ZERO) < 10) | dots).reshape(codes.shape)
    alleles = codes.view(np.int8)
    if not understood.all():
        haploid = ((between == _TAB) | (between == _COLON)) & ~bare[:, None]
        alleles[..., 1][haploid], valid[..., 1][haploid] = ABSENT, True
        understood = (diploid | haploid).all(axis=1)
    return alleles, phased, understood & valid.reshape(len(heads), -1).all(axis=1)


def field_values(text: np.ndarray, after: np.ndarray, is_tab: np.ndarray, place: int) -> np.ndarray | None:
    """Each call's number in field `place`, or NaN if it has none; None unless all are whole and under 1,000."""
    marks = np.flatnonzero(is_tab | (text == _COLON))
    calls = np.flatnonzero(is_tab[marks])
    before = np.minimum(calls[:-1] + place, calls[1:] - 1)
    length = np.where(before == calls[:-1] + place, marks[before + 1] - marks[before] - 1, 0)
    digits = after[marks[before]].view(np.uint8).reshape(-1, 4)
    length[(length == 1) & (digits[:, 0] == _DOT)] = 0
    values, plain = np.zeros(len(length)), length.max() < 4
    for k in range(3):
        digit, used = digits[:, k] - np.uint8(_ZERO), length > k
        values, plain = np.where(used, 10 * values + digit, values), plain and not (used & (digit > 9)).any()
    return np.where(length > 0, values, np.nan) if plain else None


class TextParser:
    def __init__(self, path: Path, header: Header, found: Collector) -> None:
        self._path, self._header, self._found, self._width = path, header, found, len(header.samples)
        people = found.request.people
        self._columns = None if np.array_equal(people, np.arange(self._width)) else people
        self._heads = np.zeros((found.spool.window, len(people)), "<u4")
        self._bare = np.zeros(len(self._heads), bool)
        self._low = np.zeros(self._heads.shape if found.masks else 0, bool)
        self._lines: list[tuple[int, list[bytes]]] = []  # of the held records
        self._index: Index | None = None
        self._parser: Any = None

    def run(self, index: Index | None) -> None:
        """Give the collector the file's records; with an `index`, only those near the regions."""
        self._index, found = index, self._found
        formats: dict[bytes, list[str]] = {}
        with reading(self._path if index is None else f"{self._path} (or its index {index.path.name})"):
            for number, chrom, pos, cells in self._records():
                if not found.wants(chrom, pos):
                    continue
                name, ref, alt = b"\t".join(cells[2:5]).decode(errors="replace").split("\t")
                if cells[8] not in formats:
                    formats[cells[8]] = cells[8].decode(errors="replace").split(":")
                alleles = [ref] if alt == "." else [ref, *alt.split(",")]
                passed = cells[6] in (b"PASS", b".")
                if found.add(chrom, pos, None if name == "." else name, alleles, passed, formats[cells[8]]):
                    self._hold(number, cells, formats[cells[8]])
        if self._lines:
            self._write()

    def _records(self) -> Iterator[tuple[int, str, int, list[bytes]]]:
        regions = self._found.request.regions
        if self._index is None or regions is None:
            with open_bytes(self._path) as file:
                yield from self._split(enumerate(islice(file, self._header.lines, None), self._header.lines + 1))
            return
        for chrom in self._index.counts:
            if span := regions.span(chrom):
                with open_bytes(self._path, self._index.offset(chrom, span[0])) as file:
                    for count, record in enumerate(self._split((0, line) for line in file)):
                        if record[1] != chrom and not count:
                            raise self._fault(0, record[3], f"is not on contig {chrom}")
                        if record[1] != chrom or record[2] > span[1]:
                            break
                        yield record

    def _split(self, lines: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, str, int, list[bytes]]]:
        for number, line in lines:
            cells = line.split(b"\t", 9)
            if not line.endswith(b"\n"):
                raise InputError(
                    f"{self._path}: seems cut short: its last line has no line end. "
                    "Copy it again or, if it is whole, add one."
                )
            if len(cells) < 10 or not cells[0]:
                if line.isspace():
                    continue
                raise self._fault(number, cells, "has no contig")
            if not cells[1].isdigit() or len(cells[1]) > 16 or (pos := int(cells[1])) >= LAST_POSITION:
                raise self._fault(number, cells, f"has the POS {cells[1][:20].decode(errors='replace')!r}")
            yield number, cells[0].decode(errors="replace"), pos, cells

    def _hold(self, number: int, cells: list[bytes], fields: list[str]) -> None:
        at, calls = len(self._lines), cells[9].rstrip() + b"\t"
        self._lines.append((number, cells))
        self._bare[at] = bare = len(calls) == 4 * self._width
        if bare:
            heads = np.frombuffer(calls, "<u4")
            self._heads[at] = heads if self._columns is None else heads.take(self._columns)
            if self._columns is not None and ((heads & 0xFF002000) != 0x09002000).any():  # a tab between, or none after
                self._heads[at] = 0  # the calls of people who are left out shift these
        else:
            text = np.frombuffer(b"\t%b\0\0\0" % calls, np.uint8)
            is_tab = text == _TAB
            tabs = np.flatnonzero(is_tab)[:-1]
            if len(tabs) != self._width:
                raise self._fault(number, cells, "")
            after = np.ndarray(len(text) - 4, "<u4", text, offset=1, strides=(1,))  # the four bytes after each place
            self._heads[at] = after[tabs if self._columns is None else tabs[self._columns]]
            for field, least in self._found.masks.items():
                if field in fields:
                    values = field_values(text, after, is_tab, fields.index(field))
                    if values is None:
                        self._heads[at] = 0
                    else:
                        self._low[at] |= (values if self._columns is None else values[self._columns]) < least
        if len(self._lines) == len(self._heads):
            self._write()

    def _write(self) -> None:
        count = len(self._lines)
        alleles, phased, understood = decode_heads(self._heads[:count], self._bare[:count])
        if self._found.masks:
            low = self._low[:count] & understood[:, None] & (alleles[..., 0] >= 0)
            self._found.masked_calls += int(low.sum())
            pairs(alleles)[low], self._low[:] = MISSING, False
        row = np.empty((alleles.shape[1], 3), np.int16)
        for at in np.flatnonzero(~understood).tolist():
            self._parse(at, row)
            narrow = np.minimum(row, MOST_ALLELES).astype(np.int8)
            alleles[at, :, 0], alleles[at, :, 1], phased[at] = narrow.T
        self._found.write(alleles, phased)
        self._lines.clear()

    def _parse(self, at: int, row: np.ndarray) -> None:
        """Decode one held record's calls with htslib."""
        number, cells = self._lines[at]
        calls = cells[9].rstrip()
        if np.count_nonzero(np.frombuffer(calls, np.uint8) == _TAB) != self._width - 1 or b"\0" in calls + cells[8]:
            raise self._fault(number, cells, "is not text")
        with htslib() as cyvcf2:
            if self._parser is None:
                columns = "\t".join([*FIXED_COLUMNS, *map(str, range(self._width))])
                self._parser = cyvcf2.Writer.from_string(os.devnull, f"{_PARSER_HEADER}{columns}\n", mode="w")
            try:
                line = b"1\t1\t.\tA\tC\t.\t.\t.\t%b\t%b" % (cells[8], calls)
                if b"\t|" in line or b"\t/" in line:  # VCF 4.4 may mark the first allele's phase too
                    line = line.replace(b"\t|", b"\t").replace(b"\t/", b"\t")
                record = self._parser.variant_from_string(line.decode(errors="replace"))
                self._found.decode(at, record, self._columns, row, "Float")
            except Exception as error:  # cyvcf2 raises a bare Exception
                raise self._fault(number, cells, "has a call that is not valid") from error

    def _fault(self, number: int, cells: list[bytes], otherwise: str) -> InputError:
        """The error for a line, which names a wrong number of columns before any other cause."""
        line = b"\t".join(cells).rstrip()
        found, wanted = line.count(b"\t") + 1, self._width + 9
        cause = (
            otherwise if found == wanted else f"has {found:,} columns divided by tabs, where the header has {wanted:,}"
        )
        if self._index is None:
            return InputError(f"{self._path}, line {number}: {cause}. Correct the line, or export the file again.")
        return InputError(
            f"{self._path}, at {b':'.join(cells[:2])[:60].decode(errors='replace').strip()}: the line {cause}. "
            f"Export the file again or, if {self._index.path} is not its index, run bcftools index -f."
        )
