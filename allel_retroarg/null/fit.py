"""Choose a study's null, and keep an account of what was found and done."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError
from allel_retroarg.model.cohort import Cohort
from allel_retroarg.model.study import Study
from allel_retroarg.null.condition import conditioned
from allel_retroarg.null.covariates import has_room
from allel_retroarg.null.kinship import sample_markers, span_cm
from allel_retroarg.null.mixed import MixedModel, estimate_share, on_liability_scale
from allel_retroarg.null.protocol import Relabellings
from allel_retroarg.null.relabellings import relabellings
from allel_retroarg.null.relatedness import ANCESTRY_CM, FEWEST_PEOPLE, Relatedness, find_relatedness

SURPRISE = 3.3  # the z-score past which the trait follows one of ten components more than the mixed model expects
DEGREES = {"duplicates": 0.9, "first_degree": 2**-1.5, "second_degree": 0.0}  # the least relationship of each
FEW_RELATIVES = 0.1  # of the trait's variance in people who have one, and of `Relatedness.beyond`
BATCH = 0.2  # the correlation of the trait with the burden of minor alleles that shows miscalls
CREDIBLE = 0.6, 0.9  # heritabilities of liability up to which a polygenic trait is believed fully, and at all
SURPLUS = 1.0, 2.0  # the same for the z-score of close relatives' surplus likeness


@dataclass(frozen=True)
class Null:
    """The `relabellings` of one trait, with the names of its `conditions` and the `account` that results keep.

    `allowance` is the factor by which the genome's scores may pass the relabellings' before that counts against a
    peak. It is None if the genome is not to be asked. `unadjusted` are the shuffles that ignore kinship, where they
    differ.
    """

    relabellings: Relabellings
    conditions: list[str]
    relatedness: Relatedness | None
    allowance: float | None
    unadjusted: Relabellings | None
    account: dict[str, Any]

    def samples(self, names: tuple[str, ...]) -> pl.DataFrame:
        """A row a person: sample, phenotype, family, closest_relative, and the leading components."""
        values, found, unknown = self.relabellings.phenotype.values, self.relatedness, np.full(len(names), np.nan)
        searched = found if found and self.account["related"] is not None else None
        columns = {
            "sample": names,
            "phenotype": values if values.ndim == 1 else unknown,
            "family": pl.Series(searched.families if searched else np.zeros(len(names), np.int64)).replace(0, None),
            "closest_relative": searched.closest if searched else unknown,
        }
        for k, component in enumerate(found.components.T if found else (), 1):
            columns[f"pc{k}"] = (component.astype(np.float64) * np.sqrt(len(names))).round(4)
        return pl.DataFrame(columns, nan_to_null=True)


def relatedness_of(cohort: Cohort) -> Relatedness | None:
    """From all the genotypes that were given, whatever region is scanned; None if the user wants plain shuffles."""
    if cohort.kinship is False:
        return None
    genome, people = cohort.genome or cohort, len(cohort.samples)
    enough = people >= FEWEST_PEOPLE and span_cm(genome.markers) >= ANCESTRY_CM
    sample = sample_markers(genome.markers, genome.genotypes, people) if enough else None
    return find_relatedness(sample, people, cohort.kinship if isinstance(cohort.kinship, np.ndarray) else None)


def fit_null(
    study: Study, count: int, seed: int, condition: Any = None, relatedness: Relatedness | None = None
) -> Null:
    """Shuffles if people are exchangeable for this trait, and otherwise the mixed model.

    `relatedness` is that of the study's people, if it is known already.
    """
    phenotype, found = study.phenotype, relatedness or relatedness_of(study)
    plain, conditions = conditioned(relabellings(phenotype, count, seed), study, condition)
    null = plain
    if found is None:
        return Null(null, conditions, None, None, None, _account(None, null, []))

    def mixed(null: Relabellings) -> Relabellings:
        share = estimate_share(found, null.scores, null.strata) if found.related else 0.0
        shared = {name: getattr(null, name) for name in Relabellings.__dataclass_fields__}
        return MixedModel(**shared, relatedness=found, share=share) if share else null

    axes = found.components[:, : found.real].astype(np.float64)
    if whole := found.dense and (found.genome_wide or found.given is not None):
        null = mixed(null)
        axes = axes[:, np.abs(null.residual @ axes) > SURPRISE * np.sqrt(null.variance(axes)) + 1e-9]
    covariates = axes if phenotype.covariates is None else np.column_stack([phenotype.covariates, axes])
    given = np.zeros(len(axes), np.intp) if phenotype.strata is None else phenotype.strata
    if not has_room(given, covariates.shape[1]):  # matched sets compare like with like as it is
        axes = axes[:, :0]
    if axes.shape[1]:
        try:
            adjusted: Relabellings = relabellings(replace(phenotype, covariates=covariates), count, seed)
        except InputError:  # the components determine the trait
            adjusted = plain.within(plain.scores)
        null = conditioned(replace(adjusted, phenotype=phenotype), study, condition)[0]
    if not whole or axes.shape[1]:
        null = mixed(null)
    return Null(
        null,
        conditions,
        found,
        _allowance(found, null),
        None if null is plain else plain,
        _account(found, null, axes.T),
    )


def _allowance(found: Relatedness, null: Relabellings) -> float | None:
    """A polygenic trait raises every χ² by about h N / M (Yang et al. 2011), and that is no confounding.

    Where few people have relatives nothing else can raise it, and any h is allowed. Otherwise the fitted h of the
    liability is, unless it nears 1 or close relatives are more alike than it says: cases who were recruited by family,
    and traits that follow the home, look just so. Nothing is allowed if one group has more miscalls.
    """
    if not found.genome_wide:
        return None
    assert found.sample is not None
    weights, rarity = null.residual**2, null.project(found.sample.rarity)
    correlation = abs(rarity @ null.residual) / max(np.sqrt(rarity @ rarity * weights.sum()), 1e-12)
    if correlation > max(BATCH, 4 / np.sqrt(found.people)):
        return 1.0
    if max(found.beyond, weights @ (found.closest > 0) / max(weights.sum(), 1e-12)) < FEW_RELATIVES:
        return 1.0 + found.chance
    if not isinstance(null, MixedModel):
        return 1.0
    heritability = on_liability_scale(null.share, null.scores)
    belief = np.interp(heritability, CREDIBLE, (1, 0)) * np.interp(null.family_surplus(), SURPLUS, (1, 0))
    return 1.0 + found.chance * heritability * float(belief)


def _account(found: Relatedness | None, null: Relabellings, adjusted: Any) -> dict[str, Any]:
    """JSON values. `basis` is off, too short, ancestry only, genome or matrix; `related` counts people by their
    closest relative. The scan fills in the yardstick's `blocks` and `factor`."""
    sample = found and found.sample
    if found is None:
        basis = "off"
    elif found.given is not None:
        basis = "matrix"
    else:
        basis = "genome" if found.genome_wide else "ancestry only" if sample else "too short"
    pairs = None
    if found and basis in ("genome", "matrix"):
        counts = np.diff([0, *((found.closest > least).sum() for least in DEGREES.values())])
        pairs = dict(zip(DEGREES, counts.tolist(), strict=True))
    return {
        "basis": basis,
        "markers": len(sample.values) if sample else 0,
        "cm": round(sample.cm, 1) if sample else 0.0,
        "related": pairs,
        "families": int(found.families.max()) if found and pairs else None,
        "components": found.real if found else 0,
        "components_adjusted": len(adjusted),
        "determined": not null.residual.any(),
        "blocks": 0,
        "factor": 1.0,
        "share": null.share if isinstance(null, MixedModel) else 0.0,
    }
