"""The founder scan of one run of sites: the evidence in its cells, and from that the LOD at any position."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from allel_retroarg.haplotypes.haplotypes import Haplotypes, informative
from allel_retroarg.kernels.blocks import SIZE
from allel_retroarg.methods.founder.carriers import Sets, anchors_of, block_sets, find_blocks, typed_sets
from allel_retroarg.methods.founder.prior import Prior, prior_for
from allel_retroarg.methods.founder.ratios import Trait
from allel_retroarg.methods.founder.weights import features, log_weights
from allel_retroarg.model.penetrance import Model
from allel_retroarg.null.protocol import Relabellings

WIDTH = 12.0  # standard deviation, along Haplotypes.axis, of the cells that stand for a position
TAILS = 3.0
FADE_CM = 1.0  # evidence falls by a factor e at this distance beyond the outermost site
POSITIONS = 64  # at a time


class FounderScorer:
    """Haplotypes, or None where no site is informative, with the sets that every trait shares."""

    def __init__(self, haplotypes: Haplotypes | None, model: Model | None) -> None:
        self.model, self._haplotypes = model, haplotypes
        self._blocks: dict[Prior, Sets] = {}

    @property
    def haplotypes(self) -> Haplotypes:
        assert self._haplotypes is not None
        return self._haplotypes

    def among(self, people: np.ndarray) -> "FounderScorer":
        return FounderScorer(self._haplotypes and self._haplotypes.among(people), self.model)

    def without(self, marker: int) -> "FounderScorer":
        return FounderScorer(self._haplotypes and self._haplotypes.without(marker), self.model)

    def scores(self, at: np.ndarray, at_cm: np.ndarray, null: Relabellings) -> Iterator[np.ndarray]:
        """The conditional LOD of each position; 0 where no marker is informative."""
        if self._haplotypes is None or not len(at):
            yield np.zeros((len(at), null.count + 1))
            return
        cm, along = self.haplotypes.cm, np.interp(at, self.haplotypes.pos, self.haplotypes.axis)
        cells = self._near(along)
        ratios, observed = self._evidence(cells, null)
        fading = np.maximum(cm[0] - at_cm, at_cm - cm[-1]).clip(0, 600 * FADE_CM) / FADE_CM
        for part in (slice(first, first + POSITIONS) for first in range(0, len(at), POSITIONS)):
            near = self._near(along[part])
            rows, shares = slice(near.start - cells.start, near.stop - cells.start), self._shares(along[part], near)
            shares *= np.exp(-fading[part, None])
            rest = 1e-300 - np.expm1(-fading[part, None])
            lod = np.log10(shares @ ratios[rows] + rest)
            with np.errstate(divide="ignore"):
                lod[:, 0] = np.logaddexp.reduce(np.c_[np.log(shares) + observed[rows], np.log(rest)], axis=1) / np.log(
                    10
                )
            yield lod

    @cached_property
    def anchors(self) -> np.ndarray:
        return anchors_of(self.haplotypes)

    @cached_property
    def _centres(self) -> np.ndarray:
        """Where each cell lies on Haplotypes.axis."""
        return np.add.reduceat(self.haplotypes.axis, self.anchors[:-1]) / np.diff(self.anchors)

    def _near(self, along: np.ndarray) -> slice:
        """The cells that bear on some increasing places."""
        ends = along[[0, -1]]
        reach = np.hypot(np.abs(self._centres[:, None] - ends).min(axis=0), TAILS * WIDTH)
        first, last = np.searchsorted(self._centres, ends + [-1, 1] * reach)
        return slice(max(first - 1, 0), min(last + 1, len(self._centres)))

    def _shares(self, along: np.ndarray, cells: slice) -> np.ndarray:
        """(places, cells): the sets of nearby cells are as good guesses at a place's carriers as its own."""
        squares = ((along[:, None] - self._centres[cells]) / WIDTH) ** 2
        squares -= squares.min(axis=1, keepdims=True)
        shares = np.exp(-squares / 2) * (squares <= TAILS**2) * np.diff(self.anchors)[cells]
        return shares / shares.sum(axis=1, keepdims=True)

    def blocks(self, prior: Prior) -> Sets:
        """The haplotype blocks under a prior."""
        if prior not in self._blocks:
            haplotypes, people = self.haplotypes, len(self.haplotypes.people)
            blocks, members = find_blocks(haplotypes.alleles, self.anchors, prior.smallest, prior.largest(2 * people))
            logs = log_weights(features(blocks, haplotypes)) + np.log(prior.of_size(blocks[:, SIZE], 2 * people))
            self._blocks[prior] = block_sets(blocks, members, self.anchors, people, np.exp(logs))
        return self._blocks[prior]

    def _typed(self, cells: slice) -> Iterator[Sets]:
        sites = informative(self.haplotypes.region)
        cell = np.searchsorted(self.haplotypes.sites[self.anchors[1:-1]], sites, side="right")
        inside = (cells.start <= cell) & (cell < cells.stop)
        return typed_sets(self.haplotypes, sites[inside], cell[inside] - cells.start)

    def _evidence(self, cells: slice, null: Relabellings) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's mean ratio, (cells, relabellings + 1), and the log of column 0 in full range."""
        prior, trait, count = prior_for(null, self.model), Trait(null, self.haplotypes.people), cells.stop - cells.start
        ratios, observed = np.zeros((count, null.count + 1)), np.full(count, -np.inf)
        for batches, share, lowering in (
            ([self.blocks(prior).within(cells)], 1 - prior.typed, prior.lowering),
            (self._typed(cells), prior.typed, prior.typed_lowering),
        ):
            sums, logs, mass = np.zeros_like(ratios), np.full(count, -np.inf), np.zeros(count)
            for sets in batches:
                more, more_logs = trait.ratios(sets, prior, lowering, count)
                sums, logs, mass = sums + more, np.logaddexp(logs, more_logs), mass + sets.mass(count)
            empty = logs == -np.inf  # no sets, no evidence
            sums[empty], logs[empty], mass[empty] = 1, 0, 1
            ratios += sums * (share / mass)[:, None]
            observed = np.logaddexp(observed, logs + np.log(share / mass))
        return ratios, observed
