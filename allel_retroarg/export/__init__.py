"""Results to tables, tracks, figures and the report.

Names are imported on first use, so that reading or writing tables does not load matplotlib.
"""

from importlib import import_module
from typing import Any

from allel_retroarg.export.results import check_outputs, output_paths, read_results, redraw, write_results
from allel_retroarg.export.tracks import bedgraph, carriers_bed, gwas, lod_cells, peaks_bed, write_bigwig

_HOMES = {
    "plot_candidates": "figures.candidates",
    "write_candidates": "candidates",
    "plot_carriers": "figures.region",
    "plot_genome": "figures.genome",
    "plot_overview": "figures.files",
    "plot_qq": "figures.genome",
    "plot_region": "figures.region",
    "plot_relatedness": "figures.relatedness",
    "report": "page",
    "write_figure": "figures.files",
    "plot_arg": "figures.arg",
    "plot_genealogy": "figures.arg",
    "plot_ibd": "figures.arg",
    "plot_power": "figures.power",
    "plot_roc": "figures.power",
    "write_power": "power_files",
    "write_replication": "replication",
    "write_reproduction": "power_files",
    "write_simulation": "simulated",
}
__all__ = ["check_outputs", "output_paths", "read_results", "redraw", "write_results", "warm_up"]  # noqa: RUF022
__all__ += ["bedgraph", "carriers_bed", "gwas", "lod_cells", "peaks_bed", "write_bigwig"]
__all__ += _HOMES


def warm_up() -> None:
    """Load what the figures and the report need. A caller may run this on a thread while the scan runs."""
    import_module(f"{__name__}.page").template()


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
