"""A population's past: its size N(t), the number of mutated chromosomes N_M(t), and the founder generation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.model.penetrance import Model
from allel_retroarg.simulation.checks import number

Schedule = ArrayLike | Callable[[np.ndarray], ArrayLike]

DEFAULT_PEOPLE = 1_000_000
DEFAULT_ANCESTORS = 10_000
OLDEST_GENERATION = 1e7  # sizes are constant before it
SINGLE_GENERATIONS = 2000  # an epoch is one generation up to here, and then this fraction of its age
BRIDGE_TRIES = 2000


class Epochs(NamedTuple):
    """Spans of constant rates, most recent first: each one's `end` in generations ago, and N and N_M in chromosomes."""

    end: np.ndarray
    total: np.ndarray
    mutated: np.ndarray

    @property
    def width(self) -> np.ndarray:
        return np.diff(self.end, prepend=0.0)

    @property
    def unmutated_rate(self) -> np.ndarray:
        """μ_U, per generation."""
        return 1 / np.maximum(self.total - self.mutated, 1.0)

    @property
    def mutated_rate(self) -> np.ndarray:
        """μ_M, per generation; with one copy left it is large rather than infinite."""
        return -np.log1p(-1 / np.maximum(self.mutated, 1 + 1e-12))


@dataclass(frozen=True, kw_only=True, eq=False)
class History:
    """How the population and the mutation grew. Time runs backwards in generations, and sizes count diploid people.

    population_size     today's size (default 1,000,000)
    growth_rate         κ of equation (4), per generation. Default: what leads from `ancestral_size` at the mutation's
                        birth to today's size
    ancestral_size      the constant size before growth began. Default: 10,000, or no floor when `growth_rate` is given
    sizes               any N(t) instead of those three: a function of an array of times, or one value a generation
                        from today, the last of which holds for ever
    mutated_copies      any N_M(t), in chromosomes, in the same two forms. Default: exponential growth from one copy
    random_trajectory   draw N_M(t) instead: neutral drift from one copy to today's frequency
    founder_generation  G. Default: the mutation's own. `math.inf` follows each position to its common ancestor
    """

    population_size: float | None = None
    growth_rate: float | None = None
    ancestral_size: float | None = None
    sizes: Schedule | None = None
    mutated_copies: Schedule | None = None
    random_trajectory: bool = False
    founder_generation: float | None = None

    def __post_init__(self) -> None:
        growth = {"population_size": 1.0, "ancestral_size": 1.0, "growth_rate": 0.0}
        for name, least in growth.items():
            if getattr(self, name) is not None:
                number(name, getattr(self, name), least)
                if self.sizes is not None:
                    raise InputError(f"sizes gives the whole history, so {name} cannot be used with it. Drop one.")
        if self.founder_generation is not None and self.founder_generation != np.inf:
            number("founder_generation", self.founder_generation, 0, OLDEST_GENERATION, open_ends=True)
        if self.random_trajectory and self.mutated_copies is not None:
            raise InputError("random_trajectory draws the mutated copies, so mutated_copies cannot be given. Drop one.")
        if self.growth_rate is not None and (self.ancestral_size or 0) > (self.population_size or DEFAULT_PEOPLE):
            raise InputError("ancestral_size is above population_size, so no growth_rate joins them. Drop growth_rate.")

    def founder_time(self, model: Model) -> float:
        """G, in generations."""
        return float(model.generations if self.founder_generation is None else self.founder_generation)

    def chromosomes(self, model: Model, time: np.ndarray) -> np.ndarray:
        """N(t), in chromosomes."""
        if self.sizes is not None:
            return 2 * _evaluate("sizes", self.sizes, time)
        today, rate, _ = self._growth(model)
        return 2 * today * np.exp(-rate * np.minimum(time, self._settled(model)))

    def resolved(self, model: Model) -> dict[str, Any]:
        """The fields, with their defaults filled in."""
        names = ("population_size", "growth_rate", "ancestral_size")
        growth = dict(zip(names, self._growth(model), strict=True)) if self.sizes is None else {}
        return vars(self) | growth | {"founder_generation": self.founder_time(model)}

    def _settled(self, model: Model) -> float:
        """The generation before which the size is constant."""
        if self.sizes is not None:
            return np.inf if callable(self.sizes) else float(np.asarray(self.sizes, object).size)
        today, rate, ancestral = self._growth(model)
        return float(np.log(today / ancestral)) / rate if rate else 0.0

    def _growth(self, model: Model) -> tuple[float, float, float]:
        today = self.population_size or DEFAULT_PEOPLE
        if self.growth_rate is not None:
            return today, self.growth_rate, self.ancestral_size or 1.0
        ancestral = self.ancestral_size or min(today, DEFAULT_ANCESTORS)
        return today, float(np.log(today / ancestral)) / model.generations, ancestral

    def epochs(self, model: Model, locus: bool, rng: np.random.Generator) -> Epochs:
        """The history from today to the founders, with sizes taken at each epoch's middle; N_M is 0 without a locus."""
        founders, age = self.founder_time(model), float(model.generations)
        if age > OLDEST_GENERATION:
            raise LimitError(f"generations is {age:g}, and the limit is {OLDEST_GENERATION:,.0f}. Give a younger age.")
        if locus and founders < age:
            raise InputError(
                f"founder_generation ({founders:g}) is more recent than the mutation ({age:g} generations). "
                f"Make it at least {age:g}."
            )
        last = min(founders, OLDEST_GENERATION)
        changing = min(last, 1.01 * max(self._settled(model), age) + 2)
        steps = np.arange(1, SINGLE_GENERATIONS * np.log(max(changing / SINGLE_GENERATIONS, 1.0)))
        end = np.r_[
            1 : min(changing, SINGLE_GENERATIONS) + 1,
            SINGLE_GENERATIONS * np.exp(steps / SINGLE_GENERATIONS),
            age,
            last,
        ]
        end = np.unique(end[end <= last])
        middle = end - np.diff(end, prepend=0.0) / 2
        total, mutated = self.chromosomes(model, middle), np.zeros(len(end))
        if locus:
            alive = end <= age
            mutated[alive] = self._copies(model, end[alive], middle[alive], total[alive], rng)
        keep = np.r_[(np.diff(total) != 0) | (mutated[:-1] > 0), True]
        if founders == np.inf:
            end, total, mutated, keep = (
                np.r_[end, np.inf],
                np.r_[total, total[-1]],
                np.r_[mutated, 0],
                np.r_[keep, True],
            )
        return Epochs(end[keep], total[keep], mutated[keep])

    def _copies(
        self, model: Model, end: np.ndarray, middle: np.ndarray, total: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        size = float(self.chromosomes(model, np.zeros(1))[0])
        today = model.disease_frequency * size
        if today < 1:
            raise InputError(
                f"disease_frequency {model.disease_frequency:g} is less than one copy among {size / 2:,.0f} people. "
                "Raise it or population_size."
            )
        if self.random_trajectory:
            return np.maximum(total * _drift_bridge(end, total, model.disease_frequency, rng), 1.0)
        if self.mutated_copies is None:
            copies = today ** (1 - middle / model.generations)
            fix = "Give mutated_copies, or lower generations, disease_frequency or growth_rate."
        else:
            first = _evaluate("mutated_copies", self.mutated_copies, np.zeros(1))[0]
            if abs(first - today) > max(0.01 * today, 0.5):
                raise InputError(
                    f"mutated_copies starts at {first:,.0f}, but disease_frequency gives {today:,.0f} copies among "
                    f"today's {size:,.0f} chromosomes. Make them agree."
                )
            copies = _evaluate("mutated_copies", self.mutated_copies, middle)
            fix = "Lower mutated_copies or raise the population's size."
        if (copies >= total).any():
            at = int(np.argmax(copies >= total))
            raise InputError(
                f"{int(middle[at])} generations ago the mutation would have {copies[at]:,.0f} copies in a population "
                f"of {total[at]:,.0f} chromosomes. {fix}"
            )
        return copies


def _evaluate(name: str, schedule: Schedule, time: np.ndarray) -> np.ndarray:
    try:
        if callable(schedule):
            values = np.broadcast_to(np.asarray(schedule(time), np.float64), time.shape)
        else:
            listed = np.asarray(schedule, np.float64).ravel()
            values = listed[np.minimum(time, len(listed) - 1).astype(np.int64)]
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"{name} must be one number a generation, or a function of an array of generations ({error})."
        ) from error
    valid = (values >= 1) & (values < np.inf)
    if not valid.all():
        at = int(np.argmin(valid))
        raise InputError(f"{name} is {values[at]:g} at {int(time[at])} generations ago. It must be at least 1.")
    return values


