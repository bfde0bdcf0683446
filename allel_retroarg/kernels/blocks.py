"""Maximal haplotype blocks from the positional Burrows-Wheeler transform (Durbin 2014).

A block is a set of chromosomes that match from one site to another, that no other chromosome matches there, and
whose members part at both ends. In the transform's order at any site, blocks are intervals and form a forest.
"""

import numpy as np

from allel_retroarg.kernels.jit import bare_kernel

# The columns of a block's row, as `sweep` fills them, and those of `enrol`
ANCHOR, LOW, SIZE, FOUNDER, FIRST, STOP, BORN, OUTER_FIRST, OUTER_SIZE, LEFT_PART, RIGHT_PART, BEHIND = range(12)
COLUMNS = 12
PARENT, START, OWN, OWN_HOMOZYGOTES, HOMOZYGOTES = range(5)
ONE = np.uint64(1)


@bare_kernel
def sweep(
    alleles: np.ndarray,
    edges: np.ndarray,
    anchor: int,
    sizes: tuple[int, int],
    state: np.ndarray,
    work: np.ndarray,
    orders: np.ndarray,
    rows: np.ndarray,
) -> tuple[int, int]:
    """Find blocks from one `anchor` on, while `rows` has room. Returns the next anchor and the number of rows.

    `alleles` is uint8 (sites, chromosomes). Anchor a lies just before site `edges[a + 1]`, and has the blocks that
    hold there and end by the next, children first. They are the chromosomes from LOW in `orders[a]`, with FOUNDER.

    A block matches from FIRST to before STOP, and has been that set since BORN. If it began at OUTER_FIRST instead it
    would have OUTER_SIZE members. LEFT_PART and RIGHT_PART are the most that go on together past each end, and BEHIND
    is the mean site from which neighbours in it match. `sizes` are the least and the most members. `state`, uint32
    (4, chromosomes), begins as 0 but for the order in row 0. `work`, int32 (8, chromosomes + 2), begins as 0.
    """
    count, found = alleles.shape[1], 0
    order, since, ahead = state[0], state[1], state[2]  # `since` is the site from which each matches the one before
    while anchor < len(orders) and found + count <= len(rows):
        start, stop = edges[anchor + 1], edges[anchor + 2]
        for k in range(edges[anchor], start):
            zeros = ones = np.uint64(0)
            since_zero = since_one = np.uint64(k + 1)
            for i in range(count):
                h, own = order[i], np.uint64(since[i])
                allele = np.uint64(alleles[k, h])
                since_zero = own if own > since_zero else since_zero
                since_one = own if own > since_one else since_one
                order[zeros] = state[2, ones] = h
                since[zeros], state[3, ones] = since_zero, since_one
                since_zero, since_one = since_zero & -allele, since_one & allele - ONE
                zeros, ones = zeros + (allele ^ ONE), ones + allele
            for j in range(ones):
                order[zeros + j], since[zeros + j] = state[2, j], state[3, j]
        for i in range(count):
            orders[anchor, i], ahead[i] = order[i], 0
        for k in range(start, min(stop, start + 31)):
            for i in range(count):
                ahead[i] |= np.uint32(alleles[k, i]) << (k - start)

        # Rows 0-4 of `work` are a stack of open intervals: where they match from, where they begin, their first
        # cut, their differences ahead, and their largest part. Rows 5-7 know a block again by the chromosome at
        # that cut: where it matched from, its size and its birth.
        top, work[0, 0] = 0, start
        for i in range(1, count + 1):
            here = np.int64(since[i]) if i < count else start
            low, differs, part = i - 1, 0, 1
            while work[0, top] < here:
                first, low, witness = work[0, top], work[1, top], order[work[2, top]]
                differs, size, largest = differs | work[3, top], i - low, max(work[4, top], part)
                top, part = top - 1, size
                if size < sizes[0] or size > sizes[1]:
                    continue
                if work[5, witness] != first or work[6, witness] != size:
                    work[5, witness], work[6, witness], work[7, witness] = first, size, start
                if differs == 0 and stop > start:
                    continue
                end = start
                while end < stop and (differs >> (end - start)) & 1 == 0:
                    end += 1
                parting = behind = 0
                for other in range(low + 1, i):
                    parting += ((ahead[order[np.uint64(other)]] ^ ahead[order[low]]) >> (end - start)) & 1
                    behind += since[np.uint64(other)]
                outer, below, above = min(work[0, top], here), low, i
                while below > 0 and since[np.uint64(below)] <= outer:
                    below -= 1
                while above < count and since[np.uint64(above)] <= outer:
                    above += 1
                rows[found, ANCHOR], rows[found, LOW], rows[found, SIZE] = anchor, low, size
                rows[found, FOUNDER], rows[found, FIRST], rows[found, STOP] = order[low], first, end
                rows[found, BORN], rows[found, OUTER_FIRST] = work[7, witness], outer
                rows[found, OUTER_SIZE], rows[found, BEHIND] = above - below, behind // (size - 1)
                rows[found, LEFT_PART], rows[found, RIGHT_PART] = largest, max(parting, size - parting)
                found += 1
            if here < start:
                if work[0, top] > here:
                    top += 1
                    work[0, top], work[1, top], work[2, top], work[3, top], work[4, top] = here, low, i, 0, 0
                work[3, top] |= differs | (ahead[order[i]] ^ ahead[order[i - 1]])
                work[4, top] = max(work[4, top], part)
        anchor += 1
    return anchor, found


