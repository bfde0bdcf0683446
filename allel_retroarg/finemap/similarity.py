"""`ibd_similarity`: how likely each two chromosomes are to descend from one founder at a position."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, logit

from allel_retroarg.errors import InputError, LimitError, listing
from allel_retroarg.haplotypes.haplotypes import SITES_PER_CELL, rank_in_cell
from allel_retroarg.haplotypes.locus import called, phase_all, read_sites, same_ploidy
from allel_retroarg.haplotypes.sites import haploid_people
from allel_retroarg.kernels.similarity import add_flank
from allel_retroarg.model.cohort import Cohort
from allel_retroarg.model.contigs import match_contig, parse_region, whole_positions
from allel_retroarg.model.penetrance import Model
from allel_retroarg.model.study import phenotype_of
from allel_retroarg.readers.arrays import as_cohort

MOST_CHROMOSOMES = 20_000  # a matrix of 1.6 GB
FLANK = 500  # markers on each side, after thinning


@dataclass(frozen=True, repr=False, eq=False)
class Similarity:
    """The pairwise similarity at `chrom`:`pos`, for a founder who lived `generations` ago.

    lod          float32 (chromosomes, chromosomes): the log10 likelihood ratio of descent from one founder against
                 independent descent. It is symmetric, with NaN on the diagonal
    chromosomes  sample, copy (1 or 2; a haploid has only 1) and prior (the chance of carrying the mutation given the
                 phenotype alone; null without one); a row for each row of `lod`
    markers      chrom, pos, cm and id of the markers that were used
    """

    chrom: str
    pos: int
    generations: float
    lod: np.ndarray
    chromosomes: pl.DataFrame
    markers: pl.DataFrame
    _homozygous: np.ndarray | None = field(default=None)

    @cached_property
    def posterior(self) -> np.ndarray | None:
        """As `lod`: the probability that both carry the mutation. None without a penetrance and a phenotype."""
        if self._homozygous is None:
            return None
        prior, second = self.chromosomes["prior"].to_numpy(), self.chromosomes["copy"].to_numpy() == 2
        posterior = np.empty_like(self.lod)
        for row, lod in enumerate(self.lod):
            both = prior[row] * prior
            if second[row]:
                both[row - 1] = self._homozygous[row]
            elif second[(row + 1) % len(second)]:
                both[row + 1] = self._homozygous[row]
            with np.errstate(invalid="ignore"):  # a certain prior against an impossible likelihood
                posterior[row] = expit(logit(both) + np.log(10) * lod)
        return posterior

    def __repr__(self) -> str:
        sizes = f"{len(self.lod):,} chromosomes, {len(self.markers):,} markers, {self.generations:g} generations"
        return f"IBD similarity at {self.chrom}:{self.pos:,}: {sizes}"


def ibd_similarity(
    g: Any,
    position: int | str,
    *,
    model: Model | None = None,
    samples: Iterable[Any] | None = None,
    pos: Any = None,
    y: Any = None,
    names: Any = None,
    **arrays: Any,
) -> Similarity:
    """The similarity of each two chromosomes of a Study, a Cohort or a genotype array, at one position.

    position  bp, or "contig:bp" if there are several contigs
    model     gives the age and the markers' mutation probability, by default 150 generations and 0.001. With a
              penetrance and a phenotype, the result has a `posterior`
    samples   the names of the people to compare, in the order wanted; by default everyone. Allele frequencies and phase
              always come from everyone

    With arrays only: `pos`, and optionally `y`, `cm`, `chrom`, `phased`, `kind` and `sex_linked`, as in `scan`, and
    the people's `names`, which by default are their numbers from 0.
    """
    if not isinstance(model, Model | None):
        raise InputError(f"model must be a Model, such as Model(0.1, generations=50); it is {model!r}.")
    cohort = as_cohort(g, pos, y, arrays | {"samples": names})
    model = cohort.model_for(model)
    contig, bp = _place(cohort, position)
    people = _choose(cohort, samples)
    _check_size(len(people))
    generations, mutation = (
        (Model.generations, Model.mutation_probability)
        if model is None
        else (model.generations, model.mutation_probability)
    )
    if np.shape(mutation) not in ((), (len(cohort.markers),)):
        raise InputError(f"mutation_probability must be one number, or one for each of {len(cohort.markers)} markers.")

    rows = _window(cohort, contig, bp)
    region = read_sites(cohort, rows, cohort.markers["cm"].to_numpy()[rows])
    haploid = haploid_people(region)[people]
    person, copy = np.nonzero(np.column_stack([np.ones(len(people), bool), ~haploid]))
    _check_size(len(person))
    prior, homozygous = _priors(cohort, model, people[person], haploid[person])

    haplotypes = phase_all(region, cohort.samples)
    columns = 2 * np.argsort(haplotypes.people)[people[person]] + copy
    q = np.broadcast_to(mutation, len(cohort.markers))[region.marker]
    z = _standardised(haplotypes.alleles[:, columns], region.frequency, q) * called(haplotypes)[:, columns]
    lod = np.zeros((len(columns), len(columns)), np.float32)
    split, here = np.searchsorted(region.pos, bp, side="right"), cohort.maps[contig].to_cm(bp)
    for side in (np.arange(split)[::-1], np.arange(split, len(z))):
        morgans = np.abs(np.diff(region.cm[side], prepend=here)) / 100
        add_flank(np.ascontiguousarray(z[side]), np.r_[np.exp(-2 * generations * morgans), 0], lod)
    np.fill_diagonal(lod, np.nan)

    chromosomes = pl.DataFrame({"sample": pl.Series(cohort.samples).gather(people[person]), "copy": copy + 1})
    chromosomes = chromosomes.with_columns(prior=pl.lit(None, pl.Float64) if prior is None else pl.Series(prior))
    markers = cohort.markers[region.marker].select("chrom", "pos", "cm", "id")
    return Similarity(contig, bp, float(generations), lod, chromosomes, markers, homozygous)


def _standardised(alleles: np.ndarray, frequency: np.ndarray, mutation: np.ndarray) -> np.ndarray:
    """Scores whose product, plus 1, is a marker's term of (22) for two chromosomes."""
    today = frequency * (1 - mutation) + (1 - frequency) * mutation
    scale = (1 - 2 * mutation) * np.sqrt(frequency * (1 - frequency))
    return np.where(alleles, (scale / today)[:, None], (-scale / (1 - today))[:, None])


