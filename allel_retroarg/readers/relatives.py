"""Duplicates and close relatives, by the KING-robust kinship (Manichaikul et al. 2010) on a thinned set of markers."""

from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import counted, listing
from allel_retroarg.model.genotypes import pairs
from allel_retroarg.readers.genotypes.source import Shelves

MOST_PEOPLE = 10_000
MOST_MARKERS = 2048
MOST_PAIRS = 20_000
FEWEST_MARKERS, FEWEST_FOR_RELATIVES = 200, 1000
# Over less of the genome, unrelated people often share as much as siblings do.
SHORTEST_CM_FOR_RELATIVES = 1000
DUPLICATE, FIRST_DEGREE = 2**-1.5, 2**-2.5  # KING's bounds, midway on a log scale
# Over a short stretch, unrelated people carry the same two haplotypes by chance.
SHORTEST_CM_FOR_DUPLICATES = 2
LOCAL_DUPLICATE, NEAR_MISS = 0.48, 0.42
_COMMON = 0.15  # heterozygosity
_ROWS_AT_ONCE = 512


def find_relatives(
    shelves: Shelves, markers: pl.DataFrame, length_cm: float, names: list[str], warnings: list[str]
) -> dict[str, Any]:
    """The audit's entry. `markers` has the columns of a surveyed Sieve, and sex_linked."""
    rows = markers.filter(pl.col("heterozygosity") >= _COMMON, pl.col("highest") == 1, ~pl.col("sex_linked"))["row"]
    if len(names) > MOST_PEOPLE:
        return {"not_checked": f"more than {MOST_PEOPLE:,} people; use plink2 --king-cutoff"}
    if len(rows) < FEWEST_MARKERS:
        return {"not_checked": f"fewer than {FEWEST_MARKERS} common diploid markers"}
    if length_cm < SHORTEST_CM_FOR_DUPLICATES:
        return {"not_checked": f"the markers span less than {SHORTEST_CM_FOR_DUPLICATES} cM"}
    thinned = rows.to_numpy()[np.linspace(0, len(rows) - 1, min(len(rows), MOST_MARKERS)).astype(np.intp)]
    genome_wide = len(thinned) >= FEWEST_FOR_RELATIVES and length_cm >= SHORTEST_CM_FOR_RELATIVES
    cells = np.concatenate([pairs(block.alleles) for block in shelves.blocks(thinned)])
    called = cells >= 0
    centred = ((cells & 1) + (cells >> 8) - 1).astype(np.int8) * called
    found = close_pairs(centred, called, FIRST_DEGREE if genome_wide else NEAR_MISS)
    if not genome_wide:
        alike = [pair for pair in found if pair[2] > LOCAL_DUPLICATE]
        # True duplicates stand apart from all other pairs; chance matches come in crowds, or among many near misses.
        if len(alike) > len(names) or 0 < len(alike) <= len(found) - len(alike):
            return {"not_checked": "over so little of the genome, different people match by chance"}
        found = alike
    entry: dict[str, Any] = {"markers": len(thinned), "duplicates": [], "first_degree": [] if genome_wide else None}
    for one, other, kinship in found:
        entry["duplicates" if kinship > DUPLICATE else "first_degree"].append([names[one], names[other], kinship])
    for kind, what in (
        ("duplicates", "Nearly the same genotypes"),
        ("first_degree", "First-degree relatives"),
    ):
        if entry[kind]:
            who = listing((f"{one} and {other}" for one, other, _ in entry[kind]), 3)
            warnings.append(
                f"{what} in {counted(len(entry[kind]), 'pair')} of samples ({who}). The p-values take people as "
                "unrelated: leave out one of each pair with --remove."
            )
    return entry


def close_pairs(centred: np.ndarray, called: np.ndarray, least: float) -> list[tuple[int, int, float]]:
    """The pairs whose kinship, 1/2 - Σ(difference)² / (4 × the fewer heterozygous calls), exceeds `least`.

    `centred` is int8 (markers, people): ALT counts less 1, and 0 where not `called`. One product screens the sums of
    squares, and only the pairs that it leaves are worked out over the markers that both have.
    """
    values = centred.astype(np.float32)
    squares = np.count_nonzero(centred, axis=0).astype(np.float32)
    missing = (len(called) - np.count_nonzero(called, axis=0)).astype(np.float32)
    hets = len(called) - missing - squares
    # A call that one person lacks adds at most 1 to the sum, and about 0.6 on average.
    own, reach = squares - 0.75 * missing, 4 * (0.5 - least) * hets
    own[missing > len(called) / 2] = np.inf
    candidates: list[np.ndarray] = []
    for start in range(0, len(own), _ROWS_AT_ONCE):
        here = slice(start, start + _ROWS_AT_ONCE)
        distance = own[here, None] + own[start:] - 2 * (values[:, here].T @ values[:, start:])
        near = np.argwhere(distance < np.minimum(reach[here, None], reach[start:])) + start
        candidates.append(near[near[:, 0] < near[:, 1]])
        if sum(map(len, candidates)) >= MOST_PAIRS:
            break
    found = []
    for one, other in np.concatenate(candidates)[:MOST_PAIRS].tolist():
        both = called[:, one] & called[:, other]
        first, second = centred[both, one], centred[both, other]
        fewer = min(int((first == 0).sum()), int((second == 0).sum()))
        kinship = 0.5 - int(np.square(first - second).sum()) / (4 * max(fewer, 1))
        if kinship > least and fewer:
            found.append((one, other, round(float(kinship), 3)))
    return found
