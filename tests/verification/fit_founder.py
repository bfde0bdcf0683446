"""Fit the weights of haplotype blocks (methods/founder/weights.py) to mutations planted in simulated populations.

Each study is ascertained for one mutation, phased and cut into blocks as a scan would do it. The weights maximise a
smooth stand-in for power: the chance that the weighted mean ratio, at the mutation's place, passes a threshold.
"""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import tskit
from scipy.special import expit

from allel_retroarg.haplotypes.haplotypes import haplotypes_of
from allel_retroarg.haplotypes.miscalls import mend
from allel_retroarg.haplotypes.sites import code_sites
from allel_retroarg.kernels.blocks import FIRST, SIZE, STOP
from allel_retroarg.methods.founder.carriers import ANCHORS, CELLS, block_sets, cuts_of, find_blocks
from allel_retroarg.methods.founder.prior import prior_for
from allel_retroarg.methods.founder.ratios import Trait
from allel_retroarg.methods.founder.weights import axes_of, features
from allel_retroarg.model.genotypes import Calls
from tests.benchmarks import harder, power

SEEDS, STUDIES = range(1, 61), 40  # populations, and studies in each
FREQUENCIES = (0.005, 0.3)  # of the mutations, even on a log scale but for a lean to the rare
Z = 5.3
DRAWS = 16  # of the phenotypes in each study
THRESHOLD, SOFTNESS = np.log(100), 1.5
HIDDEN, EPOCHS, BATCH, RATE, DECAY = 24, 20, 16, 0.02, 1e-4
RIDGE = 100


@dataclass(frozen=True)
class Example:
    """The blocks at one mutation: features (features, blocks), prior weights by size, and ratios (blocks, DRAWS)."""

    features: np.ndarray
    prior: np.ndarray
    ratios: np.ndarray
    frequency: float
    age: float


