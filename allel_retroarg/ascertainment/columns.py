"""Checked columns from a Polars or pandas frame, or from a mapping of names to arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from allel_retroarg.errors import InputError, LimitError

MAX_FAMILIES = 10_000_000
PAIR_SUFFIXES = (("1", "2"), ("_1", "_2"), (".1", ".2"), ("_T1", "_T2"), ("t1", "t2"))

Pair = str | Sequence[str]


class RowError(InputError):
    """A fault in one row of the data. `row` counts from 0, so that a file's reader can name the line instead."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(int(row), cause)
        self.row, self.cause = int(row), cause

    def __str__(self) -> str:
        return f"Row {self.row + 1}: {self.cause}"


def as_numbers(values: Any, what: str) -> NDArray[np.float64]:
    """An array of floats, with NaN for None, null and masked entries."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            return np.ma.filled(values.astype(float), np.nan)
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers, in rows of equal length ({error}).") from error


def listed(names: str | Sequence[Any] | None) -> list[Any]:
    """A list of names, given one, several or none."""
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def pair_names(names: Sequence[str], pair: Pair) -> tuple[str, str]:
    """The columns of twin 1 and twin 2: two names, a stem such as bmi for bmi1 and bmi2, or one shared column."""
    if not isinstance(pair, str):
        if len(pair) != 2:
            raise InputError(f"Name two columns, one for each twin, not {list(pair)}.")
        return pair[0], pair[1]
    if pair not in names:
        for first, second in PAIR_SUFFIXES:
            if pair + first in names and pair + second in names:
                return pair + first, pair + second
    return pair, pair


class Columns:
    """The columns of one data set, with a row for each family."""

    def __init__(self, data: Any) -> None:
        if not (hasattr(data, "columns") or hasattr(data, "keys")):
            raise InputError(f"The data must be a frame or a mapping of names to columns, not {type(data).__name__}.")
        self.data = data
        self.names = list(data.columns if hasattr(data, "columns") else data.keys())
        self._length: int | None = None

    def raw(self, name: str) -> Any:
        if name not in self.names:
            raise InputError(f"There is no column {name!r}. The columns are {', '.join(map(str, self.names))}.")
        column = self.data[name]
        length = len(column) if hasattr(column, "__len__") else 0
        if length > MAX_FAMILIES:
            raise LimitError(f"The data have {length:,} rows; the limit is {MAX_FAMILIES:,}. Count equal rows once.")
        if not length:
            raise InputError(f"The column {name!r} has no rows.")
        if length != (self._length or length):
            raise InputError(f"The column {name!r} has {length} rows, but the others have {self._length}.")
        self._length = length
        return column

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A column in which NaN is a missing value."""
        values = as_numbers(self.raw(name), f"The values of {name}")
        if values.ndim != 1:
            raise InputError(f"The column {name!r} has shape {values.shape}. Give one value for each row.")
        refuse_rows(np.isinf(values), f"{name} is infinite. Correct it, or leave it missing.")
        return values

    def counts(self, name: str | None) -> NDArray[np.float64] | None:
        """A column of frequencies or weights, if one is named."""
        if name is None:
            return None
        values = self.numbers(name)
        refuse_rows(~(values >= 0), f"{name} is missing or negative. Give every row a number of at least 0.")
        return values

    def monozygotic(self, name: str) -> NDArray[np.bool_]:
        """Whether each pair is MZ. Labels start with MZ or DZ in any case, as in MZF and DZOS."""
        column = self.raw(name)
        labels = column.to_list() if hasattr(column, "to_list") else np.asarray(column).tolist()
        known = {label: _zygotes(str(label)) for label in set(labels)}
        zygotes = np.fromiter(map(known.get, labels), np.int8, len(labels))
        if not zygotes.all():
            row = int(zygotes.argmin())
            shown = "missing" if labels[row] is None or str(labels[row]) == "" else repr(labels[row])
            raise RowError(row, f"{name} is {shown}. Write MZ or DZ, or drop the row.")
        return zygotes == 1


def _zygotes(label: str) -> int:
    text = label.strip().upper()
    if text.startswith(("MZ", "MONOZYG", "IDENTICAL")):
        return 1
    return 2 if text.startswith(("DZ", "DIZYG", "FRATERNAL", "DOS", "OSDZ", "SSDZ")) else 0


def refuse_rows(wrong: NDArray[np.bool_], cause: str) -> None:
    """Raise for the first of the wrong rows, if there is one."""
    if wrong.any():
        others = int(wrong.sum()) - 1
        raise RowError(int(wrong.argmax()), cause + (f" The same holds for {others:,} more." if others else ""))
