"""The null for people who are related: a mixed model, with relabellings that run in families as the trait does.

The trait's covariance is V = h K + (1 - h) I, where K is the relationship matrix without the scanned chromosome. A
relabelling draws a liability with such a covariance and deals out the observed phenotypes in its order. Tests use the
residuals P y of the observed trait and of each relabelling.
"""

import threading
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass, replace
from functools import cache
from statistics import NormalDist
from typing import Self
from weakref import WeakValueDictionary

import numpy as np

from allel_retroarg.kernels import triangular
from allel_retroarg.model.contigs import contig_key
from allel_retroarg.null.covariates import TOP_SCORE, centre
from allel_retroarg.null.kinship import fixed_signs
from allel_retroarg.null.protocol import Relabellings, Spread, lazy
from allel_retroarg.null.relatedness import Relatedness

SHARES = np.arange(19) / 20  # of the trait's variance that K may explain; nearer 1, V would be ruled by K's noise
HIGHEST_LIABILITY_SHARE = 0.98
BATCH = 128  # relabellings drawn together
SPREAD_COLUMNS, SURPLUS_DRAWS = 512, 128
HEADROOM = 1.25  # a relabelling's residuals may pass the largest that was observed
_FOLDS_LOCK = threading.Lock()


class Covariance:
    """V within strata, as the Cholesky factor of each group of relatives. Anyone in no group has the variance 1."""

    def __init__(self, matrices: list[tuple[np.ndarray, np.ndarray]], share: float) -> None:
        self._factors = []
        for people, matrix in matrices:
            matrix = matrix * np.float32(share)
            matrix.flat[:: len(people) + 1] += 1 - share
            self._factors.append((people, triangular.cholesky(matrix)))

    @property
    def log_determinant(self) -> float:
        return 2 * sum(float(np.log(factor.diagonal(), dtype=np.float64).sum()) for _, factor in self._factors)

    def correlate(self, columns: np.ndarray) -> np.ndarray:
        """L times `columns` (people, k), which gives independent draws this covariance."""
        return self._by_group(triangular.multiply, columns)

    def whiten(self, columns: np.ndarray, *, transposed: bool = False) -> np.ndarray:
        """The inverse of L, or of its transpose, times `columns`."""
        return self._by_group(triangular.solve, columns, transposed=transposed)

    def _by_group(self, apply: triangular.Product, columns: np.ndarray, **options: bool) -> np.ndarray:
        if len(self._factors) == 1 and len(self._factors[0][0]) == len(columns):
            return apply(self._factors[0][1], columns, **options)
        out = columns.astype(np.float32)
        for people, factor in self._factors:
            out[people] = apply(factor, out[people], **options)
        return out


