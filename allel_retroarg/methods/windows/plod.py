"""The published pseudo-LOD score: the mean LOD of small subsets of people, equations (21)-(23)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, islice
from math import comb

import numpy as np

from allel_retroarg.kernels import subsets as kernels
from allel_retroarg.methods.windows.products import precision, settle_ties
from allel_retroarg.methods.windows.sliding import Sliding, WindowScore
from allel_retroarg.methods.windows.weights import Weights
from allel_retroarg.methods.windows.window import Locus, Window
from allel_retroarg.null.protocol import Relabellings

BLOCK_RATIOS = 2**17  # computed at once for pairs, to stay in the cache
LISTED_RATIOS = 2**21  # for other subsets, whose blocks each need a pass over the relabellings
FORM_ROWS = 64  # a triangular matrix is multiplied in strips of at least this many rows, which skip its zeros
FORM_CELLS = 2**23  # of the matrices that share one pass over the relabellings


@dataclass(frozen=True)
class Plod(Sliding):
    """`subsets` is a size, for all the subsets of that size, or a collection as an array (subsets, size) a size."""

    subsets: int | tuple[np.ndarray, ...] = 2

    def gain(self, people: int) -> float:
        return people / (self.subsets if isinstance(self.subsets, int) else 2)

    def scorer(self, null: Relabellings) -> WindowScore:
        weights = Weights(self.model, null)
        if weights.binary and isinstance(self.subsets, int) and self.subsets == 2:
            return partial(_binary_pairs, weights)
        return lambda window, loci: np.array([self._listed(weights, window, locus) for locus in loci])

    def _listed(self, weights: Weights, window: Window, locus: Locus) -> np.ndarray:
        """(relabellings + 1,): the mean over the subsets, taken one at a time."""
        total, count = np.zeros(weights.null.count + 1), 0
        emission = window.emission.take(window.group, axis=3)
        for leaders, partners in self._blocks(len(window.group)):
            ratios = _ratios(emission, window, locus, leaders, partners)
            lengths = partners[:, 1] - partners[:, 0]
            last = np.arange(lengths.sum()) + np.repeat(partners[:, 1] - np.cumsum(lengths), lengths)
            members = np.column_stack([np.repeat(leaders, lengths, axis=0), last])
            count += len(members)
            if weights.binary:
                by_status = weights.by_status(window)[window.group]
                kernels.add_binary_subsets(_by_labels(ratios, by_status, members), members, weights.null.labels, total)
            else:
                for columns, copies in weights.relabelled(window):
                    kernels.add_graded_subsets(ratios, members, copies, total[columns])
        return total / count

    def _blocks(self, people: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the `leaders` and `partners` of `subset_ratios`."""
        if isinstance(self.subsets, int):
            size = self.subsets
            rest = combinations(range(people - 1), size - 1)
            while rows := list(islice(rest, max(LISTED_RATIOS // (3**size * people), 1))):
                leaders = np.array(rows, np.int64).reshape(len(rows), size - 1)
                yield leaders, np.column_stack([leaders.max(axis=1, initial=-1) + 1, np.full(len(rows), people)])
        else:
            for listed in self.subsets:
                step = LISTED_RATIOS // 3 ** listed.shape[1]
                for block in np.split(listed, range(step, len(listed), step)):
                    yield block[:, :-1].copy(), block[:, -1:] + [0, 1]


def _ratios(
    emission: np.ndarray, window: Window, locus: Locus, leaders: np.ndarray, partners: np.ndarray
) -> np.ndarray:
    out = np.zeros((3 ** (leaders.shape[1] + 1), np.sum(partners[:, 1] - partners[:, 0])))
    kernels.subset_ratios(emission, window.frequency, locus.stay, locus.split, leaders, partners, out)
    return out


def _logarithm(ratios: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(ratios, kernels.TINY, out=ratios), out=ratios)


def _by_labels(ratios: np.ndarray, by_status: np.ndarray, members: np.ndarray) -> np.ndarray:
    """(subsets, 2^size): the log likelihood ratio for each way to label the members, the first in the highest bit."""
    table = ratios[None]
    for member in members.T:
        by_copies = table.reshape(len(table), 3, -1, len(members))
        table = np.einsum("acrs,slc->alrs", by_copies, by_status[member]).reshape(2 * len(table), -1, len(members))
    return _logarithm(np.ascontiguousarray(table[:, 0].T))


def _binary_pairs(weights: Weights, window: Window, loci: list[Locus]) -> np.ndarray:
    """(loci, relabellings + 1): over all pairs, the sum is a quadratic form in the groups' numbers of cases."""
    null, groups, dtype = weights.null, len(window.sizes), precision(weights.null)
    scores = np.zeros((len(loci), null.count + 1))
    strip, step = max(FORM_ROWS, groups // 16), max(FORM_CELLS // groups**2, 1)
    for first in range(0, len(loci), step):
        rows = scores[first : first + step]
        observed, forms = zip(
            *(_pair_form(weights, window, locus) for locus in loci[first : first + step]), strict=True
        )
        for columns, shifts in window.shifts(null.labels, dtype) if null.count else ():
            product = np.empty_like(shifts[:-1])
            for row, form in zip(rows, forms, strict=True):
                for top in range(0, groups, strip):
                    np.matmul(form[top : top + strip, top:], shifts[top:], out=product[top : top + strip])
                row[columns] = np.einsum("gq,gq->q", product, shifts[:-1])
        typical_shift: np.ndarray = np.sqrt(window.sizes).astype(dtype)
        for row, total, form in zip(rows, observed, forms, strict=True):
            # Terms of either sign round independently, so they add in quadrature within a row.
            by_group = np.sqrt(np.einsum("gh,gh,h->g", form, form, np.r_[typical_shift**2, dtype(1)]))
            settle_ties(row, float(by_group @ typical_shift), dtype)
            row += total
    scores /= comb(len(window.group), 2)
    return scores


def _pair_form(weights: Weights, window: Window, locus: Locus) -> tuple[float, np.ndarray]:
    """The observed sum, and the upper triangle (groups, groups + 1) of its form, with the slopes as a last column."""
    groups, cases = len(window.sizes), window.totals(weights.null.scores)
    copies = np.ascontiguousarray(weights.by_status(window).transpose(1, 2, 0))
    form: np.ndarray = np.zeros((groups, groups + 1), precision(weights.null))
    slope, total = np.zeros(groups), 0.0
    step = max(BLOCK_RATIOS // (9 * groups), 1)
    for first in range(0, groups, step):
        leaders = np.arange(first, min(first + step, groups))
        partners, stop = np.column_stack([leaders, np.full(len(leaders), groups)]), first + len(leaders)
        ratios = _ratios(window.emission, window, locus, leaders.reshape(-1, 1), partners)
        pairs = _logarithm(kernels.pair_tables(ratios, first, stop, copies))
        total += kernels.add_pair_form(pairs, first, stop, window.sizes, cases, slope, form)
    form[:, -1] = slope
    return total, form
