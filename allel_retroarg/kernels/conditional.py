"""The conditional LOD's offset: the logarithm of the mean of exp(Σ slope × label) over the relabellings of strata.

A cell is the people of one stratum who are in one group. Stratum k has the cells `edges[k]` to `edges[k + 1] - 1`;
cell c has `sizes[c]` people of the group `groups[c]`. Arrays by group are (groups, haplotypes).
"""

import math

import numpy as np

from allel_retroarg.kernels.jit import kernel

EXACT_CASES = 32  # a stratum with no more cases than this, or no more controls, is summed exactly
EXACT_PEOPLE = 8  # the same for the size of a stratum, if the trait is not binary


@kernel
def _density_at_mean(k2: float, k3: float, k4: float) -> float:
    """Edgeworth's series for the chance that a sum of indicators with these cumulants equals its mean."""
    correction = k4 / (8 * k2 * k2) - 5 * k3 * k3 / (24 * k2 * k2 * k2)
    # The series fails when nearly every indicator is 0 or 1. The chance is then nearly 1, which is also safe.
    return 1.0 if k2 < 0.5 else (1 + correction) / math.sqrt(2 * math.pi * k2)


@kernel
def _solve_tilt(odds: np.ndarray, groups: np.ndarray, sizes: np.ndarray, cases: int, tilt: np.ndarray) -> None:
    """Newton's method for the factor on everyone's odds with which `cases` is the expected number of cases."""
    count = len(tilt)
    mean, variance = np.empty(count), np.empty(count)
    for step in range(200):
        for h in range(count):
            mean[h] = variance[h] = 0.0
        for c in range(len(groups)):
            row, size = odds[groups[c]], float(sizes[c])
            for h in range(count):
                control = 1 / (1 + row[h] * tilt[h])
                mean[h] += size * (1 - control)
                variance[h] += size * control * (1 - control)
        reach, worst = 1.0 if step < 100 else 0.1, 0.0
        for h in range(count):
            move = (cases - mean[h]) / (variance[h] + 1e-9)
            worst = max(worst, move * (cases - mean[h]))
            move = min(max(move, -reach), reach)
            tilt[h] *= (2 + move) / (2 - move)
        if worst < 1e-4:  # the step just taken squares this, and the result is flat at the solution
            break


@kernel
def binary_offset(
    odds: np.ndarray, groups: np.ndarray, sizes: np.ndarray, edges: np.ndarray, cases: np.ndarray
) -> np.ndarray:
    """(haplotypes,): the offset for `odds` = exp(slope), with `cases[k]` cases in stratum k, which has controls too.

    The mean is an elementary symmetric polynomial over a binomial coefficient. For any tilt t, that polynomial is
    Π(1 + t odds) / t^cases times the chance of just that many cases among independent people with the odds t × odds.
    """
    count = odds.shape[1]
    total, tilt = np.zeros(count), np.empty(count)
    k2, k3, k4 = np.empty(count), np.empty(count), np.empty(count)
    chance, rare = np.empty((EXACT_CASES + 2, count)), np.empty(count)
    for k in range(len(cases)):
        first, stop, people = edges[k], edges[k + 1], 0
        for c in range(first, stop):
            people += sizes[c]
        controls = people - cases[k]
        fewer = min(cases[k], controls)
        exact = fewer <= EXACT_CASES
        for h in range(count):
            tilt[h], k2[h], k3[h], k4[h] = cases[k] / controls, 0.0, 0.0, 0.0
        _solve_tilt(odds, groups[first:stop], sizes[first:stop], cases[k], tilt)
        if exact:  # row j + 1 is the chance of j of the rarer label so far
            for j in range(fewer + 2):
                for h in range(count):
                    chance[j, h] = j == 1
        seen = 0
        for c in range(first, stop):
            row, size = odds[groups[c]], sizes[c]
            for h in range(count):
                total[h] += size * math.log(1 + row[h] * tilt[h])
            for h in range(count):
                p = (row[h] * tilt[h] if fewer == cases[k] else 1.0) / (1 + row[h] * tilt[h])
                rare[h], spread = p, p * (1 - p)
                k2[h] += size * spread
                k3[h] += size * spread * (1 - 2 * p)
                k4[h] += size * spread * (1 - 6 * spread)
            for _ in range(size if exact else 0):
                seen += 1
                for j in range(min(seen, fewer) + 1, max(fewer - people + seen, 0), -1):
                    here, below = chance[j], chance[j - 1]
                    for h in range(count):
                        here[h] = here[h] * (1 - rare[h]) + below[h] * rare[h]
        ways = math.lgamma(people + 1) - math.lgamma(cases[k] + 1) - math.lgamma(controls + 1)
        if not exact:  # the same series for the coefficient cancels the error when the odds are nearly equal
            p = cases[k] / people
            spread = people * p * (1 - p)
            ways = math.log(_density_at_mean(spread, spread * (1 - 2 * p), spread * (1 - 6 * p * (1 - p))))
            ways -= cases[k] * math.log(p) + controls * math.log(1 - p)
        for h in range(count):
            density = chance[fewer + 1, h] if exact else _density_at_mean(k2[h], k3[h], k4[h])
            total[h] += math.log(density) - cases[k] * math.log(tilt[h]) - ways
    return total


