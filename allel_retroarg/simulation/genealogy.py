"""Genealogies of a sample: the retrospective ARG, and its star-shaped limit under assumptions i-iv."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.kernels.simulation import arg, gene_drop
from allel_retroarg.simulation.history import Epochs

MOST_RECOMBINATIONS = 20_000_000  # expected, on ancestral material; each takes about 150 bytes
MOST_DEEP_RHO = 200_000  # 4Nr of a history that reaches its common ancestors, where time grows as its square
MOST_RUNS = 50_000_000
STEPS = 1_000_000  # events between two chances for Ctrl-C


@dataclass(frozen=True, eq=False)
class Genealogy:
    """Who inherited what from whom. Time is in generations, and place in Morgans from 0 to `length`.

    `nodes` has the fields time, mutated and crossover, in order of time; the first `samples` are the sample.
    `edges` has left, right, parent and child, youngest first; the parent is -1 above a founder.
    `mutation_node` is the chromosome on which the mutation arose, or -1 if the sample has no mutated ancestor.
    Every event has its node only if `graph` is set.
    """

    nodes: np.ndarray
    edges: np.ndarray
    samples: int
    length: float
    mutation_node: int
    graph: bool = False

    def runs(self, chromosomes: np.ndarray, stop: int = -1) -> np.ndarray:
        """Rows of chromosome, left, right, ancestor: the unbroken stretches from a founder or the node `stop`."""
        order = np.lexsort((self.edges["left"], self.edges["child"]))
        offsets = np.searchsorted(self.edges["child"][order], np.arange(len(self.nodes) + 1))
        above = (offsets, self.edges["right"][order], self.edges["parent"][order], self.length, stop)
        count = len(self.edges)
        while True:
            out = np.empty((count, 4))
            count = gene_drop.trace(chromosomes, *above, out)
            if count <= len(out):
                return out[:count]
            if count > MOST_RUNS:
                raise LimitError(
                    f"There are {count:,} IBD regions; the limit is {MOST_RUNS:,}. "
                    "Use a more recent founder_generation, or the tree sequence."
                )


class Workspace(NamedTuple):
    """The arrays of `kernels.simulation.arg`, in the order of its arguments."""

    state: np.ndarray
    segments: np.ndarray
    lineages: np.ndarray
    spans: np.ndarray
    nodes: np.ndarray
    edges: np.ndarray

    @classmethod
    def empty(cls, room: int, length: float, locus: float | None, age: float, founder_time: float) -> "Workspace":
        """Room for `room` lineages in a region of `length` Morgans, with a mutation of this `age` at `locus`."""
        state = np.zeros(1, arg.STATE)
        state["length"], state["founder_time"] = length, founder_time
        state["locus"], state["mutation_time"] = (0, -1) if locus is None else (locus, age)
        slots = 1 << (2 * room + 8).bit_length()
        segments, nodes, edges = (np.empty(4 * slots, kind) for kind in (arg.SEGMENT, arg.NODE, arg.EDGE))
        return cls(state, segments, np.empty(slots, arg.LINEAGE), np.zeros(2 * slots), nodes, edges)

    def grown(self) -> "Workspace":
        """The same state, with each array that is over half full doubled."""
        run, lineages, spans = self.state[0], self.lineages, self.spans
        count = int(run["unmutated"]) + int(run["mutated"])
        if 4 * count > len(lineages):
            lineages, spans = _with_room(lineages, len(lineages), len(lineages)), np.zeros(2 * len(spans))
            for level in (1 << power for power in range(len(self.lineages).bit_length())):
                spans[2 * level : 3 * level] = self.spans[level : 2 * level]  # the old tree is the new left half
            spans[1] = spans[2]
        needed = 3 * int(run["live"]) + 8
        return Workspace(
            self.state,
            _with_room(self.segments, int(run["segments"]), needed),
            lineages,
            spans,
            _with_room(self.nodes, int(run["nodes"]), int(run["nodes"]) + count + 4),
            _with_room(self.edges, int(run["edges"]), int(run["edges"]) + needed),
        )


def _with_room(array: np.ndarray, used: int, needed: int) -> np.ndarray:
    if len(array) >= 2 * needed:
        return array
    larger = np.empty(2 * max(len(array), needed), array.dtype)
    larger[:used].view(np.uint8)[:] = array[:used].view(np.uint8)  # NumPy copies records field by field
    return larger


def epoch_rates(epochs: Epochs) -> np.ndarray:
    """The epochs as `kernels.simulation.arg` takes them."""
    rates = np.empty(len(epochs.end), arg.EPOCH)
    rates["end"], rates["frequency"] = epochs.end, epochs.mutated / epochs.total
    rates["unmutated_rate"], rates["mutated_rate"] = epochs.unmutated_rate, epochs.mutated_rate
    return rates


def star_rates(age: float) -> np.ndarray:
    """The limit of assumptions i-iv: nothing coalesces or joins the mutated lineages until the mutation's birth."""
    return np.array([(age, 0.0, 0.0, 0.0)], arg.EPOCH)


