"""The retrospective ARG as a simulator: ascertained studies, their likelihood and their power.

Names are imported on first use, so that drawing a study loads neither Polars nor the scan.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from allel_retroarg.simulation.assumptions import conditions
    from allel_retroarg.simulation.history import History
    from allel_retroarg.simulation.markers import Markers
    from allel_retroarg.simulation.monte_carlo import Likelihood, likelihood
    from allel_retroarg.simulation.paper import reproduce
    from allel_retroarg.simulation.planning import Power, SampleSize, power, sample_size
    from allel_retroarg.simulation.study import Simulation, simulate

_NAMES = {
    "assumptions": ("conditions",),
    "history": ("History",),
    "markers": ("Markers",),
    "monte_carlo": ("Likelihood", "likelihood"),
    "paper": ("reproduce",),
    "planning": ("Power", "SampleSize", "power", "sample_size"),
    "study": ("Simulation", "simulate"),
}
__all__ = [
    "History", "Likelihood", "Markers", "Power", "SampleSize", "Simulation", "conditions", "likelihood", "power",
    "reproduce", "sample_size", "simulate",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _NAMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