@bare_kernel
def enrol(
    rows: np.ndarray, edges: np.ndarray, orders: np.ndarray, work: np.ndarray, forest: np.ndarray, members: np.ndarray
) -> int:
    """List the people of any of `sweep`'s rows in `members`, and count the entries. Anchor a has those from `edges[a]`.

    From START, a block lists a person for each of its OWN chromosomes, which are in no child, and then its
    OWN_HOMOZYGOTES, whose two chromosomes first meet in it. These, with PARENT (-1 for a root) and HOMOZYGOTES, are the
    columns of `forest`, int64 (rows, 5) and 0. `work` is int32 (5, chromosomes).
    """
    count, used = orders.shape[1], 0
    owner, root_of, roots, listed, met = work[0], work[1], work[2], work[3], work[4]
    for a in range(len(orders)):
        order, top, size = orders[a], 0, 0
        for b in range(edges[a], edges[a + 1]):
            i, before = np.int64(rows[b, LOW] + rows[b, SIZE]), size
            while True:
                child = roots[top - 1] if top > 0 and rows[roots[top - 1], LOW] >= rows[b, LOW] else -1
                for j in range(rows[b, LOW] if child < 0 else rows[child, LOW] + rows[child, SIZE], i):
                    owner[order[np.uint64(j)]], listed[np.uint64(size)] = b, order[np.uint64(j)] >> 1
                    size += 1
                if child < 0:
                    break
                forest[child, PARENT], i, top = b, np.int64(rows[child, LOW]), top - 1
            forest[b, OWN], forest[b, PARENT], roots[top] = size - before, -1, b
            top += 1
        for h in range(count):
            root_of[h] = -1 - h
        for r in range(top):
            for j in range(rows[roots[r], LOW], rows[roots[r], LOW] + rows[roots[r], SIZE]):
                root_of[order[np.uint64(j)]] = r
        pairs = 0
        for v in range(count // 2):
            met[np.uint64(pairs)] = v
            pairs += root_of[2 * v] == root_of[2 * v + 1]
        for pair in range(pairs):
            one, other = owner[2 * met[pair]], owner[2 * met[pair] + 1]
            while one != other:
                one, other = (forest[one, PARENT], other) if one < other else (one, forest[other, PARENT])
            root_of[pair] = one
            forest[one, OWN_HOMOZYGOTES] += 1
        size = 0
        for b in range(edges[a], edges[a + 1]):
            for j in range(forest[b, OWN]):
                members[np.uint64(used + j)] = listed[np.uint64(size + j)]
            size += forest[b, OWN]
            forest[b, START], roots[b - edges[a]] = used, forest[b, OWN]
            used += forest[b, OWN] + forest[b, OWN_HOMOZYGOTES]
            forest[b, HOMOZYGOTES] += forest[b, OWN_HOMOZYGOTES]
            if forest[b, PARENT] >= 0:
                forest[forest[b, PARENT], HOMOZYGOTES] += forest[b, HOMOZYGOTES]
        for pair in range(pairs):
            members[forest[root_of[pair], START] + roots[root_of[pair] - edges[a]]] = met[pair]
            roots[root_of[pair] - edges[a]] += 1
    return used
