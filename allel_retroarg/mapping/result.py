"""What a scan returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError
from allel_retroarg.mapping import display, significance

NO_CARRIERS = pl.DataFrame(
    schema={"peak": pl.Int64, "sample": pl.String}
    | {"probability": pl.Float64, "copies": pl.Float64, "segment_start": pl.Int64, "segment_end": pl.Int64}
    | dict.fromkeys(("p0", "p1", "p2", "probability_blind", "copies_blind", "phenotype"), pl.Float64)
    | {"recombinant": pl.String, "sequence_rank": pl.Int64}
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
    single_marker  chrom, pos, cm, id, allele, chi2, p_asymptotic, p_pointwise, p_adjusted
    carriers       peak, sample, probability, copies, segment_start, segment_end, p0, p1, p2 (all given the phenotype),
                   probability_blind and copies_blind (from the genotypes alone), phenotype, recombinant (left, right,
                   both or null), sequence_rank (null off the shortlist); a row a peak and person, for the founder scan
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

    def threshold(self, alpha: float = significance.ALPHA, single_marker: bool = False) -> float | None:
        """The LOD (or χ²) to exceed for a family-wise p-value of `alpha`; None if there are too few relabellings."""
        return significance.threshold(self.single_marker_maxima if single_marker else self.maxima, alpha)

    def copies(self, peak: int = 1) -> pl.DataFrame:
        """Each person's expected copies of a peak's founder haplotype, to pass to `scan` as its `condition`.

        They come from the genotypes alone: groups that were drawn with the phenotype's help would bias the new scan.
        """
        if self.carriers.is_empty():
            raise InputError("This scan has no carriers. They come from the founder scan, with fine mapping.")
        if peak not in self.peaks["peak"]:
            raise InputError(f"There is no peak {peak}. The scan's peaks are numbered from 1 to {len(self.peaks)}.")
        chrom, pos = self.peaks.filter(peak=peak).select("chrom", "pos").row(0)
        signal = pl.lit(f"peak {peak} at {chrom}:{pos}")
        return self.carriers.filter(peak=peak).select("sample", copies="copies_blind", signal=signal)

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)
