"""The likelihood ratios of sets of carriers, for WIDE columns of residuals at once."""

import numpy as np

from allel_retroarg.kernels.jit import bare_kernel
from allel_retroarg.kernels.lanes import cast, load_wide, store, total, view

SATURATED = 1e28
START, OWN, OWN_HOMOZYGOTES, CHILDREN, HAS_PARENT, FIRST_ROW, STOP_ROW = range(7)


@bare_kernel(fastmath={"contract"})
def add_ratios(
    sets: np.ndarray,
    members: np.ndarray,
    amounts: np.ndarray,
    run: int,
    targets: np.ndarray,
    means: np.ndarray,
    terms: np.ndarray,
    residuals: np.ndarray,
    stack: np.ndarray,
    sums: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Add each set's ratios to the rows of `sums`, float32 (rows, WIDE), that are its part of `targets`.

    `sets`, int32 (sets, 7), is a forest, children first. From START, `members` lists the people of a set's own copies
    and then its own homozygotes, each counting `amounts` times if there are any. Their rows of `residuals`, int8
    (people, WIDE), are summed `run` at a time, and the children's sums are added. `means` (sets, 2) centres the two
    sums, by the columns' totals in `stack[0, 0]`; the rest of `stack`, float32 (depth, 2, WIDE), is scratch but for
    `stack[0, 1]`, which is 0.

    `terms` is float32 (sets, 3, 7). For each mode, u = 2 ** (terms[0] * T), and the ratio is the sum of the other
    terms times u, u², u⁴ and their inverses. T is the sum for copies, that less the homozygotes', or the latter.
    If there are no `terms`, `moments` (sets, 3) gains each mode's sum of T² instead.
    """
    zero, top = load_wide(stack, (0, 1, 0)), 1
    for s in range(len(sets)):
        done = np.int64(sets[s, START])
        children = sets[s, CHILDREN]
        for side in range(2):
            added, stop = zero, done + sets[s, OWN + side]
            for child in range(top - children, top):
                added = added + load_wide(stack, (child, side, 0))
            while done < stop:
                part, end = cast(zero, np.int16), min(done + run, stop)
                for i in range(done, end):
                    row = cast(load_wide(residuals, (members[np.uint64(i)], 0)), np.int16)
                    part = part + (row * amounts[np.uint64(i)] if len(amounts) else row)
                added, done = added + cast(part, np.float32), end
            store(stack, (top - children, side, 0), added)
        top -= children
        value = zero
        for mode in range(3):
            if len(terms) and terms[s, mode, 0] == 0:
                continue
            side = mode >> 1
            statistic = load_wide(stack, (top, side, 0)) - load_wide(stack, (0, 0, 0)) * means[s, side]
            if mode == 1:
                statistic = statistic - (load_wide(stack, (top, 1, 0)) - load_wide(stack, (0, 0, 0)) * means[s, 1])
            if not len(terms):
                moments[s, mode] += total(statistic * statistic)
                continue
            # 2 ** (power - 127) from its exponent bits and a cubic, good to one part in 9,000
            power = min(max(statistic * terms[s, mode, 0] + 127, 127 - 60), 127 + 60)
            whole = cast(power, np.int32)
            rest = power - cast(whole, np.float32)
            u = (((rest * 0.07902 + 0.22494) * rest + 0.69603) * rest + 1) * view(whole << 23, np.float32)
            for way in range(1, 7, 3):
                value = (
                    value + ((u * u * terms[s, mode, way + 2] + terms[s, mode, way + 1]) * u + terms[s, mode, way]) * u
                )
                if way == 4 or terms[s, mode, 4] + terms[s, mode, 5] + terms[s, mode, 6] == 0:
                    break
                u = (zero + 1) / u
        top += sets[s, HAS_PARENT]
        value = min(value, SATURATED)
        for i in range(sets[s, FIRST_ROW], sets[s, STOP_ROW]):
            target = targets[np.uint64(i)]
            store(sums, (target, 0), load_wide(sums, (target, 0)) + value)
