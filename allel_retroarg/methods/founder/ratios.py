"""The conditional likelihood ratio of sets of carriers, for the trait and all its relabellings.

A set gives each person a weight g: their copies (additive), or 1 for at least one (dominant) or for two (recessive).
With the residuals r and T = Σ (g − mean g) r, the ratio for the effect θ is exp(θ T − K). K = Σ κ(θ (g − mean g))
bounds the log of the mean of exp(θ T) over relabellings, where κ is the cumulant function of the residuals.
"""

from dataclasses import dataclass

import numpy as np

from allel_retroarg.kernels.lanes import WIDE
from allel_retroarg.kernels.ratios import add_ratios
from allel_retroarg.methods.cumulants import cumulant_curve
from allel_retroarg.methods.founder.carriers import Sets, ranges
from allel_retroarg.methods.founder.prior import Prior, label_scale
from allel_retroarg.null.protocol import Relabellings

DENSITY = 16  # points of the cumulant function to a unit of effect
EXTENT = 12.25  # beyond the largest effect (4 * Prior.steepest) times two copies
MULTIPLES = np.array([1, 2, 4, -1, -2, -4])  # of the effect θ
EXACT_FROM = 1e12  # an observed ratio above this is worked out again in full range; no relabelling ties with it
LEAST_VARIANCE = 0.02  # among relatives, as a share of that among unrelated people
_MODES_OF_SIDES = np.array([[1, 1, 0], [0, -1, 1]])  # each mode's sum from those of copies and of homozygotes
NO_TERMS, NO_MOMENTS = np.empty((0, 3, 7), np.float32), np.empty((0, 3))


