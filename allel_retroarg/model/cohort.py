"""Genotyped people, who need not have a phenotype."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from allel_retroarg.model.genetic_map import GeneticMap
from allel_retroarg.model.genotypes import GenotypeSource
from allel_retroarg.model.phenotype import Phenotype
from allel_retroarg.model.study import Study

_ON_THE_TRAIT = ("sheet", "trait", "covariates", "strata")


@dataclass(frozen=True)
class Cohort:
    """What `read_cohort` returns. The fields are those of a Study, but `phenotype` may be None."""

    markers: pl.DataFrame
    genotypes: GenotypeSource
    samples: tuple[str, ...]
    phenotype: Phenotype | None
    maps: Mapping[str, GeneticMap]
    audit: Mapping[str, Any]

    @classmethod
    def of(cls, study: Study, *, phenotyped: bool = True) -> Self:
        """The people of a study, with their phenotype or without any trace of it."""
        audit = dict(study.audit)
        if not phenotyped:
            audit = {key: entry for key, entry in audit.items() if key not in _ON_THE_TRAIT}
            audit["summary"] = [row for row in audit.get("summary", ()) if row[0].lower() not in _ON_THE_TRAIT]
        phenotype = study.phenotype if phenotyped else None
        return cls(study.markers, study.genotypes, study.samples, phenotype, study.maps, audit)
