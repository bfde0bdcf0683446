"""ACE and its relatives for one trait in twin pairs, ordinal or continuous, however the pairs were ascertained."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel, ndtr, ndtri

from allel_retroarg.ascertainment.columns import Columns, Pair, as_numbers, listed, pair_names, refuse_rows
from allel_retroarg.ascertainment.fit import Fit, NotIdentifiedError
from allel_retroarg.ascertainment.gaussian import Floats
from allel_retroarg.ascertainment.likelihood import Group, Likelihood, Normal, Values
from allel_retroarg.ascertainment.problem import Free, Problem
from allel_retroarg.ascertainment.selection import Selection, scheme_weights
from allel_retroarg.ascertainment.traits import Trait, find_levels, threshold_names
from allel_retroarg.errors import InputError

logger = logging.getLogger(__name__)

# The part of each variance component that the twins of a pair share.
SHARING = {"MZ": {"A": 1.0, "C": 1.0, "D": 1.0}, "DZ": {"A": 0.5, "C": 1.0, "D": 0.25}}
NOT_ASCERTAINED = -1

_SHARES = {"A": "h2", "C": "c2", "D": "d2", "E": "e2"}
_MAX_SIZE = 14.0  # at which E is below a millionth


def familial_components(model: str, allow_unidentified: bool = False) -> list[str]:
    """The components other than E in a model's name."""
    letters = sorted(str(model).strip().upper())
    if letters[-1:] != ["E"] or len(set(letters)) < len(letters) or not set(letters) <= set("ACDE"):
        raise InputError(f"Unknown model {model!r}. Choose ACE, ADE, AE, CE or E.")
    if len(letters) == 4 and not allow_unidentified:
        raise NotIdentifiedError(
            "Twins reared together give two correlations, which cannot identify A, C and D at once. Fit ACE if the "
            "DZ correlation is above half the MZ one and ADE if it is below, or supply other relatives to fit_model."
        )
    return letters[:-1]


def twin_columns(columns: Columns, trait: Pair) -> dict[str, Floats]:
    """A trait's values in twin 1 and in twin 2."""
    values = {name: columns.numbers(name) for name in pair_names(columns.names, trait)}
    if len(values) < 2:
        raise InputError(f"A trait needs a column for each twin, but only {next(iter(values))!r} was named.")
    return values


def _covariates(columns: Columns, names: Sequence[Pair], values: dict[str, Floats]) -> dict[str, list[Floats]]:
    """Each covariate in each twin. A twin who lacks one has the trait set to missing, in `values`."""
    covariates, lost = {}, 0
    for pair in names:
        sources = pair_names(columns.names, pair)
        parts = [columns.numbers(source) for source in sources]
        for name, part in zip(values, parts, strict=True):
            lost += int((np.isnan(part) & ~np.isnan(values[name])).sum())
            values[name] = np.where(np.isnan(part), np.nan, values[name])
        covariates[pair if isinstance(pair, str) else "_".join(sources)] = [np.nan_to_num(part) for part in parts]
    if lost:
        logger.warning("Twins left out for want of a covariate: %d.", lost)
    return covariates


def _supplied_thresholds(levels: Floats, thresholds: Any, prevalence: Any, above: float | None) -> dict[str, float]:
    names = threshold_names(levels)
    if prevalence is None:
        if thresholds is None or isinstance(thresholds, str):
            return {}
        values = as_numbers(thresholds, "The thresholds").ravel()
    else:
        if thresholds is not None:
            raise InputError("The prevalence fixes the threshold. Give prevalence or thresholds, not both.")
        shares = as_numbers(prevalence, "The prevalence").ravel()
        if not ((shares > 0) & (shares < 1)).all():
            raise InputError(f"A prevalence is between 0 and 1, such as 0.05 for 5%, not {prevalence}.")
        values = -ndtri(shares)
        if len(values) == 1:
            first = 0 if above is None else int(levels.searchsorted(above, side="right")) - 1
            return {names[min(max(first, 0), len(names) - 1)]: values[0]}
    if len(values) != len(names):
        raise InputError(f"{len(levels)} categories need {len(names)} thresholds or prevalences, not {len(values)}.")
    return dict(zip(names, values, strict=True))


