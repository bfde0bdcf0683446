"""P-values, thresholds and inflation from the scores of relabellings."""

import math
from statistics import NormalDist

import numpy as np

ALPHA = 0.05  # the family-wise level at which a peak is listed
LOD_THRESHOLD = 3.0  # takes its place when there are too few relabellings to reach it
TIE = 1e-9
MEDIAN_CHI2 = NormalDist().inv_cdf(0.25) ** 2
TAIL_SHARE, COUNTED = 0.1, 10  # of the maxima that give the tail its slope; the fewest that give a p-value by count


def tie_floor(observed: np.ndarray) -> np.ndarray:
    """The least score that counts as reaching each observed one, so that rounding cannot undo a tie."""
    return observed - TIE * np.maximum(1.0, np.abs(observed))


def p_from_counts(reached: np.ndarray, relabellings: int | np.ndarray) -> np.ndarray:
    """(b + 1) / (Q + 1), where b of Q relabellings reached the observed score; NaN where there were none."""
    return np.where(np.asarray(relabellings) > 0, (reached + 1) / (relabellings + 1), np.nan)


def chi2_tail(chi2: np.ndarray) -> np.ndarray:
    """The p-values of χ² with one degree of freedom, never 0."""
    tails = np.fromiter(map(math.erfc, np.sqrt(chi2 / 2).tolist()), np.float64, len(chi2))
    return np.maximum(tails, np.finfo(np.float64).tiny)


def p_adjusted(observed: np.ndarray, maxima: np.ndarray) -> np.ndarray:
    """Family-wise p-values, from the highest score of each relabelling."""
    return p_from_counts(len(maxima) - np.searchsorted(np.sort(maxima), tie_floor(observed)), len(maxima))


def p_extrapolated(observed: np.ndarray, maxima: np.ndarray) -> np.ndarray:
    """`p_adjusted` where enough relabellings reach a score, and beyond them an exponential tail; NaN with too few.

    A likelihood ratio passes 10^t by chance with a probability that falls about as 10^-t, so the excesses of the
    highest maxima over the next are exponential. The tail is pinned to the last count that is used.
    """
    tail, ranked = int(TAIL_SHARE * (len(maxima) + 1)), np.sort(maxima)[::-1]
    if tail < 2 * COUNTED or not np.isfinite(ranked[0]) or ranked[0] <= ranked[tail]:
        return np.full(len(observed), np.nan)
    scale, last = (ranked[:tail] - ranked[tail]).mean(), ranked[COUNTED]
    beyond = p_adjusted(last, maxima) * np.exp(-(observed - last).clip(min=0) / scale)
    return np.where(observed > last, beyond.clip(min=1e-300), p_adjusted(observed, maxima))


def threshold(maxima: np.ndarray, alpha: float = ALPHA) -> float | None:
    """The score to exceed for a family-wise p-value of at most `alpha`; None if there are too few relabellings."""
    rank = len(maxima) - int(alpha * (len(maxima) + 1) + TIE)
    return float(np.partition(maxima, rank)[rank]) if 0 <= rank < len(maxima) else None


def significant(lod: np.ndarray, level: float | None) -> np.ndarray:
    """Which scores are listed as peaks, given `threshold`'s answer."""
    return lod >= LOD_THRESHOLD if level is None else tie_floor(lod) > level


def inflation(p_values: np.ndarray) -> float | None:
    """Genomic control's λ (Devlin and Roeder 1999): the χ² of the median p-value over that of p = 0.5."""
    p_values = p_values[~np.isnan(p_values)]
    if not p_values.size:
        return None
    return NormalDist().inv_cdf(max(float(np.median(p_values)), 1e-300) / 2) ** 2 / MEDIAN_CHI2
