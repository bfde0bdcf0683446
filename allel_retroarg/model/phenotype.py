"""The trait of a study's people, with what it is adjusted for."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

TraitKind = Literal["binary", "ordinal", "quantitative", "psi"]


@dataclass(frozen=True)
class Phenotype:
    """Complete, validated values for every person.

    `values` is float64: (people,) with 0 or 1, category ranks from 0, or measurements; or for "psi" (people, 3), the
    probability of each person's phenotype given 0, 1 and 2 copies. `covariates` is float64 (people, columns), with
    categories as indicators. `strata` is int32 (people,), numbered from 0 in order of first appearance.
    """

    kind: TraitKind
    values: np.ndarray
    covariates: np.ndarray | None = None
    strata: np.ndarray | None = None
