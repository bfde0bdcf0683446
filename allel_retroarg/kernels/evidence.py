"""The conditional likelihood ratio of sets of carriers, under every relabelling at once.

A set gives each person a weight g: their copies (additive), or 1 for at least one (dominant) or for two (recessive).
With T = Σ g y, the ratio for the effect θ is exp(θ (T − E T) − K(θ)), where K bounds log E exp(θ (T − E T)) over the
relabellings: K = Σ κ(θ (g − mean g)), by stratum, with κ the cumulant function of the stratum's centred labels.
"""

import numpy as np

from allel_retroarg.kernels.jit import kernel
from allel_retroarg.kernels.lanes import WIDTH, cast, full, load, store, view

STRIDE = 4 * WIDTH  # relabellings summed at a time
SATURATED = 1e28
ADDITIVE, DOMINANT, RECESSIVE = range(3)


@kernel
def _add_rows(labels: np.ndarray, people: np.ndarray, count: int, run: int, sums: np.ndarray, row: int) -> None:
    """Add the labels of `people[row, :count]` to `sums[row]`; `run` rows at a time cannot overflow a byte."""
    for first in range(0, count, run):
        for q in range(0, labels.shape[1], STRIDE):
            a = b = c = d = full(np.uint8(0))
            for i in range(first, min(first + run, count)):
                v = people[row, np.uint64(i)]
                a, b = a + load(labels, (v, q)), b + load(labels, (v, q + WIDTH))
                c, d = c + load(labels, (v, q + 2 * WIDTH)), d + load(labels, (v, q + 3 * WIDTH))
            store(sums, (row, q), load(sums, (row, q)) + cast(a, np.float32))
            store(sums, (row, q + WIDTH), load(sums, (row, q + WIDTH)) + cast(b, np.float32))
            store(sums, (row, q + 2 * WIDTH), load(sums, (row, q + 2 * WIDTH)) + cast(c, np.float32))
            store(sums, (row, q + 3 * WIDTH), load(sums, (row, q + 3 * WIDTH)) + cast(d, np.float32))


@kernel(inline="always")
def _cumulant(curves: np.ndarray, kind: int, t: float, density: float) -> float:
    place = t * density + (curves.shape[1] - 1) / 2
    i = np.uint64(place)
    return t * t * (curves[kind, i] + (place - i) * (curves[kind, i + np.uint64(1)] - curves[kind, i]))


