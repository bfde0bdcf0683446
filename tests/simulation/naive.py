"""The paper's model written out plainly, with none of the package's code."""

import itertools
import math

import numpy as np


def carrier_chances(p, psi):
    """Equation (7), summed by the number of copies."""
    joint = np.array([(1 - p) ** 2, 2 * p * (1 - p), p**2]) * psi
    return joint / joint.sum()


def arg(carriers, places, locus, size, copies, age, founders, rng):
    """The four events of section 3 on whole chromosomes, whether or not a crossover matters.

    `places` and `locus` are in Morgans, and `size(t)` and `copies(t)` in chromosomes. Returns each chromosome's founder
    at each place, (places, chromosomes). A lineage is its subpopulation and its set of descendants at each place.
    """
    lineages = [(bool(mutated), [{i}] * len(places)) for i, mutated in enumerate(carriers)]
    length = places[-1]

    def coalesce(group, mutated):
        for lineage in group:
            lineages.pop(next(i for i, other in enumerate(lineages) if other is lineage))
        lineages.append((mutated, [set().union(*sets) for sets in zip(*(held for _, held in group), strict=True)]))

    for generation in range(founders):
        if generation == age and any(mutated for mutated, _ in lineages):
            coalesce([lineage for lineage in lineages if lineage[0]], False)
        total, held = size(generation + 0.5), copies(generation + 0.5) if generation < age else 0
        left = 1.0
        while True:
            groups = [[lineage for lineage in lineages if lineage[0] == kind] for kind in (False, True)]
            rates = [
                math.comb(len(groups[0]), 2) / (total - held),
                math.comb(len(groups[1]), 2) * (math.log(1 / (1 - 1 / held)) if held else 0),
                len(lineages) * length,
            ]
            left -= rng.exponential(1 / sum(rates))
            if left < 0:
                break
            event = int(np.searchsorted(np.cumsum(rates), rng.random() * sum(rates)))
            if event < 2:
                coalesce([groups[event][i] for i in rng.permutation(len(groups[event]))[:2]], bool(event))
                continue
            mutated, sets = lineages.pop(rng.integers(len(lineages)))
            crossover = rng.random() * length
            for is_left in (True, False):
                part = [s if (place < crossover) == is_left else set() for place, s in zip(places, sets, strict=True)]
                if any(part):
                    lineages.append((mutated if (locus < crossover) == is_left else rng.random() < held / total, part))
    if founders == age and any(mutated for mutated, _ in lineages):
        coalesce([lineage for lineage in lineages if lineage[0]], False)
    founder = np.empty((len(places), len(carriers)), int)
    for number, (_, sets) in enumerate(lineages):
        for place, descendants in enumerate(sets):
            founder[place, list(descendants)] = number
    return founder


def drift_paths(size, age, final, tries, rng):
    """Copies by generation ago, of the forward Wright-Fisher runs from one copy that end within the range `final`."""
    paths = [np.ones(tries, np.int32)]
    for _ in range(age):
        paths.append(rng.binomial(size, paths[-1] / size))
        alive = paths[-1] > 0
        if len(paths) < 12:  # most runs are lost at once
            paths = [path[alive] for path in paths]
    paths = np.array(paths[::-1])
    return paths[:, (paths[0] >= final[0]) & (paths[0] <= final[1])]


def one_marker_likelihood(counts, same, frequency):
    """P(one person's ALT count) without mutation, if their two chromosomes share a founder with probability `same`."""
    apart = [(1 - frequency) ** 2, 2 * frequency * (1 - frequency), frequency**2]
    return same * [1 - frequency, 0, frequency][counts] + (1 - same) * apart[counts]


def panel_star_likelihood(counts, chances, panel):
    """P(g | Y) of one person without crossovers or mutation, with founders from `panel` (markers, haplotypes)."""
    haplotypes = list(panel.T)
    apart = np.mean([(a + b == counts).all() for a, b in itertools.product(haplotypes, repeat=2)])
    together = np.mean([(2 * a == counts).all() for a in haplotypes])
    return (chances[0] + chances[1]) * apart + chances[2] * together
