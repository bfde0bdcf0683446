"""A sheet's cells as numbers or labels."""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from allel_retroarg.errors import InputError
from allel_retroarg.model.phenotype import PLINK_MISSING, far_nines

MISSING_WORDS = frozenset(
    ["", ".", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "missing", "unknown", "\\n"]
)
STATUS_WORDS = {
    **dict.fromkeys(["case", "cases", "affected", "yes", "y", "true", "t"], 1),
    **dict.fromkeys(["control", "controls", "ctrl", "unaffected", "no", "n", "false", "f"], 0),
}
_NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2},[0-9]{3}")


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_WORDS


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def canonical(cell: str) -> str:
    """One spelling of a value: `1.0` is `1`, and `Case` is `case`."""
    return f"{_float(cell) + 0.0:.17g}" if is_number(cell) else unicodedata.normalize("NFC", cell).lower()


def same_value(one: str, other: str) -> bool:
    return canonical(one) == canonical(other) or (is_missing(one) and is_missing(other))


def _float(cell: str) -> float:
    return float(cell.replace(",", ".").replace("−", "-"))


@dataclass(frozen=True)
class Column:
    """A cell and a line for each genotyped person. `spare` holds the cells of rows that matched no one.

    `missing` lists the user's codes for a missing value, which replace PLINK's -9.
    """

    source: str
    name: str
    cells: list[str]
    lines: list[int]
    spare: frozenset[str] = frozenset()
    decimal_comma: bool = False
    missing: tuple[str, ...] | None = None

    @cached_property
    def present(self) -> list[str]:
        """The distinct cells that are not missing, in order of first appearance."""
        codes = {canonical(code) for code in ((str(PLINK_MISSING),) if self.missing is None else self.missing)}
        return [cell for cell in dict.fromkeys(self.cells) if not is_missing(cell) and canonical(cell) not in codes]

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
        values = self.numbers(hint)
        if self.missing is None and (code := far_nines(values)):
            raise self.fault(
                f"{code:.0f}",
                "far from all other values, like a code for a missing one. "
                f"Give --missing={code:.0f},{PLINK_MISSING} if it means missing, "
                "or --missing NA if it is a measurement.",
            )
        return values

    def numbers(self, hint: str = "") -> np.ndarray:
        """float64 (people,), with NaN for a missing value."""
        for cell in self.present:
            if not is_number(cell) or not np.isfinite(_float(cell)):
                raise self.fault(cell, f"which is not a number. Correct it, or list it with --missing{hint}.")
        commas = [cell for cell in self.present if "," in cell]
        dots = any("." in cell for cell in self.present)
        if commas and (dots or (not self.decimal_comma and all(map(_THOUSANDS.fullmatch, commas)))):
            raise self.fault(commas[0], "where the comma could mark decimals or thousands. Use decimal points alone.")
        by_cell = {cell: _float(cell) for cell in self.present}
        nines = [cell for cell in set(self.cells) - set(by_cell) if canonical(cell) == str(PLINK_MISSING)]
        if nines and self.missing is None and any(abs(value - PLINK_MISSING) <= 2 for value in by_cell.values()):
            raise self.fault(
                nines[0],
                "which is PLINK's code for a missing value, but other values lie close to it. "
                "Give --missing=-9 if it means missing, or --missing NA if it is a measurement.",
            )
        return np.array([by_cell.get(cell, np.nan) for cell in self.cells], np.float64)
