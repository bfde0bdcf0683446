"""Duplicates and close relatives, by the KING-robust kinship (Manichaikul et al. 2010) on a thinned set of markers."""

import numpy as np
import polars as pl

from allel_retroarg.model.audit import RelativesAudit
from allel_retroarg.model.genotypes import MISSING, pairs
from allel_retroarg.qc.tally import RawCalls, count_true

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
_COMMON = 0.15  # expected heterozygosity
_INBRED = 0.5  # of that: with fewer heterozygous calls, a sample is measured by the expected number
_ROWS_AT_ONCE = 512


def find_relatives(calls: RawCalls, markers: pl.DataFrame, length_cm: float, names: list[str]) -> RelativesAudit:
    """The audit's entry. `markers` has the columns of a tallied MarkerFilter, and sex_linked."""
    common = markers.filter(pl.col("diversity") >= _COMMON, pl.col("highest") == 1, ~pl.col("sex_linked"))
    if len(names) > MOST_PEOPLE:
        return {"not_checked": f"more than {MOST_PEOPLE:,} samples"}
    if common.height < FEWEST_MARKERS:
        return {"not_checked": f"fewer than {FEWEST_MARKERS} common autosomal markers"}
    if length_cm < SHORTEST_CM_FOR_DUPLICATES:
        return {"not_checked": f"the markers span less than {SHORTEST_CM_FOR_DUPLICATES} cM"}
    thinned = common[np.linspace(0, common.height - 1, min(common.height, MOST_MARKERS)).astype(np.intp)]
    genome_wide = thinned.height >= FEWEST_FOR_RELATIVES and length_cm >= SHORTEST_CM_FOR_RELATIVES
    cells = np.concatenate([pairs(block.alleles) for block in calls.blocks(thinned["row"].to_numpy())])
    called = cells != MISSING
    centred = ((cells & 1) + np.where(cells < 0, cells & 1, cells >> 8) - 1).astype(np.int8) * called
    diversity = float(thinned["diversity"].to_numpy().mean())
    found = close_pairs(centred.T.copy(), called.T.copy(), diversity, FIRST_DEGREE if genome_wide else NEAR_MISS)
    if not genome_wide:
        alike = [pair for pair in found if pair[2] > LOCAL_DUPLICATE]
        # True duplicates stand apart from all other pairs; chance matches come in crowds, or among many near misses.
        if len(alike) > len(names) or 0 < len(alike) <= len(found) - len(alike):
            return {"not_checked": "over so little of the genome, different samples match by chance"}
        found = alike
    named = [[names[one], names[other], kinship] for one, other, kinship in found]
    return {
        "markers": thinned.height,
        "duplicates": [pair for pair, (*_, kinship) in zip(named, found, strict=True) if kinship > DUPLICATE],
        "first_degree": [pair for pair, (*_, kinship) in zip(named, found, strict=True) if kinship <= DUPLICATE]
        if genome_wide
        else None,
    }


def close_pairs(
    centred: np.ndarray, called: np.ndarray, diversity: float, least: float
) -> list[tuple[int, int, float]]:
    """The pairs whose kinship, 1/2 - Σ(difference)² / (4 × the fewer heterozygous calls), exceeds `least`.

    `centred` is int8 (samples, markers): ALT counts less 1, and 0 where not `called`. One product screens the sums of
    squares, and only the pairs that it leaves are worked out over the markers that both have.
    """

    def scale(hets: np.ndarray, calls: np.ndarray) -> np.ndarray:
        return np.where(hets < _INBRED * diversity * calls, diversity * calls, hets)

    values, squares, calls = centred.astype(np.float32), count_true(centred != 0), count_true(called)
    # A call that one sample lacks adds at most 1 to the sum, and about 0.6 on average.
    own = np.where(2 * calls < called.shape[1], np.inf, squares - 0.75 * (called.shape[1] - calls)).astype(np.float32)
    reach = (4 * (0.5 - least) * scale(calls - squares, calls)).astype(np.float32)
    candidates: list[np.ndarray] = []
    for start in range(0, len(own), _ROWS_AT_ONCE):
        here = slice(start, start + _ROWS_AT_ONCE)
        distance = own[here, None] + own[start:] - 2 * (values[here] @ values[start:].T)
        near = np.argwhere(distance < np.minimum(reach[here, None], reach[start:])) + start
        candidates.append(near[near[:, 0] < near[:, 1]])
        if sum(map(len, candidates)) >= MOST_PAIRS:
            break
    near, found = np.concatenate(candidates)[:MOST_PAIRS], []
    for start in range(0, len(near), _ROWS_AT_ONCE):
        one, other = near[start : start + _ROWS_AT_ONCE].T
        both, first, second = called[one] & called[other], centred[one], centred[other]
        apart = count_true(both & (first != second)) + 3 * count_true(first * second < 0)
        fewer = np.minimum(*(scale(count_true(both & (each == 0)), count_true(both)) for each in (first, second)))
        kinship = 0.5 - apart / (4 * np.maximum(fewer, 1))
        found += [
            (one[k], other[k], round(float(kinship[k]), 3)) for k in np.flatnonzero((kinship > least) & (fewer > 0))
        ]
    return found
