"""The one test of a replication, and its estimates."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from allel_retroarg.finemap import estimates
from allel_retroarg.finemap.carriers import by_person
from allel_retroarg.finemap.lineage import CODINGS
from allel_retroarg.finemap.replication.saved import DIRECTIONS, Founder
from allel_retroarg.methods.founder.prior import MODES
from allel_retroarg.null.covariates import centre
from allel_retroarg.null.relabellings import Relabellings
from allel_retroarg.null.significance import p_from_counts, tie_floor

BLOCK_LABELS = 2**21
ROUNDS = 20


def dose(founder: Founder, copies: np.ndarray, haploid: np.ndarray) -> np.ndarray:
    """Each person's expected genotype under the founder's mode, from the chances (people, 3) of 0, 1 and 2 copies."""
    if haploid.all():
        return copies[:, 1]
    as_diploid = np.where(haploid[:, None], copies[:, [0, 2, 1]], copies)  # beside diploids, one copy counts as two
    return as_diploid @ CODINGS[MODES.index(founder.mode)]


def trend_test(founder: Founder, doses: np.ndarray, null: Relabellings) -> dict[str, float]:
    """The stratified trend test, one-sided in the founder's direction: z, p_value and p_asymptotic."""
    x = centre(doses, null.strata) * (1 if founder.direction == DIRECTIONS[0] else -1)
    y, size = centre(null.scores.astype(np.float64), null.strata), np.bincount(null.strata)
    variance = (np.bincount(null.strata, x * x) * np.bincount(null.strata, y * y) / np.maximum(size - 1, 1)).sum()
    # If no two people who can be compared differ in their dose, every relabelling ties.
    weights = x / math.sqrt(variance) if variance > 1e-12 else np.zeros(len(x))
    z, reached, step = weights @ null.scores, 0, max(BLOCK_LABELS // len(x) // 64, 1) * 64
    for first in range(0, null.count, step):
        labels = replace(null, first=first, count=min(step, null.count - first)).labels
        reached += int((np.einsum("i,ij->j", weights, labels)[1:] >= tie_floor(z)).sum())
    tail = math.erfc(z / math.sqrt(2)) / 2 if weights.any() else 1.0
    return {"z": float(z), "p_value": float(p_from_counts(np.array(reached), null.count)), "p_asymptotic": tail}


def effect(founder: Founder, doses: np.ndarray, null: Relabellings) -> dict[str, Any]:
    """The effect of one unit of dose. The mode is the founder's: choosing the best again would inflate it."""
    as_copies, everyone = np.column_stack([1 - doses, doses, np.zeros(len(doses))]), np.arange(len(doses))
    found = estimates.effects(as_copies, np.ones(len(doses), bool), null, everyone, founder.lod)
    return {name: value for name, value in found.items() if not name.startswith("mode")}


def frequencies(founder: Founder, chance: np.ndarray, haploid: np.ndarray, status: np.ndarray | None) -> dict[str, Any]:
    """From each chromosome's `chance`, (people, 2), which presumes the whole cohort's frequency.

    That draws cases and controls together, so each group's chances are first given the group's own frequency.
    """
    chance = chance.clip(1e-9, 1 - 1e-9)
    ratios = logit(chance) - logit(chance.mean())
    for group in () if status is None else (status == 0, status == 1):
        for _ in range(ROUNDS):
            chance[group] = expit(ratios[group] + logit((chance[group].sum() + 0.5) / (2 * group.sum() + 1)))
    return estimates.frequencies(by_person(chance, haploid), haploid, status, founder.lod)
