"""The appendix's hidden Markov model for a few people together, with the founder summed out: equations (21)-(23).

The subsets that differ only in their last member, the partner, are computed side by side. A joint state has a digit
for each member, with the partner's lowest; a member's states are those of `kernels.windows`.
"""

import numpy as np

from allel_retroarg.kernels.jit import kernel

LANES = 64  # partners at a time, so that the states of pairs stay in the first cache
TINY = 1e-300


@kernel(fastmath={"contract"}, inline="always")
def _recombine(side: np.ndarray, states: int, width: int, s: float) -> None:
    """Let every chromosome in `side` (joint states, LANES) stay on the founder with probability `s`."""
    r, stride, joint = 1 - s, 1, len(side)
    while stride < joint:
        for high in range(0, joint, stride * states):
            for base in range(high, high + stride):
                none, first, both = side[base], side[base + stride], side[base + (states - 1) * stride]
                if states == 3:
                    for t in range(width):
                        both[t] = s * s * both[t] + 2 * s * r * first[t] + r * r * none[t]
                        first[t] = s * first[t] + r * none[t]
                else:
                    second = side[base + 2 * stride]
                    for t in range(width):
                        both[t] = s * s * both[t] + s * r * (first[t] + second[t]) + r * r * none[t]
                        first[t], second[t] = s * first[t] + r * none[t], s * second[t] + r * none[t]
        stride *= states


