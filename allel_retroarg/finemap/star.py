"""One founder haplotype against a sample, by the paper's star model: who descends from it, where, and since when."""

import numpy as np

from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.kernels import star as kernels

ERROR = np.float32(0.001)  # the paper's q: a descendant shows the other allele
CM_PER_BP = 5e-8  # added to the map, so that no stretch is free of recombination
AGES = 25 * 2.0 ** np.arange(-2, 8.1, 1)  # generations
MOST_DATED = 400  # chromosomes; more would not narrow an age, which the genealogy blurs
STRAYS = 0.1  # the share of supposed carriers that may be no such thing


def gap_lengths(haplotypes: Haplotypes) -> np.ndarray:
    """Morgans in each gap; gap k lies just before site k, and the last one after the last site."""
    return np.r_[0, np.diff(haplotypes.cm) + np.diff(haplotypes.pos) * CM_PER_BP, 0] / 100


def flank_ratios(emission: np.ndarray, morgans: np.ndarray, age: float) -> tuple[np.ndarray, np.ndarray]:
    """The likelihood ratios to the left and to the right of each gap, each (gaps, chromosomes).

    They have the precision of `emission`, and are capped so that their product is finite in it.
    """
    real = emission.dtype.type
    left, right = np.empty((2, len(morgans), emission.shape[1]), real)
    stay, cap = np.exp(-age * morgans / 2).astype(real), real(1e15 if real is np.float32 else 1e150)
    kernels.flank_ratios(np.ascontiguousarray(emission), stay, cap, left, right)
    return left, right


class Star:
    """The sharing of a `founder`, uint8 (sites,), against a background of the chromosomes in `background` (bool)."""

    def __init__(self, haplotypes: Haplotypes, founder: np.ndarray, background: np.ndarray) -> None:
        self.haplotypes, self.founder = haplotypes, founder
        self.morgans = gap_lengths(haplotypes)
        self.matches = haplotypes.alleles == founder[:, None]
        chance = np.ones(self.matches.shape, np.float32)
        kernels.background(self.matches, background.astype(np.float64), chance)
        self.emission = np.where(self.matches, 1 - ERROR, ERROR) / chance

    def ratios(self, age: float, chromosomes: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(gaps, chromosomes): the likelihood ratio for carrying the founder's mutation in each gap."""
        left, right = flank_ratios(self.emission[:, chromosomes], self.morgans, age)
        return np.multiply(left, right, out=left)

    def age_curves(self, carriers: np.ndarray) -> np.ndarray:
        """(AGES, gaps): the log likelihood of the chromosomes `carriers`."""
        emission = self.emission[:, carriers[:: -(-len(carriers) // MOST_DATED)]].astype(np.float64)
        ratios = (np.multiply(*flank_ratios(emission, self.morgans, age)) for age in AGES)
        return np.array([np.log(STRAYS + (1 - STRAYS) * ratio).sum(axis=1) for ratio in ratios])

    def descent(self, age: float, gap: int, chromosomes: np.ndarray) -> np.ndarray:
        """(sites, chromosomes): the chance that a carrier of a mutation in `gap` is on the founder at each site."""
        emission = self.emission[:, chromosomes].astype(np.float64)
        left, right = flank_ratios(emission, self.morgans, age)
        half = np.exp(-age * self.morgans / 2)[:, None]
        # A side's ratio is 1 - half plus half times the ratio given that the next site is reached.
        outwards = []
        for ratios, halves in ((left[gap:0:-1], half[gap::-1]), (right[gap:-1], half[gap:])):
            reached = (1 - (1 - halves[:-1]) / ratios).clip(0, 1)
            passed = (1 - (1 - halves[1:-1]) / (1 - halves[1:-1] + halves[1:-1] * ratios[1:])).clip(0, 1)
            reached[1:] *= passed
            outwards.append(np.cumprod(reached, axis=0))
        return np.concatenate([outwards[0][::-1], outwards[1]])

    def segments(self, descent: np.ndarray, gap: int, chromosomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last site to the left of each chromosome's segment (or -1), and the first to the right (or sites).

        A segment ends at the first site that differs from the founder and is probably not inherited from it.
        """
        ends = ~self.matches[:, chromosomes] & (descent < 0.5)
        wall = np.ones((1, len(chromosomes)), bool)
        return gap - 1 - np.r_[ends[:gap][::-1], wall].argmax(axis=0), gap + np.r_[ends[gap:], wall].argmax(axis=0)
