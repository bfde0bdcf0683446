"""Files to one aligned, audited study."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import listing
from allel_retroarg.files import PathLike
from allel_retroarg.model.audit import audit_rows
from allel_retroarg.model.contigs import contig_key
from allel_retroarg.model.phenotype import TraitKind
from allel_retroarg.model.study import Study
from allel_retroarg.readers.cost import estimate_cost
from allel_retroarg.readers.genotypes.formats import open_genotypes
from allel_retroarg.readers.genotypes.load import gather_people, load_files
from allel_retroarg.readers.genotypes.source import Shelves, StudySource
from allel_retroarg.readers.genotypes.store import Request
from allel_retroarg.readers.map_choice import MapChoice
from allel_retroarg.readers.markers import Sieve, Survey, survey
from allel_retroarg.readers.missingness import describe_missingness
from allel_retroarg.readers.options import Names, Options, is_path, names
from allel_retroarg.readers.paths import checksum
from allel_retroarg.readers.regions import Regions, read_intervals
from allel_retroarg.readers.relatives import find_relatives
from allel_retroarg.readers.sex import Genome, identify_genome, resolve_x
from allel_retroarg.readers.sheets.people import Records, Roster

logger = logging.getLogger(__name__)

IdList = PathLike | Iterable[str] | None


def read_study(
    genotypes: Any,
    pheno: Any = None,
    *,
    trait: Names = None,
    case: Names = None,
    control: Names = None,
    levels: Names = None,
    trait_type: TraitKind | None = None,
    missing: Names = None,
    id_column: str | None = None,
    covariates: Names = None,
    covariate_file: Any = None,
    categorical: Names = None,
    strata: Names = None,
    map: Any = None,
    cm_per_mb: float | None = None,
    map_units: str | None = None,
    region: str | Iterable[str] | None = None,
    regions_file: PathLike | None = None,
    keep: IdList = None,
    remove: IdList = None,
    extract: IdList = None,
    exclude: IdList = None,
    min_call_rate: float | None = None,
    min_sample_call_rate: float = 0.0,
    min_maf: float = 0.0,
    min_gq: float = 0.0,
    min_dp: float = 0.0,
    keep_filtered: bool = False,
    phased: bool | None = None,
    sex: str | None = None,
    species: str | int | None = None,
    build: str | None = None,
    work_dir: PathLike | None = None,
    progress: Callable[[int], None] | None = None,
) -> Study:
    """Read genotypes, phenotypes and a map, join them by ID, filter them, and record all that in `Study.audit`.

    Lists of columns or labels are lists, or text with commas. docs/files.md gives every rule.

    genotypes       a VCF, BCF, .bed, .pgen, .ped or VCF Zarr store; a list or pattern of these; or a callset
    pheno           a sheet's path, or a Polars or pandas frame; by default the .fam, .psam or .ped itself
    trait           its column, if the sheet has several; three columns with trait_type="psi"
    case, control   the labels of each, if they are not the usual ones
    levels          the categories of an ordinal trait, lowest first
    missing         codes for a missing value, in place of -9
    covariates      columns of the sheet or of `covariate_file`, all of whose columns are the default
    categorical     covariates whose numbers stand for categories
    strata          columns whose combinations are the strata
    map             a path, a list or pattern of paths, a GeneticMap, or a dictionary of them by contig
    region          "CHR" or "CHR:A-B", or a list; `regions_file` is a BED
    keep, remove    people, and `extract`, `exclude` markers: a file of IDs, or a list
    min_call_rate   of a marker; by default fitted to each contig
    min_gq, min_dp  calls below these become missing
    phased          overrides what the file says
    sex             the column of sex, if it is not named so
    species, build  tell which numbered contig is X, and where its pseudo-autosomal regions are
    work_dir        where a VCF, BCF or .ped is kept in packed form for as long as the study lives
    progress        called with the number of markers read so far
    """
    options = Options(
        trait=names(trait),
        case=names(case),
        control=names(control),
        levels=names(levels),
        trait_type=trait_type,
        missing=None if missing is None else names(missing),
        id_column=id_column,
        covariates=names(covariates),
        categorical=names(categorical),
        strata=names(strata),
        sex=sex,
        min_call_rate=min_call_rate,
        min_sample_call_rate=min_sample_call_rate,
        min_maf=min_maf,
        min_gq=min_gq,
        min_dp=min_dp,
        keep_filtered=keep_filtered,
        phased=phased,
    )
    warnings: list[str] = []
    files = open_genotypes(genotypes)
    lengths = {chrom: length for file in files for chrom, length in file.contig_lengths.items()}
    genome = identify_genome(species, build, lengths)
    intervals = read_intervals(region, None if regions_file is None else Path(regions_file))
    regions = Regions(intervals, genome.autosomes) if intervals else None
    maps = MapChoice(map, cm_per_mb, map_units, warnings)

    roster, columns = gather_people(files, options, warnings)
    roster.apply_lists(keep, remove, warnings)
    records = Records(roster, pheno, covariate_file, files[0].table, options, warnings)

    counter = _Counter(progress)
    request = Request(columns[0], options, regions, None if work_dir is None else Path(work_dir), counter, warnings)
    columns = [own[roster.kept] for own in columns]
    parts, sieve, shelves = load_files(files, columns, request, many_regions=regions_file is not None)
    for part in parts:
        maps.offer(part.variants, part.name)
    sieve.select(regions, extract, exclude, genome.autosomes)
    shelves, found = _survey(shelves, sieve, roster, records, options, None if parts[0].streamed else counter)
    study = _finish(shelves, found, sieve, roster, records, maps, genome, options, warnings)

    lists = {"regions": regions_file, "keep": keep, "remove": remove, "extract": extract, "exclude": exclude}
    given = {"pheno": pheno, "covariates": covariate_file, **lists}
    inputs = [
        *((path, "genotypes") for file in files for path in file.paths),
        *((path, "map") for path in maps.paths),
        *((Path(path), role) for role, path in given.items() if is_path(path)),
    ]
    audit = dict(study.audit)
    audit["calls"] |= {
        "half_calls": found.half_calls + sum(part.half_calls for part in parts),
        "masked": found.masked_calls + sum(part.masked_calls for part in parts),
    }
    audit |= {
        "genotypes": {"name": sieve.source, "format": listing(dict.fromkeys(file.format for file in files))},
        "inputs": [{"path": str(path.absolute()), "role": role, "checksum": checksum(path)} for path, role in inputs],
        "warnings": warnings,
    }
    audit["summary"] = [list(row) for row in audit_rows(audit)]
    for warning in warnings:
        logger.warning("%s", warning)
    ends = {chrom: entry["marker_span"][1] for chrom, entry in audit["map"]["contigs"].items()}
    usable = {chrom: lengths[chrom] for chrom, end in ends.items() if lengths.get(chrom, 0) >= end}
    return replace(study, contig_lengths=usable, audit=audit)


class _Counter:
    def __init__(self, report: Callable[[int], None] | None) -> None:
        self._report, self._done = report, 0

    def __call__(self, count: int) -> None:
        self._done += count
        if self._report:
            self._report(self._done)


def _survey(
    shelves: Shelves, sieve: Sieve, roster: Roster, records: Records, options: Options, counter: _Counter | None
) -> tuple[Shelves, Survey]:
    """Tally the calls; and again if people are dropped for their call rate, which changes the markers' figures."""
    rows, cases = sieve.frame["row"].to_numpy(), records.cases()
    found = survey(shelves, rows, cases, counter)
    poor = 1 - found.missing_by_person / len(rows) < options.min_sample_call_rate - 1e-12
    if poor.any():
        dropped = np.zeros(len(roster.kept), bool)
        dropped[roster.kept] = poor
        roster.drop(dropped, "low call rate")
        shelves = replace(shelves, columns=[columns[~poor] for columns in shelves.columns])
        found = survey(shelves, rows, cases[~poor])
    return shelves, found


