"""Fine mapping as a stage of the scan: read the markers around a top, tell its signals apart, and describe each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from allel_retroarg.engine.chunks import Job
from allel_retroarg.engine.peaks import Candidate, Examined, Findings
from allel_retroarg.engine.plan import MarkerRun
from allel_retroarg.engine.run import Task
from allel_retroarg.finemap.genealogy import Genealogies
from allel_retroarg.finemap.mutation import find_mutation, prior_chance
from allel_retroarg.finemap.penetrance import CODINGS, MODE_PRIOR
from allel_retroarg.finemap.signal import Signal
from allel_retroarg.haplotypes.haplotypes import Haplotypes, haplotypes_of, rows_between, thinned_rows
from allel_retroarg.methods.protocol import Method
from allel_retroarg.model.contigs import between
from allel_retroarg.model.penetrance import MODES
from allel_retroarg.model.study import Study
from allel_retroarg.null.protocol import Relabellings
from allel_retroarg.null.significance import LOD_THRESHOLD, threshold

NEIGHBOURHOOD, RIM = 420, 80  # thinned markers on each side of a top, and up to three times that to reach the cM below
NEIGHBOURHOOD_CM = 2.0
MANY_PEOPLE = 20_000  # with more, a neighbourhood stays at its least, for the sake of memory
MOST_ROUNDS = 5
DECISIVE = 0.7  # of LOD above the threshold, which chance passes five times more seldom
MARGIN = 0.1  # the same for a signal beside a stronger one, and DECISIVE more if its top is in that one's interval
REMNANT = 0.03  # and this share of the stronger one's LOD: its missed carriers leave a signal in proportion


@dataclass(frozen=True)
class Curve:
    """The table's rows in a neighbourhood, of which `own` belong to its top, and the LOD that is significant."""

    at: np.ndarray
    at_cm: np.ndarray
    lod: np.ndarray
    own: slice
    level: float


@dataclass(frozen=True)
class FounderPass:
    """The engine's FinePass for a study. The `mode` of inheritance may be given."""

    study: Study
    mode: str | None = None

    def neighbourhood(self, candidate: Candidate) -> MarkerRun:
        markers = candidate.segment.markers
        pos, cm, rows = markers.pos, markers.cm, thinned_rows(markers.pos, markers.cm)
        top = int(np.searchsorted(pos[rows], candidate.pos))
        if len(rows) <= 2 * NEIGHBOURHOOD:
            return markers
        reach = np.interp(candidate.pos, pos, cm) + np.array([-1, 1]) * NEIGHBOURHOOD_CM
        start, stop = np.searchsorted(cm[rows], reach)
        most = NEIGHBOURHOOD * (3 if len(self.study.samples) <= MANY_PEOPLE else 1)
        before, after = np.clip([top - start, stop - top], NEIGHBOURHOOD, most)
        return markers[rows_between(rows, top - before, top + after, len(pos))]

    def task(self, candidate: Candidate) -> Task:
        segment, basin, near = candidate.segment, candidate.bump.basin, self.neighbourhood(candidate)
        rows = between(segment.at, min(near.pos[0], candidate.pos), max(near.pos[-1], candidate.pos))
        own = slice(max(basin.start - rows.start, 0), min(rows.stop, basin.stop) - rows.start)
        level = threshold(candidate.scores.maxima)
        table = segment.at[rows], segment.at_cm[rows], candidate.scores.lod[rows]
        curve = Curve(*table, own, LOD_THRESHOLD if level is None else level)
        modes = MODE_PRIOR if self.mode is None else tuple(float(self.mode == name) for name in MODES)
        markers = self.study.markers.slice(near.first_row, len(near.pos))
        return partial(_examine, near, markers, self.study.samples, curve, modes)


