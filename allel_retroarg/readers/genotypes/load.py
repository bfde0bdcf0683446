"""Genotype files read without a phenotype."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from allel_retroarg.files import PathLike
from allel_retroarg.model.genotypes import GenotypeSource
from allel_retroarg.readers.genotypes.formats import open_genotypes
from allel_retroarg.readers.genotypes.source import Shelves, StudySource
from allel_retroarg.readers.genotypes.store import GenotypeFile, Part, Request
from allel_retroarg.readers.markers import Sieve, survey
from allel_retroarg.readers.options import Options
from allel_retroarg.readers.regions import Regions, read_intervals
from allel_retroarg.readers.sheets.people import Roster
from allel_retroarg.readers.sheets.sheet import join_sheet
from allel_retroarg.readers.sheets.table import Table

logger = logging.getLogger(__name__)


class Genotypes(NamedTuple):
    """`markers` has the columns chrom, pos, id and alleles; `dropped` counts the other records by reason."""

    markers: pl.DataFrame
    source: GenotypeSource
    samples: tuple[str, ...]
    dropped: dict[str, int]


def read_genotypes(genotypes: Any, region: str | None = None, *, work_dir: PathLike | None = None) -> Genotypes:
    """Everyone's calls as the files have them, at each placed marker that passes FILTER and is not on Y or MT."""
    warnings: list[str] = []
    files = open_genotypes(genotypes)
    roster, columns = gather_people(files, Options(), warnings)
    regions = Regions(read_intervals(region, None)) if region else None
    request = Request(columns[0], regions=regions, work_dir=Path(work_dir) if work_dir else None, warnings=warnings)
    _, sieve, shelves = load_files(files, [own[roster.kept] for own in columns], request)
    sieve.select(regions, None, None, None)
    rows = sieve.frame["row"].to_numpy()
    sieve.add_survey(survey(shelves, rows, np.zeros(roster.kept.sum(), bool)))
    for warning in warnings:
        logger.warning("%s", warning)
    source = StudySource(shelves, rows, bool(sieve.frame["phased"].any()), np.zeros(len(rows), bool), None)
    markers = sieve.frame.select("chrom", "pos", "id", pl.col("alleles").str.split("\t"))
    return Genotypes(markers, source, tuple(roster.names), sieve.dropped)


def gather_people(files: list[GenotypeFile], options: Options, warnings: list[str]) -> tuple[Roster, list[np.ndarray]]:
    """The people of the first file, and their columns in every file."""
    people = files[0].people
    roster, columns = Roster(people, np.ones(len(people.names), bool)), []
    for file in files:
        file.check(options)
        if file.people.names == people.names:
            columns.append(np.arange(len(people.names)))
            continue
        rows = [list(pair) for pair in zip(file.people.families, file.people.ids, strict=True)]
        other = join_sheet(Table(file.name, rows, list(range(len(rows))), header=["FID", "IID"]), people, ids_only=True)
        columns.append(other.row_of)
        roster.drop(other.row_of < 0, "not in every genotype file")
        if other.strangers or (other.row_of < 0).any():
            warnings.append(f"{file.name} and {people.source} hold different people; only those in both are kept.")
    return roster, columns


def load_files(
    files: list[GenotypeFile], columns: list[np.ndarray], request: Request, *, many_regions: bool = False
) -> tuple[list[Part], Sieve, Shelves]:
    """Make each file ready, for its own `columns`. With `many_regions`, some may be on contigs that the files lack."""
    parts = [file.load(replace(request, people=own)) for file, own in zip(files, columns, strict=True)]
    sieve = Sieve(parts)
    if request.regions:
        request.regions.check(sieve.contigs, sieve.source, many_regions, request.warnings)
    return parts, sieve, Shelves([part.store for part in parts], [part.columns for part in parts], sieve.starts)
