"""The single-marker trend test, on the same people and relabellings as the scan."""

from collections.abc import Iterator

import numpy as np

from allel_retroarg.haplotypes.sites import Sites, copies_of
from allel_retroarg.kernels.trend import trend_chi2
from allel_retroarg.null.covariates import centre
from allel_retroarg.null.protocol import Relabellings
from allel_retroarg.null.relabellings import Shuffles

BLOCK_SCORES = 2**17  # a block is reduced while it is still in the cache
BLOCK_CALLS = 2**23
PEOPLE_AT_ONCE = 4096


def trend_scores(sites: Sites, rows: np.ndarray, null: Relabellings) -> Iterator[np.ndarray]:
    """Yield χ², float64 (rows, null.count + 1), for successive runs of the sites `rows`; column 0 is observed.

    On calls and shuffles this is the Cochran-Armitage test, stratified as by Mantel (1963). Each shuffle is tested
    among the people who have a call, so calls that fail more often in cases shift neither its mean nor its variance.
    On dosages, or among relatives, it is the score test, in which a missing call counts as the mean.
    """
    if sites.dosage is not None or not isinstance(null, Shuffles):
        step = int(np.clip(min(BLOCK_CALLS // len(null.strata), 8 * BLOCK_SCORES // (null.count + 1)), 1, 512))
        for start in range(0, len(rows), step):
            yield _score_test(sites[rows[start : start + step]], null)
        return
    members = np.argsort(null.strata, kind="stable")
    edges = np.r_[0, np.cumsum(np.bincount(null.strata))]
    step = max(BLOCK_SCORES // (null.count + 1), 1)
    for start in range(0, len(rows), step):
        calls = sites.calls[rows[start : start + step]]
        block = np.empty((len(calls), null.count + 1))
        trend_chi2(calls, null.labels, members, edges, block)
        yield block


def _score_test(sites: Sites, null: Relabellings) -> np.ndarray:
    copies = copies_of(sites.calls)
    copies = np.where(copies < 0, np.float32(np.nan), copies)
    copies = np.ascontiguousarray((copies if sites.dosage is None else sites.dosage).T)
    missing, strata = np.isnan(copies), null.strata
    copies[missing] = 0
    if missing.any():  # the mean of the stratum's calls
        shares = centre(np.hstack([copies, ~missing], dtype=np.float32), strata)
        total, called = np.hsplit(np.hstack([copies, ~missing]) - shares, 2)
        np.copyto(copies, total / called.clip(min=1e-6), where=missing)
    copies = centre(copies, strata)
    traits, unit = (null.labels, 1.0) if isinstance(null, Shuffles) else (null.residuals, null.unit)
    sums = np.zeros((copies.shape[1], null.count + 1))
    for start in range(0, len(copies), PEOPLE_AT_ONCE):
        some = slice(start, start + PEOPLE_AT_ONCE)
        sums += copies[some].T @ traits[some].astype(np.float32)
    observed = null.residual @ copies
    # A relabelling that ties must tie, however the product was rounded.
    ties = np.abs(sums - sums[:, :1]) <= 1e-5 * np.abs(sums).max(axis=1, keepdims=True)
    sums *= unit
    np.copyto(sums, observed[:, None], where=ties)
    variance = null.variance(copies)
    varies = np.einsum("ik,ik->k", copies, copies) > 1e-4
    return sums**2 * np.where(varies & (variance > 0), 1 / variance.clip(min=1e-300), 0)[:, None]
