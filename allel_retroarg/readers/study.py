"""Files to one aligned, audited study, to several, or to a cohort without a trait."""

import inspect
import logging
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from allel_retroarg.errors import InputError, listing
from allel_retroarg.files import PathLike
from allel_retroarg.model.audit import Audit, CallsAudit, summarised
from allel_retroarg.model.cohort import Cohort
from allel_retroarg.model.study import Studies, Study
from allel_retroarg.qc.groups import Groups
from allel_retroarg.qc.species import identify_species
from allel_retroarg.qc.tally import tally
from allel_retroarg.readers.assemble import Assembly
from allel_retroarg.readers.genotypes.formats import genotype_paths, open_genotypes
from allel_retroarg.readers.genotypes.load import Loaded, join_files, load_files
from allel_retroarg.readers.genotypes.store import Request
from allel_retroarg.readers.kinship import Kinship
from allel_retroarg.readers.map_choice import MapChoice
from allel_retroarg.readers.options import Options, flag, is_path
from allel_retroarg.readers.panel import with_panel
from allel_retroarg.readers.paths import checksum
from allel_retroarg.readers.regions import Regions, read_intervals
from allel_retroarg.readers.sheets.people import Records, SampleFilter

logger = logging.getLogger(__name__)

Progress = Callable[[int], None] | None


def read_study(
    genotypes: Any, pheno: Any = None, *, work_dir: PathLike | None = None, progress: Progress = None, **options: Any
) -> Any:
    """Read genotypes, phenotypes and a map, join them by ID, filter them, and record all that in the `audit`.

    The result is a Study; or, for several traits, Studies. Beside paths, sheets may be Polars or pandas frames, lists
    of IDs may be lists, a map may be a GeneticMap or a dictionary of them by contig, and `kinship` may be a Cohort, a
    matrix in the genotypes' order, or False for plain shuffles. The rules start in docs/files.md.

    genotypes             a VCF, BCF, .bed, .pgen, .bgen, .ped or Zarr store; a list or pattern of these; or a callset
    work_dir              where a VCF, BCF or .ped is kept in packed form for as long as the study lives
    progress              called with the number of markers read so far
    """
    cohort, records, groups, calls = _read(genotypes, Options(pheno=pheno, **options), True, work_dir, progress)
    studies = {}
    for trait, each, entry in zip(records.traits, groups, calls, strict=True):
        own, people = cohort.take(each.people), cohort.audit["people"]
        audit: Audit = cohort.audit | records.audit(trait) | {"calls": entry}  # type: ignore[assignment]
        if absent := [name for name, has in zip(cohort.samples, each.upper | each.lower, strict=True) if not has]:
            dropped = people["dropped"] | {"trait missing": [*people["dropped"].get("trait missing", ()), *absent]}
            audit["people"] = people | {"kept": len(own.samples), "dropped": dropped}
        studies[trait.name] = Study.of(own, each.phenotype, summarised(audit))
    if len(studies) == 1:
        return next(iter(studies.values()))
    return Studies(cohort, {name: each.people for name, each in zip(studies, groups, strict=True)}, studies)


def read_cohort(
    genotypes: Any, *, work_dir: PathLike | None = None, progress: Progress = None, **options: Any
) -> Cohort:
    """Read genotypes as `read_study` does, with its filters, maps and handling of X, but with no phenotype."""
    chosen = Options(**options)
    for name in chosen.marked("trait"):
        raise InputError(f"{flag(name)} has no use without a phenotype. Leave one of the two out.")
    return _read(genotypes, chosen, False, work_dir, progress)[0]


def _document(function: Any) -> None:
    """Show the options in a function's signature and its help."""
    *own, _ = inspect.signature(function).parameters.values()
    options = [option for option in fields(Options) if option.name != "pheno"]
    more = [inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default) for each in options]
    function.__signature__ = inspect.Signature([*own, *more])
    lines = [f"{option.name:22}{option.metadata['help']}" for option in fields(Options)]
    function.__doc__ = "\n".join([inspect.getdoc(function) or "", *lines])


