"""Which chromosomes of a cohort carry a saved founder haplotype. Nothing here sees the phenotype."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtri

from allel_retroarg.finemap.carriers import LIKELY, blind_chances, sharing_odds
from allel_retroarg.finemap.replication.saved import Founder
from allel_retroarg.finemap.star import ERROR, Star, flank_ratios, gap_lengths
from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.haplotypes.locus import called

PLACES = 12  # quantiles of the mutation's position
LEVELS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)  # of the founder's sharing, at which its frequency is read off
QUANTILE = 0.3  # of those readings
SURE = 0.8  # the confidence from which a mismatch ends a match
HIGHEST_FREQUENCY = 0.95


@dataclass(frozen=True)
class Descent:
    """Arrays over chromosomes: the `chance` of carrying, the share of the founder's markers that were `seen`, weighed
    by their sharing, and the first and last bp of the shared segment, or 0."""

    chance: np.ndarray
    seen: np.ndarray
    start: np.ndarray
    end: np.ndarray


def find_descent(founder: Founder, markers: pl.DataFrame, haplotypes: Haplotypes, alleles: np.ndarray) -> Descent:
    """`markers` are the founder's rows for the haplotypes' sites, and `alleles` its allele at each, 0 or 1.

    The star model needs a background of non-carriers. Left to find that by itself it cannot tell a frequent founder
    from ordinary LD, so the carriers are counted first, and as many of the closest sharers are left out of it.
    """
    frequency, sharing = markers["allele_frequency"].to_numpy().clip(0.01, 0.99), markers["sharing"].to_numpy()
    matches, observed = haplotypes.alleles == alleles[:, None], called(haplotypes)
    gap, gaps = int(np.searchsorted(haplotypes.pos, founder.pos)), np.searchsorted(haplotypes.pos, _places(founder))
    confidence = markers["confidence"].to_numpy()
    share = _carrier_share(matches | (confidence < SURE)[:, None], sharing, gap)

    def odds(emission: np.ndarray) -> np.ndarray:
        left, right = flank_ratios(emission, gap_lengths(haplotypes), founder.age)
        return sharing_odds(left[gaps] * right[gaps], share)

    same, other = ((1 - ERROR) / frequency).astype(np.float32), (ERROR / (1 - frequency)).astype(np.float32)
    closeness = odds(np.where(matches, same[:, None], other[:, None]))
    star = Star(haplotypes, alleles, closeness <= np.quantile(closeness, 1 - share, method="lower") - 1e-9)
    # An allele that few carriers vouched for says little, and one that was not called says nothing.
    faith = (2 * confidence.clip(min=0.5) - 1).astype(np.float32)
    star.emission = 1 + (star.emission - 1) * faith[:, None] * observed
    chance = blind_chances(odds(star.emission))

    start, end = np.zeros((2, len(chance)), np.int64)
    if (possible := np.flatnonzero(chance >= LIKELY / 2)).size:
        before, after = star.segments(star.descent(founder.age, gap, possible), gap, possible)
        start[possible] = np.r_[haplotypes.pos, founder.pos][before + 1].clip(max=founder.pos)
        end[possible] = np.r_[founder.pos, haplotypes.pos][after].clip(min=founder.pos)
    return Descent(chance, np.einsum("k,kh->h", sharing / sharing.sum(), observed), start, end)


def _places(founder: Founder) -> np.ndarray:
    """Evenly likely positions of the mutation, from a normal curve on each side of the estimate."""
    steps = ndtri((np.arange(PLACES) + 0.5) / PLACES) / ndtri(0.975)
    return founder.pos + steps * np.where(steps < 0, founder.pos - founder.ci_start, founder.ci_end - founder.pos)


def _carrier_share(matches: np.ndarray, sharing: np.ndarray, gap: int) -> float:
    """The founder's frequency in this cohort, whatever its mix of cases and controls.

    If half of the first study's carriers stayed on the founder up to some marker, those who match it that far are half
    of the carriers here. Chance matches can only add to them, so the lower of such readings are believed.
    """
    sides = []
    for outwards in (np.arange(gap)[::-1], np.arange(gap, len(matches))):
        if len(outwards):
            staying = np.logical_and.accumulate(matches[outwards], axis=0).mean(axis=1)
            reach = ((sharing[outwards, None] >= LEVELS).sum(axis=0) - 1).clip(min=0)
            sides.append(staying[reach] / sharing[outwards][reach].clip(min=1e-3))
    return float(np.clip(np.quantile(sides, QUANTILE), 0.5 / matches.shape[1], HIGHEST_FREQUENCY))
