"""`candidates`: from a peak and sequence data to the variants that may be its mutation.

The mutation has the copies that the fine pass expects of each sequenced person, lies where the peak's posterior puts
it, and among strangers is seldom found but on the founder's haplotype. Or it may be absent from the file.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.engine.result import ScanResult
from allel_retroarg.errors import InputError
from allel_retroarg.files import PathLike
from allel_retroarg.finemap.carriers import LIKELY
from allel_retroarg.finemap.replication.replicate import replicate
from allel_retroarg.finemap.replication.saved import Founder
from allel_retroarg.fitted import fitted
from allel_retroarg.model.contigs import Interval
from allel_retroarg.null.significance import ALPHA
from allel_retroarg.readers.genes import genes_within, read_genes
from allel_retroarg.readers.options import is_path
from allel_retroarg.readers.sequence import Variants, read_variants
from allel_retroarg.readers.study import read_cohort

logger = logging.getLogger(__name__)

MASS = 0.95
FLANK_BP, FLANK_WIDTHS = 500_000, 1.5  # searched beyond the interval: whichever is more
LEAST_SCALE_BP = 5000
MISCALLED = {"snv": 0.01, "indel": 0.03, "structural": 0.1}  # the chance that a call is wrong, whatever its reads say
DOUBT = 0.03  # the same for a person's copies by the fine pass, however sure it is
FILTERED = 0.2  # the prior of a record that failed FILTER, against one that passed
IN_THE_REFERENCE = 0.05  # the prior that the mutation is the reference's allele
AGREEMENT = 0.5  # how often another variant nearby has the mutation's copies in a person, but for chance
COLUMNS = (
    *("chrom", "pos", "id", "ref", "alt", "probability", "in_credible_set", "allele", "type", "end", "filter"),
    *("gene", "consequence", "impact", "carriers_with", "carriers_called", "others_with", "others_called"),
    *("panel_frequency", "panel_founder_frequency"),
)
_COPIES = np.array([0.0, 1, 2])
_MISTAKES = np.array([[0, 0.95, 0.05], [0.8, 0, 0.2], [0.2, 0.8, 0]])  # the true copies, if those of the row are wrong


@dataclass(frozen=True)
class Evidence:
    """For each row of `table` and each of its two alleles, ALT first: the `prior` and the `terms`, both as logs.

    `terms` (variants, 2, 4) are of the sequenced people, the place, the strangers who lack the founder and those who
    have it. `expected` is the first of these for the mutation itself, on average.
    """

    table: pl.DataFrame
    prior: np.ndarray
    terms: np.ndarray
    expected: float

    def probabilities(self, weights: Mapping[str, Any]) -> tuple[np.ndarray, float]:
        """Of each allele, (variants, 2), and of the mutation's being absent."""
        logs = self.prior + self.terms @ weights["terms"]
        absent = weights["absent"] + weights["absent_slope"] * self.expected
        chances = np.exp(np.r_[logs.ravel(), absent] - max(logs.max(), absent))
        chances /= chances.sum()
        return chances[:-1].reshape(-1, 2), float(chances[-1])


def candidates(
    result: ScanResult,
    sequence: Any = None,
    peak: int = 1,
    *,
    panel: Any = None,
    genes: pl.DataFrame | PathLike | None = None,
) -> pl.DataFrame:
    """The variants around a peak, with each one's probability of being its mutation, best first.

    sequence  genotypes of some of the study's people, joined by ID: a path, several paths, or a callset
    panel     sequenced strangers, likewise. With a panel alone, its variants are the candidates
    genes     a GFF3, GTF or BED file, or what `read_genes` returns

    The probabilities fall short of 1 by the chance that the mutation is not among the variants. `in_credible_set`
    marks the fewest that hold 95% of the rest.
    """
    if is_path(genes):
        genes = read_genes(genes)  # type: ignore[arg-type]
    evidence = gather(result, sequence, peak, panel)
    chances, absent = evidence.probabilities(fitted("candidates")["panel_alone" if sequence is None else "sequenced"])
    if absent > LIKELY:
        logger.warning(
            "No variant fits peak %d well: the mutation is probably not in the file (%.0f%%). It may be structural, or "
            "lie where the reads do not reach. Check the genome build and the samples' IDs too.",
            *(peak, 100 * absent),
        )
    in_reference = pl.Series(chances[:, 1] > chances[:, 0])

    def of_allele(name: str, whole: Any) -> pl.Expr:
        return pl.when(in_reference).then(whole - pl.col(name)).otherwise(name).alias(name)

    table = evidence.table.with_columns(
        pl.Series("probability", chances.sum(axis=1)),
        pl.when(in_reference).then("ref").otherwise("alt").alias("allele"),
        *(
            pl.when(in_reference).then(f"{who}_ref").otherwise(f"{who}_alt").alias(f"{who}_with")
            for who in ("carriers", "others")
        ),
        of_allele("panel_frequency", 1),
        of_allele("panel_founder_frequency", 1),
    ).sort("probability", descending=True, maintain_order=True)
    share = pl.col("probability")
    table = table.with_columns(
        in_credible_set=(share.cum_sum() - share < MASS * share.sum()) | (pl.int_range(pl.len()) == 0)
    )
    return (table if genes is None else _with_genes(table, genes)).select(COLUMNS)  # type: ignore[arg-type]


