"""What copies do to the trait, when each person's copies are uncertain: the mode, the effect and the frequencies.

A binary trait is logistic in the copies and any other is normal, with an intercept for each stratum. A person's
likelihood is the mean over their 0, 1 and 2 copies.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import erfc

import numpy as np

from allel_retroarg.finemap.star import expit, logit
from allel_retroarg.fitted import fitted
from allel_retroarg.model.penetrance import MODES
from allel_retroarg.null.covariates import centre
from allel_retroarg.null.protocol import Relabellings

CODINGS = np.array([[0.0, 1, 2], [0, 1, 1], [0, 0, 1]])  # of 0, 1 and 2 copies, for each of MODES
MODE_PRIOR = (0.5, 0.25, 0.25)
# The prior of an effect mixes two normal curves. A Mendelian effect is of the wide kind, and is seldom additive.
NARROW, WIDE, WIDE_SHARE = 1.3, (3.0, 5.0, 8.0), (0.02, 0.5, 0.7)
# A branch of the mutation may be missed whole, which makes recessive cases look heterozygous. These are the shares of
# apparent heterozygotes that have two copies, with their prior weights.
MISSED = ((0.01, 0.75), (0.15, 0.17), (0.45, 0.08))
LARGEST_EFFECT = 14.0
NODES, ZOOMS, NEGLIGIBLE = 15, 6, 12.0  # the grid of effects closes in on those within this of the top log posterior
Z = 1.96

Estimates = dict[str, float | str | None]


def by_person(chance: np.ndarray, alike: np.ndarray) -> np.ndarray:
    """(people, 3): the chances of 0, 1 and 2 copies. Of two chromosomes that are `alike`, both carry or neither."""
    a, b = chance.reshape(-1, 2).T
    both, either = np.where(alike, (a + b) / 2, a * b), np.where(alike, (a + b) / 2, a + b - a * b)
    return np.column_stack([1 - either, either - both, both]).clip(0, 1)


def as_counted(copies: np.ndarray, haploid: np.ndarray) -> np.ndarray:
    """The same with a haploid's copy, which acts as two, counted as one."""
    return np.where(haploid[:, None], np.column_stack([copies[:, 0], 1 - copies[:, 0], 0 * haploid]), copies)


@dataclass(frozen=True)
class Penetrance:
    """The posterior of the `modes`, and under the likeliest the `logs` of likelihood and `prior` at each of `effects`.

    `copies` (people, 3) are the chances once each person's own trait is known.
    """

    modes: np.ndarray
    effects: np.ndarray
    logs: np.ndarray
    prior: np.ndarray
    copies: np.ndarray

    def effect(self, margin: float = np.inf) -> np.ndarray:
        """The estimate and 95% interval, given that the signal passed its threshold by `margin` in z.

        A smaller effect would have passed less often, so its likelihood is divided by that chance (Zöllner and
        Pritchard 2007). That undoes the winner's curse. The estimate is the posterior mean on the bounded scale of
        Yule's Y, since a penetrance near 1 leaves the odds ratio with no upper limit but the prior's.
        """
        top = self.logs.argmax()
        root = np.sign(self.effects - self.effects[top]) * np.sqrt(2 * (self.logs[top] - self.logs))
        expected = margin + root * np.sign(self.effects[top] or 1)
        passing = np.array([erfc(-z / np.sqrt(2)) / 2 for z in expected.tolist()]).clip(min=0.05)
        logs = self.logs + self.prior - np.log(passing)
        weights = np.exp(logs - logs.max())
        below = _integral(weights, self.effects)
        bounds = np.interp(np.array([0.025, 0.975]) * below[-1], below, self.effects)
        mean = _integral(weights * np.tanh(self.effects / 4), self.effects)[-1] / below[-1]
        return np.r_[np.clip(4 * np.arctanh(mean), *bounds), bounds]


def fit_penetrance(copies: np.ndarray, null: Relabellings, modes: Sequence[float] = MODE_PRIOR) -> Penetrance:
    """From the chances (people, 3) that owe nothing to a person's own trait, in the study's order."""
    trait, fits, evidence = _Trait(null, copies @ CODINGS[0]), [], np.full(len(MODES), -np.inf)
    for mode in np.flatnonzero(modes).tolist():
        for missed, weight in MISSED if MODES[mode] == "recessive" else ((0.0, 1.0),):
            chances = copies + missed * copies[:, [1]] * np.array([0, -1, 1])
            effects, logs = _profile(trait, chances, mode)
            prior = _log_prior(effects, mode)
            top = (logs + prior).max()
            below = _integral(np.exp(logs + prior - top), effects)
            own = top + np.log(below[-1] * modes[mode] * weight)
            evidence[mode] = np.logaddexp(evidence[mode], own)
            fits.append((mode, own, chances, effects, logs, prior, below))
    best = int(evidence.round(6).argmax())
    _, _, chances, effects, logs, prior, below = max(fits, key=lambda fit: (fit[0] == best, fit[1]))
    # The copies are averaged over the effect, so that a penetrance near 0 or 1 leaves room for an exception.
    likely = np.interp(np.array([0.1, 0.5, 0.9]) * below[-1], below, effects)
    informed, shares = trait.informed(chances, likely[:, None] * CODINGS[best]), np.exp(evidence - evidence.max())
    return Penetrance(shares / shares.sum(), effects, logs, prior, informed)


