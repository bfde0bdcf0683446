"""Results to tables, tracks, figures and the report.

Names are imported on first use, so that reading or writing tables does not load matplotlib.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from allel_retroarg.export.results import check_outputs, output_paths, read_results, redraw, write_results
from allel_retroarg.export.tracks import bedgraph, carriers_bed, gwas, lod_cells, peaks_bed, write_bigwig

if TYPE_CHECKING:
    from allel_retroarg.export.figures.arg import plot_arg, plot_genealogy, plot_ibd
    from allel_retroarg.export.figures.files import plot_overview, write_figure
    from allel_retroarg.export.figures.genome import plot_genome, plot_qq
    from allel_retroarg.export.figures.power import plot_power, plot_roc
    from allel_retroarg.export.figures.region import plot_carriers, plot_region
    from allel_retroarg.export.page import report
    from allel_retroarg.export.power_files import write_power, write_reproduction
    from allel_retroarg.export.replication import write_replication
    from allel_retroarg.export.simulated import write_simulation

_HOMES = {
    "plot_carriers": "figures.region",
    "plot_genome": "figures.genome",
    "plot_overview": "figures.files",
    "plot_qq": "figures.genome",
    "plot_region": "figures.region",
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
__all__ = [
    "bedgraph",
    "carriers_bed",
    "check_outputs",
    "gwas",
    "lod_cells",
    "output_paths",
    "peaks_bed",
    "plot_arg",
    "plot_carriers",
    "plot_genealogy",
    "plot_genome",
    "plot_ibd",
    "plot_overview",
    "plot_power",
    "plot_qq",
    "plot_region",
    "plot_roc",
    "read_results",
    "redraw",
    "report",
    "warm_up",
    "write_bigwig",
    "write_figure",
    "write_power",
    "write_replication",
    "write_reproduction",
    "write_results",
    "write_simulation",
]  # fmt: skip


def warm_up() -> None:
    """Load what the figures and the report need. A caller may run this on a thread while the scan runs."""
    import_module(f"{__name__}.page").template()


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
