"""Plain twins of the founder scan's kernels. Nothing here imports the package."""

import itertools
import math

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
        behind = [b * fit(h, step[:1][called[step[:1]]]) for b, h in zip(behind, pair, strict=True)]
        for blank in step[~called[step]]:
            for b, h in zip(behind, pair, strict=True):
                h[blank] = np.average(panel[blank], weights=b * future) > (1 - next(luck)) / 2
                b *= fit(h, np.array([blank]))
        behind = [move(b * fit(h, step[1:][called[step[1:]]]), gap) for b, h in zip(behind, pair, strict=True)]
    return pair, margin


def switch_error(truth, found, called=None):
    """The share of successive heterozygotes whose relative phase is wrong; both arrays are (sites, people, 2)."""
    mixed = (truth[..., 0] != truth[..., 1]) & (True if called is None else called)
    changes = [np.diff(truth[rows, v, 0] == found[rows, v, 0]) for v, rows in enumerate(mixed.T)]
    return np.concatenate(changes).mean()


def sharing(alleles, founder, gain, penalty, anchors, flank):
    """(2, anchors, chromosomes): on each side, the best total of any stretch that ends at the anchor."""
    points = np.where(alleles == founder[:, None], gain[:, None].astype(np.int64), -penalty)
    first, last = max(anchors[0] - flank, 0), anchors[-1] + flank
    sides = [(points[first:a][::-1], points[a:last]) for a in anchors]
    return np.array([[pair[side].cumsum(axis=0).max(axis=0, initial=0) for pair in sides] for side in (0, 1)])


def nest(keys, founder, nearest, smallest, largest, reach, ratio):
    """One anchor's sets as (chromosomes, gap, key), and each chromosome's new best rank."""
    depth, nearest = min(largest, int(reach * nearest[founder])), nearest.copy()
    if depth < smallest:
        return [], nearest
    bands, levels = [], sorted(set(keys.tolist()), reverse=True)
    for key, below in itertools.pairwise(levels):
        members = np.flatnonzero(keys >= key)
        if len(members) > depth:
            break
        nearest[members] = np.minimum(nearest[members], len(members))
        if len(members) >= smallest:
            if not bands or len(members) >= len(bands[-1][0][0]) * ratio:
                bands.append([])
            bands[-1].append((members, key - below, key))
    return [max(band, key=lambda found: found[1]) for band in bands], nearest


def copies_of(members, people):
    """Each person's copies in a list of members, where a second copy must follow the first."""
    copies = np.zeros(people, int)
    for member in members:
        assert copies[member // 2] == member % 2
        copies[member // 2] += 1
    return copies


def cumulant_bound(g, y, strata, theta):
    """Σ κ(c θ (g − mean g)) by stratum, with the stretch c for drawing without replacement."""
    bound = 0.0
    for name in np.unique(strata):
        x, labels = (values[strata == name] - values[strata == name].mean() for values in (g, y))
        if (n := len(x)) > 1:
            stretch = math.sqrt((n - 1) / (n - sum(1 / k for k in range(1, n + 1))))
            weights, people = np.unique(x, return_counts=True)
            bound += people @ np.log(np.exp(np.outer(stretch * theta * weights, labels)).mean(axis=1))
    return bound


def log_ratio(g, labels, strata, effects, unit, steepest):
    """The log ratio of people's weights `g` under each column of `labels`; `effects` is (up and down, sizes)."""
    y, centred, variance = labels[:, 0].astype(float), g.astype(float), 0.0
    for name in np.unique(strata):
        rows = strata == name
        centred[rows] -= g[rows].mean()
        variance += (centred[rows] ** 2).sum() * y[rows].var(ddof=1) if rows.sum() > 1 else 0
    theta = min(unit / math.sqrt(variance), steepest) if variance else steepest
    slopes = np.outer([1, -1], [1, 2, 4]).ravel() * theta
    logs = [slope * (centred @ labels) - cumulant_bound(g, y, strata, slope) for slope in slopes]
    return logsumexp(logs, b=np.ravel(effects)[:, None], axis=0)


def log_mix(logs, axis, along, tails):
    """(positions, columns): the log of a mean of exp(`logs`) by a normal kernel, cut `tails` beyond the nearest row."""
    squares = (along[:, None] - axis) ** 2
    weights = np.where(squares <= squares.min(axis=1, keepdims=True) + tails**2, -squares / 2, -np.inf)
    return logsumexp(weights[:, :, None] + logs, axis=1) - logsumexp(weights, axis=1, keepdims=True)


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
