"""The default rule for markers that fail too often. It sees only the counts of missing calls."""

import numpy as np

# The limit is the lowest step that is three times the contig's upper quartile. Steps, rather than the multiple
# itself, let a region and its whole chromosome nearly always agree.
MISSING_STEPS = np.array([0.02, 0.05, 0.1, 0.2, 0.5])
FORGIVEN_CALLS = 3  # so few missing calls say nothing of a marker, however small the study


def failing(missing: np.ndarray, people: int, contig: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Which markers lack far more calls than the others on their contig, and the share that each was allowed to."""
    usual = 3 * contig_quantile(missing, np.zeros(len(missing), int) if contig is None else contig, 0.75) / people
    limit = MISSING_STEPS[np.searchsorted(MISSING_STEPS[:-1], usual)]
    return missing > np.maximum(limit * people + 1e-9, FORGIVEN_CALLS), limit


def contig_quantile(values: np.ndarray, contig: np.ndarray, share: float) -> np.ndarray:
    """For each marker, a quantile of the values on its contig. `contig` numbers them, and does not decrease."""
    sizes = np.bincount(contig)
    place = np.cumsum(sizes) - sizes + (share * (sizes - 1)).astype(np.intp)
    return values[np.lexsort((values, contig))][place[contig]]
