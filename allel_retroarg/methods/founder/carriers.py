"""The candidate sets of carriers: haplotype blocks, and the alleles of typed markers. Blind to phenotype."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.haplotypes.landmarks import landmarks
from allel_retroarg.kernels import blocks as kernels
from allel_retroarg.kernels.blocks import HOMOZYGOTES, OWN, OWN_HOMOZYGOTES, PARENT, SIZE, START

ANCHORS, CELLS = (3, 0.04), (6, 0.2)  # the reach of their landmarks, and the gap in cM that always holds one
FEW_SITES = 80  # with fewer, each is an anchor and a cell
STEPS = 16  # to one copy of an allele that is imputed or missing
BATCH_CALLS, BATCH_BLOCKS = 2**22, 2**14


@dataclass(frozen=True)
class Sets:
    """Sets of chromosomes, as a forest with children first. The arrays from `kind` on have a row for each set.

    From `start`, `members` lists the people of a set's `own[:, 0]` copies and then its `own[:, 1]` homozygotes, less
    those of its children. Each entry counts once, or `amounts` times in `steps` to a copy. `tallies[kind]` counts
    the people who have each of the `levels` of steps. A set's evidence goes to the rows `targets[first:stop]`.
    """

    members: np.ndarray
    amounts: np.ndarray
    steps: int
    levels: np.ndarray
    tallies: np.ndarray
    targets: np.ndarray
    kind: np.ndarray
    start: np.ndarray
    own: np.ndarray
    parent: np.ndarray
    first: np.ndarray
    stop: np.ndarray
    weight: np.ndarray

    def needed(self) -> tuple["Sets", np.ndarray]:
        """Those that have a weight and a target, or are part of one that has; and which they are."""
        kept = np.r_[(self.weight > 0) & (self.stop > self.first), False]
        while (parts := kept[self.parent] > kept[:-1]).any():
            kept[:-1] |= parts
        number, kept = np.where(kept, np.cumsum(kept) - 1, -1), np.flatnonzero(kept)
        rows = {name: getattr(self, name).take(kept, axis=0) for name in ("start", "own", "first", "stop", "weight")}
        used = np.bincount(self.kind[kept], minlength=len(self.tallies)) > 0
        kinds = {"tallies": self.tallies[used], "kind": (np.cumsum(used) - 1)[self.kind[kept]]}
        return replace(self, **rows, **kinds, parent=number[self.parent[kept]]), kept

    def mass(self, rows: int) -> np.ndarray:
        """The total weight in each row."""
        return np.bincount(self.targets, spread_over(self.first, self.stop, self.weight, len(self.targets)), rows)


def spread_over(first: np.ndarray, stop: np.ndarray, weight: np.ndarray, size: int) -> np.ndarray:
    """At each of `size` places, the total weight of the ranges that hold it."""
    return np.cumsum(np.bincount(first, weight, size + 1) - np.bincount(stop, weight, size + 1))[:-1]


def ranges(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every number of each range in turn, and which range it is of."""
    counts = stop - first
    which = np.repeat(np.arange(len(first)), counts)
    return np.arange(len(which)) + (stop - np.cumsum(counts)).take(which), which


def cuts_of(haplotypes: Haplotypes, reach: int, gap_cm: float) -> np.ndarray:
    """The sites that open the stretches between landmarks, from 0, and then the number of sites."""
    opens = landmarks(haplotypes.pos, reach) | (np.diff(haplotypes.cm, prepend=-np.inf) > gap_cm)
    return np.flatnonzero(np.r_[opens | (len(opens) < FEW_SITES), True])


