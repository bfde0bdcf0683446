"""The cumulant generating function of a trait's scores, which makes a likelihood ratio conditional on them."""

import numpy as np


def cumulant_curve(scores: np.ndarray, t: np.ndarray) -> np.ndarray:
    """κ(t) / t², which is smooth enough to interpolate, for a random one of the centred `scores`. No `t` may be 0."""
    levels, counts = np.unique(scores, return_counts=True)
    powers = np.outer(t, levels)
    shift = (powers.max(axis=1) - 500).clip(min=0)
    return (shift + np.log(np.exp(powers - shift[:, None]) @ (counts / len(scores)))) / t**2
