"""Map untyped founder mutations from case-control genotypes.

Public names are imported on first use, so that `retroarg --help` loads neither Numba nor Polars.
"""

import logging
import sys
from importlib import import_module
from types import ModuleType
from typing import Any

__version__ = "0.2.0"

_SUBPACKAGES = ("ascertainment", "export", "simulation")
_HOMES = {
    "Cohort": "model.cohort",
    "Founder": "finemap.replication.saved",
    "GeneticMap": "model.genetic_map",
    "InputError": "errors",
    "LimitError": "errors",
    "Model": "model.penetrance",
    "NormalPenetrance": "model.penetrance",
    "OrdinalPenetrance": "model.penetrance",
    "Replication": "finemap.replication.result",
    "RetroargError": "errors",
    "ScanResult": "engine.result",
    "Similarity": "finemap.similarity",
    "Studies": "model.study",
    "Study": "model.study",
    "candidates": "finemap.candidates",
    "fine_map": "fine_map",
    "ibd_similarity": "finemap.similarity",
    "merge": "engine.merge",
    "read_cohort": "readers.study",
    "read_genes": "readers.genes",
    "read_map": "readers.map_choice",
    "read_study": "readers.study",
    "replicate": "finemap.replication.replicate",
    "scan": "scan",
}
__all__ = [*_HOMES, *_SUBPACKAGES]

logging.getLogger(__name__).addHandler(logging.NullHandler())


class _Package(ModuleType):
    """Keeps `scan` the function: importing the module of that name would otherwise put the module in its place."""

    def __setattr__(self, name: str, value: Any) -> None:
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