def _tiles(columns: np.ndarray, people: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The `people`'s rows, WIDE columns at a time so that they stay in the processor's cache, with their totals."""
    tiles = []
    for first in range(0, columns.shape[1], WIDE):
        part = columns[people, first : first + WIDE]
        if part.shape[1] < WIDE:
            part = np.pad(part, ((0, 0), (0, WIDE - part.shape[1])))
        tiles.append((part, part.sum(axis=0, dtype=np.int32)))
    return tiles


@dataclass(frozen=True)
class _Forest:
    """Sets as the kernel takes them."""

    sets: Sets
    rows: np.ndarray
    means: np.ndarray
    depth: int

    @classmethod
    def of(cls, sets: Sets) -> "_Forest":
        has_parent = sets.parent >= 0
        children = np.bincount(sets.parent[has_parent], minlength=len(has_parent))
        rows = np.column_stack([sets.start, sets.own, children, has_parent, sets.first, sets.stop]).astype(np.int32)
        means = sets.tallies @ _codings(sets)[::2].T / sets.tallies.sum(axis=1)[:, None]
        return cls(sets, rows, means.astype(np.float32)[sets.kind], int(np.cumsum(has_parent - children).max()) + 2)

    def add(
        self, tile: tuple[np.ndarray, np.ndarray], terms: np.ndarray, sums: np.ndarray, moments: np.ndarray
    ) -> None:
        sets, stack = self.sets, np.zeros((self.depth, 2, WIDE), np.float32)
        stack[0, 0], run = tile[1], 256 // (2 * sets.steps if len(sets.amounts) else 1)
        add_ratios(
            self.rows, sets.members, sets.amounts, run, sets.targets, self.means, terms, tile[0], stack, sums, moments
        )

    def squares(self, tiles: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """(sets, modes): the sum of T² over the columns."""
        moments, unused = np.zeros((len(self.rows), 3)), np.zeros((self.sets.targets.max() + 1, WIDE), np.float32)
        for tile in tiles:
            self.add(tile, NO_TERMS, unused, moments)
        return moments


def _codings(sets: Sets) -> np.ndarray:
    """(modes, levels): g in steps."""
    copies, steps = sets.levels, sets.steps
    return np.array([copies, np.minimum(copies, steps), np.maximum(copies - steps, 0)])


class Trait:
    """A null's residuals in the order of some haplotypes' `people`, with their cumulant function."""

    def __init__(self, null: Relabellings, people: np.ndarray) -> None:
        self.tiles, self.columns = _tiles(null.residuals, people), null.count + 1
        spread = null.spread
        self.spread = None if spread is None else (_tiles(spread.columns, people), spread.unit)
        self.observed = null.residuals[people, 0].astype(np.float64)
        self.observed -= self.observed.mean()
        count = len(people)
        self.variance = self.observed @ self.observed / max(count - 1, 1)
        # How far each person's stratum varies more than the whole sample, as a share; None if all are much alike
        strata = null.strata[people]
        within = np.bincount(strata, self.observed**2)[strata] / np.bincount(strata)[strata]
        self.excess = within / within.mean() - 1 if np.ptp(within) > 0.1 * within.mean() else None
        # The difference in residuals that counts as that between a case and a control
        self.scale = max(label_scale(null.scores) * self.observed.std() / max(float(null.scores.std()), 1e-9), 1.0)
        # κ is for independent residuals. Relabellings keep their total fixed, which a stretch of θ makes up for.
        harmonic = (1 / np.arange(1, count + 1)).sum()
        stretch = np.sqrt((count - 1) / (count - harmonic) if count > 1 else 1) * 1.0005  # a margin for interpolating
        t = np.arange(-EXTENT * DENSITY, EXTENT * DENSITY + 1) / (DENSITY * self.scale)
        t[len(t) // 2] = 1e-3 / self.scale
        self.curve = cumulant_curve(self.observed, stretch * t) * stretch**2

    def ratios(
        self, sets: Sets, prior: Prior, rows: int, bias: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's sum of its sets' weighted ratios, float32 (tiles, rows, WIDE), and the log of the observed one.

        That is in full range, and has the `bias` (sets,) of each copy taken from T, as far as that weakens it.
        """
        sums = np.zeros((len(self.tiles), rows, WIDE), np.float32)
        if not len(sets.kind):
            return sums, np.full(rows, -np.inf)
        forest = _Forest.of(sets)
        slopes, logs, kind = self._effects(forest, prior)
        terms = np.exp(np.pad(logs, ((0, 0), (0, 0), (1, 0)))).astype(np.float32).take(kind, axis=0)
        terms *= sets.weight.astype(np.float32)[:, None, None]
        terms[:, :, 0] = slopes * (sets.weight[:, None] > 0) / np.log(2)
        for tile, part in zip(self.tiles, sums, strict=True):
            forest.add(tile, terms, part, NO_MOMENTS)
        with np.errstate(divide="ignore"):
            if bias is None and sums[0, :, 0].max() < EXACT_FROM:
                return sums, np.log(sums[0, :, 0], dtype=np.float64)
            observed = self.observed_sums(sets)
            if bias is not None:  # two copies bring a homozygote twice the bias
                excess = bias[:, None] * (sets.tallies @ [[0, 0, 0], [1, 1, 0], [2, 0, 2]])[sets.kind]
                observed -= excess.clip(observed.clip(max=0), observed.clip(min=0))
            powers = ((slopes * observed)[:, :, None] * MULTIPLES + logs[kind]).reshape(len(slopes), -1)
            top = powers.max(axis=1)
            place, which = ranges(sets.first, sets.stop)
            parts = (top + np.log(np.exp(powers - top[:, None]).sum(axis=1) * sets.weight))[which]
            highest, row = np.full(rows, -1e300), sets.targets[place]
            np.maximum.at(highest, row, parts)
            return sums, highest + np.log(np.bincount(row, np.exp(parts - highest[row]), rows))

    def _effects(self, forest: _Forest, prior: Prior) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The factor of each set's T, by mode; rows of each multiple's log weight less its K; and each set's row.

        Among relatives T is scaled to the variance that K assumes. So it is for a set in strata that vary more than
        the whole sample. In those that vary less, as with few cases, it is K that is smaller in proportion.
        """
        sets = forest.sets
        theta, weights, bounds, squares = self._terms(sets, prior)
        slopes = theta[sets.kind]
        if self.spread is not None:
            share = self.spread[1] * forest.squares(self.spread[0]) / (squares[sets.kind] * self.variance + 1e-12)
            slopes /= np.sqrt(np.maximum(share, LEAST_VARIANCE))
        elif self.excess is not None:
            sums, means = _sums(sets, self.excess), forest.means @ _MODES_OF_SIDES
            excess = sets.steps * (sums + sums[:, 2:] * [2, 0, 0]) - 2 * means * sums
            share = (1 + excess / (squares[sets.kind] + 1e-9)).clip(min=LEAST_VARIANCE)
            logs = weights[sets.kind] - bounds[sets.kind] * share.clip(max=1)[:, :, None]
            return slopes / np.sqrt(share.clip(min=1)), logs, np.arange(len(logs))
        return slopes, weights - bounds, sets.kind

    def _terms(self, sets: Sets, prior: Prior) -> tuple[np.ndarray, ...]:
        """By kind and mode: θ for a step of g, or 0 for a mode that is not scored; each multiple's log weight and
        its K; and Σ (g − mean g)²."""
        tallies, codings = sets.tallies, _codings(sets)
        totals = tallies @ codings.T
        centred = codings - (totals / tallies.sum(axis=1)[:, None])[:, :, None]
        squares = np.einsum("kl,kml->km", tallies, centred**2)
        theta = np.minimum(
            prior.unit / np.sqrt(squares * self.variance + 1e-12), prior.steepest / (self.scale * sets.steps)
        )
        modes = _merged_modes(prior.modes, totals[:, 1] / sets.steps, totals[:, 2] / sets.steps)
        kind, mode = np.nonzero(modes)
        t = (theta[kind, mode, None] * centred[kind, mode])[:, None] * MULTIPLES[:, None]
        place = t * (DENSITY * self.scale) + EXTENT * DENSITY
        point = place.astype(np.intp)
        curve = self.curve.take(point) + (place - point) * np.diff(self.curve).take(point)
        bounds = np.zeros((*modes.shape, len(MULTIPLES)))
        bounds[kind, mode] = np.einsum("kl,kel->ke", tallies[kind].astype(np.float64), curve * t * t)
        with np.errstate(divide="ignore"):
            effects = np.log(np.outer([1 - prior.lowering, prior.lowering], prior.effects).ravel())
            return theta * (modes > 0), np.log(modes)[:, :, None] + effects, bounds, squares

    def observed_sums(self, sets: Sets) -> np.ndarray:
        """(sets, modes): T in column 0."""
        return _sums(sets, self.observed)


def _sums(sets: Sets, by_person: np.ndarray) -> np.ndarray:
    """(sets, modes): the sum of g times a value of each person."""
    values = by_person[sets.members] * (sets.amounts if len(sets.amounts) else 1)
    ends = np.cumsum(np.column_stack([sets.start, sets.own]), axis=1)
    own = np.diff(np.r_[0, np.cumsum(values)][ends], axis=1)
    sums, above = own.copy(), sets.parent
    while len(own := own[above >= 0]):
        above = above[above >= 0]
        sums += np.column_stack([np.bincount(above, side, len(sums)) for side in own.T])
        above = sets.parent[above]
    return sums @ _MODES_OF_SIDES


def _merged_modes(modes: tuple[float, ...], carriers: np.ndarray, homozygotes: np.ndarray) -> np.ndarray:
    """(kinds, modes): the weights, where modes that a set can hardly tell apart are scored as one."""
    merged = np.tile(np.array(modes, np.float64), (len(carriers), 1))
    if modes[0]:
        for mode, alike in ((1, 8 * homozygotes < carriers), (2, homozygotes < 4)):
            merged[alike, 0] += modes[mode]
            merged[alike, mode] = 0
    merged[homozygotes == carriers] = 0, 0, sum(modes)
    return merged
