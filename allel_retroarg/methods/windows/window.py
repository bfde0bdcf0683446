"""One window of markers: its people in groups with equal calls, and the terms of equation (18) for each group."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from allel_retroarg.haplotypes.sites import Sites
from allel_retroarg.kernels.windows import EITHER, founder_ratios, group_people, label_shifts
from allel_retroarg.model.genotypes import ABSENT

NO_CALL, HOM_0, HET, HOM_1, PHASED_01, PHASED_10, HAPLOID_0, HAPLOID_1 = range(8)
RAREST = 1e-7  # the least frequency today, which keeps a ratio finite if a given frequency denies an allele
BLOCK_CELLS = 2**17  # groups times haplotypes computed at once
TILE_CELLS = 2**18  # groups times relabellings multiplied at once


@dataclass(frozen=True)
class Markers:
    """A region's markers, each as its commonest allele (0) against all the others (1).

    `codes` is uint8 (markers, people), `frequency` is f_k(1), and `emission` is (markers, founder allele, 4, codes):
    the likelihood ratio of a call when neither, the first, the second or both chromosomes are on the founder.
    """

    pos: np.ndarray
    cm: np.ndarray
    codes: np.ndarray
    frequency: np.ndarray
    emission: np.ndarray

    @classmethod
    def of(cls, region: Sites, given: np.ndarray | None, mutation: np.ndarray) -> "Markers":
        """`given` holds the user's ALT frequencies by study row, and `mutation` is q by study row or one value."""
        region = region[~region.commonest] if region.commonest.any() else region
        rows, sites, counts = np.unique(region.marker, return_index=True, return_counts=True)
        calls = region.calls[sites]
        for k in np.flatnonzero(counts > 1):
            others = region.calls[sites[k] : sites[k] + counts[k]].sum(axis=0)
            calls[k] = np.where(calls[k] < 0, calls[k], others)  # two unphased heterozygous sites give (0, 2)
        first, second = calls[..., 0], calls[..., 1]
        codes = np.where(second == ABSENT, HAPLOID_0 + first, HOM_0 + first + second)
        if region.phased is not None:
            codes = np.where(region.phased[sites] & (codes == HET), PHASED_01 + first, codes)
        codes = np.where(first < 0, NO_CALL, codes).astype(np.uint8)

        q = mutation[rows] if mutation.ndim else np.full(len(rows), mutation)
        frequency = ((np.add.reduceat(region.frequency, sites) - q) / (1 - 2 * q)).clip(0, 1)  # equation (15), inverted
        if given is not None:
            # The ALT frequency says nothing of the split if REF is one of several alleles on the same side of it.
            alone = (counts == 1) & (region.allele[sites] == 0)
            known = np.select([region.major[sites] == 0, alone], [given[rows], 1 - given[rows]], np.nan)
            frequency = np.where(np.isnan(known), frequency, known)
        return cls(region.pos[sites], region.cm[sites], codes, frequency, _emission(frequency, q))


def _emission(frequency: np.ndarray, q: np.ndarray) -> np.ndarray:
    today = (frequency + q * (1 - 2 * frequency)).clip(RAREST, 1 - RAREST)[:, None]
    zero, one = np.c_[1 - q, q] / (1 - today), np.c_[q, 1 - q] / today  # equations (14) and (15), by founder allele
    either, unit = (zero + one) / 2, np.ones_like(zero)
    by_code = {
        NO_CALL: (unit, unit, unit),
        HOM_0: (zero, zero, zero * zero),
        HET: (either, either, zero * one),
        HOM_1: (one, one, one * one),
        PHASED_01: (zero, one, zero * one),
        PHASED_10: (one, zero, zero * one),
        HAPLOID_0: (zero, zero, zero),
        HAPLOID_1: (one, one, one),
    }
    return np.array([(unit, *by_code[code]) for code in sorted(by_code)]).transpose(2, 3, 1, 0)


@dataclass(frozen=True)
class Locus:
    """A position as a window sees it: `split` markers lie on its left, and `stay` is that of `founder_ratios`."""

    split: int
    stay: np.ndarray


