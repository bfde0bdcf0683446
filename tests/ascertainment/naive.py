"""The same likelihoods, one family at a time with SciPy's distributions. Nothing here imports the package."""

from itertools import product

import numpy as np
from scipy import integrate, optimize, special, stats


def bivariate_rectangle(lower, upper, r):
    """By adaptive quadrature of a positive integrand, so it is accurate in the tails too."""
    s = np.sqrt(1 - r * r)

    def integrand(x):
        a, b = (lower[1] - r * x) / s, (upper[1] - r * x) / s
        inner = special.ndtr(-a) - special.ndtr(-b) if a > 0 else special.ndtr(b) - special.ndtr(a)
        return inner * np.exp(-x * x / 2) / np.sqrt(2 * np.pi)

    a, b = max(lower[0], -14), min(upper[0], 14)
    return integrate.quad(integrand, a, b, epsabs=0, epsrel=1e-11, limit=500, points=np.linspace(a, b, 15)[1:-1])[0]


def one_factor_rectangle(lower, upper, loadings):
    """Correlations are products of the loadings, so the variables are independent given one factor."""
    s = np.sqrt(1 - loadings**2)

    def integrand(z):
        inner = special.ndtr((upper - loadings * z) / s) - special.ndtr((lower - loadings * z) / s)
        return inner.prod() * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

    return integrate.quad(integrand, -10, 10, epsabs=1e-14, limit=500, points=np.linspace(-5, 5, 21))[0]


def cell_probabilities(r, thresholds):
    edges = [-np.inf, *thresholds, np.inf]
    cells = np.empty((len(edges) - 1,) * 2)
    for i, j in np.ndindex(cells.shape):
        cells[i, j] = rectangle([edges[i], edges[j]], [edges[i + 1], edges[j + 1]], [0, 0], [[1, r], [r, 1]])
    return cells


def rectangle(lower, upper, mean, cov):
    sd = np.sqrt(np.diag(cov))
    a, b = (np.asarray(lower) - mean) / sd, (np.asarray(upper) - mean) / sd
    if len(sd) == 1:
        return (special.ndtr(b) - special.ndtr(a))[0]
    if len(sd) == 2:
        return bivariate_rectangle(a, b, cov[0][1] / sd[0] / sd[1])
    return stats.multivariate_normal(mean, cov, seed=0).cdf(upper, lower_limit=lower)


def tables_minus2lnl(mz, dz, r_mz, r_dz, thresholds, weights):
    total = 0
    for table, r in ((np.array(mz), r_mz), (np.array(dz), r_dz)):
        sampled = cell_probabilities(r, thresholds) * weights * (table >= 0)
        total -= 2 * table[table > 0] @ np.log(sampled[table > 0] / sampled.sum())
    return total


def best_ace(mz, dz, thresholds, weights, starts):
    """The least -2 ln L of ACE at known thresholds."""

    def objective(x):
        return tables_minus2lnl(mz, dz, x[0], x[0] * (1 - x[1] / 2), thresholds, weights)

    return min(optimize.minimize(objective, x, bounds=[(0, 0.999), (0, 1)]).fun for x in starts)


def family_likelihood(values, mean, cov, thresholds):
    """`thresholds[i]` is None for a continuous value; NaN is missing."""
    values, mean, cov = np.array(values, float), np.array(mean, float), np.array(cov, float)
    seen = np.flatnonzero(~np.isnan(values))
    c, o = [i for i in seen if thresholds[i] is None], [i for i in seen if thresholds[i] is not None]
    likelihood, centre, spread = 1.0, mean[o], cov[np.ix_(o, o)]
    if c:
        likelihood = stats.multivariate_normal(mean[c], cov[np.ix_(c, c)]).pdf(values[c])
        slope = cov[np.ix_(o, c)] @ np.linalg.inv(cov[np.ix_(c, c)])
        centre, spread = centre + slope @ (values[c] - mean[c]), spread - slope @ cov[np.ix_(c, o)]
    if o:
        ends = np.array([[-np.inf, *thresholds[i], np.inf][int(values[i]) :][:2] for i in o])
        likelihood *= rectangle(ends[:, 0], ends[:, 1], centre, spread)
    return likelihood


def selected_probability(mean, cov, cuts, weights):
    edges = [-np.inf, *cuts, np.inf]
    return sum(
        weights[i][j] * rectangle([edges[i], edges[j]], [edges[i + 1], edges[j + 1]], np.array(mean), np.array(cov))
        for i, j in product(range(len(cuts) + 1), repeat=2)
        if weights[i][j]
    )


def simulate_pairs(rng, n, a=0.5, c=0.2):
    """Standard liabilities of n MZ pairs and then n DZ pairs."""
    pairs = np.vstack([rng.multivariate_normal([0, 0], [[1, r], [r, 1]], n) for r in (a + c, a / 2 + c)])
    return {"zygosity": np.repeat(["MZ", "DZ"], n), "twin1": pairs[:, 0], "twin2": pairs[:, 1]}
