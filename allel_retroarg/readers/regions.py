"""The stretches of the genome that a study is limited to."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, listing
from allel_retroarg.model.contigs import Interval, contig_key, match_contig, parse_region
from allel_retroarg.readers.text import numbers, read_text, require_width, split_blanks


def read_intervals(region: str | Iterable[str] | None, bed: Path | None) -> list[Interval]:
    """The regions given as text and those of a BED file, together."""
    intervals = [parse_region(str(text)) for text in ([region] if isinstance(region, str | int) else region or ())]
    if bed is None:
        return intervals
    frame = split_blanks(read_text(bed), 3).filter(~pl.col("0").str.contains("^(#|track$|browser$)"))
    if frame.height and (frame["1"][0] or "").lower() in ("start", "chromstart", "begin"):
        frame = frame[1:]
    require_width(frame, 3, bed, "contig, start and end")
    start, end = (numbers(frame, k, bed, what, whole=True) for k, what in (("1", "start"), ("2", "end")))
    if (wrong := frame.filter((start < 0) | (end < start))).height:
        raise InputError(
            f"{bed}, line {wrong['line'][0]}: the interval ends before it starts. BED counts from 0 and leaves out "
            "its end, so position 100 alone is 99 100."
        )
    point = (start == end).cast(pl.Int64)  # as in bedtools, it touches the base on either side
    return intervals + [Interval(*row) for row in zip(frame["0"], start + 1 - point, end + point, strict=True)]


class Regions:
    """Intervals by contig, under any spelling of its name."""

    def __init__(self, intervals: list[Interval], autosomes: int | None = None) -> None:
        self._autosomes = autosomes
        self._names = list(dict.fromkeys(interval.chrom for interval in intervals))
        grouped = defaultdict(list)
        for chrom, start, end in intervals:
            grouped[contig_key(chrom, autosomes)].append((start, end))
        self._bounds = {}
        for key, spans in grouped.items():
            starts, ends = np.array(sorted(spans)).T
            self._bounds[key] = (starts, np.maximum.accumulate(ends))

    def span(self, chrom: str) -> tuple[int, int] | None:
        """The first and last position wanted on a contig."""
        bounds = self._bounds.get(contig_key(chrom, self._autosomes))
        return None if bounds is None else (int(bounds[0][0]), int(bounds[1][-1]))

    def contains(self, chrom: str, pos: np.ndarray) -> np.ndarray:
        bounds = self._bounds.get(contig_key(chrom, self._autosomes))
        if bounds is None:
            return np.zeros(len(pos), bool)
        before = np.searchsorted(bounds[0], pos, side="right") - 1
        return (before >= 0) & (pos <= bounds[1][before])

    def unknown(self, present: list[str]) -> list[str]:
        """The regions' contigs that are not among those `present`."""
        keys = {contig_key(name, self._autosomes) for name in present}
        return [name for name in self._names if contig_key(name, self._autosomes) not in keys]

    def check(self, present: list[str], source: str, lenient: bool, warnings: list[str]) -> None:
        """Refuse an unknown contig. If `lenient`, as for a whole genome's BED, only when no contig is known."""
        unknown = self.unknown(present)
        if unknown and lenient and len(unknown) < len(self._names):
            warnings.append(f"{source}: has no contig {listing(unknown)}, which the regions name.")
        elif unknown:
            match_contig(unknown[0], present, source, self._autosomes)
