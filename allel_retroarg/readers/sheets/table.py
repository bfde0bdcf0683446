"""Sheets as rows of text, from delimited files, Excel and data frames."""

import csv
import io
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from allel_retroarg.errors import InputError, require
from allel_retroarg.readers.text import read_text, reading

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
FAM_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX"]
_SNIFFED_LINES = 30
_TASSEL = ("<trait>", "<phenotype>", "<covariate>")


@dataclass(frozen=True)
class Table:
    """The rows that are not empty, without their empty last cells, and the line of each.

    `header` is given where the source fixes it; otherwise a header, if there is one, is among the rows.
    `delimiter` is " " for runs of blanks, where a cell cannot be empty, and "" for a source that is not text.
    """

    name: str
    rows: list[list[str]]
    lines: list[int]
    delimiter: str = ""
    header: list[str] | None = None


def read_table(source: Any, label: str = "the sheet") -> Table:
    """Read a path, a Polars or pandas frame, or a dictionary of columns, which `label` then names in messages."""
    if not isinstance(source, str | os.PathLike):
        return _from_frame(source, label)
    path = Path(source)
    if path.suffix.lower() in EXCEL_SUFFIXES:
        return _from_excel(path)
    if path.name.lower().removesuffix(".gz").endswith((".fam", ".tfam")):
        return read_fam(path)
    text = read_text(path)
    if text[:4].lower() == "sep=" and text[5:6] == "\n":  # Excel's own hint
        return split_table(str(path), text[5:], text[4])
    table = split_table(str(path), text, " " if text.lstrip().startswith("#eigvals:") else _delimiter(text))
    first = table.rows[0][0].lower() if table.rows else ""
    return _from_smartpca(table) if first == "#eigvals:" else _from_tassel(table) if first in _TASSEL else table


def _from_smartpca(table: Table) -> Table:
    """Each row is an ID or FID:IID, the components, and a label that is often the status, so no covariate."""
    count = len(table.rows[0]) - 1
    rows = [[*(["0", *row[0].split(":", 1)][-2:]), *row[1 : count + 1]] for row in table.rows[1:]]
    return Table(table.name, rows, table.lines[1:], " ", ["FID", "IID", *(f"PC{k + 1}" for k in range(count))])


def _from_tassel(table: Table) -> Table:
    """TASSEL's formats define -999 as missing. A <Phenotype> file has a line of types above its header."""
    tags = [row[0].lower() for row in table.rows[:3]]
    at = tags.index("<trait>") if "<trait>" in tags else 2 if tags[0] == "<phenotype>" else 0
    rows = [[row[0], *("NA" if re.fullmatch(r"-999(\.0*)?", cell) else cell for cell in row[1:])] for row in table.rows]
    return Table(table.name, rows[at + 1 :], table.lines[at + 1 :], table.delimiter, rows[min(at, len(rows) - 1)])


def read_fam(path: Path) -> Table:
    """A PLINK .fam: five fixed columns, then any number of traits."""
    return fam_table(str(path), enumerate((line.split() for line in read_text(path).split("\n")), 1))


def fam_table(name: str, rows: Iterable[tuple[int, list[str]]]) -> Table:
    """The table of numbered rows in the layout of a .fam."""
    table = _tidy(name, rows, " ")
    if not table.rows:
        raise InputError(f"{name}: lists no samples. Copy or export it again.")
    width = max(map(len, table.rows))
    for line, row in zip(table.lines, table.rows, strict=True):
        if len(row) < max(min(width, 6), 5):
            raise InputError(
                f"{name}, line {line}: has {len(row)} columns, not family, sample, father, mother, sex and trait. "
                "If the file was cut short, copy or export it again."
            )
        if row[4] == "0":  # PLINK's unknown sex, which must not be a number when sex is a covariate
            row[4] = "NA"
    return Table(name, table.rows, table.lines, "", FAM_COLUMNS + [f"PHENO{k + 1}" for k in range(width - 5)])


def split_table(name: str, text: str, delimiter: str) -> Table:
    """Split text at a delimiter, or at runs of blanks if that is " "."""
    if delimiter == " ":
        return _tidy(name, enumerate(map(_words, text.split("\n")), 1), " ")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        table = _tidy(name, ((reader.line_num, row) for row in reader), delimiter)
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num}: {error}. Look for a quote that is not closed.") from error
    for line, row in zip(table.lines, table.rows, strict=True) if '"' in text else ():
        # A stray quote makes one cell of the rows after it; a real note of several lines does not look like rows.
        swallowed = [part for cell in row for part in cell.split("\n")[1:] if part.count(delimiter) >= len(row) - 1]
        if any(delimiter in part for part in swallowed):
            raise InputError(f'{name}: a quote (") before line {line} is not closed, and hides rows. Remove it.')
    return table


