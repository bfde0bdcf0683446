"""`simulate`: one ascertained study, with its truth."""

import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.model.penetrance import Model
from allel_retroarg.simulation.alleles import drop_alleles
from allel_retroarg.simulation.checks import number, whole
from allel_retroarg.simulation.genealogy import (
    Genealogy,
    check_room,
    check_size,
    draw_arg,
    draw_star,
    epoch_rates,
    star_rates,
)
from allel_retroarg.simulation.history import History
from allel_retroarg.simulation.markers import Markers
from allel_retroarg.simulation.sample import draw_carriers, draw_phenotype
from allel_retroarg.simulation.tree_sequence import tree_sequence

if TYPE_CHECKING:
    import polars as pl

Locus = float | Literal["random"] | None

PAPER_LOCUS = 0.36
MOST_GENOTYPES = 2_000_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """A simulated study. Person v has the chromosomes 2v and 2v + 1; positions are 1-based and intervals closed.

    haplotypes  int8 (markers, people, 2), in their true phase
    phenotype   (people,); cases are 1, and come first
    carriers    bool (people, 2): which chromosomes carry the mutation
    locus       its position in bp, or None
    history     None under the simplified model
    """

    haplotypes: np.ndarray
    phenotype: np.ndarray
    carriers: np.ndarray
    locus: int | None
    markers: Markers
    model: Model
    history: History | None
    genealogy: Genealogy
    seed: int

    @property
    def pos(self) -> np.ndarray:
        """The markers' positions in bp."""
        return self.markers.pos

    @property
    def cm(self) -> np.ndarray:
        """The markers' positions in cM."""
        return self.markers.cm

    @property
    def copies(self) -> np.ndarray:
        """(people,): 0, 1 or 2 copies of the mutation."""
        return self.carriers.sum(axis=1)

    @cached_property
    def genotypes(self) -> Any:
        """A GenotypeArray of `haplotypes`. It is not marked as phased, so a scan ignores the order of its alleles."""
        import allel

        return allel.GenotypeArray(self.haplotypes)

    @cached_property
    def breakpoints(self) -> np.ndarray:
        """The first bp after each crossover that changed a line of descent, in order."""
        bp = np.unique(self.markers.first_bp(self.genealogy.edges["left"]))
        return bp[(bp > self.pos[0]) & (bp <= self.pos[-1])]

    @cached_property
    def ibd(self) -> "pl.DataFrame":
        """The IBD regions D_j: person, chromosome, start, end, founder, and whether that founder is the mutation's."""
        runs = self.genealogy.runs(np.arange(self.genealogy.samples))
        mutated = runs[self._at_locus(runs) & self.carriers.ravel()[runs[:, 0].astype(int)], 3]
        founder = np.unique(runs[:, 3], return_inverse=True)[1]
        return self._frame(runs, founder=founder, mutated=np.isin(runs[:, 3], mutated[:1]))

    @cached_property
    def shared(self) -> "pl.DataFrame":
        """For each carrier chromosome, the stretch around the locus that descends unbroken from the mutated one.

        The columns are person, chromosome, start, end, and its reach from the locus as left_cm and right_cm.
        """
        runs = self.genealogy.runs(np.flatnonzero(self.carriers), self.genealogy.mutation_node)
        runs = runs[self._at_locus(runs)]
        reach = 100 * abs(runs[:, 1:3] - self.markers.morgans(self.locus or 0))
        return self._frame(runs, left_cm=reach[:, 0], right_cm=reach[:, 1])

    def to_tskit(self) -> Any:
        """The genealogy and the markers as a tskit.TreeSequence, whose positions are bp − 1."""
        metadata = {"seed": self.seed, "locus": self.locus and self.locus - 1}
        return tree_sequence(self.genealogy, self.markers, self.model, _allele_seed(self.seed), metadata)

    def __repr__(self) -> str:
        locus = "no locus" if self.locus is None else f"{self.carriers.sum():,} copies of a mutation at {self.locus:,}"
        return f"<Simulation: {len(self.carriers):,} people, {len(self.markers):,} markers, {locus}, seed {self.seed}>"

    def _at_locus(self, runs: np.ndarray) -> np.ndarray:
        place = self.markers.morgans(self.locus or 0)
        return (runs[:, 1] <= place) & (place < runs[:, 2])

    def _frame(self, runs: np.ndarray, **more: np.ndarray) -> "pl.DataFrame":
        import polars as pl

        chromosome, ends = runs[:, 0].astype(np.int64), self.markers.first_bp(runs[:, 1:3])
        columns = {"person": chromosome // 2, "chromosome": chromosome, "start": ends[:, 0], "end": ends[:, 1] - 1}
        return pl.DataFrame(columns | more).filter(pl.col("start") <= pl.col("end"))


def simulate(
    model: Model,
    *,
    cases: int | None = None,
    controls: int | None = None,
    people: int | None = None,
    tails: float | None = None,
    phenotype: ArrayLike | None = None,
    markers: int | Markers = 200,
    locus: Locus = PAPER_LOCUS,
    history: History | None = None,
    simplified: bool = False,
    graph: bool = False,
    seed: int | None = None,
) -> Simulation:
    """Draw a study's genotypes given its phenotypes, by the retrospective ARG.

    cases, controls  the numbers of each, for a binary trait; or
    people           the size of a random sample, for any trait. With `tails`, half come from each end of the trait,
                     that share of the population; or
    phenotype        each person's phenotype, or row of ψ
    markers          a number of even markers (see `Markers.even`), or `Markers`
    locus            the mutation's place: a fraction of the region up to 1, a position in bp, "random" (anywhere in
                     the middle 70%), or None for a region with no disease locus
    history          a `History`; the default is exponential growth, with founders at the mutation's birth
    simplified       use assumptions i-iv instead of a history: carriers form a star, and nothing else coalesces
    graph            keep a node for every event, as the picture of the ARG needs
    seed             drawn and recorded if not given
    """
    seed = choose_seed(seed)
    rng = np.random.default_rng(seed)
    markers = markers if isinstance(markers, Markers) else Markers.even(markers)
    history = choose_history(history, simplified)
    values = draw_phenotype(model, cases, controls, people, tails, phenotype, rng)
    if len(values) * len(markers) > MOST_GENOTYPES:
        raise LimitError(
            f"{len(values):,} people at {len(markers):,} markers is past the limit of {MOST_GENOTYPES:,} genotypes. "
            "Simulate a shorter region or fewer people."
        )
    position = locus_position(locus, markers, rng)
    place = None if position is None else float(markers.morgans(position))
    carriers = np.zeros((len(values), 2), bool) if place is None else draw_carriers(model.copies_given(values), rng)

    age, mutated = model.generations, carriers.ravel()
    if history is None:
        rates = star_rates(age)
    else:
        rates = epoch_rates(history.epochs(model, place is not None, rng))
        check_room(mutated, history.chromosomes(model, np.zeros(1))[0], 0 if place is None else model.disease_frequency)
    check_size(rates, len(mutated), markers.extent)
    if history is None and not graph:
        genealogy = draw_star(mutated, markers.extent, place, age, rng)
    else:
        genealogy = draw_arg(mutated, markers.extent, place, age, rates, graph, rng)
    haplotypes = drop_alleles(genealogy, markers, model, _allele_seed(seed)).reshape(len(markers), -1, 2)
    return Simulation(haplotypes, values, carriers, position, markers, model, history, genealogy, seed)


def choose_seed(seed: int | None) -> int:
    """The given seed, or a new one."""
    return secrets.randbits(32) if seed is None else whole("seed", seed, 0)


def choose_history(history: History | None, simplified: bool) -> History | None:
    """The history of the full model, or None for the simplified one."""
    if not isinstance(history, History | None):
        raise InputError("history must be a History, such as History(population_size=100_000).")
    if simplified and history is not None:
        raise InputError("The simplified model has no population history. Drop either the history or simplified.")
    return None if simplified else history or History()


def locus_position(locus: Locus, markers: Markers, rng: np.random.Generator) -> int | None:
    """The locus in bp."""
    if locus is None:
        return None
    first, last = int(markers.pos[0]), int(markers.pos[-1])
    place = rng.uniform(0.15, 0.85) if locus == "random" else number("locus", locus, 0)
    position = round(first + place * (last - first) if place <= 1 else place)
    if not first <= position <= last:
        raise InputError(
            f"locus {place:,.10g} is outside the markers. Give a position from {first:,} to {last:,} bp, "
            "or a fraction from 0 to 1."
        )
    return position


def _allele_seed(seed: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed, spawn_key=(1,))