def _priors(
    cohort: Cohort, model: Model | None, people: np.ndarray, haploid: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | tuple[None, None]:
    """By (7), each chromosome's chance of carrying the mutation, and its person's chance of two copies."""
    phenotype = phenotype_of(cohort)
    if model is None or phenotype is None or (model.penetrance is None and phenotype.kind != "psi"):
        return None, None
    copies = np.empty((len(people), 3))
    for single in np.unique(haploid):
        copies[haploid == single] = model.copies_given(phenotype.values[people[haploid == single]], haploid=single)
    return copies @ [0, 1, 2] / (2 - haploid), copies[:, 2]


def _place(cohort: Cohort, position: Any) -> tuple[str, int]:
    contigs = cohort.markers["chrom"].unique(maintain_order=True).to_list()
    if isinstance(position, str) and ":" in position:
        name, bp, end = parse_region(position)
        if end != bp:
            raise InputError(f"{position!r} is a stretch. Give one position, as in {name}:{bp}.")
        return match_contig(name, contigs, "The study"), bp
    numbers = whole_positions(position, "position")
    if len(numbers) > 1 or len(contigs) > 1:
        raise InputError(f"Give one position with its contig, as in '{contigs[0]}:{numbers[0]}'.")
    return contigs[0], int(numbers[0])


def _choose(cohort: Cohort, samples: Iterable[Any] | None) -> np.ndarray:
    if samples is None:
        return np.arange(len(cohort.samples))
    if isinstance(samples, str) or not isinstance(samples, Iterable):
        samples = [samples]
    index, wanted = {name: k for k, name in enumerate(cohort.samples)}, dict.fromkeys(map(str, samples))
    if not wanted:
        raise InputError("`samples` is empty. Name the samples to compare, or leave it out.")
    if unknown := [name for name in wanted if name not in index]:
        raise InputError(
            f"`samples` has names that are not in the study: {listing(unknown)}. Its own are {listing(index, 3)}."
        )
    return np.array([index[name] for name in wanted])


def _check_size(chromosomes: int) -> None:
    if chromosomes > MOST_CHROMOSOMES:
        raise LimitError(
            f"The similarity is limited to {MOST_CHROMOSOMES:,} chromosomes ({MOST_CHROMOSOMES // 2:,} diploids), as "
            "it grows with their square. Choose the samples to compare, such as a peak's carriers, with `samples`."
        )


def _window(cohort: Cohort, chrom: str, bp: int) -> np.ndarray:
    """The rows from which thinning leaves about FLANK markers on each side."""
    rows = same_ploidy(cohort, chrom, bp)
    pos, cm = (cohort.markers[name].to_numpy()[rows] for name in ("pos", "cm"))
    thinned = np.r_[np.flatnonzero(rank_in_cell(pos, cm) < SITES_PER_CELL), len(rows)]
    middle = int(np.searchsorted(pos[thinned[:-1]], bp, side="right"))
    return rows[thinned[max(middle - FLANK, 0)] : thinned[min(middle + FLANK, len(thinned) - 1)]]
