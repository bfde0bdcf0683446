"""The record of what was read, kept and dropped, and the same in words. docs/quality.md describes each entry."""

from collections.abc import Iterator
from typing import Any, NotRequired, TypedDict

from allel_retroarg.errors import counted, listing


class GenotypesAudit(TypedDict):
    name: str
    format: str
    contigs: list[str]


class PeopleAudit(TypedDict):
    genotyped: int
    kept: int
    dropped: dict[str, list[str]]


class MarkersAudit(TypedDict):
    read: int
    kept: int
    dropped: dict[str, int]
    examples: dict[str, list[str]]
    multiallelic: int
    min_call_rate: dict[str, float]


class CallsAudit(TypedDict, total=False):
    phased: bool
    half_calls: int
    masked: int
    rate: float
    mostly_missing: list[str]
    rate_cases: float
    rate_controls: float
    differs: bool
    markers_that_differ: int
    examples: list[str]


class ImputationAudit(TypedDict):
    dosage: str | None
    quality: str
    min_info: float
    reliable: int


class SexAudit(TypedDict):
    contigs: list[str]
    system: str
    males: int
    females: int
    sex_unknown: int
    sex_from_calls: int
    sex_conflicts: list[str]
    par_from: str
    par_markers: int
    male_heterozygous_calls: int


class RelativesAudit(TypedDict, total=False):
    not_checked: str
    markers: int
    duplicates: list[list[Any]]
    first_degree: list[list[Any]] | None


class KinshipAudit(TypedDict):
    source: str
    markers: NotRequired[int]


class Audit(TypedDict, total=False):
    """JSON values only. Arrays have no entries on files, a Cohort none on a trait, and a merged run has `parts`."""

    genotypes: GenotypesAudit
    inputs: list[dict[str, Any]]
    sheet: dict[str, Any]
    trait: dict[str, Any]
    covariates: dict[str, str]
    strata: dict[str, Any]
    people: PeopleAudit
    markers: MarkersAudit
    calls: CallsAudit
    imputation: ImputationAudit | None
    x: SexAudit | None
    map: dict[str, Any]
    relatives: RelativesAudit
    kinship: KinshipAudit
    panel: dict[str, Any]
    estimate: dict[str, Any]
    warnings: list[str]
    summary: list[list[str]]
    parts: list[dict[str, Any]]


def summarised(audit: Audit) -> Audit:
    """The audit with its `summary`: rows of a label and a text."""
    rows = [*_people(audit), *_trait(audit), *_markers(audit), *_map(audit["map"]), *_checks(audit)]
    if panel := audit.get("panel"):
        rows.append(("Panel", "{name}: the phase of {samples:,} samples at {markers:,} markers".format(**panel)))
    return audit | {"summary": [list(row) for row in rows]}


def _people(audit: Audit) -> Iterator[tuple[str, str]]:
    if genotypes := audit.get("genotypes"):
        yield "Genotypes", f"{genotypes['name']} ({genotypes['format']})"
    if sheet := audit.get("sheet"):
        text = f"{sheet['name']}: {counted(sheet['matched'], 'ID')} matched"
        if strangers := sheet["not_genotyped"]:
            text += f", {len(strangers):,} not genotyped ({listing(strangers, 3)})"
        yield "Sheet", text
    people = audit["people"]
    yield "Samples", f"{people['kept']:,} of {people['genotyped']:,} kept"
    for reason, names in people["dropped"].items():
        yield "Samples dropped", f"{len(names):,} {reason} ({listing(names, 3)})"


def _trait(audit: Audit) -> Iterator[tuple[str, str]]:
    if not (trait := audit.get("trait")):
        return
    text = f"{trait['column']}, {trait['kind']}: {trait['coding']}"
    if trait["kind"] == "binary":
        text += f"; {counted(trait['cases'], 'case')}, {counted(trait['controls'], 'control')}"
    elif trait["kind"] == "ordinal":
        text += f"; samples in each category: {listing(trait['counts'], 12)}"
    elif trait["kind"] == "quantitative":
        text += f", from {trait['lowest']:g} to {trait['highest']:g}"
    yield "Trait", text
    if audit["covariates"]:
        yield "Covariates", listing((f"{name} ({kind})" for name, kind in audit["covariates"].items()), 30)
    if audit["strata"]["columns"]:
        yield "Strata", f"{audit['strata']['count']:,}, by {listing(audit['strata']['columns'])}"


def _markers(audit: Audit) -> Iterator[tuple[str, str]]:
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
    for count, what in ((calls["half_calls"], "half call"), (calls["masked"], "call of low GQ or DP")):
        if count:
            text += f"; {counted(count, what, what.replace('call', 'calls'))} set to missing"
    yield "Calls", text
    if imputed := audit["imputation"]:
        used = f"dosages from {imputed['dosage']}" if imputed["dosage"] else "calls only, with no dosages"
        quality = f"quality ({imputed['quality']}) of {imputed['min_info']:g} or more"
        yield "Imputation", f"{used}; {quality}; {counted(imputed['reliable'], 'marker')} good enough for haplotypes"
    if x:
        yield (
            x["system"][0],
            f"{listing(x['contigs'], 3)}: {counted(x['males'], 'male')}, {counted(x['females'], 'female')}, "
            f"{x['sex_unknown']:,} of unknown sex; {counted(x['par_markers'], 'pseudo-autosomal marker')}, by "
            f"{x['par_from']}; {counted(x['male_heterozygous_calls'], 'heterozygous call')} of "
            f"{'males' if x['system'] == 'XY' else 'females'} set to missing",
        )


def _map(entry: dict[str, Any]) -> Iterator[tuple[str, str]]:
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


def _checks(audit: Audit) -> Iterator[tuple[str, str]]:
    relatives, estimate = audit["relatives"], audit["estimate"]
    if "not_checked" in relatives:
        yield "Relatives", f"not checked: {relatives['not_checked']}"
    else:
        parts = []
        for pairs, what in ((relatives["duplicates"], "duplicate"), (relatives["first_degree"], "first-degree")):
            if pairs is None:
                parts.append("too little of the genome to tell relatives")
            else:
                who = f" ({listing((f'{one} and {other}' for one, other, _ in pairs), 3)})" if pairs else ""
                parts.append(counted(len(pairs), f"{what} pair") + who)
        yield "Relatives", f"{'; '.join(parts)} (on {relatives['markers']:,} markers)"
    kinship = audit["kinship"]
    yield "Kinship", kinship["source"] + (f" ({counted(kinship['markers'], 'marker')})" if "markers" in kinship else "")
    seconds = estimate["seconds"]
    size, unit = (1, "s") if seconds < 120 else (60, "min") if seconds < 7200 else (3600, "h")
    time = f"{seconds / size:.0f} {unit}"
    yield (
        "Estimate",
        f"about {time} and {estimate['bytes'] / 1e9:.1f} GB for the default scan, "
        f"with {estimate['permutations']:,} permutations on one thread",
    )
