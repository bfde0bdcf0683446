"""The founder scan as the scheduler sees it: its grid, its units of work and its scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from allel_retroarg.digest import digest
from allel_retroarg.haplotypes.haplotypes import haplotypes_of, rows_between, thinned_rows
from allel_retroarg.haplotypes.landmarks import landmarks
from allel_retroarg.haplotypes.sites import Sites
from allel_retroarg.methods.founder.prior import prior_for
from allel_retroarg.methods.founder.scorer import FounderScorer
from allel_retroarg.methods.founder.survey import Survey
from allel_retroarg.methods.protocol import ChunkBounds
from allel_retroarg.model.penetrance import Model
from allel_retroarg.null.relabellings import Relabellings

# Counts of markers, after thinning by the map.
GRID_REACH, CORE_REACH, FLANK = 2, 600, 160  # see `landmarks`
FEWEST_POSITIONS = 100
MANY_PEOPLE = 20_000  # with more, cores are half as long
KEPT_CALLS = 2**22


@dataclass(frozen=True)
class FounderScan:
    """The default method. A `model` narrows its average over frequencies, modes and effects."""

    moments: ClassVar[bool] = False
    fine_mapped: ClassVar[bool] = True

    model: Model | None = None

    @cached_property
    def _kept(self) -> dict[tuple[Any, ...], Survey | None]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model}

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
        reach = CORE_REACH // (2 if people > MANY_PEOPLE else 1)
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
        return FounderScorer(haplotypes_of(sites), self.model)

    def survey(self, region: Sites, null: Relabellings) -> Survey | None:
        """Phase a region. The latest small one is kept, since a regional scan's fine pass reads the same markers."""
        prior = prior_for(null, self.model)
        key = None
        if region.calls.size <= KEPT_CALLS:
            key = (prior, digest(region.calls, region.phased, region.pos, region.cm))
            if (survey := self._kept.get(key)) is not None:
                return survey
        haplotypes = haplotypes_of(region)
        survey = None if haplotypes is None else Survey(haplotypes, prior)
        if key is not None:
            self._kept.clear()
            self._kept[key] = survey
        return survey
