"""Which chromosomes of a cohort carry a saved founder haplotype. Nothing here sees the phenotype."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from allel_retroarg.finemap import star
from allel_retroarg.finemap.carriers import LIKELY
from allel_retroarg.finemap.locate import places_within
from allel_retroarg.finemap.replication.saved import Founder
from allel_retroarg.finemap.star import ERROR, Flanks
from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.haplotypes.locus import called

LEVELS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)  # of the founder's sharing, at which its frequency is read off
QUANTILE = 0.3  # of those readings
SURE = 0.8  # the confidence from which a mismatch ends a match
HIGHEST_FREQUENCY = 0.95


@dataclass(frozen=True)
class Descent:
    """Arrays over chromosomes: the `chance` of carrying, the share of the founder's markers that were `seen`, weighed
    by their sharing, and the `ends` (2, chromosomes) of the shared segment in bp."""

    chance: np.ndarray
    seen: np.ndarray
    ends: np.ndarray


def find_descent(founder: Founder, markers: pl.DataFrame, haplotypes: Haplotypes, alleles: np.ndarray) -> Descent:
    """`markers` are the founder's rows for the haplotypes' sites, and `alleles` its allele at each, 0 or 1.

    The star model needs a background of non-carriers. Left to find that by itself it cannot tell a frequent founder
    from ordinary LD, so the carriers are counted first, and as many of the closest sharers are left out of it.
    """
    frequency, sharing = markers["allele_frequency"].to_numpy().clip(0.01, 0.99), markers["sharing"].to_numpy()
    matches, observed = haplotypes.alleles == alleles[:, None], called(haplotypes)
    gap, confidence = int(np.searchsorted(haplotypes.pos, founder.pos)), markers["confidence"].to_numpy()
    share = _carrier_share(matches | (confidence < SURE)[:, None], sharing, gap)
    places = places_within(founder.pos, founder.ci_start, founder.ci_end)

    same, other = ((1 - ERROR) / frequency).astype(np.float32), (ERROR / (1 - frequency)).astype(np.float32)
    emission = np.where(matches, same[:, None], other[:, None])
    closeness = Flanks(haplotypes, emission, founder.age).log_ratios(places).mean(axis=0)
    emission = star.emissions(matches, closeness <= np.quantile(closeness, 1 - share, method="lower") - 1e-5)
    # An allele that few carriers vouched for says little, and one that was not called says nothing.
    emission = 1 + (emission - 1) * (2 * confidence.clip(min=0.5) - 1).astype(np.float32)[:, None] * observed
    log_ratios = Flanks(haplotypes, emission, founder.age).log_ratios(places).mean(axis=0, dtype=np.float64)
    # The chances were fitted where the phenotype chose the founder. Here they may not average more than `share`.
    for shift in np.arange(0, 4, 0.1):
        if (chance := star.sharing_chance(log_ratios - shift, share)).mean() <= share:
            break

    ends, possible = np.full((2, len(chance)), founder.pos), np.flatnonzero(chance >= LIKELY / 2)
    descent = Flanks(haplotypes, emission[:, possible].astype(np.float64), founder.age).descent(founder.pos)
    ends[:, possible] = star.segment_ends(haplotypes.pos, matches[:, possible], descent, founder.pos)
    return Descent(chance, np.einsum("k,kh->h", sharing / sharing.sum(), observed), ends)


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
