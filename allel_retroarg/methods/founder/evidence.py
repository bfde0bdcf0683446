"""Score sets of carriers against the phenotype and its relabellings."""

import numpy as np

from allel_retroarg.kernels import evidence as kernels
from allel_retroarg.methods.founder.prior import Prior, label_scale
from allel_retroarg.methods.founder.sets import ANCHOR, Sets
from allel_retroarg.null.relabellings import Relabellings

COLUMNS = 1024  # relabellings at a time, so that their labels stay in the processor's cache
DENSITY = 16  # points of the cumulant function to a unit of effect
EXTENT = 12.25  # beyond the largest effect (4 * Prior.steepest) times two copies


class Evidence:
    """The labels of a region's people, in the haplotypes' order, with the cumulant function of each stratum."""

    def __init__(self, null: Relabellings, people: np.ndarray, prior: Prior) -> None:
        self.null, self.people, self.prior = null, people, prior
        self.scale = label_scale(null.scores)
        self.stratum = null.strata[people].astype(np.uint32)
        levels = int(null.scores.max()) + 1
        counts = np.bincount(null.strata * np.int64(levels) + null.scores, minlength=(null.strata.max() + 1) * levels)
        kinds, kind = np.unique(counts.reshape(-1, levels), axis=0, return_inverse=True)
        size = kinds.sum(axis=1)
        shares = kinds / size[:, None]
        mean = shares @ np.arange(levels)
        variance = (shares @ np.arange(levels) ** 2 - mean**2).clip(min=0) * size / np.maximum(size - 1, 1)
        self.strata = np.column_stack([size, mean, variance, np.arange(len(kinds))])[kind.ravel()]
        self.curves = np.array([_curve(row, self.scale) for row in kinds])
        self.run = 255 // max(levels - 1, 1)

    def score(self, sets: Sets, anchors: int, lowering: float) -> tuple[np.ndarray, np.ndarray]:
        """The log of the mean ratio at each anchor, (anchors, relabellings + 1), and of each set's and mode's observed
        part in it, (sets, 3). An anchor without sets has -inf."""
        prior, total = self.prior, self.null.count + 1
        logs, observed = np.empty((anchors, total)), np.empty((len(sets.rows), 3))
        effects = np.outer([1 - lowering, lowering], prior.effects)
        for first in reversed(range(0, total, COLUMNS)):  # so that `observed` ends with column 0's values
            width = min(COLUMNS, total - first)
            labels = np.zeros((len(self.people), -(-width // kernels.STRIDE) * kernels.STRIDE), np.uint8)
            labels[:, :width] = self.null.labels[self.people, first : first + width]
            ratios = np.zeros((anchors, labels.shape[1]), np.float32)
            kernels.evidence(
                *(sets.members, sets.rows, sets.weights, np.array(prior.modes), effects),
                *(prior.unit, prior.steepest / self.scale, labels, self.stratum, self.strata, self.curves),
                *(DENSITY * self.scale, self.run, ratios, observed),
            )
            with np.errstate(divide="ignore"):
                np.log(ratios[:, :width], out=logs[:, first : first + width], dtype=np.float64)
        # A relabelling that ties has the very same float32 value, so the exact one is used only out of their reach.
        for anchor in np.unique(sets.rows[observed.max(axis=1, initial=-np.inf) > np.log(1e12), ANCHOR]):
            logs[anchor, 0] = np.logaddexp.reduce(observed[sets.rows[:, ANCHOR] == anchor], axis=None)
        return logs, observed


def _curve(counts: np.ndarray, scale: float) -> np.ndarray:
    """κ(ct) / t² for a stratum with `counts` of each label.

    κ is for independent labels. Relabellings keep the stratum's total fixed, which the factor c makes up for.
    """
    size, values = counts.sum(), np.flatnonzero(counts)
    t = np.arange(-EXTENT * DENSITY, EXTENT * DENSITY + 1) / (DENSITY * scale)
    if len(values) < 2:
        return np.zeros(len(t))
    harmonic = (1 / np.arange(1, size + 1)).sum()
    stretch = np.sqrt((size - 1) / (size - harmonic)) * 1.0005  # the margin is for interpolating the curve
    t[len(t) // 2] = 1e-3 / scale
    shares = counts[values] / size
    powers = np.outer(stretch * t, values - shares @ values)
    top = powers.max(axis=1)
    return (top + np.log(np.exp(powers - top[:, None]) @ shares)) / t**2