def _finish(
    shelves: Shelves,
    found: Survey,
    sieve: Sieve,
    roster: Roster,
    records: Records,
    choice: MapChoice,
    genome: Genome,
    options: Options,
    warnings: list[str],
) -> Study:
    """Apply the filters that need the calls, and describe what is left."""
    samples = roster.names
    phenotype, missing_rates = records.phenotype(), found.missing_by_person / sieve.frame.height
    sieve.add_survey(found)
    sieve.drop(pl.col("highest") < 0, "no calls")
    sieve.drop(~pl.col("varies"), "monomorphic")
    on_x = sieve.frame.select(sieve.on(("x",), genome.autosomes)).to_series().to_numpy()
    linked, lost, x = np.zeros(len(on_x), bool), np.zeros(len(on_x), np.uint32), None
    if on_x.any():
        rows, pos = (sieve.frame[name].to_numpy()[on_x] for name in ("row", "pos"))
        x = resolve_x(shelves, rows, pos, records.sexes()[roster.kept], samples, genome.build, warnings)
        linked[on_x], lost[on_x] = x.sex_linked, x.lost
    keys = {contig_key(chrom) for chrom in sieve.contigs}
    if genome.autosomes is None and "23" in keys and not keys & {"x", "27"}:
        warnings.append("Contig 23 is scanned as an autosome. If it is PLINK's code for X, give --species human.")
    sieve.frame = sieve.frame.with_columns(
        sex_linked=linked, missing_as_filed="missing", missing=pl.col("missing") + pl.Series(lost)
    )
    call_rates = sieve.drop_by_call_rate(options.min_call_rate, len(samples))
    if options.min_maf:
        sieve.drop_rare(shelves, options.min_maf)
    sieve.drop_repeats()

    frame = sieve.frame
    maps, map_audit = choice.assign(frame.select("chrom", "pos"), genome.autosomes)
    pos, linked = frame["pos"].to_numpy(), frame["sex_linked"].to_numpy()
    cm = np.concatenate([maps[chrom].to_cm(pos[rows]) for chrom, rows in sieve.runs()])
    markers = frame.select("chrom", "pos", pl.Series("cm", cm), "id", pl.col("alleles").str.split("\t"), "sex_linked")
    phased = bool(frame["phased"].any()) if options.phased is None else options.phased and "all"
    male = x.male if x and linked.any() else None
    length_cm = sum(entry["cm"] for entry in map_audit["contigs"].values())
    cases = records.cases() if phenotype.kind == "binary" else None
    audit = {
        "people": {"genotyped": len(roster.kept), "kept": len(samples), "dropped": roster.dropped},
        **records.audit(),
        "markers": {
            "read": sieve.total,
            "kept": frame.height,
            "dropped": sieve.dropped,
            "examples": sieve.examples,
            "multiallelic": int((frame["highest"] > 1).sum()),
            "min_call_rate": call_rates,
        },
        "calls": {"phased": bool(phased), **describe_missingness(missing_rates, frame, cases, samples, warnings)},
        "x": x and x.audit,
        "map": map_audit,
        "relatives": find_relatives(shelves, frame, length_cm, samples, warnings),
        "estimate": estimate_cost(frame.height, len(samples)),
    }
    source = StudySource(shelves, frame["row"].to_numpy(), phased, linked, male)
    return Study(markers, source, tuple(samples), phenotype, maps, audit=audit)
