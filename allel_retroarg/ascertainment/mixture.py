"""Finite mixtures of normal distributions for one trait, and the bootstrap test of how many there are."""

from typing import TYPE_CHECKING, Any

import numpy as np

from allel_retroarg.ascertainment.columns import Columns
from allel_retroarg.ascertainment.fit import Fit, frame
from allel_retroarg.ascertainment.gaussian import Floats
from allel_retroarg.ascertainment.likelihood import Group, Likelihood, Normal, Values
from allel_retroarg.ascertainment.normal import analysed
from allel_retroarg.ascertainment.problem import Free, Problem
from allel_retroarg.ascertainment.selection import Selection
from allel_retroarg.ascertainment.traits import Trait, find_levels
from allel_retroarg.errors import InputError, LimitError

if TYPE_CHECKING:
    import polars as pl

MAX_COMPONENTS = 10

_MIN_VARIANCE = 1e-4  # of the whole sample's: without a floor, a component on one point has infinite likelihood
_MIN_MEMBERS = 4
_BINS = 48


def _starts(z: Floats, counts: Floats, size: int, equal_variance: bool) -> tuple[Floats, Floats, Floats]:
    """Weights, means and variances to start from: the best of several short runs of EM on a histogram.

    A mixture's likelihood has many peaks, and the runs cost little beside the fit, whatever the sample's size.
    """
    bins = _BINS * size // 2
    index = np.minimum(((z - z.min()) * (bins / np.ptp(z))).astype(int), bins - 1)
    mass, first, second = (np.bincount(index, counts * z**power, bins) / counts.sum() for power in range(3))
    powers = np.array([mass, first, second])[:, mass > 0]
    mass, basis = powers[0], powers / powers[0]

    rng = np.random.default_rng(0)
    runs = 6 * size
    quantiles = np.sort(rng.beta(0.5, 0.5, (runs, size)))
    quantiles[0] = (np.arange(size) + 0.5) / size
    quantiles[1, 0], quantiles[2, -1] = 0, 1
    mean = np.interp(quantiles, np.cumsum(mass) - mass / 2, basis[1]).T
    weight, variance = np.full((size, runs), 1 / size), np.full((size, runs), 1 / size)
    if not equal_variance:
        variance[:, runs // 2 :] *= rng.uniform(0.1, 3, (size, runs - runs // 2))
    floor = max(_MIN_VARIANCE, 0 if equal_variance else (np.ptp(z) / bins) ** 2 / 4)
    for _ in range(15 * size):
        terms = [np.log(weight) - (np.log(variance) + mean**2 / variance) / 2, mean / variance, -0.5 / variance]
        logs = np.stack(terms, axis=-1) @ basis
        largest = logs.max(axis=0)
        density = np.exp(logs - largest)
        total = density.sum(axis=0)
        sums = (density / total) @ powers.T
        weight = sums[..., 0] + 1e-12
        mean = sums[..., 1] / weight
        spread = sums[..., 2] - weight * mean**2
        variance = np.maximum(spread.sum(axis=0) + 0 * spread if equal_variance else spread / weight, floor)
    # A component with a variance of its own fits a few stray points as well as it likes, and means nothing.
    stray = (weight * counts.sum() < _MIN_MEMBERS).any(axis=0) & (not equal_variance)
    best = np.lexsort([(largest + np.log(total)) @ mass, ~stray])[-1]
    return weight[:, best], mean[:, best], variance[:, best]


def fit_mixture(
    data: Any,
    column: str | None = None,
    components: int = 2,
    *,
    equal_variance: bool = True,
    frequency: str | None = None,
    selection: Selection | None = None,
    allow_unidentified: bool = False,
) -> Fit:
    """Fit a mixture of normal distributions to a `column` of `data`, or to an array of values.

    The estimates are `w1`, `mean1`, `w2`, `mean2` and so on in order of their means, with `var`, or with `var1`,
    `var2` and so on if the variances may differ.
    """
    if not isinstance(components, int | np.integer) or components < 1:
        raise InputError(f"components is a whole number of at least 1, not {components!r}.")
    if components > MAX_COMPONENTS:
        raise LimitError(f"A mixture may have at most {MAX_COMPONENTS} components, not {components}.")
    source, column = _source(data, column)
    values, counts = analysed(source, column, selection), source.counts(frequency)
    trait = Trait(values, find_levels(values, ordinal=False), counts)
    z = (values[column] - trait.centre) / trait.scale
    mass = np.where(np.isnan(z), 0, 1 if counts is None else counts)
    weight, mean, variance = _starts(z[mass > 0], mass[mass > 0], components, equal_variance)

    labels = range(1, components + 1)
    variances = ["var" if equal_variance else f"var{j}" for j in labels]
    free = {f"w{j}": Free(np.clip(np.log(weight[j - 1] / weight[0]), -15, 15), -20, 20) for j in labels[1:]}
    free |= {f"mean{j}": Free(mean[j - 1]) for j in labels}
    free |= {name: Free(np.log(v), np.log(_MIN_VARIANCE)) for name, v in zip(variances, variance, strict=True)}

    def report(free: Values) -> Values:
        centres = np.array([free[f"mean{j}"] for j in labels])
        order = centres.argsort(axis=0)
        odds = np.exp([free.get(f"w{j}", 0 * centres[0]) for j in labels])
        spreads = trait.scale**2 * np.exp([free[name] for name in variances])
        table = np.array([odds / odds.sum(axis=0), trait.centre + trait.scale * centres, spreads])
        names = [[f"w{j}" for j in labels], [f"mean{j}" for j in labels], variances]
        ordered = np.take_along_axis(table, order[None], axis=1)
        return {name: ordered[i, j] for i, row in enumerate(names) for j, name in enumerate(row)}

    def predict(p: Values, d: Values) -> list[Normal]:
        weights = [p[f"w{j}"] for j in labels[:-1]]
        weights.append(np.maximum(1 - sum(weights), 0))
        return [Normal([p[f"mean{j}"]], [[p[variances[j - 1]]]], weight=weights[j - 1]) for j in labels]

    group = Group("all", values, {}, predict, np.arange(len(z)), {}, counts, None, selection, linear=components == 1)
    fit = Fit(
        Problem(Likelihood([group]), free, report),
        f"{components}-component",
        remedy="Fit fewer components.",
        allow_unidentified=allow_unidentified,
        components=components,
    )
    # The optimiser's labels are not in order of the means.
    floor = 1.001 * _MIN_VARIANCE * trait.scale**2
    if fit.at_bound:
        empty = [f"w{j}" for j in labels if fit.estimates[f"w{j}"] < 1e-6]
        fit.at_bound = (*empty, *(name for name in dict.fromkeys(variances) if fit.estimates[name] < floor))
    return fit


def _source(data: Any, column: str | None) -> tuple[Columns, str]:
    if column is None and not hasattr(data, "columns") and not isinstance(data, dict):
        data = {"x": data}
    source = Columns(data)
    if column is None and len(source.names) != 1:
        raise InputError(f"Name the column to analyse: one of {', '.join(map(str, source.names))}.")
    return source, column or source.names[0]


def mixture_test(
    data: Any,
    column: str | None = None,
    components: int = 2,
    *,
    equal_variance: bool = True,
    replicates: int = 199,
    seed: int | None = None,
) -> "pl.DataFrame":
    """Test `components` against one fewer by the parametric bootstrap.

    The smaller model lies on the edge of the larger, where a mean is not identified, so the ratio is not chi-squared.
    """
    if components < 2 or replicates < 1:
        raise InputError("The test needs at least 2 components and 1 replicate.")
    source, column = _source(data, column)
    values = source.numbers(column)

    def ratio(sample: Floats) -> tuple[float, Fit]:
        null, full = (
            fit_mixture(sample, components=size, equal_variance=equal_variance, allow_unidentified=True)
            for size in (components - 1, components)
        )
        return max(null.minus2lnl - full.minus2lnl, 0), null

    observed, null = ratio(values)
    found = null.estimates
    weight, mean, variance = np.array(
        [(found[f"w{j}"], found[f"mean{j}"], found.get("var") or found[f"var{j}"]) for j in range(1, components)]
    ).T
    rng, reached = np.random.default_rng(seed), 0
    for _ in range(replicates):
        member = rng.choice(len(weight), round(null.families), p=weight)
        reached += ratio(rng.normal(mean[member], np.sqrt(variance[member])))[0] >= observed - 1e-6
    row = (components, observed, replicates, (reached + 1) / (replicates + 1))
    return frame([row], components=int, likelihood_ratio=float, replicates=int, p_value=float)