def _sampling(levels: Floats | None, scheme: Any, pi: float | None, above: Any, below: Any) -> tuple[Floats, Floats]:
    """The cuts between classes of twins, and the chance of sampling a pair from each two classes."""
    limits = np.array([limit for limit in (below, above) if limit is not None], dtype=float)
    if len(limits) and scheme is None:
        raise InputError("above and below say who is affected. Also name the ascertainment, such as twin1 or complete.")
    if levels is None:
        cuts, affected = limits, np.array([True] * (below is not None) + [False] + [True] * (above is not None))
    else:
        cuts, affected = levels[:-1], levels > levels[0]
        if len(limits):
            affected = (levels > (np.inf if above is None else above)) | (
                levels < (-np.inf if below is None else below)
            )
    if pi is not None and not (isinstance(scheme, str) and scheme == "incomplete"):
        raise InputError("pi belongs to incomplete ascertainment, but another was named. Leave one of them out.")
    if not isinstance(scheme, str | None):
        return cuts, as_numbers(scheme, "The ascertainment probabilities")
    weights = scheme_weights(scheme or "none", affected, pi)
    if scheme not in ("none", None) and (affected.all() or not affected.any()):
        raise InputError(f"For {scheme} ascertainment, give a value above or below which a twin is affected.")
    return cuts, weights


def fit_pairs(
    data: Any,
    trait: Pair = ("twin1", "twin2"),
    model: str = "ACE",
    *,
    zygosity: str = "zygosity",
    ordinal: bool | None = None,
    frequency: str | None = None,
    weight: str | None = None,
    covariates: Sequence[Pair] = (),
    ascertainment: str | ArrayLike | None = None,
    pi: float | None = None,
    above: float | None = None,
    below: float | None = None,
    prevalence: ArrayLike | None = None,
    thresholds: str | ArrayLike | None = None,
    mean: float | None = None,
    variance: float | None = None,
    nonnegative: bool = True,
    allow_unidentified: bool = False,
) -> Fit:
    """Fit a twin model to raw data, a row for each pair, by full-information maximum likelihood.

    `data` is a frame or a mapping of columns. `trait` and each of the `covariates` is two column names or their stem;
    a covariate may also be one column for both twins. `frequency` names a column of counts, in which -1 marks a cell
    that was not ascertained, and `weight` one of inverse sampling probabilities. A twin is affected when the trait is
    `above` or `below` a value; by default, in any category but the lowest. `mean` and `variance` supply the
    population's moments of a continuous trait. The other options are those of `fit_twins`.
    """
    familial = familial_components(model, allow_unidentified)
    model = "".join(familial) + "E"
    columns = Columns(data)
    values = twin_columns(columns, trait)
    monozygotic = columns.monozygotic(zygosity)
    levels = find_levels(values, ordinal)
    regressors = _covariates(columns, listed(covariates), values)
    first, second = values.values()

    counts, weights = np.ones(len(first)) if frequency is None else columns.numbers(frequency), columns.counts(weight)
    unsampled = (counts == NOT_ASCERTAINED) & ~np.isnan(first + second) & (levels is not None)
    counts = np.where(unsampled, 0, counts)
    refuse_rows(~(counts >= 0), "a count is missing or negative. Only -1, for a cell not ascertained, may be below 0.")

    if isinstance(thresholds, str) and thresholds not in ("shared", "per_twin"):
        raise InputError(f"thresholds is 'shared', 'per_twin' or a list of values, not {thresholds!r}.")
    if levels is None:
        if prevalence is not None or thresholds is not None:
            raise InputError(
                "The trait is continuous, so it has no prevalence or thresholds. Supply mean and variance."
            )
        known = {name: value for name, value in (("mean", mean), ("V", variance)) if value is not None}
    elif mean is not None or variance is not None:
        raise InputError("The trait is ordinal, so its liability has mean 0 and variance 1. Supply the prevalence.")
    elif prevalence is not None and regressors:
        raise InputError("With covariates there is no one prevalence. Supply the thresholds at covariates of 0.")
    else:
        known = _supplied_thresholds(levels, thresholds, prevalence, above)
    members = ("_twin1", "_twin2") if isinstance(thresholds, str) and thresholds == "per_twin" else None
    effective = counts if weights is None else counts * weights
    measured = Trait(values, levels, effective, known=known, variance_name="V", covariates=regressors, members=members)

    scheme = "incomplete" if ascertainment is None and pi is not None else ascertainment
    cuts, chances = _sampling(levels, scheme, pi, above, below)
    uncorrected = isinstance(scheme, str) and scheme == "none"
    complete = ~np.isnan(first + second) & (effective > 0)
    if levels is not None and scheme is None and not unsampled.any():
        _refuse_hidden_ascertainment(np.maximum(first, second)[complete], levels[0])

    definitions = {f"{name}/{i}": part for name, parts in regressors.items() for i, part in enumerate(parts)}
    groups, selected, informative = [], False, []
    for label, member in (("MZ", monozygotic), ("DZ", ~monozygotic)):
        selection = Selection(dict.fromkeys(values, cuts), chances)
        if levels is not None and not uncorrected and (absent := unsampled & member).any():
            kept = chances.copy()
            kept[levels.searchsorted(first[absent]), levels.searchsorted(second[absent])] = 0
            selection = Selection(selection.cuts, kept) if kept.any() or counts[member].any() else selection
        selected |= bool(np.ptp(selection.probability))
        informative += [label] * bool((complete & member).any())
        predict = partial(_predict, measured, familial, SHARING[label])
        rows = np.flatnonzero(member)
        levels_of = measured.column_levels()
        groups.append(Group(label, values, levels_of, predict, rows, definitions, counts, weights, selection, True))

    lowest = 0 if nonnegative else -_MAX_SIZE
    sizes = {name: Free(0.5 if name == "A" else 0.2, lowest, _MAX_SIZE) for name in familial}
    problem = Problem(Likelihood(groups), sizes | measured.free, partial(_report, measured, familial, bool(regressors)))
    if len(informative) < min(len(familial), 2):
        remedy = f"Supply complete {' and '.join(label for label in SHARING if label not in informative)} pairs."
    elif selected and levels is not None and not known:
        remedy = "Ascertained pairs do not show how common the trait is: supply the prevalence, or the thresholds."
    else:
        remedy = "Supply more pairs, or drop a component or a covariate that repeats another."
    fit = Fit(
        problem,
        model,
        remedy=remedy,
        allow_unidentified=allow_unidentified,
        identified=len(familial) <= len(informative),
        bounded=[name for letter in familial for name in (letter, _SHARES[letter])] if nonnegative else (),
    )
    on_bound = ("E" if name in familial and fit.estimates[name] != 0 else name for name in fit.at_bound)
    fit.at_bound = tuple(dict.fromkeys(on_bound))
    return fit


