"""The founder scan of one run of sites: the evidence in its cells, and from that the LOD at any position."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from allel_retroarg.haplotypes.haplotypes import Haplotypes, informative
from allel_retroarg.methods.founder.blocks import BACKGROUNDS, Blocks
from allel_retroarg.methods.founder.carriers import CELLS, Sets, cuts_of, typed_sets
from allel_retroarg.methods.founder.prior import Prior, prior_for
from allel_retroarg.methods.founder.ratios import Trait
from allel_retroarg.model.penetrance import Model
from allel_retroarg.null.protocol import Relabellings

WIDTH = 24.0  # standard deviation, along Haplotypes.axis, of the cells that stand for a position
WIDEST = 0.1  # share of a short run's sites, or its curve would be flat and lean to an end
TAILS = 3.0
FADE_CM = 1.0  # evidence falls by a factor e at this distance beyond the outermost site
HIGHEST_LOG = 600.0  # of a ratio that is safe in a float64
POSITIONS = 64  # at a time
FOUNDERS = 6.0  # the mean number of several founders


@dataclass(frozen=True)
class FounderScorer:
    """The mean LOD of some `phasings` of the same sites. There are none if no site is informative."""

    phasings: tuple["Phasing", ...]

    def scores(self, at: np.ndarray, at_cm: np.ndarray, null: Relabellings) -> Iterator[np.ndarray]:
        if not (self.phasings and len(at)):
            yield np.zeros((len(at), null.count + 1))
            return
        for lods in zip(*(phasing.lods(at, at_cm, null) for phasing in self.phasings), strict=True):
            yield np.mean(lods, axis=0) if len(lods) > 1 else lods[0]

    def among(self, people: np.ndarray) -> "FounderScorer":
        return FounderScorer(tuple(Phasing(each.haplotypes.among(people), each.model) for each in self.phasings))

    def without(self, marker: int) -> "FounderScorer":
        left = ((each.haplotypes.without(marker), each.model) for each in self.phasings)
        return FounderScorer(tuple(Phasing(haplotypes, model) for haplotypes, model in left if haplotypes))


class Phasing:
    """Haplotypes, with the sets that every trait shares."""

    def __init__(self, haplotypes: Haplotypes, model: Model | None) -> None:
        self.haplotypes, self.model = haplotypes, model
        self._width = min(WIDTH, WIDEST * len(haplotypes.sites))
        self.blocks: dict[Prior, Blocks] = {}
        self._typed: dict[tuple[int, int], list[Sets]] = {}

    def lods(self, at: np.ndarray, at_cm: np.ndarray, null: Relabellings) -> Iterator[np.ndarray]:
        """The conditional LOD, (positions, relabellings + 1), of successive runs of `at`."""
        cm, along = self.haplotypes.cm, np.interp(at, self.haplotypes.pos, self.haplotypes.axis)
        cells = self._near(along)
        ratios, observed = self._evidence(cells, null)
        fading = np.maximum(cm[0] - at_cm, at_cm - cm[-1]).clip(0, 600 * FADE_CM) / FADE_CM
        for part in (slice(first, first + POSITIONS) for first in range(0, len(at), POSITIONS)):
            near = self._near(along[part])
            rows, shares = slice(near.start - cells.start, near.stop - cells.start), self._shares(along[part], near)
            shares *= np.exp(-fading[part, None])
            rest = 1e-300 - np.expm1(-fading[part, None])
            lod = np.log10(np.einsum("pc,cq->pq", shares, ratios[rows]) + rest)  # BLAS rounds by the shape
            with np.errstate(divide="ignore"):
                parts = np.c_[np.log(shares) + observed[rows], np.log(rest)]
            lod[:, 0] = np.logaddexp.reduce(parts, axis=1) / np.log(10)
            yield lod

    @cached_property
    def _cells(self) -> np.ndarray:
        return cuts_of(self.haplotypes, *CELLS)

    @cached_property
    def _centres(self) -> np.ndarray:
        """Where each cell lies on Haplotypes.axis."""
        return np.add.reduceat(self.haplotypes.axis, self._cells[:-1]) / np.diff(self._cells)

    def _near(self, along: np.ndarray) -> slice:
        """The cells that bear on some increasing places."""
        ends = along[[0, -1]]
        reach = np.hypot(np.abs(self._centres[:, None] - ends).min(axis=0), TAILS * self._width)
        first, last = np.searchsorted(self._centres, ends + [-1, 1] * reach)
        return slice(max(first - 1, 0), min(last + 1, len(self._centres)))

    def _shares(self, along: np.ndarray, cells: slice) -> np.ndarray:
        """(places, cells): the sets of nearby cells are as good guesses at a place's carriers as its own."""
        squares = ((along[:, None] - self._centres[cells]) / self._width) ** 2
        squares -= squares.min(axis=1, keepdims=True)
        shares = np.exp(-squares / 2) * (squares <= TAILS**2) * np.diff(self._cells)[cells]
        return shares / shares.cumsum(axis=1)[:, -1:]

    def _evidence(self, cells: slice, null: Relabellings) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's mean ratio, (cells, relabellings + 1), and the log of column 0 in full range."""
        prior, trait, count = prior_for(null, self.model), Trait(null, self.haplotypes.people), cells.stop - cells.start
        if prior not in self.blocks:
            self.blocks[prior] = Blocks.of(self.haplotypes, prior)
        blocks, typed_prior = self.blocks[prior], replace(prior, lowering=prior.typed_lowering)
        bias = blocks.bias(trait)

        def weighed(sets: Sets, rows: np.ndarray | None, prior: Prior, targets: int) -> Evidence:
            own_bias = None if bias is None or rows is None else bias[rows]
            return Evidence(*trait.ratios(sets, prior, targets, own_bias), sets.mass(targets))

        typed = [weighed(sets, None, typed_prior, count) for sets in self._typed_sets(cells)]
        parts = [
            (1 - prior.typed - prior.several, _mean([weighed(*blocks.one(cells), prior, count)])),
            (prior.several, _product(weighed(*blocks.several(cells), prior.of_several(), count * BACKGROUNDS))),
            (prior.typed, _mean(typed)),
        ]
        ratios = sum(share * part[0] for share, part in parts)
        ratios = np.transpose(ratios, (1, 0, 2)).reshape(count, -1)[:, : null.count + 1]
        observed = np.logaddexp.reduce([np.log(share) + part[1] for share, part in parts])
        # A relabelling that ties has the very same float32 values, so column 0 is only replaced where it differs.
        rounded = np.log(ratios[:, 0] + 1e-300)
        return ratios, np.where(np.abs(observed - rounded) < 1e-4, rounded, observed)

    def _typed_sets(self, cells: slice) -> list[Sets]:
        if (sets := self._typed.get(key := (cells.start, cells.stop))) is None:
            sites = informative(self.haplotypes.region)
            cell = np.searchsorted(self.haplotypes.sites[self._cells[1:-1]], sites, side="right")
            inside = (cells.start <= cell) & (cell < cells.stop)
            sets = list(typed_sets(self.haplotypes, sites[inside], cell[inside] - cells.start))
            self._typed = {key: sets}
        return sets


