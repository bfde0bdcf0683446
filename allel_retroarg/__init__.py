"""Map untyped founder mutations from case-control genotypes.

Public names are imported on first use, so that `retroarg --help` loads neither Numba nor Polars.
"""

import logging
from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_SUBPACKAGES = ("ascertainment", "export", "simulation")
_HOMES = {
    "Cohort": "model.cohort",
    "Founder": "mapping.replication.saved",
    "GeneticMap": "model.genetic_map",
    "InputError": "errors",
    "LimitError": "errors",
    "Model": "model.penetrance",
    "NormalPenetrance": "model.penetrance",
    "OrdinalPenetrance": "model.penetrance",
    "Replication": "mapping.replication.result",
    "RetroargError": "errors",
    "ScanResult": "mapping.result",
    "Similarity": "mapping.similarity",
    "Study": "model.study",
    "ibd_similarity": "mapping.similarity",
    "merge": "mapping.merge",
    "read_cohort": "readers.cohort",
    "read_genes": "readers.genes",
    "read_study": "readers.study",
    "replicate": "mapping.replication.replicate",
    "scan": "mapping.scan",
}
__all__ = [*_HOMES, *_SUBPACKAGES]

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
