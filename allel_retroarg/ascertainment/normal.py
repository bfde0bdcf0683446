"""Unstructured and user-written normal models of raw data, by full-information maximum likelihood."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from allel_retroarg.ascertainment.columns import Columns, listed, refuse_rows
from allel_retroarg.ascertainment.fit import Fit
from allel_retroarg.ascertainment.gaussian import Floats
from allel_retroarg.ascertainment.likelihood import Group, Likelihood, Normal, Predict, Values
from allel_retroarg.ascertainment.problem import Free, Problem
from allel_retroarg.ascertainment.selection import Selection
from allel_retroarg.ascertainment.traits import Trait, find_levels, refuse_unused
from allel_retroarg.errors import InputError, LimitError

MAX_COLUMNS = 30


def analysed(source: Columns, columns: Any, selection: Selection | None, ordinal: Any = ()) -> dict[str, Floats]:
    """The columns of a model, among which must be those that are ordinal or decide the selection."""
    names = listed(columns)
    if not names or len(set(names)) < len(names):
        raise InputError(f"Name each column to analyse once, not {names}.")
    if len(names) > MAX_COLUMNS:
        raise LimitError(f"The model has {len(names)} columns; the limit is {MAX_COLUMNS}.")
    for name in [*listed(ordinal), *(selection.cuts if selection else ())]:
        if name not in names:
            raise InputError(f"{name!r} is ordinal or decides the selection, so it must be one of the columns {names}.")
    return {name: source.numbers(name) for name in names}


def fit_normal(
    data: Any,
    columns: str | Sequence[str] | None = None,
    *,
    ordinal: str | Sequence[str] = (),
    frequency: str | None = None,
    weight: str | None = None,
    selection: Selection | None = None,
    known: Mapping[str, float] | None = None,
    allow_unidentified: bool = False,
) -> Fit:
    """Estimate the population's means, variances and covariances from a sample with missing values, or a selected one.

    The estimates of columns x and y are `mean_x`, `var_x`, `cov_x_y` and `r_x_y`; those of a lone column are `mean`
    and `var`. An `ordinal` column has thresholds (`t_x`, or `t1_x`, `t2_x`) on a standard liability instead, and its
    correlations are polychoric or polyserial. `known` supplies means, variances or thresholds by those names.
    """
    source = Columns(data)
    if columns is None:
        columns = [name for name in source.names if name not in (frequency, weight)]
    values = analysed(source, columns, selection, ordinal)
    counts, weights = source.counts(frequency), source.counts(weight)
    traits = [
        Trait(
            {name: column},
            find_levels({name: column}, name in listed(ordinal)),
            counts,
            suffix=f"_{name}" * (len(values) > 1),
            known=known,
        )
        for name, column in values.items()
    ]
    refuse_unused(known or {}, traits)
    names = list(values)
    pairs = {(i, j): f"{names[i]}_{names[j]}" for i, j in combinations(range(len(names)), 2)}
    free = {name: parameter for trait in traits for name, parameter in trait.free.items()}
    starts = _start_correlations(np.array(list(values.values())))
    free |= {f"r_{label}": Free(starts[pair], -1 + 1e-6, 1 - 1e-6) for pair, label in pairs.items()}

    def report(free: Values) -> Values:
        own = {name: value for trait in traits for name, value in trait.report(free).items()}
        sd = [np.sqrt(trait.variance(own)) for trait in traits]
        covariances = {f"cov_{label}": free[f"r_{label}"] * sd[i] * sd[j] for (i, j), label in pairs.items()}
        return own | covariances | {f"r_{label}": free[f"r_{label}"] for label in pairs.values()}

    def predict(p: Values, d: Values) -> Normal:
        cov = [[trait.variance(p)] * len(traits) for trait in traits]
        for (i, j), label in pairs.items():
            cov[i][j] = cov[j][i] = p[f"cov_{label}"]
        thresholds = {name: points for trait in traits for name, points in trait.thresholds(p).items()}
        return Normal([trait.means(p, d)[0] for trait in traits], cov, thresholds)

    levels = {name: found for trait in traits for name, found in trait.column_levels().items()}
    rows = np.arange(len(values[names[0]]))
    group = Group("all", values, levels, predict, rows, {}, counts, weights, selection, linear=True)
    remedy = "Each two columns must be measured together in some rows; for a selected sample, supply known values."
    problem = Problem(Likelihood([group]), free, report)
    return Fit(problem, "normal", remedy=remedy, allow_unidentified=allow_unidentified)


def _start_correlations(table: Floats) -> Floats:
    """Correlations with the means filled in, which are positive definite once they are shrunk a little."""
    centred = np.nan_to_num(table - np.nanmean(table, axis=1, keepdims=True))
    return 0.98 * np.atleast_2d(np.corrcoef(centred))


def fit_model(
    data: Any,
    columns: str | Sequence[str],
    predict: Predict,
    start: Mapping[str, float],
    *,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    definitions: str | Sequence[str] = (),
    derived: Callable[[Values], Values] | None = None,
    ordinal: str | Sequence[str] = (),
    frequency: str | None = None,
    weight: str | None = None,
    selection: Selection | None = None,
    name: str = "custom",
    allow_unidentified: bool = False,
) -> Fit:
    """Fit any model of means, covariances, thresholds and mixing weights.

    `predict(p, d)` returns a `Normal`, or a list of them for a mixture. `p` maps the names in `start` to parameters
    and `d` maps the `definitions` to their columns. Both hold arrays: write it as if for one family, with NumPy's
    functions and no `if`. `derived(p)` returns further named quantities, which get errors and intervals too.
    The categories of an `ordinal` column are 0, 1 and so on, one more than its thresholds.
    """
    source = Columns(data)
    values = analysed(source, columns, selection, ordinal)
    variables = {column: source.numbers(column) for column in listed(definitions)}
    for column, variable in variables.items():
        refuse_rows(np.isnan(variable), f"the definition variable {column} is missing. Fill it in, or drop the row.")
    for parameter in set(bounds or {}) - set(start):
        raise InputError(f"{parameter!r} has bounds but no starting value. Add it to start.")
    free, scales = {}, {parameter: abs(value) or 1.0 for parameter, value in start.items()}
    for parameter, value in start.items():
        lower, upper = (bounds or {}).get(parameter, (None, None))
        limits = np.array([value, -np.inf if lower is None else lower, np.inf if upper is None else upper])
        if not (np.isfinite(value) and limits[1] <= value <= limits[2] and limits[1] < limits[2]):
            raise InputError(f"The starting value of {parameter}, {value}, must be finite and within its bounds.")
        free[parameter] = Free(*limits / scales[parameter])

    def report(free: Values) -> Values:
        parameters = {parameter: free[parameter] * scale for parameter, scale in scales.items()}
        return parameters | dict(derived(parameters) if derived else {})

    first = predict(report({key: np.full((1, 1), p.start) for key, p in free.items()}), variables)
    components = [first] if isinstance(first, Normal) else first
    levels = _check_prediction(components, values, listed(ordinal))
    rows = np.arange(len(next(iter(values.values()))))
    counts, weights = source.counts(frequency), source.counts(weight)
    group = Group("all", values, levels, predict, rows, variables, counts, weights, selection)
    return Fit(
        Problem(Likelihood([group]), free, report),
        name,
        remedy="Fix or drop a parameter, or start from other values.",
        allow_unidentified=allow_unidentified,
        bounded=[parameter for parameter in free if free[parameter].lower == 0],
        components=len(components),
    )


def _check_prediction(components: Any, values: Mapping[str, Floats], ordinal: Sequence[str]) -> dict[str, Floats]:
    """The ordinal columns' categories, once the prediction is seen to fit the columns."""
    if not (isinstance(components, Sequence) and components and all(isinstance(c, Normal) for c in components)):
        raise InputError("predict must return a Normal, or a list of them for a mixture.")
    size, levels = len(values), {}
    for normal in components:
        if len(normal.mean) != size or [len(row) for row in normal.cov] != [size] * size:
            raise InputError(f"For {size} columns a Normal needs a list of {size} means and a {size} x {size} cov.")
        if not all(np.allclose(normal.cov[i][j], normal.cov[j][i], atol=0) for i, j in combinations(range(size), 2)):
            raise InputError("The cov of a Normal must be symmetric.")
        if set(normal.thresholds) != set(ordinal):
            raise InputError(f"A Normal needs a list of thresholds for each ordinal column, {ordinal}, and no other.")
        for name in ordinal:
            levels[name] = np.arange(len(normal.thresholds[name]) + 1.0)
            wrong = ~(np.isin(values[name], levels[name]) | np.isnan(values[name]))
            refuse_rows(
                wrong, f"{name} is not one of the categories 0 to {levels[name][-1]:g} that its thresholds make."
            )
    return levels