def gather(result: ScanResult, sequence: Any, peak: int, panel: Any) -> Evidence:
    """Read the files around a peak, and set each variant beside what the scan found."""
    if not isinstance(result, ScanResult):
        raise InputError("The first argument must be what scan, fine_map or export.read_results returns.")
    if sequence is None and panel is None:
        raise InputError("Give sequence data of some of the study's samples, or of strangers with --panel, or both.")
    result.copies(peak)  # refuses a peak that is not there, or has no carriers
    found, people = result.peaks.filter(peak=peak).row(0, named=True), result.carriers.filter(peak=peak)
    if (found["p_adjusted"] or 0) > ALPHA:
        logger.warning("Peak %d is not significant, so its candidates may describe chance.", peak)
    flank = int(max(FLANK_BP, FLANK_WIDTHS * (found["ci_end"] - found["ci_start"])))
    stretch = Interval(found["chrom"], max(found["ci_start"] - flank, 1), found["ci_end"] + flank)

    strangers = None if panel is None else _among_strangers(Founder.from_result(result, peak), panel, stretch)
    if sequence is None:
        assert strangers is not None
        counts = (f"{who}_{what}" for who in ("carriers", "others") for what in ("alt", "ref", "called"))
        table = strangers.with_columns(pl.lit(None, pl.Int64).alias(name) for name in counts)
        fits, expected = np.zeros((len(table), 2)), 0.0
    else:
        table, fits, expected = _among_sequenced(read_variants(sequence, stretch, people["sample"].to_list()), people)
        table = _with_panel(table, strangers)

    prior = np.log([1 - IN_THE_REFERENCE, IN_THE_REFERENCE]) + np.log(FILTERED) * _column(table, "filter", bool)
    terms = np.stack(np.broadcast_arrays(fits, _place(table, found), *_panel_terms(table)), axis=2)
    return Evidence(table, prior, terms, expected)


def _column(table: pl.DataFrame, name: str, kind: type = float) -> np.ndarray:
    """(variants, 1): the numbers with 0 for null, or as `bool` where there is a value."""
    return (table[name].is_not_null() if kind is bool else table[name].fill_null(0)).to_numpy()[:, None]


def _place(table: pl.DataFrame, peak: Mapping[str, Any]) -> np.ndarray:
    """The log density of the peak's position at each variant: on each side, Student's t on 2 degrees of freedom."""
    away = np.clip(peak["pos"], _column(table, "pos"), _column(table, "end")) - peak["pos"]
    sides = np.where(away < 0, peak["pos"] - peak["ci_start"], peak["ci_end"] - peak["pos"])
    scale = (sides + (peak["ci_end"] - peak["ci_start"]) / 4) / 4.3 + LEAST_SCALE_BP
    return -1.5 * np.log1p((away / scale) ** 2 / 2)


def _expected_copies(people: pl.DataFrame) -> np.ndarray:
    """(people, 3). A haploid's copy may be called as one or as two, and a call of the fine pass may be wrong."""
    copies = people.select("p0", "p1", "p2").to_numpy(writable=True)
    copies[:, 1:] = np.where(copies[:, 2:] == 0, copies[:, [1]] / 2, copies[:, 1:])
    return (1 - DOUBT) * copies + DOUBT * copies @ _MISTAKES


def _among_sequenced(variants: Variants, everyone: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray, float]:
    """The table with its counts, the first of `Evidence.terms`, and `Evidence.expected`."""
    people = everyone[variants.people]
    copies, carries = _expected_copies(people), people["probability"].to_numpy() >= LIKELY
    if not carries.any():
        logger.warning(
            "%s: none of its samples is a likely carrier. Sequence the first of the shortlist.", variants.name
        )
    by_chance = AGREEMENT * copies + (1 - AGREEMENT) / 3
    errors, fits, counts, done = variants.table["type"].replace_strict(MISCALLED).to_numpy(), [], [], 0
    for block in variants.likelihoods():
        error = errors[done : (done := done + len(block)), None, None]
        seen = (1 - error) * block + error * block.mean(axis=2, keepdims=True)
        ratios = [(side * copies).sum(axis=2) / (side * by_chance).sum(axis=2) for side in (seen, seen[..., ::-1])]
        fits.append(np.log(ratios).sum(axis=2).T)
        called, call = block.min(axis=2) < 1, block.argmax(axis=2)
        kinds = called & (call > 0), called & (call < 2), called
        counts.append(np.column_stack([kind[:, who].sum(axis=1) for who in (carries, ~carries) for kind in kinds]))
    names = [f"{who}_{what}" for who in ("carriers", "others") for what in ("alt", "ref", "called")]
    table = variants.table.hstack(pl.DataFrame(np.concatenate(counts), names, orient="row"))
    expected = (copies * np.log((copies + MISCALLED["snv"] / 3) / by_chance)).sum()
    # A variant that none of them has, or for which none has a call, is no candidate.
    kept = (table["carriers_alt"] + table["others_alt"]).to_numpy() > 0
    if not kept.any():
        raise InputError(f"{variants.name}: the study's samples have no variant around the peak. Check its build.")
    return table.filter(kept), np.concatenate(fits)[kept], float(expected)


