"""How a sample was selected: the chance that a family enters it, given its members' values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from allel_retroarg.ascertainment.columns import as_numbers
from allel_retroarg.ascertainment.gaussian import Floats, rectangle
from allel_retroarg.errors import InputError

if TYPE_CHECKING:
    import polars as pl

SCHEMES = ("none", "complete", "single", "incomplete", "twin1", "both")


@dataclass(frozen=True, init=False)
class Selection:
    """The probability of being sampled, as a step function of some of the analysed columns.

    `cuts` maps each such column to ascending values that divide it into classes; a category equal to a cut is below
    it. `probability` has one axis for each column and one entry for each class. Only its ratios matter.
    `Selection({"x": 0}, [0, 1])` keeps x > 0.
    """

    cuts: dict[str, Floats]
    probability: Floats

    def __init__(self, cuts: Mapping[str, ArrayLike], probability: ArrayLike) -> None:
        edges = {name: as_numbers(values, f"The cuts of {name}").ravel() for name, values in cuts.items()}
        weights = as_numbers(probability, "The selection probabilities")
        for name, values in edges.items():
            if not (np.isfinite(values).all() and (np.diff(values) > 0).all()):
                raise InputError(f"The cuts of {name} must be finite and ascending, not {values.tolist()}.")
        shape = tuple(len(values) + 1 for values in edges.values())
        if weights.shape != shape:
            raise InputError(f"The selection probabilities have shape {weights.shape}, but the cuts make {shape}.")
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
            raise InputError("The selection probabilities must be finite, not negative, and not all 0.")
        object.__setattr__(self, "cuts", edges)
        object.__setattr__(self, "probability", weights)

    def among(self, observed: list[str]) -> tuple[dict[str, Floats], Floats]:
        """The cuts that matter, and their probabilities, for a family in which only these columns were measured.

        A value that nobody measured cannot be why a family was sampled, so it counts as its least favoured class.
        """
        weights = self.probability.min(axis=tuple(i for i, name in enumerate(self.cuts) if name not in observed))
        cuts: dict[str, Floats] = {}
        for name in (name for name in self.cuts if name in observed):
            axis = len(cuts)
            steps = np.moveaxis(np.diff(weights, axis=axis), axis, 0).any(axis=tuple(range(1, weights.ndim)))
            weights = weights.compress(np.append(True, steps), axis=axis)
            if steps.any():
                cuts[name] = self.cuts[name][steps]
            else:
                weights = weights.squeeze(axis)
        return cuts, weights


def scheme_weights(scheme: str, affected: NDArray[np.bool_], pi: float | None) -> Floats:
    """The relative chance that a pair is sampled, by the classes of twin 1 (rows) and twin 2 (columns)."""
    if scheme not in SCHEMES:
        raise InputError(f"Unknown ascertainment {scheme!r}. Choose from {', '.join(SCHEMES)}.")
    count = np.add.outer(affected.astype(float), affected)
    if scheme == "incomplete":
        if pi is None or not 0 < pi <= 1:
            raise InputError(
                "Incomplete ascertainment needs pi, the chance that an affected twin is a proband, with 0 < pi <= 1. "
                "For pi near 0 use single ascertainment."
            )
        return np.where(count == 2, pi * (2 - pi), pi * count)
    weights = {"none": count >= 0, "complete": count > 0, "single": count, "both": count == 2}
    return weights.get(scheme, np.outer(affected, np.ones(len(affected)))).astype(float)


def selection_probabilities(r: ArrayLike, upper_tail: ArrayLike, lower_tail: ArrayLike | None = None) -> "pl.DataFrame":
    """The share of sib pairs, with correlation `r`, that each design selects. The arguments broadcast.

    `asp` has both sibs in the top `upper_tail` of the population, `both_low` both in the bottom `lower_tail`
    (by default as large), `discordant` one in each, and `edac` is the sum of the three.
    """
    import polars as pl

    given = {"r": r, "upper_tail": upper_tail, "lower_tail": upper_tail if lower_tail is None else lower_tail}
    arrays = [as_numbers(values, name) for name, values in given.items()]
    try:
        rho, top, bottom = (array.ravel() for array in np.broadcast_arrays(*arrays))
    except ValueError as error:
        raise InputError("r, upper_tail and lower_tail must be single numbers or lists of one length.") from error
    if not (np.abs(rho) <= 1).all():
        raise InputError("r is a correlation: give a number from -1 to 1.")
    overlap = top + bottom > 1
    if not ((top > 0) & (top < 1) & (bottom >= 0)).all() or (lower_tail is not None and overlap.any()):
        raise InputError("The tails are shares of the population, such as 0.1, and together are at most 1.")
    if lower_tail is None:
        bottom = np.where(overlap, 1 - top, bottom)
    high, low = -ndtri(top), -ndtri(bottom)
    signed = np.array([rho, rho, -rho])
    limits = [np.array([high, low, high]), np.array([high, low, low])]
    asp, both_low, one_order = rectangle(limits, [np.inf] * 2, [0, 0], [[1, signed], [signed, 1]])
    shares = {"asp": asp, "both_low": both_low, "discordant": 2 * one_order, "edac": asp + both_low + 2 * one_order}
    return pl.DataFrame({"r": rho, "upper_tail": top, "lower_tail": bottom, **shares})
