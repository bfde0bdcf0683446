"""Scan all the chunks, and set their scores beside the rest of the genome."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from allel_retroarg.digest import digest
from allel_retroarg.engine.checkpoint import Checkpoint
from allel_retroarg.engine.chunks import Job, Scores, scan_chunk
from allel_retroarg.engine.plan import Chunk, ContigPlan
from allel_retroarg.engine.run import Run
from allel_retroarg.null.yardstick import Yardstick

BLOCKS = 72
YARDSTICK_MARKERS, FEWEST_CHUNKS = 12_000, 20


@dataclass(frozen=True)
class Scanned:
    """One trait's scores by contig plan, and the factors by which the genome's LOD and χ² passed the relabellings'."""

    by_plan: list[Scores]
    blocks: int = 0
    factor: float = 1.0
    chi2_factor: float = 1.0


def yardstick_chunks(genome: Sequence[ContigPlan]) -> list[Chunk]:
    """Chunks spread evenly over the autosomes, divided into BLOCKS of like size. No region or seed changes them."""
    chunks = [chunk for plan in genome if not plan.markers.sex_linked for chunk in plan.chunks if chunk.at.size]
    sizes = np.array([len(chunk.markers.pos) for chunk in chunks])
    count = int(np.clip(YARDSTICK_MARKERS * sizes.sum() / (sizes @ sizes), FEWEST_CHUNKS, BLOCKS))
    chosen = np.unique(np.searchsorted(sizes.cumsum(), (np.arange(count) + 0.5) * sizes.sum() / count))
    blocks = np.maximum(np.rint(BLOCKS * sizes[chosen] / sizes[chosen].sum()), 1)
    return [replace(chunks[k], blocks=int(n)) for k, n in zip(chosen, blocks, strict=True)]


def scan_genome(
    plans: Sequence[ContigPlan],
    yardstick: Sequence[Chunk],
    jobs: Sequence[Job],
    allowances: Sequence[float | None],
    run: Run,
    saved: Checkpoint | None,
) -> list[Scanned]:
    """Each job's scores. A chunk of the `yardstick` that is also one of the plans' is scanned once."""
    wanted = {_place(chunk): chunk for chunk in yardstick}
    chunks = [chunk for plan in plans for chunk in plan.chunks]
    for index, chunk in enumerate(chunks if wanted else ()):
        if twin := wanted.pop(_place(chunk), None):
            chunks[index] = replace(chunk, blocks=twin.blocks)
    own = len(chunks)
    chunks += [replace(chunk, markers=replace(chunk.markers, elsewhere=True)) for chunk in wanted.values()]

    # A plan's chunks share one pair of running maxima, so that memory does not grow with them.
    home = [k for k, plan in enumerate(plans) for _ in plan.chunks] + [-1] * (len(chunks) - own)
    done: list[dict[int, Scores]] = [{} for _ in jobs]
    running: dict[tuple[int, int], np.ndarray] = {}
    for index, by_job in _scan_chunks(chunks, run, saved):
        for job, scores in enumerate(by_job):
            highest = running.setdefault((job, home[index]), np.full((2, len(scores.maxima)), -np.inf))
            np.maximum(highest, (scores.maxima, scores.chi2_maxima), out=highest)
            done[job][index] = replace(scores, maxima=highest[0], chi2_maxima=highest[1])
    return [_judged(plans, *each) for each in zip(done, jobs, allowances, strict=True)]


def _place(chunk: Chunk) -> tuple[str, str]:
    return chunk.markers.chrom, digest(chunk.markers.pos, chunk.markers.cm, chunk.at)


def _scan_chunks(chunks: Sequence[Chunk], run: Run, saved: Checkpoint | None) -> Iterator[tuple[int, list[Scores]]]:
    """Each chunk's number and scores, in any order. Those that are `saved` are loaded, and the others are saved."""
    tasks = [partial(scan_chunk, chunk, saved.digests.get(k, "") if saved else None) for k, chunk in enumerate(chunks)]
    for index, (found, scores) in run(tasks, "Resuming" if saved and saved.digests else "Scanning"):
        if saved and scores is not None:
            saved.save(index, found, scores)
        yield index, saved.load(index) if saved and scores is None else scores


def _judged(plans: Sequence[ContigPlan], done: dict[int, Scores], job: Job, allowance: float | None) -> Scanned:
    blocks, chi2_blocks = ([getattr(part, name) for part in done.values()] for name in ("blocks", "chi2_blocks"))
    in_order = map(done.pop, range(len(done)))
    by_plan = [Scores.join(list(islice(in_order, len(plan.chunks)))) for plan in plans]
    if not job.judged or allowance is None:
        return Scanned([replace(s, reached=s.reached[:, 0], chi2_reached=s.chi2_reached[:, 0]) for s in by_plan])
    lod = Yardstick.measure(np.concatenate(blocks), job.origin, allowance)
    chi2 = Yardstick.measure(np.concatenate(chi2_blocks), 0.0, allowance)
    by_plan = [
        replace(
            part,
            reached=lod.reached(part.reached),
            maxima=lod.raised(part.maxima),
            chi2_reached=chi2.reached(part.chi2_reached),
            chi2_maxima=chi2.raised(part.chi2_maxima),
        )
        for part in by_plan
    ]
    return Scanned(by_plan, sum(map(len, blocks)), float(lod.factors[0]), float(chi2.factors[0]))