def _among_strangers(founder: Founder, panel: Any, stretch: Interval) -> pl.DataFrame:
    """The panel's variants, with the ALT copies and the chromosomes, in all and among the founder's sure carriers."""
    found = replicate(founder, read_cohort(panel, region=founder.region, cm_per_mb=1.0, kinship=False)).carriers
    variants = read_variants(panel, stretch)
    expected = pl.DataFrame({"sample": variants.people}).join(found, "sample", "left", maintain_order="left")
    copies = expected["copies"].fill_null(0).to_numpy()
    sure, parts = copies * (copies >= LIKELY), []
    for block in variants.likelihoods():
        called = block.min(axis=2) < 1
        alt = called * (block @ _COPIES)
        shared = [np.minimum(own, sure).sum(axis=1) for own in (alt, 2 * called - alt)]
        parts.append(np.column_stack([alt.sum(axis=1), 2 * called.sum(axis=1), *shared, called @ sure]))
    names = ["panel_alt", "panel_all", "founder_alt", "founder_ref", "founder_all"]
    return variants.table.hstack(pl.DataFrame(np.concatenate(parts), names, orient="row")).with_columns(
        panel_frequency=(pl.col("panel_alt") / pl.col("panel_all")).fill_nan(None),
        panel_founder_frequency=(pl.col("founder_alt") / pl.col("founder_all")).fill_nan(None),
    )


def _with_panel(table: pl.DataFrame, strangers: pl.DataFrame | None) -> pl.DataFrame:
    """A variant that the panel lacks is in none of its chromosomes."""
    shares = ("panel_frequency", "panel_founder_frequency")
    if strangers is None:
        return table.with_columns(pl.lit(None, pl.Float64).alias(name) for name in shares)
    keys, own = ["pos", "ref", "alt"], pl.selectors.starts_with("panel_", "founder_")
    strangers = strangers.select(*keys, own).unique(keys, keep="first")
    everyone, founders = strangers["panel_all"].max(), strangers["founder_all"].max()
    lacking = {
        "panel_alt": 0,
        "panel_all": everyone,
        "founder_alt": 0,
        "founder_ref": founders,
        "founder_all": founders,
    }
    lacking |= dict.fromkeys(shares[: 1 + bool(founders)], 0)
    joined = table.join(strangers, keys, "left", maintain_order="left")
    return joined.with_columns(pl.col(name).fill_null(value) for name, value in lacking.items())


def _panel_terms(table: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Against each allele: its copies off the founder's haplotype, and the share of the founder's copies that lack it.

    Each has a heavy tail, since the founder's carriers are mistaken by whole branches.
    """
    if "panel_all" not in table:
        return np.zeros((1, 1)), np.zeros((1, 1))
    alt, founders = _column(table, "panel_alt"), _column(table, "founder_all")
    own = np.hstack([alt, _column(table, "panel_all") - alt])
    shared = np.hstack([_column(table, "founder_alt"), _column(table, "founder_ref")])
    return -np.log1p((own - shared).clip(min=0) / (10 + founders)), np.log((shared + 0.5) / (founders + 0.5))


def _with_genes(table: pl.DataFrame, genes: pl.DataFrame) -> pl.DataFrame:
    """Name the genes that a variant lies in, unless the file's annotation names one."""
    start, end = table["pos"].to_numpy(), table["end"].to_numpy()
    inside = genes_within(genes, table["chrom"][0], start.min(), end.max())
    if inside is None:
        raise InputError(f"The genes' file has no contig {table['chrom'][0]}, where the peak is. Give one that has.")
    names: list[list[str]] = [[] for _ in start]
    for name, first, last in inside.sort("start").select("name", "start", "end").iter_rows():
        for row in np.flatnonzero((start <= last) & (end >= first)):
            names[row].append(name)
    found = pl.Series([",".join(dict.fromkeys(each)) or None for each in names], dtype=pl.String)
    return table.with_columns(pl.col("gene").fill_null(found))
