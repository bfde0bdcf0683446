"""`scan`: from a study, or arrays, to its tables."""

import json
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from typing import Any, Unpack

import numpy as np

from allel_retroarg import __version__
from allel_retroarg.digest import digest
from allel_retroarg.engine.assemble import assemble, score_table, single_marker_table
from allel_retroarg.engine.checkpoint import Checkpoint, saved_seed
from allel_retroarg.engine.chunks import Job, Scores, rescan_chunk, scan_chunk
from allel_retroarg.engine.options import check_options
from allel_retroarg.engine.peaks import find_peaks, list_peaks
from allel_retroarg.engine.plan import Chunk, ContigPlan, plan_segments
from allel_retroarg.engine.refine import refine_peaks
from allel_retroarg.engine.result import ScanResult
from allel_retroarg.engine.run import Progress, Run, runner
from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.files import PathLike
from allel_retroarg.finemap.stage import FounderPass
from allel_retroarg.methods.choose import check_method, choose_method
from allel_retroarg.model.penetrance import Model
from allel_retroarg.model.study import Study
from allel_retroarg.null.condition import conditioned
from allel_retroarg.null.relabellings import Relabellings, relabellings
from allel_retroarg.readers.arrays import ArrayOptions, as_study

MOST_LABELS = 4 * 10**9  # people times permutations: the bytes that the shuffled phenotypes take


def scan(
    g: Any,
    pos: Any = None,
    y: Any = None,
    *,
    method: str = "founder",
    model: Model | None = None,
    window: int | None = None,
    at: Any = None,
    allele_frequency: Any = None,
    subsets: Any = None,
    condition: Any = None,
    permutations: int = 1000,
    refine: int = 0,
    fine_map: bool = True,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: Any = None,
    checkpoint: PathLike | None = None,
    progress: Progress | None = None,
    **arrays: Unpack[ArrayOptions],
) -> ScanResult:
    """Scan for a founder mutation: `scan(study)` with a Study from `read_study`, or `scan(g, pos, y)` with arrays.

    g                 genotypes (variants, samples, ploidy): NumPy's, scikit-allel's, Dask's or Zarr's
    pos               (variants,) 1-based bp, in order within each contig
    y                 (samples,) status as bool or 0/1, measurements or ordered categories; or a ψ matrix (samples, 3).
                      People whose trait, covariate or stratum is NaN or None are left out and counted

    method            "founder", "clod", or the published "lod" and "plod"
    model             a Model; without one, "founder" and "clod" average over plausible models
    window            the markers in the sliding window of "clod", "lod" and "plod"
    at                bp positions to score, or a dictionary of them by contig; the table has them sorted
    allele_frequency  (variants,) founder ALT frequencies for the window methods; by default they are estimated
    subsets           for "plod", the size of its subsets of people, or a collection of them
    condition         known signals to hold fixed: a marker's ID or "contig:position", `result.copies(peak)`, copies
                      (samples,) from 0 to 2, or a list of these
    permutations      the relabellings behind the p-values; 0 gives scores only
    refine            the most relabellings to spend on a peak's pointwise p-value; 0 leaves it as in the table
    fine_map          False skips the founder scan's second pass: peaks are read from the curve, without carriers
    seed              of the relabellings; by default it is chosen, and recorded in `result.settings`
    threads           by default, all the cores that the process may use
    scheduler         a Dask `Client`, or a scheduler's address, to use in place of threads
    checkpoint        a folder in which to save finished chunks, and from which to resume
    progress          called with (done, total, stage)

    With arrays only:
    cm                (variants,) cM, a GeneticMap, or a dictionary of maps by contig; by default 1 cM/Mb
    covariates        (samples,) or (samples, columns) as an array, frame or dictionary, of numbers or categories
    strata            (samples,) labels of the groups within which phenotypes are relabelled
    kinship           False for plain shuffles; a matrix (samples, samples) or its file; or genome-wide genotypes of the
                      same samples, as a path, a Cohort or an array. By default it is estimated from `g`
    kind              "binary", "ordinal", "quantitative" or "psi", if that is not to be inferred from y
    chrom             the contig's name, or (variants,) names; by default "1"
    samples, ids      the names of the people and of the variants
    alleles           each variant's alleles, REF first; by default they go by their numbers
    phased            True, False or (variants, samples); by default the genotypes' `is_phased`
    sex               (samples,) 1 or "M", 2 or "F"; by default it is told from the calls
    sex_linked        (variants,) on X or Z outside the pseudo-autosomal regions; by default told from names and calls
    min_call_rate     as in `read_study`, whose filters apply to arrays too, except for "lod" and "plod"
    """
    check_method(method, window)
    threads = check_options(permutations, refine, seed, threads)
    study = as_study(g, pos, y, arrays, every_marker=method in ("lod", "plod"))
    model, allele_frequency = study.model_for(model), study.per_marker(allele_frequency)
    if len(study.samples) * permutations > MOST_LABELS:
        raise LimitError(
            f"{permutations:,} permutations of {len(study.samples):,} people are too many: the limit of their product "
            f"is {MOST_LABELS:,}. Use fewer, and `refine` for small p-values at the peaks."
        )
    null, conditions = conditioned(relabellings(study.phenotype, permutations, seed or 0), study, condition)
    scorer = choose_method(method, study, model, window, allele_frequency, subsets)
    segments = plan_segments(study, scorer, at)

    settings = {
        "method": method,
        "window": getattr(scorer, "window", None),
        "model": None if model is None else json.loads(json.dumps(asdict(model))),
        "subsets": _describe_subsets(subsets, study),
        "permutations": null.count,
        "fingerprint": _fingerprint(study, null),
    }
    key = digest(settings, None if allele_frequency is None else np.asarray(allele_frequency, np.float64))
    if seed is None and checkpoint is not None:
        seed = saved_seed(checkpoint, key)
    null = replace(null, seed=secrets.randbits(31) if seed is None else int(seed))
    saved = None if checkpoint is None else Checkpoint(checkpoint, key, null.seed)

    job = Job(study.genotypes, scorer, null)
    with runner(job, threads, scheduler, progress) as run:
        by_segment = _scan_segments(segments, run, saved)
        scores = Scores.join(by_segment)
        fine_pass = FounderPass(study) if fine_map and scorer.fine_mapped else None
        found = find_peaks(job, segments, by_segment, run, fine_pass)
        findings = list_peaks(found, scores.maxima, [segment.markers.chrom for segment in segments])
        if refine > permutations:
            findings = replace(findings, peaks=refine_peaks(findings.peaks, segments, job, refine, run))

    settings |= {"seed": null.seed, "refine": int(refine), "fine_map": bool(fine_map), "condition": conditions}
    settings |= _counts(study) | {"markers": sum(len(segment.markers.pos) for segment in segments)}
    tables = score_table(segments, scores, scorer.moments), single_marker_table(study.markers, scores)
    return assemble(*tables, findings, scores.maxima, scores.chi2_maxima, settings, study.audit, study.contig_lengths)


