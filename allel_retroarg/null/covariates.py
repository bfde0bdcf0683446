"""From a phenotype to what is shuffled: a score for each person, and strata within which people are alike.

Covariates act through the strata. People of the same predicted risk are exchangeable whatever their other covariates,
so every method that conditions on strata is adjusted for covariates too.
"""

import heapq
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from allel_retroarg.errors import InputError
from allel_retroarg.model.phenotype import Phenotype, number_groups

TOP_SCORE = 127
SMALLEST_BAND = 5
MOST_CELLS = 24  # combinations of categorical covariates, in each stratum, that are kept apart exactly
MOST_BANDS = 48
# A marker whose correlation with the predicted risk is r keeps a bias of at most about r times this in its z-score.
BIAS_ALLOWED = 0.15
RIDGE = 0.05  # on standardised covariates: enough to keep a separated fit finite, too little to bias any other


def adjust(phenotype: Phenotype) -> tuple[np.ndarray, np.ndarray]:
    """The `strata` and `scores` of Relabellings."""
    binary = phenotype.kind == "binary"
    trait = _trait_scale(phenotype)
    strata = np.zeros(len(trait), np.int32) if phenotype.strata is None else phenotype.strata
    if phenotype.covariates is not None:
        strata, trait = _adjust_for(phenotype.covariates, trait, strata, binary)
    residual = centre(trait, strata)
    if abs(residual).max() < 1e-9:
        raise InputError(
            "The strata and covariates determine the trait, so no two samples can be compared. "
            "Leave out the one that repeats the trait, or use coarser strata."
        )
    if binary:
        return strata, trait.astype(np.uint8)
    scaled = (residual - residual.min()) * (TOP_SCORE / np.ptp(residual))
    return strata, (scaled + 0.500001).astype(np.uint8)  # a median falls on the half, where rounding must not decide


