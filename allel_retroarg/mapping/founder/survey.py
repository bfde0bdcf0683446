"""The founder scan of one region: the evidence at its anchors, and from that the LOD at any position."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from allel_retroarg.mapping.founder.evidence import Evidence
from allel_retroarg.mapping.founder.haplotypes import Haplotypes
from allel_retroarg.mapping.founder.prior import Prior
from allel_retroarg.mapping.founder.sets import Sets, anchors_of, founder_sets, typed_sets
from allel_retroarg.mapping.relabel import Relabellings

WIDTH = 12.0  # standard deviation, along Haplotypes.axis, of the anchors that stand for a position
TAILS = 3.0
FADE_CM = 1.0  # evidence falls by a factor e at this distance beyond the outermost site
BATCH_CELLS = 2**19  # anchors times chromosomes whose sets are held at once


@dataclass(frozen=True)
class Batch:
    """Some of a region's anchors, with their sets."""

    anchors: slice
    founder: Sets
    typed: Sets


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
        low, high = self._along(at[[0, -1]])
        first, last = np.searchsorted(self.axis, [low - TAILS * WIDTH, high + TAILS * WIDTH])
        return slice(max(first - 1, 0), min(last + 1, len(self.axis)))

    def batches(self, anchors: slice) -> Iterator[Batch]:
        """The batches that hold `anchors`. They are cut at fixed places, so no set depends on what is asked for."""
        for first in range(anchors.start // self._step * self._step, anchors.stop, self._step):
            batch, part = self._latest, slice(first, min(first + self._step, len(self.anchors)))
            if batch is None or batch.anchors != part:
                founder = founder_sets(self.haplotypes, self.anchors[part], self.prior)
                batch = self._latest = Batch(part, founder, typed_sets(self.haplotypes, self.anchors, part))
            yield batch

    def weigh(self, batch: Batch, evidence: Evidence) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log ratio of each of a batch's anchors, and the observed parts of its founder and its typed sets."""
        prior, count = self.prior, batch.anchors.stop - batch.anchors.start
        shared, shared_parts = evidence.score(batch.founder, count, prior.lowering)
        typed, typed_parts = evidence.score(batch.typed, count, prior.typed_lowering)
        for logs, sets in ((shared, batch.founder), (typed, batch.typed)):
            logs[np.bincount(sets.rows[:, 0], minlength=count) == 0] = 0  # no sets, no evidence
        own, other = np.log1p(-prior.typed), np.log(prior.typed)
        return np.logaddexp(shared + own, typed + other), shared_parts + own, typed_parts + other

    def lod(self, at: np.ndarray, at_cm: np.ndarray, null: Relabellings) -> np.ndarray:
        """(positions, relabellings + 1)."""
        evidence = Evidence(null, self.haplotypes.people, self.prior)
        parts = [(batch.anchors.start, self.weigh(batch, evidence)[0]) for batch in self.batches(self.near(at))]
        return self.smooth(np.concatenate([logs for _, logs in parts]), parts[0][0], at, at_cm)

    def smooth(self, logs: np.ndarray, first: int, at: np.ndarray, at_cm: np.ndarray) -> np.ndarray:
        """The LOD at each position from the log ratios of the anchors from `first`.

        The sets of nearby anchors are as good guesses at a position's carriers as its own, so their ratios are mixed.
        """
        axis, cm = self.axis[first : first + len(logs)], self.haplotypes.cm
        beyond = np.maximum(cm[0] - at_cm, at_cm - cm[-1]).clip(min=0)
        ratios, lod = np.exp(logs.clip(max=600)), np.empty((len(at), logs.shape[1]))
        for row, (along, faith) in enumerate(zip(self._along(at), np.exp(-beyond / FADE_CM), strict=True)):
            squares = ((axis - along) / WIDTH) ** 2
            inside = np.flatnonzero(squares <= squares.min() + TAILS**2)
            rows = slice(inside[0], inside[-1] + 1)
            weights = np.exp((squares.min() - squares[rows]) / 2)
            weights *= faith / weights.sum()
            # Not a matrix product, whose rounding may differ from column to column and so break ties.
            lod[row] = np.log10((weights[:, None] * ratios[rows]).sum(axis=0) + (1 - faith + 1e-300))
            if logs[rows, 0].max() > 600 and faith > 0:
                with np.errstate(divide="ignore"):
                    lod[row, 0] = np.logaddexp.reduce(logs[rows, 0] + np.log(weights)) / np.log(10)
        return lod

    def _along(self, at: np.ndarray) -> np.ndarray:
        return np.interp(at, self.haplotypes.pos, self.haplotypes.axis)
