"""The options of `read_study`, checked."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from allel_retroarg.errors import InputError

Names = str | int | Iterable[str | int] | None


def names(value: Names) -> tuple[str, ...]:
    """A list of names from a list, or from text with commas."""
    if value is None:
        return ()
    parts = value.split(",") if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
    return tuple(name for part in parts if (name := str(part).strip()))


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


@dataclass(frozen=True)
class Options:
    """What the readers need to know of the user's choices; `read_study` describes each."""

    trait: tuple[str, ...] = ()
    case: tuple[str, ...] = ()
    control: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    trait_type: Any = None
    missing: tuple[str, ...] | None = None
    id_column: str | None = None
    covariates: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    strata: tuple[str, ...] = ()
    sex: str | None = None
    min_call_rate: float | None = None
    min_sample_call_rate: float = 0.0
    min_maf: float = 0.0
    min_gq: float = 0.0
    min_dp: float = 0.0
    keep_filtered: bool = False
    phased: bool | None = None

    def __post_init__(self) -> None:
        limits = {"min_call_rate": 1, "min_sample_call_rate": 1, "min_maf": 0.5, "min_gq": 1e6, "min_dp": 1e6}
        for name, highest in limits.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 <= float(value) <= highest):
                raise InputError(f"--{name.replace('_', '-')} must be a number from 0 to {highest:,}, not {value!r}.")

    @property
    def masks(self) -> dict[str, float]:
        """The least value that a call may have in each FORMAT field."""
        return {field: least for field, least in (("GQ", self.min_gq), ("DP", self.min_dp)) if least}
