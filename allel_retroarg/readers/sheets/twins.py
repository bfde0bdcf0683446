"""Twin data: tables typed as text, and sheets with a row for each pair or for each cell of a table."""

import math
import re
from collections.abc import Sequence
from typing import Any

from allel_retroarg.ascertainment.columns import Pair, RowError, pair_names
from allel_retroarg.errors import InputError, listing
from allel_retroarg.files import PathLike
from allel_retroarg.readers.sheets.columns import STATUS_WORDS, Column, decimal_commas
from allel_retroarg.readers.sheets.sheet import plain
from allel_retroarg.readers.sheets.table import read_table

ZYGOSITY_NAMES = ("zygosity", "zyg")
COUNT_NAMES = ("count", "counts", "freq", "frequency", "n", "pairs")
MAX_COVARIATE_CATEGORIES = 20

_MAX_CELLS = 2000
_NOT_TRAITS = ("id", "iid", "twinid", "sample", "name", "age", "sex")


def parse_counts(text: str, what: str) -> list[list[float]]:
    """A square table from text such as `329 83; 95 83`, `329,83,95,83` or `[[329, 83], [95, 83]]`."""
    advice = 'Write the rows of a square table, as in "329 83; 95 83", without totals or thousands separators.'
    lines = re.split(r"[;/|\]\n]", re.sub("[−–]", "-", text))
    try:
        rows = [[float(cell) for cell in cells] for line in lines if (cells := re.findall(r"[^\s,\[]+", line))]
    except ValueError as error:
        raise InputError(f"{what}: {text!r} holds something that is not a number. {advice}") from error
    if len(rows) == 1 and (size := math.isqrt(len(rows[0]))) > 1:
        rows = [rows[0][start : start + size] for start in range(0, len(rows[0]), size)]
    if len(rows) < 2 or any(len(row) != len(rows) for row in rows):
        raise InputError(f"{what}: {text!r} is not a square table. {advice}")
    return rows


