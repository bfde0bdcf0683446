"""The bumps of a LOD curve, and where a bump puts the locus."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from allel_retroarg.engine.plan import ContigPlan
from allel_retroarg.model.contigs import between

REACH_CM = 1.0  # a founder haplotype is seen this far either way, in separate spikes if the window is short
# Windows at different positions use different markers, so their scores differ by far more than the evidence on where
# the locus lies. The posterior is therefore taken from the curve scaled down to this height, the greatest at
# which clod's intervals held 95% of simulated loci.
TEMPERED_LOD = 2.5
GAP_REACH = 3


@dataclass(frozen=True)
class Bump:
    """The `top` row of a bump, and its `basin`: the rows out to the lowest point on the way to any higher one."""

    top: int
    basin: slice


def bumps(lod: np.ndarray, eligible: np.ndarray) -> list[Bump]:
    """The tops from which the curve falls to half their height before it rises higher. Of equal ones the first wins.

    Only the rows in the mask `eligible` are tried; it must hold every row that is higher than one of them.
    These are SciPy's prominences, but importing scipy.signal takes longer than a small scan.
    """
    beside = np.r_[-np.inf, lod, -np.inf]
    rows = np.flatnonzero(eligible & ((lod > beside[:-2]) | (np.arange(len(lod)) == 0)) & (lod >= beside[2:]))
    if not rows.size:
        return []
    heights, dips = lod[rows].tolist(), np.minimum.reduceat(lod, rows)[:-1].tolist()
    left = _nearest_higher(heights, dips, ties=True)
    right = _nearest_higher(heights[::-1], dips[::-1], ties=False)[::-1]
    found = []
    for top, height, (before, left_dip), (after, right_dip) in zip(rows.tolist(), heights, left, right, strict=True):
        if max(left_dip, right_dip) < height - abs(height) / 2 or (before is None and after is None):
            start = 0 if before is None else top - int(lod[rows[before] : top + 1][::-1].argmin())
            stop = len(lod) if after is None else top + int(lod[top : rows[-1 - after]].argmin()) + 1
            found.append(Bump(top, slice(start, stop)))
    return found


def _nearest_higher(heights: list[float], dips: list[float], ties: bool) -> list[tuple[int | None, float]]:
    """For each top, the nearest earlier one that is higher and the lowest dip between them, or (None, -inf)."""
    found: list[tuple[int | None, float]] = []
    for height, dip in zip(heights, [-np.inf, *dips], strict=True):
        other = len(found) - 1 if found else None
        while other is not None and not (heights[other] > height or (ties and heights[other] == height)):
            other, further = found[other]
            dip = min(dip, further)
        found.append((other, dip))
    return found


def stretch_of(segment: ContigPlan, lod: np.ndarray, bump: Bump) -> slice:
    """The rows that a bump accounts for: those within reach of its top, and on to where it has halved."""
    top, cm = bump.top, segment.at_cm
    near = between(cm, cm[top] - REACH_CM, cm[top] + REACH_CM)
    low = np.flatnonzero(lod[bump.basin] < lod[top] - abs(lod[top]) / 2) + bump.basin.start
    start = min(near.start, low[low < top].max(initial=0))
    stop = max(near.stop, low[low > top].min(initial=len(lod)) + 1)
    return slice(max(start, bump.basin.start), min(stop, bump.basin.stop))


def locate(segment: ContigPlan, lod: np.ndarray, top: int, rows: slice, gain: float = 1.0) -> dict[str, Any]:
    """A row of the peaks frame: the median and central 95% of the posterior over `rows`, for a prior even in bp.

    `gain` brings a score that is a mean over subsets of the people to the scale of the whole sample's LOD.
    """
    at = segment.at[rows]
    # A score speaks for the way to its neighbours, but not far into a gap that is much wider than those around it.
    gaps = np.diff(segment.at)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(gaps, 5, "reflect"), 11) if len(gaps) else np.ones((0, 1))
    reach = np.minimum(np.diff(at) / 2, GAP_REACH * np.median(around[rows][: len(at) - 1], axis=1))
    starts, ends = at - np.r_[0, reach], at + np.r_[reach, 0]
    heights = np.nan_to_num(lod[rows] - lod[top], nan=0.0) / max(1 / gain, lod[top] / TEMPERED_LOD)
    mass = np.r_[0, np.cumsum(10.0**heights * (ends - starts))].repeat(2)[1:-1]
    edges = np.column_stack([starts, ends]).ravel()
    start, median, end = np.rint(np.interp(np.array([0.025, 0.5, 0.975]) * mass[-1], mass, edges)).astype(np.int64)
    start, end = min(start, segment.at[top]), max(end, segment.at[top])
    inner = segment.at[[min(1, len(lod) - 1), max(len(lod) - 2, 0)]]
    cm = segment.genetic_map.to_cm([median, start, end]).tolist()
    return {
        "peak": 1,
        "chrom": segment.markers.chrom,
        "pos": int(median),
        "lod": float(lod[top]),
        "ci_start": int(start),
        "ci_end": int(end),
        **dict(zip(("cm", "ci_start_cm", "ci_end_cm"), cm, strict=True)),
        "at_edge": bool(start <= inner[0] or end >= inner[1]),
        "top_pos": int(segment.at[top]),
    }
