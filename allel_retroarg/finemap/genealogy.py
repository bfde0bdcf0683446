"""Sampled genealogies of a place, and the chromosomes on them that a mutation would have reached.

A genealogy is blind to the trait. Each chromosome hangs from a parent, and the stretch that the two share dates their
parting. A mutation arises in any lineage at any time, and passes to each chromosome that parted since.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from allel_retroarg.fitted import fitted
from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.kernels import genealogy as kernels

AGES = np.geomspace(8, 12_000, kernels.AGES)  # of the mutation, in generations; each weighs as much as it is long
CM_PER_MB, CM_PER_SITE = 0.1, 0.006  # added to the map, since mutation too ends a match
POWER = 0.4  # of a side's length in a match's worth: two middling sides tell of a closer relative than one long one
LOG_WORTH = np.linspace(-3, 2, 101)  # the levels to which it is rounded
LARGEST = 1e280  # of a likelihood ratio, in a float64
SIDE = 64 * kernels.WORDS


@dataclass(frozen=True)
class Tree:
    """The chromosomes in the order of `joining`, and each one's `parent` and the log of their match's `worth`."""

    joining: np.ndarray
    parent: np.ndarray
    worth: np.ndarray
    level: np.ndarray


class Genealogies:
    """The source of trees for some haplotypes. Gap k lies just before site k."""

    def __init__(self, haplotypes: Haplotypes) -> None:
        alleles = np.ascontiguousarray(haplotypes.alleles)
        self.sites, self.count = alleles.shape
        self.axis = haplotypes.cm + CM_PER_MB * haplotypes.pos / 1e6 + CM_PER_SITE * np.arange(self.sites)
        self._ways = np.ascontiguousarray(alleles[::-1]), alleles  # leftwards and rightwards
        self._words = [_packed(way) for way in self._ways]

    def trees(self, gaps: np.ndarray, orders: np.ndarray) -> list[Tree]:
        """At each of the rising `gaps`, a tree for each order of joining that its row of `orders` numbers."""
        trees = []
        for sides, numbers in zip(self._sides(gaps), orders, strict=True):
            for number in numbers:
                joining = _joining(self.count, int(number))
                parent, worth = np.empty(self.count, np.uint32), np.empty(self.count, np.float32)
                kernels.thread(*sides, joining, parent, worth)
                worth = np.log(worth + 1e-9)
                steps = (worth - LOG_WORTH[0].item()) / (LOG_WORTH[1] - LOG_WORTH[0]).item()
                level = (steps + 0.5).clip(0, len(LOG_WORTH) - 1).astype(np.uint8)
                level[joining[0]] = len(LOG_WORTH)
                trees.append(Tree(joining, parent, worth, level))
        return trees

    def _sides(self, gaps: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """What `kernels.thread` needs of each gap."""
        gaps = gaps.astype(np.int64)
        left, right = np.empty((2, len(gaps), self.count), np.uint32)
        kernels.prefix_orders(self._ways[1], gaps, left)
        kernels.prefix_orders(self._ways[0], self.sites - gaps[::-1], right)
        for gap, *orders in zip(gaps.tolist(), left, right[::-1], strict=True):
            flanks, worth = np.empty((self.count, 2, kernels.WORDS), np.uint64), np.empty((2, SIDE + 1), np.float32)
            middle = (self.axis[max(gap - 1, 0)] + self.axis[min(gap, self.sites - 1)]) / 2
            for side, (start, axis) in enumerate(((self.sites - gap, self.axis[::-1]), (gap, self.axis))):
                word, bit = divmod(start, 64)
                words = self._words[side][word : word + kernels.WORDS + 1]
                flanks[:, side] = (words[:-1] >> bit | words[1:] << (64 - bit)).T
                lengths = np.abs(axis[start : start + SIDE + 1] - middle)
                worth[side] = (1.5 * lengths.max(initial=0) + 0.02) ** POWER  # a match runs on past the last site
                worth[side, : len(lengths)] = (lengths + 1e-4) ** POWER
            yield flanks, np.stack(orders), worth


def weigh(trees: Sequence[Tree], log_ratios: np.ndarray, carriers: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """The trait's log likelihood ratio for a mutation on each tree, and each chromosome's chance of then carrying it.

    `log_ratios` (chromosomes,) is the trait's, if that chromosome carries. Without `carriers` the chances are left out.
    """
    weights = fitted("finemap")["parting"]
    parted = weights["intercept"] + weights["slope"] * LOG_WORTH
    passes = 1 / (1 + np.exp((parted[:, None] - np.log(AGES)) / weights["scale"]))
    passes = np.vstack([passes.clip(max=0.998), np.zeros(len(AGES))])  # the last row is for the root
    below, totals, ratios = np.empty((len(log_ratios), len(AGES))), np.empty((2, len(AGES))), np.exp(log_ratios)
    logs, chances = np.empty(len(trees)), np.zeros((len(trees), len(ratios) * carriers))
    for row, tree in enumerate(trees):
        kernels.evidence(tree.joining, tree.parent, tree.level, passes, ratios, below, totals)
        if not totals[0].max() < LARGEST:  # such evidence loses nothing by being halved
            logs, chances = weigh(trees, log_ratios / 2, carriers)
            return 2 * logs, chances
        total, lineages = totals @ AGES
        logs[row] = np.log(total / lineages)
        if carriers:
            kernels.carrying(tree.joining, tree.parent, tree.level, passes, AGES / total, below, chances[row])
    return logs, chances


def _packed(alleles: np.ndarray) -> np.ndarray:
    """uint64 (words, chromosomes), with the first site in the lowest bit and blank words beyond the last."""
    sites, count = alleles.shape
    bits = np.zeros((count, 64 * (sites // 64 + kernels.WORDS + 1)), np.uint8)
    bits[:, :sites] = alleles.T
    return np.ascontiguousarray(np.packbits(bits, axis=1, bitorder="little").view("<u8").T)


@lru_cache(maxsize=64)
def _joining(count: int, number: int) -> np.ndarray:
    """An order that is the same in every run and NumPy release."""
    return np.argsort(np.random.PCG64(number).random_raw(count)).astype(np.uint32)
