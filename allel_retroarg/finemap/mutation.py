"""The mutation behind one top of the scan: its founder, its place, and each chromosome's chance of carrying it.

One mutation arose at some place, on some branch of the genealogy there, and a person's trait depends on their copies.
The genealogy is seen in two ways, as sampled trees and as sharing with the founder, who is the carriers' consensus.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from allel_retroarg.finemap import star
from allel_retroarg.finemap.genealogy import Genealogies, Tree, weigh
from allel_retroarg.finemap.locate import Location, Terms, cell_edges, locate, tempered
from allel_retroarg.finemap.star import drawn_in, expit, logit
from allel_retroarg.fitted import fitted
from allel_retroarg.haplotypes.haplotypes import Haplotypes, informative
from allel_retroarg.haplotypes.sites import fixed_shuffle
from allel_retroarg.null.covariates import logistic_risk
from allel_retroarg.null.protocol import Relabellings

TREE_POWER = 0.25  # trees are weighted by this power of their likelihood, as the luckiest would else stand for all
AROUND_TOP = np.arange(-12, 13, 3)  # the gaps at which the search starts
PLACES, ORDERS = 28, 3  # the gaps at which trees are weighed for the location, and the trees at each
NEAR = 0.7  # where fewer carriers than this would reach a site unbroken, the trees of that gap count for less
FOLDS = 6
MOST_MARKERS = 24  # typed markers that come into question as the mutation
BLOCK = 2**16  # values at a time, so that they stay in the processor's cache


@dataclass(frozen=True)
class Mutation:
    """Arrays over chromosomes are in the haplotypes' order.

    `trait` (people,) is standardised and high in carriers, and `direction` is 1 or -1 as they raise or lower the real
    one. `sharing_by_place` (places, chromosomes) is the log odds of carrying by the founder, and `relatives` that by
    the others' traits on the trees. Neither uses the chromosome's own trait, as `members` does. `markers` are the
    region's sites in `terms`.
    """

    founder: np.ndarray
    emission: np.ndarray
    age: float
    trait: np.ndarray
    direction: int
    members: np.ndarray
    sharing_by_place: np.ndarray
    relatives: np.ndarray
    markers: np.ndarray
    terms: Terms
    location: Location

    def chance(self, blind: bool = False) -> np.ndarray:
        """Each chromosome's chance of carrying, but for its own trait. The founder is left out of a `blind` one."""
        return expit(np.array(fitted("finemap")["blind" if blind else "carriers"]) @ self.predictors(blind))

    def predictors(self, blind: bool) -> np.ndarray:
        """What `chance` weighs, (3 or 4, chromosomes)."""
        constants = np.outer([1, logit(self.members.mean())], np.ones(len(self.members)))
        sharing = [] if blind else [drawn_in(self.sharing_by_place.mean(axis=0))]
        return np.array([*constants, self.relatives, *sharing])


