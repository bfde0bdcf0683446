"""Whether each peak survives without its best marker, and without the family that does most for it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from allel_retroarg.engine.chunks import Job, Scores
from allel_retroarg.engine.peaks import Findings
from allel_retroarg.engine.plan import Chunk, ContigPlan, chunk_at
from allel_retroarg.engine.run import Run
from allel_retroarg.methods.protocol import Scorer
from allel_retroarg.model.contigs import between
from allel_retroarg.null.protocol import Relabellings
from allel_retroarg.null.significance import significant, threshold

NEARBY = 6  # positions of the table on each side of the top, to which the top may move
COLUMNS = {
    "best_marker_pos": pl.Int64,
    "lod_without_marker": pl.Float64,
    "family": pl.Int64,
    "family_size": pl.Int64,
    "lod_without_family": pl.Float64,
}


def stress_peaks(
    findings: Findings,
    plans: Sequence[ContigPlan],
    scores: Scores,
    samples: pl.DataFrame,
    job: Job,
    run: Run,
    wanted: bool,
) -> pl.DataFrame:
    """The peaks with COLUMNS added, which are null unless a peak is significant and they are `wanted`."""
    peaks, families = findings.peaks, samples["family"].fill_null(0).to_numpy()
    rows: list[dict[str, float | None]] = [{} for _ in range(len(peaks))]
    chosen = np.flatnonzero(significant(peaks["lod"].to_numpy(), threshold(scores.maxima)) & wanted)
    tasks = []
    for k in chosen:
        peak = peaks.row(int(k), named=True)
        chunk = chunk_at(plans, peak["chrom"], peak["top_pos"], NEARBY)
        markers = chunk.markers
        near = between(markers.pos, min(peak["ci_start"], chunk.at[0]), max(peak["ci_end"], chunk.at[-1]))
        tested = between(scores.marker, markers.first_row + near.start, markers.first_row + near.stop - 1)
        marker = int(scores.marker[tested][scores.chi2[tested].argmax()]) if scores.chi2[tested].size else None
        copies = findings.carriers.filter(peak=peak["peak"])["copies"].to_numpy()
        family = _leading_family(families, job.null.scores, copies)
        rows[k] |= {"best_marker_pos": None if marker is None else int(markers.pos[marker - markers.first_row])}
        rows[k] |= {"family": family, "family_size": family and int((families == family).sum())}
        tasks.append(partial(_rescore, chunk, marker, np.flatnonzero(families != family) if family else None))
    for index, lods in run(tasks, "Testing the peaks") if tasks else ():
        rows[chosen[index]] |= dict(zip(("lod_without_marker", "lod_without_family"), lods, strict=True))
    return peaks.hstack(pl.DataFrame({name: [row.get(name) for row in rows] for name in COLUMNS}, schema=COLUMNS))


def _leading_family(families: np.ndarray, scores: np.ndarray, copies: np.ndarray) -> int | None:
    """The family with the most affected carriers, or if the carriers are not known the most affected."""
    support = (scores - scores.mean()) * (copies if len(copies) else 1)
    support = np.maximum(support * (-1 if len(copies) and support.sum() < 0 else 1), 0)
    return int(np.bincount(families, support)[1:].argmax()) + 1 if families.any() else None


def _rescore(
    chunk: Chunk, marker: int | None, others: np.ndarray | None, job: Job
) -> tuple[float | None, float | None]:
    sites = job.read(chunk.markers)
    null, scorer = replace(job.null_for(sites, chunk.markers.sex_linked), count=0), job.method.prepare(sites)

    def highest(scorer: Scorer, null: Relabellings) -> float:
        return max(float(block.max()) for block in scorer.scores(chunk.at, chunk.at_cm, null))

    without_marker = without_family = None
    if marker is not None:
        without_marker = highest(scorer.without(marker), null) if (sites.marker != marker).any() else 0.0
    if others is not None:
        varies = len(np.unique(null.scores[others])) > 1
        without_family = highest(scorer.among(others), null.among(others)) if varies else 0.0
    return without_marker, without_family
