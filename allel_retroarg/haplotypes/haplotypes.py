"""A region's chromosomes: the choice of sites, an order of people, and the phase. All of it is blind to phenotype."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from allel_retroarg.digest import digest
from allel_retroarg.haplotypes.phasing import fixed_uniform, phase
from allel_retroarg.haplotypes.sites import Sites, copies_of, fixed_shuffle
from allel_retroarg.model.call_rate import FORGIVEN_CALLS, failing
from allel_retroarg.model.genotypes import ABSENT, pairs, unpair

CELL = 0.02  # of cM + Mb
SITES_PER_CELL = 10  # denser sites add time but little to the haplotypes; they are still scored as typed markers
FEWEST_COPIES = 3
COMMON = 0.1  # alleles from this frequency up serve the haplotypes equally well
OFTEN_MISSING = 0.03  # of the calls, beyond three times the lower quartile
KEPT_CALLS = 2**22
SMOOTHING_CM = 0.05  # counts as one site in `Haplotypes.axis`

# The latest phases with their digests: the fine pass of a region reads what its scan has just phased.
_phases: deque[tuple[str, np.ndarray]] = deque(maxlen=4)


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
            dosage = copies_of(calls)[:, self.people]
            site, person = np.nonzero(dosage < 0)
            luck = fixed_uniform(2 * 4099).reshape(-1, 2)[(sites[others][site] * 61 + person) % 4099]
            luck[:, 1] = np.where(calls[site, self.people[person], 1] == ABSENT, luck[:, 0], luck[:, 1])
            dosage[site, person] = (luck < self.region.frequency[sites[others][site], None]).sum(axis=1)
            copies[others] = dosage
        return copies


def informative(region: Sites) -> np.ndarray:
    """The sites that are called often enough, and whose allele is seen often enough, to be worth scoring."""
    people = region.calls.shape[1]
    copies = 2 * people * region.call_rate * np.minimum(region.frequency, 1 - region.frequency)
    enough = copies > min(FEWEST_COPIES, people / 20) - 0.01
    fails, _ = failing(np.rint(people * (1 - region.call_rate)), people)
    return np.flatnonzero(enough & (region.frequency > 0) & ~fails)


def merits(region: Sites) -> np.ndarray:
    """Each site's use to the haplotypes. Common ones are favoured, but not strictly: they often repeat one another."""
    jitter = (region.pos * 0.6180339887) % 1
    return (
        np.minimum(region.frequency, COMMON)
        * region.call_rate**4
        * (1 + jitter)
        * (region.reliable & ~region.commonest)
    )


def thin(pos: np.ndarray, cm: np.ndarray, merit: np.ndarray, missing: np.ndarray, people: int) -> np.ndarray:
    """The sites that haplotypes are made of: the best in each cell of the map, of those with some `merit`.

    Those with far more `missing` calls than the better ones are left out. If they are the markers that one group's
    array lacks, then filling them in would make that group's haplotypes differ from the others'.
    """
    sites = np.flatnonzero(merit > 0)
    if len(sites):
        usual = np.quantile(missing[sites], 0.25, method="lower")
        sites = sites[missing[sites] <= 3 * usual + max(OFTEN_MISSING * people, FORGIVEN_CALLS)]
    return sites[rank_in_cell(pos[sites], cm[sites], merit[sites]) < SITES_PER_CELL]


def haplotypes_of(region: Sites) -> Haplotypes | None:
    """Thin and phase a region, or return None if no site of it is informative."""
    people, sites = region.calls.shape[1], informative(region)
    missing = np.rint(people * (1 - region.call_rate[sites]))
    sites = sites[thin(region.pos[sites], region.cm[sites], merits(region)[sites], missing, people)]
    return phase_sites(region, sites, fixed_shuffle(people)) if len(sites) else None


def phase_sites(region: Sites, sites: np.ndarray, ties: np.ndarray, backwards: bool = False) -> Haplotypes:
    """Phase some of a region's sites. People are sorted by their genotypes, and then in the order `ties`.

    Taking them `backwards` gives another phase that is as good, and differs where the phase is in doubt.
    """
    sample = region.calls[sites[:: -(-len(sites) // 128)]]
    salts = (fixed_uniform(len(sample)) * 2**50).astype(np.int64)
    keys = np.einsum("k,kv->v", salts, sample[:, :, 0] + sample[:, :, 1]) % 2_147_483_647
    people = ties[np.argsort(keys[ties], kind="stable")][:: -1 if backwards else 1]
    calls = unpair(pairs(region.calls)[sites].take(people, axis=1))
    known = None if region.phased is None else region.phased[sites].take(people, axis=1)
    given = *_beside_panel(calls, known, region.panel, sites), region.cm[sites], region.frequency[sites]
    key = digest(*given) if calls.size <= KEPT_CALLS else ""
    if (alleles := dict(_phases.copy()).get(key)) is None:
        alleles = np.ascontiguousarray(phase(*given)[:, : 2 * len(people)])
        if key:
            _phases.append((key, alleles))
    return Haplotypes(region, sites, people, alleles)


def _beside_panel(
    calls: np.ndarray, known: np.ndarray | None, panel: np.ndarray | None, sites: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """The calls and which are phased, followed by the `panel`'s if it has most of the `sites`."""
    if panel is None or ((panel := panel[sites]) >= 0).mean() < 0.5:
        return calls, known
    known = np.zeros(calls.shape[:2], bool) if known is None else known
    return np.concatenate([calls, panel], axis=1), np.concatenate([known, panel[:, :, 0] >= 0], axis=1)


def thinned_rows(pos: np.ndarray, cm: np.ndarray) -> np.ndarray:
    """As many markers as the haplotypes will use, spread evenly."""
    return np.flatnonzero(rank_in_cell(pos, cm) < SITES_PER_CELL)


def rows_between(rows: np.ndarray, start: int, stop: int, total: int) -> slice:
    """The markers from `rows[start]` to before `rows[stop]`, and on to the end of all `total` past either end."""
    return slice(int(rows[start]) if start > 0 else 0, int(rows[stop]) if stop < len(rows) else total)
