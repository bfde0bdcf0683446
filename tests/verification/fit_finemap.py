"""The fine pass's weights, by maximum likelihood of what is true in seeded studies of many kinds."""

from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import SimpleNamespace
from unittest import mock

import numpy as np
import tskit
from scipy.optimize import brentq, minimize
from scipy.special import expit

from allel_retroarg.finemap import locate, penetrance, stage, star
from allel_retroarg.finemap.genealogy import Genealogies
from allel_retroarg.finemap.mutation import find_mutation
from allel_retroarg.finemap.signal import Signal
from allel_retroarg.fitted import fitted
from allel_retroarg.haplotypes.phasing import phase
from tests.benchmarks import harder
from tests.verification.loci import DESIGNS

STUDIES = {"rare": 100, "low": 50, "common": 70, "typed": 40, "strong": 20, "recessive": 20, "real": 60, "dated": 30}
STUDIES |= {"penetrant_recessive": 24, "penetrant_dominant": 24, "sparse": 24, "small": 16, "inbred": 12}
STUDIES |= {"families": 30, "breed": 30, "litters": 24}
COVERAGE = 0.965


@dataclass(frozen=True)
class Case:
    """A significant study, less its genotypes, with what the fine pass was given for its top."""

    name: str
    truth: object
    haplotypes: object
    null: object
    top: int
    lod: float
    level: float

    def signal(self):
        mutation = find_mutation(self.haplotypes, Genealogies(self.haplotypes), self.null, self.top)
        return Signal(self.haplotypes, mutation, self.null, penetrance.MODE_PRIOR, self.top, self.lod)


def case_of(name, seed):
    study = DESIGNS[name](seed)
    with mock.patch.object(stage, "dissect", return_value=[]) as spy:
        result = study.scan(seed, 199, threads=1)
    haplotypes, _, null, _, curve, *_ = max((call.args for call in spy.call_args_list), key=lambda a: a[4].lod.max())
    top = curve.at[curve.lod.argmax()], curve.lod.max(), curve.level
    return Case(name, replace(study, pairs=None), haplotypes, null, *top) if result.p_value <= 0.05 else None


