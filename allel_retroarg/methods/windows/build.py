"""From the user's options to a window method, refusing at once what it could not honour or finish."""

from math import comb
from typing import Any

import numpy as np

from allel_retroarg.errors import InputError, LimitError, is_whole
from allel_retroarg.methods.windows.clod import Clod
from allel_retroarg.methods.windows.lod import Lod
from allel_retroarg.methods.windows.plod import Plod
from allel_retroarg.methods.windows.sliding import Sliding
from allel_retroarg.model.penetrance import Model, NormalPenetrance
from allel_retroarg.model.phenotype import Phenotype

WINDOW_METHODS = ("clod", "lod", "plod")
DEFAULT_WINDOW = 8
WIDEST_WINDOW = {"clod": 20, "lod": 20, "plod": 200}
LARGEST_SUBSET = 8
MOST_STATES = 8 * 10**8  # subsets times 4^size: all the pairs of 10,000 people


def window_method(
    name: str,
    *,
    phenotype: Phenotype,
    markers: int,
    model: Model | None = None,
    window: int | None = None,
    allele_frequency: Any = None,
    subsets: Any = None,
    longest_contig: int | None = None,
) -> Sliding:
    """The method `name` for a study with this many `markers`, of which `longest_contig` are on one contig."""
    if name not in WINDOW_METHODS:
        raise InputError(f"The window methods are {', '.join(WINDOW_METHODS)}; there is none called {name!r}.")
    if name != "clod" and phenotype.covariates is not None:
        raise InputError(f"The method {name} cannot adjust for covariates. Use founder or clod, or give strata.")
    if name != "plod" and subsets is not None:
        raise InputError(f"`subsets` belongs to the method plod, not to {name}. Leave it out, or use plod.")
    _check_model(model, phenotype, markers)
    common = (
        _window(name, window, longest_contig or markers),
        model,
        _frequencies(allele_frequency, markers),
        (model or Model).generations,
        np.array((model or Model).mutation_probability),
    )
    if name == "plod":
        return Plod(*common, _subsets(2 if subsets is None else subsets, len(phenotype.values)))
    return Lod(*common) if name == "lod" else Clod(*common)


def _check_model(model: Model | None, phenotype: Phenotype, markers: int) -> None:
    if model is None:
        return
    if not isinstance(model, Model):
        raise InputError(f"`model` must be a Model, such as Model(0.1, (0.001, 0.002, 0.004)); it is {model!r}.")
    if isinstance(model.mutation_probability, tuple) and len(model.mutation_probability) != markers:
        raise InputError(
            f"The model has {len(model.mutation_probability)} values of mutation_probability for {markers} markers. "
            "Give one for each marker, or one for all."
        )
    if model.penetrance is None:
        return
    if phenotype.kind == "psi":
        raise InputError("The ψ matrix and the model both give a penetrance. Leave the model's out.")
    if phenotype.kind == "binary" and isinstance(model.penetrance, NormalPenetrance):
        raise InputError("The trait is binary, but the model is for measurements. Give three penetrances.")
    model.copies_given(phenotype.values)


def _window(name: str, window: Any, markers: int) -> int:
    if window is None:
        return DEFAULT_WINDOW
    if not is_whole(window) or window < 1:
        raise InputError(f"`window` must be a whole number of markers, 1 or more; it is {window!r}.")
    if min(window, markers) > WIDEST_WINDOW[name]:
        advice = "" if name == "plod" else ", as each marker doubles the work"
        raise LimitError(
            f"A window of {window} markers is too wide for {name}: the limit is {WIDEST_WINDOW[name]}{advice}. "
            "Use a smaller one, or the method founder, which has no window."
        )
    return int(window)


def _frequencies(given: Any, markers: int) -> np.ndarray | None:
    if given is None:
        return None
    wanted = f"`allele_frequency` must be an ALT frequency from 0 to 1 for each of the {markers} markers"
    try:
        values = np.array(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{wanted} ({error}).") from error
    if values.shape not in ((), (markers,)):
        raise InputError(f"{wanted}; its shape is {values.shape}.")
    values = np.full(markers, values)
    if (wrong := (values < 0) | (values > 1)).any():
        raise InputError(f"{wanted}; that of marker {wrong.argmax() + 1} is {values[wrong][0]:g}.")
    return values


def _subsets(subsets: Any, people: int) -> int | tuple[np.ndarray, ...]:
    if is_whole(subsets):
        if not 1 <= subsets <= people:
            raise InputError(f"`subsets` must be a size from 1 to the {people} samples; it is {subsets}.")
        _check_work({int(subsets): comb(people, subsets)})
        return int(subsets)
    wanted = f"`subsets` must be a size, or lists of different samples, numbered from 0 to {people - 1}"
    by_size: dict[int, list[list[int]]] = {}
    try:
        for subset in map(list, subsets):
            if not subset or len(set(subset)) < len(subset) or not all(is_whole(v) and 0 <= v < people for v in subset):
                raise InputError(f"{wanted}; it holds {subset!r}.")
            by_size.setdefault(len(subset), []).append(subset)
    except TypeError as error:
        raise InputError(f"{wanted} ({error}).") from error
    if not by_size:
        raise InputError(f"{wanted}; it is empty.")
    _check_work({size: len(listed) for size, listed in by_size.items()})
    return tuple(np.array(listed, np.int64) for listed in by_size.values())


def _check_work(counts: dict[int, int]) -> None:
    """`counts` is the number of subsets of each size."""
    size = max(counts)
    if size > LARGEST_SUBSET:
        raise LimitError(f"A subset of {size} samples is too large: the limit is {LARGEST_SUBSET}. Use smaller ones.")
    if sum(count * 4**each for each, count in counts.items()) > MOST_STATES:
        raise LimitError(
            f"{sum(counts.values()):,} subsets are too many for plod: at size {size} the limit is "
            f"{MOST_STATES // 4**size:,}. Use smaller subsets, list some of them, or use clod."
        )
