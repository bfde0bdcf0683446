"""The conditional LOD: each founder haplotype's likelihood ratio over its mean under all relabellings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from allel_retroarg.kernels.conditional import EXACT_PEOPLE, binary_offset, graded_offset
from allel_retroarg.methods.cumulants import cumulant_curve
from allel_retroarg.methods.windows.products import FEW_PEOPLE, Terms, log_mixtures
from allel_retroarg.methods.windows.sliding import Sliding, WindowScore
from allel_retroarg.methods.windows.window import Locus, Window
from allel_retroarg.model.penetrance import Model
from allel_retroarg.null.covariates import centre
from allel_retroarg.null.protocol import Relabellings

# The models that are averaged when none is given: the mutation's frequency in the sample, and its z-score if typed.
PLAUSIBLE = ((0.03, 6.0), (0.15, 5.0), (0.4, 4.0))
OTHER_EFFECTS = (3.0, 5.0, 8.0)  # the z-scores for a model that has a frequency but no penetrance
SUPPORT = 1 / 32  # without a model, a haplotype with less than this share of the commonest one's copies is no founder
MOST_ODDS = 1e12
CURVE_POINTS = 512  # even, so that no point is at 0


@dataclass(frozen=True)
class Clod(Sliding):
    """The mean, over founder haplotypes and models, of likelihood ratios that each average 1 over relabellings."""

    moments: ClassVar[bool] = False

    def scorer(self, null: Relabellings) -> WindowScore:
        return _Conditional(self.model, null).score


class _Conditional:
    """A trait's contrast between its high and low people, and the strata in which it varies."""

    def __init__(self, model: Model | None, null: Relabellings) -> None:
        self.model, self.null, self.binary = model, null, null.phenotype.kind == "binary"
        centred = centre(null.scores, null.strata)
        informative = np.flatnonzero(np.bincount(null.strata, abs(centred))[null.strata] > 0)
        self.people = informative[np.argsort(null.strata[informative], kind="stable")]
        self.strata = np.unique(null.strata[self.people], return_inverse=True)[1]
        self.high = null.scores > null.scores.mean()
        self.gap = null.scores[self.high].mean() - null.scores[~self.high].mean()
        self.scores = (null.scores.astype(np.float64) if self.binary else centred)[self.people]
        self.cases = np.bincount(self.strata, self.scores).astype(np.int64)
        self.contrasts: dict[bool, np.ndarray] = {}
        if not self.binary and len(self.people):
            self.steepest = min(3 / self.scores.std(), 20 / abs(self.scores).max())  # keeps exponentials in range
            self.reach = 2.2 * self.steepest
            self.curves = _cumulant_curves(self.scores, self.strata, self.reach)

    def score(self, window: Window, loci: list[Locus]) -> np.ndarray:
        if not len(self.people):
            return np.zeros((len(loci), self.null.count + 1))
        mass = np.zeros(len(loci))
        scores = log_mixtures(self._terms(window, loci, mass), len(loci), window, self.null)
        return scores - np.log(mass)[:, None]

    def _terms(self, window: Window, loci: list[Locus], mass: np.ndarray) -> Iterator[Terms]:
        """Yield the terms, adding their prior weights to `mass` (loci,)."""
        groups, group = len(window.sizes), window.group[self.people]
        keys, sizes = np.unique(self.strata * groups + group, return_counts=True)
        cells = keys % groups, sizes, np.searchsorted(keys, np.arange(len(self.cases) + 1) * groups)
        totals = np.bincount(group, self.scores, groups)
        contrast = self._contrast(False)[None]
        if window.haploid.any():
            contrast = np.stack([contrast[0], self._contrast(True)])
        models = contrast.shape[2]
        by_group = contrast.reshape(len(contrast), 2 * models, 3)[window.haploid.astype(np.intp)]
        for row, locus in enumerate(loci):
            for frequency, ratios in window.founders(locus):
                prior = np.ones(len(frequency)) if self.model else _support(frequency, window.sizes @ ratios[:, 1])
                ratios, prior = np.compress(prior > 0, ratios, axis=2), np.tile(prior[prior > 0], models)
                if not len(prior):
                    continue
                low, high = np.maximum(by_group @ ratios, 1e-100).reshape(groups, 2, -1).transpose(1, 0, 2)
                odds, slopes = _odds_and_slopes(high / low, window)
                if self.binary:
                    offset = binary_offset(odds, *cells, self.cases)
                else:
                    slopes = (slopes / self.gap).clip(-self.steepest, self.steepest)
                    offset = graded_offset(slopes, *cells, self.scores, self.curves, self.reach)
                mass[row] += prior.sum()
                yield Terms(row, np.log(prior) + totals @ slopes - offset, slopes, slice(None))

    def _contrast(self, haploid: bool) -> np.ndarray:
        """(2, models, 3): the probabilities of 0, 1 and 2 copies in the low and the high people, for each model."""
        if haploid not in self.contrasts:
            model, phenotype = self.model, self.null.phenotype
            if phenotype.kind == "psi" or (model and model.penetrance is not None):
                models = [model] if model else [Model(frequency) for frequency, _ in PLAUSIBLE]
                copies = np.stack([each.copies_given(phenotype.values, haploid=haploid) for each in models], axis=1)
                sides = np.stack([copies[~self.high].mean(axis=0), copies[self.high].mean(axis=0)])
            else:
                pairs = [(model.disease_frequency, z) for z in OTHER_EFFECTS] if model else PLAUSIBLE
                p = np.array([self._frequencies(share, z, 1 if haploid else 2) for share, z in pairs]).T
                sides = np.stack([1 - p, p, 0 * p] if haploid else [(1 - p) ** 2, 2 * p * (1 - p), p * p], axis=2)
            self.contrasts[haploid] = sides
        return self.contrasts[haploid]

    def _frequencies(self, p: float, z: float, ploidy: int) -> np.ndarray:
        """The frequencies in the low and the high people of an allele whose score test has the expectation `z`."""
        log_odds = z * self.gap / np.sqrt(ploidy * p * (1 - p) * len(self.high) * self.null.scores.var())
        odds = p / (1 - p) * np.exp(min(log_odds, 4) * (np.arange(2) - self.high.mean()))
        return odds / (1 + odds)


