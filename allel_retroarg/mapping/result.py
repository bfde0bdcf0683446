"""What a scan returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl


@dataclass(frozen=True)
class ScanResult:
    """The frames of one scan. Positions are 1-based and intervals closed.

    table          chrom, pos, cm, lod, p_pointwise, p_adjusted; for lod and plod also null_mean, null_sd
    peaks          peak (from 1, highest first), chrom, pos, lod, p_adjusted, ci_start, ci_end, cm, ci_start_cm,
                   ci_end_cm, at_edge, top_pos, p_pointwise, p_pointwise_se. From the founder scan also
                   frequency_cases, frequency_controls, odds_ratio (null unless the trait is binary), frequency, effect
                   and age, each with _low and _high; mode and mode_probability
    single_marker  chrom, pos, cm, id, allele, chi2, p_asymptotic, p_pointwise, p_adjusted
    carriers       peak, sample, probability, copies, segment_start, segment_end, p0, p1, p2 (all given the phenotype),
                   probability_blind (from the genotypes alone), phenotype, recombinant (left, right, both or null),
                   sequence_rank (null off the shortlist); a row a peak and person, for the founder scan only
    founders       peak, chrom, pos, cm, id, allele, other_allele, allele_frequency, confidence, sharing (the share of
                   carrier chromosomes still on the founder there); a row a peak and site, for the founder scan only
    maxima         the highest score of each relabelling, (permutations,)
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
    settings: Mapping[str, Any]
    audit: Mapping[str, Any]
    contig_lengths: Mapping[str, int]
