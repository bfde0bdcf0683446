"""A trait, covariates and strata from arrays, joined by ID and read by the rules of a sheet's columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from allel_retroarg.errors import InputError, listing
from allel_retroarg.model.phenotype import TraitKind, Variable, variables
from allel_retroarg.readers.options import Names, names
from allel_retroarg.readers.sheets.codes import DoubtfulCodeError, doubt_about_zero, stray_status_code, without_codes
from allel_retroarg.readers.sheets.columns import Column, is_number


def variables_by_sample(
    y: Any, covariates: Any, strata: Any, kind: TraitKind | None, samples: Sequence[str] | None, missing: Names
) -> list[list[Variable]]:
    """The columns of each, with codes for a missing value marked. `missing` lists codes in place of -9."""
    given = {"y": y, "covariates": covariates, "strata": strata}
    samples = _ids(y) if samples is None else samples
    codes = None if missing is None else names(missing)
    trait, adjusters, groups = variables(*(by_sample(name, data, samples) for name, data in given.items()))
    trait = [_without_codes(column, codes) if len(trait) == 1 else column for column in trait]
    if len(trait) == 1 and trait[0].scale == "number" and kind in (None, "binary"):
        trait = [_as_status(trait[0])]
    adjusters = [_without_codes(column, codes) for column in adjusters]
    groups = [_without_codes(column, codes, search=False) for column in groups]
    return [trait, adjusters, groups]


def _ids(data: Any) -> list[str] | None:
    """The index of a pandas Series or frame, unless that only numbers its rows."""
    if not hasattr(data, "reindex") or (data.index.name is None and data.index.dtype.kind in "iu"):
        return None
    return [str(label) for label in data.index]


def by_sample(name: str, data: Any, samples: Sequence[str] | None) -> Any:
    """Rows in the order of `samples`, if pandas has them by ID. Those who have no row get missing values."""
    if isinstance(data, Mapping):
        return {key: by_sample(f"{name} column {key!r}", column, samples) for key, column in data.items()}
    if samples is None or not hasattr(data, "reindex") or list(data.index) == list(range(len(data))):
        return data
    ids, wanted = [str(label) for label in data.index], set(samples)
    if not wanted.intersection(ids):
        if data.index.dtype.kind in "iu":
            return data
        raise InputError(
            f"{name} is indexed by {listing(ids, 3)}, but the samples are {listing(samples, 3)}. "
            "Index it by the samples' IDs, or pass its values in their order."
        )
    if len(set(ids)) < len(ids) or (_ids(data) is None and not wanted <= set(ids)):
        raise InputError(
            f"The index of {name} repeats an ID, or has numbers that could be IDs or rows. "
            "Index it by each sample's ID as text, once, or pass its values in the samples' order."
        )
    return data.set_axis(ids).reindex(list(samples))


def _without_codes(column: Variable, codes: tuple[str, ...] | None, search: bool = True) -> Variable:
    if column.values.dtype.kind == "U":
        cells = column.values.tolist()
        labels = Column("", column.name, cells, [], missing=codes).labels()
        return replace(column, values=labels.astype(str), missing=column.missing | (labels == None))  # noqa: E711
    if column.scale != "number":
        return column
    values = np.where(column.missing, np.nan, column.values)
    if codes is not None:
        values[np.isin(values, [float(code) for code in codes if is_number(code)])] = np.nan
    else:
        try:
            values = without_codes(values, search=search)
        except DoubtfulCodeError as doubt:
            raise InputError(
                f"{column.name} holds {doubt.codes[0]}, {doubt.problem}. Replace what is missing with NaN, "
                "or pass missing=[] if every number is a measurement."
            ) from None
    return replace(column, values=values, missing=np.isnan(values))


def _as_status(column: Variable) -> Variable:
    """PLINK's 0 becomes missing; a status with a stray code is refused."""
    fix = 'Give 1 for cases, 0 for controls and NaN for missing, or pass kind="ordinal" or "quantitative".'
    if (stray := stray_status_code(column.values)) is not None:
        raise InputError(f"y holds {stray:g}, among what look like codes for case and control. {fix}")
    if not np.array_equal(np.unique(column.values[~column.missing]), (0, 1, 2)):
        return column
    if doubt := doubt_about_zero(column.values, plink_file=False):
        raise InputError(f"y is {doubt}, so 0 could mean a control or, as in PLINK, a missing value. {fix}")
    return replace(column, missing=column.missing | (column.values == 0))
