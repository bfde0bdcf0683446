"""Contig names, which are opaque text, and regions on them."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from allel_retroarg.errors import InputError, listing

LAST_POSITION = 2**53  # the end of a region that has none
_NUMBER = r"(\d[\d,_]*(?:\.\d+)?(?:e\+?\d{1,2})?)\s*(mb?|kb?|bp)?"
_RANGE = re.compile(rf"{_NUMBER}(?:\s*(-|–|\.\.)\s*(?:{_NUMBER})?)?", re.IGNORECASE)
_SCALES = {"m": 1e6, "k": 1e3, "b": 1}


class Interval(NamedTuple):
    """Positions `start` to `end` of a contig, 1-based and closed."""

    chrom: str
    start: int = 1
    end: int = LAST_POSITION


def contig_key(name: str, autosomes: int | None = None) -> str:
    """What two spellings of one contig share: `chr1` and `1` give "1".

    PLINK's numbers for X, Y, XY and MT follow the autosomes, so they are translated only if `autosomes` is given.
    """
    key = name.lower().removeprefix("chr") or name
    if key.isdecimal():
        key = key.lstrip("0") or "0"
        if autosomes is not None:
            return {str(autosomes + k): sex for k, sex in enumerate(("x", "y", "xy", "mt"), 1)}.get(key, key)
    return "mt" if key == "m" else key


def match_contig(name: str, present: Iterable[str], source: str, autosomes: int | None = None) -> str:
    """The spelling of `name` among the contigs `present` in `source`."""
    present = list(present)
    matches = [other for other in present if contig_key(other, autosomes) == contig_key(name, autosomes)]
    if not matches:
        raise InputError(f"{source}: has no contig {name!r}. Choose one of its contigs: {listing(present, 40)}.")
    return name if name in matches else matches[0]


def parse_region(text: str) -> Interval:
    """Read `CHR`, `CHR:A-B`, `CHR:A-` or `CHR:A`. Positions may have commas, or the unit kb or Mb."""
    chrom, _, span = text.strip().rpartition(":")
    if span and ":" not in text:
        return Interval(span)
    if not chrom or not (found := _RANGE.fullmatch(span.strip())):
        raise InputError(f"The region {text!r} cannot be read. Write CHR or CHR:START-END, as in 20:1000000-2000000.")
    first, first_unit, dash, last, last_unit = found.groups()
    if last_unit and not first_unit and _bp(first, None) <= _bp(last, None):  # as in 2-3Mb
        first_unit = last_unit
    start = _bp(first, first_unit)
    end = _bp(last, last_unit) if last else LAST_POSITION if dash else start
    if start % 1 or end % 1:
        raise InputError(f"The region {text!r} has a fraction of a bp. Give whole positions, or add the unit Mb.")
    if end < max(start, 1):
        raise InputError(f"The region {text!r} ends before it starts. Put the lower position first, counting from 1.")
    return Interval(chrom, max(int(start), 1), int(end))


def _bp(number: str, unit: str | None) -> float:
    return min(round(float(re.sub("[,_]", "", number)) * _SCALES[(unit or "b")[0].lower()], 3), LAST_POSITION)


def between(pos: np.ndarray, first: float, last: float) -> slice:
    """The rows of sorted `pos` from `first` to `last`, both included."""
    return slice(int(np.searchsorted(pos, first)), int(np.searchsorted(pos, last, side="right")))


def whole_positions(values: Any, name: str) -> np.ndarray:
    """int64 bp from an array of whole numbers."""
    try:
        numbers = np.atleast_1d(np.asarray(values, np.float64))
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be an array of positions in bp ({error}).") from error
    if numbers.ndim != 1 or not numbers.size:
        raise InputError(f"`{name}` must be a flat array of at least one position, not of the shape {numbers.shape}.")
    wrong = ~((numbers >= 1) & (numbers < LAST_POSITION))
    if wrong.any():
        raise InputError(f"`{name}` holds {numbers[wrong][0]:g}, but positions are in bp and count from 1.")
    return np.rint(numbers).astype(np.int64)
