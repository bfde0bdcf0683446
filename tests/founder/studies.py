"""Studies with a planted founder mutation whose truth is known, and odd small ones."""

from dataclasses import dataclass, replace

import numpy as np

import allel_retroarg as ra
from tests.engine.studies import mosaics
from tests.founder import naive

MISSING, ABSENT = -1, -2


def scan(g, pos, y, **options):
    return ra.scan(g, pos, y, **{"permutations": 39, "seed": 1, "threads": 1} | options)


def lods(g, pos, y, **options):
    return scan(g, pos, y, **{"permutations": 0, "fine_map": False} | options).table["lod"].to_numpy()


def with_every_relabelling(null):
    """`null` with each distinct relabelling once in place of its random ones."""
    labels = naive.all_relabellings(null.scores, null.strata)
    every = replace(null, count=labels.shape[1] - 1)
    donors = np.empty(labels.shape, np.intp)  # someone of the same stratum who has that label
    for v, (stratum, score) in enumerate(zip(null.strata, null.scores, strict=True)):
        donors[(null.strata[:, None] == stratum) & (labels == score)] = v
    vars(every).update(labels=labels, residuals=null.residuals[:, 0][donors])
    return every


def population(rng, people, markers, spacing=10_000):
    """Phased genotypes (markers, people, 2) with LD, and their positions."""
    pos = np.sort(rng.choice(markers * spacing, markers, replace=False)) + 1001
    return mosaics(rng, pos, 2 * people).reshape(markers, people, 2), pos


@dataclass(frozen=True)
class Planted:
    """`mutated` is bool (people, 2), and `inherited` bool (markers, people, 2): where the founder's alleles are."""

    g: np.ndarray
    pos: np.ndarray
    locus: int
    founder: np.ndarray
    mutated: np.ndarray
    inherited: np.ndarray

    @property
    def copies(self):
        return self.mutated.sum(axis=1)

    @property
    def unphased(self):
        return np.sort(self.g, axis=2)


def plant(rng, chance, markers=160, age=150):
    """A star genealogy at 1 cM/Mb. `chance` (people,) is that of each of a person's chromosomes to carry."""
    g, pos = population(rng, len(chance), markers)
    locus = int(pos[markers * 2 // 5 : markers * 2 // 5 + 2].mean())
    mutated = rng.random((len(chance), 2)) < np.asarray(chance)[:, None]
    left, right = rng.exponential(1e8 / age, (2, *mutated.shape))
    away = (pos - locus)[:, None, None]
    inherited = mutated & (-left < away) & (away < right)
    founder = (rng.random(markers) < g.mean(axis=(1, 2))).astype(np.int8)
    return Planted(np.where(inherited, founder[:, None, None], g), pos, locus, founder, mutated, inherited)


def case_control(seed, people=300, in_cases=0.25, in_controls=0.02, **options):
    """A planted study and its status, with the cases first."""
    y = np.arange(people) < people // 2
    return plant(np.random.default_rng(seed), np.where(y, in_cases, in_controls), **options), y


def failed_calls(pattern, rng, g, y):
    """bool (markers, people): calls that fail more in one group than in the other, as when they were typed apart."""
    markers, people, _ = g.shape
    from_middle = np.abs(np.arange(markers) - markers // 2)[:, None]
    bad_markers = (rng.random((markers, 1)) < 0.03) * rng.uniform(0.1, 0.6, (markers, 1))
    luck = rng.random(people)
    excess, usual = {
        "none": (0, 0),
        "cases 5%": (y * 0.045, 0.005),
        "cases 15%": (y * 0.14, 0.01),
        "controls 15%": (~y * 0.14, 0.01),
        "markers": (y * bad_markers, 0.005),
        "heterozygotes": (y * (g.sum(axis=2) == 1) * bad_markers, 0.005),
        "people": (y * (luck < 0.1) * 0.6, 0.003),
        "block": (y * (luck < 0.3) * (from_middle < 20), 0.003),
        "short block": (y * (luck < 0.3) * (from_middle < 6), 0.003),
        "block in a few": (y * (luck < 0.04) * (from_middle < 30), 0),
    }[pattern]
    return rng.random((markers, people)) < excess + usual


def odd_study(seed):
    """The arguments of a scan of a small study, with several oddities at once."""
    rng = np.random.default_rng(seed)
    people = int(rng.choice([2, 3, 4, 5, 6, 8, 15, 16, 17, 33, 50]))
    markers = int(rng.choice([1, 2, 3, 4, 5, 16, 31, 32, 33, 64, 81, 170]))
    g, pos = population(rng, people, markers)
    y = rng.permutation(people) < rng.integers(1, people)
    options = {}

    def sometimes(chance=0.2):
        return rng.random() < chance

    if sometimes():
        g = rng.integers(0, rng.integers(2, 6), g.shape).astype(np.int8)
    if sometimes(0.4):
        g[:, y, : rng.integers(1, 3)] = g[:, :1, :1]
    if sometimes(0.1):
        g[rng.random(markers) < rng.choice([0.5, 1])] = [0, 1]
    if sometimes(0.1):
        g[rng.random(markers) < rng.choice([0.5, 0.95, 1])] = rng.integers(2)
    if sometimes(0.4):
        g[rng.random(g.shape[:2]) < rng.choice([0.02, 0.15, 0.45, 1], p=[0.3, 0.4, 0.25, 0.05])] = MISSING
    if sometimes(0.1):
        g[:, rng.integers(people)] = MISSING
    if sometimes(0.15):
        g = g[:, :, :1]
    elif sometimes():
        g[:, rng.random(people) < 0.5, 1] = ABSENT
    if sometimes():
        pos = pos[np.arange(markers) // (run := rng.choice([2, 9, 200])) * run]
    if sometimes(0.1):
        pos = pos + 2 * 10**9 * (np.arange(markers) >= markers // 2)
    if sometimes(0.4):
        steps = rng.choice([0, 1e-9, 0.01, 3, 500], markers, p=rng.dirichlet(np.full(5, 0.3)))
        options["cm"] = np.cumsum(steps)[np.searchsorted(pos, pos)]
    if sometimes(0.3):
        options["phased"] = True if sometimes(0.5) else rng.random(g.shape[:2]) < 0.5
    if sometimes():
        options["at"] = np.unique(rng.choice([1, pos[0], pos[-1], pos[markers // 2] + 1, pos[-1] + 10**8], 2))
    if sometimes() and people > 3:
        options["strata"] = np.arange(people) // rng.choice([2, 3, 10])
    if sometimes(0.25) and people > 2:
        y = y * 2 + rng.choice([rng.normal(size=people), rng.lognormal(0, 3, people), rng.integers(0, 2, people)])
    elif sometimes(0.25):
        risks = [None, (0, 0, 1), (0, 1, 1), (0.01, 0.1, 0.9), (0.5, 0.1, 0.01), (0.1, 0.9, 0.1), (0.3, 0.3, 0.3)]
        options["model"] = ra.Model(rng.choice([1e-6, 0.02, 0.5, 0.99]), risks[rng.integers(len(risks))])
    return g, pos, y, options
