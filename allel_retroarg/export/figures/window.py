"""Which stretch of a contig a figure shows."""

from typing import Any, NamedTuple

import polars as pl

from allel_retroarg.engine.result import ScanResult
from allel_retroarg.errors import InputError
from allel_retroarg.export.summary import called_carriers
from allel_retroarg.model.contigs import LAST_POSITION, match_contig, parse_region
from allel_retroarg.readers.genes import genes_within

RegionLike = str | tuple[str, int, int] | None


class Window(NamedTuple):
    """1-based and closed, in the result's contig names."""

    chrom: str
    start: int
    end: int

    def rows(self, frame: pl.DataFrame, beyond: int = 0) -> pl.DataFrame:
        """The rows whose `pos` is inside, and `beyond` more on each side, in order."""
        if frame.is_empty():
            return frame
        frame = frame.filter(pl.col("chrom") == self.chrom).sort("pos", maintain_order=True)
        first = max(frame["pos"].search_sorted(self.start, "left") - beyond, 0)
        return frame[first : frame["pos"].search_sorted(self.end, "right") + beyond]

    def genes(self, genes: pl.DataFrame) -> pl.DataFrame | None:
        """The genes that reach inside; None if `genes` lacks the contig."""
        return genes_within(genes, *self)


def find_peak(result: ScanResult, peak: int) -> dict[str, Any]:
    """The row of `peaks` with this number."""
    rows = result.peaks.filter(peak=peak)
    if rows.is_empty():
        choice = f"Choose from 1 to {result.peaks.height}." if result.peaks.height else "Give a region instead."
        raise InputError(f"peak {peak}: the scan has no such peak. {choice}")
    return rows.row(0, named=True)


def _scanned(result: ScanResult, chrom: str) -> tuple[int, int]:
    """The ends of the positions and markers on a contig, set apart if they are one."""
    frames = (frame for frame in (result.table, result.single_marker) if frame.height)
    pos = pl.concat(frame.filter(pl.col("chrom") == chrom).select(pl.col("pos").cast(pl.Int64)) for frame in frames)
    first, last = pos.select(pl.min("pos"), last=pl.max("pos")).row(0)
    return (first, last) if first < last else (max(first - 50_000, 1), last + 50_000)


def around_peak(result: ScanResult, peak: int) -> Window:
    """Wide enough for the interval with its flanks and for most of the carriers' segments, within what was scanned."""
    row = find_peak(result, peak)
    start, end = row["ci_start"] or row["pos"], row["ci_end"] or row["pos"]
    flank = max(end - start, 150_000)
    left, right = start - flank, end + flank
    if (carriers := called_carriers(result, peak)).height:
        left = min(left, carriers["segment_start"].quantile(0.2) or left)
        right = max(right, carriers["segment_end"].quantile(0.8) or right)
    first, last = _scanned(result, row["chrom"])
    return Window(row["chrom"], int(max(left, min(first, start))), int(min(right, max(last, end))))


def choose_window(result: ScanResult, region: RegionLike, peak: int | None) -> Window:
    """The region if there is one, else the surroundings of the peak, by default the highest."""
    if region is None:
        return around_peak(result, 1 if peak is None else peak)
    present = result.table["chrom"].unique(maintain_order=True).to_list()
    if isinstance(region, str):
        name, start, end = (region, 1, LAST_POSITION) if region in present else parse_region(region)
    else:
        name, start, end = str(region[0]), int(region[1]), int(region[2])
    chrom = match_contig(name, present, "The scan")
    first, last = _scanned(result, chrom)
    if end == LAST_POSITION:
        start, end = max(start, first), last
    if start >= end or end < first or start > last:
        raise InputError(
            f"region {region}: is empty or outside the scan. Give a start below the end, within {first:,}-{last:,}."
        )
    return Window(chrom, start, end)
