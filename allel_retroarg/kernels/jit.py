"""The package's one JIT decorator.

Numba's cache does not notice an edit to a helper in another file, so keep helpers in their callers' file.
"""

import gc
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache


class _Cache(FunctionCache):
    """On a full disk, the kernel runs without being saved."""

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _CollectorPause(event.Listener):
    """Python's garbage collector would take an eighth of the time to compile."""

    def __init__(self) -> None:
        self._paused: list[bool] = []

    def on_start(self, compiling: Any) -> None:
        self._paused.append(
            str(compiling.data["dispatcher"].py_func.__module__).startswith("allel_retroarg") and gc.isenabled()
        )
        if self._paused[-1]:
            gc.disable()

    def on_end(self, compiling: Any) -> None:
        if self._paused.pop():
            gc.enable()


event.register("numba:compile", _CollectorPause())


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile a serial, GIL-free kernel on first use: `@kernel` or `@kernel(fastmath=True)`."""

    def wrap(function: Callable[..., Any]) -> Any:
        settings = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
        compiled = numba.njit(**settings)(function)
        with suppress(RuntimeError):  # no writable folder for the cache
            compiled._cache = _Cache(function)  # what cache=True does
        return compiled

    return wrap if function is None else wrap(function)


def bare_kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """A kernel that makes no array of its own. Without Numba's reference counts it compiles much sooner."""
    return kernel(function, _nrt=False, **options)
