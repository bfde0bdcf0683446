"""What the window methods share: the grid, the units of work, and which markers each position is scored from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from allel_retroarg.errors import LimitError
from allel_retroarg.haplotypes.sites import Sites
from allel_retroarg.methods.protocol import ChunkBounds
from allel_retroarg.methods.windows.window import Locus, Markers, Window
from allel_retroarg.model.penetrance import Model
from allel_retroarg.null.protocol import Relabellings

FEWEST_POSITIONS = 50
BLOCK_SCORES = 2**22
SPAN_CALLS = 2**23

# Natural logarithms (loci, relabellings + 1) for some loci of one window.
WindowScore = Callable[[Window, list[Locus]], np.ndarray]


@dataclass(frozen=True)
class Sliding:
    """A method that scores each position from the `window` markers around it; `allele_frequency` is by study row."""

    moments: ClassVar[bool] = True
    fine_mapped: ClassVar[bool] = False

    window: int
    model: Model | None
    allele_frequency: np.ndarray | None
    generations: float
    mutation_probability: np.ndarray

    def grid(self, pos: np.ndarray, cm: np.ndarray) -> np.ndarray:
        """The markers themselves, and evenly spaced positions too if they are few."""
        even = np.linspace(pos[0], pos[-1], FEWEST_POSITIONS if len(pos) < FEWEST_POSITIONS else 0)
        return np.union1d(pos, np.rint(even).astype(np.int64))

    def spans(self, pos: np.ndarray, cm: np.ndarray, people: int) -> list[ChunkBounds]:
        """Runs of markers with a window's width of flank on each side."""
        step = max(min(len(pos) // 16, SPAN_CALLS // people, 1024), 32)
        starts = np.union1d([1], pos[step::step]).tolist()
        spans = []
        for first, beyond in pairwise([*starts, np.iinfo(np.int64).max]):
            low, high = np.searchsorted(pos, [first, beyond]).tolist()
            spans.append(
                ChunkBounds(first, beyond - 1, slice(max(low - self.window, 0), min(high + self.window, len(pos))))
            )
        return spans

    def gain(self, people: int) -> float:
        return 1.0

    def prepare(self, sites: Sites) -> "SlidingScorer":
        return SlidingScorer(self, sites)

    def scores(self, region: Sites, at: np.ndarray, at_cm: np.ndarray, null: Relabellings) -> Iterator[np.ndarray]:
        """Yield log10 scores, float64 (positions, null.count + 1), for runs of `at` that share a window."""
        markers = Markers.of(region, self.allele_frequency, self.mutation_probability)
        score = self.scorer(null)
        on_left = np.searchsorted(markers.pos, at, side="right")
        starts = (on_left - (self.window + 1) // 2).clip(0, max(len(markers.pos) - self.window, 0))
        step = max(BLOCK_SCORES // (null.count + 1), 1)
        for first, stop in pairwise([*np.flatnonzero(np.diff(starts, prepend=-1)), len(at)]):
            window = Window(markers, slice(starts[first], starts[first] + self.window))
            for row in range(first, stop, step):
                loci = [window.locus(at[k], at_cm[k], self.generations) for k in range(row, min(row + step, stop))]
                block = score(window, loci)
                if not np.isfinite(block[:, 0]).all():
                    raise LimitError(
                        f"The likelihood ratio near {region.chrom}:{at[row]} is past the range of floating point. "
                        "Use a smaller window or smaller subsets."
                    )
                block /= np.log(10)
                yield block

    def scorer(self, null: Relabellings) -> WindowScore:
        """The method's own part, prepared for a set of relabellings."""
        raise NotImplementedError


@dataclass(frozen=True)
class SlidingScorer:
    """A window method on some sites. Its windows are cheap, so nothing is prepared."""

    method: Sliding
    sites: Sites

    def scores(self, at: np.ndarray, at_cm: np.ndarray, null: Relabellings) -> Iterator[np.ndarray]:
        return self.method.scores(self.sites, at, at_cm, null)

    def among(self, people: np.ndarray) -> "SlidingScorer":
        return SlidingScorer(self.method, self.sites.among(people))

    def without(self, marker: int) -> "SlidingScorer":
        return SlidingScorer(self.method, self.sites[self.sites.marker != marker])
