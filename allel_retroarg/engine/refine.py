"""Smaller pointwise p-values at the peaks alone, from further relabellings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from allel_retroarg.engine.chunks import Job
from allel_retroarg.engine.plan import Chunk, ContigPlan, chunk_at
from allel_retroarg.engine.run import Run
from allel_retroarg.null.significance import p_from_counts
from allel_retroarg.null.yardstick import count_reaching

ENOUGH = 25  # relabellings that reach the score, for a relative error of a fifth
GROWTH = 10
BATCH_LABELS = 2**26  # people times relabellings in one task, which bounds its memory


def refine_peaks(
    peaks: pl.DataFrame, segments: Sequence[ContigPlan], job: Job, ceiling: int, factor: float, run: Run
) -> pl.DataFrame:
    """Raise each peak's relabellings tenfold at a time, until enough reach its top's score or there are `ceiling`.

    The score is scaled down by the yardstick's `factor`, as in the table.
    """
    used = job.null.count
    chunks = [chunk_at(segments, *top) for top in peaks.select("chrom", "top_pos").rows()]
    reached = np.rint(peaks["p_pointwise"].to_numpy() * (used + 1) - 1).astype(np.int64)
    counts = np.full(len(peaks), used)
    batch = int(np.clip(BATCH_LABELS // len(job.null.strata), 100, 100_000))
    while used < ceiling and (unsettled := np.flatnonzero(reached < ENOUGH)).size:
        target = min(used * GROWTH, ceiling)
        work = [(k, first, min(batch, target - first)) for k in unsettled for first in range(used, target, batch)]
        tasks = [partial(_count, chunks[k], first, count, factor) for k, first, count in work]
        for index, more in run(tasks, f"Refining to {target:,} relabellings"):
            reached[work[index][0]] += more
        counts[unsettled] = used = target
    return peaks.with_columns(p_pointwise=p_from_counts(reached, counts), relabellings=counts)


def _count(chunk: Chunk, first: int, count: int, factor: float, job: Job) -> int:
    region = job.read(chunk.markers)
    null = replace(job.null_for(region, chunk.markers.sex_linked), first=first, count=count)
    (block,) = job.method.prepare(region).scores(chunk.at, chunk.at_cm, null)
    return int(count_reaching(block, np.array([factor]), job.origin)[0, 0])
