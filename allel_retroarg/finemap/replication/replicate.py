"""`replicate`: from a saved founder and a cohort to its carriers and one test."""

import logging
import os
import secrets
from typing import Any, Unpack

import numpy as np
import polars as pl

from allel_retroarg.engine.options import MOST_PERMUTATIONS, check_options
from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.files import PathLike
from allel_retroarg.finemap.carriers import LIKELY, segments
from allel_retroarg.finemap.penetrance import as_counted, by_person, frequencies
from allel_retroarg.finemap.replication import association
from allel_retroarg.finemap.replication.copies import find_descent
from allel_retroarg.finemap.replication.matching import USED, coverage, match_markers
from allel_retroarg.finemap.replication.result import Replication
from allel_retroarg.finemap.replication.saved import Founder
from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.haplotypes.locus import phase_all
from allel_retroarg.haplotypes.sites import haploid_people
from allel_retroarg.model.cohort import Cohort
from allel_retroarg.model.study import Study, phenotype_of
from allel_retroarg.null.fit import fit_null
from allel_retroarg.readers.arrays import ArrayOptions, as_cohort

logger = logging.getLogger(__name__)

FEWEST_PEOPLE, MOST_PEOPLE = 10, 500_000
CALL_BANDS = (0.25, 0.5, 0.75)
_ENDS = ("", "_low", "_high")
_NEED_A_TRAIT = ("z", "p_value", "p_asymptotic", *(name + end for name in ("odds_ratio", "effect") for end in _ENDS))


def replicate(
    founder: Founder | PathLike,
    g: Any,
    pos: Any = None,
    y: Any = None,
    *,
    permutations: int = 9999,
    seed: int | None = None,
    **arrays: Unpack[ArrayOptions],
) -> Replication:
    """Find a founder haplotype's carriers in another cohort, and test it once: `replicate(founder, study)`.

    founder       a Founder, or the path of a saved one
    g             a Study; a Cohort from `read_cohort`, to find carriers without a phenotype; or genotypes with `pos`,
                  `alleles` and optionally `y`. Arrays are as in `scan`, but `chrom` is by default the founder's contig
    permutations  the relabellings behind the p-value
    seed          of the relabellings; by default it is chosen, and recorded in `settings`

    The genetic map is the founder's own, since its age was estimated on that map.
    """
    check_permutations(permutations, seed)
    if isinstance(founder, str | os.PathLike):
        founder = Founder.load(founder)
    if not isinstance(founder, Founder):
        raise InputError("The first argument must be a Founder, as from Founder.from_result(result), or its file.")
    if pos is not None and arrays.get("chrom") is None:
        arrays["chrom"] = founder.chrom
    cohort = as_cohort(g, pos, y, arrays)
    _check_size(len(cohort.samples))
    phenotype, seed = phenotype_of(cohort), secrets.randbits(31) if seed is None else int(seed)

    markers, region, sites, own = match_markers(founder, cohort)
    whole, order = phase_all(region, cohort.samples), np.argsort(sites)
    matched = Haplotypes(region, sites[order], whole.people, whole.alleles[sites[order]])
    descent = find_descent(founder, markers.filter(pl.col("match").is_in(USED))[order], matched, own[order])
    back, haploid = np.argsort(whole.people), haploid_people(region)
    copies = by_person(descent.chance, haploid[whole.people])
    shared, copies = segments(descent.ends, descent.chance, copies)[:, back], copies[back]
    carriers = _carriers(cohort, as_counted(copies, haploid), shared)

    row = {"chrom": region.chrom, "pos": founder.pos, "mode": founder.mode, "direction": founder.direction}
    row |= {"people": len(copies), "carriers": int((carriers["probability"] >= LIKELY).sum())}
    row |= {"markers": len(sites), "coverage": coverage(markers)}
    numbers: dict[str, Any] = dict.fromkeys(_NEED_A_TRAIT)
    settings: dict[str, Any] = {"seed": seed, "permutations": 0, "trait_kind": phenotype and phenotype.kind}
    if isinstance(cohort, Study):
        _compare_traits(founder, cohort.phenotype.kind)
        fit = fit_null(cohort, permutations, seed)
        # With many calls missing a dose drifts towards the prior, so people are compared with others as well typed.
        groups = haploid + 2 * np.searchsorted(CALL_BANDS, descent.seen[::2][back])
        numbers |= association.associate(founder, copies, haploid, fit.relabellings.on(region.chrom).within(groups))
        settings |= {"permutations": fit.relabellings.count, "null": fit.account}
    else:
        numbers |= frequencies(copies, haploid, None, founder.lod)
    summary = pl.DataFrame([row | numbers], schema_overrides=dict.fromkeys(numbers, pl.Float64)).fill_nan(None)
    return Replication(founder, summary, carriers, markers, settings, cohort.audit)


def check_permutations(permutations: Any, seed: Any) -> None:
    """Refuse what can be refused before any data are read."""
    if isinstance(permutations, int | np.integer) and permutations > MOST_PERMUTATIONS:
        raise LimitError(f"permutations is {permutations:,}, and the limit is {MOST_PERMUTATIONS:,}. Use fewer.")
    check_options(permutations, 0, seed, 1)


def _check_size(people: int) -> None:
    if people < FEWEST_PEOPLE:
        raise InputError(
            f"The cohort has {people} samples, and phasing it needs at least {FEWEST_PEOPLE}. "
            "Merge it with others typed at the same markers, such as a reference panel."
        )
    if people > MOST_PEOPLE:
        raise LimitError(f"The cohort has {people:,} samples; the limit is {MOST_PEOPLE:,}. Divide it with --keep.")


def _compare_traits(founder: Founder, kind: str) -> None:
    if kind != founder.trait_kind:
        logger.warning(
            "The founder was found with a trait that is %s, and this one is %s. The test is one-sided, for a haplotype "
            "that %s it: check that the two traits run the same way.",
            founder.trait_kind,
            kind,
            founder.direction,
        )


def _carriers(cohort: Cohort, copies: np.ndarray, shared: np.ndarray) -> pl.DataFrame:
    """A row a person, in the cohort's order."""
    probability, phenotype = copies[:, 1:].sum(axis=1).clip(max=1), phenotype_of(cohort)
    plain = phenotype is not None and phenotype.values.ndim == 1
    columns = {
        "sample": cohort.samples,
        "probability": probability,
        "copies": copies @ [0, 1, 2],
        "segment_start": pl.Series(shared[0]).replace(0, None),
        "segment_end": pl.Series(shared[1]).replace(0, None),
        **{f"p{count}": copies[:, count] for count in range(3)},
        "phenotype": pl.Series(phenotype.values if phenotype and plain else [None] * len(copies), dtype=pl.Float64),
    }
    return pl.DataFrame(columns)
