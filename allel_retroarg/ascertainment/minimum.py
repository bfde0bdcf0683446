"""The minimum of -2 ln L, by SciPy, and the information matrix there.

The likelihood is cheap to evaluate at many points at once, so one call gives all the differences of a gradient.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from allel_retroarg.ascertainment.gaussian import Floats

Objective = Callable[[Floats], Floats]  # (points, parameters) -> (points,), inf outside the domain

_ROUNDS = 12
_FARTHEST = 100  # a parameter of order 1 that moves this far is running off, until rounding error stops it
_TOLERANCE = 1e-7  # a round that lowers -2 ln L by less is the last


@dataclass(frozen=True)
class Minimum:
    point: Floats
    value: float
    hessian: Floats
    steps: Floats  # finite-difference steps, fitted to the curvature along each axis
    free: NDArray[np.bool_]  # not at a bound
    converged: bool


def _curvature(objective: Objective, point: Floats, steps: Floats) -> tuple[float, Floats, Floats]:
    """The value, the Hessian, and steps that rise far above rounding error, yet span little of a standard error."""
    size = len(point)
    axes, (i, j) = np.eye(size), np.triu_indices(size, 1)
    half = np.vstack([axes, axes[i] + axes[j]])
    hessian, extent = np.full((size, size), np.nan), max(1.0, np.abs(point).max(initial=0))
    for _ in range(_ROUNDS):
        values = objective(point + np.vstack([np.zeros(size), half, -half]) * steps)
        if not np.isfinite(values).all():
            steps = steps / 8
            continue
        second = (values[1:] - values[0]).reshape(2, -1).sum(axis=0)
        hessian = np.diag(second[:size])
        hessian[i, j] = hessian[j, i] = (second[size:] - second[i] - second[j]) / 2
        hessian /= np.outer(steps, steps)
        unit = max(1e-5, 1e-9 * abs(values[0]))
        used, steps = (
            steps,
            np.minimum(steps * np.sqrt(unit / np.maximum(abs(second[:size]), 1e-4 * unit)), extent / 100),
        )
        if (abs(np.log(steps / used)) < np.log(30)).all():
            break
    return float(values[0]), hessian, steps


def minimise(objective: Objective, start: Floats, lower: Floats, upper: Floats, tried: Floats | None = None) -> Minimum:
    """Minimise -2 ln L over parameters of order 1, in rounds that each start on axes of equal curvature."""
    from scipy.optimize import minimize  # slow to import

    size, point, converged = len(start), start, not len(start)
    around = np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    value, hessian, steps = _curvature(objective, point, np.full(size, 1e-4) if tried is None else tried)

    def with_gradient(move: Floats) -> tuple[float, Floats]:
        values = objective(point + basis @ move + around * steps / 4) - value
        slopes = (values[1 : size + 1] - values[size + 1 :]) * 2 / steps
        return (values[0], slopes @ basis) if np.isfinite(values).all() else (1e10, np.zeros(size))

    for _ in range(_ROUNDS if size and np.isfinite(hessian).all() else 0):
        curvature, axes = np.linalg.eigh(hessian)
        basis = axes / np.sqrt(np.maximum(abs(curvature), 1e-2))
        room, sides = np.r_[point - lower, upper - point], np.vstack([basis, -basis])
        room, sides = room[room < np.inf], sides[room < np.inf]
        bounds = {"type": "ineq", "fun": lambda move, a=sides, b=room: a @ move + b, "jac": lambda _, a=sides: a}
        # Leave a saddle even where its slope is 0, as it is for a path coefficient at 0.
        first = 0.01 * (curvature < -1e-2)
        options = {"ftol": max(1e-13, 3e-16 * abs(value)), "maxiter": 30}
        found = minimize(
            with_gradient, first, jac=True, method="SLSQP", constraints=[bounds] * bool(len(room)), options=options
        )
        trial = point + basis @ found.x
        trial = np.where(trial < lower + 1e-9, lower, np.where(trial > upper - 1e-9, upper, trial))
        fall = value - objective(trial[None])[0]
        if fall > 0:
            point, (value, hessian, steps) = trial, _curvature(objective, trial, steps)
        converged = not fall > max(_TOLERANCE, 1e-13 * abs(value))
        if converged or not np.isfinite(hessian).all():
            break
    converged = converged and bool((abs(point - start) < _FARTHEST).all())
    return Minimum(point, value, hessian, steps, (point > lower) & (point < upper), converged)
