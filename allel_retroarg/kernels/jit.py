"""The package's one JIT decorator.

Numba's cache does not notice an edit to a helper in another file, so keep helpers in their callers' file.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _Cache(FunctionCache):
    """On a full disk, the kernel runs without being saved."""

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a serial, GIL-free kernel on first use: `@kernel` or `@kernel(fastmath=True)`."""

    def wrap(function: Callable[..., Any]) -> Any:
        settings = {"nogil": True, "error_model": "numpy", **options}
        compiled = numba.njit(**settings)(function)
        with suppress(RuntimeError):  # no writable folder for the cache
            compiled._cache = _Cache(function)  # what cache=True does
        return compiled

    return wrap if function is None else wrap(function)
