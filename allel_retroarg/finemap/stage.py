"""Fine mapping as a stage of the scan: which markers it reads around a top, and the task that examines them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from allel_retroarg.engine.chunks import Job
from allel_retroarg.engine.peaks import Candidate, Examined, Findings
from allel_retroarg.engine.plan import MarkerRun
from allel_retroarg.engine.run import Task
from allel_retroarg.haplotypes.haplotypes import rows_between, thinned_rows
from allel_retroarg.model.contigs import between
from allel_retroarg.model.study import Study
from allel_retroarg.null.significance import LOD_THRESHOLD, threshold

NEIGHBOURHOOD, RIM = 420, 80  # thinned markers on each side of a top, and up to three times that to reach the cM below
NEIGHBOURHOOD_CM = 2.0


@dataclass(frozen=True)
class FounderPass:
    """The engine's FinePass for a study."""

    study: Study

    def neighbourhood(self, candidate: Candidate) -> MarkerRun:
        markers = candidate.segment.markers
        pos, cm, rows = markers.pos, markers.cm, thinned_rows(markers.pos, markers.cm)
        top = int(np.searchsorted(pos[rows], candidate.pos))
        if len(rows) <= 2 * NEIGHBOURHOOD:
            return markers
        reach = np.interp(candidate.pos, pos, cm) + np.array([-1, 1]) * NEIGHBOURHOOD_CM
        start, stop = np.searchsorted(cm[rows], reach)
        before, after = np.clip([top - start, stop - top], NEIGHBOURHOOD, 3 * NEIGHBOURHOOD)
        return markers[rows_between(rows, top - before, top + after, len(pos))]

    def task(self, candidate: Candidate) -> Task:
        segment, basin, near = candidate.segment, candidate.bump.basin, self.neighbourhood(candidate)
        inside = between(segment.at, min(near.pos[0], candidate.pos), max(near.pos[-1], candidate.pos))
        rows = slice(max(inside.start, basin.start), min(inside.stop, basin.stop))
        level = threshold(candidate.scores.maxima)
        table = segment.at[rows], candidate.scores.lod[rows], LOD_THRESHOLD if level is None else level
        return partial(
            _examine, near, self.study.markers.slice(near.first_row, len(near.pos)), self.study.samples, *table
        )


def _examine(
    near: MarkerRun,
    markers: pl.DataFrame,
    samples: tuple[str, ...],
    at: np.ndarray,
    lod: np.ndarray,
    level: float,
    job: Job,
) -> Examined | None:
    """The signals of one stretch, given the table's rows around its top; None if no marker is informative."""
    from allel_retroarg.finemap.frames import signal_frames
    from allel_retroarg.finemap.signals import dissect

    region = job.read(near)
    null = job.null_for(region, near.sex_linked)
    region = replace(region, marker=region.marker - near.first_row)
    survey = job.method.survey(region, null)  # type: ignore[attr-defined]
    if survey is None:
        return None
    # Where the neighbourhood may have been cut, its last markers lack a flank and are left to another top.
    pos = region.pos[thinned_rows(region.pos, region.cm)]
    top = np.searchsorted(pos, at[lod.argmax()])
    first = pos[RIM] if top >= NEIGHBOURHOOD - 1 else min(region.pos[0], at[0])
    last = pos[-RIM] if len(pos) - top >= NEIGHBOURHOOD - 1 else max(region.pos[-1], at[-1])
    signals = dissect(survey, (int(first), int(last)), at, lod, level, null)
    if not signals:  # the shoulder of a higher top
        return None, [(at[0], at[-1])]
    # A kept survey's region numbers its markers as the chunk did.
    signals = [replace(signal, haplotypes=replace(signal.haplotypes, region=region)) for signal in signals]
    frames = signal_frames(signals, markers, samples, null.phenotype)
    return Findings(*frames), [(signal.first, signal.last) for signal in signals]
