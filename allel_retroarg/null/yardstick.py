"""Let the rest of the genome judge.

Cases are recruited by family and batches follow status, so no model of the phenotype is quite right. But most of the
genome has nothing to do with the trait, and shows what chance gives this very phenotype. Its level is a quantile of the
highest scores of fixed blocks. If the observed level passes the usual one, the observed trait and each relabelling
are scaled by their own level, which absorbs a wrong scale of the relabellings. Otherwise nothing is changed.
"""

from dataclasses import dataclass

import numpy as np

from allel_retroarg.null.significance import tie_floor

QUANTILE = 0.6  # low enough that true loci do not move it
LOD_ORIGIN = -2.0  # the LOD of a block with no association at all, from which scores are scaled
# A chunk does not know the factor yet, so it counts the relabellings that reach each score under each of these.
FACTORS = np.array([1, 1.05, 1.12, 1.25, 1.45, 1.75, 2.25, 3.2, 6])


@dataclass(frozen=True)
class Yardstick:
    """`factors` (relabellings + 1,) are levels over the usual, the observed first. Scores scale from `origin`."""

    factors: np.ndarray
    origin: float

    @classmethod
    def measure(cls, highest: np.ndarray, origin: float, allowance: float) -> "Yardstick":
        """From the `highest` scores (blocks, relabellings + 1). A level up to `allowance` times the usual is let be."""
        level = np.maximum(np.quantile(highest, QUANTILE, axis=0) - origin, max(-origin / 4, 1e-9))
        factors = level / np.median(level[1:])
        factors[0] /= allowance
        return cls(factors if factors[0] > 1 else np.ones(len(factors)), origin)

    def raised(self, maxima: np.ndarray) -> np.ndarray:
        """Each relabelling's highest score, on the scale of the observed ones."""
        return (maxima - self.origin) * (self.factors[0] / self.factors[1:]) + self.origin

    def reached(self, counts: np.ndarray) -> np.ndarray:
        """(positions,): the relabellings that reach each score, from `count_reaching` under all the FACTORS."""
        place = float(np.interp(self.factors[0], FACTORS, np.arange(len(FACTORS))))
        low, high = (counts[:, step] + 1.0 for step in (int(place), int(np.ceil(place))))
        return np.ceil(low * (high / low) ** (place % 1) - 1 - 1e-9).astype(np.int32)


def count_reaching(block: np.ndarray, factors: np.ndarray = FACTORS[:1], origin: float = 0.0) -> np.ndarray:
    """(positions, factors): in each row of scores, how many relabellings reach column 0 once it is scaled down."""
    observed = block[:, :1]
    floors = tie_floor(observed - (observed - origin).clip(min=0) * (1 - 1 / factors))
    counts = [np.bitwise_count(np.packbits(block[:, 1:] >= floor[:, None], axis=1)).sum(axis=1) for floor in floors.T]
    return np.array(counts, np.int32).T
