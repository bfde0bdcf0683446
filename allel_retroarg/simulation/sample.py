"""Who is in a simulated study: their phenotypes, and then their copies of the mutation."""

import numpy as np
from numpy.typing import ArrayLike

from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.model.penetrance import Model
from allel_retroarg.simulation.checks import number, whole

MOST_PEOPLE = 5_000_000
MOST_SCREENED = 50_000_000


def draw_phenotype(
    model: Model,
    cases: int | None,
    controls: int | None,
    people: int | None,
    tails: float | None,
    phenotype: ArrayLike | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """The phenotypes of one of the designs that `simulate` describes."""
    if not isinstance(model, Model):
        raise InputError("model must be a Model, such as Model.multiplicative(...).")
    if (cases is not None or controls is not None) + (people is not None) + (phenotype is not None) != 1:
        raise InputError("Give one design: cases and controls, or people, or phenotype.")
    if tails is not None and (people is None or isinstance(model.penetrance, tuple)):
        raise InputError("tails selects on a quantitative trait. Give it with people and a quantitative model.")
    if phenotype is not None:
        return checked_phenotype(phenotype)
    if people is None:
        if not isinstance(model.penetrance, tuple):
            raise InputError("cases and controls need a model with three penetrances. For other traits give people.")
        cases, controls = whole("cases", cases, 0), whole("controls", controls, 0)
        return (np.arange(_head_count("cases + controls", cases + controls)) < cases).astype(np.int8)

    people = _head_count("people", people)
    screened = people if tails is None else round(people / (2 * number("tails", tails, 0, 0.5, open_ends=True)))
    if screened > MOST_SCREENED:
        raise LimitError(f"tails={tails:g} would screen {screened:,} people; the limit is {MOST_SCREENED:,}.")
    values = model.draw(
        rng.choice(3, screened, p=model.genotype_probabilities / model.genotype_probabilities.sum()), rng
    )
    if tails is not None:
        values.sort()
        values = np.r_[values[: people // 2], values[screened - (people + 1) // 2 :]]
    return values.astype(np.int8) if isinstance(model.penetrance, tuple) else values


def checked_phenotype(phenotype: ArrayLike) -> np.ndarray:
    """float64 (people,), or (people, 3) for ψ."""
    try:
        values = np.array(phenotype, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"phenotype must be numbers ({error}).") from error
    if not values.ndim or values.shape[1:] not in ((), (3,)) or not np.isfinite(values).all():
        raise InputError(
            "phenotype must be one number a person, or a row of ψ for 0, 1 and 2 copies, with none missing."
        )
    if values.ndim == 2 and (values < 0).any():
        raise InputError("phenotype has a negative ψ. Give probabilities or densities.")
    _head_count("The length of phenotype", len(values))
    return values


def _head_count(name: str, value: int) -> int:
    if whole(name, value, 1) > MOST_PEOPLE:
        raise LimitError(f"{name} is {value:,}; the limit is {MOST_PEOPLE:,} people.")
    return int(value)


def draw_carriers(copies_given: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """bool (..., people, 2): M_s by equations (6) and (7), from the chances (..., people, 3) of 0, 1 and 2 copies."""
    chance = rng.random(copies_given.shape[:-1])
    none, one = copies_given[..., 0], copies_given[..., 1]
    # The scale runs: neither chromosome, the second alone, the first alone, both.
    first = chance >= none + one / 2
    return np.stack([first, (chance >= none) & (~first | (chance >= none + one))], axis=-1)
