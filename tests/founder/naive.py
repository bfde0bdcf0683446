"""Plain twins of the founder scan's kernels. Nothing here imports the package."""

import itertools
import math
from collections import Counter

import numpy as np
from scipy.special import logsumexp

CODINGS = np.array([[0, 1, 2], [0, 1, 1], [0, 0, 1]])


def pack(alleles):
    """uint32 (haplotypes, words) from (haplotypes, 32 * words)."""
    return (alleles.reshape(len(alleles), -1, 32).astype(np.int64) << np.arange(32)).sum(axis=2).astype(np.uint32)


def neighbours(alleles, fit):
    """After every eighth site, sort the haplotypes by their reversed prefixes and look for other people's.

    Only those that are `fit` there, bool (people, stops), may be found.
    """
    count, sites = alleles.shape
    found = np.full((count, sites // 8, 2), -1)
    for stop in range(sites // 8):
        order = sorted(range(count), key=lambda h: alleles[h, : 8 * stop + 8][::-1].tolist())
        for i, h in enumerate(order):
            for side, others in enumerate((order[:i][::-1], order[i + 1 :])):
                found[h, stop, side] = next((j for j in others if j // 2 != h // 2 and fit[j // 2, stop]), -1)
    return found


def copying_pass(pair, panel, called, given, distance, error, luck):
    """One person's new haplotypes (2, sites), copying `panel` (sites, states), and the closest decision's margin.

    A step starts at each heterozygote and at every sixteenth site. Its other mismatches count as one between them.
    """
    pair, mixed = pair.copy(), pair[0] != pair[1]
    mixed &= called
    sites, states = panel.shape
    steps = np.split(np.arange(sites), [k for k in range(1, sites) if mixed[k] or k % 16 == 0])
    gaps = [distance[step[-1]] - distance[max(step[0] - 1, 0)] for step in steps]

    def fit(haplotype, where):
        return np.where((panel[where] == haplotype[where, None]).all(axis=0), 1, error)

    def move(state, gap):
        return (state / state.sum() + gap / states) / (1 + gap)

    ahead, state = [], np.ones(states)
    for step, gap in zip(steps[::-1], gaps[::-1], strict=True):
        ahead.insert(0, state * fit(pair[0], step[called[step] & ~mixed[step]]))
        state = move(ahead[0], gap)
    behind, margin = [np.ones(states), np.ones(states)], np.inf
    for step, future, gap in zip(steps, ahead, [*gaps[1:], 0], strict=True):
        k = step[0]
        if mixed[k] and not given[k]:
            chance = [[(b * future) @ np.where(panel[k] == a, 1, error) for a in (0, 1)] for b in behind]
            odds = math.log(chance[0][1] * chance[1][0] / (chance[0][0] * chance[1][1]))
            pair[:, k], margin = (odds > 0, odds <= 0), min(margin, abs(odds))
        behind = [b * fit(h, step[mixed[step]]) for b, h in zip(behind, pair, strict=True)]
        for blank in step[~called[step]]:
            for b, h in zip(behind, pair, strict=True):
                h[blank] = np.average(panel[blank], weights=b * future) > (1 - next(luck)) / 2
                b *= fit(h, np.array([blank]))
        behind = [move(b * fit(h, step[called[step] & ~mixed[step]]), gap) for b, h in zip(behind, pair, strict=True)]
    return pair, margin


def switch_error(truth, found, called=None):
    """The share of successive heterozygotes whose relative phase is wrong; both arrays are (sites, people, 2)."""
    mixed = (truth[..., 0] != truth[..., 1]) & (True if called is None else called)
    changes = [np.diff(truth[rows, v, 0] == found[rows, v, 0]) for v, rows in enumerate(mixed.T)]
    return np.concatenate(changes).mean()


def blocks(alleles, anchors, smallest, largest):
    """{(first, stop, members)}: the groups that match over a stretch up to an anchor, as far as they go on matching."""
    found = set()
    for anchor in anchors[1:]:
        for start in range(anchor):
            _, group = np.unique(alleles[start:anchor], axis=1, return_inverse=True)
            for members in (np.flatnonzero(group == k) for k in range(group.max() + 1)):
                if smallest <= len(members) <= largest:
                    parting = np.r_[-1, np.flatnonzero(np.ptp(alleles[:, members], axis=1)), len(alleles)]
                    found.add((parting[parting < start].max() + 1, parting[parting >= anchor].min(), tuple(members)))
    return found


def mend(alleles, cuts, flank, ratio):
    """The mended alleles. Where two larger groups are equal, the later site is mended."""
    alleles, ones = alleles.copy(), alleles.sum(axis=1)
    minor = np.minimum(ones, alleles.shape[1] - ones)
    for start, stop in itertools.pairwise(cuts):
        words = [tuple(word) for word in alleles[start - flank : stop + flank].T.tolist()]
        counts = Counter(words)
        for h, word in enumerate(words):
            own, near = counts[word], [(0, 0)]
            for site in range(start, stop):
                k = site - start + flank
                other = counts[(*word[:k], 1 - word[k], *word[k + 1 :])]
                if other >= max(2, (own - 1) * ratio) and own < max(minor[site] / 4, 3):
                    near.append((other, site))
            if len(near) > 1:
                alleles[max(near)[1], h] ^= 1
    return alleles


def log_ratio(g, residuals, effects, unit, steepest, shrink=1.0):
    """The log ratio of people's weights `g`, NaN for none, under each column; `effects` is (up and down, sizes)."""
    y, n = residuals[:, 0] - residuals[:, 0].mean(), len(g)
    centred = np.nan_to_num(g - np.nanmean(g))
    variance = centred @ centred * y.var(ddof=1)
    theta = min(unit / math.sqrt(variance), steepest) if variance else steepest
    stretch = math.sqrt((n - 1) / (n - sum(1 / k for k in range(1, n + 1))))
    weights, people = np.unique(centred, return_counts=True)
    logs = []
    for slope in np.outer([1, -1], [1, 2, 4]).ravel() * theta:
        bound = people @ np.log(np.exp(np.outer(stretch * slope * weights, y)).mean(axis=1))
        logs.append(slope * shrink * (centred @ residuals) - bound)
    return logsumexp(logs, b=np.ravel(effects)[:, None], axis=0)


def all_relabellings(y, strata):
    """(people, relabellings): every distinct order of the labels within strata, each once, the given one first."""
    groups = [np.flatnonzero(strata == name) for name in np.unique(strata)]

    def orders(values):
        if not values:
            yield ()
        for first in dict.fromkeys(values):
            at = values.index(first)
            yield from ((first, *rest) for rest in orders(values[:at] + values[at + 1 :]))

    rows = [sum(parts, ()) for parts in itertools.product(*(orders(y[group].tolist()) for group in groups))]
    return np.ascontiguousarray(np.array(rows, y.dtype).T[np.argsort(np.concatenate(groups))])
