"""Which contigs the calls show to be sex chromosomes, whatever their names."""

import numpy as np

from allel_retroarg.model.genotypes import heterozygous
from allel_retroarg.qc.groups import g_test
from allel_retroarg.qc.markers import MarkerFilter
from allel_retroarg.qc.species import LONGEST_MITOCHONDRION
from allel_retroarg.qc.tally import RawCalls, allele_counts, diversity

UNKNOWN, MALE, FEMALE = 0, 1, 2
SEXES = {**dict.fromkeys(["1", "m", "male", "man"], MALE), **dict.fromkeys(["2", "f", "female", "woman"], FEMALE)}
# Heterozygosity alone tells a sample's sex only over a stretch longer than a run of homozygosity or a PAR.
TELLING_BP, TELLING_CALLS = 20e6, 30
ERRORS_BELOW, HAPLOID_BELOW, DIPLOID_ABOVE = 0.05, 0.2, 0.6  # of the heterozygous calls that are expected
LARGE_SHARE = 0.25  # of samples that are homozygous throughout: more than inbreeding usually gives
_MANY_BLOCKS_BP = 500_000
_MARKERS, _SAMPLES, _COMMON = 128, 1024, 0.1  # the most of each that are looked at, and the least diversity


class Heterozygosity:
    """The heterozygous calls of evenly spaced samples, `people`, at evenly spaced common markers of each contig.

    `hets` and `called` are uint8 (contigs, people); `diversity`, `span`, `end` and `never` (heterozygous, but for
    errors) are (contigs,).
    """

    def __init__(self, calls: RawCalls, markers: MarkerFilter, samples: int) -> None:
        common = markers.frame.filter(markers["diversity"] >= _COMMON).select("contig", "pos", "row", "diversity")
        contig, pos, rows, rough = (column.to_numpy() for column in common)
        sizes = np.bincount(contig, minlength=len(markers.contigs))
        rank = np.arange(len(contig)) - (np.cumsum(sizes) - sizes)[contig]
        chosen = rank * _MARKERS % sizes[contig] < _MARKERS
        self._calls, self._contig, self._rows = calls, contig[chosen], rows[chosen]
        self.people = np.unique(np.linspace(0, samples - 1, min(samples, _SAMPLES)).astype(np.intp))
        self.hets, self.called = np.zeros((2, len(sizes), len(self.people)), np.uint8)
        done = 0
        for block in calls.blocks(self._rows):
            alleles = block.take(self.people).alleles
            present, first = np.unique(self._contig[done : (done := done + len(alleles))], return_index=True)
            for total, mask in ((self.hets, heterozygous(alleles)), (self.called, alleles[..., 0] >= 0)):
                total[present] += np.add.reduceat(mask.view(np.uint8), first, dtype=np.uint8)
        self.diversity = np.bincount(self._contig, rough[chosen], len(sizes)) / sizes.clip(1, _MARKERS)
        self.end, start = np.zeros((2, len(sizes)), np.int64)
        self.end[contig], start[contig[::-1]] = pos, pos[::-1]
        self.span = self.end - start
        self.never = self.hets.sum(axis=1) < ERRORS_BELOW * self.called.sum(axis=1) * self.diversity

    def by_sex(self, sexes: np.ndarray) -> np.ndarray:
        """For each contig, the sex that is hardly ever heterozygous on it while the other is; or UNKNOWN."""
        found, sexes = np.full(len(self.hets), UNKNOWN), sexes[self.people]
        if not (MALE in sexes and FEMALE in sexes):
            return found
        for one, other in ((MALE, FEMALE), (FEMALE, MALE)):
            (rate, hets, called), (usual, other_hets, other_called) = (self._of(sexes == sex) for sex in (one, other))
            for k in np.flatnonzero(rate < 0.3 * usual):
                low, seen = (hets[k] < 0.3 * usual[k] * called[k]).sum(), np.count_nonzero(called[k])
                other_low = (other_hets[k] < 0.3 * usual[k] * other_called[k]).sum()
                chi2 = g_test(low, seen, other_low, np.count_nonzero(other_called[k]))
                if low >= 0.8 * seen and chi2 > 2 * np.log(1000 * len(found)):  # p < 0.001 over all contigs
                    found[k] = one
        return found

    def _of(self, who: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        hets, called = self.hets[:, who], self.called[:, who]
        return hets.sum(axis=1) / np.maximum(called.sum(axis=1), 1), hets, called

    def homozygous_groups(self) -> list[tuple[int, np.ndarray, bool]]:
        """Each contig on which one group is never heterozygous, with a mask of that group and whether that settles it.

        The group must be outbred elsewhere, unlike inbred lines, and as diverse as anyone, unlike the carriers of a
        recessive allele. The others must be no more heterozygous than usual, unlike those in a block of few haplotypes.
        Inbreeding can still look the same over a short stretch, unless the other contigs show that it is rare.
        """
        enough = self.called.max(axis=1) * self.diversity >= TELLING_CALLS / 2
        telling = np.flatnonzero(enough & ~self.never)
        hets, expected = self.hets[telling].astype(np.float32), self.called[telling] * self.diversity[telling, None]
        others = np.maximum(expected.sum(axis=0) - expected, 0)
        elsewhere = (hets.sum(axis=0) - hets + 1) / (others + 1)
        seen = (expected >= TELLING_CALLS / 3) & (elsewhere > 0.3)
        ratio = hets / np.maximum(expected * elsewhere, 1e-9)
        low, high = seen & (ratio < HAPLOID_BELOW), seen & (ratio > DIPLOID_ABOVE)
        share, found = low.sum(axis=1) / np.maximum(seen.sum(axis=1), 1), []
        for k in np.flatnonzero((low.sum(axis=1) >= 3) & (high.sum(axis=1) >= 3) & (share >= 0.05)):
            long = self.span[telling[k]] >= TELLING_BP
            between, rest = (seen[k] & ~low[k] & ~high[k]).sum(), ratio[k, seen[k] & ~low[k]].mean()
            stands_out = len(share) > 1 and np.median(np.delete(share, k)) < share[k] / 4
            minority = share[k] >= 0.1 and low[k].sum() >= 10 and self.span[telling[k]] >= _MANY_BLOCKS_BP
            clear = between < (0.2 if long else 0.5) * low[k].sum() and (long or share[k] >= LARGE_SHARE or minority)
            if clear and rest * (1 - share[k]) < 1 - share[k] / 2 and self._diverse(telling[k], low[k]):
                found.append((int(telling[k]), low[k], bool(stands_out or (long and len(share) == 1))))
        return found

    def _diverse(self, contig: int, who: np.ndarray) -> bool:
        blocks = self._calls.blocks(self._rows[self._contig == contig])
        within = np.concatenate([diversity(allele_counts(block.take(self.people[who]).alleles)) for block in blocks])
        return bool(within.mean() > 0.6 * self.diversity[contig] * (1 - 1 / who.sum()))

    def uniparental(self) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the contigs that behave as Y or W, and as mitochondria: outbred samples are never heterozygous."""
        hets, expected = self.hets.sum(axis=1), self.called.sum(axis=1) * self.diversity
        outbred = hets.sum() - hets > 0.3 * (expected.sum() - expected) + TELLING_CALLS
        never = outbred & self.never & (np.count_nonzero(self.called, axis=1) >= 10)
        one_sex = never.copy()
        one_sex[never] = (self.called[never] < 0.2 * self.called[never].max(axis=1, keepdims=True)).mean(axis=1) > 0.15
        return one_sex, never & ~one_sex & (self.end <= LONGEST_MITOCHONDRION) & (expected >= TELLING_CALLS)
