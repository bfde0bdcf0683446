"""Genotype files to an audited cohort, for people who have no phenotype."""

from typing import Any

from allel_retroarg.errors import InputError
from allel_retroarg.model.cohort import Cohort
from allel_retroarg.readers.genotypes.formats import open_genotypes
from allel_retroarg.readers.study import read_study

_NEED_A_SHEET = ("pheno", "trait", "case", "control", "levels", "trait_type", "missing", "id_column")
_NEED_A_TRAIT = ("covariates", "covariate_file", "categorical", "strata")


def read_cohort(genotypes: Any, **options: Any) -> Cohort:
    """Read genotypes as `read_study` does, with its filters, maps and handling of X, but with no phenotype."""
    for name in (*_NEED_A_SHEET, *_NEED_A_TRAIT):
        if options.pop(name, None) is not None:
            raise InputError(f"--{name.replace('_', '-')} has no use without a phenotype. Leave one of the two out.")
    people = open_genotypes(genotypes)[0].people
    if len(people.names) < 2:
        raise InputError(f"{people.source}: holds one person, who cannot be phased alone. Merge in a reference panel.")
    # No filter sees the trait, so any that everyone has will do.
    sheet = {"IID": people.names, "row": [k + 0.5 for k in range(len(people.names))]}
    study = read_study(genotypes, sheet, trait="row", trait_type="quantitative", **options)
    return Cohort.of(study, phenotyped=False)
