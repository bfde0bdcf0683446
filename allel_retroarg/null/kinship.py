"""Relatedness and ancestry, from an even sample of the genome's markers. Nothing here sees the phenotype."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from allel_retroarg.haplotypes.sites import code_sites, copies_of
from allel_retroarg.model.contigs import contig_key
from allel_retroarg.model.genotypes import Calls, GenotypeSource
from allel_retroarg.null.protocol import Stateless, lazy

MOST_MARKERS, MOST_CALLS = 2**14, 2**29
RAREST = 0.02  # a rarer allele gives its few carriers too much weight
UNIT = 16  # a standard deviation of a marker's genotypes, in the int8 that holds them
MOST_FOLDS = 40  # more contigs than this are left out in groups
CONTIG_CM = 1.0  # what one more contig is worth, however short
BLOCK_CALLS = 2**21
ROW_CALLS = 2**17  # decoding this many calls takes about as long as a read of its own
COMPONENTS = 10
STANDING_OUT = 8.0  # standard deviations of a random direction, by which a real axis of ancestry exceeds it
PROBES = 64
SMALL_SAMPLE = 2000
HALVES, EVERYTHING = ((-1,), (1,)), (-1, 0, 1)


@dataclass(frozen=True, eq=False)
class MarkerSample(Stateless):
    """Standardised genotypes, int8 (markers, people), with 0 for a missing call.

    A fold is a contig, or a group of short ones, which is left out when it is scanned. `folds` gives each contig's by
    its key, and `edges` the row at which each starts. `halves` marks two parts of the genome that share no LD, as -1
    and 1. `cm` is the length that the markers span. `rarity` (people,) sums each person's minor alleles, weighted as
    miscalls would add to them.
    """

    values: np.ndarray
    folds: dict[str, int]
    edges: np.ndarray
    halves: np.ndarray
    cm: float
    rarity: np.ndarray

    def among(self, people: np.ndarray) -> "MarkerSample":
        return replace(self, values=self.values.take(people, axis=1), rarity=self.rarity[people])

    def rows(self, fold: int) -> np.ndarray:
        return np.arange(*self.edges[fold : fold + 2])

    def blocks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """The rows as float32, a few at a time, in standard deviations."""
        step = max(BLOCK_CALLS // self.values.shape[1], 256)
        for first in range(0, len(rows), step):
            yield np.multiply(self.values[rows[first : first + step]], np.float32(1 / UNIT), dtype=np.float32)

    def products(self, rows: np.ndarray) -> np.ndarray:
        """float32 (people, people): the relationship matrix of some rows, times their number."""
        total = np.zeros((self.values.shape[1],) * 2, np.float32)
        for block in self.blocks(rows):
            total += block.T @ block
        return total

    def matrix(self) -> np.ndarray:
        """float32 (people, people): the relationship matrix."""
        if self._by_part is None:
            return self.products(np.arange(len(self.values))) / np.float32(len(self.values))
        return np.sum(list(self._by_part.values()), axis=0) / np.float32(len(self.values))

    def times(self, parts: Sequence[int], columns: np.ndarray) -> np.ndarray:
        """The relationship matrix of some parts of the genome, as in `halves`, times `columns` (people, k)."""
        columns, rows = columns.astype(np.float32), np.flatnonzero(np.isin(self.halves, parts))
        if self._by_part is None:
            terms = (block.T @ (block @ columns) for block in self.blocks(rows))
        else:
            terms = (matrix @ columns for part, matrix in self._by_part.items() if part in parts)
        return sum(terms, np.zeros_like(columns)) / len(rows)

    def diagonal(self, part: int) -> np.ndarray:
        """(people,): the diagonal of that matrix."""
        rows = np.flatnonzero(self.halves == part)
        if self._by_part is None:
            return np.sum([np.einsum("ki,ki->i", block, block) for block in self.blocks(rows)], axis=0) / len(rows)
        return self._by_part[part].diagonal() / len(rows)

    @property
    def small(self) -> bool:
        """Whether forming the matrices costs less than going through the markers for each product."""
        return self.values.shape[1] <= SMALL_SAMPLE

    @lazy
    def _by_part(self) -> dict[int, np.ndarray] | None:
        parts = np.unique(self.halves).tolist()
        return {part: self.products(np.flatnonzero(self.halves == part)) for part in parts} if self.small else None


def sample_markers(markers: pl.DataFrame, genotypes: GenotypeSource, people: int) -> MarkerSample:
    """Common autosomal markers, as evenly spread along the map as they allow."""
    contig = markers["chrom"].rle_id().to_numpy().astype(np.int64)
    pos, cm = markers["pos"].to_numpy(), markers["cm"].to_numpy()
    steps = np.where(np.diff(contig, prepend=-1), CONTIG_CM, np.diff(cm + pos / 1e6, prepend=0))
    usable = np.flatnonzero(~markers["sex_linked"].to_numpy())
    rows, values, rarity = _standardised(genotypes, _spread(usable, np.cumsum(steps)[usable], people), people)

    _, starts, counts = np.unique(contig[rows], return_index=True, return_counts=True)
    fold = np.arange(len(starts))
    if len(starts) > MOST_FOLDS:
        fold = np.unique((starts + counts // 2) * MOST_FOLDS // len(rows), return_inverse=True)[1]
    edges = np.r_[starts[np.diff(fold, prepend=-1) > 0], len(rows)]
    folds = dict(zip(map(contig_key, markers["chrom"].gather(rows[starts])), fold.tolist(), strict=True))
    return MarkerSample(values, folds, edges, _halves(edges), span_cm(markers[rows]), rarity)


def span_cm(markers: pl.DataFrame) -> float:
    """How much of the genome some markers cover."""
    spans = markers.group_by("chrom", maintain_order=True).agg(pl.col("cm").max() - pl.col("cm").min())["cm"]
    return float(spans.to_numpy().sum()) + CONTIG_CM * max(len(spans) - 1, 0)


def _spread(rows: np.ndarray, along: np.ndarray, people: int) -> np.ndarray:
    """The first of the rows in each cell of the map, for the finest cells that leave few enough."""
    most = min(MOST_MARKERS, MOST_CALLS // people)
    if len(rows) <= most:
        return rows
    for cells in most * 2.0 ** np.arange(8, -0.1, -0.25):
        first = np.diff(np.floor(along * (cells - 1) / max(along[-1], 1e-9)), prepend=-1) > 0
        if first.sum() <= most:
            break
    return rows[first]


def _standardised(genotypes: GenotypeSource, rows: np.ndarray, people: int) -> tuple[np.ndarray, ...]:
    """The rows that are common and well typed, their values, and each person's `rarity`."""
    rarity = np.zeros(people)
    kept, parts = [rows[:0]], [np.empty((0, people), np.int8)]
    apart = (np.diff(rows) * people > ROW_CALLS) | (np.diff(rows // max(BLOCK_CALLS // people, 1)) > 0)
    for run in np.split(rows, np.flatnonzero(apart) + 1) if len(rows) else ():
        calls, wanted = genotypes.read(int(run[0]), int(run[-1]) + 1), run - run[0]
        sites = code_sites(Calls(calls.alleles[wanted]), "", run, run)
        good = (np.diff(sites.marker, prepend=-1) > 0) & (sites.frequency >= RAREST) & (sites.call_rate > 0.5)
        if calls.reliable is not None:
            good &= calls.reliable[wanted][sites.marker]
        copies = copies_of(sites.calls[good])
        called = copies >= 0
        copies *= called
        count = np.count_nonzero(called, axis=1)
        mean = copies.sum(axis=1, dtype=np.int32) / count
        deviation = np.sqrt(((copies * copies).sum(axis=1, dtype=np.int32) / count - mean**2).clip(min=0))
        # A marker at which nearly everyone is heterozygous is two copies of a sequence, and tells nothing.
        scale = np.where(deviation > 0.15, UNIT / np.maximum(deviation, 0.15), 0)[:, None]
        levels = np.rint((np.arange(3) - mean[:, None]) * scale).clip(-127, 127).astype(np.int8)
        none, one, two = (levels[:, [k]] * ((copies == k) & called) for k in range(3))
        parts.append(none + one + two)
        kept.append(sites.pos[good])
        rarity += ((1 - mean) * scale[:, 0]).astype(np.float32) @ parts[-1]
    return np.concatenate(kept), np.concatenate(parts), rarity


def _halves(edges: np.ndarray) -> np.ndarray:
    """Folds dealt into two halves of like size; if one fold is most of the markers, the two ends of them all."""
    sizes, halves, balance = np.diff(edges), np.zeros(edges[-1], np.int8), 0
    if sizes.max(initial=0) > 0.75 * edges[-1]:
        part = 2 * edges[-1] // 5
        halves[:part], halves[edges[-1] - part :] = -1, 1
        return halves
    for fold in np.argsort(-sizes, kind="stable"):
        halves[edges[fold] : edges[fold + 1]] = sign = 1 if balance <= 0 else -1
        balance += sign * sizes[fold]
    return halves


def fixed_signs(rows: int, columns: int) -> np.ndarray:
    """float32 of -1 and 1 that are the same in every run and NumPy release, so that no score depends on the seed."""
    bits = np.random.PCG64(1).random_raw(-(-rows * columns // 64)).view(np.uint8)
    return (2 * np.unpackbits(bits, count=rows * columns).astype(np.float32) - 1).reshape(rows, columns)


def leading_components(sample: MarkerSample) -> tuple[np.ndarray, int]:
    """Orthonormal principal components (people, k), and how many of the first are real.

    A component is real if it is found in one half of the genome and stands out in the other. That tells ancestry and
    large families from one long haplotype, such as an inversion or the very founder that is sought.
    """
    people = sample.values.shape[1]
    count = min(COMPONENTS, people // 4)
    found, signs = [], fixed_signs(people, PROBES)
    for own, other in (HALVES, HALVES[::-1]):
        axes = _principal(sample, own, signs[:, : 2 * count], 3)[:, :count]
        chance = _orthogonal(signs / np.sqrt(people), np.empty((people, 0)))
        trials = np.column_stack([axes, chance])
        variances = np.einsum("ik,ik->k", trials, sample.times(other, trials))
        usual = variances[count:]
        found.append(axes[:, variances[:count] > usual.mean() + STANDING_OUT * usual.std()])
    real = max(axes.shape[1] for axes in found)
    shared = _principal(sample, EVERYTHING, np.column_stack(found), 1)[:, :real]
    if real >= 4:
        return shared, real
    rest = _principal(sample, EVERYTHING, signs[:, :8], 2, shared)[:, : min(4, count) - real]  # to be drawn
    return np.column_stack([shared, rest]), real


def _principal(
    sample: MarkerSample, parts: Sequence[int], start: np.ndarray, steps: int, beside: np.ndarray | None = None
) -> np.ndarray:
    """The leading eigenvectors that subspace iteration reaches from `start`, at right angles to `beside`."""
    beside = start[:, :0] if beside is None else beside
    if not start.shape[1]:
        return start
    for _ in range(steps):
        basis = np.linalg.qr(_orthogonal(start, beside))[0]
        start = sample.times(parts, basis)
    axes = np.linalg.qr(_orthogonal(start @ np.linalg.eigh(basis.T @ start)[1][:, ::-1], beside))[0]
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])


def _orthogonal(columns: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """`columns` less their means and their parts along the orthonormal `axes`."""
    columns = columns - columns.mean(axis=0)
    return columns - axes @ (axes.T @ columns)


def shared_structure(sample: MarkerSample, axes: np.ndarray) -> tuple[float, float, float]:
    """How far the two halves of the genome agree on who is like whom, beside the orthonormal `axes`.

    Returns the sum of a person's squared relationships to all others, which is 0.25 for one sibling and 0 for none;
    its standard error; and what chance adds to that sum over the whole genome, which is the people over the
    effective number of markers. All are means over random directions (Hutchinson 1990).
    """
    people = sample.values.shape[1]
    probes, images = _orthogonal(fixed_signs(people, PROBES), axes), []
    for half in HALVES:
        images.append(_orthogonal(sample.times(half, probes) - sample.diagonal(*half)[:, None] * probes, axes))
    agreement = np.einsum("ik,ik->k", *images) / people
    chance = float(np.mean((images[0] - images[1]) ** 2)) / 4
    return float(agreement.mean()), float(agreement.std() / np.sqrt(PROBES)), chance
