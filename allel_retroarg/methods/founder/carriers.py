"""The candidate sets of carriers: haplotype blocks, and the alleles of typed markers. Blind to phenotype."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.haplotypes.landmarks import landmarks
from allel_retroarg.kernels import blocks as kernels
from allel_retroarg.kernels.blocks import HOMOZYGOTES, OWN, OWN_HOMOZYGOTES, PARENT, SIZE

ANCHORS, CELLS = (2, 0.03), (6, 0.2)  # the reach of their landmarks, and the gap in cM that always holds one
FEW_SITES = 80  # with fewer, each is an anchor and a cell
STEPS = 16  # to one copy of an allele that is imputed or missing
BATCH_CALLS = 2**22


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
    total = np.cumsum(np.bincount(first, weight, size + 1) - np.bincount(stop, weight, size + 1))[:-1]
    held = np.cumsum(np.bincount(first, weight > 0, size + 1) - np.bincount(stop, weight > 0, size + 1))[:-1]
    return total * (held > 0)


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
    count = alleles.shape[1]
    state, known = np.zeros((4, count), np.uint32), np.zeros((3, count), np.int32)
    state[0] = np.arange(count)
    work, rows = np.empty((5, count + 2), np.int32), np.empty((count, kernels.COLUMNS), np.int32)
    found, orders, edges = [], np.empty((len(anchors) - 1, count), np.uint32), [*anchors.tolist(), len(alleles)]
    for number, (before, here, after) in enumerate(zip(edges, edges[1:], edges[2:], strict=False)):
        kernels.advance(alleles, before, here, state)
        found.append(rows[: kernels.ending(alleles, here, after, state, (smallest, largest), known, work, rows)].copy())
        found[-1][:, kernels.ANCHOR], orders[number] = number, state[0]
    return np.concatenate(found), orders


def block_sets(blocks: np.ndarray, orders: np.ndarray) -> Sets:
    """Any of the rows that `find_blocks` gave, as sets with the weight 1 and no targets yet."""
    people, count, blocks = orders.shape[1] // 2, len(blocks), blocks.copy()
    work, members = np.empty((5, 2 * people + 2), np.int32), np.empty(3 * people, np.uint32)
    listed, edges = [], np.searchsorted(blocks[:, kernels.ANCHOR], np.arange(len(orders) + 1))
    for order, (first, stop) in zip(orders, pairwise(edges.tolist()), strict=True):
        listed.append(members[: kernels.enrol(order, blocks[first:stop], work, members)].copy())
    pairs, kind = np.unique(blocks[:, SIZE] * np.int64(people + 1) + blocks[:, HOMOZYGOTES], return_inverse=True)
    (size, twos), own = np.divmod(pairs, people + 1), blocks[:, [OWN, OWN_HOMOZYGOTES]]
    return Sets(
        members=np.concatenate(listed),
        amounts=np.empty(0, np.uint8),
        steps=1,
        levels=np.arange(3),
        tallies=np.column_stack([people - size + twos, size - 2 * twos, twos]),
        targets=np.arange(0),
        kind=kind,
        start=_starts(own),
        own=own,
        parent=np.where(blocks[:, PARENT] < 0, -1, blocks[:, PARENT] + edges[blocks[:, kernels.ANCHOR]]),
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
            start=_starts(own),
            own=own,
            parent=np.full(count, -1),
            first=np.arange(count),
            stop=np.arange(count) + 1,
            weight=np.ones(count),
        )


def _starts(own: np.ndarray) -> np.ndarray:
    entries = own[:, 0] + own[:, 1]
    return np.cumsum(entries) - entries
