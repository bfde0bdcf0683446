"""Build a result's frames. All that depends on the whole scan is added last, by the step that merging repeats."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.engine import robustness
from allel_retroarg.engine.chunks import Scores
from allel_retroarg.engine.peaks import Findings
from allel_retroarg.engine.plan import ContigPlan
from allel_retroarg.engine.result import ScanResult
from allel_retroarg.null.significance import (
    MEDIAN_CHI2,
    chi2_tail,
    inflation,
    p_adjusted,
    p_extrapolated,
    p_from_counts,
    significant,
    threshold,
)

_LEADING_PEAK_COLUMNS = (
    *("peak", "chrom", "pos", "lod", "p_adjusted", "ci_start", "ci_end", "cm", "ci_start_cm", "ci_end_cm", "at_edge"),
    *("top_pos", "p_pointwise", "p_pointwise_se", "relabellings", "stretch_lod", "p_extrapolated"),
)


def score_table(segments: Sequence[ContigPlan], scores: Scores, moments: bool) -> pl.DataFrame:
    """The table of positions, without its family-wise p-values."""
    names = pl.Series([segment.markers.chrom for segment in segments])
    columns = {
        "chrom": names.gather(np.repeat(np.arange(len(segments)), [len(segment.at) for segment in segments])),
        "pos": np.concatenate([segment.at for segment in segments]),
        "cm": np.concatenate([segment.at_cm for segment in segments]),
        "lod": scores.lod,
        "p_pointwise": p_from_counts(scores.reached, len(scores.maxima)),
        "p_adjusted": np.full(len(scores.lod), np.nan),
    }
    if moments:
        unknown = None if scores.maxima.size else columns["p_adjusted"]
        columns |= {name: getattr(scores, name) if unknown is None else unknown for name in ("null_mean", "null_sd")}
    return pl.DataFrame(columns, nan_to_null=True)


def allele_names(markers: pl.DataFrame, numbers: np.ndarray) -> pl.Series:
    """One allele of each marker. An allele without a name goes by its number."""
    number = pl.Series(numbers)
    return markers["alleles"].list.get(number, null_on_oob=True).fill_null(number.cast(pl.String))


def single_marker_table(markers: pl.DataFrame, scores: Scores, factor: float) -> pl.DataFrame:
    """The table of trend tests, likewise. The asymptotic p-values are of χ² over the yardstick's `factor`."""
    tested = markers[scores.marker]
    columns = {name: tested[name] for name in ("chrom", "pos", "cm", "id")}
    columns["allele"] = allele_names(tested, scores.allele)
    tests = {
        "chi2": scores.chi2,
        "p_asymptotic": chi2_tail(scores.chi2 / factor),
        "p_pointwise": p_from_counts(scores.chi2_reached, len(scores.maxima)),
        "p_adjusted": np.full(len(tested), np.nan),
        "chi2_unadjusted": scores.chi2_unadjusted,
    }
    return pl.DataFrame({**columns, **tests}, nan_to_null=True)


def assemble(
    table: pl.DataFrame,
    single_marker: pl.DataFrame,
    findings: Findings,
    samples: pl.DataFrame,
    maxima: np.ndarray,
    single_marker_maxima: np.ndarray,
    settings: Mapping[str, Any],
    audit: Mapping[str, Any],
    contig_lengths: Mapping[str, int],
) -> ScanResult:
    """Add the family-wise p-values, the threshold and the inflation."""

    def adjusted(frame: pl.DataFrame, score: str, highest: np.ndarray) -> pl.Series:
        return pl.Series("p_adjusted", p_adjusted(frame[score].to_numpy(), highest), nan_to_null=True)

    table = table.with_columns(adjusted(table, "lod", maxima))
    p = pl.col("p_pointwise")
    peaks = findings.peaks.with_columns(
        adjusted(findings.peaks, "lod", maxima), p_pointwise_se=(p * (1 - p) / pl.col("relabellings")).sqrt()
    )
    lod = peaks["lod"].to_numpy()
    peaks = peaks.with_columns(pl.Series("p_extrapolated", p_extrapolated(lod, maxima), nan_to_null=True))
    if set(robustness.COLUMNS) <= set(peaks.columns):
        # A scan of one contig tests more of its peaks than are significant in the whole genome.
        tested = pl.Series(significant(lod, threshold(maxima)))
        peaks = peaks.with_columns(pl.when(tested).then(pl.col(name)) for name in robustness.COLUMNS)
        for what in ("marker", "family"):
            p_without = adjusted(peaks, f"lod_without_{what}", maxima).alias(f"p_without_{what}")
            peaks = peaks.with_columns(pl.when(pl.col(f"lod_without_{what}").is_not_null()).then(p_without))
    overall = {
        "positions": len(table),
        "contigs": table["chrom"].n_unique(),
        "threshold": threshold(maxima),
        "inflation": _inflation(table, single_marker, len(maxima)),
    }
    return ScanResult(
        table=table,
        peaks=peaks[list(dict.fromkeys([*_LEADING_PEAK_COLUMNS, *peaks.columns]))],
        p_value=float(table["p_adjusted"].to_numpy().min()),
        single_marker=single_marker.with_columns(adjusted(single_marker, "chi2", single_marker_maxima)),
        carriers=findings.carriers,
        founders=findings.founders,
        samples=samples,
        maxima=maxima,
        single_marker_maxima=single_marker_maxima,
        settings={**settings, **overall},
        audit=audit,
        contig_lengths=contig_lengths,
    )


def _inflation(table: pl.DataFrame, single_marker: pl.DataFrame, count: int) -> dict[str, float | None]:
    """λ of the scan and of the single-marker test, and that of the latter with no thought of kinship.

    If no relabelling reaches half the positions, the scan's λ is only known to pass `scan_above`.
    """
    pointwise = table["p_pointwise"].to_numpy()
    scan, at_ceiling = inflation(pointwise), count > 0 and np.median(pointwise) < 1.5 / (count + 1)
    found = {"scan": None if at_ceiling else scan, "scan_above": scan if at_ceiling else None}
    found["single_marker"] = inflation(single_marker["p_asymptotic"].to_numpy())
    if "chi2_unadjusted" in single_marker.columns and len(single_marker):
        found["unadjusted"] = float(np.median(single_marker["chi2_unadjusted"].to_numpy())) / MEDIAN_CHI2
    return found
