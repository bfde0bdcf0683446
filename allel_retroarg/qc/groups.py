"""Each trait as two groups of samples, between which the checks compare failures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from allel_retroarg.model.phenotype import Phenotype


@dataclass(frozen=True)
class Groups:
    """A `phenotype` of some `people`. The masks `upper` and `lower` are over all samples: cases and controls."""

    people: np.ndarray
    phenotype: Phenotype
    upper: np.ndarray
    lower: np.ndarray

    @classmethod
    def of(cls, people: np.ndarray, phenotype: Phenotype, samples: int) -> "Groups":
        """Any trait but a status is cut as near to its median as its ties allow."""
        values = phenotype.values
        values = values @ np.arange(3) / values.sum(axis=1) if phenotype.kind == "psi" else values
        levels, counts = np.unique(values, return_counts=True)
        high = values > levels[np.abs(np.cumsum(counts) - len(values) / 2).argmin()]
        upper, lower = np.zeros((2, samples), bool)
        upper[people], lower[people] = high, ~high
        return cls(people, phenotype, upper, lower)

    def differ_in(self, flags: np.ndarray) -> float:
        """`g_test` of a mask over all samples."""
        return float(g_test(flags[self.upper].sum(), self.upper.sum(), flags[self.lower].sum(), self.lower.sum()))

    def adjusted_for(self, flags: np.ndarray) -> bool:
        """Whether the strata and covariates explain most of the variance of a mask over all samples."""
        values, covariates = flags[self.people].astype(float), self.phenotype.covariates
        strata = np.zeros(len(values), np.intp) if self.phenotype.strata is None else self.phenotype.strata
        columns = [values, *([] if covariates is None else covariates.T)]
        within = np.column_stack([c - (np.bincount(strata, c) / np.bincount(strata))[strata] for c in columns])
        left = within[:, 0] - within[:, 1:] @ np.linalg.lstsq(within[:, 1:], within[:, 0])[0]
        return bool(left.var() <= 0.2 * values.var())


def g_test(hits: Any, size: Any, other_hits: Any, other_size: Any) -> np.ndarray:
    """The likelihood-ratio χ², on one degree of freedom, that two groups have the same share of hits."""

    def fit(k: Any, n: Any) -> Any:
        return sum(sign * x * np.log(np.maximum(x, 1)) for sign, x in ((1, k), (1, n - k), (-1, n)))

    return 2 * (fit(hits, size) + fit(other_hits, other_size) - fit(hits + other_hits, size + other_size))
