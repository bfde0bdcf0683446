"""A region's chromosomes: the choice of sites, an order of people, and the phase. All of it is blind to phenotype."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from allel_retroarg.haplotypes.phasing import fixed_uniform, phase
from allel_retroarg.haplotypes.sites import Sites, fixed_shuffle
from allel_retroarg.kernels.lanes import WIDTH, padded
from allel_retroarg.model.call_rate import failing
from allel_retroarg.model.genotypes import ABSENT

CELL = 0.02  # of cM + Mb
SITES_PER_CELL = 10  # denser sites add time but little to the haplotypes; they are still scored as typed markers
FEWEST_COPIES = 3
SMOOTHING_CM = 0.05  # counts as one site in `Haplotypes.axis`


def rank_in_cell(pos: np.ndarray, cm: np.ndarray, merit: np.ndarray | None = None) -> np.ndarray:
    """Each marker's place, by `merit` or else by position, among those of its cell of the map."""
    cell = np.floor((cm + pos / 1e6) / CELL)
    order = np.arange(len(pos)) if merit is None else np.lexsort((-merit, cell))
    rank = np.empty(len(pos), np.intp)
    rank[order] = np.arange(len(pos)) - np.searchsorted(cell[order], cell[order])
    return rank


@dataclass(frozen=True, eq=False)
class Haplotypes:
    """`alleles` is uint8 (sites, 2 * people). `sites` indexes the region's sites, and `people` the study's people."""

    region: Sites
    sites: np.ndarray
    people: np.ndarray
    alleles: np.ndarray

    @cached_property
    def pos(self) -> np.ndarray:
        return self.region.pos[self.sites]

    @cached_property
    def cm(self) -> np.ndarray:
        return self.region.cm[self.sites]

    @cached_property
    def frequency(self) -> np.ndarray:
        return self.region.frequency[self.sites]

    @cached_property
    def axis(self) -> np.ndarray:
        """Each site's distance from the first, counted in sites, with gaps in the map made longer."""
        return np.arange(len(self.sites)) + (self.cm - self.cm[0]) / SMOOTHING_CM

    @cached_property
    def blocks(self) -> np.ndarray:
        """The alleles as the sharing kernel takes them; the padding matches no founder."""
        sites, chromosomes = self.alleles.shape
        wide = np.pad(self.alleles, ((0, 0), (0, padded(chromosomes) - chromosomes)), constant_values=2)
        return np.ascontiguousarray(wide.reshape(sites, -1, WIDTH).transpose(1, 0, 2))

    def among(self, people: np.ndarray) -> "Haplotypes":
        """The same phase in some of the study's people, given by their increasing numbers."""
        kept = np.isin(self.people, people)
        alleles = self.alleles.view(np.uint16).compress(kept, axis=1).view(np.uint8)
        return Haplotypes(self.region.among(people), self.sites, np.searchsorted(people, self.people[kept]), alleles)

    def without(self, marker: int) -> "Haplotypes | None":
        """The same phase without one marker, given as in `Sites.marker`; None if it is the only one."""
        others = self.region.marker != marker
        kept, number = others[self.sites], np.cumsum(others) - 1
        return (
            Haplotypes(self.region[others], number[self.sites[kept]], self.people, self.alleles[kept])
            if kept.any()
            else None
        )

    def copies(self, sites: np.ndarray) -> np.ndarray:
        """uint8 (sites, people) at any of the region's sites. A missing call is imputed, or drawn by frequency."""
        row = np.searchsorted(self.sites, sites).clip(max=len(self.sites) - 1)
        copies = self.alleles[row, ::2] + self.alleles[row, 1::2]
        if (others := np.flatnonzero(self.sites[row] != sites)).size:
            calls = self.region.calls[sites[others]]
            first, second = calls[:, :, 0], calls[:, :, 1]
            dosage = (first + np.where(second < 0, first, second))[:, self.people]
            site, person = np.nonzero(dosage < 0)
            luck = fixed_uniform(2 * 4099).reshape(-1, 2)[(sites[others][site] * 61 + person) % 4099]
            luck[:, 1] = np.where(second[site, self.people[person]] == ABSENT, luck[:, 0], luck[:, 1])
            dosage[site, person] = (luck < self.region.frequency[sites[others][site], None]).sum(axis=1)
            copies[others] = dosage
        return copies


def informative(region: Sites) -> np.ndarray:
    """The sites that are called often enough, and whose allele is seen often enough, to be worth scoring."""
    people = region.calls.shape[1]
    copies = 2 * people * region.call_rate * region.frequency
    enough = copies > min(FEWEST_COPIES, people / 20) - 0.01
    fails, _ = failing(np.rint(people * (1 - region.call_rate)), people)
    return np.flatnonzero(enough & (region.frequency > 0) & ~fails)


def haplotypes_of(region: Sites) -> Haplotypes | None:
    """Phase a region, or return None if no site of it is informative."""
    sites = informative(region)
    if not len(sites):
        return None
    # Common sites are favoured, but not strictly: the very commonest of a cell often repeat one another.
    luck = (region.pos[sites] * 0.6180339887) % 1
    merit = np.minimum(region.frequency[sites], 0.1) * region.call_rate[sites] ** 4 * (1 + luck)
    sites = sites[rank_in_cell(region.pos[sites], region.cm[sites], merit) < SITES_PER_CELL]
    people = _order_people(region.calls[sites[:: -(-len(sites) // 128)]])
    calls = np.take(region.calls[sites].view(np.int16), people, axis=1).view(np.int8)
    phased = None if region.phased is None else np.take(region.phased[sites], people, axis=1)
    return Haplotypes(region, sites, people, phase(calls, phased, region.cm[sites], region.frequency[sites]))


def _order_people(calls: np.ndarray) -> np.ndarray:
    """An order that follows from the genotypes, with ties broken by the fixed shuffle: the file's order is lost."""
    salts = (fixed_uniform(len(calls)) * 2**50).astype(np.int64)
    digest = (salts[:, None] * (calls[:, :, 0] + calls[:, :, 1])).sum(axis=0) % 2_147_483_647
    shuffled = fixed_shuffle(calls.shape[1])
    return shuffled[np.argsort(digest[shuffled], kind="stable")]


def thinned_rows(pos: np.ndarray, cm: np.ndarray) -> np.ndarray:
    """As many markers as the haplotypes will use, spread evenly."""
    return np.flatnonzero(rank_in_cell(pos, cm) < SITES_PER_CELL)


def rows_between(rows: np.ndarray, start: int, stop: int, total: int) -> slice:
    """The markers from `rows[start]` to before `rows[stop]`, and on to the end of all `total` past either end."""
    return slice(int(rows[start]) if start > 0 else 0, int(rows[stop]) if stop < len(rows) else total)
