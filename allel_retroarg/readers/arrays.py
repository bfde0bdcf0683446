"""Arrays to a Study or a Cohort, by the same route and with the same checks as files."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict, cast

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError
from allel_retroarg.model.audit import summarised
from allel_retroarg.model.cohort import Cohort
from allel_retroarg.model.contigs import contig_key, whole_positions
from allel_retroarg.model.genetic_map import DEFAULT_CM_PER_MB, GeneticMap
from allel_retroarg.model.genotypes import ArraySource
from allel_retroarg.model.phenotype import Phenotype, TraitKind, build_phenotype, complete
from allel_retroarg.model.study import Study
from allel_retroarg.qc.groups import Groups
from allel_retroarg.qc.markers import runs
from allel_retroarg.qc.sex_chromosomes import SEXES, UNKNOWN
from allel_retroarg.qc.species import Species
from allel_retroarg.readers.assemble import Assembly
from allel_retroarg.readers.genotypes.callset import BareArray
from allel_retroarg.readers.genotypes.load import load_files
from allel_retroarg.readers.genotypes.store import Request
from allel_retroarg.readers.kinship import Kinship
from allel_retroarg.readers.map_choice import MapChoice
from allel_retroarg.readers.options import Options
from allel_retroarg.readers.panel import with_panel
from allel_retroarg.readers.sheets.arrays import by_sample, variables_by_sample
from allel_retroarg.readers.sheets.people import SampleFilter
from allel_retroarg.readers.sheets.sheet import People

logger = logging.getLogger(__name__)

_LONG_BP, _RATES = 500_000, (0.04, 1000)  # the cM/Mb that are credible over such a length
NO_VALUE = "with a missing trait, covariate or stratum"


class ArrayOptions(TypedDict, total=False):
    """What goes with an array of genotypes, and what a Study holds already. `scan` describes each."""

    cm: Any
    covariates: Any
    strata: Any
    kind: TraitKind | None
    missing: Any
    kinship: Any
    panel: Any
    chrom: Any
    samples: Any
    ids: Any
    alleles: Any
    phased: Any
    sex: Any
    sex_linked: Any
    min_call_rate: float | None


def as_study(g: Any, pos: Any, y: Any, arrays: Mapping[str, Any], *, every_marker: bool = False) -> Study:
    """A Study as it is, or that of arrays. With `every_marker`, no marker of the arrays is dropped."""
    if not isinstance(g, Study) and (pos is None or y is None):
        raise InputError("Give genotypes, positions and a trait, as in scan(g, pos, y), or a Study from read_study.")
    return cast(Study, as_cohort(g, pos, y, arrays, every_marker=every_marker))


def as_cohort(g: Any, pos: Any, y: Any, arrays: Mapping[str, Any], *, every_marker: bool = False) -> Cohort:
    """A Study or a Cohort as it is; or that of arrays with their ArrayOptions, which is a Study if there is a `y`."""
    for name in arrays.keys() - ArrayOptions.__annotations__:
        raise TypeError(f"got an unexpected keyword argument {name!r}")
    given = [name for name, value in {"pos": pos, "y": y, **arrays}.items() if value is not None]
    if isinstance(g, Cohort):
        if given == ["kinship"] and isinstance(arrays["kinship"], bool):
            return replace(g, kinship=arrays["kinship"])
        if given:
            name = type(g).__name__
            raise InputError(f"A {name} is complete, so `{given[0]}` cannot be given with it. Give it to read_study.")
        return g
    if pos is None:
        raise InputError("Give genotypes with their positions, `pos`, or what read_study or read_cohort returns.")
    if y is None and (idle := [name for name in given if name in ("covariates", "strata", "kind", "missing")]):
        raise InputError(f"`{idle[0]}` has no use without a trait. Give `y`, or leave it out.")
    return _from_arrays(g, pos, y, arrays, every_marker)


def _from_arrays(g: Any, pos: Any, y: Any, arrays: Mapping[str, Any], every_marker: bool) -> Cohort:
    source, warnings = ArraySource(g, phased=arrays.get("phased")), list[str]()
    variants = _variants(pos, arrays, source.shape[0])
    samples = _samples(arrays.get("samples"), source.shape[1])
    kinship = Kinship(arrays.get("kinship"), samples, warnings, named=arrays.get("samples") is not None)
    phenotype = None if y is None else _phenotype(y, arrays, samples, warnings)
    names, options = samples.names, Options(min_call_rate=arrays.get("min_call_rate"))
    if arrays.get("phased") is True:
        options = replace(options, phased=True)

    request, maps = Request(options, warnings=warnings), _maps(arrays, variants, warnings)
    file = BareArray(source, samples.people, variants)
    loaded = load_files([file], [np.flatnonzero(samples.kept)], request, Species())
    groups = [] if phenotype is None else [Groups.of(np.arange(len(names)), phenotype, len(names))]
    sexes = _sexes(arrays.get("sex"), samples)
    assembly = Assembly(names, sexes, groups, Species(), maps, options, warnings, every_marker)
    cohort, calls = assembly.run(loaded)
    cohort = replace(kinship.attach(cohort, assembly, request), given=(variants.height, loaded.markers["row"]))
    cohort = with_panel(cohort, arrays.get("panel"), Species(), request)
    audit = cohort.audit | {"people": samples.audit(), "warnings": warnings}
    for warning in warnings:
        logger.warning("%s", warning)
    if phenotype is None:
        return replace(cohort, audit=summarised(audit))
    return Study.of(cohort, phenotype, summarised(audit | {"calls": calls[0]}))


def _samples(given: Any, count: int) -> SampleFilter:
    if count < 2:
        raise InputError("The genotypes hold fewer than two samples, which cannot be compared. Add a reference panel.")
    names = pl.int_range(count, eager=True).cast(pl.String) if given is None else _text(given, "samples", count)
    if names.n_unique() < count or names.has_nulls():
        raise InputError("`samples` has a repeated or missing name. Give each sample a name of its own.")
    return SampleFilter(People(BareArray.name, [""] * count, names.to_list()), np.ones(count, bool))


def _phenotype(y: Any, arrays: Mapping[str, Any], samples: SampleFilter, warnings: list[str]) -> Phenotype:
    """Leaves out the samples that lack a value."""
    covariates, strata, kind = (arrays.get(name) for name in ("covariates", "strata", "kind"))
    named = None if arrays.get("samples") is None else samples.people.names
    tables = variables_by_sample(y, covariates, strata, kind, named, arrays.get("missing"))
    keep = complete(tables)
    if len(keep) != len(samples.kept):
        raise InputError(
            f"y has {len(keep)} values, but the genotypes have {len(samples.kept)} samples. "
            "Give the genotypes as (variants, samples, ploidy), and y in the same order of samples."
        )
    phenotype = build_phenotype(tables, kind, keep & samples.kept)
    if not keep.all():
        warnings.append(f"{(~keep).sum()} of {len(keep)} samples are left out, {NO_VALUE}.")
        samples.drop(~keep, NO_VALUE)
    return phenotype


def _text(values: Any, name: str, length: int) -> pl.Series:
    array = np.asarray(values)
    if array.shape != (length,):
        raise InputError(f"`{name}` must have the shape ({length},), to match the genotypes, not {array.shape}.")
    return pl.Series(array.tolist(), strict=False).cast(pl.String)


def _sexes(given: Any, samples: SampleFilter) -> np.ndarray:
    if given is None:
        return np.full(samples.kept.sum(), UNKNOWN)
    given = by_sample("sex", given, samples.people.names)
    labels = _text(given, "sex", len(samples.kept)).fill_null("0").str.to_lowercase().str.strip_suffix(".0")
    codes = SEXES | dict.fromkeys(["0", "-9", "nan", "na", "", "u", "unknown"], UNKNOWN)
    if (odd := labels.filter(~labels.is_in(list(codes)))).len():
        raise InputError(f"`sex` holds {odd[0]!r}. Write 1, M or male, and 2, F or female; 0 or None is unknown.")
    return labels.replace_strict(codes).to_numpy()[samples.kept]


def _variants(pos: Any, arrays: Mapping[str, Any], count: int) -> pl.DataFrame:
    """The table of a BareArray."""
    if not count:
        raise InputError("The genotypes have no variants. Give at least one.")
    bp = whole_positions(pos, "pos")
    chrom, ids, alleles, linked = (arrays.get(name) for name in ("chrom", "ids", "alleles", "sex_linked"))
    if len(bp) != count:
        raise InputError(f"`pos` has {len(bp)} positions, but the genotypes have {count} variants.")
    if (bp != np.asarray(pos, np.float64)).any():
        raise InputError("`pos` must hold whole numbers of bp. Give genetic positions as `cm`.")
    if chrom is None and (back := np.flatnonzero(np.diff(bp) < 0) + 1).size:
        raise InputError(
            f"The positions are not sorted: {bp[back[0]]:,} at index {back[0]} follows {bp[back[0] - 1]:,}, as if they "
            "were on several contigs. Give `chrom`, and they are sorted for you."
        )
    if alleles is not None and len(alleles) != count:
        raise InputError(f"`alleles` must have a row for each of the {count} variants, with REF first.")
    if linked is not None and np.shape(linked) not in ((), (count,)):
        raise InputError(f"`sex_linked` must be True, False or have a value for each of the {count} variants.")
    nothing, chrom = pl.lit(None, pl.String), "1" if chrom is None else chrom
    frame = pl.DataFrame({"pos": bp}).with_columns(
        chrom=_text(chrom, "chrom", count) if np.ndim(chrom) else pl.lit(str(chrom)),
        id=nothing if ids is None else _text(ids, "ids", count),
        alleles=nothing if alleles is None else pl.Series([_joined(row) for row in alleles], dtype=pl.String),
    )
    if frame["chrom"].has_nulls():
        raise InputError(f"The variant at index {frame['chrom'].is_null().arg_max()} has no contig. Leave it out.")
    return frame if linked is None else frame.with_columns(sex_linked=np.full(count, linked, bool))


def _joined(alleles: Any) -> str:
    """Without the empty text that pads scikit-allel's ALT."""
    return "\t".join(each.decode() if isinstance(each, bytes) else str(each) for each in alleles if each or each == 0)


