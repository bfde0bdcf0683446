"""The haplotype blocks of a run of sites, weighed as the carriers of one mutation or of one among several."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.haplotypes.landmarks import scramble
from allel_retroarg.haplotypes.miscalls import mend
from allel_retroarg.kernels.blocks import FIRST, FOUNDER, SIZE, STOP
from allel_retroarg.methods.founder.carriers import (
    ANCHORS,
    CELLS,
    Sets,
    block_sets,
    cuts_of,
    find_blocks,
    ranges,
    spread_over,
)
from allel_retroarg.methods.founder.prior import Prior
from allel_retroarg.methods.founder.ratios import Trait
from allel_retroarg.methods.founder.weights import block_weights

EVEN = 0.35  # of the weight ignores the blocks' shapes, since real populations differ from those of the fit
PRUNING = 0.4  # blocks with less than this share of the mean weight in their cells are not scored
CORE, BACKGROUNDS = 5, 32  # sites on each side of a cell's middle, and the classes of their haplotypes
ROUNDS, OUTLYING = 5, 3.0  # of the fit of the miscalls' trend, and the z-score at which a block counts half
SUSPECT = 2.5  # the z-score of miscalls against the trait from which they are allowed for, and in full from one more


@dataclass(frozen=True, eq=False)
class Blocks:
    """`rows` are those of `kernels.blocks` for the mended `alleles`, and `sets` the same with their weights.

    `cells` are the sites that open each cell, and then their number. `weights_of_several` are the sets' weights as
    one of several founders, and `mended` counts each person's mended alleles, wrongly imputed ones among them.
    """

    alleles: np.ndarray
    cells: np.ndarray
    rows: np.ndarray
    sets: Sets
    weights_of_several: np.ndarray
    mended: np.ndarray

    @classmethod
    def of(cls, haplotypes: Haplotypes, prior: Prior) -> "Blocks":
        (alleles, mended), cells = mend(haplotypes.alleles, haplotypes.pos), cuts_of(haplotypes, *CELLS)
        count = alleles.shape[1]
        rows, orders = find_blocks(alleles, cuts_of(haplotypes, *ANCHORS), prior.smallest, prior.largest(count))
        cell = np.repeat(np.arange(len(cells) - 1), np.diff(cells))
        first, stop = cell[rows[:, FIRST]], cell[rows[:, STOP] - 1] + 1
        by_shape = block_weights(rows, haplotypes, prior.generations)
        sizes, reach = np.arange(1, count + 1), stop - first
        by_size = [each.of_size(sizes, count)[rows[:, SIZE] - 1] for each in (prior, prior.of_several())]
        by_shape *= (by_size[0] @ reach) / max(by_size[0] * by_shape @ reach, 1e-300)
        one, several = (_pruned((EVEN + (1 - EVEN) * by_shape) * each, first, stop) for each in by_size)
        kept = np.flatnonzero(one + several)
        rows = rows.take(kept, axis=0)
        sets = replace(block_sets(rows, orders), first=first[kept], stop=stop[kept], weight=one[kept])
        return cls(alleles, cells, rows, sets, several[kept], mended)

    def one(self, cells: slice) -> tuple[Sets, np.ndarray]:
        """The sets whose targets are the `cells` that they reach, numbered from the first; and their rows."""
        first, stop = (end.clip(cells.start, cells.stop) - cells.start for end in (self.sets.first, self.sets.stop))
        return replace(self.sets, targets=np.arange(cells.stop - cells.start), first=first, stop=stop).needed()

    def several(self, cells: slice) -> tuple[Sets, np.ndarray]:
        """The same with BACKGROUNDS targets to a cell, by a set's haplotype there, so that no two targets share a
        chromosome. A set must reach over all of a cell's core."""
        middles = (self.cells[:-1] + self.cells[1:])[cells] // 2
        starts, stops = (middles - CORE).clip(min=0), (middles + CORE).clip(max=len(self.alleles))
        sites = np.arange(len(self.alleles) + 1)
        first = np.searchsorted(starts, sites)[self.rows[:, FIRST]]
        stop = np.searchsorted(stops, sites, side="right")[self.rows[:, STOP]]
        stop = np.where(self.weights_of_several > 0, np.maximum(first, stop), first)
        cores = np.zeros((len(middles), self.alleles.shape[1]), np.uint16)
        for step in range(2 * CORE):
            cores += cores + self.alleles[np.minimum(starts + step, stops - 1)]
        cell, which = ranges(first, stop)
        classes = (scramble(np.arange(4**CORE)) % BACKGROUNDS).astype(np.intp)
        targets = cell * BACKGROUNDS + classes.take(
            cores.take(cell * cores.shape[1] + self.rows[:, FOUNDER].take(which))
        )
        ends = np.cumsum(stop - first)
        return replace(
            self.sets, targets=targets, first=ends - (stop - first), stop=ends, weight=self.weights_of_several
        ).needed()

    def bias(self, trait: Trait) -> np.ndarray | None:
        """What worse calls in one group add to each block's observed T, for each copy; None if they are no worse.

        A miscall ends a match, so that group is scarce in long blocks and abounds in short, small ones. That trend
        is fitted over all the blocks of the run, of which a true founder's are few.
        """
        counts = self.mended - self.mended.mean()
        z = abs(counts @ trait.observed) / np.sqrt(counts @ counts * trait.variance + 1e-9)
        if z <= SUSPECT or not len(self.rows):
            return None
        root = np.sqrt(self.rows[:, SIZE])
        x, sums = self._trends * root[:, None], trait.observed_sums(self.sets)[:, 0] / root
        weights = np.ones(len(x))
        for _ in range(ROUNDS):  # least squares, reweighted so that blocks far from the trend count for little
            fitted = np.linalg.lstsq(x.T * weights @ x, x.T * weights @ sums)[0]
            weights = 1 / (1 + ((sums - x @ fitted) ** 2 / (OUTLYING**2 * trait.variance)) ** 2)
        return self._trends @ fitted * min(z - SUSPECT, 1)

    @cached_property
    def _trends(self) -> np.ndarray:
        length, small = np.sqrt((self.rows[:, STOP] - self.rows[:, FIRST]) / 32), self.rows[:, SIZE] ** -0.5
        return np.column_stack([length**2, length, small, small / length, small * length])


def _pruned(weights: np.ndarray, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """The `weights` of blocks that reach from the cells `first` to before `stop`, with 0 for the light ones.

    They are rounded so that their sums are exact, in whatever order.
    """
    weights = np.rint(weights / weights.max(initial=1e-300) * 2**32) / 2**32
    mass, count = (spread_over(first, stop, each, stop.max(initial=0)) for each in (weights, np.ones(len(weights))))
    running = np.r_[0, np.cumsum(count / (mass + 2**-32))]
    return weights * (weights * (running[stop] - running[first]) >= PRUNING * (stop - first))
