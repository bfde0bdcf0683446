"""Cholesky factors in float32, by SciPy's LAPACK.

SciPy's own wrappers hold the GIL, which would stop the other threads, so the routines are called through ctypes.
Arrays are in C order, which LAPACK sees transposed.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

Product = Callable[..., np.ndarray]


@cache
def _routine(library: str, name: str, arguments: int) -> Any:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _int(value: int) -> Any:
    return ctypes.byref(ctypes.c_int(value))


def cholesky(matrix: np.ndarray) -> np.ndarray:
    """L in the lower triangle of a symmetric `matrix`, which it overwrites if that is float32 in C order."""
    factor, fault = np.require(matrix, np.float32, ["C", "W"]), ctypes.c_int(0)
    _routine("lapack", "spotrf", 5)(b"U", _int(len(factor)), factor.ctypes, _int(len(factor)), ctypes.byref(fault))
    if fault.value:
        raise np.linalg.LinAlgError("The matrix is not positive definite.")
    return factor


def multiply(factor: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """L times `columns` (rows, k)."""
    return _apply("strmm", b"N", factor, columns)


def solve(factor: np.ndarray, columns: np.ndarray, *, transposed: bool = False) -> np.ndarray:
    """The inverse of L, or of its transpose, times `columns` (rows, k)."""
    return _apply("strsm", b"T" if transposed else b"N", factor, columns)


def _apply(name: str, transpose: bytes, factor: np.ndarray, columns: np.ndarray) -> np.ndarray:
    out = np.array(columns, np.float32, order="C")
    rows, count, one = _int(len(factor)), _int(out.shape[1]), ctypes.byref(ctypes.c_float(1))
    if out.size:
        _routine("blas", name, 11)(
            b"R", b"U", transpose, b"N", count, rows, one, factor.ctypes, rows, out.ctypes, count
        )
    return out
