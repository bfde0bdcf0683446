"""The default rule for markers that fail too often. It sees only the counts of missing calls, never the phenotype."""

import numpy as np

MISSING_STEPS = (0.02, 0.05, 0.1, 0.2, 0.5)
FORGIVEN_CALLS = 3  # so few missing calls say nothing of a marker, however small the study


def failing(missing: np.ndarray, people: int) -> tuple[np.ndarray, float]:
    """Which markers lack far more calls than the others do, and the share of missing calls that was allowed."""
    usual = 3 * np.quantile(missing, 0.75, method="lower") / people
    limit = next((step for step in MISSING_STEPS if step >= usual), MISSING_STEPS[-1])
    return missing > max(limit * people + 1e-9, FORGIVEN_CALLS), limit
