"""Check a scan's options, and turn them into a method."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.mapping.execution import available_cores
from allel_retroarg.mapping.method import Method
from allel_retroarg.model.penetrance import Model
from allel_retroarg.model.study import Study

METHODS = ("founder", "clod", "lod", "plod")
MOST_PERMUTATIONS = 10**7
MOST_REFINEMENT = 10**10


def check_options(method: str, window: Any, permutations: Any, refine: Any, seed: Any, threads: Any) -> int:
    """Refuse what can be refused before any data are read, and return the number of threads."""
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. Choose one of {', '.join(METHODS)}.")
    _refuse_for_founder(method, {"window": window})
    _whole("permutations", permutations, 0, MOST_PERMUTATIONS, "Use refine for small p-values at the peaks.")
    _whole("refine", refine, 0, MOST_REFINEMENT, "Use fewer.")
    if refine and not 0 < permutations <= refine:
        raise InputError(
            f"refine is the most relabellings that a peak may get, going on from the {permutations:,} permutations. "
            "Give at least one permutation, and a larger number to refine, such as 1000000."
        )
    if seed is not None:
        _whole("seed", seed, 0, 2**64 - 1, "Choose a smaller one.")
    return available_cores() if threads is None else _whole("threads", threads, 1, 4096, "Use a Dask cluster.")


def _whole(name: str, value: Any, least: int, most: int, fix: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number, {least} or more; it is {value!r}.")
    if value > most:
        raise LimitError(f"{name} is {value:,}, and the limit is {most:,}. {fix}")
    return int(value)


def _refuse_for_founder(method: str, options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if method == "founder" and value is not None:
            users = "plod" if name == "subsets" else "clod, lod or plod"
            raise InputError(f"The founder scan takes no {name}. Leave that out, or choose the method {users}.")


def choose_method(
    name: str, study: Study, model: Model | None, window: int | None, allele_frequency: Any, subsets: Any
) -> Method:
    """The method of that name, fitted to the study's size. Each loads only its own kernels."""
    if not isinstance(model, Model | None):
        raise InputError(f"model must be a Model, such as Model(0.1, (0.001, 0.002, 0.004)); it is {model!r}.")
    _refuse_for_founder(name, {"allele_frequency": allele_frequency, "subsets": subsets})
    if name == "founder":
        from allel_retroarg.mapping.founder.method import FounderScan

        return FounderScan(model)

    from allel_retroarg.mapping.windows import window_method

    return window_method(
        name,
        phenotype=study.phenotype,
        markers=len(study.markers),
        model=model,
        window=window,
        allele_frequency=allele_frequency,
        subsets=subsets,
        longest_contig=int(study.markers["chrom"].unique_counts().to_numpy().max()),
    )
