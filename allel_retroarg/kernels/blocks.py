"""Maximal haplotype blocks (Alanko et al. 2020) from the positional Burrows-Wheeler transform (Durbin 2014).

A block is a set of chromosomes that match from one site to another, that no other chromosome matches there, and
whose members part at both ends. In the transform's order at any site, blocks are intervals and form a forest.
"""

import numpy as np

from allel_retroarg.kernels.jit import kernel

# The columns of a block's row
FIRST, STOP, SIZE, HOMOZYGOTES, PARENT, FOUNDER, BORN, OUTER_FIRST, OUTER_SIZE, LEFT_PART, RIGHT_PART, BEHIND = range(
    12
)
ANCHOR, LOW, OWN, OWN_HOMOZYGOTES, COLUMNS = range(12, 17)


@kernel
def advance(alleles: np.ndarray, start: int, stop: int, state: np.ndarray) -> None:
    """Take the transform from site `start` to before `stop`. `alleles` is uint8 (sites, chromosomes).

    `state` is uint32 (4, chromosomes): the order, the site from which each matches the one before it, and two spare.
    """
    count = alleles.shape[1]
    for k in range(start, stop):
        zeros = ones = np.uint64(0)
        since_zero = since_one = np.uint32(k + 1)
        for i in range(count):
            h, since = state[0, i], state[1, i]
            allele = np.uint64(alleles[k, h])
            since_zero = since if since > since_zero else since_zero
            since_one = since if since > since_one else since_one
            state[0, zeros] = state[2, ones] = h
            state[1, zeros], state[3, ones] = since_zero, since_one
            since_zero, since_one = np.uint32(since_zero * allele), np.uint32(since_one * (allele ^ np.uint64(1)))
            zeros, ones = zeros + (allele ^ np.uint64(1)), ones + allele
        for j in range(ones):
            state[0, zeros + j], state[1, zeros + j] = state[2, j], state[3, j]


@kernel
def ending(
    alleles: np.ndarray,
    start: int,
    stop: int,
    state: np.ndarray,
    sizes: tuple[int, int],
    known: np.ndarray,
    work: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Fill `rows` with the blocks that hold just before site `start` and end by `stop`, children first; count them.

    A block matches from FIRST to before STOP, and has been that set since BORN. If it began at OUTER_FIRST instead it
    would have OUTER_SIZE members. LEFT_PART and RIGHT_PART are the most that go on together past each end, and BEHIND
    is the mean site from which neighbours in it match. `sizes` are the least and the most members. `known`, int32
    (3, chromosomes), remembers the blocks from call to call, and `work` is int32 (5, chromosomes + 2).
    """
    count, found, top = alleles.shape[1], 0, 0
    order, since = state[0], state[1]
    ahead = state[2]
    for h in range(count):
        ahead[h] = 0
    for k in range(start, min(stop, start + 31)):
        for h in range(count):
            ahead[h] |= np.uint32(alleles[k, h]) << (k - start)
    # A stack of open intervals: where they match from, where they begin, their first cut, their differences ahead,
    # and their largest part.
    work[0, 0] = start
    for i in range(1, count + 1):
        here = np.int64(since[i]) if i < count else start
        low, differs, part = i - 1, 0, 1
        while work[0, top] < here:
            first, low, witness = work[0, top], np.int64(work[1, top]), order[work[2, top]]
            differs, size, largest = differs | work[3, top], i - low, max(work[4, top], part)
            top, part = top - 1, size
            if size < sizes[0] or size > sizes[1]:
                continue
            if known[0, witness] != first or known[1, witness] != size:
                known[0, witness], known[1, witness], known[2, witness] = first, size, start
            if differs == 0 and stop > start:
                continue
            end = start
            while end < stop and (differs >> (end - start)) & 1 == 0:
                end += 1
            ones = behind = 0
            for j in range(low + 1, i):
                ones += ((ahead[order[np.uint64(j)]] ^ ahead[order[low]]) >> (end - start)) & 1
                behind += since[np.uint64(j)]
            outer, below, above = min(work[0, top], here), low, i
            while below > 0 and since[np.uint64(below)] <= outer:
                below -= 1
            while above < count and since[np.uint64(above)] <= outer:
                above += 1
            row = rows[found]
            row[FIRST], row[STOP], row[SIZE], row[LOW], row[FOUNDER] = first, end, size, low, order[low]
            row[BORN], row[OUTER_FIRST], row[OUTER_SIZE] = known[2, witness], outer, above - below
            row[LEFT_PART], row[RIGHT_PART], row[BEHIND] = largest, max(ones, size - ones), behind // (size - 1)
            found += 1
        if here < start:
            if work[0, top] > here:
                top += 1
                work[0, top], work[1, top], work[2, top], work[3, top], work[4, top] = here, low, i, 0, 0
            work[3, top] |= differs | (ahead[order[i]] ^ ahead[order[i - 1]])
            work[4, top] = max(work[4, top], part)
    return found


@kernel
def enrol(order: np.ndarray, rows: np.ndarray, work: np.ndarray, members: np.ndarray) -> int:
    """List the people of a forest of blocks in `members`, and count the entries.

    Each block lists a person for each of its OWN chromosomes, which are in no child, and then its OWN_HOMOZYGOTES,
    whose two chromosomes first meet in it. This fills those columns, with PARENT (-1 for a root) and HOMOZYGOTES.
    """
    count, blocks = len(order), len(rows)
    owner, meeting, roots, place = work[0], work[1], work[2], work[3]
    for h in range(count):
        owner[h] = blocks
    top = 0
    for b in range(blocks):
        row = rows[b]
        i, own = np.int64(row[LOW] + row[SIZE]), 0
        while True:
            child = roots[top - 1] if top > 0 and rows[roots[top - 1], LOW] >= row[LOW] else -1
            edge = row[LOW] if child < 0 else rows[child, LOW] + rows[child, SIZE]
            for j in range(edge, i):
                owner[order[np.uint64(j)]] = b
            own += i - edge
            if child < 0:
                break
            rows[child, PARENT], i, top = b, np.int64(rows[child, LOW]), top - 1
        row[OWN], row[PARENT], row[OWN_HOMOZYGOTES], row[HOMOZYGOTES] = own, -1, 0, 0
        roots[top] = b
        top += 1
    for v in range(count // 2):
        b, other = min(owner[2 * v], owner[2 * v + 1]), max(owner[2 * v], owner[2 * v + 1])
        while b >= 0 and other < blocks and (b < other or rows[b, LOW] > rows[other, LOW]):
            b = rows[b, PARENT]
        meeting[v] = b if other < blocks else -1
        if meeting[v] >= 0:
            rows[b, OWN_HOMOZYGOTES] += 1
    used = 0
    for b in range(blocks):
        place[b] = used
        used += rows[b, OWN] + rows[b, OWN_HOMOZYGOTES]
        rows[b, HOMOZYGOTES] += rows[b, OWN_HOMOZYGOTES]
        if rows[b, PARENT] >= 0:
            rows[rows[b, PARENT], HOMOZYGOTES] += rows[b, HOMOZYGOTES]
    for entry in range(count + count // 2):
        b = owner[entry] if entry < count else meeting[entry - count]
        if 0 <= b < blocks:
            members[place[b]] = entry >> 1 if entry < count else entry - count
            place[b] += 1
    return used
