"""Genotype files joined by sample ID, and their markers listed in one table."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, listing
from allel_retroarg.files import PathLike
from allel_retroarg.model.genotypes import GenotypeSource
from allel_retroarg.qc.markers import MarkerFilter, listed, runs
from allel_retroarg.qc.species import Species, contig_roles
from allel_retroarg.qc.tally import tally
from allel_retroarg.readers.genotypes.formats import open_genotypes
from allel_retroarg.readers.genotypes.source import Stores, StudySource
from allel_retroarg.readers.genotypes.store import GenotypeFile, Part, Request
from allel_retroarg.readers.options import Options, is_path
from allel_retroarg.readers.regions import Regions, read_intervals
from allel_retroarg.readers.sheets.people import SampleFilter
from allel_retroarg.readers.sheets.sheet import People, join_sheet
from allel_retroarg.readers.sheets.table import Table
from allel_retroarg.readers.text import read_text

logger = logging.getLogger(__name__)

_UNSCANNED = {"y": "on Y", "w": "on W", "mt": "mitochondrial"}


@dataclass(frozen=True)
class Loaded:
    """Files made ready. `roles` are what the contigs' names say, and `contigs` are all that could be scanned."""

    parts: list[Part]
    markers: MarkerFilter
    calls: Stores
    roles: dict[str, str]
    contigs: list[str]


def match_samples(people: People, other: People) -> np.ndarray:
    """Each sample's place among the `other`, or -1."""
    if other.names == people.names:
        return np.arange(len(people.names))
    rows = [list(pair) for pair in zip(other.families, other.ids, strict=True)]
    table = Table(other.source, rows, list(range(len(rows))), header=["FID", "IID"])
    return join_sheet(table, people, ids_only=True).row_of


def join_files(
    files: list[GenotypeFile], options: Options, warnings: list[str]
) -> tuple[SampleFilter, list[np.ndarray]]:
    """The samples of the first file, and their columns in every file."""
    people = files[0].people
    samples = SampleFilter(people, np.ones(len(people.names), bool))
    columns = [match_samples(people, file.people) for file in files]
    for file, own in zip(files, columns, strict=True):
        file.check(options)
        samples.drop(own < 0, "not in every genotype file")
        if len(own) != len(file.people.ids) or (own < 0).any():
            warnings.append(f"{file.name} and {people.source} hold different samples; only those in both are kept.")
    return samples, columns


def load_files(
    files: list[GenotypeFile], columns: list[np.ndarray], request: Request, species: Species, whole: bool = False
) -> Loaded:
    """Make each file ready for its own `columns`, and apply the filters that need no genotypes.

    If `whole`, the markers outside the request's regions are kept too, as far as they can be read.
    """
    regions, options = request.regions, request.options
    parts = [_load(file, replace(request, people=own), whole) for file, own in zip(files, columns, strict=True)]
    _refuse_overlaps(parts)
    starts = np.cumsum([0] + [part.variants.height for part in parts[:-1]])
    frame = pl.concat(
        part.variants.select(
            "chrom",
            "pos",
            "id",
            "alleles",
            "reason",
            *["sex_linked"] * ("sex_linked" in part.variants),
            quality=pl.col("quality").cast(pl.Float32) if "quality" in part.variants else pl.lit(None, pl.Float32),
            row=pl.col("row") + start,
            inside=True,
        )
        for part, start in zip(parts, starts.tolist(), strict=True)
    )
    source = listing((part.name for part in parts), 2)
    ends = dict.fromkeys((chrom for part in parts for chrom in part.contigs), 1)
    ends |= dict(frame.group_by("chrom", maintain_order=True).agg(pl.col("pos").max()).rows())
    if regions and ends:
        regions.check(list(ends), source, options.regions_file is not None, request.warnings)
        pos, inside = frame["pos"].to_numpy(), np.zeros(frame.height, bool)
        for chrom, rows in runs(frame["chrom"]):
            inside[rows] = regions.contains(chrom, pos[rows])
        frame = frame.with_columns(inside=inside)
    markers = MarkerFilter(frame, source, sum(part.skipped for part in parts))
    if not whole:
        markers.frame = markers.frame.filter("inside")
    roles = contig_roles(ends, species)
    markers.drop(pl.col("pos") <= 0, "unplaced")
    for role, reason in _UNSCANNED.items():
        markers.drop_contigs((chrom for chrom in roles if roles[chrom] == role), reason)
    markers.drop_unusable()
    if options.extract is not None:
        markers.drop(~listed(_words(options.extract)), "left out by --extract")
    if options.exclude is not None:
        markers.drop(listed(_words(options.exclude)), "left out by --exclude")
    stores = Stores([part.store for part in parts], [part.columns for part in parts], starts)
    return Loaded(parts, markers, stores, roles, [c for c in ends if ends[c] > 0 and roles.get(c) not in _UNSCANNED])


def _load(file: GenotypeFile, request: Request, whole: bool) -> Part:
    if not (whole and request.regions):
        return file.load(request)
    try:
        return file.load(replace(request, regions=None))
    except InputError as error:
        part = file.load(request)
        request.warnings.append(f"Only the regions of {file.name} are used to judge relatedness. {error}")
        return part


def _refuse_overlaps(parts: list[Part]) -> None:
    """A pattern easily catches two versions of one file, which must not be mixed."""
    spans = [
        (chrom, first, last, part.name)
        for part in (parts if len(parts) > 1 else ())
        for chrom, first, last in part.variants.filter(pl.col("pos") > 0)
        .group_by("chrom")
        .agg(first=pl.col("pos").min(), last=pl.col("pos").max())
        .rows()
    ]
    for (chrom, _, last, name), (other, first, _, next_name) in pairwise(sorted(spans)):
        if chrom == other and first < last:
            raise InputError(
                f"{name} and {next_name}: overlap from {chrom}:{first}, so their markers are not sorted. "
                "Give each stretch in one file only."
            )


def _words(source: Any) -> Iterable[str]:
    return read_text(source).replace(",", " ").replace('"', " ").split() if is_path(source) else map(str, source)


class Genotypes(NamedTuple):
    """`markers` has the columns chrom, pos, id and alleles; `dropped` counts the other records by reason."""

    markers: pl.DataFrame
    source: GenotypeSource
    samples: tuple[str, ...]
    dropped: dict[str, int]


def read_genotypes(genotypes: Any, region: str | None = None, *, work_dir: PathLike | None = None) -> Genotypes:
    """Everyone's calls as the files have them, at each placed marker that passes FILTER and is not on Y or MT."""
    files, regions = open_genotypes(genotypes), Regions(read_intervals(region, None)) if region else None
    request = Request(regions=regions, work_dir=Path(work_dir) if work_dir else None)
    samples, columns = join_files(files, request.options, request.warnings)
    loaded = load_files(files, [own[samples.kept] for own in columns], request, Species())
    markers = loaded.markers
    markers.add(**tally(loaded.calls, markers["row"], np.zeros((0, samples.kept.sum()), bool), None).markers)
    markers.refuse_unlisted_alleles()
    for warning in request.warnings:
        logger.warning("%s", warning)
    source = StudySource(loaded.calls, markers["row"], phased=bool(markers["phased"].any()))
    table = markers.frame.select("chrom", "pos", "id", pl.col("alleles").str.split("\t"))
    return Genotypes(table, source, tuple(samples.names), markers.dropped)
