"""Cut a run of markers at places that follow from the markers near them, and not from where the run begins or ends."""

import numpy as np


def scramble(values: np.ndarray) -> np.ndarray:
    """A hash of each integer, as uint64: the last step of SplitMix64."""
    x = values.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


def landmarks(pos: np.ndarray, reach: int) -> np.ndarray:
    """bool (markers,): those whose position hashes lowest within `reach` markers on each side.

    That is one in 2 * `reach` + 1 on average, more than `reach` apart, and none so near to an end.
    """
    found, count = np.zeros(len(pos), bool), len(pos) - 2 * reach
    if count > 0:
        keys = lowest = scramble(pos)
        width = 1  # `lowest` is the least of so many keys from each place
        while width < reach:
            step = min(width, reach - width)
            lowest, width = np.minimum(lowest[:-step], lowest[step:]), width + step
        own = keys[reach:-reach]
        found[reach:-reach] = (own < lowest[:count]) & (own <= lowest[reach + 1 :])
    return found
