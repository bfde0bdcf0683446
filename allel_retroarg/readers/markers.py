"""The marker table, and the filters that make it. None of them sees the phenotype."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, listing
from allel_retroarg.model.call_rate import failing
from allel_retroarg.model.contigs import contig_key
from allel_retroarg.readers.genotypes.source import Shelves
from allel_retroarg.readers.genotypes.store import Part
from allel_retroarg.readers.options import is_path
from allel_retroarg.readers.regions import Regions
from allel_retroarg.readers.text import read_text

# The default limit on a marker's missing calls is the lowest step that is three times the contig's upper quartile.
# Steps, rather than the multiple itself, let a region and its whole chromosome nearly always agree.
OUTSIDE = "outside the regions"
_EXAMPLES = 5


class Sieve:
    """The markers that are still in, and a count with examples for each reason why others are not.

    `frame` has the columns of `Part.variants` but reason and cm, with row counted through all the parts.
    """

    def __init__(self, parts: list[Part]) -> None:
        self.source = listing((part.name for part in parts), 2)
        self.starts = np.cumsum([0] + [part.variants.height for part in parts[:-1]])
        self.frame = pl.concat(
            part.variants.select("chrom", "pos", "id", "alleles", "reason", row=pl.col("row") + start, part=pl.lit(k))
            for k, (part, start) in enumerate(zip(parts, self.starts.tolist(), strict=True))
        )
        self._names = [part.name for part in parts]
        skipped = sum(part.skipped for part in parts)
        self.total = self.frame.height + skipped
        self.dropped: dict[str, int] = {OUTSIDE: skipped} if skipped else {}
        self.examples: dict[str, list[str]] = {}
        found = [*(chrom for part in parts for chrom in part.contigs), *self.frame["chrom"].unique(maintain_order=True)]
        self.contigs = list(dict.fromkeys(found))
        if not self.total:
            raise InputError(f"{self.source}: has no markers. Copy or export it again.")

    def drop(self, which: Any, reason: str) -> None:
        """Drop the markers of a mask or an expression."""
        mask = self.frame.select(which).to_series() if isinstance(which, pl.Expr) else pl.Series(which)
        mask = mask.fill_null(False)
        if count := int(mask.sum()):
            self.dropped[reason] = self.dropped.get(reason, 0) + count
            if reason != OUTSIDE:
                first = self.frame[mask.arg_true()[:_EXAMPLES]]
                self.examples[reason] = [f"{chrom}:{pos}" for chrom, pos in first.select("chrom", "pos").rows()]
            self.frame = self.frame.filter(~mask)
        if self.frame.is_empty():
            reasons = "; ".join(f"{reason}: {count:,}" for reason, count in self.dropped.items())
            raise InputError(
                f"{self.source}: no marker is left ({reasons}). Check the file, the region and the filters."
            )

    def on(self, keys: tuple[str, ...], autosomes: int | None) -> pl.Expr:
        """Whether a marker is on one of the contigs `keys`, under any spelling."""
        return pl.col("chrom").is_in([chrom for chrom in self.contigs if contig_key(chrom, autosomes) in keys])

    def runs(self) -> list[tuple[str, slice]]:
        """Each run of one contig's rows."""
        runs = self.frame["chrom"].rle().struct.unnest()
        ends = runs["len"].cum_sum().to_list()
        return [
            (chrom, slice(end - size, end)) for size, chrom, end in zip(runs["len"], runs["value"], ends, strict=True)
        ]

    def select(self, regions: Regions | None, extract: Any, exclude: Any, autosomes: int | None) -> None:
        """Apply the rules that need no genotypes."""
        if regions:
            pos = self.frame["pos"].to_numpy()
            inside = [regions.contains(chrom, pos[rows]) for chrom, rows in self.runs()]
            self.drop(~np.concatenate([np.zeros(0, bool), *inside]), OUTSIDE)
        self.drop(pl.col("pos") <= 0, "unplaced")
        self.drop(self.on(("y",), autosomes), "on Y")
        self.drop(self.on(("mt",), autosomes), "mitochondrial")
        for reason in self.frame["reason"].drop_nulls().unique(maintain_order=True):
            self.drop(pl.col("reason") == reason, reason)
        if extract is not None:
            self.drop(~self._listed(extract), "left out by --extract")
        if exclude is not None:
            self.drop(self._listed(exclude), "left out by --exclude")
        self._require_order()

    def _listed(self, source: Any) -> pl.Expr:
        """Whether a marker is named, by any of its IDs or as CHR:POS."""
        words = read_text(source).replace(",", " ").replace('"', " ").split() if is_path(source) else map(str, source)
        names = pl.Series(list(words), dtype=pl.String)
        place = pl.format("{}:{}", pl.col("chrom").str.strip_prefix("chr"), "pos")
        by_id = pl.col("id").str.split(";").list.eval(pl.element().is_in(names.implode())).list.any()
        by_place = place.is_in(names.str.strip_prefix("chr").implode())
        return (by_id | pl.col("id").is_in(names.implode())).fill_null(False) | by_place

    def _require_order(self) -> None:
        frame, seen = self.frame, set()
        pos = frame["pos"].to_numpy()
        fix = "Sort it with bcftools sort, or plink2 --sort-vars; and give each stretch in one file only."
        for chrom, rows in self.runs():
            back = np.flatnonzero(np.diff(pos[rows]) < 0)
            if chrom in seen:
                name = self._names[frame["part"][rows.start]]
                raise InputError(f"{name}: is not sorted: contig {chrom} starts again at {pos[rows.start]:,}. {fix}")
            if back.size:
                at = rows.start + int(back[0]) + 1
                name = self._names[frame["part"][at]]
                raise InputError(f"{name}: is not sorted: {chrom}:{pos[at]} follows {chrom}:{pos[at - 1]}. {fix}")
            seen.add(chrom)

    def add_survey(self, survey: "Survey") -> None:
        """Keep the survey's figures as columns, name unnamed alleles, and refuse a call of an unlisted allele."""
        frame = self.frame.with_columns(pl.Series(name, values) for name, values in survey.markers.items())
        if frame["alleles"].has_nulls():
            numbered = pl.int_ranges(pl.col("highest").cast(pl.Int64) + 1).cast(pl.List(pl.String)).list.join("\t")
            frame = frame.with_columns(pl.col("alleles").fill_null(numbered))
        beyond = frame.filter(pl.col("highest") > 1, pl.col("highest") > pl.col("alleles").str.count_matches("\t"))
        for row in beyond.head(1).iter_rows(named=True):
            raise InputError(
                f"{self._names[row['part']]}, at {row['chrom']}:{row['pos']}: a call has allele {row['highest']}, "
                "which is not listed. Make the file again; for scikit-allel's read_vcf, with a higher alt_number."
            )
        self.frame = frame

    def drop_by_call_rate(self, least: float | None, people: int) -> dict[str, float]:
        """Drop the markers that fail too often, and return the least call rate that was asked on each contig."""
        missing, asked = self.frame["missing"].to_numpy(), {}
        failed = np.zeros(len(missing), bool)
        for chrom, rows in self.runs():
            if least is None:
                failed[rows], limit = failing(missing[rows], people)
            else:
                limit = 1 - least
                failed[rows] = missing[rows] > limit * people + 1e-9
            asked[chrom] = round(1 - limit, 9)
        self.drop(failed, "low call rate")
        return asked

    def drop_rare(self, shelves: Shelves, least: float) -> None:
        """Drop the markers at which all alleles but the commonest together are rarer than `least`."""
        shares = []
        for block in shelves.blocks(self.frame["row"].to_numpy()):
            flat = block.alleles.reshape(len(block.alleles), -1)
            counts = np.array([count_bits(np.packbits(flat == k, axis=1)) for k in range(int(flat.max()) + 1)])
            shares.append(1 - counts.max(axis=0) / counts.sum(axis=0))
        self.drop(np.concatenate(shares) < least - 1e-12, "rarer than --min-maf")

    def drop_repeats(self) -> None:
        """Markers may share a position, but of those that share their alleles too only the first is kept."""
        pos = self.frame["pos"].to_numpy()
        same = np.diff(pos) == 0
        if (shared := np.flatnonzero(np.r_[same, False] | np.r_[False, same])).size:
            key = pl.struct("chrom", "pos", pl.col("alleles").str.split("\t").list.sort().list.join("\t"))
            repeat = np.zeros(len(pos), bool)
            repeat[shared] = self.frame[shared].select(~key.is_first_distinct()).to_series().to_numpy()
            self.drop(repeat, "repeats an earlier marker")