def find_mutation(haplotypes: Haplotypes, genealogies: Genealogies, null: Relabellings, top: int) -> Mutation:
    """The mutation that best explains the scan's top at `top` bp."""
    pos, weights = haplotypes.pos, fitted("finemap")["location"]
    gaps = np.unique((np.searchsorted(pos, top) + AROUND_TOP).clip(0, len(pos)))
    trees = genealogies.trees(gaps, np.arange(3 * len(gaps)).reshape(-1, 3))
    trait, direction, members, logs = _search(trees, null, haplotypes.people)
    shares, frequency = _shares(members, trait)

    founder = star.consensus(haplotypes, members, int(gaps[logs.reshape(-1, 3).mean(axis=1).argmax()]))
    emission = star.emissions(haplotypes.alleles == founder[:, None], 1 - members)
    age = float(np.exp(star.log_age(haplotypes, emission, members, pos[gaps.clip(max=len(pos) - 1)])[0]))
    flanks, edges = star.Flanks(haplotypes, emission, age), cell_edges(pos)
    middles = (edges[1:] + edges[:-1]) / 2
    descendants = _by_descendants(flanks, middles, shares, frequency)

    ratios = logit(shares) - logit(frequency)
    focus = np.exp(tempered(descendants, weights) / 2) * (np.diff(edges) + 1)
    by_trees = _by_genealogies(genealogies, np.searchsorted(pos, middles), focus, ratios)
    by_trees *= (flanks.nearness(middles) / NEAR).clip(max=1)
    best = star.sharing_chance(flanks.log_ratios(middles[[descendants.argmax()]])[0], frequency)
    markers, excess = _typed(haplotypes, null, best)
    marker_pos = haplotypes.region.pos[markers]
    axis, marker_axis = (np.interp(at, pos, genealogies.axis) * age / 100 for at in (middles, marker_pos))
    terms = Terms(edges, axis, descendants, by_trees, marker_pos, marker_axis, excess)
    location = locate(terms, weights)

    places = location.places[1:-1]
    trees = genealogies.trees(np.searchsorted(pos, places), np.arange(3 * len(places)).reshape(-1, 3))
    # Where the posterior has a second hump, the trees there may point to the carriers of another mutation.
    logs, chances = weigh(trees, ratios)
    agreement = (chances - chances.mean(axis=1, keepdims=True)) @ members / (chances.std(axis=1) + 1e-9)
    same = agreement >= agreement.max() - abs(agreement.max()) / 2
    trees = list(compress(trees, same))
    members, relatives = _mix(logs[same], chances[same]), np.empty(len(ratios))
    folds = _folds(len(trait))
    for fold in range(FOLDS):
        relatives[folds == fold] = _mix(*weigh(trees, ratios * (folds != fold)))[folds == fold]
    sharing = flanks.log_ratios(places) + logit(frequency)
    relatives = drawn_in(logit(relatives))
    return Mutation(founder, emission, age, trait, direction, members, sharing, relatives, markers, terms, location)


