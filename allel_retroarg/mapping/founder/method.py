"""The founder scan as the scheduler sees it: its grid, its units of work, its scores and its peaks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from allel_retroarg.mapping.digest import digest
from allel_retroarg.mapping.founder.haplotypes import SITES_PER_CELL, haplotypes_of, rank_in_cell
from allel_retroarg.mapping.founder.prior import prior_for
from allel_retroarg.mapping.founder.signals import Signal, dissect
from allel_retroarg.mapping.founder.survey import Survey
from allel_retroarg.mapping.method import Region, Span
from allel_retroarg.mapping.relabel import Relabellings
from allel_retroarg.model.penetrance import Model

# Counts of markers, after thinning by the map.
GRID_STEP = 4
CORE, SMALLEST_CORE, FLANK = 3072, 512, 160
NEIGHBOURHOOD, RIM = 420, 80  # on each side of a top, and up to three times that to reach NEIGHBOURHOOD_CM
NEIGHBOURHOOD_CM = 2.0
FEWEST_POSITIONS = 100
CORE_CALLS = 2**25  # markers times people in a core, where SMALLEST_CORE allows
KEPT_CALLS = 2**22


@dataclass(frozen=True)
class FounderScan:
    """The default method. A `model` narrows its average over frequencies, modes and effects."""

    model: Model | None = None

    @cached_property
    def _kept(self) -> dict[tuple[Any, ...], Survey | None]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model}

    def grid(self, pos: np.ndarray, cm: np.ndarray) -> np.ndarray:
        """Every fourth marker of the thinned map, or a finer grid on a short contig."""
        thinned = pos[_thinned(pos, cm)]
        steps = np.linspace(0, len(thinned) - 1, max(len(thinned) // GRID_STEP + 1, FEWEST_POSITIONS))
        return np.unique(np.rint(np.interp(steps, np.arange(len(thinned)), thinned)).astype(np.int64))

    def spans(self, pos: np.ndarray, cm: np.ndarray, people: int) -> list[Span]:
        """Cores of equal numbers of thinned markers, each read with a flank on either side."""
        rows = _thinned(pos, cm)
        core = int(np.clip(CORE_CALLS // people, SMALLEST_CORE, CORE))
        cuts = np.linspace(0, len(rows), -(-len(rows) // core) + 1).astype(np.int64)
        firsts = [1, *pos[rows[cuts[1:-1]]].tolist()]
        lasts = [*(first - 1 for first in firsts[1:]), np.iinfo(np.int64).max]
        return [
            Span(first, last, _rows_between(rows, start - FLANK, stop + FLANK, len(pos)))
            for first, last, start, stop in zip(firsts, lasts, cuts[:-1], cuts[1:], strict=True)
            if first <= last
        ]

    def scores(self, region: Region, at: np.ndarray, at_cm: np.ndarray, null: Relabellings) -> Iterator[np.ndarray]:
        """The conditional LOD of each position; 0 where no marker is informative."""
        if len(at):
            survey = self._survey(region, null)
            yield np.zeros((len(at), null.count + 1)) if survey is None else survey.lod(at, at_cm, null)

    def neighbourhood(self, pos: np.ndarray, cm: np.ndarray, top_pos: int) -> slice:
        """The markers that the fine pass reads around a top."""
        rows = _thinned(pos, cm)
        top = int(np.searchsorted(pos[rows], top_pos))
        if len(rows) <= 2 * NEIGHBOURHOOD:
            return slice(0, len(pos))
        start, stop = np.searchsorted(cm[rows], np.interp(top_pos, pos, cm) + np.array([-1, 1]) * NEIGHBOURHOOD_CM)
        before, after = np.clip([top - start, stop - top], NEIGHBOURHOOD, 3 * NEIGHBOURHOOD)
        return _rows_between(rows, top - before, top + after, len(pos))

    def dissect(
        self, region: Region, at: np.ndarray, lod: np.ndarray, threshold: float, null: Relabellings
    ) -> list[Signal] | None:
        """The signals in a top's neighbourhood, given the table's rows around it; None if no marker is informative.

        There are none if the top is only the shoulder of a higher one.
        """
        survey = self._survey(region, null)
        if survey is None:
            return None
        # Where the neighbourhood may have been cut, its last markers lack a flank and are left to another top.
        pos = region.pos[_thinned(region.pos, region.cm)]
        top = np.searchsorted(pos, at[lod.argmax()])
        first = pos[RIM] if top >= NEIGHBOURHOOD - 1 else min(region.pos[0], at[0])
        last = pos[-RIM] if len(pos) - top >= NEIGHBOURHOOD - 1 else max(region.pos[-1], at[-1])
        signals = dissect(survey, (int(first), int(last)), at, lod, threshold, null)
        # A kept survey's region numbers its markers as the chunk did.
        return [replace(signal, haplotypes=replace(signal.haplotypes, region=region)) for signal in signals]

    def _survey(self, region: Region, null: Relabellings) -> Survey | None:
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


def _thinned(pos: np.ndarray, cm: np.ndarray) -> np.ndarray:
    """As many markers as the haplotypes will use, spread evenly."""
    return np.flatnonzero(rank_in_cell(pos, cm) < SITES_PER_CELL)


def _rows_between(rows: np.ndarray, start: int, stop: int, total: int) -> slice:
    return slice(int(rows[start]) if start > 0 else 0, int(rows[stop]) if stop < len(rows) else total)
