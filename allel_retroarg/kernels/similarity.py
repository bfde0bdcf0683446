"""Equations (21) and (22) for two chromosomes at a time.

With the founder's allele summed out, a marker at which fewer than two lineages are still on the founder has the ratio
1, and one at which both are has 1 + z z', for the standardised alleles z and z'. So of the appendix's four states only
one has to be followed, outwards from the position, summing over the marker at which the first lineage leaves.
"""

import numpy as np

from allel_retroarg.kernels.jit import kernel

TILE = 128
CHECK_EVERY = 16  # markers, in which a ratio cannot grow by HUGE
HUGE = 1e120
IMPOSSIBLE = 1e-13  # what rounding leaves of a mismatch's ratio when no allele can have mutated


@kernel
def add_flank(z: np.ndarray, stay: np.ndarray, out: np.ndarray) -> None:
    """Add one side's log10 likelihood ratio to `out`, float32 (chromosomes, chromosomes), at [i, j] and at [j, i].

    `z` is (markers, chromosomes), nearest marker first, and 0 for a missing call. `stay` (markers + 1,) is the chance
    that neither lineage recombines on the way to each marker from the one before; its last value is 0.
    """
    markers, count = z.shape
    tile = np.zeros((markers, TILE))
    together, total, powers = np.empty(TILE), np.empty(TILE), np.empty(TILE)
    for first in range(0, count, TILE):
        width = min(TILE, count - first)
        for k in range(markers):
            for j in range(width):
                tile[k, j] = z[k, first + j]
        for i in range(first + width - 1):
            for j in range(TILE):
                together[j], total[j], powers[j] = 1.0, 1 - stay[0], 0.0
            for k in range(markers):
                own, reach, leave = z[k, i], stay[k], 1 - stay[k + 1]
                for j in range(TILE):
                    ratio = 1 + own * tile[k, j]
                    both = together[j] * (ratio * reach if ratio > IMPOSSIBLE else 0.0)
                    together[j] = both
                    total[j] += both * leave
                if k % CHECK_EVERY == CHECK_EVERY - 1:
                    alive = 0
                    for j in range(TILE):
                        large = together[j] > HUGE
                        scale = 1 / HUGE if large else 1.0
                        powers[j] += large
                        total[j] *= scale
                        # Left to fall further it would only slow the arithmetic down.
                        together[j] = together[j] * scale if together[j] * scale > total[j] / HUGE else 0.0
                        alive += together[j] > 0
                    if alive == 0:
                        break
            for j in range(max(i + 1 - first, 0), width):
                both_sides = out[i, first + j] + np.log10(total[j]) + powers[j] * np.log10(HUGE)
                out[i, first + j] = out[first + j, i] = both_sides
