"""Local genealogies by threading, and exact sums over where a mutation may fall on them.

Chromosomes join a genealogy in a given order, each beside its closest relative among the earlier ones: its parent.
Gap k lies just before site k.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from allel_retroarg.kernels.jit import kernel

WORDS = 4  # of 64 sites: how far a match is followed on each side
DEPTH = 2  # candidates for a parent, in each direction of each order
AGES = 8


@kernel
def prefix_orders(alleles: np.ndarray, gaps: np.ndarray, orders: np.ndarray) -> None:
    """Fill `orders` (gaps, chromosomes) with the positional Burrows-Wheeler transform at the rising `gaps`."""
    count = alleles.shape[1]
    order, ones = np.empty(count, np.uint32), np.empty(count, np.uint32)
    for h in range(count):
        order[h] = h
    k = 0
    for row in range(len(gaps)):
        while k < gaps[row]:
            low = high = np.uint64(0)
            for i in range(count):
                h = order[i]
                allele = np.uint64(alleles[k, h])
                order[low] = ones[high] = h
                low, high = low + np.uint64(1) - allele, high + allele
            for i in range(count - np.int64(low)):
                order[np.int64(low) + i] = ones[i]
            k += 1
        for i in range(count):
            orders[row, i] = order[i]


@kernel
def thread(
    flanks: np.ndarray,
    orders: np.ndarray,
    worth: np.ndarray,
    joining: np.ndarray,
    parent: np.ndarray,
    shared: np.ndarray,
) -> None:
    """One genealogy at one gap. Fill each chromosome's `parent`, and the `worth` of all that they share.

    `flanks` is uint64 (chromosomes, 2, WORDS), each side's alleles with the nearest in the lowest bit. `orders`
    (2, chromosomes) sorts each side, and `worth` (2, 64 * WORDS + 1) is that of a match of so many sites. The parent is
    the best of the nearest earlier chromosomes in the two orders. The first to join is its own parent.
    """
    count = len(joining)
    links = np.empty((count + 1, 4), np.uint32)  # before and after, in each order; `count` stands beyond the ends
    for side in range(2):
        last = np.uint32(count)
        for i in range(count):
            h = orders[side, i]
            links[h, 2 * side], links[last, 2 * side + 1] = last, h
            last = h
        links[last, 2 * side + 1], links[count, 2 * side] = count, last
    for i in range(count - 1, -1, -1):
        h = joining[i]
        best, chosen = np.float32(0), h
        for way in range(4):
            other = h
            for _ in range(DEPTH):
                other = links[other, way]
                if other == count:
                    break
                total = np.float32(0)
                for side in range(2):
                    length = np.uint64(64 * WORDS)
                    for word in range(WORDS):
                        differ = flanks[h, side, word] ^ flanks[other, side, word]
                        if differ:
                            length = np.uint64(64 * word) + trailing_zeros(differ)  # type: ignore[call-arg]
                            break
                    total += worth[side, length]
                chosen, best = other if total > best else chosen, max(total, best)
        parent[h], shared[h] = chosen, best
        for way in range(4):
            links[links[h, way], way ^ 1] = links[h, way ^ 1]


@kernel(fastmath={"contract", "reassoc"})
def evidence(
    joining: np.ndarray,
    parent: np.ndarray,
    level: np.ndarray,
    passes: np.ndarray,
    ratios: np.ndarray,
    below: np.ndarray,
    totals: np.ndarray,
) -> None:
    """The trait's likelihood ratio, summed over every lineage that a mutation of each age may have arisen in.

    `passes[level[h], age]` is the chance that h parted from its parent since then, and `ratios[h]` the likelihood
    ratio if h carries. `below` (chromosomes, AGES) receives the ratio of h and all that joined it, given that h
    carries. `totals` (2, AGES) receives the sum, and the expected number of lineages.
    """
    for h in range(len(ratios)):
        for age in range(AGES):
            below[h, age] = ratios[h]
    for age in range(AGES):
        totals[0, age] = totals[1, age] = 0
    for i in range(len(joining) - 1, -1, -1):
        h = joining[i]
        up, row = parent[h], level[h]
        for age in range(AGES):
            q, own = passes[row, age], below[h, age]
            totals[0, age] += (1 - q) * own
            totals[1, age] += 1 - q
            below[up, age] *= 1 - q + q * own


@kernel(fastmath={"contract", "reassoc"})
def carrying(
    joining: np.ndarray,
    parent: np.ndarray,
    level: np.ndarray,
    passes: np.ndarray,
    prior: np.ndarray,
    below: np.ndarray,
    chance: np.ndarray,
) -> None:
    """After `evidence`, add to `chance` each chromosome's part of the sum, with the ages weighted by `prior`."""
    for i in range(len(joining)):
        h = joining[i]
        up, row, total = parent[h], level[h], 0.0
        for age in range(AGES):
            q, own = passes[row, age], below[h, age]
            below[h, age] = (1 - q) * own * prior[age] + q * own / (1 - q + q * own) * below[up, age]
            total += below[h, age]
        chance[h] += total
