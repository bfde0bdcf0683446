"""Choose the stretches of the curve that are worth a peak, and list the peaks found in them.

What is found in a stretch depends only on its own contig. A larger scan only raises the bar for listing it, so
scans of separate contigs hold between them every peak of the whole, and merge without going back to the genotypes.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
import polars as pl

from allel_retroarg.engine.bumps import Bump, bumps, locate, stretch_of
from allel_retroarg.engine.chunks import Job, Scores
from allel_retroarg.engine.plan import ContigPlan, MarkerRun
from allel_retroarg.engine.result import NO_CARRIERS, NO_FOUNDERS
from allel_retroarg.engine.run import Run, Task
from allel_retroarg.null.significance import p_from_counts, significant, threshold

logger = logging.getLogger(__name__)

MOST_STRETCHES = 50

Spans = list[tuple[int, int]]


@dataclass(frozen=True)
class Findings:
    """Peaks with their carriers and founders. The column `peak` joins the frames, and counts from 1."""

    peaks: pl.DataFrame
    carriers: pl.DataFrame
    founders: pl.DataFrame


@dataclass(frozen=True, eq=False)
class Candidate:
    """A bump of one segment's curve."""

    segment: ContigPlan
    scores: Scores
    bump: Bump

    @property
    def lod(self) -> float:
        return float(self.scores.lod[self.bump.top])

    @property
    def pos(self) -> int:
        return int(self.segment.at[self.bump.top])


Examined = tuple[Findings | None, Spans]  # a stretch's peaks, if it has any, and the bp that it accounts for


class FinePass(Protocol):
    """A closer look at a bump than its curve gives."""

    def neighbourhood(self, candidate: Candidate) -> MarkerRun:
        """The markers that it reads."""

    def task(self, candidate: Candidate) -> Task:
        """The work, whose result is Examined, or None if the markers are too poor to tell anything."""


def find_peaks(
    job: Job, segments: Sequence[ContigPlan], scores: Sequence[Scores], run: Run, fine_pass: FinePass | None
) -> list[Findings]:
    """The findings of each stretch: from the `fine_pass`, or without one from the curve.

    The highest bump is examined, then the highest significant one that no peak so far accounts for, and so on. To
    do that in parallel, each round guesses that a bump not yet examined accounts for all its neighbourhood.
    """
    candidates, gain = _candidates(segments, scores), job.method.gain(len(job.null.scores))
    dissected: dict[Candidate, Examined | None] = {}
    while True:
        found: list[Findings] = []
        waiting: list[Candidate] = []
        taken_by_segment: dict[int, Spans] = {}
        for candidate in candidates:
            taken = taken_by_segment.setdefault(id(candidate.segment), [])
            if len(found) + len(waiting) == MOST_STRETCHES or _covered(candidate.pos, taken):
                continue
            if fine_pass and candidate not in dissected:
                waiting.append(candidate)
                near = fine_pass.neighbourhood(candidate).pos
                taken.append((near[0], near[-1]))
                continue
            findings, spans = dissected.get(candidate) or _read_curve(candidate, gain)
            if not findings and not taken:  # a segment's highest bump always has its peak
                findings, spans = _read_curve(candidate, gain)
            if findings and len((findings := _label(candidate, findings, taken, job)).peaks):
                found.append(findings)
            taken += spans
        if not fine_pass or not waiting:
            return found
        tasks = [fine_pass.task(candidate) for candidate in waiting]
        dissected.update((waiting[index], result) for index, result in run(tasks, "Fine mapping"))


def _candidates(segments: Sequence[ContigPlan], scores: Sequence[Scores]) -> list[Candidate]:
    """The highest bump and the significant ones, highest first."""
    level = threshold(np.max([part.maxima for part in scores], axis=0))
    highest = max(part.lod.max(initial=-np.inf) for part in scores)
    found = [
        Candidate(segment, part, bump)
        for segment, part in zip(segments, scores, strict=True)
        for bump in bumps(part.lod, significant(part.lod, level) | (part.lod == highest))
    ]
    found.sort(key=lambda candidate: -candidate.lod)
    return found if significant(np.array(highest), level) else found[:1]


