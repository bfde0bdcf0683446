"""Small random studies, and the scores of every relabelling without the rest of the scan."""

from dataclasses import dataclass

import numpy as np

from allel_retroarg.haplotypes.sites import code_sites
from allel_retroarg.methods.windows import window_method
from allel_retroarg.model.genotypes import Calls
from allel_retroarg.model.phenotype import make_phenotype
from allel_retroarg.null.relabellings import relabellings


@dataclass
class Small:
    calls: np.ndarray
    phased: np.ndarray
    pos: np.ndarray
    frequency: np.ndarray

    @property
    def cm(self):
        return self.pos / 1e6

    @property
    def region(self):
        return code_sites(Calls(self.calls, self.phased), "1", self.pos, self.cm)

    def scores(self, name, y, at, *, count=0, strata=None, covariates=None, kind=None, seed=1, **options):
        """The scores (positions, count + 1) and their relabellings."""
        phenotype = make_phenotype(y, covariates, strata, kind=kind)
        null, at = relabellings(phenotype, count, seed), np.array(at)
        method = window_method(name, phenotype=phenotype, markers=len(self.pos), **options)
        return np.concatenate(list(method.scores(self.region, at, at / 1e6, null))), null


def small_study(rng, markers, people, *, phased=0.0, haploid=0.0, missing=0.1):
    frequency = rng.uniform(0.15, 0.85, markers)
    calls = (rng.random((markers, people, 2)) < frequency[:, None, None]).astype(np.int8)
    calls[:, rng.random(people) < haploid, 1] = -2
    calls[rng.random((markers, people)) < missing] = -1
    pos = np.sort(rng.choice(np.arange(10_000, 1_000_000, 1000), markers, replace=False))
    return Small(calls, rng.random((markers, people)) < phased, pos, frequency)


def status(rng, people, cases=None):
    return rng.permutation(np.arange(people) < (cases or people // 2)).astype(int)
