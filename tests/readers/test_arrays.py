"""One contract for every kind of array."""

import numpy as np
import pytest

import allel_retroarg as ra
from allel_retroarg.model.genotypes import ArraySource, SampleSubset

RAW = np.array([[[0, 1], [-1, 1], [1, -2]], [[2, 0], [1, -1], [-1, -2]], [[1, -1], [0, -1], [-1, -1]]], np.int8)
TIDY = [[[0, 1], [-1, -1], [1, -2]], [[2, 0], [-1, -1], [-1, -1]], [[1, -2], [0, -2], [-1, -1]]]


def kinds():
    import allel
    import dask.array

    stored = pytest.importorskip("zarr").array(RAW, chunks=(2, 3, 2))
    yield from (RAW, RAW.astype(np.int64), RAW.tolist(), np.asfortranarray(RAW), dask.array.from_array(RAW), stored)
    yield from (allel.GenotypeArray(RAW), allel.GenotypeDaskArray(RAW), allel.GenotypeChunkedArray(stored))


def test_every_kind_of_array_gives_the_same_calls():
    for array in kinds():
        source = SampleSubset(ArraySource(array), np.array([2, 0]))
        assert source.source.shape == (3, 3) and source.read(0, 3).phased is None
        assert source.read(1, 3).alleles.tolist() == [[row[2], row[0]] for row in TIDY[1:]]
        assert ArraySource(array).read(0, 3).alleles.tolist() == TIDY


def test_masks_phase_and_haploids():
    import allel

    genotypes = allel.GenotypeArray(RAW.copy())
    genotypes.mask, genotypes.is_phased = np.eye(3, dtype=bool), ~np.eye(3, dtype=bool)
    calls = ArraySource(genotypes).read(0, 1)
    assert calls.alleles.tolist() == [[[-1, -1], [-1, -1], [1, -2]]] and calls.phased.tolist() == [[False, True, True]]
    assert np.array_equal(genotypes.values, RAW) and ArraySource(genotypes, phased=False).read(0, 1).phased is None
    for haploid in (allel.HaplotypeArray(RAW[..., 0]), RAW[..., :1]):
        assert ArraySource(haploid).read(0, 1).alleles.tolist() == [[[0, -2], [-1, -1], [1, -2]]]


@pytest.mark.parametrize("array", [RAW[..., 0], RAW.astype(float), np.zeros((2, 2, 3), int), np.full((2, 2, 2), 200)])
def test_refusals(array):
    with pytest.raises(ra.InputError):
        ArraySource(array).read(0, 2)
