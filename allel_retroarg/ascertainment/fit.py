"""A fitted model: estimates, standard errors, profile intervals and likelihood-ratio tests."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import chdtrc, ndtri

from allel_retroarg.ascertainment.columns import listed
from allel_retroarg.ascertainment.gaussian import Floats
from allel_retroarg.ascertainment.likelihood import Block, every_cell
from allel_retroarg.ascertainment.problem import Problem, least_curvature
from allel_retroarg.errors import InputError

if TYPE_CHECKING:
    import polars as pl


class NotIdentifiedError(InputError):
    """A model whose parameters the data cannot tell apart."""


def frame(rows: Sequence[Sequence[Any]], **schema: type) -> "pl.DataFrame":
    import polars as pl  # slow to import, and not needed for the estimates

    return pl.DataFrame(rows, schema=schema, orient="row")


class Fit:
    """The maximum of a likelihood. The `fit_*` functions make it.

    Attributes: `model`, `estimates` and `standard_errors` (by name), `minus2lnl`, `aic`, `n_parameters`, `families`,
    `at_bound` (the parameters on a bound) and `identified`.
    """

    def __init__(
        self,
        problem: Problem,
        model: str,
        *,
        remedy: str = "Fix or drop a parameter.",
        allow_unidentified: bool = False,
        identified: bool = True,
        bounded: Sequence[str] = (),
        components: int = 1,
    ) -> None:
        """`bounded` names the variances that may not be negative, and `components` counts a mixture's."""
        refusal = NotIdentifiedError(
            f"These data cannot identify the {model} model: many estimates fit equally. {remedy}"
        )
        self.identified = identified and problem.tables_identify()
        if not (self.identified or allow_unidentified):
            raise refusal
        best = problem.maximise()
        if not np.isfinite(best.value):
            raise InputError(
                f"The {model} model gives these data no probability at its starting values. Check the thresholds, "
                "means and variances that were supplied, and that covariance matrices start positive definite."
            )
        if not (best.converged or allow_unidentified):
            raise NotIdentifiedError(
                f"The likelihood of the {model} model has no maximum that could be found. Look for too few families, "
                f"or for values that repeat or determine one another. {remedy}"
            )
        if self.identified and least_curvature(best) < 1e-3:
            best = problem.maximise(best)  # a bent ridge is flat only on its very crest
        self.identified = self.identified and best.converged and least_curvature(best) > 3e-6
        if not (self.identified or allow_unidentified):
            raise refusal
        self._problem, self._best, self._components = problem, best, components
        self.model, self.families, self.n_parameters = model, problem.likelihood.families, len(problem.names)
        self.minus2lnl, self.estimates = problem.at(best.point)
        self._bounded = set(bounded) & set(self.estimates)
        self.aic = self.minus2lnl + 2 * self.n_parameters
        self.at_bound = tuple(name for name, free in zip(problem.names, best.free, strict=True) if not free)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value:.4g}" for name, value in self.estimates.items())
        return f"<Fit {self.model}: {shown}; -2lnL={self.minus2lnl:.4f}>"

    @cached_property
    def _gradients(self) -> dict[str, Floats]:
        size, steps = self.n_parameters, self._best.steps
        nearby = self._problem.around(self._best.point, steps)
        return {name: (column[:size, 0] - column[size:, 0]) / (2 * steps) for name, column in nearby.items()}

    @cached_property
    def _scales(self) -> dict[str, float]:
        """How far each quantity moves with a small change in -2 ln L; 0 for one that was supplied."""
        nearby = self._problem.around(self._best.point, 10 * self._best.steps)
        return {name: 50 * np.nanmax(abs(nearby[name] - value), initial=0) for name, value in self.estimates.items()}

    @cached_property
    def standard_errors(self) -> dict[str, float | None]:
        """From the observed information. None for a supplied value, and for all when an estimate is on a bound."""
        if not self.identified or (self.at_bound and not self._problem.likelihood.weighted):
            return dict.fromkeys(self.estimates)
        covariance = self._problem.covariance(self._best)
        variances = {name: gradient @ covariance @ gradient for name, gradient in self._gradients.items()}
        return {name: float(np.sqrt(variance)) if variance > 0 else None for name, variance in variances.items()}

    @property
    def table(self) -> "pl.DataFrame":
        """parameter, estimate, se."""
        rows = [(name, value, self.standard_errors[name]) for name, value in self.estimates.items()]
        return frame(rows, parameter=str, estimate=float, se=float)

    def _known(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self.estimates:
                raise InputError(f"The {self.model} model has no {name!r}. It has {', '.join(self.estimates)}.")

    def _require_likelihood(self, purpose: str) -> None:
        if not self.identified:
            raise NotIdentifiedError(f"The {self.model} model is not identified, so it has no {purpose}.")
        if self._problem.likelihood.weighted:
            raise InputError(f"A fit with sampling weights has no {purpose}. Use its standard errors or intervals.")

    def intervals(self, parameters: str | Sequence[str] | None = None, level: float = 0.95) -> "pl.DataFrame":
        """parameter, estimate, se, lower, upper: profile-likelihood intervals, cut off at the bounds.

        With sampling weights, which make no true likelihood, they are Wald intervals from the sandwich errors.
        """
        names = listed(parameters) or list(self.estimates)
        self._known(names)
        if not 0 < level < 1:
            raise InputError(f"The level of an interval is between 0 and 1, such as 0.95, not {level}.")
        if not self.identified:
            self._require_likelihood("intervals")
        z, rows = float(ndtri((1 + level) / 2)), []
        for name in names:
            estimate, error = self.estimates[name], self.standard_errors[name]
            limits: list[float | None] = [None, None]
            if self._problem.likelihood.weighted:
                limits = [estimate - z * error, estimate + z * error] if error else limits
            elif self._scales[name]:
                offset = 1.1 * z * min(max(error or 0, self._scales[name]), 30 * self._scales[name])
                limits = [self._problem.profile_limit(self._best, name, z * z, side * offset) for side in (-1, 1)]
            rows.append((name, estimate, error, *limits))
        return frame(rows, parameter=str, estimate=float, se=float, lower=float, upper=float)

    def minus2lnl_at(self, values: Mapping[str, float]) -> float:
        """-2 ln L with these parameters changed and the rest at their estimates, without refitting."""
        self._known(list(values))
        point = {name: np.full((1, 1), float(value)) for name, value in {**self.estimates, **values}.items()}
        with np.errstate(all="ignore"):
            return float(self._problem.likelihood.minus2lnl(point, 1)[0])

    def test(self, values: Mapping[str, float]) -> "pl.DataFrame":
        """The likelihood-ratio test that some quantities have these values, with the other parameters refitted."""
        self._known(list(values))
        self._require_likelihood("likelihood-ratio test")
        slopes = np.array([self._gradients[name] / self._scales[name] for name in values if self._scales[name]])
        if not len(slopes):
            raise InputError("Give a value for at least one quantity that was estimated.")
        df = max(1, int(np.linalg.matrix_rank(slopes * self._best.steps, rtol=1e-5)))
        held = self._problem.hold(self._best, values, self._scales)
        label = ", ".join(f"{name}={value:g}" for name, value in values.items())
        on_bound = any(value == 0 and name in self._bounded for name, value in values.items())
        return self._tests([(label, self.n_parameters - df, held, on_bound)])

    def compare(self, *nested: "Fit") -> "pl.DataFrame":
        """Likelihood-ratio tests of simpler models of the same data against this one."""
        for fit in nested:
            self._require_likelihood("likelihood-ratio test")
            fit._require_likelihood("likelihood-ratio test")
            if fit._components != self._components:
                raise InputError("The likelihood ratio between mixtures is not chi-squared. Use mixture_test.")
            if not np.isclose(fit.families, self.families):
                raise InputError(f"The fits are of {self.families:g} and {fit.families:g} families. Use the same data.")
            smaller = fit.n_parameters < self.n_parameters and fit.minus2lnl > self.minus2lnl - 1e-4
            extra = {name.partition("_")[0] for name in set(fit.estimates) - set(self.estimates)}
            if not smaller or extra & {"A", "C", "D"}:
                raise InputError(f"The {fit.model} model is not nested in the {self.model} model. Compare their aic.")
        return self._tests(
            [(fit.model, fit.n_parameters, fit.minus2lnl, bool(self._bounded - set(fit.estimates))) for fit in nested]
        )

    def _tests(self, models: Sequence[tuple[str, int, float, bool]]) -> "pl.DataFrame":
        rows = []
        for label, size, value, on_bound in models:
            df, chi2 = self.n_parameters - size, max(value - self.minus2lnl, 0)
            chi2 *= chi2 > 1e-6
            plain = float(chdtrc(df, chi2))
            # A variance tested at 0 is on its bound. Half chi2(df - 1) and half chi2(df) is exact for one such
            # variance, and conservative for more.
            fewer = chdtrc(df - 1, chi2) if df > 1 else float(chi2 == 0)
            rows.append(
                (label, size, value, value + 2 * size, chi2, df, (plain + fewer) / 2 if on_bound else plain, plain)
            )
        return frame(
            rows, model=str, parameters=int, minus2lnl=float, aic=float, chi2=float, df=int, p_value=float, p_chi2=float
        )

    @property
    def tabular(self) -> bool:
        """Whether the data are counts in contingency tables, which have expected counts and a goodness of fit."""
        likelihood = self._problem.likelihood
        return all(block.tabular for block in likelihood.blocks) and not likelihood.weighted

    def _cells(self) -> list[tuple[Block, Floats]]:
        if not self.tabular:
            raise InputError("Expected counts need ordinal data without covariates or sampling weights.")
        point = self._problem.quantities(self._best.point[None])
        blocks = [every_cell(block) for block in self._problem.likelihood.blocks]
        with np.errstate(all="ignore"):
            return [(block, block.frequency.sum() * np.exp(block.log_likelihood(point)[0])) for block in blocks]

    def expected(self) -> "pl.DataFrame":
        """group, each column's category, and the observed and expected count of each cell that could be sampled."""
        import polars as pl

        parts = []
        for block, expected in self._cells():
            cells = {name: block.group.levels[name][index].astype(int) for name, index in block.categories.items()}
            parts.append(
                pl.DataFrame({"group": block.group.label, **cells, "observed": block.frequency, "expected": expected})
            )
        return pl.concat(parts, how="diagonal").select(pl.exclude("observed", "expected"), "observed", "expected")

    def goodness_of_fit(self) -> "pl.DataFrame":
        """g2, df, p_value: the likelihood-ratio test against the saturated tables."""
        cells = self._cells()
        observed = np.concatenate([block.frequency for block, _ in cells])
        saturated = sum(
            b.frequency[b.frequency > 0] @ np.log(b.frequency[b.frequency > 0] / b.frequency.sum()) for b, _ in cells
        )
        g2, df = max(self.minus2lnl + 2 * saturated, 0), len(observed) - len(cells) - self.n_parameters
        return frame([(g2, df, float(chdtrc(df, g2)) if df > 0 else None)], g2=float, df=int, p_value=float)
