"""Conditioning and rectangle probabilities of the multivariate normal distribution.

A vector is a list of arrays and a matrix a list of such lists. The arrays broadcast together, so one call serves
every family at every trial value of the parameters, and what is common to all families is computed once.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, owens_t

from allel_retroarg.errors import InputError, LimitError

Floats = NDArray[Any]
Vector = Sequence[Any]
Matrix = Sequence[Sequence[Any]]

MAX_EXACT_DIMENSIONS = 6
MAX_DIMENSIONS = 100

_FAR = 40.0  # standard deviations beyond which a tail's area is 0 in float64
_TINY = 1e-100
_LAGUERRE = np.polynomial.laguerre.laggauss(14)
_LEGENDRE = np.polynomial.legendre.leggauss(20)
# Nodes crowd towards the end of Plackett's path, where a nearly singular matrix makes the integrand steep.
_PATH = 1 - ((1 - _LEGENDRE[0]) / 2) ** 3
_PATH_WEIGHTS = 1.5 * _LEGENDRE[1] * ((1 - _LEGENDRE[0]) / 2) ** 2
_PATH_BLOCK = 1024


def select(mean: Vector, cov: Matrix, order: Sequence[int]) -> tuple[Vector, Matrix]:
    """The moments of some of the variables, in the order given."""
    return [mean[i] for i in order], [[cov[i][j] for j in order] for i in order]


def condition(mean: Vector, cov: Matrix, value: Any) -> tuple[Floats, Vector, Matrix]:
    """The log density of the first variable at `value`, and the moments of the others given that value."""
    variance, residual = cov[0][0], value - mean[0]
    rest = range(1, len(mean))
    slope = {i: np.divide(cov[0][i], variance) for i in rest}
    upper = {(i, j): cov[i][j] - slope[i] * cov[0][j] for i in rest for j in rest if i <= j}
    return (
        residual * residual * np.divide(-0.5, variance) - 0.5 * np.log(2 * np.pi * variance),
        [mean[i] + slope[i] * residual for i in rest],
        [[upper[min(i, j), max(i, j)] for j in rest] for i in rest],
    )


def _standardise(cov: Matrix) -> tuple[Vector, Matrix]:
    sd = [np.sqrt(row[i]) for i, row in enumerate(cov)]
    return sd, [[1.0 if i == j else c / (sd[i] * sd[j]) for j, c in enumerate(row)] for i, row in enumerate(cov)]


def _bivariate_orthant(h: Floats, r: Floats) -> Floats:
    """P(X > h[0], Y > h[1]) as the sum of two wedges, each Q(h) / 2 - T(h, a) with Owen's (1956) T.

    That difference cancels in the tails, so there a wedge is integrated directly and keeps its relative accuracy.
    """
    h = np.where(h == 0, _TINY, h)
    size = np.abs(h)
    reach = (h[::-1] - r * h) / (np.sqrt((1 - r) * (1 + r)) + _TINY)
    wedge = 0.5 * ndtr(-size) - owens_t(size, reach / size)
    thin = reach > 3.5
    if thin.any():
        side, base = size[thin], reach[thin] ** 2
        along = base[:, None] + 2 * _LAGUERRE[0]
        integral = (1 / ((along + side[:, None] ** 2) * np.sqrt(along))) @ _LAGUERRE[1]
        wedge[thin] = integral * side * np.exp(-0.5 * (side**2 + base)) / (2 * np.pi)
    wedge *= np.sign(h)
    return wedge[0] + wedge[1] + (np.maximum(h[0], h[1]) < 0)


def _orthant(h: Floats, r: Matrix) -> Floats:
    """P(X > h) for standard normals. `h` is (variables, n); the correlations off the diagonal are (n,).

    Above two dimensions this is Plackett's (1954) identity: start with the first two variables independent of the
    rest, and integrate the derivative in each correlation that joins the two sets, an orthant of two fewer variables.
    """
    k, n = h.shape
    if k == 1:
        return ndtr(-h[0])
    if k == 2:
        return _bivariate_orthant(h, r[0][1])
    if n > _PATH_BLOCK:
        parts = [slice(start, start + _PATH_BLOCK) for start in range(0, n, _PATH_BLOCK)]
        return np.concatenate([_orthant(h[:, part], _take(r, part)) for part in parts])
    total = _orthant(h[:2], r) * _orthant(h[2:], [row[2:] for row in r[2:]])
    path = [[r[i][j] * _PATH[:, None] if (i < 2) != (j < 2) else r[i][j] for j in range(k)] for i in range(k)]
    shape = (len(_PATH), n)
    for i, j in product(range(2), range(2, k)):
        others = [m for m in range(k) if m not in (i, j)]
        first, mean, cov = condition(*select([0.0] * k, path, [i, j, *others]), h[i])
        second, mean, cov = condition(mean, cov, h[j])
        sd, partial = _standardise(cov)
        limits = np.array([((h[m] - mean[a]) / sd[a]).ravel() for a, m in enumerate(others)])
        inner = _orthant(
            limits, [[c if a == b else c.ravel() for b, c in enumerate(row)] for a, row in enumerate(partial)]
        )
        total += r[i][j] * (_PATH_WEIGHTS @ (np.exp(first + second) * inner.reshape(shape)))
    return total


def _take(r: Matrix, index: Any) -> Matrix:
    return [[c if i == j else c[index] for j, c in enumerate(row)] for i, row in enumerate(r)]


def rectangle(lower: Vector, upper: Vector, mean: Vector, cov: Matrix) -> Floats:
    """P(lower < X < upper), smooth in its arguments; NaN where `cov` is not a covariance matrix."""
    k = len(mean)
    sd, r = _standardise(cov)
    shape = np.broadcast(*lower, *upper, *mean, *(r[i][j] for i in range(k) for j in range(i)), *sd).shape
    ends = np.empty((2, k, *shape))
    for i in range(k):
        ends[0, i], ends[1, i] = (lower[i] - mean[i]) / sd[i], (upper[i] - mean[i]) / sd[i]
    low, high = np.minimum(np.maximum(ends, -_FAR), _FAR)

    # Reflect each axis so that the rectangle's densest corner is its lowest: the other corners' orthants, which are
    # subtracted, are then the smaller ones, and an infinite side has none.
    middle = low + high
    if k > 1 and np.isfinite(ends).all(axis=0).any():
        nearest = np.minimum(np.maximum(low, 0), high)
        for i in range(k):
            middle[i] -= 2 * sum(r[i][j] * nearest[j] for j in range(k) if j != i) / (k - 1)
    sign = np.where(middle < 0, -1.0, 1.0)
    low, high = np.where(middle < 0, (-high, -low), (low, high)).reshape(2, k, -1)
    signed = {(i, j): (r[i][j] * sign[i] * sign[j]).ravel() for i in range(k) for j in range(i)}
    r = [[signed.get((max(i, j), min(i, j)), 1.0) for j in range(k)] for i in range(k)]

    total = _orthant(low, r)
    finite = high < _FAR
    if finite.any():
        corners = np.array(list(product((False, True), repeat=k))[1:])
        corner, case = np.nonzero((finite | ~corners[:, :, None]).all(axis=1))
        terms = _orthant(np.where(corners[corner].T, high[:, case], low[:, case]), _take(r, case))
        total += np.bincount(case, terms * (-1.0) ** corners.sum(axis=1)[corner], len(total))
    return (np.maximum(total, 0) * (low < high).all(axis=0)).reshape(shape)


def rectangle_probability(lower: ArrayLike, upper: ArrayLike, cov: ArrayLike, mean: ArrayLike = 0.0) -> Any:
    """P(lower < X < upper) for a multivariate normal X: Mx's \\mnor.

    `lower`, `upper` and `mean` are (..., k) and `cov` is (..., k, k); leading axes broadcast, and give the result's
    shape. Limits may be infinite. Up to six variables are integrated by quadrature, and more by SciPy's
    quasi-Monte Carlo with a fixed seed.
    """
    try:
        matrix = np.asarray(cov, dtype=float)
        if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2] or not matrix.size:
            raise ValueError(f"cov has shape {matrix.shape}")
        vectors = (np.asarray(vector, dtype=float) for vector in (lower, upper, mean))
        low, high, centre, variance = np.broadcast_arrays(*vectors, np.diagonal(matrix, axis1=-2, axis2=-1))
        if low.shape[-1] != matrix.shape[-1]:
            raise ValueError(f"{low.shape[-1]} limits for {matrix.shape[-1]} variable")
    except (TypeError, ValueError) as error:
        raise InputError(f"Give k lower limits, k upper limits and a k x k covariance matrix ({error}).") from error
    k = matrix.shape[-1]
    if k > MAX_DIMENSIONS:
        raise LimitError(f"A rectangle has {k} dimensions; the limit is {MAX_DIMENSIONS}.")
    if not ((low <= high).all() and np.isfinite(centre).all()):
        raise InputError(
            "Each lower limit must be at most its upper limit, and each mean finite. Use inf for no limit."
        )
    if not (np.isfinite(matrix).all() and (variance > 0).all() and np.allclose(matrix, matrix.swapaxes(-1, -2))):
        raise InputError("cov must be finite and symmetric, with positive variances.")
    sd = np.sqrt(np.diagonal(matrix, axis1=-2, axis2=-1))
    if np.linalg.eigvalsh(matrix / sd[..., None] / sd[..., None, :]).min() < (-1e-15 if k == 2 else 1e-12):
        raise InputError("cov is not positive definite. Check its correlations, or drop a variable that others fix.")
    if k <= MAX_EXACT_DIMENSIONS:
        columns = (list(np.moveaxis(vector, -1, 0)) for vector in (low, high, centre))
        with np.errstate(over="ignore", under="ignore"):
            return rectangle(*columns, list(np.moveaxis(matrix, (-2, -1), (0, 1))))[()]  # type: ignore[call-arg]

    from scipy.stats import multivariate_normal  # slow to import, and rarely needed

    def integrate(low: Floats, high: Floats, centre: Floats, matrix: Floats) -> float:
        return multivariate_normal(centre, matrix, seed=0).cdf(high, lower_limit=low)

    return np.vectorize(integrate, signature="(k),(k),(k),(k,k)->()")(low, high, centre, matrix)[()]
