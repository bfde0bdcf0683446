"""The one interface behind which every genotype format is read."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError
from allel_retroarg.model.genotypes import MOST_ALLELES, Calls, pairs, unpair
from allel_retroarg.readers.options import Options
from allel_retroarg.readers.regions import Regions
from allel_retroarg.readers.sheets.sheet import People
from allel_retroarg.readers.sheets.table import Table

BLOCK_CALLS = 2**19  # calls handled at a time: few enough to stay in the processor's cache
FAILED_FILTER = "failed FILTER"
TOO_MANY_ALLELES = f"more than {MOST_ALLELES} alleles"
_GLANCE = 128  # people enough to tell a common marker from a rare one


def block_rows(people: int) -> int:
    return max(BLOCK_CALLS // max(people, 1), 1)


@dataclass(frozen=True)
class Tally:
    """What the filters need of a block. `missing` is bool (markers, people), and the rest are (markers,).

    `highest` is the highest allele called, `heterozygosity` a rough share, and `phased` whether any heterozygote is.
    """

    missing: np.ndarray
    varies: np.ndarray
    highest: np.ndarray
    heterozygosity: np.ndarray
    phased: np.ndarray | bool = False
    half_calls: int = 0
    masked_calls: int = 0


def heterozygous(alleles: np.ndarray) -> np.ndarray:
    """bool (markers, people)."""
    cells = pairs(alleles)
    return (cells >= 0) & ((cells >> 8) != (cells & 255))


def tally_calls(calls: Calls, half_calls: int = 0, masked_calls: int = 0) -> Tally:
    alleles = calls.alleles
    flat = alleles.reshape(len(alleles), -1)
    highest, lowest = flat.max(axis=1), flat.view(np.uint8).min(axis=1)  # as unsigned, missing is the highest
    return Tally(
        pairs(alleles) == -1,
        highest > lowest,
        highest,
        heterozygous(_glance(alleles)).mean(axis=1),
        calls.phased is not None and (calls.phased & heterozygous(alleles)).any(axis=1),
        half_calls,
        masked_calls,
    )


def tally_dosages(dosages: np.ndarray) -> Tally:
    """The same from int8 ALT counts, negative if missing, without making pairs of them."""
    highest, lowest = dosages.max(axis=1), dosages.view(np.uint8).min(axis=1)
    glance = _glance(dosages) == 1
    heterozygosity = glance.view(np.uint8).sum(axis=1, dtype=np.uint8) / glance.shape[1]
    return Tally(dosages < 0, (highest > lowest) | (highest == 1), np.minimum(highest, 1), heterozygosity)


def dosage_calls(dosages: np.ndarray) -> Calls:
    """ALT counts as the pairs (0, 0), (0, 1) and (1, 1), by arithmetic, which is faster than a look-up."""
    wide = dosages.astype(np.int16)
    return Calls(unpair((np.minimum(wide << 8, wide + 255) | (wide >> 15)).astype("<i2", copy=False)))


def _glance(block: np.ndarray) -> np.ndarray:
    return block[:, :_GLANCE]


class Store(ABC):
    """Random access to the calls of one file. It pickles cheaply, and threads may read at the same time.

    `rows` are increasing and lie in one window of `window` rows; `columns` are the people, in any order.
    """

    window: int

    @abstractmethod
    def read(self, rows: np.ndarray, columns: np.ndarray) -> Calls: ...

    def tally(self, rows: np.ndarray, columns: np.ndarray) -> Tally:
        return tally_calls(self.read(rows, columns))

    def windows(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Cut increasing rows into runs that `read` and `tally` take."""
        return iter(np.split(rows, np.flatnonzero(np.diff(rows // self.window)) + 1) if len(rows) else ())


class Handle:
    """An open file that each thread and process opens for itself."""

    def __init__(self, opener: Callable[..., Any], *arguments: Any) -> None:
        self._recipe, self._local = (opener, *arguments), threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Handle, self._recipe

    def __call__(self) -> Any:
        if not hasattr(self._local, "file"):
            self._local.file = self._recipe[0](*self._recipe[1:])
        return self._local.file


@dataclass(frozen=True)
class Request:
    """What a study wants of a file: `people` are columns of the file. `progress` takes a count of markers read."""

    people: np.ndarray
    options: Options = field(default_factory=Options)
    regions: Regions | None = None
    work_dir: Path | None = None
    progress: Callable[[int], None] = lambda count: None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Part:
    """A file made ready. `columns` are the requested people in the store.

    `variants` has chrom, pos (0 if unplaced), id, alleles (joined by tabs), row (in the store), reason (why the format
    drops it, or null) and perhaps cm. A stream leaves out the `skipped` records outside the regions, and counts the
    calls that it set to missing.
    """

    name: str
    variants: pl.DataFrame
    store: Store
    columns: np.ndarray
    contigs: list[str] = field(default_factory=list)
    skipped: int = 0
    half_calls: int = 0
    masked_calls: int = 0
    streamed: bool = False


class GenotypeFile(ABC):
    """An opened file, of which only the people have been read. `table` is its own sheet, if it has one."""

    name: str
    format: str
    paths: list[Path]
    people: People
    table: Table | None = None
    contig_lengths: dict[str, int]
    mask_fields: frozenset[str] = frozenset()
    keeps_order = True  # of a call's two alleles, without which there can be no phase

    @abstractmethod
    def load(self, request: Request) -> Part: ...

    def check(self, options: Options) -> None:
        """Refuse options that this file cannot honour."""
        for name in options.masks.keys() - self.mask_fields:
            raise InputError(f"{self.name}: has no {name} for its calls. Leave out --min-{name.lower()}.")
        if options.phased and not self.keeps_order:
            raise InputError(f"{self.name}: the {self.format} format cannot hold phase. Leave out --phased.")