def fit_parting():
    """The log of the time to a chromosome's parting from its parent, as a logistic variable, in true genealogies."""
    rows = []
    for seed in range(1, 13):
        rng, (trees, frequency, cm) = np.random.default_rng(seed), harder.population(seed)
        count, markers = (2000, 2000, 400, 1000)[seed // 2 % 4], (400, 400, 130, 800)[seed // 3 % 4]
        nodes = np.sort(rng.choice(trees.num_samples, count, replace=False))
        typed = np.sort(rng.choice(np.flatnonzero(np.abs(frequency - 0.5) < 0.45), markers, replace=False))
        variant, pos = tskit.Variant(trees, samples=nodes), trees.sites_position[typed]
        true = np.array([variant.decode(site) or variant.genotypes.astype(np.int8) for site in typed])
        alleles = phase(np.sort(true.reshape(markers, -1, 2), axis=2), None, cm[typed], true.mean(axis=1))
        gaps = np.linspace(0.2 * markers, 0.8 * markers, 6).astype(int)
        genealogies = Genealogies(SimpleNamespace(alleles=alleles, pos=pos, cm=cm[typed]))
        for gap, tree in zip(gaps, genealogies.trees(gaps, gaps[:, None]), strict=True):
            near = np.exp(-np.abs(np.arange(markers) - gap + 0.5) / 5)
            swapped = near @ (alleles[:, ::2] != true[:, ::2]) > near @ (alleles[:, ::2] != true[:, 1::2])
            node, real = nodes[np.arange(count) ^ np.repeat(swapped, 2)], trees.at(pos[gap - 1 : gap + 1].mean())
            joiners = tree.joining[np.unique(np.geomspace(20, count - 1, 200).astype(int))]
            rows += [(np.log(real.tmrca(node[h], node[tree.parent[h]])), tree.worth[h]) for h in joiners]
    time, worth = np.array(rows).T

    def loss(x):
        z = (time - x[0] - x[1] * worth) / x[2]
        return np.mean(2 * np.logaddexp(0, z) - z) + np.log(x[2])

    return dict(zip(("intercept", "slope", "scale"), minimize(loss, [7, -3, 0.7]).x, strict=True))


def fit_chances(cases, predictors, start):
    """Logistic weights of each study's (predictors, chromosomes), given people's copies. Each study weighs alike."""
    copies = np.concatenate([case.truth.copies[case.haplotypes.people] for case in cases])
    weights = np.concatenate([np.full(len(c.truth.copies), 1 / max(c.truth.copies.sum(), 30)) for c in cases])
    x, people = np.hstack(predictors), np.arange(len(copies))

    def loss(w):
        chances = penetrance.by_person(expit(w @ x), np.zeros(len(copies), bool))[people, copies]
        return -weights @ np.log(chances + 1e-4) / len(cases)

    return minimize(loss, start, method="L-BFGS-B", options={"ftol": 1e-5}).x.tolist()


def fit_location(cases, terms, start):
    def loss(x):
        total = 0
        for case, each in zip(cases, terms, strict=True):
            cells, typed, _ = locate.posterior(each, dict(zip(start, x, strict=True)))
            cell = np.clip(np.searchsorted(each.edges, case.truth.locus) - 1, 0, len(cells) - 1)
            chance = typed[each.marker_pos == case.truth.locus].sum() if case.name == "typed" else cells[cell]
            total -= np.log(chance + 1e-6)
        return total / len(cases)

    found = minimize(loss, list(start.values()), method="L-BFGS-B", options={"ftol": 2e-5, "maxiter": 25})
    return dict(zip(start, found.x, strict=True))


def least_that_covers(name, held):
    """The least value of a weight at which the intervals of `held()` cover."""

    def shortfall(value):
        with changed(**{name: value}):
            return np.mean(list(held())) - COVERAGE

    return brentq(shortfall, 0, 5, xtol=0.005) if shortfall(0) < 0 else 0.0


def fit_frequencies(weight, kinds, cases, signals):
    def held():
        for case, signal in (pair for pair in zip(cases, signals, strict=True) if pair[0].name in kinds):
            y = case.truth.y > 0
            found = penetrance.frequencies(signal.penetrance.copies, np.zeros(len(y), bool), y, case.lod)
            for name, group in (("frequency_cases", y), ("frequency_controls", ~y)):
                yield found[f"{name}_low"] <= case.truth.copies[group].mean() / 2 <= found[f"{name}_high"]

    return least_that_covers(weight, held)


def fit_effect_spread(cases, signals):
    known = [
        (c.truth.effect, s.penetrance.effect(s.margin(c.level)))
        for c, s in zip(cases, signals, strict=True)
        if c.truth.effect
    ]

    def held():
        for truth, effect in known:
            found = penetrance.effect_columns(effect, True)
            yield found["effect_low"] <= truth <= found["effect_high"]

    return least_that_covers("effect_spread", held)


def fit_age_spread(cases, signals):
    errors = []
    for case, signal in zip(cases, signals, strict=True):
        if case.truth.age:
            m = signal.mutation
            errors.append(
                star.log_age(case.haplotypes, m.emission, m.members, m.location.places)[0] - np.log(case.truth.age)
            )
    return float(np.sqrt(np.mean(np.square(errors))))


@contextmanager
def changed(**weights):
    with mock.patch.dict(fitted("finemap"), weights):
        yield


def sharing_predictors(signal):
    odds = star.drawn_in(signal.mutation.sharing_by_place.mean(axis=0))
    return np.array([np.ones(len(odds)), odds])


def refit(cases, rounds=2):
    """The weights act on one another, so they are fitted in turn, from those in the file."""
    weights = fitted("finemap")
    weights["parting"] = fit_parting()
    for _ in range(rounds):
        signals = [case.signal() for case in cases]
        weights["location"] = fit_location(cases, [s.mutation.terms for s in signals], weights["location"])
        weights["sharing"] = fit_chances(cases, [sharing_predictors(s) for s in signals], weights["sharing"])
        for name in ("carriers", "blind"):
            predictors = [signal.mutation.predictors(name == "blind") for signal in signals]
            weights[name] = fit_chances(cases, predictors, weights[name])
    # The doubt that the calls own to is not enough for a common mutation, whose binomial variance is small.
    weights["calls_together"] = 1.0
    weights["frequency_spread"] = fit_frequencies("frequency_spread", ("common", "typed"), cases, signals)
    weights["calls_together"] = fit_frequencies("calls_together", STUDIES, cases, signals)
    weights["effect_spread"] = fit_effect_spread(cases, signals)
    weights["age_spread"] = fit_age_spread(cases, signals)
    return rounded(weights)


def rounded(value):
    if isinstance(value, dict):
        return {name: rounded(item) for name, item in value.items()}
    return np.round(value, 3).tolist()


def fit():
    cases = (case_of(name, seed) for name, count in STUDIES.items() for seed in range(1, count + 1))
    return refit([case for case in cases if case])
