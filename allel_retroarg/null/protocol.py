"""What a scan asks of its null: the phenotype under relabellings that chance could as well have given."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from allel_retroarg.model.phenotype import Phenotype, number_groups
from allel_retroarg.null.covariates import TOP_SCORE, centre

Value = TypeVar("Value")


class lazy(Generic[Value]):
    """A cached property that one thread computes while those that want it wait, and other objects' threads do not."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        kept, name = vars(instance), self._compute.__name__
        with kept.setdefault("_lock", threading.RLock()):
            if name not in kept:
                kept[name] = self._compute(instance)
        return kept[name]


class Stateless:
    """A dataclass that pickles without its lazy values: a worker remakes them faster than it could receive them."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: vars(self)[field.name] for field in fields(self)}  # type: ignore[arg-type]


class Spread(NamedTuple):
    """The variance of genotypes g times a column of `residuals`: `unit` times the sum of squares of g times `columns`.

    `columns` is int8 (people, 512), the same for every seed, and g is centred.
    """

    columns: np.ndarray
    unit: float


@dataclass(frozen=True, eq=False)
class Relabellings(Stateless, ABC):
    """The phenotypes, dealt out anew within strata. Number k does not depend on how many are drawn.

    `strata` is int32 (people,), numbered from 0: the user's strata, cut into bands of the risk that the covariates
    predict. `scores` is uint8 (people,): 0 or 1 for a binary trait, otherwise the adjusted trait on a scale of 0-127.
    This set holds the relabellings `first` to `first + count - 1`. Each matrix has a row a person, in C order, with
    what was observed in column 0.
    """

    phenotype: Phenotype
    strata: np.ndarray
    scores: np.ndarray
    count: int
    seed: int
    first: int = 0

    @lazy
    def labels(self) -> np.ndarray:
        """uint8 (people, count + 1): the scores."""
        return self.relabel(self.scores)

    @lazy
    def donors(self) -> np.ndarray:
        """int32 (people, count + 1): whose phenotype each person has."""
        return self.relabel(np.arange(len(self.strata), dtype=np.int32))

    @lazy
    def residual(self) -> np.ndarray:
        """float64 (people,): the observed trait less all that the null expects of it, on the scale of `scores`."""
        residual = self.project(self.scores)
        return residual * (centre(self.scores, self.strata).std() / max(residual.std(), 1e-12))

    @lazy
    def unit(self) -> float:
        """What one step of `residuals` is on the scale of `residual`."""
        return max(float(np.abs(self.residual).max()), 1e-9) / TOP_SCORE

    @lazy
    def residuals(self) -> np.ndarray:
        """int8 (people, count + 1): `residual` and that of each relabelling, rounded on one scale.

        A test of genotypes g is their product with a column. Each column sums to 0 but for the rounding.
        """
        return self._residuals()

    @lazy
    def spread(self) -> Spread | None:
        """None if people are exchangeable, when a test's variance follows from the counts of genotypes."""
        return self._spread()

    def on(self, chrom: str) -> "Relabellings":
        """The relabellings with which to scan one contig."""
        return self

    def within(self, groups: np.ndarray) -> Self:
        """The same, with the strata crossed with `groups` (people,)."""
        return replace(self, strata=number_groups(self.strata, groups))

    def among(self, people: np.ndarray) -> Self:
        """The same for some of the people, given by their increasing numbers."""
        strata = number_groups(self.strata[people])
        return replace(self, phenotype=self.phenotype.take(people), strata=strata, scores=self.scores[people])

    @abstractmethod
    def relabel(self, values: np.ndarray) -> np.ndarray:
        """(people, count + 1): any `values` (people,) that go with the phenotypes."""

    @abstractmethod
    def project(self, values: np.ndarray) -> np.ndarray:
        """`values` (people,) or (people, k) less what strata and relatives predict of them: the mixed model's P."""

    @abstractmethod
    def variance(self, genotypes: np.ndarray) -> np.ndarray:
        """The variance over relabellings of `residual` times `genotypes`, (people,) or each column of (people, k)."""

    @abstractmethod
    def _residuals(self) -> np.ndarray: ...

    def _spread(self) -> Spread | None:
        return None
