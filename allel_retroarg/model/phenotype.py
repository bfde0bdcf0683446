"""The trait of a study's people, with what it is adjusted for."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from allel_retroarg.errors import InputError, LimitError

logger = logging.getLogger(__name__)

TraitKind = Literal["binary", "ordinal", "quantitative", "psi"]
MAX_COVARIATE_COLUMNS = 1000


@dataclass(frozen=True)
class Phenotype:
    """Complete, validated values for every person.

    `values` is float64: (people,) with 0 or 1, category ranks from 0, or measurements; or for "psi" (people, 3), the
    probability of each sample's phenotype given 0, 1 and 2 copies. `covariates` is float64 (people, columns), with
    categories as indicators. `strata` is int32 (people,), numbered from 0 in order of first appearance.
    """

    kind: TraitKind
    values: np.ndarray
    covariates: np.ndarray | None = None
    strata: np.ndarray | None = None

    def take(self, people: np.ndarray) -> "Phenotype":
        """The same for some of the people, given as indices or a mask."""
        values = self.values[people]
        _require_variation(values, self.kind)
        covariates = None if self.covariates is None else self.covariates[people]
        strata = None if self.strata is None else number_groups(self.strata[people])
        return Phenotype(self.kind, values, covariates, strata)


def make_phenotype(
    y: Any, covariates: Any = None, strata: Any = None, *, kind: TraitKind | None = None, keep: np.ndarray | None = None
) -> Phenotype:
    """Validate a trait, its covariates and its strata, each with a row a sample.

    `y` is binary if it has two values (the higher is a case), ordinal if it is a Polars Enum or an ordered pandas
    Categorical, ψ if it has three columns, and otherwise quantitative; `kind` overrides that. `covariates` and `strata`
    are arrays, frames or dictionaries of columns; covariates that are text or categorical become indicators.
    Only the people in the mask `keep` are used, and they must have every value: see `has_values`.
    """
    return build_phenotype(variables(y, covariates, strata), kind, keep)


def build_phenotype(tables: list[list["Variable"]], kind: TraitKind | None, keep: np.ndarray | None) -> Phenotype:
    """As `make_phenotype`, from the result of `variables`."""
    if kind not in (None, *get_args(TraitKind)):
        raise InputError(f"The kind of trait must be one of {', '.join(get_args(TraitKind))}; it is {kind!r}.")
    rows = slice(None) if keep is None else keep
    trait, adjusters, groups = ([column.complete(rows) for column in table] for table in tables)
    kind, values = _trait(trait, kind)
    _require_variation(values, kind)
    numbered = number_groups(*(column.values for column in groups)) if groups else None
    return Phenotype(kind, values, _design(adjusters) if adjusters else None, numbered)


def has_values(y: Any, covariates: Any = None, strata: Any = None) -> np.ndarray:
    """bool (people,): who has no missing value (None, NaN or masked) in the arguments of `make_phenotype`."""
    return complete(variables(y, covariates, strata))


def complete(tables: list[list["Variable"]]) -> np.ndarray:
    """As `has_values`, from the result of `variables`."""
    return ~np.any([column.missing for table in tables for column in table], axis=0)


def number_groups(*columns: np.ndarray) -> np.ndarray:
    """int32 (people,): the distinct combinations of the columns' values, numbered in order of first appearance."""
    groups = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        levels, codes = np.unique(column, return_inverse=True)
        _, first, groups = np.unique(groups * len(levels) + codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first)).astype(np.int32)[groups]


@dataclass(frozen=True)
class Variable:
    """One column of a trait, of covariates or of strata."""

    name: str
    values: np.ndarray  # float64, or text
    missing: np.ndarray
    scale: Literal["number", "category", "ordered"]

    def complete(self, rows: Any) -> "Variable":
        values, missing = self.values[rows], self.missing[rows]
        if missing.any():
            raise InputError(f"{self.name} has no value for sample {missing.argmax() + 1}. Leave such samples out.")
        if self.scale == "number" and np.isinf(values).any():
            raise InputError(f"{self.name} is infinite for sample {np.isinf(values).argmax() + 1}. Correct the value.")
        return Variable(self.name, values, missing, self.scale)


def _column(name: str, data: Any) -> Variable:
    """One column from NumPy, Polars or pandas, neither of which is imported for it."""
    dtype = getattr(data, "dtype", None)
    if type(dtype).__name__ == "Enum":
        codes = data.to_physical().to_numpy().astype(np.float64)
        return Variable(name, codes, np.isnan(codes), "ordered")
    if type(dtype).__name__ == "CategoricalDtype":
        codes = np.asarray(getattr(data, "cat", data).codes, np.float64)
        values = codes if data.dtype.ordered else np.asarray(data, object).astype(str)
        return Variable(name, values, codes < 0, "ordered" if data.dtype.ordered else "category")
    if hasattr(data, "isna"):
        data = data.to_numpy(dtype=object, na_value=None)
    values = np.asarray(data, object if isinstance(data, list | tuple) else None)
    if values.ndim != 1:
        raise InputError(f"{name} must have one value for each sample; its shape is {values.shape}.")
    missing = np.ma.getmaskarray(data) if np.ma.isMA(data) else np.zeros(len(values), bool)
    if values.dtype == object:
        missing = missing | np.array([value is None or value != value for value in values], bool)
        if all(isinstance(value, int | float | np.number | np.bool_) for value in values[~missing]):
            values = np.where(missing, np.nan, values).astype(np.float64)
    if values.dtype.kind in "biuf":
        return Variable(name, values.astype(np.float64), missing | np.isnan(values), "number")
    return Variable(name, values.astype(str), missing, "category")


