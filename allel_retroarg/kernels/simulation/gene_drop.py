"""What descends through a genealogy: alleles, 64 markers to a word, and the founders' identities."""

import numpy as np

from allel_retroarg.kernels.jit import kernel


@kernel
def draw_words(
    word: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    frequency: np.ndarray,
    rng: np.random.Generator,
    out: np.ndarray,
) -> None:
    """Fill `out`, uint64 (pieces,), with founder alleles in linkage equilibrium: bits `low` to `high - 1` of `word`."""
    for piece in range(len(out)):
        bits = np.uint64(0)
        for bit in range(low[piece], high[piece]):
            bits |= np.uint64(rng.random() < frequency[64 * word[piece] + bit]) << np.uint64(bit)
        out[piece] = bits


@kernel
def drop(
    order: np.ndarray,
    word: np.ndarray,
    mask: np.ndarray,
    parent: np.ndarray,
    child: np.ndarray,
    flips: np.ndarray,
    held: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`, int8 (markers, chromosomes), with the haplotypes of equation (9).

    A piece is an edge within one word of markers. It copies the bits `mask` from `parent` to `child`, and changes the
    bits `flips`. `order` lists the pieces by word, oldest first. `held` is uint64 (nodes + 1,) of zeros; its last
    place, the parent -1 of every founder, stays 0.
    """
    for rank in range(len(order)):
        piece = order[rank]
        held[child[piece]] ^= (held[child[piece]] ^ held[parent[piece]] ^ flips[piece]) & mask[piece]
        if rank + 1 == len(order) or word[order[rank + 1]] != word[piece]:
            first = 64 * word[piece]
            for marker in range(first, min(first + 64, len(out))):
                row, shift = out[marker], np.uint64(marker - first)
                for chromosome in range(len(row)):
                    row[chromosome] = (held[chromosome] >> shift) & np.uint64(1)


@kernel
def trace(
    chromosomes: np.ndarray,
    offsets: np.ndarray,
    right: np.ndarray,
    parent: np.ndarray,
    length: float,
    stop: int,
    out: np.ndarray,
) -> int:
    """Follow each chromosome up to its founders, from left to right; or to the node `stop`, and else to -2.

    The edges above node v are `offsets[v]:offsets[v + 1]`, in order of position. Each unbroken run from one ancestor
    is a row of `out`: chromosome, left, right, ancestor. Returns the number of runs, even if `out` is too short.
    """
    runs = 0
    for chromosome in chromosomes:
        at, previous = 0.0, -1
        while at < length:
            node, end = chromosome, length
            while stop < 0 or node < stop:
                edge, last = offsets[node], offsets[node + 1] - 1
                while edge < last:
                    middle = (edge + last) // 2
                    if right[middle] <= at:
                        edge = middle + 1
                    else:
                        last = middle
                end = min(end, right[edge])
                if parent[edge] < 0:
                    break
                node = parent[edge]
            node = node if stop < 0 or node == stop else -2
            runs += node != previous
            if runs <= len(out):
                if node != previous:
                    out[runs - 1, 0], out[runs - 1, 1], out[runs - 1, 3] = chromosome, at, node
                out[runs - 1, 2] = end
            at, previous = end, node
    return runs
