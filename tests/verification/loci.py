"""The kinds of study on which the fine pass is fitted and judged. Each is a function of a seed."""

import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.special import logit

import allel_retroarg as ra
from tests.benchmarks import confounded, harder, power
from tests.verification import designs
from tests.verification.designs import Known


@dataclass(frozen=True)
class Locus(Known):
    """A study with its true `mode` and log odds ratio, where it has them, and the contig of each marker."""

    mode: str | None = None
    effect: float | None = None
    chrom: np.ndarray | None = None

    def scan(self, seed, permutations=999, **options):
        if self.chrom is None:
            return super().scan(seed, permutations, **options)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            confounded.write(confounded.Study(self.pairs.sum(axis=2), self.chrom, self.pos, self.y, None), folder)
            study = ra.read_study(folder / "study.bed", pheno=folder / "study.tsv", region="1")
            return ra.scan(study, permutations=permutations, seed=seed, **options)


def benchmark(name, seed):
    study, design = Locus(**vars(designs.scenario(name, seed))), power.SCENARIOS[name]
    if design.recessive:
        return replace(study, mode="recessive")
    p = power.population(seed)["haplotypes"][power.MARKERS + list(power.FREQUENCIES).index(design.frequency)].mean()
    return replace(study, effect=float(logit(power.case_frequency(p, design)) - logit(p)))


def penetrant(mode, seed):
    """Everyone at risk is a case and no one else is: 20 to 60 cases, and 150 controls."""
    source, rng = power.population(seed), np.random.default_rng([seed, 5])
    row = power.MARKERS + seed // 2 % 2 + 1
    mutated, count = source["haplotypes"][row] == 1, int(rng.integers(20, 61))
    p, y = mutated.mean(), np.arange(count + 150) < count
    shares = np.array([(1 - p) ** 2, 2 * p * (1 - p), p * p])
    at_risk = np.array([0, mode == "dominant", 1], bool)
    odds = np.where(y[:, None] == at_risk, shares, 0).cumsum(axis=1)
    copies = (rng.random((len(y), 1)) * odds[:, -1:] > odds).sum(axis=1)
    carries, chosen = copies[:, None] > [0, 1], np.empty((len(y), 2), np.int64)
    for state in (True, False):
        chosen[carries == state] = rng.choice(np.flatnonzero(mutated == state), (carries == state).sum(), False)
    typed = slice(power.MARKERS)
    pairs, locus = source["haplotypes"][typed][:, chosen], int(source["pos"][row])
    return Locus(pairs, source["pos"][typed], source["cm"][typed], y, locus, copies, mode=mode)


def related(name, seed):
    """A genome of confounded.py with its mutation. Chromosome 1 is scanned."""
    source, drawn, draw_people = confounded.base(), [], confounded.draw_people
    with mock.patch.object(confounded, "draw_people", lambda *a: drawn.append(draw_people(*a)) or drawn[0]):
        study = confounded.draw_study(seed, name, True, source)
    everyone, first = drawn[0][0].sum(axis=1, dtype=np.int8), source["chrom"] == 1
    site = np.flatnonzero(first & ~source["typed"] & (source["pos"] == study.locus))[0]
    carried = {row[source["typed"]].tobytes(): row[site] for row in everyone}
    copies = np.array([carried[column.tobytes()] for column in study.copies.T])
    pairs = (study.copies[:, :, None] > np.array([1, 0])).astype(np.int8)
    mode = "recessive" if name == "litters" else None
    return Locus(pairs, study.pos, study.pos / 1e6, study.y, study.locus, copies, mode=mode, chrom=study.chrom)


def hard(name, seed):
    """A study of harder.py. `locus` holds every mutation's position, and `copies` counts them all."""
    study, sequence, loci = harder.draw_study(seed, name)
    pos = harder.population(seed)[0].sites_position.astype(np.int64) + 1
    copies = sequence[np.searchsorted(pos, loci)].sum(axis=(0, 2))
    return Locus(study.pairs, study.pos, study.cm, study.y, loci if len(loci) > 1 else int(loci[0]), copies)


def _plain(design, **truth):
    return lambda seed: Locus(**vars(design(seed)), **truth)


DESIGNS = {
    **{name: partial(benchmark, name) for name in ("rare", "low", "common", "typed", "strong", "recessive")},
    "sparse": lambda seed: benchmark("strong", seed).markers(slice(None, None, (4, 10)[seed // 2 % 2])),
    "small": lambda seed: benchmark("strong", seed).people(slice(250)),
    "inbred": _plain(designs.inbred),
    **{f"penetrant_{mode}": partial(penetrant, mode) for mode in ("recessive", "dominant")},
    "real": _plain(partial(designs.planted, risks=(0.1, 0.9)), effect=float(logit(0.9) - logit(0.1))),
    "dated": _plain(designs.dated),
    **{name: partial(related, name) for name in ("families", "breed", "litters")},
    **{name: partial(hard, name) for name in ("two_loci", "gene")},
}