def centre(values: np.ndarray, strata: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """`values` (people,) or (people, columns), less their weighted means in each stratum."""
    if values.ndim == 1:
        weights = np.ones(len(values)) if weights is None else weights
        return values - np.bincount(strata, weights * values)[strata] / np.bincount(strata, weights)[strata]
    real = np.float32 if values.dtype == np.float32 else np.float64
    weights = np.ones(len(values)) if weights is None else weights
    share: np.ndarray = (weights / np.bincount(strata, weights)[strata]).astype(real)
    if not strata.any():
        return values - share @ values
    order = np.argsort(strata, kind="stable")
    opens = np.diff(strata[order], prepend=-1) > 0
    means = np.add.reduceat(values[order] * share[order, None], np.flatnonzero(opens))
    return values - means[np.searchsorted(strata[order][opens], strata)]


def _trait_scale(phenotype: Phenotype) -> np.ndarray:
    """The trait as one number a person, of about unit size, on which no few people dominate."""
    values = phenotype.values
    if phenotype.kind == "binary":
        return values
    if phenotype.kind == "psi":
        psi = values / values.max(axis=1, keepdims=True) + 1e-3  # the floor bounds the ratio of a certain carrier
        return np.log(psi[:, 1:].mean(axis=1) / psi[:, 0])
    standard = (values - values.mean()) / values.std()
    # A sample from the two tails has a low kurtosis, and ranks would close the gap that makes it informative.
    if phenotype.kind == "quantitative" and np.mean(standard**4) < 2.5:
        return standard
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    quantiles = (np.cumsum(counts) - counts / 2) / len(values)
    return np.array(list(map(NormalDist().inv_cdf, quantiles.tolist())))[level]


def _adjust_for(
    covariates: np.ndarray, trait: np.ndarray, strata: np.ndarray, binary: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Finer strata, and the trait less what the covariates predict unless it is binary."""
    if not covariates.shape[1]:
        return strata, trait
    cells, given = number_groups(strata, *covariates.T), strata.max() + 1
    few = cells.max() < max(given, min(MOST_CELLS * given, len(trait) // SMALLEST_BAND))
    small = _in_small_set(strata)
    if few and len(np.unique(cells[small])) == len(np.unique(strata[small])):
        return cells, trait
    design = _basis(covariates, strata)
    if design.shape[1] > (len(trait) - given) / 2:
        raise InputError(
            f"{design.shape[1]} covariate columns are too many for {len(trait)} samples in {given} strata. "
            "Use fewer covariates."
        )
    if binary:
        _require_room(design, trait, strata)
        # On this scale every person's status has unit variance, like the standardised trait below.
        return _bands(2 * np.arcsin(np.sqrt(logistic_risk(design, trait, strata))), strata), trait
    fitted = design @ (design.T @ trait) / len(trait)
    spread = centre(trait - fitted, strata).std()
    return _bands(fitted / max(spread, 1e-6), strata), trait - fitted


def _basis(covariates: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Uncorrelated columns of unit variance that span the covariates within strata, whatever their units."""
    spread = covariates.std(axis=0)
    varies = spread > 1e-12 * abs(covariates).max(axis=0)
    if not varies.any():
        return covariates[:, :0]
    design = centre(covariates[:, varies] / spread[varies], strata)
    variances, axes = np.linalg.eigh(design.T @ design / len(design))
    kept = variances > 1e-10
    return design @ (axes[:, kept] / np.sqrt(variances[kept]))


def _in_small_set(strata: np.ndarray) -> np.ndarray:
    """bool (people,): whose stratum is too small to cut."""
    return np.bincount(strata)[strata] < 2 * SMALLEST_BAND


def has_room(strata: np.ndarray, columns: int) -> bool:
    """Whether the strata are large enough to be cut into bands of this many covariates."""
    return not _in_small_set(strata).mean() > 0.05 and columns <= (len(strata) - strata.max() - 1) / 2


def _require_room(design: np.ndarray, status: np.ndarray, strata: np.ndarray) -> None:
    """Refuse covariates that differ within sets too small to cut, as they would be ignored there."""
    informative = centre(status, strata) != 0
    if np.sum(informative & _in_small_set(strata) & (abs(design) > 1e-9).any(axis=1)) > informative.sum() / 10:
        raise InputError(
            f"Covariates of a binary trait need strata of at least {2 * SMALLEST_BAND} samples, and over a tenth of "
            "these samples are in smaller ones. With matched sets, either leave out the covariates, or leave out the "
            "strata and add the variables that were matched on to the covariates."
        )


def logistic_risk(design: np.ndarray, status: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Fitted probabilities with an intercept for each stratum, by Newton's method with the intercepts swept out."""

    def deviance(logit: np.ndarray, slopes: np.ndarray) -> float:
        return 2 * np.sum(np.logaddexp(0, logit) - status * logit) + RIDGE * slopes @ slopes

    share = (status - centre(status, strata)).clip(1e-9, 1 - 1e-9)
    logit, slopes = np.log(share / (1 - share)), np.zeros(design.shape[1])
    for _ in range(50):
        risk = (1 + np.tanh(logit / 2)) / 2
        weights = np.maximum(risk * (1 - risk), 1e-9)
        swept, working = centre(design, strata, weights), (status - risk) / weights
        curvature = (swept.T * weights) @ swept + RIDGE * np.eye(len(slopes))
        step = np.linalg.solve(curvature, swept.T @ (status - risk) - RIDGE * slopes)
        move = swept @ step + working - centre(working, strata, weights)
        before, length = deviance(logit, slopes), 1.0
        while (after := deviance(logit + length * move, slopes + length * step)) > before and length > 1e-4:
            length /= 2
        logit, slopes = logit + length * move, slopes + length * step
        if before - after < 1e-6:
            break
    return (1 + np.tanh(logit / 2)) / 2


def _bands(risk: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Cut the strata, always where that removes most of the risk's sum of squares, until little of it is left.

    That sum is about the covariates' χ², and the confounding that is left is proportional to the part of it within
    bands. So covariates that predict little make few bands, and clusters such as populations are cut at their gaps.
    """
    risk = np.round(risk, 9)  # equal covariates must give equal risks, whatever the order of a BLAS sum
    order = np.lexsort((risk, strata))
    ranked = risk[order]
    edges = np.r_[np.flatnonzero(np.diff(strata[order], prepend=-1)), len(risk)].tolist()
    candidates: list[tuple[float, int, int, int]] = []

    def consider(start: int, stop: int) -> None:
        run, size = ranked[start:stop], stop - start
        sizes = np.arange(SMALLEST_BAND, size - SMALLEST_BAND + 1)
        sizes = sizes[run[sizes] > run[sizes - 1]]
        if len(sizes):
            gains = np.cumsum(run - run.mean())[sizes - 1] ** 2 * size / (sizes * (size - sizes))
            heapq.heappush(candidates, (-gains.max(), start, start + sizes[gains.argmax()], stop))

    for start, stop in pairwise(edges):
        consider(start, stop)
    left = np.sum(centre(risk, strata) ** 2)
    allowed, most = BIAS_ALLOWED * np.sqrt(left), MOST_BANDS * (len(edges) - 1)
    while candidates and left > allowed and len(edges) <= most:
        loss, start, cut, stop = heapq.heappop(candidates)
        left += loss
        edges.append(cut)
        consider(start, cut)
        consider(cut, stop)
    return number_groups(np.searchsorted(np.sort(edges), np.argsort(order), side="right"))
