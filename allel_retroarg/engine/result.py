"""What a scan returns, and the same in a few lines for a terminal or a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, counted, is_whole, listing
from allel_retroarg.null import significance
from allel_retroarg.null.account import null_facts

PEAKS_SHOWN = 10
APART_CM, MOST_APART = 1.0, 20  # a marker is apart if it is this far from an interval, and as far as that is wide
NO_CARRIERS = pl.DataFrame(
    schema={"peak": pl.Int64, "sample": pl.String}
    | {"probability": pl.Float64, "copies": pl.Float64, "segment_start": pl.Int64, "segment_end": pl.Int64}
    | dict.fromkeys(("p0", "p1", "p2", "probability_blind", "copies_blind", "phenotype"), pl.Float64)
    | {"recombinant": pl.String, "sequence_rank": pl.Int64, "copies_haplotype": pl.Float64}
)
NO_FOUNDERS = pl.DataFrame(
    schema={"peak": pl.Int64, "chrom": pl.String, "pos": pl.Int64, "cm": pl.Float64}
    | dict.fromkeys(("id", "allele", "other_allele"), pl.String)
    | dict.fromkeys(("allele_frequency", "confidence", "sharing"), pl.Float64)
)


@dataclass(frozen=True, repr=False, eq=False)
class ScanResult:
    """The frames of one scan. Positions are 1-based and intervals closed.

    table          chrom, pos, cm, lod, p_pointwise, p_adjusted; for lod and plod also null_mean, null_sd
    peaks          peak (from 1, highest first), chrom, pos, lod, p_adjusted, ci_start, ci_end, cm, ci_start_cm,
                   ci_end_cm, at_edge, top_pos, p_pointwise, p_pointwise_se, relabellings (the number behind
                   p_pointwise), stretch_lod (the table's highest LOD nearby). From the founder scan also
                   frequency_cases, frequency_controls, odds_ratio (null unless the trait is binary), frequency, effect
                   and age, each with _low and _high; mode and mode_probability
                   p_extrapolated continues p_adjusted below 1 / (permutations + 1). For a significant peak,
                   best_marker_pos, family and family_size name what it leans on most, and lod_without_marker,
                   p_without_marker, lod_without_family and p_without_family say what is left without each
    single_marker  chrom, pos, cm, id, allele, chi2, p_asymptotic, p_pointwise, p_adjusted, chi2_unadjusted (with no
                   thought of kinship)
    samples        sample, phenotype, family (from 1, largest first, or null), closest_relative (0.5 for a sibling, 1
                   for a duplicate, 0 for none), and pc1, pc2, ... with variance 1; null or absent if not estimated
    carriers       peak, sample, probability, copies, segment_start, segment_end, p0, p1, p2 (all given the phenotype),
                   probability_blind and copies_blind (cross-fitted), phenotype, recombinant (left, right, both or
                   null), sequence_rank (null off the shortlist), copies_haplotype (given the founder alone); a row a
                   peak and person, for the founder scan
    founders       peak, chrom, pos, cm, id, allele, other_allele, allele_frequency, confidence, sharing (the share of
                   carrier chromosomes still on the founder there); a row a peak and site, for the founder scan only
    maxima         the highest score of each relabelling, (permutations,); single_marker_maxima likewise, as χ²
    p_value        of the highest score; NaN without permutations, when the p-value columns are null
    settings       the options as resolved, the seed and the counts of people and markers, as JSON values
    """

    table: pl.DataFrame
    peaks: pl.DataFrame
    p_value: float
    single_marker: pl.DataFrame
    carriers: pl.DataFrame
    founders: pl.DataFrame
    maxima: np.ndarray
    single_marker_maxima: np.ndarray
    settings: Mapping[str, Any]
    audit: Mapping[str, Any]
    contig_lengths: Mapping[str, int]
    samples: pl.DataFrame = field(default_factory=pl.DataFrame)

    def threshold(self, alpha: float = significance.ALPHA, single_marker: bool = False) -> float | None:
        """The LOD (or χ²) to exceed for a family-wise p-value of `alpha`; None if there are too few relabellings."""
        return significance.threshold(self.single_marker_maxima if single_marker else self.maxima, alpha)

    def copies(self, peak: int = 1) -> pl.DataFrame:
        """Each person's expected copies of a peak's founder haplotype, to pass to `scan` as its `condition`.

        They leave out each person's own trait: groups that were drawn with its help would bias the new scan.
        """
        if self.carriers.is_empty():
            raise InputError("This scan has no carriers. They come from the founder scan, with fine mapping.")
        if not is_whole(peak) or peak not in self.peaks["peak"]:
            raise InputError(f"There is no peak {peak!r}. The scan's peaks are numbered from 1 to {len(self.peaks)}.")
        chrom, pos = self.peaks.filter(peak=peak).select("chrom", "pos").row(0)
        signal = pl.lit(f"peak {peak} at {chrom}:{pos}")
        column = "copies_haplotype" if "copies_haplotype" in self.carriers.columns else "copies_blind"  # of version 0.1
        return self.carriers.filter(peak=peak).select("sample", copies=column, signal=signal)

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)


def score_text(value: float) -> str:
    """A score to two places, or three figures if it is as small as plod's, which is a mean over subsets."""
    return f"{value:.3g}" if 0 < abs(value) < 0.1 else f"{value:.2f}"


def facts(result: ScanResult) -> dict[str, str]:
    """What was scanned and what came of it, by label."""
    settings = result.settings
    known = {name: value for name, value in settings.items() if value is not None}
    lines = {}
    if "people" in known:
        groups = f": {known['cases']:,} cases, {known['controls']:,} controls" if "cases" in known else ""
        dropped = f"; {known['people_dropped']:,} left out" if known.get("people_dropped") else ""
        lines["Samples"] = f"{known['people']:,}{groups or ', ' + known.get('trait_kind', 'a') + ' trait'}{dropped}"
    if "markers" in known:
        lines["Markers"] = f"{known['markers']:,} on {counted(result.table['chrom'].n_unique(), 'contig')}"
    window = f", window {known['window']}" if "window" in known else ""
    seed = f", seed {known['seed']}" if "seed" in known and len(result.maxima) else ""
    sizes = f"{counted(len(result.table), 'position')}, {counted(len(result.maxima), 'permutation')}"
    lines["Scan"] = f"{known.get('method', 'scan')}{window}: {sizes}{seed}"
    if known.get("condition"):
        lines["Given"] = ", ".join(known["condition"])
    lines |= null_facts(settings)
    if len(result.maxima):
        level = result.threshold()
        needed = "" if level is None else f"; p = 0.05 needs LOD {score_text(level)}"
        lines["Overall"] = f"p = {result.p_value:.3g}{needed}"
    if apart := _markers_apart(result):
        lines["Markers apart"] = f"significant singly, away from every peak: {listing(apart, 3)}"
    return lines


def _markers_apart(result: ScanResult) -> list[str]:
    """The best marker of each cluster that is significant by itself, and that no significant peak accounts for."""
    significant = pl.col("p_adjusted") <= significance.ALPHA
    markers = result.single_marker.filter(significant).sort("chi2", descending=True, maintain_order=True)
    taken = result.peaks.filter(significant).select("chrom", "ci_start_cm", "ci_end_cm").rows()
    found: list[str] = []
    if result.settings.get("null", {}).get("share"):  # among relatives a locus is felt along its whole chromosome
        markers = markers.filter(~pl.col("chrom").is_in([chrom for chrom, *_ in taken]))
    while len(found) < MOST_APART:
        for chrom, start, end in taken:
            reach = max(APART_CM, end - start)
            markers = markers.filter((pl.col("chrom") != chrom) | ~pl.col("cm").is_between(start - reach, end + reach))
        if markers.is_empty():
            break
        best = markers.row(0, named=True)
        found.append(f"{best['chrom']}:{best['pos']:,} (p = {best['p_adjusted']:.2g})")
        taken = [(best["chrom"], best["cm"], best["cm"])]
    return found


def _peak_cells(peak: dict[str, Any], shown: set[str]) -> dict[str, str]:
    cells = {
        "peak": str(peak["peak"]),
        "chrom": peak["chrom"],
        "pos": f"{peak['pos']:,}",
        "lod": score_text(peak["lod"]),
        "p_adjusted": "-" if peak["p_adjusted"] is None else f"{peak['p_adjusted']:.3g}",
    }
    if "p_extrapolated" in shown:
        cells["p_extrapolated"] = f"{peak['p_extrapolated']:.1e}"
    if "survives" in shown:
        cells["survives without"] = survival(peak)
    if "refined" in shown:
        cells["p_pointwise"] = f"{peak['p_pointwise']:.2g} (se {peak['p_pointwise_se']:.1g})"
    cells["95% interval"] = f"{peak['ci_start']:,}-{peak['ci_end']:,}{' (at edge)' * bool(peak.get('at_edge'))}"
    return cells


def survival(peak: Mapping[str, Any]) -> str:
    """Whether a peak stays significant without its best marker and without its leading family, or "-" if untested."""
    found = {what: peak.get(f"p_without_{what}") for what in ("marker", "family")}
    verdicts = [f"{what} {'yes' if p <= significance.ALPHA else 'NO'}" for what, p in found.items() if p is not None]
    return ", ".join(verdicts) or "-"


def _peak_rows(result: ScanResult) -> list[list[str]]:
    """A header, and the highest peaks."""
    peaks = result.peaks.head(PEAKS_SHOWN).to_dicts()
    wanted = {
        "refined": result.settings.get("refine"),
        "p_extrapolated": any((peak.get("p_extrapolated") or 1) < 2 / (len(result.maxima) + 2) < 1 for peak in peaks),
        "survives": any(survival(peak) != "-" for peak in peaks),
    }
    rows = [_peak_cells(peak, {name for name, shown in wanted.items() if shown}) for peak in peaks]
    return [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []


def _more(result: ScanResult) -> list[str]:
    hidden = len(result.peaks) - PEAKS_SHOWN
    return [f"and {counted(hidden, 'lower peak')}"] if hidden > 0 else []


def as_text(result: ScanResult, audit: Sequence[Sequence[str]] = ()) -> str:
    """Aligned plain text. The (label, text) rows of an `audit` come first, and replace those of the same label."""
    told = {label for label, _ in audit}
    lines = [*audit, *(line for line in facts(result).items() if line[0] not in told)]
    rows, margin = _peak_rows(result), max(len(label) for label, _ in lines)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)) for row in rows]
    return "\n".join([*(f"{label:{margin}}  {text}" for label, text in lines), "", *table, *_more(result)])


def as_html(result: ScanResult) -> str:
    """The same as two tables, in the notebook's own style."""
    left = 'style="text-align:left"'
    lines = [f"<tr><th {left}>{label}</th><td {left}>{escape(text)}</td></tr>" for label, text in facts(result).items()]
    rows = [
        "<tr>" + "".join(f"<td>{escape(cell)}</td>" if k else f"<th>{cell}</th>" for cell in row) + "</tr>"
        for k, row in enumerate(_peak_rows(result))
    ]
    tables = "".join(f"<table>{''.join(part)}</table>" for part in (lines, rows))
    return f"<div>{tables}{''.join(_more(result))}</div>"
