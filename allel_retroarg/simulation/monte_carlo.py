"""The general retrospective likelihood (5), by Monte Carlo over ARGs."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.kernels.simulation.arg_likelihood import log_likelihoods
from allel_retroarg.model.genotypes import ABSENT, ArraySource
from allel_retroarg.model.penetrance import Model
from allel_retroarg.simulation.alleles import mutation_rates, pack
from allel_retroarg.simulation.checks import whole
from allel_retroarg.simulation.genealogy import Workspace, check_size, epoch_rates, star_rates
from allel_retroarg.simulation.history import History
from allel_retroarg.simulation.markers import Markers
from allel_retroarg.simulation.parallel import run_all
from allel_retroarg.simulation.sample import checked_phenotype, draw_carriers
from allel_retroarg.simulation.study import choose_history, choose_seed, locus_position

logger = logging.getLogger(__name__)

MOST_PEOPLE = 10  # each marker sums over 2^heterozygotes phases
MOST_MARKERS = 64  # a founder haplotype is one word
MOST_DRAWS = 100_000_000
BATCHES = 100  # independent, so their spread gives the standard error even when each has its own trajectory
FEWEST_EFFECTIVE = 100


@dataclass(frozen=True)
class Likelihood:
    """A Monte Carlo estimate of LR(x) = L(x) / L(∞), with its standard error.

    `log10_linked` and `log10_null` are L(x) and L(∞). `effective_draws` is the smaller of their two effective sample
    sizes; below about 100 a few ARGs carry the sum, and the standard error cannot be trusted.
    """

    ratio: float
    ratio_se: float
    log10_linked: float
    log10_null: float
    effective_draws: float
    seed: int

    @property
    def lod(self) -> float:
        """Z(x) of equation (2)."""
        return self.log10_linked - self.log10_null

    @property
    def lod_se(self) -> float:
        """The standard error of `lod`."""
        return float(self.ratio_se / self.ratio / np.log(10))


def likelihood(
    genotypes: Any,
    markers: Markers,
    phenotype: ArrayLike,
    *,
    model: Model,
    locus: float,
    history: History | None = None,
    simplified: bool = False,
    draws: int = 100_000,
    seed: int | None = None,
    threads: int | None = None,
) -> Likelihood:
    """The likelihood ratio of a few people's genotypes (markers, people, 2) for a disease locus, without i-vi.

    `draws` ARGs are drawn with the locus and as many without. On each, phase and neutral mutations are summed out
    exactly; the calls count as unphased. `locus`, `history` and `simplified` are as in `simulate`.
    """
    seed, history = choose_seed(seed), choose_history(history, simplified)
    if not isinstance(markers, Markers):
        raise InputError("markers must be Markers, such as Markers(pos, allele_frequency=0.5).")
    copies_given = model.copies_given(checked_phenotype(phenotype))
    counts = _alt_counts(genotypes, len(markers), len(copies_given))
    if whole("draws", draws, BATCHES) > MOST_DRAWS:
        raise LimitError(f"draws is {draws:,}; the limit is {MOST_DRAWS:,}.")
    if locus is None or isinstance(locus, str):
        raise InputError(f"locus must be a position in bp or a fraction of the region, not {locus!r}.")
    place = float(markers.morgans(locus_position(locus, markers, np.random.default_rng(seed)) or 0))
    panel = np.empty(0, np.uint64) if markers.panel is None else pack(markers.panel).ravel()
    data = counts, markers.morgans(markers.pos), markers.allele_frequency, mutation_rates(model, len(markers)), panel
    size, chromosomes = -(-int(draws) // BATCHES), 2 * len(copies_given)

    def batch(index: int) -> tuple[float, float]:
        """The logs of one batch's sum of likelihoods, and of their squares."""
        linked, room = index < BATCHES, 16 * chromosomes
        while True:  # a batch that outgrows its arrays starts again from its seed, so no ARG is favoured
            rng = np.random.default_rng([seed, index])
            rates = (
                star_rates(model.generations) if history is None else epoch_rates(history.epochs(model, linked, rng))
            )
            check_size(rates, chromosomes, markers.extent)
            carriers = draw_carriers(np.broadcast_to(copies_given, (size, *copies_given.shape)), rng) & linked
            work = Workspace.empty(room, markers.extent, place if linked else None, model.generations, rates["end"][-1])
            logs = np.empty(size)
            if log_likelihoods(*work, rates, carriers.reshape(size, -1), *data, rng, logs):
                return np.logaddexp.reduce(logs), np.logaddexp.reduce(2 * logs)
            room *= 4

    sums, squares = np.array(run_all(batch, 2 * BATCHES, threads)).T.reshape(2, 2, BATCHES)
    totals = np.logaddexp.reduce(sums, axis=1)
    if not np.isfinite(totals).all():
        raise InputError(
            "No ARG that was drawn can give these genotypes. Check that allele_frequency or the panel allows their "
            "alleles, raise mutation_probability or draws, or use fewer markers."
        )
    relative_variance = (BATCHES * np.exp(sums - totals[:, None])).var(axis=1, ddof=1) / BATCHES
    effective = float(np.exp(2 * totals - np.logaddexp.reduce(squares, axis=1)).min())
    if effective < FEWEST_EFFECTIVE - 1e-6:
        logger.warning(
            f"Only about {effective:.0f} ARGs carry the likelihood, so it and its standard error are unreliable. "
            "Raise draws, or use fewer people or markers."
        )
    ratio = float(np.exp(totals[0] - totals[1]))
    linked, null = ((totals - np.log(size * BATCHES)) / np.log(10)).tolist()
    return Likelihood(ratio, ratio * float(np.sqrt(relative_variance.sum())), linked, null, effective, seed)


def _alt_counts(genotypes: Any, markers: int, people: int) -> np.ndarray:
    source = ArraySource(genotypes)
    if source.shape != (markers, people):
        raise InputError(f"The genotypes have {source.shape} markers and people, but {(markers, people)} were given.")
    if people > MOST_PEOPLE or markers > MOST_MARKERS:
        raise LimitError(
            f"The Monte Carlo likelihood takes at most {MOST_PEOPLE} people and {MOST_MARKERS} markers, not {people:,} "
            f'and {markers:,}. For a whole study use scan(method="lod").'
        )
    alleles = source.read(0, markers).alleles
    if (alleles > 1).any() or (alleles == ABSENT).any():
        raise InputError("The Monte Carlo likelihood takes diploid calls with the alleles 0 and 1, or -1 for missing.")
    return alleles.sum(axis=2, dtype=np.int64).clip(min=-1)
