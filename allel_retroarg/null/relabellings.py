"""Plain shuffles within strata: the exact null for people who are exchangeable."""

from dataclasses import dataclass

import numpy as np

from allel_retroarg.errors import whole_number
from allel_retroarg.kernels.shuffle import shuffle_columns
from allel_retroarg.model.phenotype import Phenotype
from allel_retroarg.null.covariates import adjust, centre
from allel_retroarg.null.protocol import Relabellings


@dataclass(frozen=True, eq=False)
class Shuffles(Relabellings):
    """Shuffle number k depends only on the seed, k and the strata."""

    def relabel(self, values: np.ndarray) -> np.ndarray:
        members = np.argsort(self.strata, kind="stable")
        opens = np.searchsorted(self.strata[members], self.strata[members])
        key = np.random.SeedSequence(self.seed).generate_state(1, np.uint64)[0]
        out = np.empty((len(values), self.count + 1), values.dtype)
        out[:, 0] = values
        bits = f"u{values.itemsize}"  # one compiled kernel serves signed and unsigned
        shuffle_columns(values.view(bits).copy(), members, opens, key, self.first, out.view(bits))
        return out

    def project(self, values: np.ndarray) -> np.ndarray:
        return centre(values, self.strata)

    def variance(self, genotypes: np.ndarray) -> np.ndarray:
        """Mantel's (1963)."""
        by_stratum = np.bincount(self.strata, self.residual**2) / np.maximum(np.bincount(self.strata) - 1, 1)
        return by_stratum[self.strata] @ self.project(genotypes) ** 2

    def _residuals(self) -> np.ndarray:
        return self.relabel(np.rint(self.residual / self.unit).astype(np.int8))


def relabellings(phenotype: Phenotype, count: int, seed: int) -> Shuffles:
    """The first `count` shuffles of a phenotype, adjusted for its strata and covariates."""
    count, seed = whole_number("permutations", count, 0), whole_number("seed", seed, 0)
    return Shuffles(phenotype, *adjust(phenotype), count, seed)
