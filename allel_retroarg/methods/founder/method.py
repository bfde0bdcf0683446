"""The founder scan as the scheduler sees it: its grid, its units of work and its scores."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from allel_retroarg.digest import digest
from allel_retroarg.haplotypes.haplotypes import haplotypes_of, rows_between, thinned_rows
from allel_retroarg.haplotypes.sites import Sites
from allel_retroarg.methods.founder.prior import prior_for
from allel_retroarg.methods.founder.survey import Survey
from allel_retroarg.methods.protocol import ChunkBounds
from allel_retroarg.model.penetrance import Model
from allel_retroarg.null.relabellings import Relabellings

# Counts of markers, after thinning by the map.
GRID_STEP = 4
CORE, SMALLEST_CORE, FLANK = 3072, 512, 160
FEWEST_POSITIONS = 100
CORE_CALLS = 2**25  # markers times people in a core, where SMALLEST_CORE allows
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
        """Every fourth marker of the thinned map, or a finer grid on a short contig."""
        thinned = pos[thinned_rows(pos, cm)]
        steps = np.linspace(0, len(thinned) - 1, max(len(thinned) // GRID_STEP + 1, FEWEST_POSITIONS))
        return np.unique(np.rint(np.interp(steps, np.arange(len(thinned)), thinned)).astype(np.int64))

    def spans(self, pos: np.ndarray, cm: np.ndarray, people: int) -> list[ChunkBounds]:
        """Cores of equal numbers of thinned markers, each read with a flank on either side."""
        rows = thinned_rows(pos, cm)
        core = int(np.clip(CORE_CALLS // people, SMALLEST_CORE, CORE))
        cuts = np.linspace(0, len(rows), -(-len(rows) // core) + 1).astype(np.int64)
        firsts = [1, *pos[rows[cuts[1:-1]]].tolist()]
        lasts = [*(first - 1 for first in firsts[1:]), np.iinfo(np.int64).max]
        return [
            ChunkBounds(first, last, rows_between(rows, start - FLANK, stop + FLANK, len(pos)))
            for first, last, start, stop in zip(firsts, lasts, cuts[:-1], cuts[1:], strict=True)
            if first <= last
        ]

    def gain(self, people: int) -> float:
        return 1.0

    def prepare(self, sites: Sites) -> "FounderScorer":
        return FounderScorer(self, sites)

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


@dataclass(frozen=True)
class FounderScorer:
    """The founder scan of some sites."""

    method: FounderScan
    sites: Sites

    def scores(self, at: np.ndarray, at_cm: np.ndarray, null: Relabellings) -> Iterator[np.ndarray]:
        """The conditional LOD of each position; 0 where no marker is informative."""
        if len(at):
            survey = self.method.survey(self.sites, null)
            yield np.zeros((len(at), null.count + 1)) if survey is None else survey.lod(at, at_cm, null)

    def among(self, people: np.ndarray) -> "FounderScorer":
        return FounderScorer(self.method, self.sites.among(people))

    def without(self, marker: int) -> "FounderScorer":
        return FounderScorer(self.method, self.sites[self.sites.marker != marker])
