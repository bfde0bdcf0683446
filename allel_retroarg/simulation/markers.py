"""The markers of a simulated region, and where its founders' haplotypes come from."""

import logging
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.model.genetic_map import GeneticMap
from allel_retroarg.model.genotypes import ABSENT, ArraySource
from allel_retroarg.simulation.checks import number, whole

logger = logging.getLogger(__name__)

SHORTEST_DEFAULT = 1_000_000  # at 1 cM/Mb and 150 generations, the paper's ρ = 1.5
DEFAULT_SPACING = 5000
COMMON = 0.05
MOST_MARKERS = 10_000_000
LAST_POSITION = 2**31 - 1  # of a VCF that tabix and BCF can hold


@dataclass(frozen=True, init=False, eq=False)
class Markers:
    """Two-allele markers on one contig; the simulated region runs from the first to the last.

    `pos` is 1-based and increasing. Founders are drawn marker by marker from `allele_frequency` (of ALT; one value or
    one a marker), or as whole haplotypes from `panel`, 0 or 1 in the shape (markers, haplotypes), which replaces it.
    `genetic_map` is 1 cM/Mb unless given. `alleles` holds each marker's REF and ALT, for written files.
    """

    pos: np.ndarray
    genetic_map: GeneticMap
    allele_frequency: np.ndarray
    panel: np.ndarray | None
    chrom: str
    alleles: np.ndarray

    def __init__(
        self,
        pos: ArrayLike,
        *,
        genetic_map: GeneticMap | None = None,
        allele_frequency: ArrayLike = 0.5,
        panel: ArrayLike | None = None,
        chrom: str = "1",
        alleles: ArrayLike = ("A", "G"),
    ) -> None:
        pos = _per_marker("pos", pos, np.shape(pos), np.float64)
        if pos.ndim != 1 or len(pos) < 2 or not (pos == np.round(pos)).all() or (np.diff(pos) <= 0).any():
            raise InputError("pos must be at least two whole positions in bp, each above the one before.")
        if pos[0] < 1 or pos[-1] > LAST_POSITION:
            raise InputError(
                f"The markers must lie from 1 to {LAST_POSITION:,} bp, not {pos[0]:,.0f} to {pos[-1]:,.0f}."
            )
        if not isinstance(genetic_map, GeneticMap | None):
            raise InputError("genetic_map must be a GeneticMap, such as GeneticMap(pos, cm) or GeneticMap.constant(1).")
        if not re.fullmatch(r"[^\s,<>]+", str(chrom)):
            raise InputError(f"chrom must be a name without blanks, commas or angle brackets, not {chrom!r}.")
        if panel is not None:
            panel = np.asarray(panel)
            if panel.ndim != 2 or len(panel) != len(pos) or not panel.size or not ((panel == 0) | (panel == 1)).all():
                raise InputError(f"panel must hold 0 and 1 in the shape ({len(pos)} markers, haplotypes).")
            panel = panel.astype(np.uint8)
            allele_frequency = panel.mean(axis=1)
        frequency = _per_marker("allele_frequency", allele_frequency, pos.shape, np.float64)
        if not ((frequency >= 0) & (frequency <= 1)).all():
            raise InputError("allele_frequency must be from 0 to 1 at every marker.")
        vars(self).update(
            pos=pos.astype(np.int64),
            genetic_map=genetic_map or GeneticMap.constant(),
            allele_frequency=frequency.copy(),
            panel=panel,
            chrom=str(chrom),
            alleles=_per_marker("alleles", alleles, (len(pos), 2), object),
        )

    @classmethod
    def even(cls, count: int, *, length: float | None = None, start: int = 1, **more: Any) -> Self:
        """`count` evenly spaced markers from `start` to `start + length` bp.

        The default length is 1 Mb, or 5 kb a marker if that is more. Further keywords are those of `Markers`.
        """
        count = whole("markers", count, 2)
        if count > MOST_MARKERS:
            raise LimitError(f"markers is {count:,}; the limit is {MOST_MARKERS:,}.")
        if length is None:
            length = min(max(SHORTEST_DEFAULT, DEFAULT_SPACING * (count - 1)), 250_000_000)
        length = number("length", length, count - 1)
        return cls(whole("start", start, 1) + np.round(np.linspace(0, length, count)), **more)

    @classmethod
    def from_panel(
        cls, haplotypes: Any, pos: ArrayLike, *, phased: Any = None, alleles: ArrayLike = ("A", "G"), **more: Any
    ) -> Self:
        """The usable markers and people of real data: a HaplotypeArray, or phased genotypes (markers, people, 2).

        People with an unphased heterozygote are left out; then markers with a missing call, a third allele or the
        position of an earlier one. Further keywords are those of `Markers`.
        """
        if isinstance(haplotypes, np.ndarray) and haplotypes.ndim == 2:
            haplotypes = haplotypes[..., None]
        source = ArraySource(haplotypes, phased=phased)
        calls = source.read(0, source.shape[0])
        pos = _per_marker("pos", pos, source.shape[:1], np.float64)
        first, second = calls.alleles[..., 0], calls.alleles[..., 1]
        unphased = (first != second) & (second >= 0) & (True if calls.phased is None else ~calls.phased)
        people = ~unphased.any(axis=0)
        if 2 * people.sum() < len(people):
            raise InputError(
                f"Only {people.sum():,} of the panel's {len(people):,} people are phased, and founders need whole "
                "haplotypes. Phase the panel; or, for an array that is phased already, pass phased=True."
            )
        panel = calls.alleles[:, people].reshape(len(pos), -1)
        panel = panel[:, ~(panel == ABSENT).any(axis=0)]
        usable = np.flatnonzero(((panel == 0) | (panel == 1)).all(axis=1))
        usable = usable[np.diff(pos[usable], prepend=-1) != 0]
        if len(usable) < 2:
            raise InputError(
                f"Only {len(usable)} of the panel's {len(pos):,} markers have two alleles and no missing call. "
                "Impute the panel, or use a longer region."
            )
        if len(usable) < len(pos) or not people.all():
            logger.warning(
                f"Left out of the panel: {len(people) - people.sum():,} of {len(people):,} people (unphased) and "
                f"{len(pos) - len(usable):,} of {len(pos):,} markers "
                "(a missing call, a third allele or a repeated position)."
            )
        letters = _per_marker("alleles", alleles, (len(pos), 2), object)
        return cls(pos[usable], panel=panel[usable], alleles=letters[usable], **more)

    def thinned(self, count: int) -> Self:
        """`count` of the common markers, evenly spread among them, as on an array."""
        common = np.flatnonzero(abs(self.allele_frequency - 0.5) <= 0.5 - COMMON + 1e-12)
        if whole("markers", count, 2) > len(common):
            raise InputError(
                f"markers is {count:,}, but only {len(common):,} have a minor allele of {COMMON:.0%} or more. "
                "Ask for fewer, or use a longer region."
            )
        kept = common[np.linspace(0, len(common) - 1, int(count)).round().astype(np.intp)]
        return type(self)(
            self.pos[kept],
            genetic_map=self.genetic_map,
            allele_frequency=self.allele_frequency[kept],
            panel=None if self.panel is None else self.panel[kept],
            chrom=self.chrom,
            alleles=self.alleles[kept],
        )

    def __len__(self) -> int:
        return len(self.pos)

    @cached_property
    def cm(self) -> np.ndarray:
        """The markers' places on the map."""
        return self.genetic_map.to_cm(self.pos)

    @property
    def extent(self) -> float:
        """The region's length in Morgans. Segments are open on the right, so it passes the last marker by a hair."""
        return float(self.cm[-1] - self.cm[0]) / 100 + 1e-12

    def morgans(self, pos: ArrayLike) -> np.ndarray:
        """Morgans from the first marker."""
        return (self.genetic_map.to_cm(pos) - self.cm[0]) / 100

    def first_bp(self, morgans: np.ndarray) -> np.ndarray:
        """The first bp at or after each place in Morgans; the region's right end gives the last marker's bp + 1."""
        inner = np.ceil(self.genetic_map.to_bp(self.cm[0] + 100 * morgans)).clip(self.pos[0], self.pos[-1] + 1)
        return np.select([morgans <= 0, morgans >= self.extent], [self.pos[0], self.pos[-1] + 1], inner).astype(
            np.int64
        )


def _per_marker(name: str, values: ArrayLike, shape: tuple[int, ...], dtype: type) -> np.ndarray:
    try:
        return np.broadcast_to(np.asarray(values, dtype), shape)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must have one value for each marker ({error}).") from error
