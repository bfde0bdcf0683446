"""The package's one family of exceptions."""

import math
from collections.abc import Iterable
from importlib import import_module
from numbers import Integral
from types import ModuleType
from typing import Any


class RetroargError(Exception):
    """A fault that the user can mend. Its message gives the file, the place, the cause and the fix."""


class InputError(RetroargError, ValueError):
    """A file, array or option that cannot be used as it is."""


class LimitError(InputError):
    """A job past one of the stated limits of size."""


class OutputError(RetroargError, OSError):
    """A result that could not be written."""


class MissingExtraError(RetroargError, ImportError):
    """A feature whose optional package is not installed."""


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional package, or say which extra supplies it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module}, which is not installed. "
            f'Install the extra allel_retroarg[{extra}]: in a clone, pip install ".[{extra}]".'
        ) from error


def counted(count: int, noun: str, plural: str = "") -> str:
    """For example "1 contig" or "1,000 contigs"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items for a message, with a count of the rest."""
    texts = [str(item) for item in items]
    shown = ", ".join(text if len(text) <= 250 else f"{text[:250]}..." for text in texts[:most])
    return f"{shown} and {len(texts) - most:,} more" if len(texts) > most else shown or "none"


def is_whole(value: object) -> bool:
    """Whether a value is an integer of Python's or NumPy's, and not a bool."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def whole_number(name: str, value: Any, least: int, most: float = math.inf, fix: str = "Use fewer.") -> int:
    """An option that must be a whole number from `least` to the limit `most`."""
    if not is_whole(value) or value < least:
        raise InputError(f"{name} must be a whole number, {least} or more; it is {value!r}.")
    if value > most:
        raise LimitError(f"{name} is {value:,}, and the limit is {most:,}. {fix}")
    return int(value)