def _refuse_hidden_ascertainment(highest: Floats, lowest_level: float) -> None:
    """A sample of affected pairs, fitted as if it were random, gives estimates that look sound and are not."""
    if len(highest) and highest.min() > lowest_level:
        raise InputError(
            "No pair has two unaffected twins, so the pairs seem to have been ascertained. Mark the cells that could "
            "not be sampled with -1, or name the ascertainment: complete, single, incomplete, twin1, or none."
        )


def _report(trait: Trait, familial: Sequence[str], adjusted: bool, free: Values) -> dict[str, Any]:
    # E's share is exp(-total size), and the components divide the rest by size. So the shares sum to 1 and E stays
    # above 0 with no constraint but a box.
    total = sum(free[name] for name in familial)
    shares = {name: free[name] * exprel(-total) for name in familial} | {"E": np.exp(-total)}
    own = trait.report(free)
    correlations = {
        f"r_{label.lower()}": sum(shares[name] * sharing[name] for name in familial)
        for label, sharing in SHARING.items()
    }
    if trait.levels is not None:
        prevalence = {"prevalence": ndtr(-own["t"])} if "t" in own and not adjusted else {}
        return shares | own | prevalence | correlations
    variances = {name: share * own["V"] for name, share in shares.items()}
    return variances | own | {_SHARES[name]: share for name, share in shares.items()} | correlations


def _predict(trait: Trait, familial: Sequence[str], sharing: Mapping[str, float], p: Values, d: Values) -> Normal:
    estimated = trait.variance_name in trait.free
    total = sum((p[name] for name in familial), p["E"]) if estimated else trait.variance(p)
    shared = sum(p[name] * sharing[name] for name in familial)
    return Normal(trait.means(p, d), [[total, shared], [shared, total]], trait.thresholds(p))
