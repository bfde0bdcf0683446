"""The founder scan as the scheduler sees it: its grid, its units of work and its scores."""

from collections import deque
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import product
from typing import Any, ClassVar

import numpy as np

from allel_retroarg.haplotypes.haplotypes import KEPT_CALLS, haplotypes_of, phase_sites, rows_between, thinned_rows
from allel_retroarg.haplotypes.landmarks import landmarks
from allel_retroarg.haplotypes.sites import Sites, fixed_shuffle
from allel_retroarg.methods.founder.scorer import FounderScorer, Phasing
from allel_retroarg.methods.protocol import ChunkBounds
from allel_retroarg.model.genotypes import heterozygous
from allel_retroarg.model.penetrance import Model

# Counts of markers, after thinning by the map.
GRID_REACH, CORE_REACH, FLANK = 2, 700, 128  # see `landmarks`
FEWEST_POSITIONS = 100
FEW_PEOPLE = 600  # with fewer, the phase is more in doubt and costs little, so the LOD is the mean of two
MANY_PEOPLE, SHORT_REACH = 20_000, 450  # with more, cores are shorter, to save memory


@dataclass(frozen=True)
class FounderScan:
    """The default method. A `model` narrows its average over frequencies, modes and effects."""

    moments: ClassVar[bool] = False
    fine_mapped: ClassVar[bool] = True

    model: Model | None = None

    @cached_property
    def _latest(self) -> deque[Phasing]:
        return deque(maxlen=2)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def grid(self, pos: np.ndarray, cm: np.ndarray) -> np.ndarray:
        """One marker in five of the thinned map and its two ends, or a finer grid on a short contig."""
        thinned = pos[thinned_rows(pos, cm)]
        if len(grid := np.unique(np.r_[thinned[landmarks(thinned, GRID_REACH)], thinned[[0, -1]]])) >= FEWEST_POSITIONS:
            return grid
        steps = np.linspace(0, len(thinned) - 1, FEWEST_POSITIONS)
        return np.unique(np.rint(np.interp(steps, np.arange(len(thinned)), thinned)).astype(np.int64))

    def spans(self, pos: np.ndarray, cm: np.ndarray, people: int) -> list[ChunkBounds]:
        """Cores between landmarks of the thinned map, each read with a flank on either side."""
        rows = thinned_rows(pos, cm)
        reach = SHORT_REACH if people > MANY_PEOPLE else CORE_REACH
        cuts = np.r_[0, np.flatnonzero(landmarks(pos[rows], reach)), len(rows)]
        firsts = [1, *pos[rows[cuts[1:-1]]].tolist()]
        lasts = [*(first - 1 for first in firsts[1:]), np.iinfo(np.int64).max]
        return [
            ChunkBounds(first, last, rows_between(rows, start - FLANK, stop + FLANK, len(pos)))
            for first, last, start, stop in zip(firsts, lasts, cuts[:-1], cuts[1:], strict=True)
            if first <= last
        ]

    def gain(self, people: int) -> float:
        return 1.0

    def prepare(self, sites: Sites) -> FounderScorer:
        """Phase the sites. The latest small run's blocks are kept, since a region's fine pass reads it again."""
        if (first := haplotypes_of(sites)) is None:
            return FounderScorer(())
        phasings, people = [Phasing(first, self.model)], len(first.people)
        if people < FEW_PEOPLE and (sites.phased is None or (heterozygous(sites.calls) > sites.phased).any()):
            phasings.append(Phasing(phase_sites(sites, first.sites, fixed_shuffle(people), backwards=True), self.model))
        for earlier, phasing in product(self._latest.copy(), phasings):
            if phasing.haplotypes.alleles is earlier.haplotypes.alleles:
                phasing.blocks = earlier.blocks
        if sites.calls.size <= KEPT_CALLS:
            self._latest.extend(phasings)
        return FounderScorer(tuple(phasings))
