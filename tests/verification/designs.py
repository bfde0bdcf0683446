"""Studies with a known answer, built on the populations of tests/benchmarks/power.py and on real genotypes."""

from dataclasses import dataclass, replace
from functools import cache

import cyvcf2
import numpy as np

import allel_retroarg as ra
from tests.benchmarks import power
from tests.support import KG


@dataclass(frozen=True)
class Known:
    """True haplotypes (markers, people, 2), and `copies` (people,) of the mutation at `locus` bp."""

    pairs: np.ndarray
    pos: np.ndarray
    cm: np.ndarray
    y: np.ndarray
    locus: int
    copies: np.ndarray
    age: float | None = None

    def scan(self, seed, permutations=999, **options):
        unphased = np.sort(self.pairs, axis=2)
        return ra.scan(unphased, self.pos, self.y, cm=self.cm, permutations=permutations, seed=seed, **options)

    def people(self, rows):
        return replace(self, pairs=self.pairs[:, rows], y=self.y[rows], copies=self.copies[rows])

    def markers(self, rows):
        return replace(self, pairs=self.pairs[rows], pos=self.pos[rows], cm=self.cm[rows])


def scenario(name, seed, **changes):
    """A study of the power benchmark. Drawing it with the mutation typed shows who carries it."""
    design = replace(power.SCENARIOS[name], **changes)
    pairs, pos, cm, y, locus = power.draw_study(seed, replace(design, typed=True))
    study = Known(pairs, pos, cm, y, locus, pairs[pos == locus][0].sum(axis=1))
    return study if design.typed else study.markers(pos != locus)


def inbred(seed):
    """Three people in four are homozygous throughout."""
    study = scenario("strong", seed, typed=True).people(slice(600))
    pairs, selfed = study.pairs.copy(), np.arange(600) % 4 > 0
    pairs[:, selfed, 1] = pairs[:, selfed, 0]
    causal = study.pos == study.locus
    return replace(study, pairs=pairs, copies=pairs[causal][0].sum(axis=1)).markers(~causal)


def mendelian(seed):
    study = scenario(("low", "common")[seed // 2 % 2], seed).people(slice((1000, 300)[seed // 4 % 2]))
    return replace(study, y=np.random.default_rng(seed).random(len(study.y)) < np.where(study.copies, 0.97, 0.02))


def two_loci(seed):
    """A low-frequency and a rare mutation, with z-scores of 10 and 9. `locus` holds both positions."""
    rng = np.random.default_rng(seed)
    source, rows = power.population(seed), [power.MARKERS + 1, power.MARKERS]
    haplotypes, weights = source["haplotypes"], 1.0
    for row, z in zip(rows, (10, 9), strict=True):
        p = haplotypes[row].mean()
        in_cases = power.case_frequency(p, power.Scenario("low", z=z))
        weights = weights * np.where(haplotypes[row], in_cases / p, (1 - in_cases) / (1 - p))
    drawn = [rng.choice(len(weights), (500, 2), replace=False, p=p) for p in (weights / weights.sum(), None)]
    pairs = haplotypes[:, np.concatenate(drawn)]
    study = Known(pairs, source["pos"], source["cm"], np.arange(1000) < 500, source["pos"][rows], pairs[rows[0]].sum(1))
    return study.markers(slice(power.MARKERS))


def dated(seed):
    """A study from our own simulator, with a mutation 30 to 800 generations old, under five kinds of history."""
    rng, kind = np.random.default_rng(seed), seed % 5
    age, risk = float(np.exp(rng.uniform(np.log(30), np.log(800)))), rng.uniform(4, 8)
    model = ra.Model.multiplicative(prevalence=0.01, relative_risk=risk, disease_frequency=0.03, generations=age)
    options = {"simplified": kind in (0, 3)}
    if kind >= 2:
        haplotypes, pos, cm = (power.population(seed)[name][: power.MARKERS] for name in ("haplotypes", "pos", "cm"))
        options["markers"] = ra.simulation.Markers.from_panel(
            haplotypes[:, :2000], pos, genetic_map=ra.GeneticMap(pos, cm)
        )
    if kind == 4:
        options["history"] = ra.simulation.History(random_trajectory=True)
    drawn = ra.simulation.simulate(model, cases=300, controls=300, locus="random", seed=seed, **options)
    return Known(drawn.haplotypes, drawn.pos, drawn.cm, drawn.phenotype > 0, drawn.locus, drawn.copies, age)


@cache
def _real():
    records = cyvcf2.VCF(KG / "eur503.chr20_1-4Mb.vcf.gz")
    pos, pairs = map(
        np.array, zip(*((v.POS, v.genotype.array()[:, :2]) for v in records if len(v.ALT) == 1), strict=True)
    )
    human = np.loadtxt(KG / "chr20.b37.gmap.gz", skiprows=1)
    typed = np.isin(pos, np.loadtxt(KG / "omni_array_positions.txt"))
    return pairs.astype(np.int8), pos, np.interp(pos, human[:, 0], human[:, 2]), typed


def planted(seed, risks=(0.2, 0.9), least_frequency=0.0, sequence=False):
    """Real genotypes, and a trait on a hidden variant of frequency 1.5-4%. `risks` are without it and with it."""
    pairs, pos, cm, typed = _real()
    frequency, rng = pairs.mean(axis=(1, 2)), np.random.default_rng(seed)
    hidden = rng.choice(np.flatnonzero(~typed & (frequency > 0.015) & (frequency < 0.04) & (abs(pos - 2.5e6) < 1.3e6)))
    copies = pairs[hidden].sum(axis=1)
    y = rng.random(len(copies)) < np.array(risks)[copies.clip(max=1)]
    kept = pos != pos[hidden] if sequence else typed & (np.minimum(frequency, 1 - frequency) >= least_frequency)
    return Known(pairs, pos, cm, y, int(pos[hidden]), copies).markers(kept)