def studies(seed):
    """Unphased studies of several sizes and densities: sites, a mutation's copies, its odds ratio, and its site."""
    trees, frequency, cm = harder.population(seed)
    rng, pos, variant = (
        np.random.default_rng([seed, 13]),
        trees.sites_position.astype(np.int64) + 1,
        tskit.Variant(trees),
    )

    def alleles(site):
        variant.decode(site)
        return variant.genotypes.astype(np.int8)

    array = np.flatnonzero(np.abs(frequency - 0.5) < 0.48)
    array = np.sort(rng.choice(array, min(len(array), 1500), replace=False))
    panel, inner = np.array([alleles(site) for site in array]).T.copy(), np.abs(pos / power.LENGTH - 0.5) < 0.35
    for _ in range(STUDIES):
        people, markers = (
            rng.choice([300, 1000, 3000], p=[0.15, 0.8, 0.05]),
            rng.choice([120, 400, 1200], p=[0.1, 0.8, 0.1]),
        )
        wanted = FREQUENCIES[0] * (FREQUENCIES[1] / FREQUENCIES[0]) ** rng.random() ** 1.3 * (1000 / people) ** 0.5
        near = np.flatnonzero(inner)[np.argsort(np.abs(np.log(frequency[inner] / wanted)))[:20]]
        site = rng.choice(near)
        mutated, p = alleles(site), frequency[site]
        q = power.case_frequency(p, power.Scenario("", z=Z, cases=people // 2, controls=people // 2))
        odds = q * (1 - p) / (p * (1 - q))
        chance = np.where(mutated, odds, 1)
        chosen = np.r_[rng.choice(len(chance), people, p=chance / chance.sum()), rng.choice(len(chance), people)]
        allowed = np.flatnonzero((array != site) & (np.abs(frequency[array] - 0.5) < (0.48 if markers > 400 else 0.45)))
        typed = np.sort(rng.choice(allowed, min(markers, len(allowed)), replace=False))
        calls = panel[chosen][:, typed].T ^ (
            rng.random((len(typed), 2 * people), np.float32) < rng.choice([0, 0, 0.002])
        )
        calls = Calls(np.sort(calls.reshape(len(typed), people, 2), axis=2), None)
        sites = code_sites(calls, "1", pos[array[typed]], cm[array[typed]])
        yield sites, mutated[chosen].reshape(-1, 2).sum(axis=1), odds, trees.site(site), p, rng


def example(sites, copies, odds, site, frequency, rng):
    """Draw the phenotypes anew from the copies, and score each block that covers the mutation."""
    people = len(copies)
    liability = np.log(odds) * copies[:, None] + rng.logistic(size=(people, DRAWS))
    cases = liability > np.median(liability, axis=0)
    residuals = np.where(cases, 127, -127).astype(np.int8)
    null = SimpleNamespace(
        residuals=residuals,
        scores=cases[:, 0].astype(np.uint8),
        count=DRAWS - 1,
        spread=None,
        strata=np.zeros(people, int),
        phenotype=SimpleNamespace(kind="binary"),
    )
    haplotypes, prior = haplotypes_of(sites), prior_for(null, None)
    alleles, cells = mend(haplotypes.alleles, haplotypes.pos)[0], cuts_of(haplotypes, *CELLS)
    blocks, orders = find_blocks(alleles, cuts_of(haplotypes, *ANCHORS), prior.smallest, prior.largest(2 * people))
    cell = np.searchsorted(haplotypes.pos[cells[1:-1]], site.position)
    blocks = blocks[(blocks[:, FIRST] < cells[cell + 1]) & (cells[cell] < blocks[:, STOP])]
    own = np.arange(len(blocks))
    apart = replace(block_sets(blocks, orders), targets=own, first=own, stop=own + 1)
    ratios = Trait(null, haplotypes.people).ratios(apart, prior, len(blocks))[0][0, :, :DRAWS].clip(max=1e12)
    by_size = prior.of_size(blocks[:, SIZE], 2 * people).astype(np.float32)
    return Example(
        features(blocks, axes_of(haplotypes), 2 * people),
        by_size,
        ratios.astype(np.float32),
        frequency,
        site.mutations[0].time,
    )


def forward(layers, x, case):
    """The hidden units, each block's share of the weight, and the mean ratio of each draw."""
    hidden = np.tanh(layers["hidden"] @ x + layers["bias"][:, None])
    shares = np.exp(layers["output"] @ hidden) * case.prior
    shares /= shares.sum()
    return hidden, shares, shares @ case.ratios + 1e-3


def train(examples):
    """Adam (Kingma and Ba 2015) on standardised features, whose scale is then folded into the first layer."""
    rng, pooled = np.random.default_rng(1), np.hstack([case.features[:, ::20] for case in examples])
    mean, deviation = pooled.mean(axis=1, keepdims=True), pooled.std(axis=1, keepdims=True)
    shapes = {"hidden": (HIDDEN, len(mean)), "bias": HIDDEN, "output": HIDDEN}
    layers = {name: rng.normal(0, 0.15, shape).astype(np.float32) for name, shape in shapes.items()}
    first, second = dict.fromkeys(layers, 0.0), dict.fromkeys(layers, 0.0)
    order = np.concatenate([rng.permutation(len(examples)) for _ in range(EPOCHS)])
    batches = np.array_split(order, len(order) // BATCH)
    for step, batch in enumerate(batches, 1):
        slopes = {name: -DECAY * values for name, values in layers.items()}
        for case in (examples[k] for k in batch):
            x = (case.features - mean) / deviation
            hidden, shares, ratio = forward(layers, x, case)
            passes = expit((np.log(ratio) - THRESHOLD) / SOFTNESS)
            gain = passes * (1 - passes) / (SOFTNESS * DRAWS * len(batch))
            by_block = (shares * (case.ratios @ (gain / ratio) - gain.sum())).astype(np.float32)
            by_unit = layers["output"][:, None] * (1 - hidden * hidden) * by_block
            slopes["output"] += hidden @ by_block
            slopes["bias"] += by_unit.sum(axis=1)
            slopes["hidden"] += by_unit @ x.T
        for name, slope in slopes.items():
            first[name], second[name] = 0.9 * first[name] + 0.1 * slope, 0.99 * second[name] + 0.01 * slope**2
            move = first[name] / (1 - 0.9**step) / (np.sqrt(second[name] / (1 - 0.99**step)) + 1e-8)
            layers[name] += RATE * (1 - step / len(batches)) * move
    hidden = layers["hidden"] / deviation.T
    return layers | {"hidden": hidden, "bias": layers["bias"] - hidden @ mean[:, 0]}


def fit_age(examples, layers):
    """Regress the mutations' log ages on the features of the blocks that take their evidence."""
    x, ages = [], np.log([case.age for case in examples])
    for case in examples:
        posterior = forward(layers, case.features, case)[1][:, None] * case.ratios
        x.append([*case.features @ (posterior / (posterior.sum(axis=0) + 1e-30)).mean(axis=1), 1])
    x = np.array(x)
    slopes = np.linalg.solve(x.T @ x + RIDGE * np.diag([1] * (x.shape[1] - 1) + [0]), x.T @ ages)
    return {"age": slopes, "age_error": np.std(ages - x @ slopes)}


def fit():
    examples = [example(*study) for seed in SEEDS for study in studies(seed)]
    layers = train(examples)
    return {
        name: values.astype(float).round(4).tolist() for name, values in (layers | fit_age(examples, layers)).items()
    }