class Evidence(NamedTuple):
    """What `Trait.ratios` gives for some sets, and their total weight in each row."""

    sums: np.ndarray
    observed: np.ndarray
    mass: np.ndarray


def _mean(parts: list[Evidence]) -> tuple[np.ndarray, np.ndarray]:
    """The mean ratio of all the sets in each cell, and its observed log. Without sets there is no evidence."""
    mass = np.sum([part.mass for part in parts], axis=0)
    empty, mass = mass == 0, mass + (mass == 0)
    observed = np.logaddexp.reduce([part.observed for part in parts])
    ratios = (sum(part.sums for part in parts) + empty[:, None]) / mass[:, None]
    return ratios, np.where(empty, 0, observed - np.log(mass))


def _product(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """The same for several founders: each background holds one, or none, with odds in proportion to its weight."""
    sums, mass = evidence.sums, evidence.mass.reshape(-1, BACKGROUNDS)
    odds = FOUNDERS / np.maximum(mass.sum(axis=1), 1e-6)
    sums = sums.reshape(len(sums), *mass.shape, -1)
    sums *= odds.astype(np.float32)[:, None, None]
    sums += 1
    logs = np.log(sums, out=sums).sum(axis=2).clip(max=HIGHEST_LOG)
    none = np.log1p(odds[:, None] * mass).sum(axis=1)
    observed = np.logaddexp(0, evidence.observed.reshape(mass.shape) + np.log(odds)[:, None]).sum(axis=1)
    return np.exp(logs - none[:, None]), observed - none
