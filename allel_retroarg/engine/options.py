"""Check a scan's options."""

from dataclasses import dataclass
from typing import Any

from allel_retroarg.engine.run import available_cores
from allel_retroarg.errors import InputError, LimitError, whole_number
from allel_retroarg.model.penetrance import Model

MOST_PERMUTATIONS = 10**7
MOST_REFINEMENT = 10**10
MOST_LABELS = 4 * 10**9  # people times permutations


@dataclass(frozen=True)
class ScanOptions:
    """The arguments of `scan` that shape its results."""

    method: str
    model: Model | None
    window: int | None
    allele_frequency: Any
    subsets: Any
    permutations: int
    refine: int
    fine_map: bool

    @property
    def by_marker(self) -> bool:
        """Whether some value is given for each marker."""
        mutation = 0.0 if self.model is None else self.model.mutation_probability
        return self.allele_frequency is not None or isinstance(mutation, tuple)

    def check_size(self, people: int) -> None:
        if people * self.permutations > MOST_LABELS:
            raise LimitError(
                f"{self.permutations:,} permutations of {people:,} samples are too many: the limit of their product "
                f"is {MOST_LABELS:,}. Use fewer, and `refine` for small p-values at the peaks."
            )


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
