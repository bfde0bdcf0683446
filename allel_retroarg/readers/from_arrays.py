"""A study from arrays. No marker is filtered, so the published scores are those of exactly the markers given."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError
from allel_retroarg.model.contigs import whole_positions
from allel_retroarg.model.genetic_map import DEFAULT_CM_PER_MB, GeneticMap
from allel_retroarg.model.genotypes import ABSENT, ArraySource
from allel_retroarg.model.phenotype import PLINK_MISSING, Phenotype, TraitKind, far_nines, has_values, make_phenotype
from allel_retroarg.model.study import Study

logger = logging.getLogger(__name__)

_X_MARKERS, _MOST_HOMOZYGOUS = 2000, 0.2
_LONG_BP, _RATES = 500_000, (0.04, 1000)  # the cM/Mb that are credible over such a length
NO_VALUE = "with a missing trait, covariate or stratum"


def study_from_arrays(
    g: Any,
    pos: Any,
    y: Any,
    *,
    cm: Any = None,
    covariates: Any = None,
    strata: Any = None,
    kind: TraitKind | None = None,
    chrom: Any = None,
    samples: Any = None,
    ids: Any = None,
    alleles: Any = None,
    phased: Any = None,
    sex_linked: Any = None,
) -> Study:
    """Check and align the array arguments of `scan`, leaving out and counting the people who lack a value."""
    source = ArraySource(g, phased=phased)
    variants, people = source.shape
    if not variants:
        raise InputError("The genotypes have no variants. Give at least one.")
    keep = has_values(y, covariates, strata)
    if len(keep) != people:
        raise InputError(
            f"y has {len(keep)} values, but the genotypes have {people} samples. "
            "Give the genotypes as (variants, samples, ploidy), and y in the same order of samples."
        )
    phenotype = make_phenotype(y, covariates, strata, kind=kind, keep=keep)
    if kind is None:
        _check_for_missing_codes(phenotype)
    names = pl.int_range(people, eager=True).cast(pl.String) if samples is None else _text(samples, "samples", people)
    if names.n_unique() < people or names.has_nulls():
        raise InputError("`samples` has a repeated or missing name. Give each person a name of their own.")
    dropped = {}
    if not keep.all():
        dropped[NO_VALUE] = names.filter(~keep).to_list()
        logger.warning("%d of %d people are left out, %s.", people - keep.sum(), people, NO_VALUE)
        source, names = ArraySource(g, phased=phased, people=np.flatnonzero(keep)), names.filter(keep)

    bp = whole_positions(pos, "pos")
    if len(bp) != variants:
        raise InputError(f"`pos` has {len(bp)} positions, but the genotypes have {variants} variants.")
    if (bp != np.asarray(pos, np.float64)).any():
        raise InputError("`pos` must hold whole numbers of bp. Give genetic positions as `cm`.")
    chrom = "1" if chrom is None else chrom
    contig = _text(chrom, "chrom", variants) if np.ndim(chrom) else pl.repeat(str(chrom), variants, eager=True)
    rows = _contig_rows(contig, bp)
    maps = _maps(cm, bp, rows)
    markers = pl.DataFrame(
        {
            "chrom": contig,
            "pos": bp,
            "cm": np.concatenate([maps[name].to_cm(bp[part]) for name, part in rows.items()]),
            "id": pl.Series(dtype=pl.String).clear(variants) if ids is None else _text(ids, "ids", variants),
            "alleles": _alleles(alleles, variants),
            "sex_linked": _sex_linked(sex_linked, rows, variants),
        }
    )
    _check_for_diploid_males(source, np.flatnonzero(markers["sex_linked"].to_numpy()), phenotype)
    audit = {"people": {"genotyped": people, "kept": len(names), "dropped": dropped}}
    return Study(markers, source, tuple(names), phenotype, maps, audit=audit)


def _check_for_missing_codes(phenotype: Phenotype) -> None:
    if phenotype.kind != "quantitative":
        return
    values = phenotype.values
    others = values[values != PLINK_MISSING]
    if len(others) < len(values) and others.min() > min(-1, PLINK_MISSING + 2 * others.std()):
        raise InputError(
            "y holds -9, far below its other values, which is PLINK's code for a missing value. Replace it with NaN, "
            'or pass kind="quantitative" if it is a measurement.'
        )
    levels = set(np.unique(values))
    # scikit-allel marks what is missing with -1.
    code = next((code for code in (-1, 9) if levels - {code} in ({0, 1}, {1, 2})), None) or far_nines(values)
    if code:
        raise InputError(
            f"y holds {code:.0f}, which looks like a code for a missing value. Replace it with NaN, "
            'or pass kind="quantitative" if it is a measurement.'
        )
    if levels == {0, 1, 2}:
        logger.warning("y holds 0, 1 and 2, read as measurements. For PLINK's coding, replace 0 with NaN.")


def _adjusted_for(values: np.ndarray, phenotype: Phenotype) -> bool:
    """Whether the strata and covariates explain most of the variance of `values` (people,)."""
    strata = np.zeros(len(values), np.intp) if phenotype.strata is None else phenotype.strata
    columns = np.column_stack([values, *([] if phenotype.covariates is None else phenotype.covariates.T)])
    within = np.column_stack([c - (np.bincount(strata, c) / np.bincount(strata))[strata] for c in columns.T])
    left = within[:, 0] - within[:, 1:] @ np.linalg.lstsq(within[:, 1:], within[:, 0])[0]
    return bool(left.var() < 0.2 * values.var())


def _check_for_diploid_males(source: ArraySource, rows: np.ndarray, phenotype: Phenotype) -> None:
    """Males coded as homozygous on X would turn any difference between the sexes into a peak."""
    if not len(rows):
        return
    start = rows[max(len(rows) - _X_MARKERS, 0) // 2]  # the middle, away from the pseudo-autosomal ends
    rows = rows[(rows >= start) & (rows < start + _X_MARKERS)]
    calls, half = source.read_with_half_calls(int(start), int(rows[-1]) + 1)
    first, second = np.moveaxis(calls.alleles[rows - start], 2, 0)
    if (second == ABSENT).any() or half[rows - start].all(axis=0).any():
        return
    hets = (first != second).sum(axis=0)
    homozygous = hets < 0.05 * hets.mean()
    if homozygous.mean() > _MOST_HOMOZYGOUS and not _adjusted_for(homozygous.astype(float), phenotype):
        raise InputError(
            f"{homozygous.sum():,} of {len(hets):,} people are homozygous throughout X, as males are when coded as "
            "diploid, so a trait that differs by sex would give false peaks. Put -2 in the second place of each "
            "male's calls, or give sex as `strata`; if everyone is diploid here, pass sex_linked=False."
        )


def _text(values: Any, name: str, length: int) -> pl.Series:
    array = np.asarray(values)
    if array.shape != (length,):
        raise InputError(f"`{name}` must have the shape ({length},), to match the genotypes, not {array.shape}.")
    return pl.Series(array.tolist(), strict=False).cast(pl.String)


def _contig_rows(contig: pl.Series, pos: np.ndarray) -> dict[str, slice]:
    rows: dict[str, slice] = {}
    start = 0
    for length, name in contig.rle().struct.unnest().iter_rows():
        if name is None or name in rows:
            fault = "has no contig" if name is None else f"returns to contig {name}"
            raise InputError(f"The variant at index {start} {fault}. Sort the variants by contig and position.")
        rows[name] = slice(start, start + length)
        backwards = np.diff(pos[rows[name]]) < 0
        if backwards.any():
            k = start + int(backwards.argmax()) + 1
            raise InputError(
                f"The positions are not sorted: {pos[k]:,} at index {k} follows {pos[k - 1]:,}. "
                "Sort the variants by position, and give `chrom` if they are on several contigs."
            )
        start += length
    return rows


def _maps(cm: Any, pos: np.ndarray, rows: dict[str, slice]) -> dict[str, GeneticMap]:
    if isinstance(cm, GeneticMap):
        if len(rows) > 1 and len(cm.pos) > 2:
            raise InputError("A GeneticMap is for one contig. Give `cm` as a dictionary with a map for each contig.")
        return dict.fromkeys(rows, cm)
    if isinstance(cm, Mapping):
        maps = {str(name): value for name, value in cm.items()}
        for name in rows:
            if not isinstance(maps.get(name), GeneticMap):
                raise InputError(f"`cm` has no GeneticMap for contig {name}. Its keys are {', '.join(maps)}.")
        return maps
    if cm is not None and np.shape(cm) != pos.shape:
        raise InputError(f"`cm` must be a GeneticMap or have a value for each of the {len(pos)} variants.")
    if cm is None or not np.any(cm):
        logger.info("There is no genetic map, so %g cM/Mb is used.", DEFAULT_CM_PER_MB)
        return dict.fromkeys(rows, GeneticMap.constant())
    maps = {name: GeneticMap(pos[part], np.asarray(cm)[part]) for name, part in rows.items()}
    length = sum(np.ptp(pos[part]) for part in rows.values())
    rate = 1e6 * sum(np.ptp(one.cm) for one in maps.values()) / max(length, 1)
    if length >= _LONG_BP and not _RATES[0] < rate < _RATES[1]:
        logger.warning("`cm` implies %.2g cM/Mb. It should be in centimorgans, not Morgans or bp.", rate)
    return maps


def _alleles(alleles: Any, variants: int) -> pl.Series:
    """Each marker's alleles, without the empty text that pads scikit-allel's ALT; null if they are not known."""
    if alleles is None:
        return pl.Series(dtype=pl.List(pl.String)).clear(variants)
    if len(alleles) != variants:
        raise InputError(f"`alleles` must have a row for each of the {variants} variants, with REF first.")
    rows = [[a.decode() if isinstance(a, bytes) else str(a) for a in row if a] for row in alleles]
    return pl.Series(rows, dtype=pl.List(pl.String))


def _sex_linked(given: Any, rows: dict[str, slice], variants: int) -> np.ndarray:
    flags = np.zeros(variants, bool)
    if given is None:
        for name, part in rows.items():
            flags[part] = name.upper() in ("X", "CHRX")
    elif np.shape(given) in ((), (variants,)):
        flags[:] = given
    else:
        raise InputError(f"`sex_linked` must be True, False or have a value for each of the {variants} variants.")
    return flags