def _table(name: str, data: Any) -> list[Variable]:
    if data is None:
        return []
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        return [_column(f"{name} column {key!r}", data[key]) for key in getattr(data, "columns", data)]
    if isinstance(data, str):
        raise InputError(f"{name} must hold a value for each sample; it is the text {data!r}. Pass the column itself.")
    array = np.asarray(data, object) if isinstance(data, list | tuple) else data
    if np.ndim(array) == 2:
        return [_column(f"{name} column {k + 1}", column) for k, column in enumerate(np.asanyarray(array).T)]
    return [_column(name, array)]


def variables(y: Any, covariates: Any, strata: Any) -> list[list[Variable]]:
    """The columns of the trait, of the covariates and of the strata."""
    tables = [_table("y", y), _table("covariates", covariates), _table("strata", strata)]
    if len(tables[0]) not in (1, 3):
        raise InputError(
            f"y must be one value for each sample, or a ψ matrix with three columns; it has {len(tables[0])} columns."
        )
    people = len(tables[0][0].values)
    for column in (column for table in tables for column in table):
        if len(column.values) != people:
            raise InputError(f"{column.name} has {len(column.values)} rows, but y has {people}. Give a row a sample.")
    return tables


def _trait(columns: list[Variable], kind: TraitKind | None) -> tuple[TraitKind, np.ndarray]:
    if any(column.scale == "category" for column in columns):
        raise InputError("y holds labels. Give True for cases, as in y == 'case', numbers, or ordered categories.")
    if kind is not None and (kind == "psi") != (len(columns) == 3):
        raise InputError(f"A trait of the kind {kind!r} cannot have {len(columns)} columns.")
    if len(columns) == 3:
        psi = np.column_stack([column.values for column in columns])
        bad = (psi < 0).any(axis=1) | ~psi.any(axis=1)
        if bad.any():
            raise InputError(
                f"Row {bad.argmax() + 1} of the ψ matrix is {psi[bad][0].tolist()}. Give the probabilities of that "
                "person's phenotype with 0, 1 and 2 copies: none negative, and not all 0."
            )
        return "psi", psi
    values, ordered = columns[0].values, columns[0].scale == "ordered"
    levels, ranks = np.unique(values, return_inverse=True)
    if kind is None:
        kind = "binary" if len(levels) <= 2 else "ordinal" if ordered else "quantitative"
    if kind == "binary" and len(levels) > 2:
        raise InputError(f"A binary trait has two values, but y has {len(levels)}.")
    if kind == "binary" and len(levels) == 2:
        if levels.tolist() != [0, 1]:
            logger.info("The trait has two values: %g is read as a control and %g as a case.", *levels)
        values = ranks
    if kind == "ordinal" and not ordered:
        values = ranks
    return kind, values.astype(np.float64)


def _require_variation(values: np.ndarray, kind: TraitKind) -> None:
    if not len(values):
        raise InputError("No sample has a value for the trait and for every covariate and stratum.")
    if (values == values[0]).all():
        if kind == "binary" and values[0] in (0, 1):
            found, absent = ("cases", "controls") if values[0] else ("controls", "cases")
            raise InputError(f"There are no {absent}: all {len(values)} samples are {found}. Check the trait's coding.")
        raise InputError(f"All {len(values)} samples have the same value of the trait, so there is nothing to map.")


def _design(columns: list[Variable]) -> np.ndarray:
    """Numbers as they are, and an indicator for each category but the first."""
    parts, width = [], 0
    for column in columns:
        if column.scale == "number":
            parts.append(column.values[:, None])
            width += 1
        else:
            levels, codes = np.unique(column.values, return_inverse=True)
            if len(levels) > max(len(codes) // 2, 2):
                raise InputError(
                    f"{column.name} has {len(levels)} different labels among {len(codes)} samples. "
                    "If it holds measurements, give them as numbers."
                )
            width += len(levels) - 1
            if width <= MAX_COVARIATE_COLUMNS:
                parts.append(codes[:, None] == np.arange(1, len(levels)))
    if width > MAX_COVARIATE_COLUMNS:
        raise LimitError(
            f"The covariates make {width} columns, counting one for each category; the limit is "
            f"{MAX_COVARIATE_COLUMNS}. Give a column with many categories as strata."
        )
    return np.hstack(parts, dtype=np.float64)
