"""The paper's equations by enumeration, and other slow twins. Nothing here imports the package.

A call is a pair of alleles: -1 is missing, and a second allele of -2 marks a haploid.
"""

from itertools import combinations, permutations, product

import numpy as np


def copies_given(psi, p, haploid=False, genotypes=None):
    """Equation (7) for one person, by which of their chromosomes are mutated."""
    p0, p1, p2 = genotypes or ((1 - p) ** 2, 2 * p * (1 - p), p * p)
    joint = {(0, 0): psi[0] * p0, (0, 1): psi[1] * p1 / 2, (1, 0): psi[1] * p1 / 2, (1, 1): psi[2] * p2}
    if haploid:
        joint = {(0,): psi[0] * (1 - p), (1,): psi[2] * p}
    return {state: value / sum(joint.values()) for state, value in joint.items()}


def segments(pos, cm, x, x_cm, generations):
    """Equations (12) and (A.2): each set of markers that a mutated chromosome may share, with its probability."""
    sides = []
    for side in ([k for k in reversed(range(len(pos))) if pos[k] <= x], [k for k in range(len(pos)) if pos[k] > x]):
        reach = [1.0, *(np.exp(-generations * abs(cm[k] - x_cm) / 100) for k in side), 0.0]
        sides.append([(side[:n], reach[n] - reach[n + 1]) for n in range(len(side) + 1)])
    return [(set(left + right), a * b) for (left, a), (right, b) in product(*sides)]


def person_ratio(calls, phased, founder, shared, mutated, frequency, q):
    """One factor of equation (20), summed over the person's shared segments and the phase of each call."""
    total = 0.0
    for state, weight in mutated.items():
        for chosen in product(*(shared if carries else [(set(), 1.0)] for carries in state)):
            ratio = weight * np.prod([chance for _, chance in chosen])
            for k, call in enumerate(calls):
                if call[0] >= 0:
                    today = (1 - q[k]) * frequency[k] + q[k] * (1 - frequency[k])
                    each = [(1 - q[k] if a == founder[k] else q[k]) / (today if a else 1 - today) for a in (0, 1)]
                    orders = [call] if phased[k] or len(state) == 1 else [call, call[::-1]]
                    on = [i for i, (markers, _) in enumerate(chosen) if k in markers]
                    ratio *= sum(np.prod([each[order[i]] for i in on]) for order in orders) / len(orders)
            total += ratio
    return total


def ratio_table(calls, phased, shared, psi, p, frequency, q, genotypes=None):
    """f(h') (haplotypes,), and the factors of (20) as (haplotypes, people, rows of psi)."""
    founders = list(product((0, 1), repeat=len(calls)))
    prior = np.array([np.prod([f if a else 1 - f for a, f in zip(h, frequency, strict=True)]) for h in founders])
    table = np.empty((len(founders), calls.shape[1], len(psi)))
    for v in range(calls.shape[1]):
        weights = [copies_given(row, p, (calls[:, v, 1] == -2).any(), genotypes) for row in psi]
        for i, founder in enumerate(founders):
            own = calls[:, v].tolist(), phased[:, v], founder, shared
            by_state = {state: person_ratio(*own, {state: 1.0}, frequency, q) for state in weights[0]}
            table[i, v] = [sum(row[state] * by_state[state] for state in row) for row in weights]
    return prior, table


def lod(prior, table, rows, people=None):
    """Equation (19), when person v has the phenotype `rows[v]`."""
    people = range(len(rows)) if people is None else people
    return np.log10(prior @ np.prod([table[:, v, rows[v]] for v in people], axis=0))


def plod(prior, table, rows, subsets=2):
    """Equation (23)."""
    listed = combinations(range(len(rows)), subsets) if isinstance(subsets, int) else subsets
    return np.mean([lod(prior, table, rows, subset) for subset in listed])


def relabellings(y, strata):
    """Every distinct rearrangement of `y` within strata."""
    groups = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    for parts in product(*(sorted(set(permutations(y[group].tolist()))) for group in groups)):
        labels = y.copy()
        labels[np.concatenate(groups)] = np.concatenate(parts)
        yield labels


def clod(table, y, strata):
    """The conditional LOD of a binary trait, with an even prior on founders."""

    def ratios(labels):
        return table[:, np.arange(len(y)), labels].prod(axis=1)

    return np.log10(np.mean(ratios(y) / np.mean([ratios(labels) for labels in relabellings(y, strata)], axis=0)))


def log_mean_product(odds, cases):
    """The logarithm of the mean, over the sets of `cases` people, of the product of their odds."""
    sums, ways = np.r_[0.0, np.full(cases, -np.inf)], np.r_[0.0, np.full(cases, -np.inf)]
    for value in np.log(odds):
        sums[1:], ways[1:] = np.logaddexp(sums[1:], sums[:-1] + value), np.logaddexp(ways[1:], ways[:-1])
    return sums[-1] - ways[-1]


def trend(calls, y, strata):
    """Mantel's χ² at one site, among the people with a call."""
    dose = np.where(calls[:, 1] == -2, 2 * calls[:, 0], calls.sum(axis=1))
    excess = variance = 0.0
    for stratum in np.unique(strata):
        used = (strata == stratum) & (calls[:, 0] >= 0)
        if used.sum() > 1:
            a, b = dose[used] - dose[used].mean(), y[used] - y[used].mean()
            excess, variance = excess + a @ b, variance + (a @ a) * (b @ b) / (used.sum() - 1)
    return excess**2 / variance if variance > 1e-12 else 0.0
