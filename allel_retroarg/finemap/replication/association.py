"""The one test of a replication, and its estimates."""

import math
from dataclasses import replace

import numpy as np

from allel_retroarg.finemap import penetrance
from allel_retroarg.finemap.penetrance import CODINGS, Estimates
from allel_retroarg.finemap.replication.saved import DIRECTIONS, Founder
from allel_retroarg.model.penetrance import MODES
from allel_retroarg.null.covariates import centre
from allel_retroarg.null.protocol import Relabellings
from allel_retroarg.null.significance import p_from_counts, tie_floor

BLOCK_LABELS = 2**21


def trend_test(founder: Founder, doses: np.ndarray, null: Relabellings) -> dict[str, float]:
    """The score test under the null, one-sided in the founder's direction: z, p_value and p_asymptotic."""
    x = centre(doses, null.strata) * (1 if founder.direction == DIRECTIONS[0] else -1)
    variance = float(null.variance(x))
    # If no two people who can be compared differ in their dose, every relabelling ties.
    weights = x / math.sqrt(variance) if variance > 1e-12 else np.zeros(len(x))
    z, reached, step = weights @ null.residual, 0, max(BLOCK_LABELS // len(x) // 64, 1) * 64
    for first in range(0, null.count, step):
        scores = np.einsum(
            "i,ij->j", weights, replace(null, first=first, count=min(step, null.count - first)).residuals
        )
        reached += int((scores[1:] >= tie_floor(scores[0])).sum())
    tail = math.erfc(z / math.sqrt(2)) / 2 if weights.any() else 1.0
    return {"z": float(z), "p_value": float(p_from_counts(np.array(reached), null.count)), "p_asymptotic": tail}


def associate(founder: Founder, copies: np.ndarray, haploid: np.ndarray, null: Relabellings) -> Estimates:
    """The test, the effect and the frequencies, from `copies` as `penetrance.by_person` gives them.

    The mode is the founder's: choosing the best again would inflate the effect.
    """
    mode, binary = 1 if haploid.all() else MODES.index(founder.mode), null.phenotype.kind == "binary"
    fit = penetrance.fit_penetrance(copies, null, np.eye(len(MODES))[mode].tolist())
    numbers = trend_test(founder, copies @ CODINGS[mode], null) | penetrance.effect_columns(fit.effect(), binary)
    return numbers | penetrance.frequencies(fit.copies, haploid, null.scores if binary else None, founder.lod)