@kernel(fastmath={"contract", "arcp", "reassoc"})
def evidence(
    members: np.ndarray,
    sets: np.ndarray,
    weights: np.ndarray,
    modes: np.ndarray,
    effects: np.ndarray,
    unit: float,
    steepest: float,
    labels: np.ndarray,
    stratum: np.ndarray,
    strata: np.ndarray,
    curves: np.ndarray,
    density: float,
    run: int,
    ratios: np.ndarray,
    observed: np.ndarray,
) -> None:
    """Add each set's weighted ratio to its anchor's row of `ratios`, float32 (anchors, relabellings).

    `members` and `sets` are as in `sharing.nest`; sets with the same start are nested and adjacent. `labels` is uint8
    (people, relabellings), padded to STRIDE. `modes` (3,) weighs the modes, and `effects` (2, 3) the effects of 1, 2
    and 4 times θ upwards and downwards, where θ is `unit` standard errors but at most `steepest`. A row of `strata` is
    its size, its labels' mean and variance, and its row of `curves`, which holds κ(t) / t² at `density` points a unit.
    `observed`, (sets, 3), receives the log of each mode's weighted ratio in column 0, in full range.
    """
    people = np.empty((2, len(labels) + 1), np.uint32)
    sums = np.zeros((2, labels.shape[1]), np.float32)
    tally = np.zeros((len(strata), 2), np.int64)  # people with at least one copy, and with two
    touched = np.empty(len(strata) + 1, np.uint32)
    bound = np.empty((2, 3))
    terms = np.empty((2, 3), np.float32)
    start = done = reached = carriers = homozygotes = -1
    for s in range(len(sets)):
        if sets[s, 1] != start:
            for i in range(reached):
                tally[touched[i], 0] = tally[touched[i], 1] = 0
            sums[:] = 0
            start = done = sets[s, 1]
            reached = carriers = homozygotes = 0
        firsts = seconds = 0
        for i in range(done, sets[s, 2]):
            member = members[np.uint64(i)]
            v, second = np.uint32(member >> 1), member & 1
            people[0, np.uint64(firsts)] = people[1, np.uint64(seconds)] = v
            firsts, seconds = firsts + 1 - second, seconds + second
            touched[np.uint64(reached)] = stratum[v]
            reached += tally[stratum[v], 0] == 0
            tally[stratum[v], np.uint64(second)] += 1
        done, carriers, homozygotes = sets[s, 2], carriers + firsts, homozygotes + seconds
        _add_rows(labels, people, firsts, run, sums, 0)
        _add_rows(labels, people, seconds, run, sums, 1)

        # Modes that the set can hardly tell apart are scored as one.
        additive, dominant, recessive = modes[ADDITIVE], modes[DOMINANT], modes[RECESSIVE]
        if homozygotes == carriers:
            additive, dominant, recessive = 0.0, 0.0, additive + dominant + recessive
        elif additive and 8 * homozygotes < carriers:
            additive, dominant = additive + dominant, 0.0
        if additive and homozygotes < 4:
            additive, recessive = additive + recessive, 0.0
        for mode in range(3):
            weight = weights[s] * (additive if mode == ADDITIVE else dominant if mode == DOMINANT else recessive)
            observed[s, mode] = -np.inf
            if weight == 0:
                continue
            one = 0.0 if mode == RECESSIVE else 1.0
            two = 2.0 if mode == ADDITIVE else 1.0
            mean = variance = 0.0
            for i in range(reached):
                z = touched[i]
                singles, doubles = tally[z, 0] - tally[z, 1], tally[z, 1]
                copies = one * singles + two * doubles
                mean += copies * strata[z, 1]
                variance += (one * singles + two * two * doubles - copies * copies / strata[z, 0]) * strata[z, 2]
            theta = min(unit / np.sqrt(max(variance, 1e-12)), steepest)
            bound[:] = 0
            for i in range(reached):
                z = touched[i]
                singles, doubles, kind = tally[z, 0] - tally[z, 1], tally[z, 1], np.uint64(strata[z, 3])
                others, centre = strata[z, 0] - tally[z, 0], (one * singles + two * doubles) / strata[z, 0]
                for way in range(2):
                    for e in range(3):
                        t = theta * (1 << e) * (1 - 2 * way)
                        k = others * _cumulant(curves, kind, -t * centre, density)
                        k += singles * _cumulant(curves, kind, t * (one - centre), density)
                        if doubles:
                            k += doubles * _cumulant(curves, kind, t * (two - centre), density)
                        bound[way, e] += k
            shift = theta * (one * sums[0, 0] + (two - one) * sums[1, 0] - mean)
            peak = -np.inf
            for way in range(2):
                for e in range(3):
                    term = weight * effects[way, e] * np.exp(-bound[way, e])
                    terms[way, e] = term if term > 1e-37 else 0  # subnormal numbers are slow
                    bound[way, e] = shift * (1 << e) * (1 - 2 * way) - bound[way, e]
                    peak = max(peak, bound[way, e]) if effects[way, e] else peak
            term = 0.0
            for way in range(2):
                for e in range(3):
                    if effects[way, e] and bound[way, e] > peak - 20:
                        term += effects[way, e] * np.exp(bound[way, e] - peak)
            observed[s, mode] = peak + np.log(weight * term)

            slope = theta / np.log(2)
            per_first, per_second, level = (
                np.float32(slope * one),
                np.float32(slope * (two - one)),
                np.float32(127 - slope * mean),
            )
            up1, up2, up4 = terms[0, 0], terms[0, 1], terms[0, 2]
            down1, down2, down4 = terms[1, 0], terms[1, 1], terms[1, 2]
            anchor = sets[s, 0]
            for q in range(0, labels.shape[1], WIDTH):
                # 2 ** (power - 127) from its exponent bits and a cubic, good to one part in 9,000
                power = min(
                    max(load(sums, (0, q)) * per_first + load(sums, (1, q)) * per_second + level, 127 - 60), 127 + 60
                )
                whole = cast(power, np.int32)
                part = power - cast(whole, np.float32)
                u = (((part * 0.07902 + 0.22494) * part + 0.69603) * part + 1) * view(whole << 23, np.float32)
                d = full(np.float32(1)) / u
                uu, dd = u * u, d * d
                value = ((uu * up4 + up2) * u + up1) * u + ((dd * down4 + down2) * d + down1) * d
                store(ratios, (anchor, q), min(load(ratios, (anchor, q)) + value, SATURATED))


@kernel
def mix(ratios: np.ndarray, axis: np.ndarray, along: np.ndarray, tails: float, mixed: np.ndarray) -> None:
    """Fill `mixed` (positions, columns) with means of the rows of `ratios`, by a normal kernel cut at `tails`.

    The rows lie at `axis` and the positions at `along`. This is no matrix product, whose rounding may differ from
    column to column and so break ties.
    """
    for x in range(len(along)):
        nearest, total = np.inf, 0.0
        for a in range(len(axis)):
            nearest = min(nearest, (axis[a] - along[x]) ** 2)
        mixed[x] = 0
        for a in range(len(axis)):
            excess = (axis[a] - along[x]) ** 2 - nearest
            if excess <= tails**2:
                weight = np.exp(-excess / 2)
                total += weight
                for q in range(ratios.shape[1]):
                    mixed[x, q] += weight * ratios[a, q]
        for q in range(ratios.shape[1]):
            mixed[x, q] /= total
