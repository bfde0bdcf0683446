"""The fine pass's sums and regressions, from their definitions."""

from itertools import product

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit


def consensus(alleles, weights, gap, discount):
    """Each site's majority, with a chromosome discounted for each mismatch between there and the gap."""
    founder = np.zeros(len(alleles), int)
    for side in (list(range(gap - 1, -1, -1)), list(range(gap, len(alleles)))):
        for i, k in enumerate(side):
            mismatches = (alleles[side[:i]] != founder[side[:i], None]).sum(axis=0)
            founder[k] = np.average(alleles[k], weights=weights * discount ** (mismatches - mismatches.min())) > 0.5
    return founder


def background(matches, weights, shrinkage, levels, floor):
    """The chance of each allele given the length of its chromosome's match with the founder on the left."""
    chance = np.empty(matches.shape)
    for k, same in enumerate(matches):
        runs = matches[:k][::-1].cumprod(axis=0).sum(axis=0)
        level = np.array([min(int(run).bit_length(), levels) for run in runs])
        for h in range(len(same)):
            share = (weights @ same + 0.5) / (weights.sum() + 1)
            others = (level == level[h]) & (np.arange(len(same)) != h)
            for group in [*(level > lower for lower in range(level[h])), others]:
                share = (weights[group] @ same[group] + shrinkage * share) / (weights[group].sum() + shrinkage)
            chance[k, h] = max(share if same[h] else 1 - share, floor)
    return chance


def breakpoints(emission, morgans, age, gap):
    """On each side of a gap's middle, the likelihood ratio times the chance of inheriting just 0, 1, ... sites."""
    place = np.cumsum(morgans)[:-1]
    mutation = np.cumsum(morgans)[gap] - morgans[gap] / 2
    sides = []
    for sites in (np.arange(gap)[::-1], np.arange(gap, len(emission))):
        reached = np.r_[1, np.exp(-age * np.abs(place[sites] - mutation)), 0]
        likelihood = np.vstack([np.ones(emission.shape[1]), emission[sites].cumprod(axis=0)])
        sides.append(-np.diff(reached)[:, None] * likelihood)
    return sides


def descent(emission, morgans, age, gap):
    left, right = (
        side[::-1].cumsum(axis=0)[:-1] / side.sum(axis=0) for side in breakpoints(emission, morgans, age, gap)
    )
    return np.vstack([left, right[::-1]])


def match_lengths(alleles, gap, most):
    """(2, chromosomes, chromosomes): the sites that each two share on each side. Past the ends, all match."""
    lengths = []
    for side in (alleles[:gap][::-1][:most], alleles[gap:][:most]):
        length = (side[:, :, None] == side[:, None, :]).cumprod(axis=0).sum(axis=0)
        lengths.append(np.where(length == len(side), most, length))
    return np.array(lengths)


def mutations(parent, passes, ratios):
    """For one age, the summed likelihood ratio and each chromosome's part in it, over all edges' passing or not."""
    total, parts = 0.0, np.zeros(len(parent))
    for passed in product((False, True), repeat=len(parent)):
        chance, origin = np.where(passed, passes, 1 - passes).prod(), np.arange(len(parent))
        for _ in parent:
            origin = np.where(np.array(passed)[origin], parent[origin], origin)
        for lineage in np.unique(origin):
            total += chance * ratios[origin == lineage].prod()
            parts += chance * ratios[origin == lineage].prod() * (origin == lineage)
    return total, parts


def uncertain_logistic(copies, y, strata, shifts):
    """The log likelihood at the best intercepts, when each person's copies are known only by their chances."""

    def loss(intercept, people):
        risk = copies[people] @ expit(intercept + shifts)
        return -np.log(np.where(y[people], risk, 1 - risk)).sum()

    return -sum(minimize_scalar(loss, bounds=(-15, 15), args=(strata == s,)).fun for s in np.unique(strata))


def _design(x, strata):
    return np.column_stack([x, strata[:, None] == np.unique(strata)]).astype(float)


def linear(x, y, strata):
    """Least squares with an intercept a stratum: the slope in standard deviations within strata, and its variance."""
    design = _design(x, strata)
    spread = (y - design[:, 1:] @ np.linalg.lstsq(design[:, 1:], y)[0]).std()
    fit, squares, *_ = np.linalg.lstsq(design, y / spread)
    return fit[0], squares[0] / (len(y) - design.shape[1]) * np.linalg.inv(design.T @ design)[0, 0]


def logistic(x, y, strata):
    """The slope, its variance and the log likelihood, with an intercept a stratum."""
    design = _design(x, strata)
    fit = minimize(lambda b: (np.logaddexp(0, design @ b) - y * (design @ b)).sum(), np.zeros(design.shape[1]))
    p = expit(design @ fit.x)
    return fit.x[0], np.linalg.inv((design.T * p * (1 - p)) @ design)[0, 0], -fit.fun


def matched_pairs(differences):
    """The conditional slope and its variance, from each case's exposure less its control's."""
    slope = minimize_scalar(lambda b: np.logaddexp(0, -b * differences).sum()).x
    p = expit(slope * differences)
    return slope, 1 / (differences**2 @ (p * (1 - p)))