def _delimiter(text: str) -> str:
    """Judged from the last lines, which titles and comments do not reach."""
    lines = [line for line in text.rstrip().rsplit("\n", _SNIFFED_LINES)[-_SNIFFED_LINES:] if line.strip()]
    if 2 * sum("\t" in line for line in lines) > len(lines):
        # Tabs that only align, or that are mixed with spaces as PLINK allows, leave the cells uneven but not the words.
        head = next(line for line in text.split("\n", _SNIFFED_LINES) if line.strip())
        lines = [head, *lines] if len(head.split()) == len(lines[-1].split()) else lines
        even_cells = len({line.rstrip().count("\t") for line in lines}) == 1
        even_words = len({len(line.split()) for line in lines}) == 1
        return " " if even_words and (not even_cells or "FID IID" in head.upper()) else "\t"
    candidates = [mark for mark in ";,|" if 2 * sum(mark in line for line in lines) > len(lines)]
    if not candidates:
        return " "
    import clevercsv

    dialect = clevercsv.Sniffer().sniff("\n".join(line[:2000] for line in lines), [*candidates, " "])
    return dialect.delimiter if dialect and dialect.delimiter else candidates[0]


def _words(line: str) -> list[str]:
    if '"' not in line or line.count('"') % 2:
        return line.split()
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters, words.quotes, words.escape = True, "", '"', ""
    return list(words)


def _tidy(name: str, rows: Iterable[tuple[int, Iterable[str]]], delimiter: str) -> Table:
    kept, lines = [], []
    for line, cells in rows:
        row = [cell.strip().strip("\u200b") for cell in cells]
        while row and not row[-1]:
            row.pop()
        if row:
            kept.append(row)
            lines.append(line)
    return Table(name, kept, lines, delimiter)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else str(int(value)) if value.is_integer() else repr(float(value))
    return "" if value is None else str(value)


def _from_frame(frame: Any, label: str) -> Table:
    if hasattr(frame, "collect"):
        frame = frame.collect()
    if hasattr(frame, "reset_index"):  # pandas often keeps the IDs in the index
        unnamed_count = type(frame.index).__name__ == "RangeIndex" and frame.index.name is None
        frame = frame.to_frame() if frame.ndim == 1 else frame
        frame = frame.reset_index(drop=unnamed_count or frame.index.name in frame.columns).astype(object)
        header, rows = list(frame.columns), frame.where(frame.notna(), None).itertuples(index=False)
    elif hasattr(frame, "iter_rows"):
        header, rows = frame.columns, frame.iter_rows()
    elif (
        isinstance(frame, Mapping) and len({len(v) if hasattr(v, "__len__") else 0 for v in frame.values()} - {0}) == 1
    ):
        header, rows = list(frame), zip(*frame.values(), strict=True)
    else:
        raise InputError(
            f"{label} must be a path, a Polars or pandas frame, or a dictionary of columns of one length, "
            f"with a column of sample IDs; it is a {type(frame).__name__}."
        )
    table = _tidy(label, enumerate((map(_cell, row) for row in rows), 1), "")
    return Table(label, table.rows, table.lines, "", [str(name) for name in header])


def _from_excel(path: Path) -> Table:
    fastexcel = require("fastexcel", "excel", f"{path}: reading Excel")
    with reading(path):
        data = path.read_bytes()
    try:
        book = fastexcel.read_excel(data)
        # As text, numbers are rounded to nine decimals; as numbers, the ID 007 is 7. So both are read.
        texts, values = (
            book.load_sheet(0, header_row=None, skip_rows=0, dtypes=kind).to_polars().rows()
            for kind in ("string", "float")
        )
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path}: is not a whole Excel workbook ({cause}). Save it again, or as CSV.") from error
    rows = (map(_excel_cell, *row) for row in zip(texts, values, strict=True))
    return _tidy(str(path), enumerate(rows, 1), "")


def _excel_cell(text: str | None, value: float | None) -> str:
    try:
        rounded = value is not None and text is not None and float(text) != value
    except ValueError:
        rounded = False
    return _cell(value if rounded else text)
