"""A sheet's cells as numbers or labels."""

import math
import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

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


def _is_nine(cell: str) -> bool:
    return "9" in cell[1:3] and canonical(cell) == str(PLINK_MISSING)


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
    def present(self) -> list[str]:
        """The distinct cells that are not missing, in order of first appearance."""
        distinct = [cell for cell in dict.fromkeys(self.cells) if not is_missing(cell)]
        if self.missing is None:  # only a negative number can be -9, which spares most cells the parsing
            return [cell for cell in distinct if cell != "NONE" and (cell[0] not in "-−" or not _is_nine(cell))]
        codes = set(map(canonical, self.missing))
        return [cell for cell in distinct if canonical(cell) not in codes]

    @cached_property
    def values(self) -> list[str]:
        """The same in their canonical spelling."""
        return list(dict.fromkeys(map(canonical, self.present)))

    @property
    def is_numeric(self) -> bool:
        """Whether most of the distinct cells are numbers; `numbers` refuses the rest."""
        return 2 * sum(map(is_number, self.present)) > len(self.present)

    def only(self, people: np.ndarray) -> "Column":
        """The same with the cells emptied outside the mask `people`."""
        cells = [cell if wanted else "" for cell, wanted in zip(self.cells, people.tolist(), strict=True)]
        return replace(self, cells=cells, spare=self.spare | set(self.cells))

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
        by_cell = {cell: _float(cell) if is_number(cell) else math.nan for cell in self.present}
        for cell, value in by_cell.items():
            if not math.isfinite(value):
                raise self.fault(cell, f"which is not a number. Correct it, or list it with --missing{hint}.")
        commas, dots = ([cell for cell in by_cell if mark in cell] for mark in ",.")
        if commas and (dots or (self.decimal_comma == "no" and all(map(_THOUSANDS.fullmatch, commas)))):
            raise self.fault(commas[0], "where the comma could mark decimals or thousands. Use decimal points alone.")
        doubtful = self.decimal_comma == "seen" or (self.decimal_comma == "likely" and len(dots) < len(by_cell))
        if dots and doubtful and all(map(_THOUSANDS.fullmatch, dots)):
            raise self.fault(dots[0], "where the point could mark decimals or thousands. Use decimal commas alone.")
        if self.missing is None:
            by_cell |= dict.fromkeys(filter(_is_nine, set(self.cells).difference(by_cell)), PLINK_MISSING)
        values = np.array([by_cell.get(cell, np.nan) for cell in self.cells], np.float64)
        try:
            return without_codes(values, search=search) if self.missing is None else values
        except DoubtfulCodeError as doubt:
            codes = ",".join(dict.fromkeys([*doubt.codes, str(PLINK_MISSING)]))
            fix = f"Give --missing={codes} if that means missing, or --missing NA if it is a measurement."
            raise self.fault(doubt.codes[0], f"{doubt.problem}. {fix}") from None
