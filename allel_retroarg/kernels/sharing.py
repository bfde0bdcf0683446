"""Who shares each founder's haplotype, as nested sets of chromosomes.

This is the appendix's recursion with its sums replaced by their largest terms, in integer log-likelihood units.
`blocks` holds the haplotypes as uint8 (chromosomes / WIDTH, sites, WIDTH). Anchor k lies just before site k.
"""

from typing import Any

import numpy as np

from allel_retroarg.kernels.jit import kernel
from allel_retroarg.kernels.lanes import WIDTH, bits, cast, count_bits, full, load, lowest_bit, store, view, where

CEILING = 30_000  # sharing saturates here, inside an int16


@kernel
def sharing(
    blocks: np.ndarray,
    founder: np.ndarray,
    gain: np.ndarray,
    penalty: int,
    offset: int,
    anchors: np.ndarray,
    flank: int,
    keys: np.ndarray,
) -> None:
    """Fill `keys`, int16 (anchors, chromosomes), with 32 log2((offset + left) (offset + right)), roughly.

    On each side a site that matches `founder` (sites,) adds its `gain` (sites,), and a mismatch takes off `penalty`,
    down to 0: there the lineage has recombined away. Sites more than `flank` beyond the anchors are left out.
    """
    sites, zero = blocks.shape[1], np.int16(0)
    for block in range(len(blocks)):
        column = block * WIDTH
        score, k = full(zero), max(anchors[0] - flank, 0)
        for a in range(len(anchors)):
            while k < anchors[a]:
                score = max(score + where(load(blocks, (block, k, 0)) == founder[k], gain[k], -penalty), 0)
                k += 1
            score = min(score, CEILING)
            store(keys, (a, column), score)
        score, k = full(zero), min(anchors[-1] + flank, sites) - 1
        for a in range(len(anchors) - 1, -1, -1):
            while k >= anchors[a]:
                score = max(score + where(load(blocks, (block, k, 0)) == founder[k], gain[k], -penalty), 0)
                k -= 1
            score = min(score, CEILING)
            both = cast(load(keys, (a, column)) + offset, np.float32) * cast(score + offset, np.float32)
            store(keys, (a, column), cast((view(both, np.int32) >> 18) - 127 * 32, np.int16))


@kernel(inline="always")
def _count_above(keys: np.ndarray, a: int, level: int) -> int:
    count = 0
    for column in range(0, keys.shape[1], WIDTH):
        count += count_bits(bits(load(keys, (a, column)) > level))
    return count


@kernel
def nest(
    keys: np.ndarray,
    founder: int,
    nearest: np.ndarray,
    smallest: int,
    largest: int,
    reach: float,
    ratio: float,
    members: np.ndarray,
    sets: np.ndarray,
    filled: np.ndarray,
) -> None:
    """Append one founder's nested sets at every anchor. Chromosomes that tie enter together.

    `nearest`, int32 (anchors, chromosomes), is each chromosome's best rank under the earlier founders. This founder
    repeats those above `reach` times its own best rank, so its sets stop there. In each band of sizes, `ratio` wide,
    the set is the one that ends at the widest gap in `keys`.

    A member is 2 * person, plus 1 for the person's second copy. A row of `sets` is: anchor, the start and end of its
    members, the gap, the key, and the founder. `filled` counts the members and the sets so far.
    """
    ranked = np.empty(keys.shape[1], np.uint32)
    found = np.empty(keys.shape[1], np.uint32)
    places = np.zeros(1026, np.uint32)
    present = np.zeros(keys.shape[1] // 2, np.uint8)
    used, count = filled[0], filled[1]
    for a in range(len(keys)):
        depth = min(largest, int(reach * nearest[a, founder]))
        if depth < smallest:
            continue
        top: Any = np.int64(keys[a, founder])
        low, level = 0, top  # the least level with at most `depth` chromosomes above it
        while level - low > 1:
            middle = (low + level) >> 1
            if _count_above(keys, a, middle) > depth:
                low = middle
            else:
                level = middle
        size = 0
        for column in range(0, keys.shape[1], WIDTH):
            above = np.int64(bits(load(keys, (a, column)) > level))
            while above:
                found[size] = column + lowest_bit(above)
                size += 1
                above &= above - 1
        places[: top - level + 1] = 0
        for i in range(size):
            places[np.uint64(top + 1 - keys[a, found[i]])] += 1
        for step in range(top - level):
            places[step + 1] += places[step]
        for i in range(size):
            h = found[i]
            below = np.uint64(top - keys[a, h])
            ranked[places[below]] = h
            places[below] += 1
        # places[step] is now the number of chromosomes within `step` of the top.
        first, edge, step, rank = count, 0.0, 0, 0
        while step < top - level:
            end, since = places[step], step
            while step < top - level and places[step] == end:
                step += 1
            for i in range(rank, end):
                nearest[a, ranked[i]] = min(nearest[a, ranked[i]], end)
            rank = end
            if end < smallest:
                continue
            if end >= edge:
                edge = end * ratio
                count += 1
            elif step - since <= sets[count - 1, 3]:
                continue
            row = count - 1
            sets[row, 0], sets[row, 1], sets[row, 2] = a, used, used + end
            sets[row, 3], sets[row, 4], sets[row, 5] = step - since, top - since, founder
        if count > first:
            size = sets[count - 1, 2] - used
            for i in range(size):
                person = ranked[i] >> 1
                members[used + i] = 2 * person + present[person]
                present[person] = 1
            for i in range(size):
                present[ranked[i] >> 1] = 0
            used += size
    filled[0], filled[1] = used, count


@kernel
def typed_sets(copies: np.ndarray, anchor: np.ndarray, members: np.ndarray, sets: np.ndarray) -> None:
    """One set a site: the carriers of its allele, in the form of `nest`. `copies` is uint8 (sites, people)."""
    used = 0
    for k in range(len(copies)):
        sets[k, 0], sets[k, 1] = anchor[k], used
        for v in range(copies.shape[1]):
            members[np.uint64(used)], members[np.uint64(used + 1)] = 2 * v, 2 * v + 1
            used += copies[k, v]
        sets[k, 2] = used
