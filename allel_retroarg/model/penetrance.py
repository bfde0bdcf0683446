"""The genetic model: how many copies of a mutation people carry, and what the copies do to their phenotype."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from allel_retroarg.errors import InputError

MODES = ("additive", "dominant", "recessive")

_NORMAL = NormalDist()
_ROUNDING = 1e-6  # how far typed probabilities may be from their sum


def _numbers(name: str, value: Any, shape: tuple[int, ...] | None, wanted: str) -> np.ndarray:
    try:
        array = np.asarray(value, np.float64)
        if np.isfinite(array).all() and array.size and shape in (None, array.shape):
            return array
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} must be {wanted}; it is {value!r}.")


def _between(name: str, value: Any, low: float, high: float) -> float:
    wanted = f"a number above {low:g}" + (f" and below {high:g}" if high < np.inf else "")
    number = float(_numbers(name, value, (), wanted))
    if not low < number < high:
        raise InputError(f"{name} must be {wanted}; it is {value!r}.")
    return number


def _probabilities(name: str, value: Any, shape: tuple[int, ...] | None = (3,)) -> np.ndarray:
    wanted = "probabilities from 0 to 1 for 0, 1 and 2 copies"
    array = _numbers(name, value, shape, wanted)
    if array.min() < 0 or array.max() > 1:
        raise InputError(f"{name} must be {wanted}; it is {value!r}.")
    return array


def _genotypes(frequency: Any, given: Any) -> np.ndarray:
    """The population's shares with 0, 1 and 2 copies: Hardy-Weinberg unless they are given."""
    p = _between("disease_frequency", frequency, 0, 1)
    if given is None:
        return np.array([(1 - p) ** 2, 2 * p * (1 - p), p**2])
    shares = _probabilities("genotype_frequency", given)
    if abs(shares.sum() - 1) > _ROUNDING:
        raise InputError(f"genotype_frequency must add up to 1; it adds up to {shares.sum():g}.")
    if abs(shares[1] / 2 + shares[2] - p) > _ROUNDING:
        raise InputError(
            f"genotype_frequency implies an allele frequency of {shares[1] / 2 + shares[2]:g}, "
            f"but disease_frequency is {p:g}. Change one of them."
        )
    return shares


