"""`scan`, the whole story: choose the null, scan the chunks, find the peaks, fine-map them, and make the result."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from allel_retroarg.engine.assemble import assemble, score_table, single_marker_table
from allel_retroarg.engine.checkpoint import Checkpoint, saved_seed
from allel_retroarg.engine.chunks import Job, Pass, Scores
from allel_retroarg.engine.genome import Scanned, scan_genome, yardstick_chunks
from allel_retroarg.engine.options import ScanOptions, check_options
from allel_retroarg.engine.peaks import find_peaks, list_peaks
from allel_retroarg.engine.plan import ContigPlan, plan_segments
from allel_retroarg.engine.refine import refine_peaks
from allel_retroarg.engine.result import ScanResult
from allel_retroarg.engine.robustness import discount_shadows, stress_peaks
from allel_retroarg.engine.run import SERIAL_BLAS, Progress, Run, Task, runner
from allel_retroarg.engine.settings import checkpoint_key, settings_of
from allel_retroarg.files import PathLike
from allel_retroarg.finemap.stage import FounderPass
from allel_retroarg.methods.choose import PUBLISHED, check_method, choose_method
from allel_retroarg.model.penetrance import Model
from allel_retroarg.model.study import Studies, Study
from allel_retroarg.null.fit import Null, fit_null, relatedness_of
from allel_retroarg.readers.arrays import ArrayOptions, as_study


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
) -> Any:
    """Scan for a founder mutation: `scan(study)` with a Study from `read_study`, or `scan(g, pos, y)` with arrays.

    It returns a ScanResult, or for a study of several traits a dictionary of them by name, from one pass.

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
    panel             phased reference genotypes that lend their phase: a path, or an array of the same variants
    missing           codes for a missing value in y, covariates and strata, in place of -9; [] for none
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
    several = isinstance(g, Studies)
    studies = [
        as_study(one, pos, y, arrays, every_marker=method in PUBLISHED) for one in (g.values() if several else [g])
    ]
    cohort, people = (g.cohort, list(g.people.values())) if several else (studies[0], [None])
    options = ScanOptions(
        method,
        studies[0].model_for(model),
        window,
        cohort.per_marker(allele_frequency),
        subsets,
        permutations,
        refine,
        fine_map,
    )
    options.check_size(len(cohort.samples))
    methods = [choose_method(method, s, options.model, window, options.allele_frequency, subsets) for s in studies]
    plans = plan_segments(cohort, methods[0], at)

    with SERIAL_BLAS:
        relatedness = relatedness_of(cohort)
        people = [None if rows is None or len(rows) == len(cohort.samples) else rows for rows in people]
        theirs = [relatedness.among(rows) if relatedness and rows is not None else relatedness for rows in people]
        nulls = [fit_null(study, permutations, 0, condition, own) for study, own in zip(studies, theirs, strict=True)]
    settings = [settings_of(*each, options) for each in zip(studies, methods, nulls, strict=True)]
    saved = None
    if checkpoint is not None:
        key = checkpoint_key(settings, options, relatedness)
        seed = saved_seed(checkpoint, key) if seed is None else seed
    seed = secrets.randbits(31) if seed is None else int(seed)
    if checkpoint is not None:
        saved = Checkpoint(checkpoint, key, seed)

    genome, yardstick = cohort.genome or cohort, []
    # Values given for each marker of a region say nothing of the markers elsewhere.
    if permutations and nulls[0].allowance is not None and (genome is cohort or not options.by_marker):
        yardstick = yardstick_chunks(plans if genome is cohort and at is None else plan_segments(genome, methods[0]))
    jobs = [
        Job(study.genotypes, scorer, replace(null.relabellings, seed=seed), null.unadjusted, bool(yardstick))
        for study, scorer, null in zip(studies, methods, nulls, strict=True)
    ]
    with runner(Pass(cohort.genotypes, genome.genotypes, jobs, people), threads, scheduler, progress) as run:
        scanned = scan_genome(plans, yardstick, jobs, [null.allowance for null in nulls], run, saved)
        results = [
            _result(*each, plans, options, partial(_for_trait, run, k))
            for k, each in enumerate(zip(studies, nulls, jobs, scanned, settings, strict=True))
        ]
    return dict(zip(g, results, strict=True)) if several else results[0]


def _result(
    study: Study,
    null: Null,
    job: Job,
    scanned: Scanned,
    settings: dict[str, Any],
    plans: Sequence[ContigPlan],
    options: ScanOptions,
    run: Run,
) -> ScanResult:
    """From one trait's scores to its peaks and tables."""
    scores, samples = Scores.join(scanned.by_plan), null.samples(study.samples)
    fine_pass = (
        FounderPass(study, getattr(options.model, "mode", None))
        if options.fine_map and job.method.fine_mapped
        else None
    )
    found = find_peaks(job, plans, scanned.by_plan, run, fine_pass)
    if null.relatedness and null.relatedness.related:
        found = discount_shadows(found, plans, job, run)
    findings = list_peaks(found, scores.maxima, [plan.markers.chrom for plan in plans])
    peaks = stress_peaks(findings, plans, scores, samples, job, run, options.fine_map)
    if options.refine > options.permutations:
        peaks = refine_peaks(peaks, plans, job, options.refine, scanned.factor, run)

    settings = settings | {
        "seed": job.null.seed,
        "markers": sum(len(plan.markers.pos) for plan in plans),
        "null": null.account | {"blocks": scanned.blocks, "factor": round(scanned.factor, 3)},
        "failed_assays": [list(row) for row in study.markers[scores.failed, ["chrom", "pos", "id"]].rows()],
    }
    tables = (
        score_table(plans, scores, job.method.moments),
        single_marker_table(study.markers, scores, scanned.chi2_factor),
    )
    maxima = scores.maxima, scores.chi2_maxima
    return assemble(
        *tables, replace(findings, peaks=peaks), samples, *maxima, settings, study.audit, study.contig_lengths
    )


def _for_trait(run: Run, number: int, tasks: Sequence[Task], stage: str) -> Iterator[tuple[int, Any]]:
    """Run tasks that take one trait's job."""
    return run([partial(_on_job, task, number) for task in tasks], stage)


def _on_job(task: Task, number: int, work: Pass) -> Any:
    return task(work.jobs[number])
