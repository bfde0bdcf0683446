"""On what segment each person shares the founder, and whom to sequence."""

import numpy as np

from allel_retroarg.finemap.star import expit

LIKELY, CONFIDENT = 0.5, 0.9
RECOMBINANTS = 3  # on each side
SHORTLIST = 20
NON_CARRIER_RANKS = (4, 6, 8, 10, 12, 14, 16, 18, 20)


def segments(ends: np.ndarray, chance: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """(2, people): the bp of each likely carrier's segment, or 0. With two copies, it is where both are shared.

    `ends` (2, chromosomes) and `chance` (chromosomes,) are those of each chromosome, and `copies` is (people, 3).
    """
    pairs = chance.reshape(-1, 2)
    counts = (pairs == pairs.max(axis=1, keepdims=True)) | (copies[:, 2:] >= LIKELY)
    start, end = ends.reshape(2, -1, 2)
    both = np.where(counts, start, 0).max(axis=1), np.where(counts, end, end.max()).min(axis=1)
    return np.array(both) * (copies[:, 0] <= 1 - LIKELY)


def recombinants(shared: np.ndarray, sure: np.ndarray, pos: np.ndarray) -> list[np.ndarray]:
    """On the left and on the right, the `sure` carriers whose segments end nearest the locus, the nearest first."""
    sides = []
    for distance, broken in ((-shared[0], shared[0] > pos[0]), (shared[1], shared[1] < pos[-1])):
        people = np.flatnonzero(sure & broken)
        sides.append(people[np.argsort(distance[people], kind="stable")][:RECOMBINANTS])
    return sides


def carriers_to_sequence(merit: np.ndarray, sure: np.ndarray, nearest: list[int], doses: np.ndarray) -> list[int]:
    """The surest carrier, the `nearest` recombinants, and then each time the one who is least like all those so far.

    Variants that two relatives both have are many, so unlike carriers narrow the list fastest. `merit` is 0 for those
    who are not eligible, and `doses` is (sites, people), the genotypes of the neighbourhood.
    """
    ranked = np.argsort(-merit, kind="stable")[: min(int((merit > 0).sum()), 10 * SHORTLIST)]
    chosen = list(dict.fromkeys([*ranked[:1].tolist(), *nearest]))
    others, apart = doses[:, ranked].astype(np.int16), np.full(len(ranked), np.inf)
    for turn in range(SHORTLIST - 1):
        if turn < len(chosen):
            apart = np.minimum(apart, np.abs(others - doses[:, [chosen[turn]]]).sum(axis=0))
        if turn + 1 == len(chosen) and (free := ~np.isin(ranked, chosen)).any():
            best = np.lexsort((-(apart + 1) * merit[ranked] ** 4, ~sure[ranked], ~free))[0]
            chosen.append(int(ranked[best]))
    return chosen


def non_carriers_to_sequence(log_odds: np.ndarray, lacking: np.ndarray) -> list[int]:
    """Those who lack the mutation and yet come nearest to the founder, each where those before them do not.

    They have the older variants of the founder's haplotype. `log_odds` (places, people) is their sharing across the
    interval, and `lacking` (people,) the chance that they have no copy.
    """
    near = expit(log_odds / 2) * np.where(lacking >= CONFIDENT, lacking**8, 0)
    left, chosen = np.ones(len(near)), []
    for _ in range(min(len(NON_CARRIER_RANKS), int(near.any(axis=0).sum()))):
        chosen.append(int((left @ near).argmax()))
        left, near[:, chosen[-1]] = left * (1 - near[:, chosen[-1]]), 0
    return chosen


def ranks(carriers: list[int], non_carriers: list[int], people: int) -> np.ndarray:
    """Each person's place on the shortlist, or 0. Three carriers come first, and then the two kinds take turns."""
    listed = list(carriers)
    for rank, person in zip(NON_CARRIER_RANKS, non_carriers if len(carriers) >= 3 else (), strict=False):
        listed.insert(rank - 1, person)
    found = np.zeros(people, np.int64)
    found[listed[:SHORTLIST]] = np.arange(1, len(listed[:SHORTLIST]) + 1)
    return found