def _covered(pos: int, spans: Spans) -> bool:
    return any(first <= pos <= last for first, last in spans)


def _read_curve(candidate: Candidate, gain: float) -> Examined:
    segment, lod = candidate.segment, candidate.scores.lod
    rows = stretch_of(segment, lod, candidate.bump)
    peak = locate(segment, lod, candidate.bump.top, rows, gain)
    frame = pl.from_dicts([peak])
    return Findings(frame, NO_CARRIERS, NO_FOUNDERS), [(segment.at[rows.start], segment.at[rows.stop - 1])]


def _label(candidate: Candidate, findings: Findings, taken: Spans, job: Job) -> Findings:
    """Add what the table knows of each peak, and drop the signals that a higher stretch has found already."""
    peaks, count = findings.peaks, job.null.count
    tops = peaks["top_pos"].to_numpy()
    rows = np.abs(candidate.segment.at[:, None] - tops).argmin(axis=0)
    peaks = peaks.hstack(
        [
            pl.Series("stretch_lod", np.full(len(peaks), candidate.lod)),
            pl.Series("p_pointwise", p_from_counts(candidate.scores.reached[rows], count), nan_to_null=True),
            pl.Series("relabellings", np.full(len(peaks), count)),
        ]
    )
    new = [not _covered(top, taken) for top in tops]
    return replace(findings, peaks=peaks if all(new) else peaks.filter(new))


def list_peaks(parts: Sequence[Findings], maxima: np.ndarray, contigs: Sequence[str]) -> Findings:
    """The peaks that deserve a row in a scan with these `maxima`, numbered from the highest.

    The best signal of the highest stretch is listed, and so is every other that is significant in a stretch that is.
    """
    level, order = threshold(maxima), {name: k for k, name in enumerate(contigs)}
    rows = [
        (-stretch_lod, order[chrom], -lod, top_pos, part, row, number)
        for part, findings in enumerate(parts)
        for row, (stretch_lod, chrom, lod, top_pos, number) in enumerate(
            zip(*(findings.peaks[c] for c in ("stretch_lod", "chrom", "lod", "top_pos", "peak")), strict=True)
        )
    ]
    stretches: set[tuple[float, int]] = set()
    listed: list[tuple[Any, ...]] = []
    for depth, contig, own_depth, *rest in sorted(rows):
        opens = (depth, contig) not in stretches
        if opens and stretches and (len(stretches) == MOST_STRETCHES or not significant(np.array(-depth), level)):
            break
        stretches.add((depth, contig))
        if not listed or significant(np.array(-own_depth), level):
            listed.append((own_depth, contig, *rest))
    if len(stretches) == MOST_STRETCHES:
        logger.warning("Only the %d highest stretches are listed as peaks. Is the scan inflated?", MOST_STRETCHES)

    peaks: list[pl.DataFrame] = []
    carriers: list[pl.DataFrame] = []
    founders: list[pl.DataFrame] = []
    for rank, (*_, part, row, number) in enumerate(sorted(listed), 1):
        findings = parts[part]
        peaks.append(_numbered(findings.peaks.slice(row, 1), rank))
        for frames, frame in ((carriers, findings.carriers), (founders, findings.founders)):
            if not frame.is_empty():
                frames.append(_numbered(frame.filter(peak=number), rank))
    joined = peaks, carriers or [NO_CARRIERS], founders or [NO_FOUNDERS]
    return Findings(*(pl.concat(frames, how="diagonal_relaxed") for frames in joined))


def _numbered(frame: pl.DataFrame, rank: int) -> pl.DataFrame:
    return frame.with_columns(peak=pl.lit(rank, pl.Int64))
