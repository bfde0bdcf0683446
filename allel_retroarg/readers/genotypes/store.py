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
from allel_retroarg.model.genotypes import MOST_ALLELES, Calls, unpair
from allel_retroarg.qc.tally import BlockTally, tally_calls
from allel_retroarg.readers.options import Options
from allel_retroarg.readers.regions import Regions
from allel_retroarg.readers.sheets.sheet import People
from allel_retroarg.readers.sheets.table import Table

BLOCK_CALLS = 2**19  # calls handled at a time: few enough to stay in the processor's cache
PASSING = frozenset(["", ".", "PASS", "GENOTYPED", "GENOTYPED_ONLY"])  # Minimac3 marks typed markers in FILTER
PHASE_SETS = frozenset(["PS", "PSL", "PID"])
FAILED_FILTER = "failed FILTER"
TOO_MANY_ALLELES = f"more than {MOST_ALLELES} alleles"


def block_rows(people: int) -> int:
    return max(BLOCK_CALLS // max(people, 1), 1)


def has_values(values: np.ndarray) -> bool:
    """Whether a FORMAT field is given for any call."""
    given = values >= 0 if values.dtype.kind in "if" else np.char.strip(np.array(values.tolist(), str), ".,") != ""
    return bool(given.any())


def copies_to_calls(copies: np.ndarray) -> Calls:
    """ALT counts as the pairs (0, 0), (0, 1) and (1, 1), by arithmetic, which is faster than a look-up."""
    wide = copies.astype(np.int16)
    return Calls(unpair((np.minimum(wide << 8, wide + 255) | (wide >> 15)).astype("<i2", copy=False)))


class Store(ABC):
    """Random access to the calls of one file. It pickles cheaply, and threads may read at the same time.

    `rows` increase, and are at most `window`. In a `chunked` store they lie in one chunk of that many rows. `columns`
    are the samples, in any order.
    """

    window: int
    chunked = False

    @abstractmethod
    def read(self, rows: np.ndarray, columns: np.ndarray) -> Calls: ...

    def tally(self, rows: np.ndarray, columns: np.ndarray) -> BlockTally:
        return tally_calls(self.read(rows, columns))

    def windows(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Cut increasing rows into runs that `read` and `tally` take."""
        part = (rows if self.chunked else np.arange(len(rows))) // self.window
        return iter(np.split(rows, np.flatnonzero(np.diff(part)) + 1) if len(rows) else ())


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
    """What a study wants of a file: `people` are columns of the file. `progress` takes a count of markers read.

    `watch` is shown cyvcf2's file, each of its records that has calls, and the people's columns in it.
    """

    options: Options = field(default_factory=Options)
    regions: Regions | None = None
    work_dir: Path | None = None
    progress: Callable[[int], None] = lambda count: None
    warnings: list[str] = field(default_factory=list)
    people: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))
    watch: Callable[[Any, Any, Any], None] | None = None


@dataclass(frozen=True)
class Part:
    """A file made ready. `columns` are the requested people in the store.

    `variants` has chrom, pos (0 if unplaced), id, alleles (joined by tabs), row (in the store), reason (why the format
    drops it, or null) and perhaps cm, quality and sex_linked. A stream leaves out the `skipped` records outside the
    regions, and counts the calls that it set to missing. `dosage` and `quality` name the fields that gave those.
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
    dosage: str | None = None
    quality: str | None = None


class GenotypeFile(ABC):
    """An opened file, of which only the people have been read. `table` is its own sheet, if it has one."""

    name: str
    format: str
    paths: list[Path]
    people: People
    table: Table | None = None
    contig_lengths: dict[str, int]
    autosomes: int | None = None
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
