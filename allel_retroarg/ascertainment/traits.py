"""One measured trait: its mean and variance, or its thresholds, and its regression on covariates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from allel_retroarg.ascertainment.columns import refuse_rows
from allel_retroarg.ascertainment.gaussian import Floats
from allel_retroarg.ascertainment.likelihood import Values
from allel_retroarg.ascertainment.problem import Free
from allel_retroarg.errors import InputError, LimitError

MAX_CATEGORIES = 20
MAX_IMPLIED_CATEGORIES = 10

_THRESHOLD_BOUND = 8.0


def find_levels(columns: Mapping[str, Floats], ordinal: bool | None) -> Floats | None:
    """The ascending categories of an ordinal trait, or None for a continuous one.

    Unless `ordinal` says, a trait is ordinal when it takes at most ten values, all of them whole numbers.
    """
    pooled = np.concatenate(list(columns.values()))
    pooled = pooled[~np.isnan(pooled)]
    names = " and ".join(columns)
    if not len(pooled) or pooled.min() == pooled.max():
        raise InputError(f"There are fewer than two different values in {names}, so there is nothing to fit.")
    if ordinal is False or (ordinal is None and (pooled != np.rint(pooled)).any()):
        return None
    levels = np.unique(pooled)
    if ordinal is None and len(levels) > MAX_IMPLIED_CATEGORIES:
        return None
    for name, column in columns.items():
        refuse_rows(
            (column < 0) | (column % 1 > 0),
            f"{name} is negative or a fraction, but categories are whole numbers from 0 up. "
            "Leave a missing value empty, or say that the trait is continuous.",
        )
        if ordinal is None and len(levels) > 2 and levels[-1] > levels[-2] + 1:
            refuse_rows(
                column == levels[-1],
                f"{name} is {levels[-1]:g}, which stands apart from the other categories as a code for missing would. "
                "Make it missing, or say that the trait is ordinal or continuous.",
            )
    if len(levels) > MAX_CATEGORIES:
        raise LimitError(
            f"There are {len(levels)} categories in {names}; the limit is {MAX_CATEGORIES}. "
            "Merge some, or treat the trait as continuous."
        )
    return levels


def threshold_names(levels: Floats, suffix: str = "") -> list[str]:
    """t for a binary trait; t1, t2 and so on for more categories."""
    return [f"t{suffix}"] if len(levels) == 2 else [f"t{i}{suffix}" for i in range(1, len(levels))]


class Trait:
    """The parameters of a trait that is measured in one column for each member of a family.

    Their names end in `suffix`. Those in `known` are supplied, and the rest are in `free`, standardised. With
    `members`, a suffix for each column, the members have thresholds of their own.
    """

    def __init__(
        self,
        columns: Mapping[str, Floats],
        levels: Floats | None,
        frequency: Floats | None,
        *,
        suffix: str = "",
        known: Mapping[str, float] | None = None,
        variance_name: str = "var",
        covariates: Mapping[str, Sequence[Floats]] | None = None,
        members: Sequence[str] | None = None,
    ) -> None:
        self.columns, self.levels, self.known = dict(columns), levels, dict(known or {})
        self.free: dict[str, Free] = {}
        self.mean_name, self.variance_name = f"mean{suffix}", variance_name + suffix
        pooled = np.concatenate(list(columns.values()))
        counts = np.ones(len(pooled)) if frequency is None else np.tile(frequency, len(columns))
        seen = ~np.isnan(pooled) & (counts > 0)
        if not seen.any():
            raise InputError(f"No row has both a value of {' or '.join(columns)} and a frequency above 0.")
        pooled, share = pooled[seen], counts[seen] / counts[seen].sum()

        self._thresholds: list[list[str]] = []
        self.centre, self.scale = 0.0, 1.0
        if levels is None:
            self._start_moments(pooled, share)
            self.suppliable = [self.mean_name, self.variance_name]
        else:
            self._thresholds = [threshold_names(levels, suffix + member) for member in members or [""] * len(columns)]
            self._start_thresholds(levels, np.bincount(levels.searchsorted(pooled), share, len(levels)))
            self.suppliable = list(dict.fromkeys(name for names in self._thresholds for name in names))

        # Covariates are centred for the optimiser, unless a supplied mean or threshold ties the model to their 0.
        centred = not any(name in self.known for name in self.suppliable if name != self.variance_name)
        self._slopes: dict[str, tuple[str, float, float]] = {}
        for covariate, parts in (covariates or {}).items():
            values = np.concatenate(parts)[seen]
            if values.min() == values.max():
                raise InputError(f"The covariate {covariate} has one value, so it explains nothing. Leave it out.")
            centre = share @ values if centred else 0.0
            self._slopes[f"b_{covariate}{suffix}"] = covariate, centre, np.sqrt(share @ (values - centre) ** 2)
            self.free[f"b_{covariate}{suffix}"] = Free(0)

    def _start_moments(self, values: Floats, share: Floats) -> None:
        self.centre = self.known.get(self.mean_name, float(share @ values))
        variance = self.known.get(self.variance_name, float(share @ (values - self.centre) ** 2))
        if not (np.isfinite(self.centre) and 0 < variance < np.inf):
            raise InputError(f"The mean of {' and '.join(self.columns)} must be finite, and its variance above 0.")
        self.scale = np.sqrt(variance)
        moments = {self.mean_name: Free(0), self.variance_name: Free(0)}
        self.free |= {name: free for name, free in moments.items() if name not in self.known}

    def _start_thresholds(self, levels: Floats, shares: Floats) -> None:
        below = np.cumsum(shares)[:-1]
        for names in self._thresholds:
            given = [i for i, name in enumerate(names) if name in self.known]
            values = np.array([self.known[names[i]] for i in given])
            if not ((np.abs(values) <= _THRESHOLD_BOUND).all() and (np.diff(values) > 0).all()):
                raise InputError(
                    "Thresholds are in standard deviations of liability, from -8 to 8, and ascend (so prevalences "
                    f"descend). These do not: {', '.join(f'{value:.4g}' for value in values)}."
                )
            starts = ndtri(np.interp(below, [0, *below[given], 1], [0, *ndtr(values), 1]))
            for i in set(range(len(names))) - set(given):
                if not shares[i : i + 2].all():
                    raise InputError(
                        f"Nobody is in category {levels[i + shares[i : i + 2].argmin()]:g}, so the threshold beside "
                        "it cannot be estimated. Merge it with a neighbour, or supply the thresholds."
                    )
                self.free[names[i]] = Free(starts[i], -_THRESHOLD_BOUND, _THRESHOLD_BOUND)

    def report(self, free: Values) -> dict[str, Any]:
        """The trait's parameters in the data's units, with the mean or thresholds at covariates of 0."""
        slopes = {name: free[name] * (self.scale / spread) for name, (_, _, spread) in self._slopes.items()}
        shift = sum(slopes[name] * centre for name, (_, centre, _) in self._slopes.items())
        if self.levels is not None:
            thresholds = {name: free[name] + shift if name in free else self.known[name] for name in self.suppliable}
            return thresholds | slopes
        mean = self.centre + self.scale * free.get(self.mean_name, 0) - shift
        variance = self.known.get(self.variance_name) or self.scale**2 * np.exp(free[self.variance_name])
        return {self.mean_name: mean, self.variance_name: variance} | slopes

    def variance(self, parameters: Values) -> Any:
        return parameters[self.variance_name] if self.levels is None else 1.0

    def means(self, parameters: Values, definitions: Values) -> list[Any]:
        """A mean for each member. Member i's value of a covariate is the definition variable `covariate/i`."""
        base = parameters[self.mean_name] if self.levels is None else 0.0
        return [
            sum((parameters[name] * definitions[f"{slope[0]}/{i}"] for name, slope in self._slopes.items()), base)
            for i in range(len(self.columns))
        ]

    def thresholds(self, parameters: Values) -> dict[str, list[Any]]:
        pairs = zip(self.columns, self._thresholds, strict=False)
        return {column: [parameters[name] for name in names] for column, names in pairs}

    def column_levels(self) -> dict[str, Floats]:
        return {} if self.levels is None else dict.fromkeys(self.columns, self.levels)


def refuse_unused(known: Mapping[str, float], traits: Sequence[Trait]) -> None:
    """Raise if a supplied value is not a mean, variance or threshold of one of the traits."""
    names = [name for trait in traits for name in trait.suppliable]
    for name in set(known) - set(names):
        raise InputError(f"{name!r} cannot be supplied. These can: {', '.join(names)}.")
