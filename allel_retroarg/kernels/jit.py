"""The package's one JIT decorator.

Numba's cache does not notice an edit to a helper in another file, so keep helpers in their callers' file.
"""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a serial, GIL-free kernel on first use: `@kernel` or `@kernel(fastmath=True)`."""

    def wrap(function: Callable[..., Any]) -> Any:
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            return numba.njit(cache=True, **settings)(function)
        except RuntimeError:  # no writable folder for the cache
            return numba.njit(**settings)(function)

    return wrap if function is None else wrap(function)
