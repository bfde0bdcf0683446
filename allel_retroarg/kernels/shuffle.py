"""Shuffles within strata from a counter-based generator, so that any one of them can be drawn alone."""

import numpy as np

from allel_retroarg.kernels.jit import kernel

LANES = 64  # shuffles drawn side by side: one cache line of labels for each person
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel(inline="always")
def _mix(z: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def shuffle_columns(
    values: np.ndarray, members: np.ndarray, opens: np.ndarray, key: np.uint64, first: int, out: np.ndarray
) -> None:
    """Fill columns 1 and up of `out` (people, count + 1) with the shuffles of `values` numbered from `first`.

    `members` lists the people stratum by stratum, and `opens[i]` is the place in it where the stratum of `members[i]`
    starts. Each column is a Fisher-Yates shuffle, built up a person at a time.
    """
    people, count = out.shape[0], out.shape[1] - 1
    lanes, half = np.uint64(LANES), np.uint64(32)
    tile = np.zeros(people * LANES, values.dtype)
    streams = np.empty(LANES, np.uint64)
    draws = np.empty(LANES, np.uint64)
    for start in range(0, count, LANES):
        for lane in range(LANES):
            streams[lane] = _mix(key + np.uint64(first + start + lane) * GOLDEN)
        for i in range(people):
            if i % 2 == 0:
                for lane in range(LANES):
                    draws[lane] = _mix(streams[lane] + np.uint64(i + 1) * GOLDEN)
            shift = np.uint64(32 * (i % 2))
            value, here = values[members[i]], np.uint64(i) * lanes
            base, choices = np.uint64(opens[i]), np.uint64(i - opens[i] + 1)
            for place in range(LANES):
                bits = (draws[place] >> shift) & np.uint64(0xFFFFFFFF)
                there = (base + (bits * choices >> half)) * lanes + np.uint64(place)
                tile[here + np.uint64(place)] = tile[there]
                tile[there] = value
        width = min(LANES, count - start)
        for i in range(people):
            row, drawn = out[members[i], 1 + start :], tile[i * LANES :]
            for lane in range(width):
                row[lane] = drawn[lane]
