"""Each operation on lanes against NumPy's."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from allel_retroarg.kernels import lanes
from allel_retroarg.kernels.lanes import WIDTH, cast, full, load, store, view, where


def numbers(dtype, seed):
    """Two vectors over the type's range, equal in some lanes."""
    rng = np.random.default_rng(seed)
    if dtype == np.float32:
        values = rng.normal(0, 100, (2, WIDTH)).astype(dtype)
    else:
        values = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (2, WIDTH), dtype, endpoint=True)
    values[1, ::5] = values[0, ::5]
    return values


@numba.njit
def common(values, out):
    a, b = load(values, (0, 0)), load(values, (1, 0))
    store(out, (0, 0), a + b)
    store(out, (1, 0), a - b)
    store(out, (2, 0), a * b)
    store(out, (3, 0), min(a, b))
    store(out, (4, 0), max(a, b))
    store(out, (5, 0), where(a == b, a, 7))
    store(out, (6, 0), where(a == b, 7, b))
    store(out, (7, 0), where(a == values[0, 3], values[0, 1], 7))
    store(out, (8, 0), min(a * 3 + 5, 90))
    store(out, (9, 0), full(values[1, 2]))
    return lanes.least(a), lanes.total(a)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint32, np.float32])
def test_arithmetic_comparisons_and_reductions(dtype):
    for seed in range(10):
        a, b = values = numbers(dtype, seed)
        out = np.empty((10, WIDTH), dtype)
        least, total = common(values, out)
        picks = [np.where(a == b, a, 7), np.where(a == b, 7, b), np.where(a == a[3], a[1], 7)]
        assert_array_equal(out[:8], [a + b, a - b, a * b, np.minimum(a, b), np.maximum(a, b), *picks])
        assert_allclose(out[8], np.minimum(a * 3 + 5, 90), atol=1e-4)
        assert_array_equal(out[9], b[2])
        assert least == a.min()
        assert total == pytest.approx(a.sum(dtype=dtype), abs=1e-3)


def test_bitwise_operations():
    @numba.njit
    def run(values, out):
        a, b = load(values, (0, 0)), load(values, (1, 0))
        store(out, (0, 0), a & b)
        store(out, (1, 0), a ^ b)
        store(out, (2, 0), a << 5)
        store(out, (3, 0), a & (1 << 31))
        return lanes.count_bits(values[0, 0])

    for seed in range(10):
        a, b = values = numbers(np.uint32, seed)
        out, word = np.empty((4, WIDTH), np.uint32), int(a[0])
        assert run(values, out) == word.bit_count()
        assert_array_equal(out, [a & b, a ^ b, a << 5, a & (1 << 31)])


def test_casts_views_and_division():
    @numba.njit
    def run(small, reals, whole_out, real_out):
        a, x, y = load(small, (0, 0)), load(reals, (0, 0)), load(reals, (1, 0))
        store(whole_out, (0, 0), cast(a, np.int32))
        store(whole_out, (1, 0), cast(x, np.int32))
        store(whole_out, (2, 0), view(y, np.int32))
        store(real_out, (0, 0), cast(a, np.float32))
        store(real_out, (1, 0), x / y)
        store(real_out, (2, 0), view(view(y, np.int32), np.float32))
        store(small, (1, 0), cast(view(y, np.int32), np.uint8))

    small, reals = numbers(np.uint8, 1), numbers(np.float32, 1)
    x, y = np.abs(reals[0], out=reals[0]), reals[1]
    whole_out, real_out = np.empty((3, WIDTH), np.int32), np.empty((3, WIDTH), np.float32)
    run(small, reals, whole_out, real_out)
    assert_array_equal(whole_out, [small[0], x.astype(np.int32), y.view(np.int32)])
    assert_array_equal(real_out, [small[0], x / y, y])
    assert_array_equal(small[1], y.view(np.int32).astype(np.uint8))


def test_a_store_touches_only_its_lanes_and_strided_arrays_are_refused():
    @numba.njit
    def move(values):
        store(values, (1, np.uint32(5)), load(values, (0, 3)))

    values = np.arange(4 * WIDTH, dtype=np.int16).reshape(2, -1)
    expected = values.copy()
    expected[1, 5 : 5 + WIDTH] = values[0, 3 : 3 + WIDTH]
    move(values)
    assert_array_equal(values, expected)
    with pytest.raises(numba.TypingError):
        move(values[:, ::2])
