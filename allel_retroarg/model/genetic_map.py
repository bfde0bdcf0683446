"""One contig's genetic map: the conversion between bp and cM."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from allel_retroarg.errors import InputError

DEFAULT_CM_PER_MB = 1.0
LARGEST_STEP_BACK_CM = 0.5  # published maps step back by rounding
MOST_STRAYS = 0.1  # the share of points that a lift-over may have misplaced; more is another fault


@dataclass(frozen=True, init=False, eq=False)
class GeneticMap:
    """A piecewise linear map through the points (`pos` in bp, `cm`), continued past its ends at its mean rate.

    Points at one position are merged, and a small step backwards is levelled. A few stray points, which would
    need a large one, are put on the line between their neighbours. `levelled` counts the points that were moved.
    """

    pos: np.ndarray
    cm: np.ndarray
    levelled: int

    def __init__(self, pos: ArrayLike, cm: ArrayLike) -> None:
        try:
            pos, cm = np.array(pos, np.float64), np.array(cm, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"A genetic map takes two arrays of numbers, bp and cM ({error}).") from error
        if pos.ndim != 1 or pos.shape != cm.shape or not pos.size:
            raise InputError(f"A genetic map needs one cM value for each position, but has {cm.shape} for {pos.shape}.")
        if not (np.isfinite(pos).all() and np.isfinite(cm).all()):
            raise InputError("The genetic map has missing or infinite values. Remove those points.")
        steps = np.diff(pos)
        if (steps < 0).any():
            at = int(np.argmax(steps < 0))
            raise InputError(f"The genetic map is not sorted: {pos[at + 1]:,.0f} bp follows {pos[at]:,.0f}. Sort it.")
        level = np.maximum.accumulate(cm)
        if (level - cm).max() > LARGEST_STEP_BACK_CM:
            kept = _longest_rise(cm)
            if len(kept) < (1 - MOST_STRAYS) * len(cm):
                at = int(np.argmax(level - cm > LARGEST_STEP_BACK_CM))
                raise InputError(
                    f"The genetic map falls from {level[at]:g} to {cm[at]:g} cM at {pos[at]:,.0f} bp. "
                    "Give cumulative positions in cM, for one chromosome and on the genotypes' genome build."
                )
            level = np.maximum.accumulate(np.interp(pos, pos[kept], cm[kept]))
        object.__setattr__(self, "levelled", int((abs(level - cm) > 1e-9).sum()))
        first = np.r_[True, steps > 0]
        for name, values in (("pos", pos[first]), ("cm", level[first])):
            values.flags.writeable = False
            object.__setattr__(self, name, values)

    @classmethod
    def constant(cls, cm_per_mb: float = DEFAULT_CM_PER_MB) -> "GeneticMap":
        """A map of one rate everywhere, with 0 cM at 0 bp."""
        if not 0 < cm_per_mb < np.inf:
            raise InputError(f"The recombination rate must be a positive number of cM/Mb, not {cm_per_mb}.")
        return cls([0, 1e6], [0, cm_per_mb])

    @property
    def mean_rate(self) -> float:
        """cM/Mb between the map's ends, or the default rate if the map has no length."""
        length = self.cm[-1] - self.cm[0]
        return float(1e6 * length / (self.pos[-1] - self.pos[0])) if length > 0 else DEFAULT_CM_PER_MB

    def to_cm(self, pos: ArrayLike) -> np.ndarray:
        """The cM of each position in bp."""
        pos = np.asarray(pos, np.float64)
        beyond = pos - np.clip(pos, self.pos[0], self.pos[-1])
        return np.interp(pos, self.pos, self.cm) + beyond * (self.mean_rate / 1e6)

    def to_bp(self, cm: ArrayLike) -> np.ndarray:
        """The bp, unrounded, of each position in cM. A flat stretch gives its right end."""
        cm = np.asarray(cm, np.float64)
        beyond = cm - np.clip(cm, self.cm[0], self.cm[-1])
        return np.interp(cm, self.cm, self.pos) + beyond * (1e6 / self.mean_rate)

    def rate(self, pos: ArrayLike) -> np.ndarray:
        """cM/Mb at each position; a point of the map belongs to the interval on its right."""
        rates = np.r_[self.mean_rate, 1e6 * np.diff(self.cm) / np.diff(self.pos), self.mean_rate]
        return rates[np.searchsorted(self.pos, pos, side="right")]

    def density(self, pos: ArrayLike, start: float | None = None, end: float | None = None) -> np.ndarray:
        """The paper's π(·): the density per bp of a crossover in `start`..`end` (default: the map's ends)."""
        start, end = self.pos[0] if start is None else start, self.pos[-1] if end is None else end
        length = float(self.to_cm(end) - self.to_cm(start))
        if not length > 0:
            raise InputError(f"The map has no length from {start:,.0f} to {end:,.0f} bp. Give a longer interval.")
        pos = np.asarray(pos, np.float64)
        return np.where((pos >= start) & (pos <= end), self.rate(pos) / 1e6 / length, 0.0)


def _longest_rise(values: np.ndarray) -> list[int]:
    """The indices of a longest subsequence that never falls."""
    tops: list[float] = []
    lengths = []
    for value in values.tolist():
        lengths.append(place := bisect_right(tops, value))
        tops[place : place + 1] = [value]
    kept: list[int] = []
    for index in reversed(range(len(values))):
        if lengths[index] == len(tops) - 1 - len(kept):
            kept.append(index)
    return kept[::-1]