@kernel
def _log_mean_over_orders(slopes: np.ndarray, scores: np.ndarray, total: np.ndarray) -> None:
    """Add the exact offset of a few people, with `slopes` (people, haplotypes), by a recursion over sets of scores."""
    people, count = len(scores), len(total)
    sums, factors = np.zeros((1 << people, count)), np.empty((people, people, count))
    for v in range(people):
        for u in range(people):
            for h in range(count):
                factors[v, u, h] = math.exp(slopes[v, h] * scores[u]) / (v + 1)
    for h in range(count):
        sums[0, h] = 1.0
    for used in range(1, 1 << people):
        v = -1
        for u in range(people):
            v += used >> u & 1
        for u in range(people):
            if used >> u & 1:
                for h in range(count):
                    sums[used, h] += sums[used ^ (1 << u), h] * factors[v, u, h]
    for h in range(count):
        total[h] += math.log(sums[-1, h])


@kernel
def graded_offset(
    slopes: np.ndarray,
    groups: np.ndarray,
    sizes: np.ndarray,
    edges: np.ndarray,
    scores: np.ndarray,
    curves: np.ndarray,
    reach: float,
) -> np.ndarray:
    """(haplotypes,): the offset for `scores` (people,), which are listed by stratum and centred in each.

    In a large stratum people draw their scores independently, with the slopes centred and stretched to give the
    variance of a shuffle. `curves` has a row for each such stratum: K(t) / t² from -`reach` to `reach`, where K is the
    cumulant generating function of its scores.
    """
    count = slopes.shape[1]
    total, mean, few = np.zeros(count), np.empty(count), np.empty((EXACT_PEOPLE, count))
    per_step, seen, large = (curves.shape[1] - 1) / (2 * reach), 0, 0
    for k in range(len(edges) - 1):
        people = 0
        for h in range(count):
            mean[h] = 0.0
        for c in range(edges[k], edges[k + 1]):
            people += sizes[c]
            for h in range(count):
                mean[h] += sizes[c] * slopes[groups[c], h]
        stretch, v = math.sqrt(people / (people - 1)), 0
        for c in range(edges[k], edges[k + 1]):
            row = slopes[groups[c]]
            if people <= EXACT_PEOPLE:
                for _ in range(sizes[c]):
                    for h in range(count):
                        few[v, h] = row[h] - mean[h] / people
                    v += 1
                continue
            for h in range(count):
                t = (row[h] - mean[h] / people) * stretch
                place = (t + reach) * per_step
                i = int(place)
                total[h] += sizes[c] * t * t * (curves[large, i] * (i + 1 - place) + curves[large, i + 1] * (place - i))
        if people <= EXACT_PEOPLE:
            _log_mean_over_orders(few, scores[seen : seen + people], total)
        else:
            large += 1
        seen += people
    return total
