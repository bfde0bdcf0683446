"""The founder scan of one region: the evidence at its anchors, and from that the LOD at any position."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.kernels.evidence import mix
from allel_retroarg.methods.founder.evidence import Evidence
from allel_retroarg.methods.founder.prior import Prior
from allel_retroarg.methods.founder.sets import ANCHOR, Sets, anchors_of, founder_sets, typed_sets
from allel_retroarg.null.relabellings import Relabellings

WIDTH = 12.0  # standard deviation, along Haplotypes.axis, of the anchors that stand for a position
TAILS = 3.0
FADE_CM = 1.0  # evidence falls by a factor e at this distance beyond the outermost site
HIGHEST_LOG = 600.0  # of a ratio that is safe in a float64
BATCH_CELLS = 2**21  # anchors times chromosomes whose sets are held at once


@dataclass(frozen=True)
class Batch:
    """Some of a region's anchors, with their sets."""

    anchors: slice
    founder: Sets
    typed: Sets


@dataclass(frozen=True)
class Weighed:
    """A batch's log ratios, (anchors, relabellings + 1), and the observed parts in them of its sets, (sets, modes)."""

    batch: Batch
    logs: np.ndarray
    founder_parts: np.ndarray
    typed_parts: np.ndarray


class Survey:
    """A region's haplotypes and anchors under a prior."""

    def __init__(self, haplotypes: Haplotypes, prior: Prior) -> None:
        self.haplotypes, self.prior = haplotypes, prior
        self.anchors = anchors_of(haplotypes)
        self.axis = np.interp(self.anchors - 0.5, np.arange(len(haplotypes.axis)), haplotypes.axis)
        self._step = int(np.clip(BATCH_CELLS // haplotypes.alleles.shape[1], 16, 128))
        self._latest: Batch | None = None

    def near(self, at: np.ndarray) -> slice:
        """The anchors that bear on the increasing positions `at`."""
        ends = self._along(at[[0, -1]])
        reach = np.hypot(np.abs(self.axis[:, None] - ends).min(axis=0), TAILS * WIDTH)
        first, last = np.searchsorted(self.axis, ends + [-1, 1] * reach)
        return slice(max(first - 1, 0), min(last + 1, len(self.axis)))

    def batches(self, anchors: slice) -> Iterator[Batch]:
        """The batches that hold `anchors`. They are cut at fixed places, so no set depends on what is asked for."""
        for first in range(anchors.start // self._step * self._step, anchors.stop, self._step):
            batch, part = self._latest, slice(first, min(first + self._step, len(self.anchors)))
            if batch is None or batch.anchors != part:
                founder = founder_sets(self.haplotypes, self.anchors[part], self.prior)
                batch = self._latest = Batch(part, founder, typed_sets(self.haplotypes, self.anchors, part))
            yield batch

    def weigh(self, batch: Batch, evidence: Evidence) -> Weighed:
        """Mix the evidence of a batch's shared haplotypes with that of its typed markers."""
        prior, count = self.prior, batch.anchors.stop - batch.anchors.start
        shared, shared_parts = evidence.score(batch.founder, count, prior.lowering)
        typed, typed_parts = evidence.score(batch.typed, count, prior.typed_lowering)
        for logs, sets in ((shared, batch.founder), (typed, batch.typed)):
            logs[np.bincount(sets.rows[:, ANCHOR], minlength=count) == 0] = 0  # no sets, no evidence
        own, other = np.log1p(-prior.typed), np.log(prior.typed)
        return Weighed(batch, np.logaddexp(shared + own, typed + other), shared_parts + own, typed_parts + other)

    def lod(self, at: np.ndarray, at_cm: np.ndarray, null: Relabellings) -> np.ndarray:
        """(positions, relabellings + 1)."""
        evidence = Evidence(null, self.haplotypes.people, self.prior)
        parts = [(batch.anchors.start, self.weigh(batch, evidence).logs) for batch in self.batches(self.near(at))]
        return self.smooth(np.concatenate([logs for _, logs in parts]), parts[0][0], at, at_cm)

    def smooth(self, logs: np.ndarray, first: int, at: np.ndarray, at_cm: np.ndarray) -> np.ndarray:
        """The LOD at each position from the log ratios of the anchors from `first`.

        The sets of nearby anchors are as good guesses at a position's carriers as its own, so their ratios are mixed.
        """
        axis, along, cm = self.axis[first : first + len(logs)] / WIDTH, self._along(at) / WIDTH, self.haplotypes.cm
        mixed = np.empty((len(at), logs.shape[1]))
        mix(np.exp(logs.clip(max=HIGHEST_LOG)), axis, along, TAILS, mixed)
        faith = np.exp(-np.maximum(cm[0] - at_cm, at_cm - cm[-1]).clip(0, 600 * FADE_CM) / FADE_CM)[:, None]
        lod = np.log10(mixed * faith + (1 - faith + 1e-300))
        # Where the observed ratio is out of range, mix it again in steps of that range.
        for shift in np.arange(HIGHEST_LOG / 2, logs[:, 0].max() - HIGHEST_LOG / 2, HIGHEST_LOG / 2):
            high = mixed[:, 0] > np.exp(HIGHEST_LOG - 50)
            mixed = np.empty((len(at), 1))
            mix(np.exp((logs[:, :1] - shift).clip(max=HIGHEST_LOG)), axis, along, TAILS, mixed)
            lod[high, 0] = np.log10(mixed[high, 0] * faith[high, 0]) + shift / np.log(10)
        return lod

    def _along(self, at: np.ndarray) -> np.ndarray:
        return np.interp(at, self.haplotypes.pos, self.haplotypes.axis)
