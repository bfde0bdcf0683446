"""Founder haplotypes and neutral mutations, dropped through a genealogy."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from allel_retroarg.errors import InputError
from allel_retroarg.kernels.simulation import gene_drop
from allel_retroarg.model.penetrance import Model
from allel_retroarg.simulation.genealogy import Genealogy
from allel_retroarg.simulation.markers import Markers

BLOCK_ALLELES = 1 << 24  # drawn at a time, which bounds the working memory
ALL_BITS = np.uint64(2**64 - 1)


class Block(NamedTuple):
    """What happens at the markers `first` to `stop - 1`.

    A piece is an edge within one word of 64 markers; founders' pieces come first, and then the others, oldest first.
    Its `flips` are a founder's ALT alleles, or an edge's mutations. `mutation_*` list those one by one.
    """

    first: int
    stop: int
    word: np.ndarray
    mask: np.ndarray
    parent: np.ndarray
    child: np.ndarray
    flips: np.ndarray
    mutation_marker: np.ndarray
    mutation_edge: np.ndarray


def mutation_rates(model: Model, markers: int) -> np.ndarray:
    """u for each marker, per generation: the rate that flips an allele with probability q in the mutation's age."""
    q = np.asarray(model.mutation_probability)
    if q.ndim and len(q) != markers:
        raise InputError(f"mutation_probability has {len(q):,} values for {markers:,} markers. Give one, or one each.")
    return np.broadcast_to(-np.log1p(-2 * q) / (2 * model.generations), markers).copy()


def pack(haplotypes: np.ndarray) -> np.ndarray:
    """uint64 (haplotypes, words) from 0 and 1 in the shape (markers, haplotypes); marker 0 is the lowest bit."""
    packed = np.packbits(haplotypes.T, axis=1, bitorder="little")
    return np.ascontiguousarray(np.pad(packed, [(0, 0), (0, -packed.shape[1] % 8)])).view("<u8")


def blocks(genealogy: Genealogy, markers: Markers, model: Model, seed: np.random.SeedSequence) -> Iterator[Block]:
    """Draw the founders and mutations. The same seed gives them again, so they need not be kept."""
    rng = np.random.default_rng(seed)
    edges, time = genealogy.edges, genealogy.nodes["time"]
    parents, children = edges["parent"].copy(), edges["child"].copy()
    place = markers.morgans(markers.pos)
    lows, highs = np.searchsorted(place, edges["left"]), np.searchsorted(place, edges["right"])
    rate = np.r_[0, np.cumsum(mutation_rates(model, len(markers)))]
    source = None if markers.panel is None else rng.integers(markers.panel.shape[1], size=len(time))
    # The scan of all edges for each block must stay small beside the block's own work.
    step = int(np.clip(max(BLOCK_ALLELES, 4 * len(edges)) // genealogy.samples // 64, 1, 2**14)) * 64

    for first in range(0, len(markers), step):
        stop = min(first + step, len(markers))
        present = np.flatnonzero((lows < stop) & (highs > first) & (lows < highs))
        roots = present[parents[present] < 0]
        edge = np.r_[roots, present[parents[present] >= 0][::-1]]
        parent, child = parents[edge], children[edge]
        low, high = np.maximum(lows[edge], first) - first, np.minimum(highs[edge], stop) - first

        counts = ((high - 1) >> 6) - (low >> 6) + 1
        word_zero = np.cumsum(counts) - counts - (low >> 6)  # where each edge's piece for word 0 would stand
        word = np.arange(counts.sum()) - np.repeat(word_zero, counts)
        low_bit = np.maximum(np.repeat(low, counts) - 64 * word, 0).astype(np.uint8)
        high_bit = np.minimum(np.repeat(high, counts) - 64 * word, 64).astype(np.uint8)
        mask = (ALL_BITS << low_bit) & (ALL_BITS >> (64 - high_bit))
        piece_child = np.repeat(child, counts)

        flips, founded = np.zeros(len(word), np.uint64), counts[: len(roots)].sum()
        if markers.panel is None or source is None:
            gene_drop.draw_words(word, low_bit, high_bit, markers.allele_frequency[first:], rng, flips[:founded])
        else:
            haplotypes = pack(markers.panel[first:stop])
            flips[:founded] = haplotypes[source[piece_child[:founded]], word[:founded]] & mask[:founded]

        before, within = rate[first + low], rate[first + high] - rate[first + low]
        expected = np.where(parent < 0, 0.0, time[parent] - time[child]) * within
        hit = np.repeat(np.arange(len(edge)), rng.poisson(expected))
        marker = np.searchsorted(rate, before[hit] + rng.random(len(hit)) * within[hit], side="right") - 1 - first
        marker = np.minimum(marker, high[hit] - 1)
        np.bitwise_xor.at(flips, word_zero[hit] + (marker >> 6), np.uint64(1) << (marker & 63).astype(np.uint64))
        yield Block(
            first,
            stop,
            word.astype(np.int16),
            mask,
            np.repeat(parent, counts),
            piece_child,
            flips,
            first + marker,
            edge[hit],
        )


def drop_alleles(genealogy: Genealogy, markers: Markers, model: Model, seed: np.random.SeedSequence) -> np.ndarray:
    """int8 (markers, chromosomes): the sample's haplotypes."""
    out = np.empty((len(markers), genealogy.samples), np.int8)
    held = np.zeros(len(genealogy.nodes) + 1, np.uint64)
    for first, stop, word, mask, parent, child, flips, _, _ in blocks(genealogy, markers, model, seed):
        gene_drop.drop(np.argsort(word, kind="stable"), word, mask, parent, child, flips, held, out[first:stop])
    return out
