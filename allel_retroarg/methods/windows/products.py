"""All the relabellings of a position as one matrix product.

The observed score is computed apart, in float64. The product gives each relabelling's difference from it, so its
rounding touches only the null distribution, and a difference that rounding could explain is set to 0.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from allel_retroarg.methods.windows.window import Window
from allel_retroarg.null.protocol import Relabellings

FEW_PEOPLE = 100  # in studies so small, scores tie across positions too, so the product is in float64
BATCH_ROWS = 256  # enough for BLAS to reach its speed


def precision(null: Relabellings) -> type:
    """The type in which relabellings are scored."""
    return np.float64 if len(null.strata) <= FEW_PEOPLE else np.float32


def settle_ties(scores: np.ndarray, magnitude: float, dtype: type) -> None:
    """Give the observed `scores[0]` to the relabellings that are within rounding of it, for sums of this magnitude."""
    np.copyto(scores, scores[0], where=abs(scores - scores[0]) <= 4 * np.finfo(dtype).eps * magnitude)


def log_sum_exp(terms: np.ndarray) -> np.ndarray:
    """log Σ exp over the first axis. It overwrites `terms`."""
    top = terms.max(axis=0)
    terms -= top
    return np.log(np.exp(terms, out=terms).sum(axis=0)) + top


@dataclass(frozen=True)
class Terms:
    """Some terms of the sum for the locus `row`: their `observed` logarithms (terms,), and the `slopes`
    (groups, terms) of those in each group's sum of labels. Relabellings are scored from the terms in `needed` alone.
    """

    row: int
    observed: np.ndarray
    slopes: np.ndarray
    needed: np.ndarray | slice


def log_mixtures(parts: Iterable[Terms], loci: int, window: Window, null: Relabellings) -> np.ndarray:
    """(loci, relabellings + 1): the logarithm of each locus's sum of terms."""
    dtype = precision(null)
    scores, magnitude = np.full((loci, null.count + 1), -np.inf), np.ones(loci)
    kept = np.full(loci, -np.inf)
    typical_shift = np.sqrt(window.sizes) * null.scores.max()
    batch: list[tuple[int, float, np.ndarray]] = []
    begun: set[int] = set()

    def multiply() -> None:
        matrix = np.concatenate([rows for *_, rows in batch])
        for columns, shifts in window.shifts(null.labels, dtype):
            product, start, seen = matrix @ shifts, 0, set(begun)
            for row, total, rows in batch:
                part = np.add(log_sum_exp(product[start : start + len(rows)]), total, dtype=np.float64)
                scores[row, columns] = np.logaddexp(scores[row, columns], part) if row in seen else part
                seen.add(row)
                start += len(rows)
        begun.update(row for row, *_ in batch)
        batch.clear()

    for part in parts:
        scores[part.row, 0] = np.logaddexp(scores[part.row, 0], log_sum_exp(part.observed.copy()))
        if null.count and (observed := part.observed[part.needed]).size:
            total = float(log_sum_exp(observed.copy()))
            kept[part.row] = np.logaddexp(kept[part.row], total)
            rows: np.ndarray = np.empty((len(observed), len(window.sizes) + 1), dtype)
            rows[:, :-1], rows[:, -1] = part.slopes[:, part.needed].T, observed - total
            magnitude[part.row] = max(magnitude[part.row], (abs(rows[:, :-1]) @ typical_shift).max())
            batch.append((part.row, total, rows))
            if sum(len(rows) for *_, rows in batch) >= BATCH_ROWS:
                multiply()
    if batch:
        multiply()
    for row in range(loci if null.count else 0):
        scores[row, 1:] += scores[row, 0] - kept[row]  # for the terms left out, so that a tie stays a tie
        settle_ties(scores[row], magnitude[row], dtype)
    return scores
