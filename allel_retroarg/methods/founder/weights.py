"""How likely a block is to be a mutation's carriers, from its shape alone.

A mutation falls on a branch of the genealogy, so on a set whose members share much with one another and little with
the rest. A small network, fitted to simulations, turns the measures of that into a weight.
"""

import numpy as np

from allel_retroarg.fitted import fitted
from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.kernels import blocks as columns


def features(blocks: np.ndarray, haplotypes: Haplotypes) -> np.ndarray:
    """float32 (features, blocks), all logarithms. Lengths are measured both in cM and in heterozygosity."""
    column, chromosomes = np.ascontiguousarray(blocks.T), haplotypes.alleles.shape[1]
    size, cm, p = column[columns.SIZE].astype(np.float32), haplotypes.cm, haplotypes.frequency
    rows = [size / np.float32(np.sqrt(chromosomes)), size / chromosomes, column[columns.OUTER_SIZE] / size - 0.99]
    for part in (column[columns.LEFT_PART], column[columns.RIGHT_PART]):
        rows.append((size - part + 0.5) / size)
    ends = columns.BEHIND, columns.FIRST, columns.OUTER_FIRST, columns.BORN, columns.STOP
    # A match ends somewhere between two sites.
    for axis, least in (
        (np.r_[cm[0], (cm[1:] + cm[:-1]) / 2, cm[-1]], 0.005),
        (np.r_[0, np.cumsum(2 * p * (1 - p))], 0.5),
    ):
        behind, first, outer, born, stop = (axis.take(column[end]) for end in ends)
        rows += [length + least for length in (stop - first, outer - first, stop - born, first - behind)]
    return np.log(np.array(rows, np.float32))


def block_weights(blocks: np.ndarray, haplotypes: Haplotypes, generations: float | None) -> np.ndarray:
    """Each block's weight before its size is allowed for. With `generations`, those that look about that old gain."""
    layers = {name: np.array(values, np.float32) for name, values in fitted("founder").items()}
    measures = features(blocks, haplotypes)
    weights = np.exp(
        layers["output"] @ np.tanh(layers["hidden"] @ measures + layers["bias"][:, None]), dtype=np.float64
    )
    if generations is not None and "age" in layers:
        # The log age of a block's mutation is linear in the features, with an error of Student's t on 3 degrees.
        error = (np.log(generations) - layers["age"][:-1] @ measures - layers["age"][-1]) / layers["age_error"]
        weights /= (1 + error**2 / 3) ** 2
    return weights