def _drift_bridge(end: np.ndarray, total: np.ndarray, frequency: float, rng: np.random.Generator) -> np.ndarray:
    """p(t) at each epoch's middle: the neutral Wright-Fisher diffusion from one copy to `frequency` today.

    On the scale 2 arcsin √p, in time that runs at 1 / N, the diffusion near 0 is the length of a Brownian bridge in
    four dimensions. Rejection by Girsanov's formula makes that exact for common alleles too.
    """
    drift = np.diff(end, prepend=0.0) / total
    clock = np.r_[np.cumsum(drift) - drift / 2, drift.sum()]
    left = 1 - clock / clock[-1]
    today, birth = 2 * np.arcsin(np.sqrt([frequency, 1 / total[-1]]))
    turns = np.linspace(0, np.pi, 2001)[1:-1]  # the angle between the bridge's two ends is von Mises-Fisher
    chances = np.exp(today * birth / clock[-1] * (np.cos(turns) - np.cos(turns[0]))) * np.sin(turns) ** 2
    for _ in range(BRIDGE_TRIES):
        turn = rng.choice(turns, p=chances / chances.sum())
        path = np.cumsum(rng.standard_normal((4, len(clock))) * np.sqrt(np.diff(clock, prepend=0.0)), axis=1)
        path -= path[:, -1:] * (1 - left)
        path[:2] += np.outer([today, 0], left) + birth * np.outer([np.cos(turn), np.sin(turn)], 1 - left)
        angle = np.maximum(np.linalg.norm(path[:, :-1], axis=0), 1e-12)
        wide = np.maximum(angle, 1e-3)  # the difference below cancels at tiny angles, where it is 0
        if angle.max() < np.pi and rng.exponential() > 3 / 8 * drift @ (np.sin(wide) ** -2 - wide**-2 - 1 / 3):
            return np.sin(angle / 2) ** 2
    raise InputError(
        f"A neutral mutation of {end[-1]:g} generations would have been lost or fixed in so small a population, so "
        "random_trajectory cannot draw it. Lower generations or raise the population's size."
    )
