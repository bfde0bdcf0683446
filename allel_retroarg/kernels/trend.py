"""The stratified trend test under every relabelling, from exact integer sums of label rows."""

import numpy as np

from allel_retroarg.kernels.jit import kernel

RUN = 512  # rows of scores up to 127 whose sum fits 16 bits


@kernel
def _sum_rows(labels: np.ndarray, rows: np.ndarray, partial: np.ndarray, total: np.ndarray) -> None:
    """Set `total` to the sum of some rows of `labels`, in integers as narrow as the sums allow."""
    columns = len(total)
    for q in range(columns):
        total[q] = 0.0
    for start in range(0, len(rows), RUN):
        stop = min(start + RUN, len(rows))
        fours = stop - (stop - start) % 4
        for q in range(columns):
            partial[q] = 0
        for i in range(start, fours, 4):
            a, b, c, d = labels[rows[i]], labels[rows[i + 1]], labels[rows[i + 2]], labels[rows[i + 3]]
            for q in range(columns):
                partial[q] += np.uint16(np.uint8(a[q] + b[q])) + np.uint16(np.uint8(c[q] + d[q]))
        for i in range(fours, stop):
            a = labels[rows[i]]
            for q in range(columns):
                partial[q] += a[q]
        for q in range(columns):
            total[q] += partial[q]


@kernel
def trend_chi2(calls: np.ndarray, labels: np.ndarray, members: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (sites, columns) with Mantel's χ² among the people who are called at each site.

    `calls` is (sites, people, 2) and `labels` (people, columns). Stratum k is `members[edges[k]:edges[k + 1]]`.
    """
    people, columns = labels.shape
    strata = len(edges) - 1
    label_sum, label_squares = np.zeros(strata), np.zeros(strata)
    for k in range(strata):
        for i in range(edges[k], edges[k + 1]):
            label_sum[k] += labels[members[i], 0]
            label_squares[k] += float(labels[members[i], 0]) ** 2
    carriers, absent = np.empty(2 * people + 2, np.int64), np.empty(people + 1, np.int64)
    partial, lost, lost_squares = np.empty(columns, np.uint16), np.empty(columns), np.empty(columns)
    expected, variance = np.empty(columns), np.empty(columns)

    for s in range(len(calls)):
        site, row = calls[s], out[s]
        listed, complete_expected, complete_variance = 0, 0.0, 0.0
        for q in range(columns):
            expected[q] = variance[q] = 0.0
        for k in range(strata):
            before, squares, missing = listed, 0, 0
            for i in range(edges[k], edges[k + 1]):
                v = members[i]
                first, second = site[v, 0], site[v, 1]
                copies = max(first, 0) + max(first if second < 0 else second, 0)  # a haploid counts as a homozygote
                carriers[listed] = carriers[listed + 1] = absent[missing] = v
                listed += copies
                squares += copies * copies
                missing += first < 0
            called, dose = edges[k + 1] - edges[k] - missing, listed - before
            if squares * called == dose * dose:  # no variation, so the stratum adds nothing
                listed = before
                continue
            mean = dose / called
            weight = (squares * called - dose * dose) / (called * called * (called - 1.0))
            if missing == 0:
                complete_expected += mean * label_sum[k]
                complete_variance += weight * (label_squares[k] * called - label_sum[k] ** 2)
                continue
            # Each relabelling gives the called people other labels, and so has a mean and a variance of its own.
            for q in range(columns):
                lost[q] = lost_squares[q] = 0.0
            for i in range(missing):
                label = labels[absent[i]]
                for q in range(columns):
                    lost[q] += label[q]
                    lost_squares[q] += float(label[q]) ** 2
            whole, whole_squares = label_sum[k], label_squares[k]
            for q in range(columns):
                left = whole - lost[q]
                expected[q] += mean * left
                variance[q] += weight * ((whole_squares - lost_squares[q]) * called - left * left)
        _sum_rows(labels, carriers[:listed], partial, row)
        for q in range(columns):
            excess, spread = row[q] - expected[q] - complete_expected, variance[q] + complete_variance
            row[q] = excess * excess / spread if spread > 0 else 0.0
