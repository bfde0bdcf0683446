"""Genotype calls in one form, whatever they were read from."""

import copyreg
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol

import numpy as np

from allel_retroarg.errors import InputError

MISSING = -1
ABSENT = -2  # the second chromosome of a haploid
MOST_ALLELES = 127  # at one marker, so that a call fits int8
_PROBE = 16  # people, who nearly always show that a row is not haploid


@dataclass(frozen=True)
class Calls:
    """A block of calls.

    `alleles` is int8 (markers, people, 2): an index into the marker's alleles, MISSING in both places for a missing
    or half call, ABSENT in the second place for a haploid. `phased` is bool (markers, people), or None if no call is.
    Imputed data add `dosage`, float32 (markers, people): the expected ALT copies from 0 to 2, with a haploid's doubled
    and NaN where there is none. `reliable`, bool (markers,), marks the typed or well imputed markers; None means all.
    `panel` is a reference panel's phased calls, in the form of `alleles`.
    """

    alleles: np.ndarray
    phased: np.ndarray | None = None
    dosage: np.ndarray | None = None
    reliable: np.ndarray | None = None
    panel: np.ndarray | None = None

    def take(self, people: np.ndarray) -> "Calls":
        """The calls of some of the people, given by their indices."""
        if np.array_equal(people, np.arange(self.alleles.shape[1])):
            return self
        phased, dosage = (None if each is None else each.take(people, axis=1) for each in (self.phased, self.dosage))
        return Calls(unpair(pairs(self.alleles).take(people, axis=1)), phased, dosage, self.reliable, self.panel)


class GenotypeSource(Protocol):
    """Random access to a study's calls. It pickles cheaply, and threads may read at the same time."""

    def read(self, start: int, stop: int) -> Calls:
        """The calls of rows `start:stop` of the study's marker table, for the study's people in order."""


@dataclass(frozen=True)
class SampleSubset:
    """A GenotypeSource for some `people` of another."""

    source: GenotypeSource
    people: np.ndarray

    def read(self, start: int, stop: int) -> Calls:
        return self.source.read(start, stop).take(self.people)


def tidy_calls(values: np.ndarray, phased: np.ndarray | None = None) -> tuple[Calls, np.ndarray]:
    """Calls from integers (markers, people, 1 or 2), and the bool (markers, people) places of the half calls.

    ABSENT in the second place is a haploid; any other negative number is a missing allele.
    """
    alleles = np.empty((*values.shape[:2], 2), np.int8)
    if values.dtype == np.int8 and values.shape[2] == 2:
        alleles[...] = values
    else:
        if values.size and values.max() > MOST_ALLELES - 1:
            raise InputError(f"The genotypes hold allele number {values.max()}; the limit is {MOST_ALLELES} alleles.")
        if values.dtype.kind == "i":
            values = np.where(values < ABSENT, MISSING, values)
        alleles[..., 0] = values[..., 0]
        alleles[..., 1] = values[..., 1] if values.shape[2] == 2 else ABSENT
    half = np.zeros(alleles.shape[:2], bool)
    cells = pairs(alleles)
    if np.count_nonzero(alleles < 0) != 2 * np.count_nonzero(cells == MISSING):
        no_first, diploid = (cells & 128) != 0, (cells >> 8) != ABSENT
        no_second = (cells < 0) & diploid
        half = (no_first != no_second) & diploid
        cells |= -(no_first | no_second).astype(np.int16)
    return Calls(alleles, phased if phased is not None and phased.any() else None), half


def pairs(alleles: np.ndarray) -> np.ndarray:
    """An int16 (markers, people) view with a call in each cell, which NumPy moves far faster.

    The first allele is the low byte, and a missing call is MISSING.
    """
    return alleles.view("<i2")[..., 0]


def unpair(cells: np.ndarray) -> np.ndarray:
    """The inverse of `pairs`."""
    return np.ascontiguousarray(cells).view(np.int8).reshape(*cells.shape, 2)


def heterozygous(alleles: np.ndarray) -> np.ndarray:
    """bool (markers, people)."""
    cells = pairs(alleles)
    return (cells >= 0) & ((cells >> 8) != (cells & 255))


def alt_copies(alleles: np.ndarray) -> np.ndarray:
    """The dosage that calls imply: float32 (markers, people), with all ALT alleles together."""
    cells = pairs(alleles)
    first, second = (cells & 255) > 0, np.where(cells < 0, (cells & 255) > 0, cells > 255)
    return np.where(cells == MISSING, np.float32("nan"), first.view(np.int8) + second.view(np.int8))


