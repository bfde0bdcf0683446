"""Where the mutation is: a posterior over the cells between sites, and over the typed markers that may be it.

The trait's log likelihood at a place is reckoned from the founder's descendants and from the sampled genealogies, and
the two are averaged. Carriers share recombinations, so one mistaken branch costs as much as many independent people
would. A fall from the top therefore counts as -tail * log(1 + fall / scale), which gives the posterior heavy tails.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from allel_retroarg.finemap.star import expit, logit

MASS = 0.96  # of the posterior, for a 95% interval: the model cannot know when its founder is the wrong one
MOST_PIECES = 16  # into which a wide gap is cut
SHARES = (np.arange(12) + 0.5) / 12
SPOTS = 200  # quantiles, among which the estimate is sought


@dataclass(frozen=True)
class Terms:
    """What the data say of the location.

    `edges` are the bp that bound the cells, and `axis` is the middle of each, in recombinations since the founder.
    `descendants` and `genealogies` are the log likelihoods by cell. The typed markers that come into question are at
    `marker_pos` and `marker_axis`, and `marker_excess` is how far the z-score of each exceeds that of the founder's
    descendants.
    """

    edges: np.ndarray
    axis: np.ndarray
    descendants: np.ndarray
    genealogies: np.ndarray
    marker_pos: np.ndarray
    marker_axis: np.ndarray
    marker_excess: np.ndarray


@dataclass(frozen=True)
class Location:
    """The estimate and the interval in bp, and twelve evenly likely `places`.

    `typed` is each marker's chance of being the mutation, and `tagging` that of being it or having its carriers.
    """

    pos: int
    start: int
    end: int
    at_edge: bool
    places: np.ndarray
    typed: np.ndarray
    tagging: np.ndarray


def places_within(pos: int, start: int, end: int) -> np.ndarray:
    """`Location.places` from a saved estimate and interval, by a logistic curve on each side."""
    steps = logit(SHARES) / logit((1 + MASS) / 2)
    return pos + steps * np.where(steps < 0, pos - start, end - pos)


def cell_edges(pos: np.ndarray) -> np.ndarray:
    """The sites' bp, and more within the gaps that are over four times the usual width."""
    pos = np.unique(pos)
    if len(pos) == 1:
        return np.repeat(pos, 2).astype(np.float64)
    gaps = np.diff(pos)
    pieces = np.clip(gaps // (2 * np.median(gaps)), 1, MOST_PIECES).astype(np.int64)
    return np.interp(np.arange(pieces.sum() + 1), np.r_[0, pieces.cumsum()], pos)


def tempered(logs: np.ndarray, weights: Mapping[str, float]) -> np.ndarray:
    """A log likelihood over places, with the heavy tails that simulations call for."""
    scale = np.exp(weights["scale"] + weights["scale_by_height"] * np.log(max(logs.max(), 3) / 20))
    return -np.exp(weights["tail"]) * np.log1p((logs.max() - logs) / scale)


def posterior(terms: Terms, weights: Mapping[str, float]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The chance of each cell, and Location's `typed` and `tagging`. The first two add up to 1."""
    share, widths = weights["genealogies"], np.diff(terms.edges) + 1e-3
    density = np.exp(tempered(share * terms.genealogies + (1 - share) * terms.descendants, weights)) + 1e-30
    density /= density @ widths
    if not len(terms.marker_pos):
        return density * widths, np.zeros(0), np.zeros(0)
    # A mutation with a marker's carriers is that marker, which counts as so many bp, or it lies near by.
    spread = density ** weights["near_power"]
    near = spread * widths / (1 + np.abs(terms.axis - terms.marker_axis[:, None]) / np.exp(weights["reach"])) ** 2
    itself = np.interp(terms.marker_axis, terms.axis, spread) * np.exp(weights["typed"])
    whole, best = near.sum(axis=1) + itself, terms.marker_excess.max()
    tagging = np.exp(weights["marker_slope"] * (terms.marker_excess - best))
    tagging *= expit(weights["tagged"] + weights["tagged_slope"] * np.arcsinh(4 * best)) / tagging.sum()
    return (1 - tagging.sum()) * density * widths + tagging / whole @ near, tagging * itself / whole, tagging


def locate(terms: Terms, weights: Mapping[str, float]) -> Location:
    """The place with the least expected root of its error, and the shortest interval with some risk in each tail."""
    cells, typed, tagging = posterior(terms, weights)
    edges = terms.edges
    # A marker's chance is a step in the distribution function.
    knots = np.sort(np.r_[edges, terms.marker_pos - 0.25, terms.marker_pos + 0.25])
    below = np.interp(knots, edges, np.r_[0, cells.cumsum()]) + (knots[:, None] > terms.marker_pos) @ typed

    def quantiles(shares: np.ndarray) -> np.ndarray:
        return np.rint(np.interp(shares, below, knots)).astype(np.int64)

    tails = np.linspace(0.15, 0.85, 15) * (1 - MASS)
    starts, ends = quantiles(tails), quantiles(tails + MASS)
    start, end = (int(bounds[(ends - starts).argmin()]) for bounds in (starts, ends))
    spots = quantiles((np.arange(SPOTS) + 0.5) / SPOTS)
    pos = int(np.clip(spots[np.sqrt(np.abs(spots - spots[:, None])).sum(axis=1).argmin()], start, end))
    # Within a cell, or a fiftieth of its own width, of an end, an interval would probably have run on.
    margin = (end - start) / 50
    at_edge = start <= max(edges[1], edges[0] + margin) or end >= min(edges[-2], edges[-1] - margin)
    return Location(pos, start, end, bool(at_edge), quantiles(SHARES), typed, tagging)
