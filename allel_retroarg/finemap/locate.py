"""Where the mutation is: a posterior from who carries the founder haplotype and from how their sharing decays.

Three log likelihoods over the gaps between sites enter. None can be taken at its word, since carriers share
recombinations and are no star; so each counts as -weight * log(1 + fall / scale), which is steep near its top and has
heavy tails. The weights are a maximum-likelihood fit to the true positions in simulated studies: see docs/peaks.md.
"""

from dataclasses import dataclass

import numpy as np

from allel_retroarg.finemap.lineage import Lineage
from allel_retroarg.finemap.star import Star
from allel_retroarg.haplotypes.haplotypes import Haplotypes

WEIGHTS = (2.03, 0.73, 1.44)  # of the trait given the sharing, the sharing given the trait, and the scan's LOD
MASS = 0.965  # of the posterior; with a little added at each end, about 95% coverage in each kind of study
EDGE_SITES = 1


@dataclass(frozen=True)
class Location:
    """`posterior` is over the gaps between sites; the estimate and the interval are in bp."""

    posterior: np.ndarray
    pos: int
    start: int
    end: int
    at_edge: bool


def gap_edges(haplotypes: Haplotypes) -> np.ndarray:
    """The bp that bound the gaps. The outer two have no width: an interval stays within the markers."""
    return np.r_[haplotypes.pos[0], haplotypes.pos, haplotypes.pos[-1]]


def curves(star: Star, lineage: Lineage, ratios: np.ndarray, age: float, lod: np.ndarray) -> np.ndarray:
    """The three terms, (3, gaps), before they are weighted. `ratios` is `star.ratios(age)`, and `lod` is by gap."""
    members, high = lineage.members, np.repeat(lineage.residual > 0, 2)
    p = np.float32(np.clip(members.mean(), 1e-6, 1 - 1e-6))
    shares = lineage.shares().clip(0.02 * p, 1).astype(np.float32)
    carrying = p * ratios / (1 - p + p * ratios)
    trait = np.log1p((carrying - p) * (np.float32(0.98) * (shares - p) / (p * (1 - p)))).sum(axis=1, dtype=np.float64)

    # The paper's retrospective likelihood: the high scorers are the others, plus an excess of descendants.
    sharing = np.zeros(len(trait))
    if 0 < high.sum() < len(high):
        usual = members[~high].mean()
        excess = ((shares[high] - usual) / max(1 - usual, 1e-6)).clip(0, 0.97).astype(np.float32)
        against_others = Star(star.haplotypes, lineage.founder, ~high).ratios(age, high)
        sharing = np.log(1 - excess + excess * against_others).sum(axis=1, dtype=np.float64)
    logs = np.array([trait, sharing, lod * np.log(10)])
    scales = np.array([[0.5 * np.sqrt(max(trait.max(), 5))], [4], [1]])
    return -np.log1p((logs.max(axis=1, keepdims=True) - logs) / scales)


def locate(terms: np.ndarray, edges: np.ndarray) -> Location:
    """The posterior median, and the shortest interval that leaves some of its risk in each tail."""
    posterior = np.exp(np.array(WEIGHTS) @ terms) * (np.diff(edges) + 1e-3)
    posterior /= posterior.sum()
    below = np.r_[0, posterior.cumsum()]
    tails = np.linspace(0.15, 0.85, 15) * (1 - MASS)
    starts, ends = np.interp(tails, below, edges), np.interp(tails + MASS, below, edges)
    shortest = (ends - starts).argmin()
    gap = min(np.median(np.diff(edges)) * 1.5, (ends - starts)[shortest] / 10)
    start, end = int(max(starts[shortest] - gap, edges[0])), int(np.ceil(min(ends[shortest] + gap, edges[-1])))
    # Within a site, or a fiftieth of its own width, of an end, an interval would probably have run on.
    margin = (end - start) / 50
    first, last = edges[min(1 + EDGE_SITES, len(edges) - 1)], edges[max(-2 - EDGE_SITES, -len(edges))]
    at_start, at_end = start <= max(first, edges[0] + margin), end >= min(last, edges[-1] - margin)
    pos = round(float(np.interp(0.5, below, edges)))
    return Location(posterior, pos, start, end, bool(at_start or at_end))
