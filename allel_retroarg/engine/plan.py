"""Divide a study into chunks. They depend on the markers, the map and the method, never on how they will be run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError
from allel_retroarg.haplotypes.assays import MARGIN
from allel_retroarg.methods.protocol import Method
from allel_retroarg.model.cohort import Cohort
from allel_retroarg.model.contigs import between, whole_positions
from allel_retroarg.model.genetic_map import GeneticMap


@dataclass(frozen=True)
class MarkerRun:
    """Consecutive markers of one contig, all sex-linked or none, from row `first_row` of the study's marker table.

    If they are `elsewhere`, the rows are those of the genome from which the study's region was cut.
    """

    chrom: str
    sex_linked: bool
    first_row: int
    pos: np.ndarray
    cm: np.ndarray
    elsewhere: bool = False
    _wider: "MarkerRun | None" = None

    def __getitem__(self, rows: slice) -> "MarkerRun":
        start, stop, _ = rows.indices(len(self.pos))
        return replace(self._cut(start, stop), _wider=self._cut(max(start - MARGIN, 0), stop + MARGIN))

    def with_margins(self) -> "MarkerRun":
        """With the neighbours by which the outermost assays are judged."""
        return self._wider or self

    def _cut(self, start: int, stop: int) -> "MarkerRun":
        return MarkerRun(self.chrom, self.sex_linked, self.first_row + start, self.pos[start:stop], self.cm[start:stop])


@dataclass(frozen=True)
class Chunk:
    """One unit of work: from `markers`, score the positions `at`, and test each marker from `first` to `last` bp.

    It holds this many `blocks` of the yardstick.
    """

    markers: MarkerRun
    first: int
    last: int
    at: np.ndarray
    at_cm: np.ndarray
    blocks: int = 0


@dataclass(frozen=True)
class ContigPlan:
    """A contig, or a part of X that is pseudo-autosomal or is not, with its chunks in order."""

    markers: MarkerRun
    genetic_map: GeneticMap
    at: np.ndarray
    at_cm: np.ndarray
    chunks: list[Chunk]


def plan_segments(study: Cohort, method: Method, at: Any = None) -> list[ContigPlan]:
    """The study's segments in order. `at` holds the bp to score, by contig if there are several."""
    blocks = _blocks(study.markers)
    wanted = _wanted_positions(at, list(dict.fromkeys(block.chrom for block in blocks)))
    segments = []
    for before, block, after in zip([None, *blocks[:-1]], blocks, [*blocks[1:], None], strict=True):
        if wanted is not None and block.chrom not in wanted:
            continue
        grid = np.asarray(method.grid(block.pos, block.cm), np.int64) if wanted is None else wanted[block.chrom]
        if before and before.chrom == block.chrom:
            grid = grid[grid > (before.pos[-1] + block.pos[0]) // 2]
        if after and after.chrom == block.chrom:
            grid = grid[grid <= (block.pos[-1] + after.pos[0]) // 2]
        genetic_map = study.maps[block.chrom]
        grid_cm = genetic_map.to_cm(grid)
        chunks = []
        for span in method.spans(block.pos, block.cm, len(study.samples)):
            own = between(grid, span.first, span.last)
            chunk = Chunk(block[span.reads], span.first, span.last, grid[own], grid_cm[own])
            if chunk.at.size or block.pos[between(block.pos, span.first, span.last)].size:
                chunks.append(chunk)
        segments.append(ContigPlan(block, genetic_map, grid, grid_cm, chunks))
    return segments


def chunk_at(plans: Sequence[ContigPlan], chrom: str, pos: int, nearby: int = 0) -> Chunk:
    """The chunk that scored the position nearest `pos`, cut down to that one and `nearby` on each side."""
    chunks = (chunk for plan in plans if plan.markers.chrom == chrom for chunk in plan.chunks if chunk.at.size)
    chunk = min(chunks, key=lambda chunk: np.abs(chunk.at - pos).min())
    row = int(np.abs(chunk.at - pos).argmin())
    rows = slice(max(row - nearby, 0), row + nearby + 1)
    return replace(chunk, at=chunk.at[rows], at_cm=chunk.at_cm[rows])


def _blocks(markers: pl.DataFrame) -> list[MarkerRun]:
    if markers.is_empty():
        raise InputError("There are no markers to scan. Give at least one.")
    pos, cm = markers["pos"].to_numpy(writable=True), markers["cm"].to_numpy(writable=True)
    chrom, sex_linked = markers["chrom"], markers["sex_linked"].to_numpy()
    changes = (chrom[1:] != chrom[:-1]).to_numpy() | (sex_linked[1:] != sex_linked[:-1])
    edges = [0, *(np.flatnonzero(changes) + 1).tolist(), len(pos)]
    return [MarkerRun(chrom[a], bool(sex_linked[a]), a, pos[a:b], cm[a:b]) for a, b in pairwise(edges)]


def _wanted_positions(at: Any, contigs: list[str]) -> dict[str, np.ndarray] | None:
    if at is None:
        return None
    if not isinstance(at, Mapping):
        if len(contigs) > 1:
            raise InputError(f"There are {len(contigs)} contigs, so give `at` by contig: {{{contigs[0]!r}: [...]}}.")
        at = {contigs[0]: at}
    unknown = [name for name in at if str(name) not in contigs]
    if unknown or not at:
        raise InputError(f"`at` must name some of the contigs present ({', '.join(contigs[:30])}), not {unknown}.")
    return {str(name): np.unique(whole_positions(values, "at")) for name, values in at.items()}
