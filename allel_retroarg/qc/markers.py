"""The table of markers, and the filters that cut it down. None of them compares the alleles of cases and controls."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError
from allel_retroarg.model.call_rate import failing
from allel_retroarg.qc.tally import RawCalls, allele_counts

OUTSIDE = "outside the regions"
_EXAMPLES = 5


class MarkerFilter:
    """The markers that are still in, sorted, and a count with examples for each reason why others are not.

    `frame` starts with the columns chrom, pos, id, alleles (joined by tabs), reason (why its format drops a record, or
    null), quality (of imputation, or null), row (in the RawCalls) and inside (the regions). Markers outside the regions
    are filtered alike, but counted only as outside, with the `skipped` records that were never listed.
    """

    def __init__(self, frame: pl.DataFrame, source: str, skipped: int) -> None:
        self.source, self.total = source, frame.height + skipped
        if not self.total:
            raise InputError(f"{source}: has no markers. Copy or export it again.")
        self.contigs: list[str] = frame["chrom"].unique(maintain_order=True).to_list()
        contig = pl.col("chrom").cast(pl.Enum(self.contigs)).to_physical().cast(pl.Int32)
        self.frame = frame.with_columns(contig=contig).sort("contig", "pos", maintain_order=True)
        outside = self.total - int(frame["inside"].sum())
        self.dropped: dict[str, int] = {OUTSIDE: outside} if outside else {}
        self.examples: dict[str, list[str]] = {}
        self._require_markers()

    def __getitem__(self, column: str) -> np.ndarray:
        return self.frame[column].to_numpy()

    def add(self, **columns: np.ndarray | pl.Expr) -> None:
        self.frame = self.frame.with_columns(**columns)

    def drop(self, which: Any, reason: str) -> None:
        """Drop the markers of a mask or an expression."""
        mask = self.frame.select(which).to_series() if isinstance(which, pl.Expr) else pl.Series(which)
        if not (mask := mask.fill_null(False)).any():
            return
        if len(counted := (mask & self.frame["inside"]).arg_true()):
            self.dropped[reason] = self.dropped.get(reason, 0) + len(counted)
            self.examples[reason] = places(self.frame[counted[:_EXAMPLES]])
        self.frame = self.frame.filter(~mask)
        self._require_markers()

    def _require_markers(self) -> None:
        if not self.frame["inside"].any():
            reasons = "; ".join(f"{reason}: {count:,}" for reason, count in self.dropped.items())
            raise InputError(
                f"{self.source}: no marker is left ({reasons}). Check the genotypes, the region and the filters."
            )

    def drop_contigs(self, names: Iterable[str], reason: str) -> None:
        self.drop(pl.col("chrom").is_in(list(names)), reason)

    def drop_unusable(self) -> None:
        """Drop the records that their format rules out."""
        for reason in self.frame["reason"].drop_nulls().unique(maintain_order=True):
            self.drop(pl.col("reason") == reason, reason)

    def refuse_unlisted_alleles(self) -> None:
        unlisted = (pl.col("highest") > 0) & (pl.col("highest") > pl.col("alleles").str.count_matches("\t"))
        for row in self.frame.filter(unlisted, "inside").head(1).iter_rows(named=True):
            raise InputError(
                f"{self.source}, at {row['chrom']}:{row['pos']}: a call has allele {row['highest']}, but ALT lists "
                "fewer. Correct the record; for scikit-allel's read_vcf, give a higher alt_number."
            )
        self.drop(unlisted, "unlisted allele")

    def drop_by_call_rate(self, least: float | None, samples: int) -> dict[str, float]:
        """Drop the markers that fail too often, and return the least call rate that was asked on each contig."""
        if least is None:
            failed, limit = failing(self["missing"], samples, self["contig"])
        else:
            limit = np.full(self.frame.height, 1 - least)
            failed = self["missing"] > limit * samples + 1e-9
        contigs, first = np.unique(self["contig"][self["inside"]], return_index=True)
        asked = (1 - limit[self["inside"]][first]).round(9).tolist()
        self.drop(failed, "low call rate")
        return {self.contigs[k]: rate for k, rate in zip(contigs, asked, strict=True)}

    def drop_rare(self, calls: RawCalls, least: float) -> None:
        """Drop the markers at which all alleles but the commonest together are rarer than `least`."""
        counts = (allele_counts(block.alleles) for block in calls.blocks(self["row"]))
        shares = np.concatenate([1 - each.max(axis=0) / each.sum(axis=0) for each in counts])
        self.drop(shares < least - 1e-12, "rarer than --min-maf")

    def drop_repeats(self) -> None:
        """Markers may share a position, but of those that share their alleles too only the first is kept."""
        same = np.diff(self["pos"]) == 0
        if (shared := np.flatnonzero(np.r_[same, False] | np.r_[False, same])).size:
            key = pl.struct("chrom", "pos", pl.col("alleles").str.split("\t").list.sort().list.join("\t"))
            again = ~key.is_first_distinct() & pl.col("alleles").is_not_null()
            repeat = np.zeros(self.frame.height, bool)
            repeat[shared] = self.frame[shared].select(again).to_series().to_numpy()
            self.drop(repeat, "repeats an earlier marker")


def listed(words: Iterable[str]) -> pl.Expr:
    """Whether a marker is among the words, by any of its IDs or as CHR:POS."""
    names = pl.Series(list(words), dtype=pl.String)
    place = pl.format("{}:{}", pl.col("chrom").str.strip_prefix("chr"), "pos")
    by_id = pl.col("id").str.split(";").list.eval(pl.element().is_in(names.implode())).list.any()
    by_place = place.is_in(names.str.strip_prefix("chr").implode())
    return (by_id | pl.col("id").is_in(names.implode())).fill_null(False) | by_place


def places(markers: pl.DataFrame) -> list[str]:
    return [f"{chrom}:{pos}" for chrom, pos in markers.select("chrom", "pos").rows()]


def runs(chrom: pl.Series) -> list[tuple[str, slice]]:
    """Each run of one contig's rows."""
    found = chrom.rle().struct.unnest()
    ends = found["len"].cum_sum()
    return [(name, slice(end - size, end)) for size, name, end in zip(found["len"], found["value"], ends, strict=True)]
