"""A likelihood with its free parameters: maximising it, profiling it, and telling whether it is identified."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from allel_retroarg.ascertainment.gaussian import Floats
from allel_retroarg.ascertainment.likelihood import Likelihood, Values, every_cell
from allel_retroarg.ascertainment.minimum import Minimum, minimise
from allel_retroarg.errors import InputError, LimitError

MAX_PARAMETERS = 60

_MAX_CELLS = 500
_STIFFNESS = 20.0


@dataclass(frozen=True)
class Free:
    """A parameter as the optimiser sees it: of order 1, and constrained only by its bounds."""

    start: float
    lower: float = -np.inf
    upper: float = np.inf


class Problem:
    """`report` turns the free parameters into the named quantities that the model uses and the user reads."""

    def __init__(self, likelihood: Likelihood, free: Mapping[str, Free], report: Callable[[Values], Values]) -> None:
        if len(free) > MAX_PARAMETERS:
            raise LimitError(f"The model has {len(free)} parameters; the limit is {MAX_PARAMETERS}. Simplify it.")
        if not likelihood.blocks:
            raise InputError("No row has both a value and a frequency above 0, so there is nothing to fit.")
        self.likelihood, self.names, self._report = likelihood, list(free), report
        self.start, self.lower, self.upper = (
            np.array([(p.start, p.lower, p.upper) for p in free.values()]).reshape(-1, 3).T
        )

    def quantities(self, points: Floats) -> dict[str, Floats]:
        """Each reported quantity as (points, 1)."""
        reported = self._report(dict(zip(self.names, points.T[:, :, None], strict=True)))
        return {name: v if getattr(v, "ndim", 0) else np.full((len(points), 1), v) for name, v in reported.items()}

    def maximise(self, near: Minimum | None = None, pull: Mapping[str, tuple[float, float]] | None = None) -> Minimum:
        """Minimise -2 ln L, plus ((quantity - target) / slack)^2 for each `pull[quantity] = (target, slack)`."""

        def objective(points: Floats) -> Floats:
            quantities = self.quantities(points)
            total = self.likelihood.minus2lnl(quantities, len(points))
            for name, (target, slack) in (pull or {}).items():
                total += np.nan_to_num(((quantities[name][:, 0] - target) / slack) ** 2, nan=np.inf)
            return total

        with np.errstate(all="ignore"):
            start, steps = (near.point, near.steps) if near else (self.start, None)
            return minimise(objective, start, self.lower, self.upper, steps)

    def at(self, point: Floats) -> tuple[float, dict[str, float]]:
        """-2 ln L and the quantities at one point."""
        with np.errstate(all="ignore"):
            quantities = self.quantities(point[None])
            value = self.likelihood.minus2lnl(quantities, 1)
        return float(value[0]), {name: float(column[0, 0]) for name, column in quantities.items()}

    def around(self, point: Floats, steps: Floats) -> dict[str, Floats]:
        """The quantities one step up each axis, then one step down each."""
        with np.errstate(all="ignore"):
            return self.quantities(point + np.vstack([np.diag(steps), -np.diag(steps)]))

    def tables_identify(self) -> bool:
        """For contingency tables, whether the cells' probabilities move in as many ways as there are parameters.

        This is asked at the start, since a bound can pin the estimates to one end of a ridge and hide it.
        """
        blocks, size = self.likelihood.blocks, len(self.names)
        cells = (np.prod([len(block.group.levels[name]) for name in block.categories]) for block in blocks)
        if not size or not all(block.tabular for block in blocks) or max(cells) > _MAX_CELLS:
            return True
        nearby = self.around(self.start, np.full(size, 1e-5))
        with np.errstate(all="ignore"):
            logs = np.hstack([every_cell(block).log_likelihood(nearby) for block in blocks])
        logs = logs[:, np.isfinite(logs).all(axis=0)]
        singular = np.linalg.svd((logs[:size] - logs[size:]) / 2e-5, compute_uv=False)
        return bool((singular > 1e-6).sum() == size)

    def covariance(self, best: Minimum) -> Floats:
        """Of the free parameters: the inverse information, or the sandwich when families carry sampling weights."""
        inverse = np.linalg.inv(best.hessian / 2)
        if not self.likelihood.weighted:
            return inverse
        nearby, size = self.around(best.point, best.steps), len(self.names)
        variability = np.zeros((size, size))
        for block in self.likelihood.blocks:
            logs = block.log_likelihood(nearby)
            scores = (logs[:size] - logs[size:]) / (2 * best.steps[:, None]) * block.weight
            variability += (scores * block.frequency) @ scores.T
        return inverse @ variability @ inverse

    def profile_limit(self, best: Minimum, name: str, rise: float, first_offset: float) -> float:
        """The quantity's value where its profile has risen by `rise`, or the end of its range if that comes first.

        Whatever its strength, a pull on the quantity leaves the fit on the profile, so no constraint has to be met
        exactly: the search is over how far away the pull's target lies.
        """
        from scipy.optimize import brentq  # slow to import

        estimate = self.at(best.point)[1][name]
        visited = {0.0: best}

        @cache
        def visit(offset: float, stiffness: float) -> tuple[float, float]:
            if offset == 0:
                return -np.sqrt(rise), estimate
            near = visited[max((seen for seen in visited if abs(seen) <= abs(offset)), key=abs)]
            visited[offset] = self.maximise(near, {name: (estimate + offset, offset / stiffness)})
            value, quantities = self.at(visited[offset].point)
            return np.sqrt(max(value - best.value, 0)) - np.sqrt(rise), quantities[name]

        inner, outer, stiffness, stopped = 0.0, first_offset, _STIFFNESS, np.nan
        for _ in range(60):
            excess, reached = visit(outer, stiffness)
            if excess >= 0:
                root = brentq(lambda *pull: visit(*pull)[0], inner, outer, (stiffness,), xtol=1e-6 * abs(outer))
                return visit(root, stiffness)[1]
            travelled = reached - estimate
            if abs(travelled) > abs(outer) / 2:
                inner, outer = outer, 2 * outer
            elif abs(reached - stopped) <= 1e-6 * abs(travelled) or stiffness > 1e4:
                return reached
            else:  # a bound stops a harder pull at the same place, and a steep slope does not
                inner, outer, stiffness, stopped = 0.0, 3 * travelled or outer / 30, 10 * stiffness, reached
        return float(np.copysign(np.inf, first_offset))

    def hold(self, best: Minimum, values: Mapping[str, float], scales: Mapping[str, float]) -> float:
        """The least -2 ln L with some quantities held at `values`, by the method of multipliers."""
        estimates = self.at(best.point)[1]
        span = {name: max(abs(value - estimates[name]), scales[name], 1e-12) for name, value in values.items()}
        shift, stiffness, last = dict.fromkeys(values, 0.0), _STIFFNESS, np.inf
        for _ in range(25):
            best = self.maximise(best, {name: (values[name] + shift[name], span[name] / stiffness) for name in values})
            value, reached = self.at(best.point)
            gaps = {name: values[name] - reached[name] for name in values}
            worst = max(abs(gaps[name]) / span[name] for name in values)
            if worst < 1e-7:
                return value
            growth, last = 4 if worst > last / 20 else 1, worst
            shift = {name: (shift[name] + gaps[name]) / growth**2 for name in values}
            stiffness *= growth
        shown = ", ".join(f"{name} = {value:g}" for name, value in values.items())
        raise InputError(f"The model cannot take {shown}. Give values that are within its bounds and agree.")


def least_curvature(best: Minimum) -> float:
    """How steeply -2 ln L rises in its flattest open direction, from 0 on a ridge to 1 for independent estimates."""
    hessian = best.hessian[np.ix_(best.free, best.free)]
    if not (hessian.diagonal() > 0).all():
        return 0.0
    scale = np.sqrt(hessian.diagonal())
    return float(np.linalg.eigvalsh(hessian / np.outer(scale, scale)).min(initial=1))