def _examine(
    near: MarkerRun, markers: pl.DataFrame, samples: tuple[str, ...], curve: Curve, modes: Sequence[float], job: Job
) -> Examined | None:
    """The signals of one stretch; None if no marker is informative."""
    region = job.read(near)
    null = replace(job.null_for(region, near.sex_linked), count=0)
    region = replace(region, marker=region.marker - near.first_row)
    if (haplotypes := haplotypes_of(region)) is None:
        return None
    # Where the neighbourhood may have been cut, its last markers lack a flank and are left to another top.
    pos, at = region.pos[thinned_rows(region.pos, region.cm)], curve.at[curve.own]
    top = np.searchsorted(pos, at[curve.lod[curve.own].argmax()])
    first = int(pos[RIM] if top >= NEIGHBOURHOOD - 1 else min(region.pos[0], at[0]))
    last = int(pos[-RIM] if len(pos) - top >= NEIGHBOURHOOD - 1 else max(region.pos[-1], at[-1]))
    genealogies = Genealogies(haplotypes)
    signals = dissect(haplotypes, genealogies, null, job.method, curve, (first, last), modes)
    if not signals:  # the shoulder of a higher top
        return None, [(at[0], at[-1])]

    frames = []
    for number, signal in enumerate(signals, 1):
        if signal.lod > curve.level + DECISIVE:
            blind = signal.by_person(signal.mutation.chance(blind=True))
        else:
            blind = signal.by_person(prior_chance(haplotypes, genealogies, signal.mutation), typed=False)
        peak = signal.peak_frame(number, markers, curve.level)
        frames.append((peak, signal.carriers_frame(number, samples, blind), signal.founder_frame(number, markers)))
    return Findings(*map(pl.concat, zip(*frames, strict=True))), [(first, last)]


def dissect(
    haplotypes: Haplotypes,
    genealogies: Genealogies,
    null: Relabellings,
    method: Method,
    curve: Curve,
    stretch: tuple[int, int],
    modes: Sequence[float],
) -> list[Signal]:
    """The signals in `stretch`, strongest first, but for those of a higher top than the curve's own.

    After each signal, the scan is repeated within its groups of carriers. A little that is left at the same locus is
    taken for carriers that were missed: it is held fixed, but is no peak. More is another founder of the same gene.
    """

    def signal_at(top: int, lod: float, given: Relabellings) -> Signal:
        return Signal(haplotypes, find_mutation(haplotypes, genealogies, given, top), given, modes, top, lod)

    lod, best = curve.lod, curve.own.start + int(curve.lod[curve.own].argmax())
    # A higher point outside its own rows belongs to another top, which this one may be the shoulder of.
    foreign = lod.max() > max(lod[best] + DECISIVE, curve.level) and len(lod[curve.own]) > 2
    best = int(lod.argmax()) if foreign else best
    found, given, scorer = [signal_at(int(curve.at[best]), float(lod[best]), null)], null, None
    listed = [] if foreign else [0]
    while found[-1].lod >= curve.level + MARGIN and len(found) < MOST_ROUNDS:
        given, scorer = given.within(_groups(found[-1])), scorer or method.prepare(haplotypes.region)
        lod = np.concatenate(list(scorer.scores(curve.at, curve.at_cm, given)))[:, 0]
        top, height = int(curve.at[lod.argmax()]), float(lod.max())
        if height < curve.level + MARGIN or top == found[-1].top_pos:
            break
        doubts = [
            REMNANT * old.lod + DECISIVE * (old.mutation.location.start <= top <= old.mutation.location.end)
            for old in found
        ]
        if height >= curve.level + MARGIN + max(doubts) and stretch[0] <= top <= stretch[1]:
            listed.append(len(found))
        found.append(signal_at(top, height, given))
    # A signal that was found before another is found again, with that one held fixed.
    signals = [found[k] for k in listed]
    for k, signal in enumerate(signals[:-1]):
        given = signal.null
        for later in signals[k + 1 :]:
            given = given.within(_groups(later))
        signals[k] = signal_at(signal.top_pos, signal.lod, given)
    return signals


def _groups(signal: Signal) -> np.ndarray:
    """Each person's copies, by the genotypes."""
    return np.rint(signal.expected @ CODINGS[0]).astype(np.int64)[signal.back]
