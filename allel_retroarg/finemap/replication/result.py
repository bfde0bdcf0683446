"""What a replication returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

import polars as pl

from allel_retroarg.finemap.carriers import LIKELY
from allel_retroarg.finemap.replication.matching import USED
from allel_retroarg.finemap.replication.saved import Founder


@dataclass(frozen=True, repr=False, eq=False)
class Replication:
    """One founder haplotype in one cohort.

    summary   one row: chrom, pos, mode, direction, people, carriers, markers (those used), coverage, z, p_value,
              p_asymptotic, and each with _low and _high: frequency, frequency_cases, frequency_controls, odds_ratio and
              effect. What needs a phenotype, or a binary one, is null without it
    carriers  sample, probability, copies, segment_start, segment_end, p0, p1, p2, phenotype; a row a person. The
              phenotype enters none of the other columns
    markers   the founder's markers, with chrom, match (how it was found, or why it was not used) and cohort_frequency
    settings  the seed, the number of permutations and the kind of trait, as JSON values
    """

    founder: Founder
    summary: pl.DataFrame
    carriers: pl.DataFrame
    markers: pl.DataFrame
    settings: Mapping[str, Any]
    audit: Mapping[str, Any]

    @property
    def p_value(self) -> float:
        """One-sided, from the permutations; NaN without them or without a phenotype."""
        return self.summary["p_value"].fill_null(float("nan")).item()

    def facts(self) -> dict[str, str]:
        """The result in words, by label."""
        row, matches = self.summary.row(0, named=True), self.markers["match"].value_counts().sort("match").rows()
        used, left = (", ".join(f"{n:,} {why}" for why, n in matches if (why in USED) == is_so) for is_so in (1, 0))
        lines = {
            "Founder": repr(self.founder).removeprefix("Founder at "),
            "Matched": f"{row['markers']:,} markers ({used}), with {row['coverage']:.0%} of the information",
            "Not used": left,
            "Carriers": f"{row['carriers']:,} of {row['people']:,} samples, at a probability of {LIKELY} or more",
        }
        labels = {"frequency": "Frequency", "frequency_cases": "In cases", "frequency_controls": "In controls"}
        labels |= {"effect": "Effect, in SD"} if row["odds_ratio"] is None else {"odds_ratio": "Odds ratio"}
        for name, label in labels.items():
            if row[name] is not None:
                value, low, high = (_figure(row[name + end]) for end in ("", "_low", "_high"))
                lines[label] = f"{value} (95% interval {low} to {high})"
        if row["z"] is not None:
            lines["Test"] = f"z = {row['z']:.2f}, one-sided; asymptotic p = {row['p_asymptotic']:.2g}"
        if row["p_value"] is not None:
            count, seed = self.settings["permutations"], self.settings["seed"]
            lines["Permutations"] = f"p = {row['p_value']:.3g} from {count:,}, seed {seed}"
        return {label: text for label, text in lines.items() if text}

    def __repr__(self) -> str:
        return "\n".join(f"{label:14} {text}" for label, text in self.facts().items())

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