def _odds_and_slopes(odds: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """Bounded odds (groups, terms) and their logarithms, in which a missing call is no evidence either way.

    A missing call fits any founder, so calls that fail more often in cases would otherwise look like a shared
    haplotype. In a small study most patterns of missing calls are one person's, whose other calls would be wasted.
    """
    odds = odds.clip(1 / MOST_ODDS, MOST_ODDS)
    slopes = np.log(odds)
    level = window.level_missing(slopes) if len(window.group) > FEW_PEOPLE else None
    if level is None:
        return odds, slopes
    level = level.clip(-np.log(MOST_ODDS), np.log(MOST_ODDS), out=level)
    return np.exp(level), level


def _support(frequency: np.ndarray, carried: np.ndarray) -> np.ndarray:
    """A prior for founder haplotypes, blind to the phenotype: even over those that the sample seems to hold.

    It falls to 0 along a slope, so that rounding cannot change a score by deciding which haplotypes count.
    """
    copies = frequency * carried
    return (copies / max(SUPPORT * copies.max(), 1e-300) - 1).clip(0, 1) * copies.max()


def _cumulant_curves(scores: np.ndarray, strata: np.ndarray, reach: float) -> np.ndarray:
    """The `curves` of `graded_offset`."""
    t, groups = np.linspace(-reach, reach, CURVE_POINTS), np.split(scores, np.flatnonzero(np.diff(strata)) + 1)
    curves = [cumulant_curve(stratum, t) for stratum in groups if len(stratum) > EXACT_PEOPLE]
    return np.array(curves).reshape(-1, CURVE_POINTS)
