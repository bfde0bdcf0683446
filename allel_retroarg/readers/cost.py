"""A rough model of what a default scan costs, for the audit."""

from typing import Any

PERMUTATIONS = 1000
START_SECONDS = 1.5
SECONDS_PER_MARKER = 1.05e-3  # for 1,000 people and 1,000 permutations, on one thread
START_BYTES = 350e6
BYTES_PER_MARKER = 400  # the marker table and the results
BYTES_PER_LABEL = 6  # a person under one permutation
BYTES_PER_CALL = 14  # of the chunk that a thread holds
CHUNK_MARKERS = 3400


def estimate_cost(markers: int, people: int) -> dict[str, Any]:
    """Seconds and bytes for a scan with the default method and permutations, on one thread."""
    seconds = START_SECONDS + SECONDS_PER_MARKER * markers * (people / 1000) * (PERMUTATIONS / 1000)
    per_person = BYTES_PER_LABEL * PERMUTATIONS + BYTES_PER_CALL * min(markers, CHUNK_MARKERS)
    memory = START_BYTES + BYTES_PER_MARKER * markers + per_person * people
    return {"seconds": round(seconds, 1), "bytes": int(memory), "permutations": PERMUTATIONS, "threads": 1}
