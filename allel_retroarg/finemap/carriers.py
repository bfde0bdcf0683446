"""Who carries the mutation behind a peak, on what segment, and whom to sequence."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from allel_retroarg.finemap.lineage import Lineage
from allel_retroarg.finemap.locate import Location
from allel_retroarg.finemap.relatives import nearest_relatives
from allel_retroarg.haplotypes.haplotypes import Haplotypes

# Logistic weights, fitted to the true carriers of simulated studies: see docs/peaks.md.
BLIND = (-0.5, 0.69)  # a constant, and the sharing of the founder
INFORMED = (-0.3, 0.1, 1.38, 0.58)  # those two, the person's own trait, and the relatives' chance of carrying
RELATIVES_TRAITS = {3: 0.54, 10: 0.43, 40: 0.46}  # and the traits of this many of the closest relatives
LIKELY, CONFIDENT = 0.5, 0.9
RECOMBINANTS = 3  # on each side
SHORTLIST = 10


@dataclass(frozen=True)
class Carriers:
    """Arrays over people, in the haplotypes' order.

    `copies` and `blind` are (people, 3), the probabilities of 0, 1 and 2 copies with and without the traits. `start`
    and `end` are the bp of the shared segment, 0 where there is none. `left` and `right` mark the recombinants, and
    `rank` is the place on the shortlist, or 0.
    """

    copies: np.ndarray
    blind: np.ndarray
    start: np.ndarray
    end: np.ndarray
    left: np.ndarray
    right: np.ndarray
    rank: np.ndarray


def sharing_odds(ratios: np.ndarray, frequency: float) -> np.ndarray:
    """The log odds of carrying, from likelihood ratios at some gaps (gaps, chromosomes), with its extremes drawn in."""
    return 4 * np.arcsinh((np.log(ratios.clip(min=1e-30)).mean(axis=0, dtype=np.float64) + logit(frequency)) / 4)


def blind_chances(odds: np.ndarray) -> np.ndarray:
    """Each chromosome's chance of carrying, from `sharing_odds` alone."""
    return expit(BLIND[0] + BLIND[1] * odds)


def chances(
    haplotypes: Haplotypes, lineage: Lineage, ratios: np.ndarray, location: Location
) -> tuple[np.ndarray, np.ndarray]:
    """Each chromosome's chance of carrying the mutation, with the traits and without.

    A branch of the carriers that recombined close to the mutation shares little with the founder. Its members still
    share with one another, so their traits tell on each other.
    """
    below = location.posterior.cumsum()
    frequency = float(np.clip(lineage.members.mean(), 1e-4, 1 - 1e-4))
    odds = sharing_odds(ratios[np.searchsorted(below, (np.arange(12) + 0.5) / 12)], frequency)
    blind = blind_chances(odds)
    own = logit(lineage.shares()) - logit(frequency)
    first = expit(logit(blind) + own)
    telling = own.clip(-2.5, 2.5)
    telling -= np.log(np.average(np.exp(telling), weights=~lineage.members + 1e-9))
    relatives = np.array([nearest_relatives(haplotypes.alleles, g) for g in np.searchsorted(below, [0.15, 0.5, 0.85])])
    # An absent relative is -1, which picks the neutral value at the end.
    company = np.r_[first, frequency][relatives[:, :, :10]].mean(axis=(0, 2))
    informed = np.array(INFORMED) @ np.array([np.ones(len(own)), odds, own, logit(0.01 + 0.98 * company)])
    traits = np.r_[telling, 0][relatives].cumsum(axis=2)
    for count, weight in RELATIVES_TRAITS.items():
        informed += weight * np.arcsinh(traits[:, :, count - 1] / 2).mean(axis=0)
    return expit(informed), blind


def by_person(chance: np.ndarray, haploid: np.ndarray) -> np.ndarray:
    """(people, 3): the probabilities of 0, 1 and 2 copies. A haploid's two chromosomes are one."""
    a, b = chance.reshape(-1, 2).T
    a, b = np.where(haploid, (a + b) / 2, a), np.where(haploid, 0, b)
    return np.column_stack([(1 - a) * (1 - b), a * (1 - b) + b * (1 - a), a * b])


def describe(
    chance: np.ndarray,
    blind: np.ndarray,
    ends: np.ndarray,
    pos: np.ndarray,
    locus: int,
    haploid: np.ndarray,
    residual: np.ndarray,
) -> Carriers:
    """`ends`, (2, chromosomes), has the sites just outside each segment, as from `Star.segments`."""
    copies = by_person(chance, haploid)
    carrying = 1 - copies[:, 0]
    pairs = chance.reshape(-1, 2)
    # With two copies, the mutation must lie where both are shared.
    counts = (pairs >= LIKELY) | (pairs == pairs.max(axis=1, keepdims=True))
    before = np.where(counts, ends[0].reshape(-1, 2), -1).max(axis=1)
    after = np.where(counts, ends[1].reshape(-1, 2), len(pos)).min(axis=1)
    shares = (carrying >= LIKELY) & (after - before > 1)
    start = shares * np.minimum(pos[(before + 1).clip(max=len(pos) - 1)], locus)
    end = shares * np.maximum(pos[(after - 1).clip(min=0)], locus)

    # A case can look like a carrier from its trait and its company. To be sure, its own genotypes must agree.
    unaided = by_person(blind, haploid)
    sure = shares & (carrying >= CONFIDENT) & (unaided[:, 0] <= 1 - LIKELY) & (residual > 0)
    left, right = _first(sure & (before >= 0), -before, carrying), _first(sure & (after < len(pos)), after, carrying)
    # The surest carrier, then the nearest recombinants: the mutation is among the few variants that all these share.
    ranked = np.lexsort((start - end, -((copies + unaided) @ [0, 1, 2]).round(2), ~sure, residual <= 0))
    ranked = ranked[carrying[ranked] >= LIKELY]
    listed = list(dict.fromkeys([*ranked[:1], *left[:1], *right[:1], *ranked[1:SHORTLIST]]))[:SHORTLIST]
    rank, people = np.zeros(len(copies), np.int64), np.arange(len(copies))
    rank[listed] = np.arange(1, len(listed) + 1)
    return Carriers(copies, unaided, start, end, np.isin(people, left), np.isin(people, right), rank)


def _first(eligible: np.ndarray, distance: np.ndarray, carrying: np.ndarray) -> np.ndarray:
    people = np.flatnonzero(eligible)
    return people[np.lexsort((-carrying[people], distance[people]))][:RECOMBINANTS]