_document(read_study)


def _read(
    genotypes: Any, options: Options, phenotyped: bool, work_dir: PathLike | None, progress: Progress
) -> tuple[Cohort, Records, list[Groups], list[CallsAudit]]:
    """Everything that can be refused without the calls is read first."""
    warnings: list[str] = []
    files = open_genotypes(genotypes)
    lengths = {chrom: length for file in files for chrom, length in file.contig_lengths.items()}
    species = identify_species(options.species or files[0].autosomes, options.build, lengths)
    intervals = read_intervals(options.region, options.regions_file and Path(options.regions_file))
    maps = MapChoice(options.map, options.cm_per_mb, options.map_units, warnings)
    samples, columns = join_files(files, options, warnings)
    if len(samples.kept) < 2:
        raise InputError(f"{files[0].name}: holds one sample, which cannot be phased alone. Add a reference panel.")
    samples.apply_lists(options.keep, options.remove, warnings)
    kinship = Kinship(options.kinship, samples, warnings)
    records = Records(samples, files[0].table, options, warnings, phenotyped)

    count, regions = _counter(progress), Regions(intervals, species.autosomes) if intervals else None
    request = Request(options, regions, None if work_dir is None else Path(work_dir), count, warnings)
    loaded = load_files(files, [own[samples.kept] for own in columns], request, species, kinship.needs_whole_input)
    for part in loaded.parts:
        maps.offer(part.variants, part.name)
    if options.min_sample_call_rate:
        loaded = _drop_poor_samples(loaded, samples, options.min_sample_call_rate)
    names = samples.names
    groups = [Groups.of(records.people(trait), records.phenotype(trait), len(names)) for trait in records.traits]
    assembly = Assembly(names, records.sexes()[samples.kept], groups, species, maps, options, warnings)
    cohort, calls = assembly.run(loaded, None if loaded.parts[0].streamed else count)
    cohort = with_panel(kinship.attach(cohort, assembly, request), options.panel, species, request)

    inputs = [
        *((path, "genotypes") for file in files for path in file.paths),
        *((path, "map") for path in maps.paths),
        *((path, "kinship") for path in kinship.paths),
        *((path, "panel") for path in (genotype_paths(options.panel) if is_path(options.panel) else ())),
        *((Path(path), role) for role, path in options.files.items()),
    ]
    formats = listing(dict.fromkeys(file.format for file in files))
    audit = cohort.audit | {
        "genotypes": {"name": loaded.markers.source, "format": formats, "contigs": loaded.contigs},
        "inputs": [{"path": str(path.absolute()), "role": role, "checksum": checksum(path)} for path, role in inputs],
        "people": samples.audit(),
        "warnings": list(dict.fromkeys(warnings)),
    }
    for warning in audit["warnings"]:
        logger.warning("%s", warning)
    ends = {chrom: entry["marker_span"][1] for chrom, entry in audit["map"]["contigs"].items()}
    usable = {chrom: lengths[chrom] for chrom, end in ends.items() if lengths.get(chrom, 0) >= end}
    return replace(cohort, contig_lengths=usable, audit=summarised(audit)), records, groups, calls


def _counter(progress: Progress) -> Callable[[int], None]:
    """From counts of markers to their running total."""
    done = 0

    def add(count: int) -> None:
        nonlocal done
        done += count
        if progress:
            progress(done)

    return add


def _drop_poor_samples(loaded: Loaded, samples: SampleFilter, least: float) -> Loaded:
    rows = loaded.markers["row"]
    missing = tally(loaded.calls, rows, np.zeros((0, samples.kept.sum()), bool), None).missing_by_sample
    poor, dropped = 1 - missing / len(rows) < least - 1e-12, np.zeros(len(samples.kept), bool)
    dropped[samples.kept] = poor
    samples.drop(dropped, "low call rate")
    return replace(loaded, calls=replace(loaded.calls, columns=[own[~poor] for own in loaded.calls.columns]))
