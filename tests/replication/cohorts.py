"""One study with a planted founder mutation, cut into a half for discovery and a half for replication."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

import allel_retroarg as ra
from tests.engine.studies import make_study

LOCUS = 1_000_000
PAIRS = (("A", "G"), ("C", "T"), ("A", "C"), ("T", "G"))


@dataclass(frozen=True)
class Half:
    g: np.ndarray
    pos: np.ndarray
    alleles: np.ndarray
    y: np.ndarray
    copies: np.ndarray
    phased: np.ndarray

    def people(self, who):
        return replace(self, g=self.g[:, who], y=self.y[who], copies=self.copies[who], phased=self.phased[:, who])

    def markers(self, rows):
        return replace(self, g=self.g[rows], pos=self.pos[rows], alleles=self.alleles[rows], phased=self.phased[rows])

    def replicate(self, saved=None, **options):
        options = {"y": self.y, "alleles": self.alleles, "permutations": 199, "seed": 1} | options
        return ra.replicate(saved or founder(), self.g, self.pos, **options)


@cache
def halves():
    study = make_study(3, people=600, markers=200, loci=[("1", LOCUS)], carriers=0.2)
    alleles = np.array(PAIRS * 50, dtype="U3")
    whole = Half(np.sort(study.g, axis=2), study.pos, alleles, study.y, study.copies[0], study.g)
    return whole.people(slice(0, None, 2)), whole.people(slice(1, None, 2))


@cache
def discovery():
    half = halves()[0]
    return ra.scan(half.g, half.pos, half.y, alleles=half.alleles, permutations=0, threads=1)


@cache
def founder():
    return ra.Founder.from_result(discovery())


def second():
    return halves()[1]


def other_strand(alleles):
    return np.char.translate(alleles, str.maketrans("ACGT", "TGCA"))
