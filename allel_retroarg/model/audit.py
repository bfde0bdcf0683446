"""A study's audit in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from allel_retroarg.errors import counted, listing


def audit_rows(audit: Mapping[str, Any]) -> list[tuple[str, str]]:
    """(label, text) rows that say what was matched, kept and dropped, and why. Empty for a scan of bare arrays."""
    if "genotypes" not in audit:
        return []
    return [*_people(audit), *_markers(audit), *_map(audit["map"]), *_checks(audit)]


def _people(audit: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    people, sheet, trait = audit["people"], audit["sheet"], audit["trait"]
    yield "Genotypes", f"{audit['genotypes']['name']} ({audit['genotypes']['format']})"
    text = f"{sheet['name']}: {counted(sheet['matched'], 'ID')} matched"
    if strangers := sheet["not_genotyped"]:
        text += f", {len(strangers):,} not genotyped ({listing(strangers, 3)})"
    yield "Sheet", text
    yield "People", f"{people['kept']:,} of {people['genotyped']:,} kept"
    for reason, names in people["dropped"].items():
        yield "People dropped", f"{len(names):,} {reason} ({listing(names, 3)})"
    text = f"{trait['column']}, {trait['kind']}: {trait['coding']}"
    if trait["kind"] == "binary":
        text += f"; {counted(trait['cases'], 'case')}, {counted(trait['controls'], 'control')}"
    elif trait["kind"] == "ordinal":
        text += f"; people in each category: {listing(trait['counts'], 12)}"
    elif trait["kind"] == "quantitative":
        text += f", from {trait['lowest']:g} to {trait['highest']:g}"
    yield "Trait", text
    if audit["covariates"]:
        yield "Covariates", listing((f"{name} ({kind})" for name, kind in audit["covariates"].items()), 30)
    if audit["strata"]["columns"]:
        yield "Strata", f"{audit['strata']['count']:,}, by {listing(audit['strata']['columns'])}"


def _markers(audit: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    markers, calls, x = audit["markers"], audit["calls"], audit["x"]
    text = f"{markers['kept']:,} of {markers['read']:,} kept, on {counted(len(audit['map']['contigs']), 'contig')}"
    yield "Markers", text + (f"; {markers['multiallelic']:,} multi-allelic" if markers["multiallelic"] else "")
    for reason, count in markers["dropped"].items():
        if reason == "low call rate":
            examples = ["below " + " or ".join(f"{rate:g}" for rate in sorted(set(markers["min_call_rate"].values())))]
        else:
            examples = markers["examples"].get(reason, [])[:3]
            examples = examples + ["..."] * (0 < len(examples) < count)
        yield "Markers dropped", f"{count:,} {reason}" + (f" ({', '.join(examples)})" if examples else "")
    text = f"{'phased' if calls['phased'] else 'unphased'}; {calls['rate']:.2%} missing"
    if calls["rate"] and "differs" in calls:
        verdict = ", a clear difference" if calls["differs"] else ""
        text += f" (cases {calls['rate_cases']:.2%}, controls {calls['rate_controls']:.2%}{verdict})"
    if calls.get("markers_that_differ"):
        text += f"; missing unevenly at {counted(calls['markers_that_differ'], 'kept marker')}"
    for key, what in (("half_calls", "half call"), ("masked", "call of low GQ or DP")):
        if calls[key]:
            text += f"; {counted(calls[key], what, what.replace('call', 'calls'))} set to missing"
    yield "Calls", text
    if x:
        yield (
            "X",
            f"{counted(x['males'], 'male')}, {counted(x['females'], 'female')}, {x['sex_unknown']:,} of unknown sex; "
            f"{counted(x['par_markers'], 'pseudo-autosomal marker')}, by {x['par_from']}; "
            f"{counted(x['male_heterozygous_calls'], 'heterozygous call')} of males set to missing",
        )


def _map(entry: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    contigs = list(entry["contigs"].values())
    cm = sum(contig["cm"] for contig in contigs)
    mb = sum(contig["marker_span"][1] - contig["marker_span"][0] for contig in contigs) / 1e6
    text = f"{entry['source']} ({entry['reading']}); the markers span {mb:,.2f} Mb and {cm:,.2f} cM"
    if any(contig["map_span"] for contig in contigs):
        text += f", {cm / mb:.2f} cM/Mb" if mb else ""
        text += f"; {sum(contig['markers_outside'] for contig in contigs):,} beyond the map"
        if len(contigs) == 1:
            text += "'s {:,}-{:,} bp".format(*contigs[0]["map_span"])
    yield "Map", text


def _checks(audit: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    relatives, estimate = audit["relatives"], audit["estimate"]
    if "not_checked" in relatives:
        yield "Relatives", f"not checked: {relatives['not_checked']}"
    else:
        parts = []
        for key, what in (("duplicates", "duplicate pair"), ("first_degree", "first-degree pair")):
            if (pairs := relatives[key]) is None:
                parts.append("too little of the genome to tell relatives")
            else:
                who = f" ({listing((f'{one} and {other}' for one, other, _ in pairs), 3)})" if pairs else ""
                parts.append(counted(len(pairs), what) + who)
        yield "Relatives", f"{'; '.join(parts)} (on {relatives['markers']:,} markers)"
    seconds = estimate["seconds"]
    time = (
        f"{seconds:.0f} s"
        if seconds < 120
        else f"{seconds / 60:.0f} min"
        if seconds < 7200
        else f"{seconds / 3600:.0f} h"
    )
    yield (
        "Estimate",
        f"about {time} and {estimate['bytes'] / 1e9:.1f} GB for the default scan, "
        f"with {estimate['permutations']:,} permutations on one thread",
    )
