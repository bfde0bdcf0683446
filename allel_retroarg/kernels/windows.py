"""The appendix's hidden Markov model for one person, for every founder haplotype of a window: equations (18)-(20).

A person's state is which of their chromosomes are still on the founder haplotype. State 0 is neither and the last is
both. Between them is one state if the window has no phase, and one for each chromosome if it has.
"""

import numpy as np

from allel_retroarg.kernels.jit import kernel

CODES = 8  # kinds of call
EITHER = 2  # a founder allele that is left free
RUN = 16  # likelihood ratios multiplied together before a logarithm is taken
TINY = 1e-300


@kernel
def group_people(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Group the equal columns of `codes` (markers, people). Returns each person's group, and a member of each."""
    people = codes.shape[1]
    group, member = np.zeros(people, np.int64), np.zeros(people, np.int64)
    number = np.empty(people * CODES, np.int64)
    groups = 1
    for k in range(len(codes)):
        for key in range(groups * CODES):
            number[key] = -1
        groups = 0
        for v in range(people):
            key = group[v] * CODES + codes[k, v]
            if number[key] < 0:
                number[key], member[groups] = groups, v
                groups += 1
            group[v] = number[key]
    return group, member[:groups]


@kernel
def label_shifts(labels: np.ndarray, start: int, members: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
    """Set `out[g]` to the sum of group g's labels in the columns from `start`, less their observed sum.

    `labels` is (people, all columns), and group g is `members[edges[g]:edges[g + 1]]`.
    """
    width = out.shape[1]
    sums = np.empty(width, np.int32)
    for g in range(len(edges) - 1):
        observed = 0
        for q in range(width):
            sums[q] = 0
        for i in range(edges[g], edges[g + 1]):
            observed += labels[members[i], 0]
            row = labels[members[i]][start:]
            for q in range(width):
                sums[q] += row[q]
        shifts = out[g]
        for q in range(width):
            shifts[q] = np.int32(sums[q] - observed)


@kernel
def _one_side(emission: np.ndarray, g: int, stay: np.ndarray, alleles: np.ndarray, order: np.ndarray) -> np.ndarray:
    """S(C) of one side, (states, half-haplotypes), taking the markers in `order`, from the outermost towards x."""
    states, size = emission.shape[2], 1
    for k in order:
        size *= 2 if alleles[k] == EITHER else 1
    side = np.empty((states, size))
    for state in range(states):
        side[state, 0] = 1.0
    size, both = 1, states - 1
    for k in order:
        s, r = stay[k], 1 - stay[k]
        free = alleles[k] == EITHER
        for branch in range(1 if free else 0, -1, -1):  # allele 1 first, as allele 0 overwrites their common prefix
            allele, to = branch if free else alleles[k], branch * size
            u1, u2, u12 = emission[k, allele, 1, g], emission[k, allele, both - 1, g], emission[k, allele, both, g]
            for h in range(size):
                first, second = side[1, h] * u1, side[both - 1, h] * u2
                side[both, to + h] = s * s * side[both, h] * u12 + s * r * (first + second) + r * r
                side[1, to + h], side[both - 1, to + h] = s * first + r, s * second + r
        size *= 2 if free else 1
    return side


@kernel
def founder_ratios(
    emission: np.ndarray, stay: np.ndarray, alleles: np.ndarray, left: np.ndarray, right: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` (groups, 3, haplotypes) with the likelihood ratio of a group's calls given 0, 1 and 2 copies.

    `emission` is (markers, founder allele, states, groups). `stay[k]` is the chance of no recombination between marker
    k and the next marker towards x, or x itself. `alleles[k]` is 0, 1 or EITHER. The free alleles are the bits of a
    haplotype's number, from the lowest, in the order of `left` and then of `right`.
    """
    both = emission.shape[2] - 1
    for g in range(len(out)):
        a, b = _one_side(emission, g, stay, alleles, left), _one_side(emission, g, stay, alleles, right)
        size = a.shape[1]
        for j in range(b.shape[1]):
            first, second, pair = b[1, j] / 2, b[both - 1, j] / 2, b[both, j]
            for i in range(size):
                h = np.uint64(j * size + i)  # unsigned, to spare the test for a negative index
                out[g, 0, h] = 1.0
                out[g, 1, h] = a[1, i] * first + a[both - 1, i] * second
                out[g, 2, h] = a[both, i] * pair


@kernel
def add_log_products(ratios: np.ndarray, group: np.ndarray, copies: np.ndarray, out: np.ndarray) -> None:
    """Add the logarithm of equation (20) to `out` (haplotypes, columns).

    `ratios` is (groups, 3, haplotypes), and `copies` (people, 3, columns) is equation (7) under each relabelling.
    """
    people, columns = len(group), out.shape[1]
    product = np.empty(columns)
    for start in range(0, people, RUN):
        for h in range(len(out)):
            for q in range(columns):
                product[q] = 1.0
            for v in range(start, min(start + RUN, people)):
                none, one, two = ratios[group[v], 0, h], ratios[group[v], 1, h], ratios[group[v], 2, h]
                w0, w1, w2 = copies[v, 0], copies[v, 1], copies[v, 2]
                for q in range(columns):
                    product[q] *= w0[q] * none + w1[q] * one + w2[q] * two
            for q in range(columns):
                out[h, q] += np.log(max(product[q], TINY))
