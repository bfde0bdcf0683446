"""The two-stage twin design: all are screened, and pairs are examined according to their screens."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from allel_retroarg.ascertainment.columns import Columns, Pair
from allel_retroarg.ascertainment.fit import Fit
from allel_retroarg.ascertainment.likelihood import Group, Likelihood, Normal, Values
from allel_retroarg.ascertainment.pairs import SHARING, familial_components, twin_columns
from allel_retroarg.ascertainment.problem import Free, Problem
from allel_retroarg.ascertainment.selection import Selection
from allel_retroarg.ascertainment.traits import Trait, find_levels, refuse_unused
from allel_retroarg.errors import InputError

_STAGES = ("screen", "exam")


def fit_screened(
    data: Any,
    screen: Pair = "screen",
    exam: Pair = "exam",
    model: str = "ACE",
    *,
    undersampling: float | None = None,
    above: float | None = None,
    zygosity: str = "zygosity",
    ordinal: tuple[bool | None, bool | None] = (None, None),
    frequency: str | None = None,
    known: Mapping[str, float] | None = None,
    allow_unidentified: bool = False,
) -> Fit:
    """Fit a bivariate twin model to a screen and an examination, each ordinal or continuous.

    If the data hold every screened pair, with the examination missing where there was none, no correction is needed.
    If they hold only the examined pairs, `undersampling` is the share of pairs with two negative screens that were
    examined, from 0 to 1. A screen is positive when it is `above` a value; by default, in any category but the lowest.

    `A_screen`, `A_exam` and their like are shares of each trait's variance, and `A_cross` and its like are the parts
    of the correlation `r` between the two. `known` supplies means, variances or thresholds, such as `t_screen`.
    """
    familial = familial_components(model, allow_unidentified)
    columns = Columns(data)
    counts = columns.counts(frequency)
    traits = []
    for stage, pair, kind in zip(_STAGES, (screen, exam), ordinal, strict=True):
        both = twin_columns(columns, pair)
        traits.append(Trait(both, find_levels(both, kind), counts, suffix=f"_{stage}", known=known))
    refuse_unused(known or {}, traits)
    values = traits[0].columns | traits[1].columns
    if len(values) < 4:
        raise InputError("The screen and the examination need two columns each, all different.")
    selection = _selection(traits[0], undersampling, above)
    monozygotic = columns.monozygotic(zygosity)
    levels = traits[0].column_levels() | traits[1].column_levels()
    groups = [
        Group(
            label,
            values,
            levels,
            partial(_predict, traits, familial, SHARING[label]),
            rows,
            {},
            counts,
            None,
            selection,
            True,
        )
        for label, rows in (("MZ", np.flatnonzero(monozygotic)), ("DZ", np.flatnonzero(~monozygotic)))
    ]
    # Cholesky factors keep each component's matrix positive semi-definite. They are in units of E's deviations.
    free = {
        f"{name}{path}": Free(start) for name in familial for path, start in (("11", 0.7), ("21", 0.4), ("22", 0.5))
    }
    free |= {"r_E": Free(0.3, -1 + 1e-6, 1 - 1e-6)} | traits[0].free | traits[1].free
    fit = Fit(
        Problem(Likelihood(groups), free, partial(_report, traits, familial)),
        "".join(familial) + "E",
        remedy="Supply the screen's threshold, or its mean and variance, or drop a component.",
        allow_unidentified=allow_unidentified,
        identified=len(familial) <= sum(bool(len(group.rows)) for group in groups),
        bounded=[f"{name}_{stage}" for name in familial for stage in _STAGES],
    )
    # A Cholesky factor has no bounds, but its square does.
    shares = [f"{name}_{stage}" for stage in _STAGES for name in familial]
    fit.at_bound += tuple(name for name in shares if fit.estimates[name] < 1e-8)
    return fit


def _selection(screen: Trait, undersampling: float | None, above: float | None) -> Selection | None:
    if undersampling is None:
        if above is not None:
            raise InputError("above says which screens are positive, and matters only with undersampling. Give both.")
        if screen.levels is not None and not (np.maximum(*screen.columns.values()) == screen.levels[0]).any():
            raise InputError("No pair has two negative screens. Add those pairs, or give undersampling as 0.")
        return None
    if not 0 <= undersampling <= 1:
        raise InputError(f"undersampling is a share from 0 to 1, such as 0.1 for one pair in ten, not {undersampling}.")
    if above is None:
        if screen.levels is None:
            raise InputError("The screen is continuous, so give the value above which it is positive.")
        above = screen.levels[0]
    return Selection(dict.fromkeys(screen.columns, above), np.array([[undersampling, 1], [1, 1]]))


def _report(traits: Sequence[Trait], familial: Sequence[str], free: Values) -> dict[str, Any]:
    parts = {}
    for name in familial:
        first, joint, second = (free[name + path] for path in ("11", "21", "22"))
        parts[name] = first**2, joint**2 + second**2, first * joint
    parts["E"] = 1.0, 1.0, free["r_E"]
    totals = [sum(part[i] for part in parts.values()) for i in range(2)]
    totals.append(np.sqrt(totals[0] * totals[1]))
    shares = {
        f"{name}_{label}": part[i] / totals[i]
        for i, label in enumerate((*_STAGES, "cross"))
        for name, part in parts.items()
    }
    return (
        shares | {"r": sum(shares[f"{name}_cross"] for name in parts)} | traits[0].report(free) | traits[1].report(free)
    )


def _predict(
    traits: Sequence[Trait], familial: Sequence[str], sharing: Mapping[str, float], p: Values, d: Values
) -> Normal:
    variances = [trait.variance(p) for trait in traits]
    joint = np.sqrt(variances[0] * variances[1])
    screen, exam, cross = (
        scale * sum(sharing[name] * p[f"{name}_{label}"] for name in familial)
        for label, scale in zip((*_STAGES, "cross"), (*variances, joint), strict=True)
    )
    within = joint * sum(p[f"{name}_cross"] for name in (*familial, "E"))
    cov = [
        [variances[0], screen, within, cross],
        [screen, variances[0], cross, within],
        [within, cross, variances[1], exam],
        [cross, within, exam, variances[1]],
    ]
    return Normal(traits[0].means(p, d) + traits[1].means(p, d), cov, traits[0].thresholds(p) | traits[1].thresholds(p))
