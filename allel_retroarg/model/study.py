"""A cohort with a trait, or with several."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from allel_retroarg.model.audit import Audit
from allel_retroarg.model.cohort import Cohort
from allel_retroarg.model.phenotype import Phenotype


@dataclass(frozen=True, eq=False)
class Study(Cohort):
    """What `read_study` returns and `scan` takes: a Cohort, and a `phenotype` for each of its samples."""

    phenotype: Phenotype = field(kw_only=True)

    @classmethod
    def of(cls, cohort: Cohort, phenotype: Phenotype, audit: Audit) -> "Study":
        return cls(**vars(replace(cohort, audit=audit)), phenotype=phenotype)


@dataclass(frozen=True, eq=False)
class Studies(Mapping[str, Study]):
    """Several traits on the same markers: a Study for each trait's name, of the samples that have that trait.

    `cohort` holds every sample with at least one trait, and `people[name]` are a trait's increasing indices into it.
    """

    cohort: Cohort
    people: Mapping[str, np.ndarray]
    _studies: Mapping[str, Study]

    def __getitem__(self, name: str) -> Study:
        return self._studies[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._studies)

    def __len__(self) -> int:
        return len(self._studies)


def phenotype_of(cohort: Cohort) -> Phenotype | None:
    return cohort.phenotype if isinstance(cohort, Study) else None
