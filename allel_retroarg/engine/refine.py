"""Smaller pointwise p-values at the peaks alone, from further relabellings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from allel_retroarg.engine.chunks import Job, count_reaching
from allel_retroarg.engine.plan import Chunk, ContigPlan
from allel_retroarg.engine.run import Run
from allel_retroarg.null.significance import p_from_counts

ENOUGH = 25  # relabellings that reach the score, for a relative error of a fifth
GROWTH = 10
BATCH_LABELS = 2**26  # people times relabellings in one task, which bounds its memory


def refine_peaks(peaks: pl.DataFrame, segments: Sequence[ContigPlan], job: Job, ceiling: int, run: Run) -> pl.DataFrame:
    """Raise each peak's relabellings tenfold at a time, until enough reach its top's score or there are `ceiling`."""
    used = job.null.count
    chunks = [_chunk_at(segments, *top) for top in peaks.select("chrom", "top_pos").rows()]
    reached = np.rint(peaks["p_pointwise"].to_numpy() * (used + 1) - 1).astype(np.int64)
    counts = np.full(len(peaks), used)
    batch = int(np.clip(BATCH_LABELS // len(job.null.strata), 100, 100_000))
    while used < ceiling and (unsettled := np.flatnonzero(reached < ENOUGH)).size:
        target = min(used * GROWTH, ceiling)
        work = [(k, first, min(batch, target - first)) for k in unsettled for first in range(used, target, batch)]
        tasks = [partial(_count, chunks[k], first, count) for k, first, count in work]
        for index, more in run(tasks, f"Refining to {target:,} relabellings"):
            reached[work[index][0]] += more
        counts[unsettled] = used = target
    return peaks.with_columns(p_pointwise=p_from_counts(reached, counts), relabellings=counts)


def _chunk_at(segments: Sequence[ContigPlan], chrom: str, pos: int) -> Chunk:
    """The chunk that scored the position nearest `pos`, cut down to that one: its markers give the table's score."""
    chunks = (c for segment in segments if segment.markers.chrom == chrom for c in segment.chunks if c.at.size)
    chunk = min(chunks, key=lambda chunk: np.abs(chunk.at - pos).min())
    row = [np.abs(chunk.at - pos).argmin()]
    return replace(chunk, at=chunk.at[row], at_cm=chunk.at_cm[row])


def _count(chunk: Chunk, first: int, count: int, job: Job) -> int:
    region = job.read(chunk.markers)
    null = replace(job.null_for(region, chunk.markers.sex_linked), first=first, count=count)
    (block,) = job.method.prepare(region).scores(chunk.at, chunk.at_cm, null)
    return int(count_reaching(block)[0])