@dataclass(frozen=True)
class Survey:
    """`markers` holds a value a marker: missing, missing_cases, varies, highest, heterozygosity and phased."""

    markers: dict[str, np.ndarray]
    missing_by_person: np.ndarray
    half_calls: int
    masked_calls: int


def count_bits(packed: np.ndarray) -> np.ndarray:
    return np.bitwise_count(packed).sum(axis=1, dtype=np.uint32)


def survey(
    shelves: Shelves, rows: np.ndarray, cases: np.ndarray, progress: Callable[[int], None] | None = None
) -> Survey:
    """One pass over the calls. `cases` (people,) serve only the audit."""
    kinds = {
        "missing": "u4",
        "missing_cases": "u4",
        "varies": "?",
        "highest": "i1",
        "heterozygosity": "f4",
        "phased": "?",
    }
    markers = {name: np.zeros(len(rows), kind) for name, kind in kinds.items()}
    by_person, case_bits = np.zeros(len(cases), np.int64), _words(cases[None])
    done = half_calls = masked_calls = 0
    for store, window, columns in shelves.windows(rows):
        tally, here = store.tally(window, columns), slice(done, done + len(window))
        for name in ("varies", "highest", "heterozygosity", "phased"):
            markers[name][here] = getattr(tally, name)
        if tally.missing.any():
            bits = _words(tally.missing)
            markers["missing"][here], markers["missing_cases"][here] = count_bits(bits), count_bits(bits & case_bits)
            for first in range(0, len(window), 255):  # sums that fit a byte are several times faster
                by_person += tally.missing[first : first + 255].view(np.uint8).sum(axis=0, dtype=np.uint8)
        done, half_calls, masked_calls = here.stop, half_calls + tally.half_calls, masked_calls + tally.masked_calls
        if progress:
            progress(len(window))
    return Survey(markers, by_person, half_calls, masked_calls)


def _words(mask: np.ndarray) -> np.ndarray:
    """Each row's bits as 64-bit words."""
    words = np.zeros((len(mask), -(-mask.shape[1] // 64)), np.uint64)
    words.view(np.uint8)[:, : -(-mask.shape[1] // 8)] = np.packbits(mask, axis=1)
    return words
