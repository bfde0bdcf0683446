"""One pass over the calls as they are filed, which counts what the filters need."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from allel_retroarg.model.genotypes import MISSING, Calls, heterozygous, pairs

_GLANCE = 128  # samples enough to tell a common marker from a rare one


@dataclass(frozen=True)
class BlockTally:
    """`missing` is bool (markers, samples), and the other arrays are (markers,).

    `highest` is the highest allele called, and `phased` whether any heterozygote is. `diversity` is roughly the chance
    that two chromosomes differ. `info` is the quality that dosages imply, and NaN where they are all whole.
    """

    missing: np.ndarray
    varies: np.ndarray
    highest: np.ndarray
    diversity: np.ndarray
    phased: np.ndarray | bool = False
    info: np.ndarray | float = np.nan
    half_calls: int = 0
    masked_calls: int = 0


class RawCalls(Protocol):
    """The calls of all a study's files before any filter, by the column `row` of the marker table."""

    def blocks(self, rows: np.ndarray) -> Iterator[Calls]:
        """The calls of successive parts of `rows`."""

    def tallies(self, rows: np.ndarray) -> Iterator[BlockTally]:
        """The tallies of successive parts of `rows`, which increase."""


def tally_calls(calls: Calls, half_calls: int = 0, masked_calls: int = 0) -> BlockTally:
    alleles = calls.alleles
    flat = alleles.reshape(len(alleles), -1)
    highest, lowest = flat.max(axis=1), flat.view(np.uint8).min(axis=1)  # as unsigned, missing is the highest
    return BlockTally(
        pairs(alleles) == MISSING,
        highest > lowest,
        highest,
        diversity(allele_counts(alleles[:, :_GLANCE])),
        calls.phased is not None and (calls.phased & heterozygous(alleles)).any(axis=1),
        np.nan if calls.dosage is None else _info(calls.dosage),
        half_calls,
        masked_calls,
    )


def tally_copies(copies: np.ndarray) -> BlockTally:
    """The same from int8 ALT counts, negative if missing, without making pairs of them."""
    highest, lowest = copies.max(axis=1), copies.view(np.uint8).min(axis=1)
    ref, het, alt = (count_true(copies[:, :_GLANCE] == k) for k in range(3))
    rough = diversity(np.array([2 * ref + het, 2 * alt + het]))
    return BlockTally(copies < 0, (highest > lowest) | (highest == 1), np.minimum(highest, 1), rough)


def _info(dosage: np.ndarray) -> np.ndarray:
    """MaCH's r²: the variance of the dosages, as a share of that of true genotypes at their frequency."""
    known = dosage == dosage
    values, count = np.where(known, dosage, 0), np.maximum(count_true(known), 1)
    mean = values.sum(axis=1, dtype=np.float64) / count
    variance = np.square(values).sum(axis=1, dtype=np.float64) / count - mean**2
    return np.where((values != np.rint(values)).any(axis=1), variance / np.maximum(mean * (1 - mean / 2), 1e-9), np.nan)


def allele_counts(alleles: np.ndarray) -> np.ndarray:
    """(alleles, markers)."""
    flat = alleles.reshape(len(alleles), -1)
    return np.array([count_true(flat == k) for k in range(max(int(flat.max()), 0) + 1)])


def diversity(counts: np.ndarray) -> np.ndarray:
    """Each marker's expected heterozygosity, from `allele_counts`."""
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    return (shares * (1 - shares)).sum(axis=0)


def count_true(mask: np.ndarray) -> np.ndarray:
    """In each row; several times faster than a sum."""
    return _count_bits(_words(mask))


def _count_bits(words: np.ndarray) -> np.ndarray:
    return np.bitwise_count(words).sum(axis=1, dtype=np.int64)


def _words(mask: np.ndarray) -> np.ndarray:
    """Each row's bits as 64-bit words."""
    words = np.zeros((len(mask), -(-mask.shape[1] // 64)), np.uint64)
    words.view(np.uint8)[:, : -(-mask.shape[1] // 8)] = np.packbits(mask, axis=1)
    return words


@dataclass(frozen=True)
class Tally:
    """`markers` holds the arrays of BlockTally, with `missing` as a count and `missing_K` as that within group K."""

    markers: dict[str, np.ndarray]
    missing_by_sample: np.ndarray
    half_calls: int
    masked_calls: int


def tally(calls: RawCalls, rows: np.ndarray, groups: np.ndarray, progress: Callable[[int], None] | None) -> Tally:
    """Tally the `rows`, in any order. `groups` is bool (groups, samples)."""
    kinds = {"varies": "?", "highest": "i1", "diversity": "f4", "phased": "?", "info": "f4"}
    markers = {name: np.zeros(len(rows), kind) for name, kind in kinds.items()}
    missing, members = np.zeros((1 + len(groups), len(rows)), np.int32), _words(groups)
    by_sample, order = np.zeros(groups.shape[1], np.int64), np.argsort(rows, kind="stable")
    done = half_calls = masked_calls = 0
    for block in calls.tallies(rows[order]):
        here = order[done : (done := done + len(block.missing))]
        for name, values in markers.items():
            values[here] = getattr(block, name)
        if block.missing.any():
            bits = _words(block.missing)
            missing[:, here] = [_count_bits(bits), *(_count_bits(bits & group) for group in members)]
            for first in range(0, len(here), 255):  # sums that fit a byte are several times faster
                by_sample += block.missing[first : first + 255].view(np.uint8).sum(axis=0, dtype=np.uint8)
        half_calls, masked_calls = half_calls + block.half_calls, masked_calls + block.masked_calls
        if progress:
            progress(len(here))
    markers |= {"missing": missing[0]} | {f"missing_{k}": counts for k, counts in enumerate(missing[1:])}
    return Tally(markers, by_sample, half_calls, masked_calls)