def _scan_segments(segments: Sequence[ContigPlan], run: Run, saved: Checkpoint | None) -> list[Scores]:
    """Each segment's scores. Its chunks share one pair of running maxima, so that memory does not grow with them."""
    chunks = [chunk for segment in segments for chunk in segment.chunks]
    home = [k for k, segment in enumerate(segments) for _ in segment.chunks]
    done: dict[int, Scores] = {}
    running: dict[int, np.ndarray] = {}
    for index, scores in _scan_chunks(chunks, run, saved):
        highest = running.setdefault(home[index], np.full((2, len(scores.maxima)), -np.inf))
        np.maximum(highest, (scores.maxima, scores.chi2_maxima), out=highest)
        done[index] = replace(scores, maxima=highest[0], chi2_maxima=highest[1])
    in_order = map(done.pop, range(len(chunks)))
    return [Scores.join(list(islice(in_order, len(segment.chunks)))) for segment in segments]


def _scan_chunks(chunks: Sequence[Chunk], run: Run, saved: Checkpoint | None) -> Iterator[tuple[int, Scores]]:
    """Each chunk's number and scores, in any order. Those that are `saved` are loaded, and the others are saved."""
    if saved is None:
        yield from run([partial(scan_chunk, chunk) for chunk in chunks], "Scanning")
        return
    tasks = [partial(rescan_chunk, chunk, saved.digests.get(index)) for index, chunk in enumerate(chunks)]
    for index, (found, scores) in run(tasks, "Resuming" if saved.digests else "Scanning"):
        if scores is not None:
            saved.save(index, found, scores)
        yield index, scores or saved.load(index)


def _describe_subsets(subsets: Any, study: Study) -> int | str | None:
    """Their size, or the digest of a collection."""
    if subsets is None or isinstance(subsets, int | np.integer):
        return None if subsets is None else int(subsets)
    if _people_dropped(study) and "genotypes" not in study.audit:
        raise InputError("The subsets number the people, but some lack a value and are left out. Remove them first.")
    return digest([[int(person) for person in subset] for subset in subsets])


def _fingerprint(study: Study, null: Relabellings) -> str:
    """Equal for two scans just when they relabel the same people's phenotypes within the same groups."""
    return digest(__version__, study.samples, *vars(study.phenotype).values(), null.strata)


def _people_dropped(study: Study) -> int:
    return sum(map(len, study.audit.get("people", {}).get("dropped", {}).values()))


def _counts(study: Study) -> dict[str, Any]:
    phenotype, people = study.phenotype, len(study.samples)
    cases = int(phenotype.values.sum()) if phenotype.kind == "binary" else None
    return {
        "people": people,
        "cases": cases,
        "controls": None if cases is None else people - cases,
        "people_dropped": _people_dropped(study),
        "trait_kind": phenotype.kind,
        "covariates": 0 if phenotype.covariates is None else phenotype.covariates.shape[1],
        "strata": 0 if phenotype.strata is None else int(phenotype.strata.max()) + 1,
    }
