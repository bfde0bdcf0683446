"""The report's sentences and numbers."""

import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from allel_retroarg import __version__
from allel_retroarg.engine.result import ScanResult, score_text
from allel_retroarg.errors import counted
from allel_retroarg.export.summary import CARRIER_PROBABILITY
from allel_retroarg.null.account import null_facts
from allel_retroarg.null.significance import ALPHA

MISSING = "–"

_SCORES = {
    "founder": (
        "the founder scan, which takes candidate founder haplotypes from the sample's own chromosomes (phased without "
        "regard to phenotype where the input gave no phase) and scores their carriers by a conditional LOD"
    ),
    "clod": "the conditional LOD, which conditions on the genotypes and sums over the founder haplotypes",
    "lod": "the retrospective LOD, which sums over the founder haplotypes",
    "plod": "the pseudo-LOD, which combines the retrospective likelihoods of small subsets of the samples",
}
_TRAITS = {"quantitative": "a quantitative trait", "ordinal": "an ordered trait", "psi": "individual penetrances"}


def number(value: Any, digits: int = 3) -> str:
    """A whole number with its thousands marked, or `digits` significant figures."""
    if value is None or math.isnan(value):
        return MISSING
    if isinstance(value, int) or 10**digits - 0.5 <= abs(value) < 1e12:
        return f"{value:,.0f}".replace("-", "−")
    return f"{value:.{digits}g}".replace("-", "−").replace("inf", "∞")


def decimals(value: float | None) -> str:
    """To two places."""
    return f"{value:,.2f}".replace("-", "−") if value is not None and abs(value) < 1e9 else number(value)


def lod(value: float | None) -> str:
    """A score as the terminal shows it, or a dash."""
    return score_text(value).replace("-", "−") if value and abs(value) < 0.1 else decimals(value)


def length(bp: int) -> str:
    """A distance in the unit that suits it."""
    return f"{bp / 1e6:.2f} Mb" if bp >= 1e6 else f"{number(bp / 1e3)} kb" if bp >= 1e3 else f"{bp} bp"


def plain(value: Any) -> str:
    """A JSON value as a person would write it."""
    if isinstance(value, Mapping):
        return "; ".join(f"{key.replace('_', ' ')} {plain(item)}" for key, item in value.items() if item is not None)
    if isinstance(value, list | tuple):
        return ", ".join(map(plain, value[:20])) + f", … ({len(value):,} in all)" * (len(value) > 20) or "none"
    return "none" if value is None else number(value, 4) if isinstance(value, float) else str(value)


def candidate_cells(variants: pl.DataFrame) -> list[list[str]]:
    """A header and a row for each candidate variant, without the columns that are empty."""

    def count(row: Mapping[str, Any], who: str) -> str:
        return "" if row[f"{who}_called"] is None else f"{row[f'{who}_with']} of {row[f'{who}_called']}"

    def short(allele: str) -> str:
        return allele if len(allele) <= 12 else f"{allele[:9]}..."

    rows = [
        {
            "Position": f"{row['pos']:,}",
            "ID": row["id"],
            "Change": f"{short(row['ref'])}>{short(row['alt'])}{' (REF)' * (row['allele'] == row['ref'])}",
            "Probability": f"{row['probability']:.3f}",
            "In carriers": count(row, "carriers"),
            "In others": count(row, "others"),
            "In the panel": None if row["panel_frequency"] is None else number(row["panel_frequency"], 2),
            "Gene": row["gene"],
            "Consequence": row["consequence"],
            "Filter": row["filter"],
        }
        for row in variants.iter_rows(named=True)
    ]
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    return [names, *([row[name] or MISSING for name in names] for row in rows)]


def carrier_facts(peak: Mapping[str, Any]) -> list[tuple[str, str]]:
    """A peak's copies by status, the stretch that its homozygous cases share, and a marker that may be its mutation."""
    lines = []
    for group in ("cases", "controls") if peak.get("cases_with_0") is not None else ():
        counts = ", ".join(f"{peak[f'{group}_with_{copies}']:,}" for copies in range(3))
        lines.append((f"{group.capitalize()} with 0, 1 and 2 copies", counts))
    if peak.get("homozygous_start") is not None:
        stretch = f"{peak['homozygous_start']:,} to {peak['homozygous_end']:,}"
        lines.append(("Homozygous in all the cases with two copies", stretch))
    if (peak.get("typed_probability") or 0) >= 0.05:
        chance = f"the mutation itself with probability {peak['lead_marker_probability']:.2f}"
        lines.append(("Lead marker", f"{peak['lead_marker']} ({chance})"))
    return lines


def verdict(result: ScanResult) -> str:
    """What the scan found, in a sentence or two."""
    if result.peaks.is_empty():
        return "The scan has no peak."
    top = result.peaks.row(0, named=True)
    highest = f"LOD {lod(top['lod'])} at {top['chrom']}:{top['pos']:,}"
    if not len(result.maxima):
        return f"The highest peak is {highest}. No permutations were run, so its significance is unknown."
    highest += f", with a scan-wide p-value of {number(top['p_adjusted'])}"
    if result.threshold(ALPHA) is None:
        return f"The highest peak is {highest}. The permutations are too few for any p-value to reach {ALPHA}."
    if top["p_adjusted"] * (len(result.maxima) + 1) < 1.5:
        highest += f", the least that {counted(len(result.maxima), 'permutation')} can give"
    significant = (result.peaks["p_adjusted"] <= ALPHA).sum()
    if significant == 1:
        return f"One peak is significant: {highest}."
    return f"{f'{significant} peaks are' if significant else 'No peak is'} significant. The highest is {highest}."


