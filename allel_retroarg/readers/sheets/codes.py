"""Numbers that may be codes and not values. Files and arrays are judged by the same rules."""

import re

import numpy as np

from allel_retroarg.errors import listing

PLINK_MISSING = -9
_RARE = 0.02  # a value this rare among status codes is likelier a slip than a category
_MOST_UNKNOWN = 0.2  # of a sheet's statuses; more zeros than this are likelier a category than missing
_FAR_CODE = re.compile(r"-?(99+[678]?|777+|888+)")


class DoubtfulCodeError(Exception):
    """`codes` may stand for a missing value. The caller, who knows the place and the options, words the error."""

    def __init__(self, codes: list[float], problem: str) -> None:
        self.codes, self.problem = [f"{code:.0f}" for code in codes], problem


def without_codes(values: np.ndarray, *, search: bool = True) -> np.ndarray:
    """`values` with NaN for PLINK's -9. Raises if that may be a measurement, or with `search` if others may not be."""
    levels = np.unique(values[np.isfinite(values)])
    nines, levels = values == PLINK_MISSING, levels[levels != PLINK_MISSING]
    if search and (codes := _far_codes(levels)):
        raise DoubtfulCodeError(codes, "far from all other values, like a code for a missing one")
    if search and len(values) >= 10 and (codes := _negative_codes(levels)):
        raise DoubtfulCodeError(codes, f"and the only negative values, {listing(map(int, codes))}, look like codes")
    if nines.any() and (abs(levels - PLINK_MISSING) <= 2).any():
        problem = "which is PLINK's code for a missing value, but other values lie close to it"
        raise DoubtfulCodeError([PLINK_MISSING], problem)
    return np.where(nines, np.nan, values)


def _far_codes(levels: np.ndarray) -> list[float]:
    """Values such as -99 or 9998 that lie further from all the others than those span."""
    coded = (levels % 1 == 0) & (abs(levels) >= 99)
    coded[coded] = [_FAR_CODE.fullmatch(f"{level:.0f}") is not None for level in levels[coded]]
    if len(others := levels[~coded]) < 2:
        return []
    return [code for code in levels[coded] if not -np.ptp(others) <= code - others[0] <= 2 * np.ptp(others)]


def _negative_codes(levels: np.ndarray) -> list[float]:
    """A few whole negative values in a column that is otherwise positive, as a survey marks "refused" or "unknown"."""
    negative, others = levels[levels < 0], levels[levels >= 0]
    if not 0 < len(negative) <= 6 or len(others) < 2 or (negative % 1).any():
        return []
    symmetric = np.array_equal(levels, -levels[::-1])
    a_scale = len(negative) > 1 and np.isin(np.arange(max(negative[0], -7), 2), levels).all()
    return [] if symmetric or a_scale else negative[::-1].tolist()


def doubt_about_zero(values: np.ndarray, plink_file: bool) -> str | None:
    """Why a status of 0, 1 and 2 is not plainly in PLINK's coding, where 0 is missing; None if it is."""
    zeros, ones, twos = (int((values == code).sum()) for code in range(3))
    total = zeros + ones + twos
    stray = min(ones, twos) < min(_RARE * total, zeros / 10) or (zeros > 4 * twos and twos == 1)
    if twos and (stray or (zeros > max(_MOST_UNKNOWN * total, 1) and not plink_file)):
        return f"0 for {zeros:,} samples, 1 for {ones:,} and 2 for {twos:,}"
    return None


def stray_status_code(values: np.ndarray) -> float | None:
    """A slip in a status, or 9 for missing, with which it would be scanned as a measurement."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    usual = np.isin(levels, (0, 1, 2))
    if usual.sum() < 2 or usual.all() or len(levels) > 5:
        return None
    a_scale = levels[0] >= 0 and (np.diff(levels) == 1).all()
    return None if a_scale and counts[~usual].sum() >= _RARE * counts.sum() else float(levels[~usual][0])
