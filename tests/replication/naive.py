"""The IBD similarity and the permutation test, from their definitions."""

from itertools import combinations, product

import numpy as np


def reach_probabilities(morgans, generations):
    """For one lineage and one side: the chance that it is on the founder at just the nearest 0, 1, ... markers."""
    on = [1.0, *np.exp(-generations * morgans), 0.0]
    return [on[k] - on[k + 1] for k in range(len(morgans) + 1)]


def marker_ratio(alleles, frequency, q):
    """A marker's term of (22), for the alleles of the lineages that are on the founder there; -1 is missing."""
    founder = [1 - frequency, frequency]
    today = [founder[a] * (1 - q) + founder[1 - a] * q for a in (0, 1)]
    return sum(founder[h] * np.prod([(1 - q if a == h else q) / today[a] for a in alleles if a >= 0]) for h in (0, 1))


def pair_lod(first, second, cm, here, frequency, generations, q):
    """(21): a sum over where each of the two lineages leaves the founder, on each side."""
    q, ratio = np.broadcast_to(q, len(cm)), 1.0
    for side in (np.flatnonzero(cm <= here)[::-1], np.flatnonzero(cm > here)):
        chances = list(enumerate(reach_probabilities(abs(cm[side] - here) / 100, generations)))
        total = 0.0
        for (a, chance_a), (b, chance_b) in product(chances, repeat=2):
            on = [[first[k]] * (step < a) + [second[k]] * (step < b) for step, k in enumerate(side)]
            terms = [marker_ratio(alleles, frequency[k], q[k]) for alleles, k in zip(on, side, strict=True)]
            total += chance_a * chance_b * np.prod(terms)
        ratio *= total
    return np.log10(ratio)


def both_carry(lod, psi_first, psi_second, p, same_person):
    """Bayes' rule over the mutation's state on every chromosome of the one or two diploids concerned."""
    weights = {}
    for state in product((0, 1), repeat=2 if same_person else 4):
        prior = np.prod([p if s else 1 - p for s in state]) * psi_first[sum(state[:2])]
        both = all(state) if same_person else bool(state[0] and state[2])
        prior *= 1 if same_person else psi_second[sum(state[2:])]
        weights[both] = weights.get(both, 0) + prior * (10.0**lod if both else 1)
    return weights[True] / sum(weights.values())


def exact_test(doses, y, strata):
    """z and the one-sided p-value, over every way of placing each stratum's cases."""
    groups = [np.flatnonzero(strata == s) for s in np.unique(strata)]
    choices = [[doses[list(cases)].sum() for cases in combinations(group, y[group].sum())] for group in groups]
    sums, observed = np.array([sum(parts) for parts in product(*choices)]), doses[y].sum()
    return (observed - sums.mean()) / sums.std(), np.mean(sums >= observed - 1e-12)
