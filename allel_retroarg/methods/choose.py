"""From a method's name and options to the method."""

from collections.abc import Mapping
from typing import Any

from allel_retroarg.errors import InputError
from allel_retroarg.methods.protocol import Method
from allel_retroarg.model.penetrance import Model
from allel_retroarg.model.study import Study

METHODS = ("founder", "clod", "lod", "plod")
PUBLISHED = ("lod", "plod")


def check_method(name: str, window: Any) -> None:
    """Refuse what can be refused before any data are read."""
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose one of {', '.join(METHODS)}.")
    _refuse_for_founder(name, {"window": window})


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
        from allel_retroarg.methods.founder.method import FounderScan

        return FounderScan(model)

    if model is not None and model.mode is not None:
        raise InputError(f"Only the founder scan takes a mode. For {name}, give a frequency and three penetrances.")
    from allel_retroarg.methods.windows import window_method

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
