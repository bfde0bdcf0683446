"""Newton's method within bounds, for a function that is cheap to evaluate at many points at once.

SciPy's optimisers ask for one point at a time, and on a twin table nearly all of that time is overhead. Here one call
gives the gradient and the Hessian, and the last Hessian is the information matrix.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from allel_retroarg.ascertainment.gaussian import Floats

Objective = Callable[[Floats], Floats]  # (points, parameters) -> (points,), inf outside the domain

_MAX_ITERATIONS = 300
_TOLERANCE = 1e-7  # the fall in -2 ln L that the last step promises
_FLAT = 1e-7  # curvature, relative to that along the axes, below which differences are rounding error


@dataclass(frozen=True)
class Minimum:
    point: Floats
    value: float
    hessian: Floats
    steps: Floats  # finite-difference steps, fitted to the curvature along each axis
    free: NDArray[np.bool_]  # not at a bound
    converged: bool


@cache
def _stencil(size: int) -> tuple[Floats, tuple[NDArray[np.intp], ...]]:
    axes, pairs = np.eye(size), np.triu_indices(size, 1)
    half = np.vstack([axes, axes[pairs[0]] + axes[pairs[1]]])
    return np.vstack([np.zeros(size), half, -half]), pairs


def _differences(values: Floats, size: int) -> tuple[Floats, Floats]:
    """The gradient and the Hessian, in units of the steps."""
    i, j = _stencil(size)[1]
    forward, backward = (values[1:] - values[0]).reshape(2, -1)
    second = forward + backward
    hessian = np.diag(second[:size])
    hessian[i, j] = hessian[j, i] = (second[size:] - second[i] - second[j]) / 2
    return (forward[:size] - backward[:size]) / 2, hessian


def _direction(gradient: Floats, hessian: Floats, low: Floats, high: Floats, unit: float) -> tuple[Floats, float]:
    """A move between `low` and `high` towards the minimum of the quadratic model, and the fall that it promises."""
    move = np.zeros(len(gradient))
    index = np.flatnonzero(~((low >= 0) & (gradient > 0) | (high <= 0) & (gradient < 0)))
    if not len(index):
        return move, 0.0
    curvature, axes = np.linalg.eigh(hessian[index[:, None], index])
    slope = gradient[index] @ axes
    # Leave a saddle even where its slope is 0, as it is for a path coefficient at 0.
    saddle = curvature < -1e-3 * unit
    curvature = np.maximum(np.abs(curvature), _FLAT * unit)
    slope = np.where(saddle, np.copysign(np.maximum(np.abs(slope), 0.1 * np.sqrt(curvature)), slope), slope)
    # Along a ridge the slope is rounding error, and following it would never end.
    slope[(curvature < 1e-5 * unit) & (slope**2 < 100 * _TOLERANCE * curvature)] = 0
    gradient, hessian, low, high = axes @ slope, (axes * curvature) @ axes.T, low[index], high[index]

    step, free = np.zeros(len(index)), np.arange(len(index))
    while len(free):
        change = -np.linalg.solve(hessian[free[:, None], free], (gradient + hessian @ step)[free])
        room = np.where(change == 0, np.inf, (np.where(change > 0, high[free], low[free]) - step[free]) / change)
        first = room.argmin()
        step[free] += min(room[first], 1) * change
        if room[first] >= 1:
            break
        free = np.delete(free, first)
    move[index] = step
    return move, -float(gradient @ step + step @ hessian @ step / 2)


def minimise(objective: Objective, start: Floats, lower: Floats, upper: Floats, steps: Floats | None = None) -> Minimum:
    """Minimise -2 ln L over parameters that are scaled to be of order 1."""
    size = len(start)
    offsets = _stencil(size)[0]
    point, hessian, converged = start, np.full((size, size), np.nan), False
    steps = np.full(size, 1e-4) if steps is None else steps

    def inside(points: Floats) -> Floats:
        return np.where(points < lower + 1e-12, lower, np.where(points > upper - 1e-12, upper, points))

    values = objective(point + offsets * steps)
    for _ in range(_MAX_ITERATIONS):
        if not np.isfinite(values).all():
            steps = steps / 8
            if not np.isfinite(values[0]) or steps.max() < 1e-13:
                break
            values = objective(point + offsets * steps)
            continue
        gradient, second = _differences(values, size)
        hessian = second / np.outer(steps, steps)
        # Aim at second differences that are far above rounding error, yet span a small part of a standard error.
        unit, extent = max(1e-5, 1e-9 * abs(values[0])), max(1.0, np.abs(point).max(initial=0))
        wanted = np.minimum(steps * np.sqrt(unit / np.maximum(np.abs(second.diagonal()), 1e-4 * unit)), 0.01 * extent)
        trusted = ((wanted < 30 * steps) & (steps < 30 * wanted)).all()
        steps, ratio = wanted, wanted / steps
        scaled = gradient * ratio, second * np.outer(ratio, ratio)
        move, fall = _direction(*scaled, (lower - point) / steps, (upper - point) / steps, unit)
        move *= steps
        reach = np.abs(move).max(initial=0) / extent
        if fall < max(_TOLERANCE, 1e-13 * abs(values[0])) and trusted:
            converged = True
            if reach < 1e-2:  # a longer move runs along a ridge
                point, values = inside(point + move), values - fall
            break
        move /= max(1, reach)
        trial = inside(point + move)
        tried = objective(trial + offsets * steps)
        if not tried[0] < values[0]:
            shorter = inside(point + np.outer(0.4 ** np.arange(1, 17), move))
            heights = objective(shorter)
            if heights.min() < values[0]:
                trial = shorter[heights.argmin()]
            elif trusted:
                converged = fall < 1e-3 or bool(np.linalg.eigvalsh(scaled[1])[0] < 0)
                break
            else:
                trial = point
            tried = objective(trial + offsets * steps)
        point, values = trial, tried
    return Minimum(point, float(values[0]), hessian, steps, (point > lower) & (point < upper), converged)
