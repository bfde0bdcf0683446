"""One founder haplotype against a sample, by the paper's star model: who descends from it, where, and since when."""

import numpy as np

from allel_retroarg.fitted import fitted
from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.kernels import star as kernels

ERROR = np.float32(0.001)  # the paper's q: a descendant shows the other allele
CM_PER_BP = 5e-8  # added to the map, so that no stretch is free of recombination
AGES = 25 * 2.0 ** np.arange(-3, 8.1, 1)  # generations
MOST_DATED = 300  # chromosomes; more would not narrow an age, which the genealogy blurs
STRAYS = 0.1  # the share of supposed carriers that may be no such thing


def expit(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(x, -80, 80)))


def logit(p: np.ndarray | float) -> np.ndarray:
    p = np.clip(p, 1e-9, 1 - 1e-9)
    return np.log(p / (1 - p))


def drawn_in(log_odds: np.ndarray) -> np.ndarray:
    """Log odds with their extremes drawn in, since the markers behind them are not independent witnesses."""
    return 4 * np.arcsinh(log_odds / 4)


def sharing_chance(log_ratios: np.ndarray, frequency: float) -> np.ndarray:
    """The chance of carrying, from `Flanks.log_ratios` alone."""
    intercept, slope = fitted("finemap")["sharing"]
    return expit(intercept + slope * drawn_in(log_ratios + float(logit(frequency))))


def consensus(haplotypes: Haplotypes, chance: np.ndarray, gap: int) -> np.ndarray:
    """The founder, uint8 (sites,), of the chromosomes that have a `chance` of carrying a mutation in `gap`."""
    voters = np.flatnonzero(chance >= 0.1 * chance.max())
    return kernels.consensus(np.take(haplotypes.alleles, voters, axis=1), chance[voters] ** 2 + 1e-12, gap)


def emissions(matches: np.ndarray, background: np.ndarray) -> np.ndarray:
    """(sites, chromosomes): how much likelier each allele is from the founder than from the `background`.

    `matches` says which are the founder's, and `background` (chromosomes,) is the chance of being no carrier.
    """
    chance = np.ones(matches.shape, np.float32)
    kernels.background(matches, background.astype(np.float64), chance)
    return np.divide(ERROR + (1 - 2 * ERROR) * matches, chance, out=chance)


class Flanks:
    """The star model for chromosomes with some `emission`, and a founder who lived `age` generations ago.

    It has the precision of `emission`. Positions are in bp.
    """

    def __init__(self, haplotypes: Haplotypes, emission: np.ndarray, age: float) -> None:
        self.pos, self.real = haplotypes.pos, emission.dtype.type
        self._meioses = age * (haplotypes.cm + self.pos * CM_PER_BP) / 100  # expected recombinations up to each site
        self._stay = np.exp(-np.r_[0, np.diff(self._meioses), 0]).astype(self.real)
        self._left, self._right = np.empty((2, len(self._stay), emission.shape[1]), self.real)
        cap = self.real(1e15 if self.real is np.float32 else 1e150)  # so that the two sides' product is finite
        kernels.flank_ratios(np.ascontiguousarray(emission), self._stay, cap, self._left, self._right)

    def log_ratios(self, at: np.ndarray) -> np.ndarray:
        """(positions, chromosomes): the log likelihood ratio for carrying the founder's mutation at each position."""
        gaps, before, after = self._within(at)
        left, right = self._left[gaps] * before + (1 - before), self._right[gaps] * after + (1 - after)
        return np.log(left * right + 1e-30)

    def nearness(self, at: np.ndarray) -> np.ndarray:
        """The chance that a carrier of a mutation at each position is still on the founder at the nearest site."""
        _, before, after = self._within(at)
        return np.maximum(before, after)[:, 0]

    def descent(self, at: int) -> np.ndarray:
        """(sites, chromosomes): the chance that a carrier of a mutation `at` is on the founder at each site."""
        (gap,), before, after = self._within(np.array([at]))
        sides = []
        for ratios, stay, first in (
            (self._left[gap:0:-1], self._stay[gap:0:-1], before),
            (self._right[gap:-1], self._stay[gap:-1], after),
        ):
            stay = np.r_[first[0], stay[1:]][: len(ratios), None]
            sides.append(np.cumprod(stay * ratios / (1 - stay + stay * ratios + 1e-30), axis=0))
        return np.concatenate([sides[0][::-1], sides[1]])

    def _within(self, at: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each position's gap, and the chances of no recombination on the way to the sites on either side."""
        gaps, here = np.searchsorted(self.pos, at), np.interp(at, self.pos, self._meioses)
        ends = self._meioses[np.clip([gaps - 1, gaps], 0, len(self.pos) - 1)]
        before, after = np.exp(-np.abs(ends - here)).astype(self.real)[:, :, None]
        return gaps, before, after


def segment_ends(pos: np.ndarray, matches: np.ndarray, descent: np.ndarray, at: int) -> np.ndarray:
    """(2, chromosomes): the first and last bp that each shares with the founder around `at`.

    A segment ends before the first site that differs from the founder and is probably not inherited from it.
    """
    gap, wall = int(np.searchsorted(pos, at)), np.ones((1, matches.shape[1]), bool)
    breaks = ~matches & (descent < 0.5)
    before, after = np.r_[breaks[:gap][::-1], wall].argmax(axis=0), np.r_[breaks[gap:], wall].argmax(axis=0)
    return np.array([np.r_[at, pos[:gap][::-1]][before], np.r_[at, pos[gap:]][after]])


def log_age(haplotypes: Haplotypes, emission: np.ndarray, chance: np.ndarray, at: np.ndarray) -> tuple[float, float]:
    """The posterior mean and variance of the log of the founder's age, if the mutation is at one of the positions."""
    likely = np.flatnonzero(chance >= 0.2 * chance.max())
    likely = likely[:: -(-len(likely) // MOST_DATED)]
    emission = np.take(emission, likely, axis=1).astype(np.float64)
    ratios = np.exp([Flanks(haplotypes, emission, age).log_ratios(at) for age in AGES])
    logs = np.logaddexp.reduce(np.log(STRAYS + (1 - STRAYS) * ratios) @ chance[likely], axis=1)
    # Between the ages that were tried, the log likelihood is a parabola near its top and a line elsewhere.
    tried, fine = np.arange(len(AGES)), np.linspace(0, len(AGES) - 1, 20 * len(AGES))
    top = int(np.clip(logs.argmax(), 1, len(AGES) - 2))
    parabola = np.polyval(np.polyfit(tried[top - 1 : top + 2], logs[top - 1 : top + 2], 2), fine)
    curve = np.where(np.abs(fine - top) <= 1, parabola, np.interp(fine, tried, logs))
    weights, ages = np.exp(curve - curve.max()), np.interp(fine, tried, np.log(AGES))
    mean = np.average(ages, weights=weights)
    return float(mean), float(np.average((ages - mean) ** 2, weights=weights))