def check_size(rates: np.ndarray, chromosomes: int, length: float) -> None:
    """Refuse a genealogy that would not fit in memory or not finish."""
    width, rate = np.diff(rates["end"], prepend=0.0), rates["unmutated_rate"]
    if width[-1] == np.inf:
        width[-1] = 2 / rate[-1]  # the mean time to a common ancestor
    # A position's lineages thin out as 1 / k = 1 / n + drift / 2, which is integrated here epoch by epoch.
    drift = np.maximum(rate * width, 1e-300)
    inverse = 1 / chromosomes + (np.cumsum(drift) - drift) / 2
    expected = length * float(width @ np.maximum(2 / drift * np.log1p(drift / 2 / inverse), 1.0))
    if expected > MOST_RECOMBINATIONS:
        raise LimitError(
            f"This genealogy would have about {expected:,.0f} recombinations; the limit is {MOST_RECOMBINATIONS:,}. "
            "Use fewer people, a shorter region, fewer generations or a more recent founder_generation."
        )
    if drift.sum() > 0.5 and (rho := 2 * length * width.sum() / drift.sum()) > MOST_DEEP_RHO:
        raise LimitError(
            f"4Nr is about {rho:,.0f}; the limit for a history this deep is {MOST_DEEP_RHO:,}. "
            "Use a shorter region, a smaller population or a more recent founder_generation."
        )


def check_room(carriers: np.ndarray, chromosomes: float, frequency: float) -> None:
    """Refuse a sample with more lineages of either kind than today's population of `chromosomes` holds."""
    for kind, sampled, held in (
        ("mutated", carriers.sum(), frequency * chromosomes),
        ("unmutated", (~carriers).sum(), (1 - frequency) * chromosomes),
    ):
        if sampled > round(held):
            raise InputError(
                f"The sample has {sampled:,} {kind} chromosomes, but a population of {chromosomes / 2:,.0f} people "
                f"holds only {held:,.0f}. Raise population_size, change disease_frequency or sample fewer people."
            )


def draw_arg(
    carriers: np.ndarray,
    length: float,
    locus: float | None,
    age: float,
    rates: np.ndarray,
    graph: bool,
    rng: np.random.Generator,
) -> Genealogy:
    """The retrospective ARG given `carriers`, bool (chromosomes,), back to the end of `rates`."""
    work = Workspace.empty(len(carriers), length, locus, age, rates["end"][-1])
    work.state["graph"] = graph
    arg.start(*work[:5], carriers)
    while (status := arg.advance(*work, rates, STEPS, rng)) != arg.DONE:
        if status == arg.FULL:
            work = work.grown()
    run = work.state[0]
    nodes, edges = work.nodes[: run["nodes"]], work.edges[: run["edges"]]
    return Genealogy(nodes, edges, len(carriers), length, int(run["mutation_node"]), graph)


def draw_star(
    carriers: np.ndarray, length: float, locus: float | None, age: float, rng: np.random.Generator
) -> Genealogy:
    """The limit of `star_rates`, drawn directly.

    Crossovers cut each chromosome as a Poisson process. Every piece has a founder to itself, except that the carriers'
    pieces at the locus, equation (12), share the mutated one.
    """
    samples = len(carriers)
    child = np.repeat(np.arange(samples), 1 + rng.poisson(age * length, samples))
    opens = np.diff(child, prepend=-1) > 0
    left = np.where(opens, 0.0, rng.random(len(child)) * length)
    left = left[np.lexsort((left, child))]
    right = np.where(np.roll(opens, -1), length, np.roll(left, -1))
    shared = carriers[child] & (left <= (locus or 0)) & ((locus or 0) < right)
    founders = samples + np.arange((~shared).sum() + shared.any())

    nodes = np.empty(founders[-1] + 1, arg.NODE)
    nodes["time"], nodes["mutated"], nodes["crossover"] = age, 0, np.nan
    nodes["time"][:samples], nodes["mutated"][:samples] = 0, carriers
    edges = np.empty(len(child) + len(founders), arg.EDGE)
    below, above = edges[: len(child)], edges[len(child) :]
    below["left"], below["right"], below["child"] = left, right, child
    below["parent"] = np.where(shared, founders[-1], samples - 1 + np.cumsum(~shared))
    above["parent"], above["child"] = -1, founders
    above["left"] = np.r_[left[~shared], left[shared].min(initial=length)][: len(founders)]
    above["right"] = np.r_[right[~shared], right[shared].max(initial=0)][: len(founders)]
    return Genealogy(nodes, edges, samples, length, int(founders[-1]) if shared.any() else -1)
