"""A rough model of what a default scan costs, for the audit. tests/verification/verify_cost.py measures and fits it."""

from typing import Any

import numpy as np

PERMUTATIONS = 1000
CHUNK_MARKERS = 2400
# The cost of each of the `terms`.
SECONDS = (2.0, 1e-5, 1e-4, 3e-7, 0.0)
BYTES = (350e6, 400.0, 6000.0, 0.0, 14.0)


def terms(markers: int, samples: int) -> tuple[int, ...]:
    """The start, the markers, the samples with their relabellings, the calls, and the calls of one chunk."""
    return 1, markers, samples, markers * samples, min(markers, CHUNK_MARKERS) * samples


def estimate_cost(markers: int, samples: int) -> dict[str, Any]:
    """Seconds and bytes for a scan with the default method and permutations, on one thread."""
    seconds, memory = np.array([SECONDS, BYTES]) @ terms(markers, samples)
    return {"seconds": round(float(seconds), 1), "bytes": int(memory), "permutations": PERMUTATIONS, "threads": 1}
