"""The paper's star model for one founder haplotype, on phased chromosomes and a background with LD.

`matches` is bool (sites, chromosomes): whether each chromosome has the founder's allele. Gap k lies just before site k.
"""

import numpy as np

from allel_retroarg.kernels.jit import kernel

LEVELS = 8
SHRINKAGE = 4.0  # chromosomes' worth


@kernel
def consensus(alleles: np.ndarray, weights: np.ndarray, gap: int) -> np.ndarray:
    """The founder: outwards from `gap`, the weighted majority of the chromosomes that have stayed with it."""
    founder = np.empty(len(alleles), np.uint8)
    for step in (-1, 1):
        votes = weights.copy()
        k = gap - 1 if step < 0 else gap
        while 0 <= k < len(alleles):
            ones = everyone = 0.0
            for h in range(len(votes)):
                ones += votes[h] * alleles[k, h]
                everyone += votes[h]
            founder[k] = 2 * ones > everyone
            for h in range(len(votes)):
                votes[h] *= (1.0 if alleles[k, h] == founder[k] else 0.03) / everyone
            k += step
    return founder


@kernel
def background(matches: np.ndarray, weights: np.ndarray, chance: np.ndarray) -> None:
    """Multiply `chance` by the root of each allele's probability in the background, from the left and from the right.

    The background is the chromosomes by `weights`, less the one in question. The context is the length of the match
    with the founder so far, in powers of 2 up to 128 sites; each level is shrunk towards the one below it.
    """
    sites, count = matches.shape
    level_of = np.zeros(257, np.uint8)
    for length in range(1, 257):
        level_of[length] = min(level_of[length >> 1] + 1, LEVELS)
    tally, prior = np.empty((LEVELS + 1, 2)), np.empty(LEVELS + 1)
    run = np.empty(count, np.uint16)
    for backward in range(2):
        run[:] = 0
        for step in range(sites):
            k = sites - 1 - step if backward else step
            tally[:] = 0
            for h in range(count):
                tally[level_of[run[h]], np.uint8(matches[k, h])] += weights[h]
            agree, everyone = tally[:, 1].sum(), tally.sum()
            share = (agree + 0.5) / (everyone + 1)
            for level in range(LEVELS + 1):
                prior[level] = SHRINKAGE * share
                agree, everyone = agree - tally[level, 1], everyone - tally[level, 0] - tally[level, 1]
                share = (agree + SHRINKAGE * share) / (everyone + SHRINKAGE)  # among all with a longer match
            for h in range(count):
                level, same = level_of[run[h]], matches[k, h]
                others = tally[level, 0] + tally[level, 1] - weights[h]
                p = (tally[level, 1] - weights[h] * same + prior[level]) / (others + SHRINKAGE)
                chance[k, h] *= np.sqrt(max(p if same else 1 - p, 0.01))
                run[h] = min(run[h] + 1, 256) if same else 0


@kernel
def flank_ratios(emission: np.ndarray, stay: np.ndarray, cap: float, left: np.ndarray, right: np.ndarray) -> None:
    """The appendix's two recursions, for one chromosome at a time.

    `emission` is (sites, chromosomes), P(allele | founder) / P(allele | background), and `stay` (sites + 1,) the
    chance of no recombination in each gap. `left` and `right`, (sites + 1, chromosomes), receive the likelihood ratio
    of each side of each gap, up to `cap`, for a chromosome that is on the founder at that side's nearest site.
    """
    sites, count = emission.shape
    one = np.float32(1)
    for h in range(count):
        left[0, h] = right[sites, h] = one
    for k in range(sites):
        kept = stay[k]
        for h in range(count):
            left[k + 1, h] = min((left[k, h] * kept + (one - kept)) * emission[k, h], cap)
    for k in range(sites - 1, -1, -1):
        kept = stay[k + 1]
        for h in range(count):
            right[k, h] = min((right[k + 1, h] * kept + (one - kept)) * emission[k, h], cap)