class TwinSheet:
    """A sheet's columns by name, in any case. Each one that is asked for is converted and put in `data`."""

    def __init__(self, path: PathLike, zygosity: str | None = None, missing: Sequence[str] | None = None) -> None:
        table = read_table(path)
        self.name, self._missing = table.name, None if missing is None else tuple(missing)
        self._decimal_comma = decimal_commas(table.rows, table.delimiter)
        self._used: set[str] = set()
        wanted = ZYGOSITY_NAMES if zygosity is None else (plain(zygosity),)
        headed = (k for k, row in enumerate(table.rows) if len(row) > 2 and any(plain(c) in wanted for c in row))
        at = next(headed, None)
        if at is None:
            raise InputError(
                f"{self.name}: has no header with a column {zygosity or 'zygosity'!r} and one for each twin. "
                "Add such a line, or name the column of MZ and DZ with --zygosity."
            )
        header = table.rows[at]
        body = zip(table.lines[at + 1 :], table.rows[at + 1 :], strict=True)
        kept = [(line, row) for line, row in body if row != header and not row[0].startswith("#")]
        if not kept:
            raise InputError(f"{self.name}: has no rows below its header. Check the path, or save it again.")
        self._lines, self._rows = [line for line, _ in kept], [row for _, row in kept]
        self.header = [name.lstrip("# ") for name in header[header[0] == "#" and table.delimiter == " " :]]
        if table.delimiter == " " and all(len(row) == len(self.header) + 1 for row in self._rows):
            self.header.insert(0, "")  # R leaves its row names without a heading
        for line, row in kept:
            if len(row) > len(self.header) or (table.delimiter == " " and len(row) < len(self.header)):
                raise InputError(
                    f"{self.name}, line {line}: has {len(row)} cells, but the header has {len(self.header)}. "
                    "Give every column a heading, write NA for a missing value, and remove notes and totals."
                )
        self.zygosity = next(name for key in wanted for name in self.header if plain(name) == key)
        self.data: dict[str, Any] = {self.zygosity: self._column(self.zygosity).cells}

    def _spelling(self, name: str) -> str:
        alike = [other for other in self.header if other == name] or [
            other for other in self.header if plain(other) == plain(name)
        ]
        if len(alike) != 1:
            count = "more than one column" if alike else "no column"
            raise InputError(f"{self.name}: has {count} named {name!r}. Its columns are {listing(self.header, 30)}.")
        return alike[0]

    def _column(self, name: str) -> Column:
        place = self.header.index(self._spelling(name))
        cells = [row[place] if place < len(row) else "" for row in self._rows]
        return Column(self.name, name, cells, self._lines, decimal_comma=self._decimal_comma, missing=self._missing)

    def _pair(self, pair: Pair) -> tuple[str, str]:
        if isinstance(pair, str):
            both = pair_names([plain(name) for name in self.header], plain(pair))
            pair = (pair, pair) if both[0] == both[1] else both
        first, second = pair_names(self.header, pair)
        return self._spelling(first), self._spelling(second)

    def numbers(self, name: str | None) -> str | None:
        """Read a column of counts or weights, and return its name in `data`."""
        if name is None:
            return None
        name = self._spelling(name)
        self.data[name] = self._column(name).numbers()
        return name

    def frequency(self, name: str | None) -> str | None:
        """Read the column of counts, which need not be named if it has one of the usual names."""
        usual = [other for other in self.unused if plain(other) in COUNT_NAMES]
        if name is None and len(usual) > 1:
            raise InputError(f"{self.name}: the counts could be {listing(usual)}. Name one with --frequency.")
        if name is None and not usual and self._lists_cells():
            raise InputError(
                f"{self.name}: no two rows are alike, so they seem to be a table's cells. Name the column of counts "
                f"with --frequency: the others are {listing(self.unused)}."
            )
        return self.numbers(name or next(iter(usual), None))

    def _lists_cells(self) -> bool:
        """Whether the rows are most combinations of the values read so far, each once, with a column to spare."""
        if not self.unused or len(self._rows) > _MAX_CELLS:
            return False
        columns = [list(map(str, values)) for values in self.data.values()]
        combinations = math.prod(len(set(column)) for column in set(map(tuple, columns)))
        return combinations <= 2 * len(self._rows) == 2 * len(set(zip(*columns, strict=True)))

    def trait(self, pair: Pair | None) -> tuple[str, str]:
        """Read a trait of both twins: by default the only pair of columns that is not in use, an ID, age or sex."""
        names = self._pair(self._only_stem() if pair is None else pair)
        for name in names:
            column = self._column(name)
            worded = column.values and set(column.values) <= set(STATUS_WORDS)
            self.data[name] = column.lookup(dict(STATUS_WORDS)) if worded else column.measurements()
        return names

    def _only_stem(self) -> str:
        names = [plain(name) for name in self.unused]
        stems = {name[:-1] for name in names if name.endswith("1") and f"{name[:-1]}2" in names}
        stems = {stem for stem in stems if stem not in _NOT_TRAITS and stem.removesuffix("t") not in _NOT_TRAITS}
        if len(stems) != 1:
            raise InputError(
                f"{self.name}: it is not clear which two columns hold the trait. Name them with --trait FIRST,SECOND. "
                f"The columns are {listing(self.header, 30)}."
            )
        return stems.pop()

    def covariates(self, name: str) -> list[str]:
        """Read a covariate, and return its stems in `data`: one, or one for each category of text but the first."""
        columns = [self._column(source) for source in self._pair(name)]
        self._used.update(column.name for column in columns)
        categories = sorted({value for column in columns for value in column.values})
        if any(column.is_numeric for column in columns) or len(categories) < 2:
            parts = {name: [column.measurements() for column in columns]}
        elif len(categories) > MAX_COVARIATE_CATEGORIES:
            raise InputError(
                f"{self.name}: {name} has {len(categories)} categories, too many to adjust for. Merge some."
            )
        else:
            parts = {
                f"{name}_{category}": [
                    column.lookup({c: float(c == category) for c in categories}) for column in columns
                ]
                for category in categories[1:]
            }
        for stem, values in parts.items():
            self.data |= {f"{stem}.{twin}": part for twin, part in enumerate(values, 1)}
        return list(parts)

    @property
    def unused(self) -> list[str]:
        return [name for name in self.header if name and name not in self.data and name not in self._used]

    def locate(self, error: InputError) -> InputError:
        """The error of a fit to `data`, with this file's name and the line of its row."""
        if isinstance(error, RowError):
            return InputError(f"{self.name}, line {self._lines[error.row]}: {error.cause}")
        return type(error)(f"{self.name}: {error}")
