"""Check a scan's options."""

from typing import Any

from allel_retroarg.engine.run import available_cores
from allel_retroarg.errors import InputError, whole_number

MOST_PERMUTATIONS = 10**7
MOST_REFINEMENT = 10**10


def check_options(permutations: Any, refine: Any, seed: Any, threads: Any) -> int:
    """Refuse what can be refused before any data are read, and return the number of threads."""
    whole_number("permutations", permutations, 0, MOST_PERMUTATIONS, "Use refine for small p-values at the peaks.")
    whole_number("refine", refine, 0, MOST_REFINEMENT, "Use fewer.")
    if refine and not 0 < permutations <= refine:
        raise InputError(
            f"refine is the most relabellings that a peak may get, going on from the {permutations:,} permutations. "
            "Give at least one permutation, and a larger number to refine, such as 1000000."
        )
    if seed is not None:
        whole_number("seed", seed, 0, 2**64 - 1, "Choose a smaller one.")
    return available_cores() if threads is None else whole_number("threads", threads, 1, 4096, "Use a Dask cluster.")