def prior_chance(haplotypes: Haplotypes, genealogies: Genealogies, mutation: Mutation) -> np.ndarray:
    """Each chromosome's chance of carrying some mutation as frequent as this one, by the genealogies alone.

    A mutation with more carriers is likelier to be found, which is all that sets one chromosome apart from another.
    Where a top may be chance, everyone's trait chose it from the whole scan, and leaving a fold out does not undo that.
    """
    trees = genealogies.trees(np.array([len(haplotypes.pos) // 2]), np.arange(ORDERS)[None])
    chance = _mix(*weigh(trees, np.full(genealogies.count, 2 / genealogies.count)))
    return (chance * mutation.members.mean() / chance.mean()).clip(max=1)


def _search(
    trees: Sequence[Tree], null: Relabellings, people: np.ndarray
) -> tuple[np.ndarray, int, np.ndarray, np.ndarray]:
    """`Mutation.trait`, `direction` and `members`, and each tree's log likelihood ratio, by rounds of EM."""
    residual, plain = null.residual[people], null.scores[people] - null.scores.mean()
    against = np.log(0.05) if null.phenotype.kind == "binary" else 0.0  # mutations seldom protect
    tries = [(slope, sign) for sign in (1, -1) for slope in _slopes(len(people))]
    trait = _standardised(residual)
    merits = [weigh(trees[1::3], _tilted(trait, a * sign), False)[0].mean() + against * (sign < 0) for a, sign in tries]
    slope, direction = tries[int(np.argmax(merits))]
    logs, chances = weigh(trees, _tilted(trait, slope * direction))
    for _ in range(2):
        # Components and kinship can absorb the mutation itself. What they took is given back if it marks the carriers.
        members = _mix(logs, chances)
        blends = [direction * _standardised(residual + share * (plain - residual)) for share in (0, 0.5, 1)]
        trait = blends[int(np.argmax(np.round([np.repeat(blend, 2) @ members for blend in blends], 6)))]
        shares, frequency = _shares(members, trait)
        logs, chances = weigh(trees, logit(shares) - logit(frequency))
    return trait, direction, _mix(logs, chances), logs


def _slopes(people: int) -> np.ndarray:
    """Effects on a standardised trait, from the least that a common mutation can show to a Mendelian one's."""
    return np.geomspace(min(6 / np.sqrt(people), 0.5), 1.2, 3)


def _standardised(values: np.ndarray) -> np.ndarray:
    return ((values - values.mean()) / max(values.std(), 1e-9)).clip(-5, 5)


def _tilted(trait: np.ndarray, slope: float) -> np.ndarray:
    """By chromosome, the log likelihood ratios of a rare mutation with that effect."""
    return np.repeat(slope * trait - np.log(np.exp(slope * trait).mean()), 2)


def _mix(logs: np.ndarray, chances: np.ndarray, power: float = TREE_POWER) -> np.ndarray:
    weights = np.exp(power * (logs - logs.max()))
    return (weights / weights.sum() @ chances).clip(1e-9, 1 - 1e-9)


def _folds(people: int) -> np.ndarray:
    return np.repeat(fixed_shuffle(people) % FOLDS, 2)


def _shares(members: np.ndarray, trait: np.ndarray) -> tuple[np.ndarray, float]:
    """By chromosome, the share of carriers among those with a like trait; and their share of all."""
    frequency = float(members.mean().clip(1e-6, 1 - 1e-6))
    seen = 0.98 * members.reshape(-1, 2).mean(axis=1) + 0.02 * frequency
    return np.repeat(logistic_risk(trait[:, None], seen, np.zeros(len(trait), np.int32)), 2), frequency


def _by_descendants(flanks: star.Flanks, at: np.ndarray, shares: np.ndarray, frequency: float) -> np.ndarray:
    """The trait's log likelihood ratio for a mutation at each position, if sharing the founder tells who carries."""
    excess = ((shares - frequency) / (frequency * (1 - frequency))).astype(np.float32)
    logs = []
    for part in np.array_split(at, min(-(-len(at) * len(shares) // BLOCK), len(at))):
        chance = star.sharing_chance(flanks.log_ratios(part), frequency)
        chance -= chance.mean(axis=1, keepdims=True)
        logs.append(np.log(np.maximum(1 + chance * excess, 0.02)).sum(axis=1, dtype=np.float64))
    return np.concatenate(logs)


def _by_genealogies(genealogies: Genealogies, gaps: np.ndarray, focus: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """The same from trees, for the cells in `gaps`. They are drawn most densely where `focus` is high."""
    below = np.cumsum(0.8 * focus / focus.sum() + 0.2 / len(focus))
    chosen = np.unique(gaps[np.searchsorted(below, (np.arange(PLACES) + 0.5) / PLACES)])
    # With the same orders at every gap, the trees differ only as the genotypes do.
    trees = genealogies.trees(chosen, np.tile(np.arange(ORDERS), (len(chosen), 1)))
    logs = weigh(trees, ratios, False)[0].reshape(-1, ORDERS).mean(axis=1)
    kernel = np.exp(-(((chosen - chosen[:, None]) / 3) ** 2) / 2)
    return np.interp(gaps, chosen, kernel @ logs / kernel.sum(axis=1))


def _typed(haplotypes: Haplotypes, null: Relabellings, chance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The typed sites that go best with the trait, and how far their z-scores exceed that of the `chance`.

    A marker must go with the founder too, or it belongs to another signal.
    """
    region, back = haplotypes.region, np.argsort(haplotypes.people)
    sites = informative(region)
    sites = sites[(region.pos[sites] >= haplotypes.pos[0]) & (region.pos[sites] <= haplotypes.pos[-1])]
    own = chance.reshape(-1, 2).sum(axis=1)
    targets = np.column_stack(
        [_standardised(null.residual[haplotypes.people]), (own - own.mean()) / max(own.std(), 1e-9)]
    )
    correlations = []
    for part in np.array_split(sites, -(-len(sites) * len(own) // (16 * BLOCK)) or 1):
        copies = haplotypes.copies(part).astype(np.float32)
        correlations.append(copies @ targets.astype(np.float32) / (len(own) * copies.std(axis=1)[:, None] + 1e-9))
    with_trait, with_founder = np.abs(np.concatenate(correlations)).T
    ranked = np.argsort(-with_trait.round(5), kind="stable")
    sites = sites[np.sort(ranked[with_founder[ranked] > 0.5][:MOST_MARKERS])]
    doses = np.vstack([haplotypes.copies(sites), own])[:, back].T
    z = np.abs(null.residual @ (doses - doses.mean(axis=0))) / np.sqrt(null.variance(doses) + 1e-9)
    return sites, z[:-1] - z[-1]