def _within(relatedness: Relatedness, fold: int | None, strata: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """K less the strata's means, which makes the model's P exact. In families apart it is nearly so as it is."""
    matrices = relatedness.matrices(fold)
    if not relatedness.dense or (relatedness.centred and not strata.any()):
        return matrices
    ((people, matrix),) = matrices
    return [(people, centre(centre(matrix, strata).T, strata).T)]


def estimate_share(relatedness: Relatedness, scores: np.ndarray, strata: np.ndarray) -> float:
    """The share of variance h, by restricted maximum likelihood, among SHARES."""
    matrices, trait = _within(relatedness, None, strata), centre(scores, strata)[:, None]
    fixed = strata.max() + 1
    if not trait.any():
        return 0.0

    @cache
    def deviance(step: int) -> float:
        try:
            covariance = Covariance(matrices, SHARES[step])
        except np.linalg.LinAlgError:  # a user's matrix may have negative eigenvalues
            return np.inf
        squares = np.square(covariance.whiten(trait), dtype=np.float64).sum()
        swept = fixed * np.log1p(-SHARES[step]) * relatedness.dense
        return covariance.log_determinant - swept + (len(trait) - fixed) * np.log(squares)

    return float(
        SHARES[bisect_left(range(len(SHARES) - 1), True, key=lambda step: deviance(step + 1) >= deviance(step))]
    )


def on_liability_scale(share: float, scores: np.ndarray) -> float:
    """The share of a normal liability that gives `share` once it is cut into the scores (Dempster and Lerner 1950)."""
    counts = np.bincount(scores)
    cuts = np.cumsum(counts)[:-1] / len(scores)
    normal = NormalDist()
    covariance = sum(normal.pdf(normal.inv_cdf(cut)) for cut in cuts.tolist() if 0 < cut < 1)
    return min(share * float(scores.var()) / covariance**2, HIGHEST_LIABILITY_SHARE)


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedModel(Relabellings):
    """`share` is h, and `fold` the part of the genome that K leaves out."""

    relatedness: Relatedness
    share: float
    fold: int | None = None

    def on(self, chrom: str) -> "MixedModel":
        fold = self.relatedness.fold(contig_key(chrom))
        if fold == self.fold:
            return self
        with _FOLDS_LOCK:
            in_use, latest = self._folds
            latest.append(in_use.setdefault(fold, replace(self, fold=fold)))
            return latest[-1]

    def among(self, people: np.ndarray) -> Self:
        return replace(super().among(people), relatedness=self.relatedness.among(people))

    def family_surplus(self) -> float:
        """The z-score by which close relatives are more alike than the model says, as a shared home would make them.

        It is the score for a second matrix, of the close pairs alone (Zaitlen et al. 2013), given the two variances
        that were fitted. Its mean and deviation come from fixed draws of the model.
        """
        (one, other), relationships = self.relatedness.pairs.T, self.relatedness.relationships
        white = centre(fixed_signs(len(self.strata), SURPLUS_DRAWS), self.strata)
        drawn = centre(self._covariance.whiten(white, transposed=True), self.strata)
        residuals = np.column_stack([self.residual / np.sqrt(self._noise), drawn]).astype(np.float32)
        alike = np.array([relationships @ (column[one] * column[other]) for column in residuals.T])
        fitted = np.column_stack([np.ones(len(alike)), np.square(residuals).sum(axis=0)])
        left = alike - fitted @ np.linalg.lstsq(fitted[1:], alike[1:])[0]
        return float(left[0] / max(left[1:].std(), 1e-9))

    def relabel(self, values: np.ndarray) -> np.ndarray:
        return values[self._donors]

    def project(self, values: np.ndarray) -> np.ndarray:
        half = self._covariance.whiten(centre(values.reshape(len(values), -1), self.strata))
        projected = centre(self._covariance.whiten(half, transposed=True), self.strata).reshape(values.shape)
        return projected if values.dtype == np.float32 else projected.astype(np.float64)

    def variance(self, genotypes: np.ndarray) -> np.ndarray:
        half = self._covariance.whiten(centre(genotypes.reshape(len(genotypes), -1), self.strata))
        return self._noise * np.einsum("ik,ik->k", half, half, dtype=np.float64).reshape(genotypes.shape[1:])

    @lazy
    def _folds(self) -> tuple[WeakValueDictionary[int | None, "MixedModel"], deque["MixedModel"]]:
        """The folds that some thread is using, and the latest few, which the next chunks will want."""
        return WeakValueDictionary(), deque(maxlen=2)

    @lazy
    def _matrices(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return _within(self.relatedness, self.fold, self.strata)

    @lazy
    def _covariance(self) -> Covariance:
        return Covariance(self._matrices, self.share)

    @lazy
    def _noise(self) -> float:
        """The variance of `residual` is this times P."""
        trait = centre(self.scores, self.strata)
        return float(self.residual @ trait) ** 2 / max(float(self.project(trait) @ trait), 1e-12) / self._freedom

    @property
    def _freedom(self) -> int:
        return max(len(self.strata) - int(self.strata.max()) - 1, 1)

    @lazy
    def _donors(self) -> np.ndarray:
        people = len(self.strata)
        donors = np.empty((people, self.count + 1), np.int32)
        donors[:, 0] = np.arange(people)
        if not self.count:
            return donors
        try:
            liability = Covariance(self._matrices, on_liability_scale(self.share, self.scores))
        except np.linalg.LinAlgError:
            liability = self._covariance
        in_order = np.lexsort((self.scores, self.strata)).astype(np.int32)
        for batch in range(self.first // BATCH, -(-(self.first + self.count) // BATCH)):
            noise = np.random.default_rng([self.seed, batch]).standard_normal((people, BATCH), np.float32)
            drawn = np.ascontiguousarray(liability.correlate(noise).T)
            dealt = np.empty((BATCH, people), np.int32)
            ranks = np.argsort(drawn + 1e3 * self.strata if self.strata.any() else drawn, axis=1)
            np.put_along_axis(dealt, ranks, in_order, axis=1)
            start, stop = max(batch * BATCH, self.first), min((batch + 1) * BATCH, self.first + self.count)
            donors[:, 1 + start - self.first : 1 + stop - self.first] = dealt[start % BATCH :][: stop - start].T
        return donors

    @lazy
    def unit(self) -> float:
        return HEADROOM * max(float(np.abs(self.residual).max()), 1e-9) / TOP_SCORE

    def _residuals(self) -> np.ndarray:
        out = np.empty(self._donors.shape, np.int8)
        out[:, 0] = np.rint(self.residual / self.unit)
        trait = centre(self.scores, self.strata).astype(np.float32)
        step = 4 * BATCH if self.relatedness.dense else BATCH // 2
        for first in range(1, self.count + 1, step):
            traits = trait[self._donors[:, first : first + step]]
            residuals = self.project(traits)
            # Each is scaled by its own variance, as the observed trait is.
            noise = np.einsum("iq,iq->q", traits, residuals) / self._freedom
            residuals *= (np.sqrt(self._noise / noise.clip(min=1e-12)) / self.unit).astype(np.float32)
            out[:, first : first + step] = np.rint(residuals, out=residuals).clip(-TOP_SCORE, TOP_SCORE)
            out[:, first + np.flatnonzero((traits == trait[:, None]).all(axis=0))] = out[:, :1]  # a tie stays a tie
        return out

    def _spread(self) -> Spread:
        """A root of P, folded onto few columns by rows of a Hadamard matrix. It is exact for as many people."""
        people, steps = len(self.strata), np.arange(SPREAD_COLUMNS)
        hadamard = 1 - 2 * (np.bitwise_count(steps[:, None] & steps) & 1).astype(np.float32)
        folded = hadamard[np.arange(people) % SPREAD_COLUMNS] * fixed_signs(people, 1)
        root = centre(self._covariance.whiten(folded, transposed=True), self.strata)
        scale = TOP_SCORE / max(float(np.abs(root).max()), 1e-9)
        unit = self._noise / (self.unit * scale) ** 2 / SPREAD_COLUMNS
        return Spread(np.rint(root * scale).astype(np.int8), unit)
