"""The candidate sets of carriers: haplotype blocks, and the alleles of typed markers. Blind to phenotype."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.haplotypes.landmarks import landmarks
from allel_retroarg.kernels import blocks as kernels
from allel_retroarg.kernels.blocks import FIRST, HOMOZYGOTES, OWN, OWN_HOMOZYGOTES, PARENT, SIZE, STOP

ANCHOR_REACH = 2
WIDE_GAP_CM = 0.03  # an anchor lies in every gap that is wider
FEW_SITES = 80  # with fewer, each is an anchor
STEPS = 16  # to one copy of an imputed allele
BATCH_CALLS = 2**22


@dataclass(frozen=True)
class Sets:
    """Sets of chromosomes, as a forest with children first. Most arrays have a row for each set.

    From `start`, `members` lists the people of a set's `own[:, 0]` copies and then its `own[:, 1]` homozygotes, less
    those of its children. Each entry counts once, or `amounts` times in `steps` to a copy. `tallies[kind]` counts
    the people with 0 to 2 * `steps` steps. A set stands for the cells from `first` to before `stop`.
    """

    members: np.ndarray
    amounts: np.ndarray
    steps: int
    tallies: np.ndarray
    kind: np.ndarray
    start: np.ndarray
    own: np.ndarray
    parent: np.ndarray
    first: np.ndarray
    stop: np.ndarray
    weight: np.ndarray

    def within(self, cells: slice) -> "Sets":
        """Those that reach into `cells`, numbered from there. A child reaches as far as its parent."""
        kept = (self.first < cells.stop) & (self.stop > cells.start)
        number = np.r_[np.where(kept, np.cumsum(kept) - 1, -1), -1]
        rows = {name: getattr(self, name)[kept] for name in ("kind", "start", "own", "weight")}
        first, stop = (end[kept].clip(cells.start, cells.stop) - cells.start for end in (self.first, self.stop))
        return replace(self, **rows, parent=number[self.parent[kept]], first=first, stop=stop)

    def mass(self, cells: int) -> np.ndarray:
        """The total weight in each cell."""
        change = np.bincount(self.first, self.weight, cells + 1) - np.bincount(self.stop, self.weight, cells + 1)
        return np.cumsum(change)[:-1]


def anchors_of(haplotypes: Haplotypes) -> np.ndarray:
    """The sites that open the cells, from 0, and then the number of sites. Blocks are sought just before each."""
    opens = landmarks(haplotypes.pos, ANCHOR_REACH) | (np.diff(haplotypes.cm, prepend=-np.inf) > WIDE_GAP_CM)
    return np.flatnonzero(np.r_[opens | (len(opens) < FEW_SITES), True])


def find_blocks(alleles: np.ndarray, anchors: np.ndarray, smallest: int, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Each block that holds at an anchor, once, as the rows and members of `kernels.blocks`."""
    count = alleles.shape[1]
    state, known = np.zeros((4, count), np.uint32), np.zeros((3, count), np.int32)
    state[0] = np.arange(count)
    work, rows = np.empty((5, count + 2), np.int32), np.empty((count, kernels.COLUMNS), np.int32)
    members = np.empty(count + count // 2, np.uint32)
    found, listed, edges = [], [], [*anchors.tolist(), len(alleles)]
    for before, here, after in zip(edges, edges[1:], edges[2:], strict=False):
        kernels.advance(alleles, before, here, state)
        forest = rows[: kernels.ending(alleles, here, after, state, (smallest, largest), known, work, rows)]
        listed.append(members[: kernels.enrol(state[0], forest, work, members)].copy())
        found.append(forest.copy())
    counts, blocks = [len(forest) for forest in found], np.concatenate(found)
    blocks[:, PARENT] += np.repeat(np.cumsum(counts) - counts, counts) * (blocks[:, PARENT] >= 0)
    return blocks, np.concatenate(listed)


def block_sets(blocks: np.ndarray, members: np.ndarray, anchors: np.ndarray, people: int, weight: np.ndarray) -> Sets:
    """What `find_blocks` found, as sets that stand for the cells that they reach."""
    pairs, kind = np.unique(blocks[:, SIZE] * np.int64(people + 1) + blocks[:, HOMOZYGOTES], return_inverse=True)
    size, twos = np.divmod(pairs, people + 1)
    own, cell = blocks[:, [OWN, OWN_HOMOZYGOTES]], np.repeat(np.arange(len(anchors) - 1), np.diff(anchors))
    return Sets(
        members=members,
        amounts=np.empty(0, np.uint8),
        steps=1,
        tallies=np.column_stack([people - size + twos, size - 2 * twos, twos]),
        kind=kind,
        start=_starts(own),
        own=own,
        parent=blocks[:, PARENT],
        first=cell[blocks[:, FIRST]],
        stop=cell[blocks[:, STOP] - 1] + 1,
        weight=weight,
    )


def typed_sets(haplotypes: Haplotypes, sites: np.ndarray, cell: np.ndarray) -> Iterator[Sets]:
    """The carriers of the allele of each of the region's `sites`, in its `cell`, a batch of sites at a time."""
    people, dosage = len(haplotypes.people), haplotypes.region.dosage
    step, steps = max(BATCH_CALLS // people, 1), 1 if dosage is None else STEPS
    for part in (slice(first, first + step) for first in range(0, len(sites), step)):
        copies = haplotypes.copies(sites[part]) * np.uint8(steps)
        if dosage is not None:
            expected = dosage[sites[part]].take(haplotypes.people, axis=1)
            copies = np.where(np.isnan(expected), copies, np.rint(expected.clip(0, 2) * steps)).astype(np.uint8)
        sides = np.stack([copies, np.maximum(copies, steps) - np.uint8(steps)], axis=1)
        entries, count = np.flatnonzero(sides > 0).astype(np.uint32), len(copies)
        own = np.diff(np.searchsorted(entries, np.arange(2 * count + 1, dtype=np.uint32) * people)).reshape(count, 2)
        if steps == 1:
            tallies = np.column_stack([people - own[:, 0], own[:, 0] - own[:, 1], own[:, 1]])
        else:
            tallies = np.array([np.bincount(row, minlength=2 * steps + 1) for row in copies])
        yield Sets(
            members=entries - entries // np.uint32(people) * np.uint32(people),
            amounts=sides.ravel().take(entries),
            steps=steps,
            tallies=tallies,
            kind=np.arange(count),
            start=_starts(own),
            own=own,
            parent=np.full(count, -1),
            first=cell[part],
            stop=cell[part] + 1,
            weight=np.ones(count),
        )


def _starts(own: np.ndarray) -> np.ndarray:
    entries = own[:, 0] + own[:, 1]
    return np.cumsum(entries) - entries