def find_blocks(alleles: np.ndarray, anchors: np.ndarray, smallest: int, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Each block that holds just before an anchor, once, as a row of `kernels.blocks`; and the order at each anchor."""
    count, edges, anchor, found = alleles.shape[1], np.r_[anchors, len(alleles)], 0, []
    state, work = np.zeros((4, count), np.uint32), np.zeros((8, count + 2), np.int32)
    state[0], orders = np.arange(count), np.empty((len(anchors) - 1, count), np.uint32)
    rows = np.empty((count + BATCH_BLOCKS, kernels.COLUMNS), np.int32)
    while anchor < len(orders):
        anchor, filled = kernels.sweep(alleles, edges, anchor, (smallest, largest), state, work, orders, rows)
        found.append(rows[:filled].copy())
    return np.concatenate(found), orders


def block_sets(blocks: np.ndarray, orders: np.ndarray) -> Sets:
    """Any of the rows that `find_blocks` gave, as sets with the weight 1 and no targets yet."""
    people, count = orders.shape[1] // 2, len(blocks)
    forest, members = np.zeros((count, 5), np.int64), np.empty(3 * people * len(orders), np.uint32)
    edges = np.searchsorted(blocks[:, kernels.ANCHOR], np.arange(len(orders) + 1))
    used = kernels.enrol(blocks, edges, orders, np.empty((5, 2 * people), np.int32), forest, members)
    pairs, kind = np.unique(blocks[:, SIZE] * np.int64(people + 1) + forest[:, HOMOZYGOTES], return_inverse=True)
    size, twos = np.divmod(pairs, people + 1)
    return Sets(
        members=members[:used],
        amounts=np.empty(0, np.uint8),
        steps=1,
        levels=np.arange(3),
        tallies=np.column_stack([people - size + twos, size - 2 * twos, twos]),
        targets=np.arange(0),
        kind=kind,
        start=forest[:, START],
        own=forest[:, OWN : OWN_HOMOZYGOTES + 1],
        parent=forest[:, PARENT].copy(),
        first=np.zeros(count, np.intp),
        stop=np.zeros(count, np.intp),
        weight=np.ones(count),
    )


def typed_sets(haplotypes: Haplotypes, sites: np.ndarray, targets: np.ndarray) -> Iterator[Sets]:
    """The carriers of the allele of each of the region's `sites`, a batch of sites at a time.

    Someone without a call gets the mean of the others and is left out of the tallies, so that they tell nothing.
    """
    region, people = haplotypes.region, len(haplotypes.people)
    step = max(BATCH_CALLS // people, 1)
    for part in (slice(first, first + step) for first in range(0, len(sites), step)):
        calls = region.calls[sites[part]]
        first, second = calls[:, :, 0].copy(), calls[:, :, 1].copy()
        copies = first + second + (second < 0) * (first - second)
        count, exact = len(copies), region.dosage is None and first.min() >= 0
        steps = 1 if exact else STEPS
        copies, levels = copies.clip(min=-1) * np.int8(steps), np.arange(3) * steps
        if region.dosage is not None:
            copies = np.nan_to_num(np.rint(region.dosage[sites[part]].clip(0, 2) * steps), nan=-1).astype(np.int8)
            levels = np.arange(2 * steps + 1)
        copies = copies.take(haplotypes.people, axis=1)
        tallies = np.column_stack([np.add.reduce(copies == level, axis=1, dtype=np.int32) for level in levels.tolist()])
        sides = np.stack([copies, (copies - np.int8(steps)).clip(min=0)], axis=1)
        if not exact:
            # The means are rounded up or down in turn, so that they add up to what they should.
            site, person = np.divmod(np.flatnonzero(copies < 0), people)
            turn = (np.arange(len(site)) - np.searchsorted(site, np.arange(count))[site])[:, None]
            means = (tallies @ np.c_[levels, (levels - steps).clip(min=0)] / tallies.sum(axis=1)[:, None])[site]
            sides[site, :, person] = np.rint(means * (turn + 1)) - np.rint(means * turn)
        entries = np.flatnonzero(sides > 0).astype(np.uint32)
        own = np.diff(np.searchsorted(entries, np.arange(2 * count + 1, dtype=np.uint32) * people)).reshape(count, 2)
        yield Sets(
            members=entries - entries // np.uint32(people) * np.uint32(people),
            amounts=sides.view(np.uint8).ravel().take(entries),
            steps=steps,
            levels=levels,
            tallies=tallies,
            targets=targets[part],
            kind=np.arange(count),
            start=np.cumsum(own)[1::2] - own.sum(axis=1),
            own=own,
            parent=np.full(count, -1),
            first=np.arange(count),
            stop=np.arange(count) + 1,
            weight=np.ones(count),
        )