@dataclass(frozen=True)
class NormalPenetrance:
    """A quantitative trait: normal, with `means` for 0, 1 and 2 copies and the standard deviation `sd`."""

    means: tuple[float, float, float]
    sd: float = 1.0

    def __post_init__(self) -> None:
        means = _numbers("means", self.means, (3,), "three numbers, for 0, 1 and 2 copies")
        object.__setattr__(self, "means", tuple(means.tolist()))
        object.__setattr__(self, "sd", _between("sd", self.sd, 0, np.inf))

    def likelihood(self, y: np.ndarray) -> np.ndarray:
        """(people, 3): the density of each value, up to a factor for each person that keeps outliers finite."""
        squares = ((y[:, None] - np.array(self.means)) / self.sd) ** 2
        return np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)

    def draw(self, copies: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A value for each person."""
        return rng.normal(np.array(self.means)[copies], self.sd)


@dataclass(frozen=True)
class OrdinalPenetrance:
    """Ordered categories, numbered from 0: `probabilities[copies][category]`, where each row adds up to 1."""

    probabilities: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        table = _probabilities("probabilities", self.probabilities, None)
        if table.ndim != 2 or len(table) != 3 or table.shape[1] < 2 or abs(table.sum(axis=1) - 1).max() > _ROUNDING:
            raise InputError(
                "probabilities must have a row for each of 0, 1 and 2 copies and a column for each category, "
                f"and each row must add up to 1; it is {self.probabilities!r}."
            )
        object.__setattr__(self, "probabilities", tuple(map(tuple, table.tolist())))

    @classmethod
    def from_thresholds(cls, thresholds: Sequence[float], means: Sequence[float], sd: float = 1.0) -> Self:
        """Categories that cut a normal liability, with `means` for 0, 1 and 2 copies, at rising `thresholds`."""
        cuts = _numbers("thresholds", thresholds, None, "rising numbers").ravel()
        if (np.diff(cuts) <= 0).any():
            raise InputError(f"thresholds must be rising numbers; it is {thresholds!r}.")
        liability = NormalPenetrance(tuple(means), sd)  # type: ignore[arg-type]
        below = [[0.0, *map(NormalDist(mean, liability.sd).cdf, cuts), 1.0] for mean in liability.means]
        return cls(tuple(map(tuple, np.diff(below))))

    def likelihood(self, y: np.ndarray) -> np.ndarray:
        """(people, 3): the probability of each person's category."""
        table = np.array(self.probabilities).T
        stray = y[~np.isin(y, np.arange(len(table)))]
        if len(stray):
            raise InputError(
                f"The model's penetrance is for a trait with the values 0 to {len(table) - 1}, but the trait has the "
                f"value {stray[0]:g}. Give a NormalPenetrance for measurements, or an OrdinalPenetrance with a column "
                "for each category."
            )
        return table[y.astype(np.intp)]

    def draw(self, copies: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A category for each person."""
        below = np.cumsum(self.probabilities, axis=1)[copies, :-1]
        return (rng.random(len(copies))[:, None] >= below).sum(axis=1).astype(np.float64)


Penetrance = tuple[float, float, float] | NormalPenetrance | OrdinalPenetrance


@dataclass(frozen=True)
class Model:
    """A founder mutation and its effect.

    disease_frequency     the mutation's allele frequency in the population, p. It may be left out beside a mode
    penetrance            the risks with 0, 1 and 2 copies, a NormalPenetrance or an OrdinalPenetrance. Leave it out
                          when the phenotype is a ψ matrix, or to leave the effect to the method
    generations           the mutation's age; the paper's ρ is this times a length in Morgans
    mutation_probability  q of equation (14), for the whole of that time: one value, or one for each marker
    genotype_frequency    the shares with 0, 1 and 2 copies, if they are not those of Hardy-Weinberg
    mode                  additive, dominant or recessive, for the founder scan, in place of a penetrance

    The constructors pass their further keywords on to these fields.
    """

    disease_frequency: Any = None
    penetrance: Penetrance | None = None
    generations: float = 150
    mutation_probability: float | tuple[float, ...] = 0.001
    _: KW_ONLY
    genotype_frequency: tuple[float, float, float] | None = None
    mode: str | None = None

    def __post_init__(self) -> None:
        if self.mode is not None:
            if self.mode not in MODES:
                raise InputError(f"mode must be one of {', '.join(MODES)}; it is {self.mode!r}.")
            if self.penetrance is not None:
                raise InputError("A penetrance has its own mode. Give one of the two.")
            if self.disease_frequency is None and self.genotype_frequency is None:
                return
        shares = _genotypes(self.disease_frequency, self.genotype_frequency)
        wanted = "from 0 to below 0.5, as one number or one for each marker"
        q = _numbers("mutation_probability", self.mutation_probability, None, wanted)
        if q.ndim > 1 or q.min() < 0 or q.max() >= 0.5:
            raise InputError(f"mutation_probability must be {wanted}; it is {self.mutation_probability!r}.")
        plain: dict[str, Any] = {
            "disease_frequency": float(self.disease_frequency),
            "generations": _between("generations", self.generations, 0, np.inf),
            "mutation_probability": tuple(q.tolist()) if q.ndim else float(q),
        }
        if self.genotype_frequency is not None:
            plain["genotype_frequency"] = tuple(shares.tolist())
        if not isinstance(self.penetrance, NormalPenetrance | OrdinalPenetrance | None):
            risks = _probabilities("penetrance", self.penetrance)
            if shares @ risks == 0 or shares @ (1 - risks) == 0:
                raise InputError(f"penetrance {self.penetrance!r} must allow both cases and controls.")
            plain["penetrance"] = tuple(risks.tolist())
        for name, value in plain.items():
            object.__setattr__(self, name, value)

    @classmethod
    def multiplicative(cls, *, prevalence: float, relative_risk: float, disease_frequency: float, **more: Any) -> Self:
        """Risks in the ratio 1 : r : r²."""
        r = _between("relative_risk", relative_risk, 0, np.inf)
        return cls._from_ratios((1, r, r * r), prevalence, disease_frequency, more)

    @classmethod
    def additive(cls, *, prevalence: float, relative_risk: float, disease_frequency: float, **more: Any) -> Self:
        """Risks in the ratio 1 : r : 2r − 1."""
        r = _between("relative_risk", relative_risk, 0.5, np.inf)
        return cls._from_ratios((1, r, 2 * r - 1), prevalence, disease_frequency, more)

    @classmethod
    def dominant(cls, *, prevalence: float, relative_risk: float, disease_frequency: float, **more: Any) -> Self:
        """Risks in the ratio 1 : r : r."""
        r = _between("relative_risk", relative_risk, 0, np.inf)
        return cls._from_ratios((1, r, r), prevalence, disease_frequency, more)

    @classmethod
    def recessive(cls, *, prevalence: float, relative_risk: float, disease_frequency: float, **more: Any) -> Self:
        """Risks in the ratio 1 : 1 : r."""
        r = _between("relative_risk", relative_risk, 0, np.inf)
        return cls._from_ratios((1, 1, r), prevalence, disease_frequency, more)

    @classmethod
    def _from_ratios(cls, ratios: tuple[float, ...], prevalence: float, frequency: float, more: dict[str, Any]) -> Self:
        shares = _genotypes(frequency, more.get("genotype_frequency"))
        risks = np.array(ratios) * _between("prevalence", prevalence, 0, 1) / (shares @ ratios)
        if risks.max() > 1 + 1e-12:
            raise InputError(
                f"This relative_risk and prevalence give a penetrance of {risks.max():.3g} with {risks.argmax()} "
                "copies, which is above 1. Lower the relative_risk or the prevalence."
            )
        return cls(frequency, tuple(risks.clip(max=1)), **more)

    @classmethod
    def quantitative(cls, *, variance_explained: float, disease_frequency: float, **more: Any) -> Self:
        """A trait of mean 0 and variance 1, of which an additive locus explains the share `variance_explained`."""
        share = _between("variance_explained", variance_explained, 0, 1)
        shares = _genotypes(disease_frequency, more.get("genotype_frequency"))
        copies = np.arange(3) - shares @ np.arange(3)
        if shares @ copies**2 == 0:
            raise InputError("genotype_frequency gives everyone one copy, so the locus can explain no variance.")
        means = copies * np.sqrt(share / (shares @ copies**2))
        return cls(disease_frequency, NormalPenetrance(tuple(means), np.sqrt(1 - share)), **more)

    @classmethod
    def liability(cls, *, prevalence: float, variance_explained: float, disease_frequency: float, **more: Any) -> Self:
        """Disease when a liability, as in `quantitative`, passes the threshold that gives the `prevalence`."""
        prevalence = _between("prevalence", prevalence, 0, 1)
        model = cls.quantitative(variance_explained=variance_explained, disease_frequency=disease_frequency, **more)
        liability: Any = model.penetrance

        def risks(threshold: float) -> Any:
            return tuple(_NORMAL.cdf((mean - threshold) / liability.sd) for mean in liability.means)

        # The liability is a mixture of three normals, so its quantile is not the normal one.
        low, high = liability.means[0] - 10, liability.means[2] + 10
        for _ in range(80):
            middle = (low + high) / 2
            low, high = (middle, high) if model.genotype_probabilities @ risks(middle) > prevalence else (low, middle)
        return cls(disease_frequency, risks(low), **more)

    @property
    def genotype_probabilities(self) -> np.ndarray:
        """(3,): the population's shares with 0, 1 and 2 copies."""
        return _genotypes(self.disease_frequency, self.genotype_frequency)

    @property
    def prevalence(self) -> float:
        """The population's share of cases, for a binary trait."""
        if not isinstance(self.penetrance, tuple):
            raise InputError("Only a model with three penetrances has a prevalence.")
        return float(self.genotype_probabilities @ self.penetrance)

    def likelihood(self, y: Any) -> np.ndarray:
        """(people, 3): ψ, the probability of each phenotype given 0, 1 and 2 copies. A matrix is its own ψ."""
        values = np.asarray(y, np.float64)
        return values if values.ndim == 2 else self._trait().likelihood(values)

    def copies_given(self, y: Any, *, haploid: bool = False) -> np.ndarray:
        """(people, 3): the probabilities of 0, 1 and 2 copies given each phenotype, by equation (7).

        A haploid has 0 or 1 copies, and with 1 has the penetrance of a homozygote.
        """
        psi, p = self.likelihood(y), self.disease_frequency
        joint = psi[:, [0, 2, 2]] * [1 - p, p, 0] if haploid else psi * self.genotype_probabilities
        total = joint.sum(axis=1, keepdims=True)
        if not total.all():
            raise InputError(
                f"The model gives the phenotype of person {total.argmin() + 1} no chance. Change its penetrance."
            )
        return joint / total

    def draw(self, copies: Any, rng: np.random.Generator) -> np.ndarray:
        """float64 (people,): a random phenotype for each number of copies."""
        return self._trait().draw(np.asarray(copies, np.intp), rng)

    def _trait(self) -> NormalPenetrance | OrdinalPenetrance:
        if self.penetrance is None:
            raise InputError("The model has no penetrance. Give one, such as penetrance=(0.001, 0.002, 0.004).")
        if isinstance(self.penetrance, tuple):
            return OrdinalPenetrance(tuple((1 - risk, risk) for risk in self.penetrance))
        return self.penetrance