@kernel(fastmath={"contract"})
def subset_ratios(
    emission: np.ndarray,
    frequency: np.ndarray,
    stay: np.ndarray,
    split: int,
    leaders: np.ndarray,
    partners: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to `out` (3^size, subsets) each subset's likelihood ratio, given its members' numbers of copies.

    Row i of `leaders` (rows, size - 1) makes a subset with each group from `partners[i, 0]` to `partners[i, 1] - 1`.
    The first `split` markers are left of x. `frequency` is the founder's chance of allele 1; see `founder_ratios`.
    """
    markers, states, size = len(emission), emission.shape[2], leaders.shape[1] + 1
    joint = states**size
    copies, share = np.zeros(joint, np.int64), np.ones(joint)
    for state in range(joint):
        for member in range(size):
            digit = state // states**member % states
            number = 2 if digit == states - 1 else min(digit, 1)
            copies[state] += number * 3**member
            share[state] /= states - 2 if number == 1 else 1
    sides, led = np.empty((2, joint, LANES)), np.empty((markers, 2, joint // states))
    done = 0
    for i in range(len(leaders)):
        for k in range(markers):  # equation (22) without the partner, for each founder allele
            for allele in range(2):
                led[k, allele, 0], filled = frequency[k] if allele else 1 - frequency[k], 1
                for member in range(size - 2, -1, -1):
                    for digit in range(1, states):
                        u = emission[k, allele, digit, leaders[i, member]]
                        for state in range(filled):
                            led[k, allele, digit * filled + state] = led[k, allele, state] * u
                    filled *= states
        for start in range(partners[i, 0], partners[i, 1], LANES):
            width = min(LANES, partners[i, 1] - start)
            for state in range(joint):
                for t in range(width):
                    sides[0, state, t] = sides[1, state, t] = 1.0
            for step in range(markers):
                side, k = (sides[0], step) if step < split else (sides[1], markers - 1 - step + split)
                for digit in range(states):
                    u0, u1 = emission[k, 0, digit][start:], emission[k, 1, digit][start:]
                    for state in range(joint // states):
                        row, f0, f1 = side[state * states + digit], led[k, 0, state], led[k, 1, state]
                        for t in range(width):
                            row[t] *= f0 * u0[t] + f1 * u1[t]
                _recombine(side, states, width, stay[k])
            for state in range(joint):
                row, a, b, part = out[copies[state]][done:], sides[0, state], sides[1, state], share[state]
                for t in range(width):
                    row[t] += part * a[t] * b[t]
            done += width


@kernel
def pair_tables(ratios: np.ndarray, first: int, stop: int, copies: np.ndarray) -> np.ndarray:
    """(4, pairs): the likelihood ratio for two controls, a control and a case, a case and a control, and two cases.

    `ratios` (9, pairs) pairs each group from `first` to `stop` with itself and all later ones. `copies` is equation
    (7), (status, 3, groups).
    """
    groups, out, done = copies.shape[2], np.zeros((4, ratios.shape[1])), 0
    for g in range(first, stop):
        for labels in range(4):
            row, theirs = out[labels][done:], copies[labels % 2]
            w0, w1, w2 = theirs[0][g:], theirs[1][g:], theirs[2][g:]
            for j in range(3):
                own = copies[labels // 2, j, g]
                r0, r1, r2 = ratios[3 * j][done:], ratios[3 * j + 1][done:], ratios[3 * j + 2][done:]
                for t in range(groups - g):
                    row[t] += own * (w0[t] * r0[t] + w1[t] * r1[t] + w2[t] * r2[t])
        done += groups - g
    return out


@kernel
def add_pair_form(
    scores: np.ndarray, first: int, stop: int, sizes: np.ndarray, cases: np.ndarray, slope: np.ndarray, form: np.ndarray
) -> float:
    """The observed sum over the pairs of people in `scores`, the logarithm of `pair_tables`.

    If a relabelling adds `e[g]` cases to each group, the sum grows by slope·e + e·form·e. This adds the pairs' part of
    `slope` (groups,), and fills their rows of the upper triangle of `form` (groups, groups).
    """
    total, pair = 0.0, 0
    for g in range(first, stop):
        subtotal = 0.0
        for h in range(g, len(sizes)):
            neither = scores[0, pair]
            theirs, own = scores[1, pair] - neither, scores[2, pair] - neither
            joint = scores[3, pair] - scores[2, pair] - theirs
            same, half = (1.0, 0.5) if h == g else (0.0, 1.0)  # no one is paired with themselves, and no pair twice
            subtotal += half * (sizes[h] - same) * (sizes[g] * neither + cases[g] * own)
            subtotal += half * cases[h] * ((sizes[g] - same) * theirs + (cases[g] - same) * joint)
            slope[g] += half * ((sizes[h] - same) * own + cases[h] * joint)
            slope[h] += half * ((sizes[g] - same) * theirs + (cases[g] - same) * joint)
            form[g, h] = half * joint
            pair += 1
        total += subtotal
    return total


@kernel
def add_binary_subsets(scores: np.ndarray, subsets: np.ndarray, labels: np.ndarray, total: np.ndarray) -> None:
    """Add to `total` (columns,) the entries of `scores` (subsets, 2^size) that the members' labels pick."""
    index = np.empty(len(total), np.uint8)
    for i in range(len(subsets)):
        for q in range(len(total)):
            index[q] = 0
        for member in subsets[i]:
            row = labels[member]
            for q in range(len(total)):
                index[q] = index[q] + index[q] + row[q]
        for q in range(len(total)):
            total[q] += scores[i, index[q]]


@kernel(fastmath={"contract"})
def add_graded_subsets(ratios: np.ndarray, subsets: np.ndarray, copies: np.ndarray, total: np.ndarray) -> None:
    """Add to `total` (columns,) the log likelihood ratios of `subsets`, from `ratios` (3^size, subsets).

    `copies` (people, 3, columns) is equation (7) under each relabelling. The members are summed out from the last.
    """
    size, columns = subsets.shape[1], len(total)
    sums, product = np.empty((len(ratios) // 3, columns)), np.ones(columns)
    for i in range(len(subsets)):
        rows = len(sums)
        for member in range(size - 1, -1, -1):
            w0, w1, w2 = copies[subsets[i, member], 0], copies[subsets[i, member], 1], copies[subsets[i, member], 2]
            for j in range(rows):
                if member == size - 1:
                    r0, r1, r2, row = ratios[3 * j, i], ratios[3 * j + 1, i], ratios[3 * j + 2, i], sums[j]
                    for q in range(columns):
                        row[q] = w0[q] * r0 + w1[q] * r1 + w2[q] * r2
                else:  # each sum replaces the first of its three terms
                    step = len(sums) // (3 * rows)
                    row, s1, s2 = sums[3 * j * step], sums[(3 * j + 1) * step], sums[(3 * j + 2) * step]
                    for q in range(columns):
                        row[q] = w0[q] * row[q] + w1[q] * s1[q] + w2[q] * s2[q]
            rows //= 3
        row, extreme = sums[0], 0
        for q in range(columns):
            product[q] *= row[q]
            extreme += (product[q] < 1e-30) | (product[q] > 1e30)
        if extreme or i == len(subsets) - 1:
            for q in range(columns):
                total[q] += np.log(max(product[q], TINY))
                product[q] = 1.0
