"""Join scans of separate contigs into the result that one scan of them all gives."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.engine.assemble import assemble
from allel_retroarg.engine.peaks import Findings, list_peaks
from allel_retroarg.engine.result import ScanResult
from allel_retroarg.errors import InputError, listing
from allel_retroarg.model.contigs import contig_key

_MUST_AGREE = ("method", "window", "model", "subsets", "permutations", "seed", "refine", "fine_map")


def merge(results: Iterable[ScanResult], *, names: Sequence[str] | None = None, partial: bool = False) -> ScanResult:
    """One result, with family-wise p-values over all the contigs, from scans of the same people, options and seed.

    Contigs come in the order of the genotype file's header, or failing that by number. `names` are for messages.
    A contig whose scan seems to be missing is refused, unless `partial` says that this is meant.
    """
    parts = list(results)
    if not parts:
        raise InputError("There is nothing to merge. Give the results of at least one scan.")
    names = names or [f"scan {k + 1}" for k in range(len(parts))]
    _check_agreement(parts, names)
    owner = _owners(parts, names)
    if not partial and (missing := _missing(list(owner), parts)):
        raise InputError(
            f"No scan holds contig {listing(missing, 12)}, so the p-values would not be genome-wide. Run what is "
            "missing and add it, or give --partial (in Python, partial=True) if it is left out on purpose."
        )
    contigs = _in_order(list(owner), parts)
    parts = [parts[k] for k in dict.fromkeys(owner[name] for name in contigs)]

    def joined(field: str) -> pl.DataFrame:
        frame = pl.concat([getattr(part, field) for part in parts])
        return frame.sort(pl.col("chrom").cast(pl.Enum(contigs)), maintain_order=True)

    maxima = np.max([part.maxima for part in parts], axis=0)
    single_marker_maxima = np.max([part.single_marker_maxima for part in parts], axis=0)
    findings = list_peaks([Findings(part.peaks, part.carriers, part.founders) for part in parts], maxima, contigs)
    settings = {name: value for name, value in parts[0].settings.items() if name != "inputs"}
    settings["markers"] = sum(part.settings["markers"] for part in parts)
    settings["failed_assays"] = [row for part in parts for row in part.settings.get("failed_assays", ())]
    # Parts that were given different genotypes have nulls of their own, and the whole is as good as the worst.
    least_informed = min(parts, key=lambda part: part.settings.get("null", {}).get("cm", 0))
    settings |= {name: value for name, value in least_informed.settings.items() if name == "null"}
    lengths = {name: length for part in parts for name, length in part.contig_lengths.items()}
    tables = joined("table"), joined("single_marker")
    return assemble(
        *tables, findings, least_informed.samples, maxima, single_marker_maxima, settings, _audit(parts), lengths
    )


def _check_agreement(parts: Sequence[ScanResult], names: Sequence[str]) -> None:
    first = parts[0].settings
    for part, name in zip(parts[1:], names[1:], strict=True):
        for option in _MUST_AGREE:
            here, there = part.settings.get(option), first.get(option)
            if here != there and (option != "seed" or first["permutations"]):
                raise InputError(
                    f"{name} has {option} {here}, but {names[0]} has {there}. "
                    f"Scans merge only if they share their relabellings and scores: give them all the same {option}."
                )
        if part.settings.get("fingerprint") != first.get("fingerprint"):
            raise InputError(
                f"{name} ({part.settings['people']:,} samples) and {names[0]} ({first['people']:,}) differ in their "
                "samples or the samples' order, trait, covariates, strata, conditions or use of kinship, or in the "
                "version of allel_retroarg. Make those the same. If a filter drops other samples on each contig, list "
                "the samples to keep and turn it off."
            )


def _owners(parts: Sequence[ScanResult], names: Sequence[str]) -> dict[str, int]:
    """The part that holds each contig."""
    owner: dict[str, int] = {}
    for k, part in enumerate(parts):
        for contig in part.table["chrom"].unique(maintain_order=True):
            if owner.setdefault(contig, k) != k:
                raise InputError(
                    f"{names[owner[contig]]} and {names[k]} both hold contig {contig}. "
                    "Give each contig once, scanned whole in one run."
                )
    return owner


def _missing(contigs: list[str], parts: Sequence[ScanResult]) -> list[str]:
    """The inputs' contigs that no part holds. With a file for each, only a gap in their numbers can tell."""
    inputs = [list(part.audit.get("genotypes", {}).get("contigs", ())) for part in parts]
    expected = {contig_key(name): name for names in inputs for name in names}
    held = {contig_key(name) for name in contigs}
    numbers = [int(key) for key in held if key.isdecimal() and len(key) < 3]
    from_files = all("genotypes" in part.audit for part in parts)
    one_input = any(held <= set(map(contig_key, names)) for names in inputs)
    if from_files and not one_input and 2 * len(numbers) > max(numbers, default=0):
        expected = {str(k): str(k) for k in range(1, max(numbers))} | expected
    return [name for key, name in expected.items() if key not in held]


def _in_order(contigs: list[str], parts: Sequence[ScanResult]) -> list[str]:
    wanted = set(contigs)
    for part in parts:
        if wanted <= set(part.contig_lengths):
            return [name for name in part.contig_lengths if name in wanted]
    return sorted(contigs, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))


def _audit(parts: Sequence[ScanResult]) -> Mapping[str, Any]:
    """Every part's audit, with the inputs and warnings of them all and a summary that says each thing once."""
    audits = [part.audit for part in parts]
    labels = [", ".join(part.table["chrom"].unique(maintain_order=True)) for part in parts]
    rows = [[tuple(row) for row in audit.get("summary", ())] for audit in audits]
    common = [row for row in rows[0] if all(row in other for other in rows)]
    own = [
        (f"{row[0]} ({label})", row[1])
        for label, some in zip(labels, rows, strict=True)
        for row in some
        if row not in common
    ]
    return {
        "inputs": list({repr(entry): entry for audit in audits for entry in audit.get("inputs", ())}.values()),
        "summary": [list(row) for row in common + own],
        "warnings": list(dict.fromkeys(warning for audit in audits for warning in audit.get("warnings", ()))),
        "parts": [{**part.audit, "options": part.settings.get("inputs")} for part in parts],
    }
