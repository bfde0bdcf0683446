"""A rough model of what a default scan costs, for the audit. tests/verification/verify_cost.py measures and fits it."""

from typing import Any

import numpy as np

PERMUTATIONS = 1000
CHUNK_MARKERS = 2400
YARDSTICK_MARKERS = 12_000  # of the genome, which the null scans beside a region
# The cost of each of the `terms`.
SECONDS = (2.2, 3.9e-5, 1.8e-4, 2.2e-7, 2.6e-7)
BYTES = (350e6, 1100.0, 5400.0, 0.8, 21.0)


def terms(markers: int, samples: int) -> tuple[int, ...]:
    """The start, the markers, the samples with their relabellings, the calls, and the calls of one chunk."""
    return 1, markers, samples, markers * samples, min(markers, CHUNK_MARKERS) * samples


def estimate_cost(markers: int, samples: int, other_markers: int = 0) -> dict[str, Any]:
    """Seconds and bytes for a scan with the default method and permutations, on one thread."""
    seconds, memory = np.array([SECONDS, BYTES]) @ terms(markers + min(other_markers, YARDSTICK_MARKERS), samples)
    return {"seconds": round(float(seconds), 1), "bytes": int(memory), "permutations": PERMUTATIONS, "threads": 1}
