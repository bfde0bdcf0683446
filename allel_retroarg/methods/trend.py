"""The single-marker trend test, on the same people and relabellings as the scan."""

from collections.abc import Iterator

import numpy as np

from allel_retroarg.haplotypes.sites import Sites
from allel_retroarg.kernels.trend import trend_chi2
from allel_retroarg.null.relabellings import Relabellings

BLOCK_SCORES = 2**17  # a block is reduced while it is still in the cache


def trend_scores(region: Sites, sites: np.ndarray, null: Relabellings) -> Iterator[np.ndarray]:
    """Yield χ², float64 (sites, null.count + 1), for successive runs of `sites`; column 0 is observed.

    This is the Cochran-Armitage test, stratified as by Mantel (1963). Each relabelling is tested among the people who
    have a call, so calls that fail more often in cases shift neither its mean nor its variance.
    """
    members = np.argsort(null.strata, kind="stable")
    edges = np.r_[0, np.cumsum(np.bincount(null.strata))]
    step = max(BLOCK_SCORES // (null.count + 1), 1)
    for start in range(0, len(sites), step):
        calls = region.calls[sites[start : start + step]]
        block = np.empty((len(calls), null.count + 1))
        trend_chi2(calls, null.labels, members, edges, block)
        yield block
