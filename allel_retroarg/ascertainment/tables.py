"""Liability-threshold models from the contingency tables of MZ and DZ pairs."""

import numpy as np
from numpy.typing import ArrayLike

from allel_retroarg.ascertainment.columns import RowError, as_numbers
from allel_retroarg.ascertainment.fit import Fit
from allel_retroarg.ascertainment.gaussian import Floats
from allel_retroarg.ascertainment.pairs import fit_pairs
from allel_retroarg.errors import InputError


def table_rows(mz: ArrayLike, dz: ArrayLike) -> dict[str, Floats]:
    """Two square tables as the columns zygosity, twin1, twin2 and count."""
    tables = {"MZ": as_numbers(mz, "The MZ counts"), "DZ": as_numbers(dz, "The DZ counts")}
    for label, table in tables.items():
        if table.ndim != 2 or table.shape[0] != table.shape[1] or len(table) < 2:
            raise InputError(
                f"The {label} table has shape {table.shape}. Give a square table of at least 2 x 2, without totals: "
                "a row for each category of twin 1 and a column for each of twin 2, unaffected first."
            )
    if len(tables["MZ"]) != len(tables["DZ"]):
        raise InputError(f"The MZ table has {len(tables['MZ'])} categories and the DZ table {len(tables['DZ'])}.")
    counts = np.array(list(tables.values()))
    group, first, second = np.indices(counts.shape).reshape(3, -1)
    return {"zygosity": np.array(list(tables))[group], "twin1": first, "twin2": second, "count": counts.ravel()}


def fit_twins(
    mz: ArrayLike,
    dz: ArrayLike,
    model: str = "ACE",
    *,
    prevalence: ArrayLike | None = None,
    thresholds: str | ArrayLike | None = None,
    ascertainment: str | ArrayLike | None = None,
    pi: float | None = None,
    above: float | None = None,
    below: float | None = None,
    nonnegative: bool = True,
    allow_unidentified: bool = False,
) -> Fit:
    """Fit ACE, ADE, AE, CE or E to tables of pairs: rows are twin 1, columns twin 2, and category 0 is unaffected.

    A count of -1 marks a cell that was not ascertained, and the likelihood is renormalised over the others.

    prevalence: the population's share of affected people, or its share above each threshold.
    thresholds: their values, or "shared" (the default) or "per_twin" to estimate them.
    ascertainment: "complete", "single", "incomplete" (with `pi`), "twin1", "both", a table of each cell's chance of
        being sampled, or "none" for no correction at all. By default the -1 cells alone say.
    above, below: the categories above or below this one are the affected; by default all above 0.
    nonnegative: False lets A, C and D go below 0.
    allow_unidentified: return one of the equally good fits, for its -2 ln L, instead of refusing.
    """
    rows = table_rows(mz, dz)
    try:
        return fit_pairs(
            rows,
            model=model,
            ordinal=True,
            frequency="count",
            prevalence=prevalence,
            thresholds=thresholds,
            ascertainment=ascertainment,
            pi=pi,
            above=above,
            below=below,
            nonnegative=nonnegative,
            allow_unidentified=allow_unidentified,
        )
    except RowError as error:
        label, row, column = (rows[name][error.row] for name in ("zygosity", "twin1", "twin2"))
        raise InputError(f"{label} table, row {row + 1}, column {column + 1}: {error.cause}") from None
