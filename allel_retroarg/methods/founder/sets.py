"""The candidate sets of carriers at each anchor, with their prior weights. Blind to phenotype."""

from dataclasses import dataclass

import numpy as np

from allel_retroarg.haplotypes.haplotypes import Haplotypes, informative
from allel_retroarg.kernels import sharing as kernels
from allel_retroarg.methods.founder.prior import Prior

NAT = 16  # units of sharing in one natural log
MISMATCH = 30 * NAT  # only a very long match survives a mismatch, as a genotyping error
OFFSET = 5 * NAT
FLANK = 256
REACH = 3.0
SIZE_RATIO = 1.3
PRUNING = 0.55  # sets with less than this share of the anchor's mean weight are not scored
ANCHOR, START, END, GAP, KEY, FOUNDER = range(6)


@dataclass(frozen=True)
class Sets:
    """`members` and `rows` are as in kernels.sharing.nest. The `weights` of each anchor's sets add up to 1.

    The FOUNDER of a typed marker's set is its site in the region.
    """

    members: np.ndarray
    rows: np.ndarray
    weights: np.ndarray


def anchors_of(haplotypes: Haplotypes) -> np.ndarray:
    """The sites just before which sets are formed."""
    sites = len(haplotypes.sites)
    stride = 4 if sites >= 160 else 2 if sites >= 80 else 1
    return np.arange(stride // 2, sites + (stride == 1), stride)


def sharing_keys(haplotypes: Haplotypes, founder: np.ndarray, anchors: np.ndarray, keys: np.ndarray) -> None:
    """Fill `keys` (anchors, padded chromosomes) with the sharing of a founder, uint8 (sites,)."""
    frequency = np.where(founder, haplotypes.frequency, 1 - haplotypes.frequency)
    gain = np.ceil(-NAT * np.log(np.maximum(frequency, 0.01))).astype(np.int16)
    kernels.sharing(haplotypes.blocks, founder, gain, MISMATCH, OFFSET, anchors, FLANK, keys)


def founder_sets(haplotypes: Haplotypes, anchors: np.ndarray, prior: Prior) -> Sets:
    """The nested sets of those who share most with each founder."""
    chromosomes = haplotypes.alleles.shape[1]
    largest = int(chromosomes * min(max(0.65, 1.5 * prior.frequency), 0.9))
    shape = len(anchors), haplotypes.blocks.shape[0] * haplotypes.blocks.shape[2]
    keys, nearest = np.empty(shape, np.int16), np.full(shape, chromosomes, np.int32)
    # What one founder can add at most.
    room = len(anchors) * np.array([largest, int(np.log(chromosomes) / np.log(SIZE_RATIO)) + 2])
    members, rows = np.empty(32 * room[0], np.uint32), np.empty((48 * room[1], 6), np.int32)
    filled = np.zeros(2, np.int64)
    count = prior.founders(chromosomes)
    # Evenly through the order of people, but not in that order, where equal genotypes are adjacent.
    chosen = (np.arange(count) * chromosomes // count)[np.argsort(np.arange(count) * 0.6180339887 % 1)]
    for founder, alleles in zip(chosen, np.ascontiguousarray(haplotypes.alleles[:, chosen].T), strict=True):
        if filled[0] + room[0] > len(members):
            members = np.resize(members, len(members) * 3 // 2)
        if filled[1] + room[1] > len(rows):
            rows = np.resize(rows, (len(rows) * 3 // 2, 6))
        sharing_keys(haplotypes, alleles, anchors, keys)
        kernels.nest(keys, founder, nearest, prior.smallest, largest, REACH, SIZE_RATIO, members, rows, filled)
    rows = rows[: filled[1]]
    weights = prior.of_size(rows[:, END] - rows[:, START], chromosomes) * _distinctness(rows)
    kept = _normalised(weights, rows) * np.bincount(rows[:, ANCHOR])[rows[:, ANCHOR]] >= PRUNING
    return Sets(members[: filled[0]], rows[kept], _normalised(weights[kept], rows[kept]))


def typed_sets(haplotypes: Haplotypes, all_anchors: np.ndarray, batch: slice) -> Sets:
    """The carriers of each typed allele, at the nearest anchor, for a batch of the anchors."""
    sites = informative(haplotypes.region)
    before = np.searchsorted(haplotypes.sites, sites) + 0.25
    anchor = np.searchsorted((all_anchors[1:] + all_anchors[:-1]) / 2, before)
    inside = (anchor >= batch.start) & (anchor < batch.stop)
    copies = haplotypes.copies(sites[inside])
    members, rows = np.empty(int(copies.sum()) + 2, np.uint32), np.zeros((len(copies), 6), np.int32)
    kernels.typed_sets(copies, anchor[inside] - batch.start, members, rows)
    rows[:, FOUNDER] = sites[inside]
    rows = rows[rows[:, END] > rows[:, START]]
    return Sets(members, rows, _normalised(np.ones(len(rows)), rows))


def _distinctness(rows: np.ndarray) -> np.ndarray:
    """How far a set's sharing stands from that of the next smaller and larger: a long branch catches more mutations."""
    nested = rows[1:, START] == rows[:-1, START]
    drop = rows[:-1, KEY] - rows[1:, KEY]
    inner, outer = rows[:, GAP].astype(float), rows[:, GAP].astype(float)
    inner[1:][nested] = outer[:-1][nested] = drop[nested]
    return ((inner + 3) * (outer + 3)) ** 0.6


def _normalised(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return weights / np.bincount(rows[:, ANCHOR], weights)[rows[:, ANCHOR]]
