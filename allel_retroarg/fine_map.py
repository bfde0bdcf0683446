"""`fine_map`: the second pass alone, in one region."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from allel_retroarg.engine.result import ScanResult
from allel_retroarg.errors import InputError, listing
from allel_retroarg.methods.founder.method import FounderScan
from allel_retroarg.model.contigs import LAST_POSITION, Interval, between, match_contig, parse_region
from allel_retroarg.model.genotypes import Calls, GenotypeSource
from allel_retroarg.model.penetrance import Model
from allel_retroarg.model.study import Study
from allel_retroarg.scan import scan

FLANK_BP = 2_000_000  # read on each side of a region, since the carriers' haplotypes run on past it


@dataclass(frozen=True)
class _Rows:
    """A GenotypeSource for `count` markers of another, from its row `first`."""

    source: GenotypeSource
    first: int
    count: int

    def read(self, start: int, stop: int) -> Calls:
        return self.source.read(self.first + start, self.first + min(stop, self.count))


def with_flanks(region: Interval) -> Interval:
    """What `fine_map` reads of a study."""
    return Interval(region.chrom, max(region.start - FLANK_BP, 1), min(region.end + FLANK_BP, LAST_POSITION))


def fine_map(
    study: Study,
    region: str | tuple[str, int, int] | None = None,
    *,
    model: Model | None = None,
    condition: Any = None,
    permutations: int = 0,
    seed: int | None = None,
    threads: int | None = None,
) -> ScanResult:
    """The signals of a region, with their intervals, carriers and founders, as `scan` gives them.

    region        "CHR:A-B", "CHR" or (chrom, start, end), in which the signals' tops are sought. It may be left out if
                  the study has one contig. Kinship comes from all of the study
    permutations  by default none, and the p-values are null: those of a region that was chosen for its peak would
                  overstate it. A further signal then needs a LOD of about 3

    The other arguments are those of `scan`.
    """
    if not isinstance(study, Study):
        raise InputError("fine_map takes a Study of one trait, from read_study. For arrays, use scan(g, pos, y).")
    wanted = _interval(region, study.markers["chrom"].unique(maintain_order=True).to_list())
    read = with_flanks(wanted)
    inside = study.markers.select((pl.col("chrom") == read.chrom) & pl.col("pos").is_between(read.start, read.end))
    rows = inside.to_series().arg_true()
    markers = study.markers[rows]
    pos, cm = markers["pos"].to_numpy(writable=True), markers["cm"].to_numpy(writable=True)
    if not len(pos) or pos[0] > wanted.end or pos[-1] < wanted.start:
        raise InputError(f"The study has no marker in {wanted.chrom}:{wanted.start}-{wanted.end}. Check the region.")
    grid = FounderScan().grid(pos, cm)
    at = [max(wanted.start, pos[0]), *grid[between(grid, wanted.start, wanted.end)], min(wanted.end, pos[-1])]
    if len(rows) < len(study.markers):
        genotypes = _Rows(study.genotypes, rows[0], len(rows))
        study = replace(study, markers=markers, genotypes=genotypes, genome=study.genome or study, given=None)
    options: dict[str, Any] = {"model": model, "condition": condition, "seed": seed, "threads": threads}
    return scan(study, at=at, permutations=permutations, **options)


def _interval(region: Any, contigs: list[str]) -> Interval:
    if region is None and len(contigs) > 1:
        raise InputError(f"Give a region, as CHR:A-B. The study's contigs are {listing(contigs)}.")
    if region is None or region in contigs:
        return Interval(region or contigs[0])
    if isinstance(region, tuple | list) and len(region) == len(Interval._fields):
        region = "{}:{}-{}".format(*region)
    chrom, start, end = parse_region(str(region))
    return Interval(match_contig(chrom, contigs, "The study"), start, end)
