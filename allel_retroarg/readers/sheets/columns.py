"""A sheet's cells as numbers or labels."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Literal

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError
from allel_retroarg.readers.sheets.codes import PLINK_MISSING, DoubtfulCodeError, without_codes

MISSING_WORDS = frozenset(
    [
        *["", ".", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "<na>", "nan", "null", "missing", "unknown", "\\n"],
        *["#n/a", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?"],  # from SPSS and Excel
        *(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz_"),  # from Stata and SAS
    ]
)
STATUS_WORDS = {
    **dict.fromkeys(["case", "cases", "affected", "yes", "y", "true", "t"], 1),
    **dict.fromkeys(["control", "controls", "ctrl", "unaffected", "no", "n", "false", "f"], 0),
}
_NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_WORDS


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def canonical(cell: str) -> str:
    """One spelling of a value: `1.0` is `1`, and `Case` is `case`."""
    return f"{_float(cell) + 0.0:.17g}" if is_number(cell) else unicodedata.normalize("NFKC", cell).lower().rstrip(".")


def decimal_commas(rows: list[list[str]], delimiter: str) -> Literal["no", "likely", "seen"]:
    """Whether a sheet marks decimals by commas. Semicolons between its cells make that likely."""
    commas = (cell for row in rows[:200] for cell in row if "," in cell and is_number(cell))
    return "seen" if not all(map(_THOUSANDS.fullmatch, commas)) else "likely" if delimiter == ";" else "no"


def _float(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-"))


@dataclass(frozen=True)
class Column:
    """A cell and a line for each genotyped person. `spare` holds the cells of rows that matched no one.

    `missing` lists the user's codes for a missing value, which replace PLINK's -9 and NONE.
    """

    source: str
    name: str
    cells: list[str]
    lines: list[int]
    spare: frozenset[str] = frozenset()
    decimal_comma: Literal["no", "likely", "seen"] = "no"  # in the whole sheet
    missing: tuple[str, ...] | None = None

    @cached_property
    def _frame(self) -> pl.DataFrame:
        """Each `cell`, its `number` or null, and whether it is `present`: neither a word nor a code for missing."""
        cell, number = pl.col("cell"), pl.col("number")
        plain = cell.str.replace(",", ".", literal=True).str.replace("−", "-", literal=True)
        frame = pl.DataFrame({"cell": self.cells}, {"cell": pl.String}).with_columns(
            number=pl.when(cell.str.contains(f"^{_NUMBER.pattern}$")).then(plain.cast(pl.Float64, strict=False))
        )
        codes = {canonical(code) for code in ((str(PLINK_MISSING),) if self.missing is None else self.missing)}
        words = frame.filter(number.is_null())["cell"].unique()
        absent = [word for word in words if is_missing(word) or canonical(word) in codes]
        absent += ["NONE"] * (self.missing is None)
        coded = number.is_in(pl.Series([float(code) for code in codes if is_number(code)], dtype=pl.Float64).implode())
        return frame.with_columns(present=~cell.is_in(absent) & ~coded.fill_null(False))

    @cached_property
    def present(self) -> list[str]:
        """The distinct cells that are not missing, in order of first appearance."""
        return self._frame.filter("present")["cell"].unique(maintain_order=True).to_list()

    @cached_property
    def values(self) -> list[str]:
        """The same in their canonical spelling."""
        return list(dict.fromkeys(map(canonical, self.present)))

    @property
    def is_numeric(self) -> bool:
        """Whether most of the distinct cells are numbers; `numbers` refuses the rest."""
        numbers = self._frame.filter("present").unique("cell")["number"]
        return 2 * numbers.count() > len(numbers)

    def only(self, people: np.ndarray) -> "Column":
        """The same with the cells emptied outside the mask `people`."""
        if people.all():
            return self
        cells = [cell if wanted else "" for cell, wanted in zip(self.cells, people.tolist(), strict=True)]
        return replace(self, cells=cells, spare=self.spare.union(compress(self.cells, (~people).tolist())))

    def fault(self, cell: str, problem: str) -> InputError:
        """The error for the first line that holds `cell`, in any spelling."""
        at = next(k for k, other in enumerate(self.cells) if canonical(other) == canonical(cell))
        return InputError(f"{self.source}, line {self.lines[at]}: {self.name} is {self.cells[at][:40]!r}, {problem}")

    def lookup(self, codes: dict[str, float]) -> np.ndarray:
        """float64 (people,): the code of each canonical value, or NaN."""
        by_cell = {cell: codes.get(canonical(cell), np.nan) for cell in self.present}
        return np.array([by_cell.get(cell, np.nan) for cell in self.cells], np.float64)

    def labels(self) -> np.ndarray:
        """object (people,): the cells as categories, or None. Letter case does not count, but leading zeros do."""
        by_cell = {cell: cell if cell.isdigit() else canonical(cell) for cell in self.present}
        return np.array([by_cell.get(cell) for cell in self.cells], object)

    def measurements(self, hint: str = "") -> np.ndarray:
        """As `numbers`, but an undeclared code for a missing value, such as -999, is refused."""
        return self.numbers(hint, search=True)

    def numbers(self, hint: str = "", *, search: bool = False) -> np.ndarray:
        """float64 (people,), with NaN for a missing value."""
        rows = self._frame.filter("present")
        for cell in rows.filter(~pl.col("number").is_finite().fill_null(False))["cell"].head(1):
            raise self.fault(cell, f"which is not a number. Correct it, or list it with --missing{hint}.")
        commas, dots = (rows["cell"].filter(rows["cell"].str.contains(mark, literal=True)) for mark in ",.")
        if len(commas) and (len(dots) or (self.decimal_comma == "no" and all(map(_THOUSANDS.fullmatch, commas)))):
            raise self.fault(commas[0], "where the comma could mark decimals or thousands. Use decimal points alone.")
        doubtful = self.decimal_comma == "seen" or (self.decimal_comma == "likely" and len(dots) < len(rows))
        if len(dots) and doubtful and all(map(_THOUSANDS.fullmatch, dots)):
            raise self.fault(dots[0], "where the point could mark decimals or thousands. Use decimal commas alone.")
        numbers = self._frame.select(pl.when(pl.col("present") | (self.missing is None)).then("number")).to_series()
        values = numbers.to_numpy(writable=True)
        try:
            return without_codes(values, search=search) if self.missing is None else values
        except DoubtfulCodeError as doubt:
            codes = ",".join(dict.fromkeys([*doubt.codes, str(PLINK_MISSING)]))
            fix = f"Give --missing={codes} if that means missing, or --missing NA if it is a measurement."
            raise self.fault(doubt.codes[0], f"{doubt.problem}. {fix}") from None