class Window:
    """Consecutive markers. People with the same calls on all of them form a group, and are computed once."""

    def __init__(self, markers: Markers, rows: slice) -> None:
        self.pos, self.cm, self.frequency = markers.pos[rows], markers.cm[rows], markers.frequency[rows]
        self.group, member = group_people(markers.codes[rows])
        self.sizes = np.bincount(self.group).astype(np.float64)
        codes = markers.codes[rows, member]
        self._uncalled, single = codes == NO_CALL, codes >= HAPLOID_0
        self.haploid = single.any(axis=0) & (single | self._uncalled).all(axis=0)
        states = [0, 1, 2, 3] if ((codes >= PHASED_01) & ~single).any() else [0, 1, 3]
        by_group = markers.emission[rows][:, :, states][np.arange(len(codes))[:, None], :, :, codes]
        self.emission = np.ascontiguousarray(by_group.transpose(0, 2, 3, 1))

    def locus(self, pos: int, cm: float, generations: float) -> Locus:
        """Equation (A.2) for a mutation at `pos`. A marker at that very position is on the left."""
        split = int(np.searchsorted(self.pos, pos, side="right"))
        gaps = np.diff(np.concatenate([self.cm[:split], [cm], self.cm[split:]]))
        return Locus(split, np.exp(-generations / 100 * np.maximum(gaps, 0)))

    def totals(self, values: np.ndarray) -> np.ndarray:
        """(groups,): the sums of `values` (people,)."""
        return np.bincount(self.group, values)

    def level_missing(self, values: np.ndarray) -> np.ndarray | None:
        """`values` (groups, columns) with one mean for every pattern of missing calls; None if there is one pattern."""
        pattern, member = group_people(np.ascontiguousarray(self._uncalled, np.uint8))
        if len(member) == 1:
            return None
        people = (pattern == np.arange(len(member))[:, None]) * self.sizes
        means = people @ values / people.sum(axis=1, keepdims=True)
        return values - (means - self.sizes @ values / len(self.group))[pattern]

    def founders(self, locus: Locus) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield blocks of founder haplotypes: f(h'), and the ratios (groups, 3, haplotypes) given 0, 1 and 2 copies."""
        markers, groups = len(self.pos), len(self.sizes)
        left, right = np.arange(locus.split), np.arange(markers - 1, locus.split - 1, -1)
        free = min(max((BLOCK_CELLS // groups).bit_length() - 1, 5), markers)
        outermost = np.argsort(-abs(np.arange(markers) + 0.5 - locus.split), kind="stable")[: markers - free]
        chances = np.stack([1 - self.frequency, self.frequency], axis=1)
        alleles, prior = np.full(markers, EITHER), np.ones(1)
        for k in (*left, *right):
            prior = prior if k in outermost else (chances[k, :, None] * prior).ravel()
        for fixed in product((0, 1), repeat=len(outermost)):
            alleles[outermost] = fixed
            ratios = np.empty((groups, 3, 1 << free))
            founder_ratios(self.emission, locus.stay, alleles, left, right, ratios)
            yield prior * chances[outermost, alleles[outermost]].prod(), ratios

    def shifts(self, labels: np.ndarray, dtype: type) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield runs of relabellings, as columns of `labels`, and what each adds to each group's sum of labels.

        The matrix (groups + 1, columns) ends in a row of ones, which carries the constant of a product with it.
        """
        groups, columns = len(self.sizes), labels.shape[1]
        step = min(max(TILE_CELLS // groups, 256), 1024)
        for start in range(1, columns, step):
            tile = np.empty((groups + 1, min(step, columns - start)), dtype)
            tile[-1] = 1
            label_shifts(labels, start, *self._members, tile)
            yield slice(start, start + tile.shape[1]), tile

    @cached_property
    def _members(self) -> tuple[np.ndarray, np.ndarray]:
        return np.argsort(self.group, kind="stable"), np.concatenate([[0], np.cumsum(self.sizes, dtype=np.int64)])
