"""Checks of single parameters, whose errors name the parameter."""

import math
from numbers import Real
from typing import Any

from allel_retroarg.errors import InputError, whole_number


def number(name: str, value: Any, least: float, most: float = math.inf, *, open_ends: bool = False) -> float:
    """`value` as a finite float from `least` to `most`."""
    if isinstance(value, Real) and math.isfinite(value):
        inside = least < float(value) < most if open_ends else least <= float(value) <= most
        if inside:
            return float(value)
    lower = f"above {least:,.10g}" if open_ends else f"at least {least:,.10g}"
    upper = "" if most == math.inf else f" and {'below' if open_ends else 'at most'} {most:,.10g}"
    raise InputError(f"{name} must be a number {lower}{upper}, not {value!r}.")


def whole(name: str, value: Any, least: int) -> int:
    """As `whole_number`, but sizes and positions may be written like 1e6."""
    return whole_number(name, int(value) if isinstance(value, float) and value.is_integer() else value, least)
