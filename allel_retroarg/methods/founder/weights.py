"""How likely a block is to be a mutation's carriers, from its shape alone.

A mutation falls on a branch of the genealogy, so on a set whose members share much with one another and little with
the rest. A small network, fitted to simulations, turns the measures of that into a weight.
"""

import numpy as np

from allel_retroarg.fitted import fitted
from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.kernels.blocks import (
    BEHIND,
    BORN,
    FIRST,
    LEFT_PART,
    OUTER_FIRST,
    OUTER_SIZE,
    RIGHT_PART,
    SIZE,
    STOP,
)

LEAST_LENGTHS = (0.005, 0.5)  # added on each axis, so that none is 0
BATCH = 4096  # blocks whose features stay in the processor's cache


def axes_of(haplotypes: Haplotypes) -> np.ndarray:
    """float32 (2, sites + 1): how far along the place before each site is, in cM and in heterozygosity."""
    cm, p = haplotypes.cm - haplotypes.cm[0], haplotypes.frequency
    return np.array([np.r_[0, (cm[1:] + cm[:-1]) / 2, cm[-1]], np.r_[0, np.cumsum(2 * p * (1 - p))]], np.float32)


def features(blocks: np.ndarray, axes: np.ndarray, chromosomes: int) -> np.ndarray:
    """float32 (features, blocks), all logarithms: of the sizes of a block and its neighbours, and of their lengths."""
    column = np.ascontiguousarray(blocks.T)
    size, outer_size, *parts = column[[SIZE, OUTER_SIZE, LEFT_PART, RIGHT_PART]].astype(np.float32)
    rows = [size / chromosomes**0.5, size / chromosomes, outer_size / size - 0.99]
    rows += [(size - part + 0.5) / size for part in parts]
    for axis, least in zip(axes, LEAST_LENGTHS, strict=True):
        behind, first, outer, born, stop = (axis.take(column[end]) for end in (BEHIND, FIRST, OUTER_FIRST, BORN, STOP))
        rows += [length + least for length in (stop - first, outer - first, stop - born, first - behind)]
    return np.log(np.array(rows))


def block_weights(blocks: np.ndarray, haplotypes: Haplotypes, generations: float | None) -> np.ndarray:
    """Each block's weight before its size is allowed for. With `generations`, those that look about that old gain."""
    layers = {name: np.array(values, np.float32) for name, values in fitted("founder").items()}
    axes, (weights, fits) = axes_of(haplotypes), np.empty((2, len(blocks)))
    for part in (slice(first, first + BATCH) for first in range(0, len(blocks), BATCH)):
        measures = features(blocks[part], axes, haplotypes.alleles.shape[1])
        weights[part] = np.exp(layers["output"] @ np.tanh(layers["hidden"] @ measures + layers["bias"][:, None]))
        if generations is not None:
            # The log age of a block's mutation is linear in the features, with an error of Student's t on 3 degrees.
            error = (np.log(generations) - layers["age"][:-1] @ measures - layers["age"][-1]) / layers["age_error"]
            fits[part] = (1 + error**2 / 3) ** -2
    if generations is None:
        return weights
    # Larger blocks are older, but the sizes are the frequency's to weigh: each doubling keeps its total.
    band = np.frexp(blocks[:, SIZE])[1]
    return weights * fits * np.bincount(band, weights)[band] / np.bincount(band, weights * fits)[band]
