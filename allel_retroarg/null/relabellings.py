"""Relabellings of the people: the null distribution that every method and chunk shares."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from allel_retroarg.errors import whole_number
from allel_retroarg.kernels.shuffle import shuffle_columns
from allel_retroarg.model.phenotype import Phenotype, number_groups
from allel_retroarg.null.covariates import TOP_SCORE, adjust, centre


@dataclass(frozen=True)
class Relabellings:
    """Shuffles of the phenotype within strata. Shuffle number k depends only on the seed, k and the strata.

    `strata` is int32 (people,), numbered from 0: the user's strata, cut into bands of the risk that the covariates
    predict. `scores` is uint8 (people,): 0 or 1 for a binary trait, otherwise the adjusted trait on a scale of 0-127.
    This set holds the shuffles `first` to `first + count - 1`.
    """

    phenotype: Phenotype
    strata: np.ndarray
    scores: np.ndarray
    count: int
    seed: int
    first: int = 0

    def shuffle(self, values: np.ndarray) -> np.ndarray:
        """(count + 1, people): `values` (people,) as observed in row 0, then under each shuffle."""
        columns = self._columns(values) if values.dtype == np.uint8 else values[self.donors]
        return np.ascontiguousarray(columns.T)

    @cached_property
    def labels(self) -> np.ndarray:
        """uint8 (people, count + 1), C order: the shuffled scores with a row a person."""
        return self._columns(self.scores)

    @cached_property
    def residual(self) -> np.ndarray:
        """float64 (people,): the observed trait less all that the null expects of it, on the scale of `scores`."""
        return centre(self.scores.astype(np.float64), self.strata)

    @cached_property
    def residuals(self) -> np.ndarray:
        """int8 (people, count + 1), C order: `residual` in column 0 and that of each relabelling, rounded on one scale.

        A test of genotypes g is their product with a column. Each column sums to 0 but for the rounding.
        """
        largest = max(float(np.abs(self.residual).max()), 1e-9)
        return self._columns(np.rint(self.residual * (TOP_SCORE / largest)).astype(np.int8))

    @cached_property
    def donors(self) -> np.ndarray:
        """int32 (people, count + 1), C order: whose phenotype each person has."""
        return self._columns(np.arange(len(self.strata), dtype=np.int32))

    def within(self, groups: np.ndarray) -> "Relabellings":
        """The same, with the strata crossed with `groups` (people,)."""
        return replace(self, strata=number_groups(self.strata, groups))

    def _columns(self, values: np.ndarray) -> np.ndarray:
        members = np.argsort(self.strata, kind="stable")
        opens = np.searchsorted(self.strata[members], self.strata[members])
        key = np.random.SeedSequence(self.seed).generate_state(1, np.uint64)[0]
        out = np.empty((len(values), self.count + 1), values.dtype)
        out[:, 0] = values
        shuffle_columns(values.copy(), members, opens, key, self.first, out)
        return out

    def __getstate__(self) -> dict[str, Any]:
        """Leave the drawn shuffles behind: a worker redraws them faster than it could receive them."""
        return {name: vars(self)[name] for name in self.__dataclass_fields__}


def relabellings(phenotype: Phenotype, count: int, seed: int) -> Relabellings:
    """The first `count` shuffles of a phenotype, adjusted for its strata and covariates."""
    count, seed = whole_number("permutations", count, 0), whole_number("seed", seed, 0)
    strata, scores = adjust(phenotype)
    return Relabellings(phenotype, strata, scores, count, seed)