def _maps(arrays: Mapping[str, Any], variants: pl.DataFrame, warnings: list[str]) -> MapChoice:
    cm, named = arrays.get("cm"), arrays.get("chrom") is not None
    contigs = variants["chrom"].unique(maintain_order=True).to_list()
    if isinstance(cm, GeneticMap):
        if len(contigs) > 1 and len(cm.pos) > 2:
            raise InputError("A GeneticMap is for one contig. Give `cm` as a dictionary with a map for each contig.")
        maps = dict.fromkeys(contigs, cm)
    elif isinstance(cm, Mapping):
        maps = {str(name): value for name, value in cm.items()}
        if len(maps) == len(contigs) == 1 and ("" in maps or not named):  # as `read_map` gives one contig's
            maps = dict(zip(contigs, maps.values(), strict=True))
        known = {contig_key(name) for name, value in maps.items() if isinstance(value, GeneticMap)}
        for name in (name for name in contigs if contig_key(name) not in known):
            raise InputError(f"`cm` has no GeneticMap for contig {name}. Its keys are {', '.join(maps)}.")
    elif cm is not None and np.shape(cm) != (variants.height,):
        raise InputError(f"`cm` must be a GeneticMap or have a value for each of the {variants.height} variants.")
    elif cm is None or not np.any(cm):
        logger.info("There is no genetic map, so %g cM/Mb is used.", DEFAULT_CM_PER_MB)
        return MapChoice(None, DEFAULT_CM_PER_MB, None, warnings)
    else:
        ordered = variants.with_row_index().sort("chrom", "pos", maintain_order=True)
        pos, cm = ordered["pos"].to_numpy(), np.asarray(cm)[ordered["index"].to_numpy()]
        maps = {name: GeneticMap(pos[part], cm[part]) for name, part in runs(ordered["chrom"])}
        length = sum(np.ptp(one.pos) for one in maps.values())
        rate = 1e6 * sum(np.ptp(one.cm) for one in maps.values()) / max(length, 1)
        if length >= _LONG_BP and not _RATES[0] < rate < _RATES[1]:
            warnings.append(f"`cm` implies {rate:.2g} cM/Mb. It should be in centimorgans, not Morgans or bp.")
    return MapChoice(maps, None, None, [])
