"""Whether each peak survives: beside higher peaks, without its best marker, and without its leading family."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from allel_retroarg.engine.chunks import Job, Scores
from allel_retroarg.engine.peaks import Findings
from allel_retroarg.engine.plan import Chunk, ContigPlan, chunk_at
from allel_retroarg.engine.run import Run
from allel_retroarg.haplotypes.sites import Sites
from allel_retroarg.methods.protocol import Scorer
from allel_retroarg.model.contigs import between
from allel_retroarg.model.phenotype import number_groups
from allel_retroarg.null.condition import copy_bands
from allel_retroarg.null.protocol import Relabellings
from allel_retroarg.null.significance import significant, threshold

NEARBY = 6  # positions of the table on each side of the top, to which the top may move
MOST_HELD = 2
COLUMNS = {
    "best_marker_pos": pl.Int64,
    "lod_without_marker": pl.Float64,
    "family": pl.Int64,
    "family_size": pl.Int64,
    "lod_without_family": pl.Float64,
}


def discount_shadows(found: Sequence[Findings], plans: Sequence[ContigPlan], job: Job, run: Run) -> list[Findings]:
    """Lower each peak's LOD to what is left of it with the highest peaks of other stretches of its contig held fixed.

    Relatives inherit a mutation with much of its chromosome, which the mixed model leaves out. So a true locus casts
    shadows along it. `found` is in order of height.
    """
    higher: dict[str, list[np.ndarray]] = {}
    tasks, places = [], []
    for part, findings in enumerate(found):
        held = higher.setdefault(findings.peaks["chrom"][0], [])
        for row, (chrom, top) in enumerate(findings.peaks.select("chrom", "top_pos").rows() if held else ()):
            tasks.append(partial(_given, chunk_at(plans, chrom, top, NEARBY), held[:MOST_HELD]))
            places.append((part, row))
        if len(carriers := findings.carriers.filter(peak=findings.peaks["peak"][0])):
            held.append(copy_bands(carriers["copies_haplotype"].to_numpy()))
    lods = [findings.peaks["lod"].to_numpy().copy() for findings in found]
    for index, lod in run(tasks, "Separating the peaks") if tasks else ():
        part, row = places[index]
        lods[part][row] = min(lods[part][row], lod)
    return [replace(each, peaks=each.peaks.with_columns(lod=lod)) for each, lod in zip(found, lods, strict=True)]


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


def _given(chunk: Chunk, held: Sequence[np.ndarray], job: Job) -> float:
    _, scorer, null = _prepared(chunk, job)
    return _highest(chunk, scorer, null.within(number_groups(*held)))


def _rescore(chunk: Chunk, marker: int | None, others: np.ndarray | None, job: Job) -> tuple[float | None, ...]:
    sites, scorer, null = _prepared(chunk, job)
    without_marker = without_family = None
    if marker is not None:
        without_marker = _highest(chunk, scorer.without(marker), null) if (sites.marker != marker).any() else 0.0
    if others is not None:
        varies = len(np.unique(null.scores[others])) > 1
        without_family = _highest(chunk, scorer.among(others), null.among(others)) if varies else 0.0
    return without_marker, without_family


def _prepared(chunk: Chunk, job: Job) -> tuple[Sites, Scorer, Relabellings]:
    sites = job.read(chunk.markers)
    return sites, job.method.prepare(sites), replace(job.null_for(sites, chunk.markers.sex_linked), count=0)


def _highest(chunk: Chunk, scorer: Scorer, null: Relabellings) -> float:
    return max(float(block.max()) for block in scorer.scores(chunk.at, chunk.at_cm, null))
