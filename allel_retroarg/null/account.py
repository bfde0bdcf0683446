"""What was found and done about relatedness, in words."""

from collections.abc import Mapping
from typing import Any

from allel_retroarg.errors import counted, listing

_RELATIVES = ("a duplicate", "a first-degree relative", "a second-degree relative")
_GIVE_MORE = "Give the whole genome with --region, or name genome-wide genotypes of the same samples with --kinship."


def caution(settings: Mapping[str, Any]) -> str | None:
    """What a reader must know before believing any p-value, if relatedness could not be allowed for."""
    account = settings.get("null")
    if account is None:
        return None
    if account.get("determined"):
        cause = "Ancestry" if account["components_adjusted"] else "What is held fixed"
        return f"{cause} determines the trait, so no two samples can be compared, and no locus can be found."
    return {
        "off": "Kinship was turned off, so the p-values hold only if the samples are unrelated and of one ancestry.",
        "too short": "The input is too short to judge relatedness or ancestry, so the p-values hold only if the "
        f"samples are unrelated and of one ancestry. {_GIVE_MORE}",
        "ancestry only": "The input is too short to judge relatedness well, though ancestry was looked for. "
        f"Close relatives may still give a false peak. {_GIVE_MORE}",
    }.get(account["basis"])


def null_facts(settings: Mapping[str, Any]) -> dict[str, str]:
    """Lines of a summary, by label."""
    account, lines = settings.get("null"), {"Caution": caution(settings)}
    if account and account["basis"] not in ("off", "too short"):
        lines |= {"Relatedness": _found(account), "Allowed for": _done(account)}
    if failed := settings.get("failed_assays"):
        names = (name or f"{chrom}:{pos:,}" for chrom, pos, name in failed)
        lines["Failed assays"] = (
            f"{len(failed):,} left out, as calls that follow the trait belie their neighbours ({listing(names, 3)})"
        )
    lines["Inflation"] = _inflation(settings.get("inflation") or {})
    return {label: text for label, text in lines.items() if text}


def _found(account: Mapping[str, Any]) -> str:
    parts = [counted(account["components"], "axis of ancestry or descent", "axes of ancestry or descent")]
    if account["related"] is not None:
        degrees = (
            f"{count:,} with {name}"
            for name, count in zip(_RELATIVES, account["related"].values(), strict=True)
            if count
        )
        parts.insert(0, f"samples: {', '.join(degrees)}" if any(account["related"].values()) else "no close relatives")
    source = (
        "the matrix given"
        if account["basis"] == "matrix"
        else f"{account['markers']:,} markers over {account['cm']:,.0f} cM"
    )
    return f"{'; '.join(parts)} (from {source})"


def _done(account: Mapping[str, Any]) -> str:
    parts = [f"kinship, which explains about {account['share']:.0%} of the variance"] if account["share"] else []
    if account["components_adjusted"]:
        parts.append(counted(account["components_adjusted"], "principal component"))
    if account["factor"] >= 1.005:
        parts.append(f"the level of the whole genome, which raises the bar by {account['factor'] - 1:.0%}")
    return "; ".join(parts) or "nothing needed, so phenotypes were shuffled freely"


def _inflation(found: Mapping[str, float | None]) -> str:
    before, after, scan, above = (found.get(name) for name in ("unadjusted", "single_marker", "scan", "scan_above"))
    parts = [] if after is None else [f"{after:.2f} for single markers"]
    if after is not None and before is not None and abs(before - after) >= 0.005:
        parts[0] += f" ({before:.2f} before kinship)"
    if scan is not None or above is not None:
        parts.append(f"{scan:.2f} for the scan" if above is None else f"over {above:.0f} for the scan")
    return "λ = " + ", ".join(parts) if parts else ""