class ArraySource:
    """The calls of an array (variants, samples, ploidy 1 or 2), or (variants, haplotypes), read in blocks of rows.

    It may be NumPy's, Dask's, Zarr's, h5py's or scikit-allel's, whose `mask` and `is_phased` are honoured.
    `phased` (one bool, or one a call) overrides `is_phased`. Any array of two dimensions is taken as haplotypes if
    `haplotypes`. `shape` is (variants, samples), and `chunk_rows` the rows that are stored together.
    """

    def __init__(self, genotypes: Any, *, phased: Any = None, haplotypes: bool = False) -> None:
        wrapped = type(genotypes).__module__.startswith("allel.")
        values = genotypes.values if wrapped else genotypes
        if not hasattr(values, "shape") or not hasattr(values, "dtype"):
            try:
                values = np.asarray(values)
            except ValueError as error:
                raise InputError(f"The genotypes are not a rectangular array ({error}).") from error
        if any(size != size for size in values.shape):  # as Dask leaves it after a mask
            values = values.copy().compute_chunk_sizes()
        if h5py := sys.modules.get("h5py"):
            copyreg.pickle(h5py.Dataset, _reduce_hdf5)
        shape, self._counts = tuple(values.shape), "AlleleCounts" in type(genotypes).__name__
        shape = (*shape[:2], 2) if self._counts and len(shape) == 3 else shape
        if len(shape) not in (2, 3) or shape[2:] not in ((), (1,), (2,)):
            raise InputError(f"The genotypes must have the shape (variants, samples, ploidy 1 or 2), not {shape}.")
        if len(shape) == 2 and not haplotypes and "Haplotype" not in type(genotypes).__name__:
            raise InputError(
                f"The genotypes have the shape {shape}, which could be allele counts or haplotypes. Give "
                "(variants, samples, 2) for diploids, and (variants, samples, 1) or a HaplotypeArray for haploids."
            )
        if np.dtype(values.dtype).kind not in "iub":
            raise InputError(f"The genotypes must be whole allele numbers, with -1 for missing, not {values.dtype}.")
        self._values = values
        self._mask = getattr(genotypes, "mask", None) if wrapped else None
        self._phased: Any = getattr(genotypes, "is_phased", None) if phased is None and wrapped else phased
        if (given := tuple(np.shape(False if self._phased is None else self._phased))) not in ((), shape[:2]):
            raise InputError(f"`phased` must be True, False or of the shape {shape[:2]}, not {given}.")
        chunk = getattr(values, "chunksize", None) or getattr(values, "chunks", None)
        self.shape, self.chunk_rows = (int(shape[0]), int(shape[1])), int(chunk[0]) if chunk else 1

    def read(self, start: int, stop: int) -> Calls:
        return self.read_with_half_calls(start, stop)[0]

    def read_with_half_calls(self, start: int, stop: int, padded: Any = slice(0)) -> tuple[Calls, np.ndarray]:
        """The calls of rows `start:stop`, and where the half calls were.

        scikit-allel pads a haploid call with -1. It is read so in a row without any second allele, and in the rows
        `padded` of the block.
        """
        values = np.atleast_3d(_rows(self._values, start, stop))
        values = _from_counts(values) if self._counts else values
        if values.shape[2] == 2 and values.size:
            haploid = values[:, :_PROBE, 1].max(axis=1) < 0
            haploid[haploid] = values[haploid, :, 1].max(axis=1) < 0
            haploid[padded] = True
            if haploid.any():
                values = values.astype(np.promote_types(values.dtype, np.int8))
                values[..., 1][haploid[:, None] & (values[..., 1] < 0)] = ABSENT
        phased: np.ndarray | None
        if np.ndim(self._phased):
            phased = _rows(self._phased, start, stop).astype(bool)
        else:
            phased = np.ones(values.shape[:2], bool) if self._phased else None
        calls, half = tidy_calls(values, phased)
        if self._mask is not None:
            pairs(calls.alleles)[_rows(self._mask, start, stop).astype(bool)] = MISSING
        return calls, half


def _from_counts(counts: np.ndarray) -> np.ndarray:
    """Calls from each allele's copies (variants, samples, alleles)."""
    total, last = counts.sum(axis=2), counts.shape[2] - 1 - (counts[..., ::-1] > 0).argmax(axis=2)
    if total.size and total.max() > 2:
        raise InputError(f"The allele counts hold a call of {total.max()} alleles. Calls may have one or two.")
    first = np.where(total > 0, (counts > 0).argmax(axis=2), MISSING)
    return np.stack([first, np.select([total == 2, total == 1], [last, ABSENT], MISSING)], axis=2)


def _reduce_hdf5(dataset: Any) -> tuple[Any, ...]:
    """An HDF5 array travels to a worker as the name of its file."""
    if dataset.file.driver in ("core", "fileobj"):
        raise InputError("An HDF5 array that is in memory cannot be sent to workers. Save it, or pass a NumPy array.")
    dataset.file.flush()
    return _open_hdf5, (os.path.abspath(dataset.file.filename), dataset.name)


def _open_hdf5(path: str, name: str) -> Any:
    h5py = import_module("h5py")
    with suppress(OSError):  # the writer may still hold its lock
        return h5py.File(path, "r")[name]
    return h5py.File(path, "r", locking=False)[name]


def _rows(array: Any, start: int, stop: int) -> np.ndarray:
    block = array[start:stop]
    if hasattr(block, "compute"):  # parallelism is one level, above this
        block = block.compute(scheduler="synchronous")
    return np.ma.filled(block.astype(np.int16), MISSING) if np.ma.isMA(block) else np.asarray(block)