def _profile(trait: "_Trait", copies: np.ndarray, mode: int) -> tuple[np.ndarray, np.ndarray]:
    """A grid of the effects that matter, and their log likelihoods."""
    low, high = -LARGEST_EFFECT, LARGEST_EFFECT
    for _ in range(ZOOMS):
        grid = np.sinh(np.linspace(np.arcsinh(low), np.arcsinh(high), NODES))
        logs = trait.logs(copies, grid[:, None] * CODINGS[mode])
        posterior = logs + _log_prior(grid, mode)
        kept = np.flatnonzero(posterior > posterior.max() - NEGLIGIBLE)
        if len(kept) > NODES // 3:
            break
        low, high = grid[max(kept[0] - 1, 0)], grid[min(kept[-1] + 1, NODES - 1)]
    return _between(grid, logs)


class _Trait:
    """The likelihood of a trait, with the strata's intercepts at their best."""

    def __init__(self, null: Relabellings, dose: np.ndarray) -> None:
        self.binary = null.phenotype.kind == "binary"
        trait = null.scores.astype(np.float64)
        spread = centre(trait, null.strata)
        size, varies = np.bincount(null.strata), np.bincount(null.strata, spread**2) > 1e-9
        # An intercept for each matched set of k people inflates a log odds ratio by about k / (k - 1).
        self.inflation = size[varies].sum() / max((size[varies] - 1).sum(), 1) if varies.any() else 1.0
        self.tempering = min(_information_kept(dose, null), 1) / self.inflation
        people = np.flatnonzero(varies[null.strata])
        self.people = people[np.argsort(null.strata[people], kind="stable")]
        _, self.starts, self.stratum = np.unique(null.strata[self.people], return_index=True, return_inverse=True)
        self.y = (trait if self.binary else spread / max(spread.std(), 1e-9))[self.people]

    def logs(self, copies: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """The log likelihood for each row of `shifts` (effects, 3)."""
        return np.log(self._joint(copies, shifts).sum(axis=0)).sum(axis=1) * self.tempering

    def informed(self, copies: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """The posterior of the `copies`, averaged over those rows."""
        joint, copies = self._joint(copies, shifts), copies.copy()
        copies[self.people] = (joint / joint.sum(axis=0)).mean(axis=1).T
        return copies

    def _joint(self, copies: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """(3, effects, people): the chance of so many copies and of the person's trait."""
        chances = np.ascontiguousarray(copies[self.people].T)
        if not len(self.people):
            return np.zeros((3, len(shifts), 0))
        likelihood = (self._logistic if self.binary else self._normal)(chances, shifts.T[:, :, None])
        return chances[:, None] * (likelihood + 1e-200)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts, axis=-1)

    def _mean(self, chances: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(effects, people): the mean over a person's copies of `values` (3, effects, strata)."""
        if len(self.starts) == 1:
            return values[:, :, 0].T @ chances
        return np.einsum("gev,gv->ev", values[:, :, self.stratum], chances)

    def _logistic(self, chances: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """(3, effects, people), by Fisher scoring from the intercepts that give each stratum its number of cases."""
        shifts = shifts * self.inflation
        totals, cases = self._sums(chances)[:, None], self._sums(self.y)
        intercept = np.zeros((shifts.shape[1], len(cases)))
        for step in 32 * 0.5 ** np.arange(1, 9):  # bisection
            intercept -= step * np.sign((totals * expit(intercept + shifts)).sum(axis=0) - cases)
        for _ in range(4):
            risks = expit(intercept + shifts)
            risk, slope = self._mean(chances, risks), self._mean(chances, risks * (1 - risks))
            weight = slope / (risk * (1 - risk) + 1e-12)
            intercept += (self._sums(weight * (self.y - risk)) / (self._sums(weight * slope) + 0.5)).clip(-1.5, 1.5)
        return np.abs(1 - self.y - expit(intercept + shifts)[:, :, self.stratum])

    def _normal(self, chances: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """The same, by EM."""
        weights, size = chances[:, None], self._sums(np.ones(len(self.y)))
        for _ in range(4):
            intercept = self._sums(self.y - (weights * shifts).sum(axis=0)) / size
            squares = (self.y - intercept[:, self.stratum] - shifts) ** 2
            variance = (weights * squares).sum(axis=0).mean(axis=1, keepdims=True).clip(min=0.01)
            density = np.exp(-squares / (2 * variance)) / np.sqrt(variance)
            weights = chances[:, None] * density + 1e-300
            weights /= weights.sum(axis=0)
        return density


def _information_kept(dose: np.ndarray, null: Relabellings) -> float:
    """How much less than strangers these carriers tell, for being relatives: the ratio of the two tests' χ²."""
    plain, trait = centre(dose, null.strata), centre(null.scores.astype(np.float64), null.strata)
    if np.allclose(trait, null.residual):
        return 1.0
    alone = (plain @ trait) ** 2 / max(plain @ plain * trait.var(), 1e-12)
    return float(((plain @ null.residual) ** 2 / max(float(null.variance(dose)), 1e-12) + 1) / (alone + 1))


def _log_prior(effects: np.ndarray, mode: int) -> np.ndarray:
    shares = np.array([1 - WIDE_SHARE[mode], WIDE_SHARE[mode]])
    spreads = np.array([NARROW, WIDE[mode]])
    return np.log(np.exp(-((effects[:, None] / spreads) ** 2) / 2) @ (shares / spreads))


def _between(grid: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A finer grid, and on it the cubics through the values at the nodes and their slopes there."""
    slopes, node = np.gradient(logs, grid), np.repeat(np.arange(len(grid) - 1), 16)
    t, width = np.tile(np.arange(16) / 16, len(grid) - 1), np.diff(grid)[node]
    rise, first, second = np.diff(logs)[node], slopes[node] * width, slopes[node + 1] * width
    return grid[node] + t * width, logs[node] + t * (rise + (1 - t) * ((1 - t) * (first - rise) + t * (rise - second)))


def _integral(values: np.ndarray, grid: np.ndarray) -> np.ndarray:
    return np.r_[0, np.cumsum((values[1:] + values[:-1]) / 2 * np.diff(grid))]


def with_interval(name: str, values: np.ndarray | None) -> Estimates:
    """An estimate and its bounds, under the names of their columns."""
    numbers = [None] * 3 if values is None else values.tolist()
    return dict(zip((name, f"{name}_low", f"{name}_high"), numbers, strict=True))


def around(centre: float, variance: float) -> np.ndarray:
    """A normal estimate and its 95% bounds."""
    return centre + Z * np.sqrt(variance) * np.array([0, -1, 1])


def effect_columns(effect: np.ndarray, binary: bool) -> Estimates:
    """From `Penetrance.effect`, widened for the chances of carrying, which are too high or too low together."""
    effect = effect[0] + np.array([0, -1, 1]) * np.hypot(
        effect - effect[0], Z * fitted("finemap")["effect_spread"] * effect[0]
    )
    return with_interval("odds_ratio", np.exp(effect) if binary else None) | with_interval("effect", effect)


def frequencies(copies: np.ndarray, haploid: np.ndarray, status: np.ndarray | None, lod: float) -> Estimates:
    """Among all chromosomes, and among those of the cases and of the controls if there is a `status`."""
    copies = as_counted(copies, haploid)
    doses = copies @ CODINGS[0]
    doubts = np.sqrt((copies @ CODINGS[0] ** 2 - doses**2).clip(min=0))

    def among(people: np.ndarray) -> np.ndarray:
        total, carrying = (2 - haploid[people]).sum() + 0.5, doses[people].sum() + 0.25
        # To the binomial variance comes that of the calls, which are wrong by whole branches, and so together.
        sampling = 1 / carrying + 1 / (total - carrying)
        calls = (fitted("finemap")["calls_together"] * (doubts[people] ** 2).sum() * sampling) ** 2
        branch = fitted("finemap")["frequency_spread"] ** 2 / max(lod, 1)  # a weak peak may take the wrong one
        share, low, high = expit(around(float(logit(carrying / total)), sampling + calls + branch))
        return np.array([share, low * (carrying > 2), 1 if total - carrying < 2 else high])

    found = with_interval("frequency", among(np.ones(len(copies), bool)))
    for name, value in (("frequency_cases", 1), ("frequency_controls", 0)):
        found |= with_interval(name, None if status is None else among(status == value))
    return found
