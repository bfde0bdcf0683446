"""Mend miscalled alleles: a rare haplotype that is one allele from a common one is most likely a misreading."""

import numpy as np

from allel_retroarg.kernels.jit import bare_kernel

SPREAD = np.uint64(0x9E3779B97F4A7C15)


@bare_kernel
def mend(
    alleles: np.ndarray,
    cuts: np.ndarray,
    flank: int,
    ratio: float,
    minor: np.ndarray,
    words: np.ndarray,
    table: np.ndarray,
    mended: np.ndarray,
) -> None:
    """Mend `alleles`, uint8 (sites, chromosomes), between each two `cuts`, and count each chromosome's in `mended`.

    The chromosomes are grouped by their haplotype from `flank` sites before to `flank` after, at most 64 in all. A
    group takes after the largest that differs at just one site between the cuts, if that has at least two members and
    the group has at most one, and one more for each `ratio` of those. But three or more that hold a quarter of the
    `minor` (sites,) copies of an allele are its true carriers. `words` (3, chromosomes) and `table` (3, a power of two
    above twice that) are uint64 and 0.
    """
    count, mask, read = alleles.shape[1], np.uint64(table.shape[1] - 1), max(cuts[0] - flank, 0)
    one = np.uint64(1)
    for c in range(len(cuts) - 1):
        while read < cuts[c + 1] + flank:  # the latest site is the lowest bit
            for h in range(count):
                words[0, h] = words[0, h] << one | np.uint64(alleles[read, h])
            read += 1
        window, groups = ~np.uint64(0) >> np.uint64(max(64 - (read - cuts[c] + flank), 0)), 0
        for h in range(count):
            word = words[0, h] & window
            slot = word * SPREAD >> np.uint64(36) & mask
            while table[1, slot] and table[0, slot] != word:
                slot = slot + one & mask
            words[1, h] = words[2, groups] = slot
            groups += table[1, slot] == 0
            table[0, slot] = word
            table[1, slot] += one
        for g in range(groups):
            own, best = words[2, g], max(2.0, (table[1, words[2, g]] - 1.0) * ratio) - 0.5
            for bit in range(flank, min(read - cuts[c], 64) if best < count else 0):
                word = table[0, own] ^ one << np.uint64(bit)
                slot = word * SPREAD >> np.uint64(36) & mask
                while table[1, slot] and table[0, slot] != word:
                    slot = slot + one & mask
                if table[1, slot] > best and table[1, own] < max(minor[read - 1 - bit] / 4, 3):
                    best, table[2, own] = table[1, slot], bit
        for h in range(count):
            if table[2, words[1, h]]:
                words[0, h] ^= one << table[2, words[1, h]]
                alleles[read - 1 - np.int64(table[2, words[1, h]]), h] ^= 1
                mended[h] += 1
        for g in range(groups):
            table[1, words[2, g]] = table[2, words[2, g]] = 0