def robustness(peak: Mapping[str, Any]) -> list[tuple[str, str]]:
    """(label, text): how far out in the tail a peak lies, and what is left of it without what it leans on most."""
    lines = []
    if (tail := peak.get("p_extrapolated")) is not None and tail < (peak["p_adjusted"] or 0) / 2:
        lines.append(("Extrapolated scan-wide p", f"{tail:.0e}, from the tail of the permutations' highest scores"))
    labels = {
        "marker": f"Without its best marker, at {number(peak.get('best_marker_pos'))}",
        "family": f"Without family {peak.get('family')}, of {counted(peak.get('family_size') or 0, 'sample')}",
    }
    for what, label in labels.items():
        if (p := peak.get(f"p_without_{what}")) is not None:
            verdict = "still significant" if p <= ALPHA else "not significant"
            lines.append((label, f"LOD {lod(peak[f'lod_without_{what}'])}, {verdict} (p = {number(p)})"))
    return lines


def sample(result: ScanResult) -> str:
    """Who and what was scanned."""
    settings = result.settings
    people = counted(settings["people"], "sample") if "people" in settings else "the sample"
    if settings.get("cases") is not None:
        people = f"{counted(settings['cases'], 'case')} and {counted(settings['controls'], 'control')}"
    elif trait := _TRAITS.get(settings.get("trait_kind", "")):
        people += f" with {trait}"
    markers = counted(settings.get("markers", result.single_marker.height), "marker")
    return f"{people} at {markers} on {counted(result.table['chrom'].n_unique(), 'contig')}"


def _model(settings: Mapping[str, Any]) -> str:
    if settings.get("model") and settings["model"].get("disease_frequency", 0) is None:
        return f"The mode of inheritance was taken to be {settings['model']['mode']}."
    if settings.get("model"):
        return f"The disease model was: {plain(settings['model'])}."
    if settings.get("method") not in ("lod", "plod"):
        return "No one disease model was assumed: the score averages over allele frequencies and effect sizes."
    effect = "" if settings.get("trait_kind") == "binary" else ", with an effect adapted to the trait"
    return f"The disease model was the default, that of the paper's figure 7{effect}."


def methods(result: ScanResult, version: str = __version__) -> str:
    """A paragraph for a paper, from the run's own settings."""
    settings, permutations = result.settings, len(result.maxima)
    method = settings.get("method", "")
    score = _SCORES.get(method, "a LOD score")
    if method != "founder" and settings.get("window"):
        score += f", in sliding windows of {counted(settings['window'], 'marker')}"
    sentences = [
        f"We analysed {sample(result)} with allel_retroarg {version}, which builds on the retrospective ancestral "
        "recombination graph of Hartman and Hössjer (2007).",
        f"We scored {counted(result.table.height, 'position')} by {score}.",
        _model(settings),
    ]
    if method == "plod":
        size = settings.get("subsets") or 2
        sentences.append(
            f"The subsets were {f'all those of {size} samples' if isinstance(size, int) else 'a given list'}."
        )
    if settings.get("covariates"):
        sentences.append(f"Scores were adjusted for {counted(settings['covariates'], 'covariate column')}.")
    if settings.get("condition"):
        sentences.append(f"The scan was conditioned on {plain(settings['condition'])}.")
    account, relabelled = settings.get("null") or {}, "the phenotype"
    if account.get("share") or account.get("components_adjusted"):
        sentences.append(f"The null model allowed for {null_facts(settings)['Allowed for']}.")
        relabelled = "that model's residuals"
    if failed := settings.get("failed_assays"):
        sentences.append(f"We left out {counted(len(failed), 'marker')} whose calls looked like a failed assay.")
    if permutations:
        within = f" within {settings['strata']:,} strata" if (settings.get("strata") or 0) > 1 else ""
        sentences.append(
            f"Significance came from {counted(permutations, 'permutation')} of {relabelled}{within} "
            f"(seed {settings.get('seed')}); scan-wide p-values compare each score with the highest score of each "
            "permutation, as (b + 1) / (Q + 1) for b of Q permutations that reach it."
        )
        if (level := result.threshold(ALPHA)) is not None:
            sentences.append(f"A scan-wide p-value of {ALPHA} corresponded to LOD {lod(level)}.")
        if settings.get("refine"):
            sentences.append(f"The peaks' pointwise p-values had up to {counted(settings['refine'], 'permutation')}.")
    else:
        sentences.append("No permutations were run, so the scores have no p-values.")
    if result.single_marker.height:
        same = "samples and permutations" if permutations else "samples"
        sentences.append(f"Each marker was also tested alone, by a trend test on the same {same}.")
    names = {"scan": "the scan", "single_marker": "the trend test"}
    factors = [f"{v:.2f} for {names[k]}" for k, v in (settings.get("inflation") or {}).items() if v and k in names]
    if factors:
        sentences.append(f"The inflation factor λ was {' and '.join(factors)}.")
    if result.carriers.height:
        sentences.append(
            "At each peak, a second pass gave the locus's 95% interval and each sample's probability of carrying the "
            "founder haplotype, given both genotypes and phenotype; those with a probability of at least "
            f"{CARRIER_PROBABILITY} were called carriers."
        )
    else:
        sentences.append("Each peak's position and interval were read from the LOD curve.")
    return " ".join(sentences)
