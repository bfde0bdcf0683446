"""The one likelihood behind every fit (Neale 2004): for family i, with frequency f,

    ln L_i = f_i ln[ s(x_i) sum_j w_ij g(x_i; mu_ij, Sigma_ij) / sum_j w_ij P_ij(selected) ],

where g is the normal density of the continuous values times the conditional probability of the ordinal ones, s is
the chance of sampling a family with those values, and j runs over a mixture's components. Missing values drop out.

Parameters come as (trials, 1) arrays and data as (families,) arrays, so a whole stencil of trials costs one pass.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from allel_retroarg.ascertainment.columns import RowError
from allel_retroarg.ascertainment.gaussian import (
    MAX_EXACT_DIMENSIONS,
    Floats,
    Matrix,
    Vector,
    condition,
    rectangle,
    select,
)
from allel_retroarg.ascertainment.selection import Selection
from allel_retroarg.errors import LimitError

Values = Mapping[str, Any]
Integers = NDArray[np.intp]

_PASS_SIZE = 1 << 15  # trials x families in one pass, which keeps its arrays in the processor's cache


@dataclass(frozen=True)
class Normal:
    """What a model predicts for a family: a normal distribution, or one component of a mixture.

    `mean` has an entry and `cov` a row for each analysed column. `thresholds` maps each ordinal column to its
    ascending thresholds. Any entry, and the mixing `weight`, may be computed from parameters and definition variables.
    """

    mean: Vector
    cov: Matrix
    thresholds: Mapping[str, Vector] = field(default_factory=dict)
    weight: Any = 1.0


Predict = Callable[[Values, Values], Normal | Sequence[Normal]]


@dataclass(frozen=True)
class Group:
    """Families that share a model and a way of being sampled, such as the MZ pairs."""

    label: str
    values: Mapping[str, Floats]  # by analysed column; NaN is missing
    levels: Mapping[str, Floats]  # the ascending categories of each ordinal column
    predict: Predict
    rows: Integers  # which rows of the columns belong to the group
    definitions: Mapping[str, Floats] = field(default_factory=dict)
    frequency: Floats | None = None
    weight: Floats | None = None  # inverse probabilities of sampling
    selection: Selection | None = None
    linear: bool = False  # one component, whose means alone depend on the definitions, and linearly


@dataclass(frozen=True)
class Block:
    """The families of a group in which the same columns were measured."""

    group: Group
    continuous: dict[str, Floats]
    categories: dict[str, Integers]
    definitions: dict[str, Floats]
    frequency: Floats
    weight: Floats
    log_sampled: Floats  # ln s(x)
    cuts: dict[str, Floats]  # the selection, as far as it bears on these columns
    chances: Floats
    exhaustive: bool = False  # the rows are all the cells that could be sampled, so they sum to P(selected)

    @property
    def tabular(self) -> bool:
        """Whether the block is a contingency table."""
        return not (self.continuous or self.definitions)

    def log_likelihood(self, parameters: Values) -> Floats:
        """ln L of each family at frequency 1: (trials, families)."""
        predicted = self.group.predict(parameters, self.definitions)
        components = [predicted] if isinstance(predicted, Normal) else predicted
        terms = [self._log_density(component) + np.log(component.weight) for component in components]
        total = terms[0]
        if len(terms) > 1:
            largest = np.maximum(reduce(np.maximum, terms), -1e300)
            total = largest + np.log(sum(np.exp(term - largest) for term in terms))
        if self.exhaustive and self.cuts:
            selected = np.exp(total + self.log_sampled).sum(axis=-1, keepdims=True)
        else:
            selected = sum(component.weight * self._selected(component) for component in components)
        return total + (self.log_sampled - np.log(selected))

    def _moments(self, normal: Normal, names: Sequence[str]) -> tuple[Vector, Matrix]:
        order = list(self.group.values)
        return select(normal.mean, normal.cov, [order.index(name) for name in names])

    def _log_density(self, normal: Normal) -> Floats:
        mean, cov = self._moments(normal, [*self.continuous, *self.categories])
        # Measured from the values, means that are large beside their deviations lose no digits in conditioning.
        mean = [*map(np.subtract, mean, self.continuous.values()), *mean[len(self.continuous) :]]
        terms = []
        for _ in self.continuous:
            term, mean, cov = condition(mean, cov, 0.0)
            terms.append(term)
        if self.categories:
            lower, upper = [], []
            for name, category in self.categories.items():
                edges = _edges(normal.thresholds[name])
                family = np.arange(len(category)) if edges.shape[2] > 1 else 0
                lower.append(edges[category, :, family].T)
                upper.append(edges[category + 1, :, family].T)
            terms.append(np.log(rectangle(lower, upper, mean, cov)))
        return reduce(np.add, terms)

    def _selected(self, normal: Normal) -> Any:
        """P(selected): the rectangles between the cuts, each weighted by its chance of being sampled."""
        if not self.cuts:
            return self.chances
        cells = np.nonzero(self.chances)
        lower, upper = [], []
        for (name, cuts), cell in zip(self.cuts.items(), cells, strict=True):
            points: Any = cuts
            if name in self.categories:
                thresholds = [-np.inf, *normal.thresholds[name], np.inf]
                points = [thresholds[i] for i in self.group.levels[name].searchsorted(cuts, side="right")]
            edges = _edges(points)
            lower.append(edges[cell])
            upper.append(edges[cell + 1])
        areas = rectangle(lower, upper, *self._moments(normal, list(self.cuts)))
        return (areas * self.chances[cells][:, None, None]).sum(axis=0)


def _edges(points: Vector) -> Floats:
    """The points between -inf and inf, as one (edges, trials or 1, families or 1) array."""
    edges = np.empty((len(points) + 2, *np.broadcast(np.empty((1, 1)), *points).shape))
    for i, point in enumerate((-np.inf, *points, np.inf)):
        edges[i] = point
    return edges


def _chance(values: Mapping[str, Floats], group: Group, cuts: dict[str, Floats], chances: Floats) -> Floats:
    """s(x). A continuous value that was rounded onto a cut takes the more favoured side."""
    sides = [
        [points.searchsorted(values[name], side=side) for side in ("left", "right")[: 1 if name in group.levels else 2]]  # type: ignore[call-overload]
        for name, points in cuts.items()
    ]
    return reduce(np.maximum, (chances[cell] for cell in product(*sides)), np.zeros(len(next(iter(values.values())))))


def _blocks(group: Group) -> Iterator[Block]:
    frequency = np.ones(len(group.rows)) if group.frequency is None else group.frequency[group.rows]
    weight = np.ones(len(group.rows)) if group.weight is None else group.weight[group.rows]
    pattern = sum(~np.isnan(column[group.rows]) * (1 << i) for i, column in enumerate(group.values.values()))
    pattern = pattern * (frequency * weight > 0)
    for code in np.unique(pattern[pattern > 0]):
        member = pattern == code
        rows = group.rows[member]
        values = {name: column[rows] for i, (name, column) in enumerate(group.values.items()) if code >> i & 1}
        cuts, chances = group.selection.among(list(values)) if group.selection else ({}, np.ones(()))
        categories = {name: group.levels[name].searchsorted(values[name]) for name in values if name in group.levels}
        if max(len(categories), len(cuts)) > MAX_EXACT_DIMENSIONS:
            raise LimitError(f"A family may have at most {MAX_EXACT_DIMENSIONS} ordinal or selected values.")
        sampled = _chance(values, group, cuts, chances)
        if not sampled.all():
            first = int(sampled.argmin())
            shown = ", ".join(f"{name} = {column[rows[first]]:g}" for name, column in group.values.items())
            raise RowError(
                rows[first],
                "the ascertainment could not have sampled a family with "
                f"{shown.replace('= nan', 'missing')}. Correct the data, or the ascertainment.",
            )
        continuous = {name: column for name, column in values.items() if name not in categories}
        definitions = {name: column[rows] for name, column in group.definitions.items()}
        counts = frequency[member], weight[member]
        block = Block(group, continuous, categories, definitions, *counts, np.log(sampled), cuts, chances)
        if not continuous:
            block = _merge_equal(block)
            if block.tabular and 0 < len(cuts) == len(categories) <= 2:
                padded = every_cell(block)
                block = padded if group.weight is None and padded.frequency.all() else block
            yield block
        elif group.linear and group.weight is None and not (categories or (cuts and definitions)):
            yield _condense(block)
        else:
            yield block


def _merge_equal(block: Block) -> Block:
    """Count ordinal families with the same values once."""
    keys = [*block.categories.values(), *block.definitions.values(), block.weight]
    order = np.lexsort(keys[::-1])
    starts = np.flatnonzero(np.append(True, reduce(np.logical_or, (np.diff(key[order]) != 0 for key in keys))))
    first = order[starts]
    return replace(
        block,
        categories={name: column[first] for name, column in block.categories.items()},
        definitions={name: column[first] for name, column in block.definitions.items()},
        frequency=np.add.reduceat(block.frequency[order], starts),
        weight=block.weight[first],
        log_sampled=block.log_sampled[first],
    )


def _condense(block: Block) -> Block:
    """Swap the families for a few with the same means and covariances, which is all that a linear model sees."""
    table = np.column_stack([*block.continuous.values(), *block.definitions.values()])
    size = 2 * table.shape[1]
    if len(table) <= size:
        return block
    total = block.frequency.sum()
    share = block.frequency / total
    centre = share @ table
    spread: Any = np.linalg.qr((table - centre) * np.sqrt(share * size / 2)[:, None], mode="r")
    columns = iter((centre + np.vstack([spread, -spread])).T)
    return replace(
        block,
        continuous={name: next(columns) for name in block.continuous},
        definitions={name: next(columns) for name in block.definitions},
        frequency=np.full(size, total / size),
        weight=np.ones(size),
        log_sampled=np.full(size, share @ block.log_sampled),
    )


def every_cell(block: Block) -> Block:
    """A tabular block with a row for each cell that could have been sampled, whether or not it was."""
    if block.exhaustive:
        return block
    levels = {name: block.group.levels[name] for name in block.categories}
    shape = tuple(map(len, levels.values()))
    cells = dict(zip(levels, np.indices(shape).reshape(len(shape), -1), strict=True))
    sampled = _chance({name: levels[name][cells[name]] for name in cells}, block.group, block.cuts, block.chances)
    index = np.ravel_multi_index(tuple(block.categories.values()), shape)
    possible = sampled > 0
    return replace(
        block,
        categories={name: column[possible] for name, column in cells.items()},
        frequency=np.bincount(index, block.frequency * block.weight, len(sampled))[possible],
        weight=np.ones(possible.sum()),
        log_sampled=np.log(sampled[possible]),
        exhaustive=True,
    )


class Likelihood:
    """The likelihood of several groups."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self.blocks = [block for group in groups for block in _blocks(group)]
        self.weighted = any(group.weight is not None for group in groups)
        self.families = float(sum(block.frequency.sum() for block in self.blocks))

    def minus2lnl(self, parameters: Values, trials: int) -> Floats:
        """-2 ln L of each trial; inf where the parameters give no distribution."""
        total = np.zeros(trials)
        for block in self.blocks:
            counts = block.frequency * block.weight
            size = max(1, _PASS_SIZE // len(counts))
            for start in range(0, trials, size):
                part = slice(start, start + size)
                some = parameters if size >= trials else {name: value[part] for name, value in parameters.items()}
                total[part] += (block.log_likelihood(some) * counts).sum(axis=-1)
        return np.where(np.isfinite(total), -2 * total, np.inf)
