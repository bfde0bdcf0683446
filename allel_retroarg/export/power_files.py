"""Power studies, and the reproduction of the paper, as tables and figures."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import polars as pl

from allel_retroarg.export.figures.files import render
from allel_retroarg.export.figures.power import plot_power_study, plot_score_curves
from allel_retroarg.export.tables import format_table
from allel_retroarg.files import PathLike, write_files
from allel_retroarg.simulation.paper import Reproduction
from allel_retroarg.simulation.planning import Power

POWER_ENDINGS = ("power.tsv", "roc.tsv", "studies.tsv", "power.png")
PAPER_ENDINGS = ("figure6.png", "figure7.png", "figure8.png", "table1.tsv", "roc.tsv")


def write_power(result: Power, prefix: PathLike, *, inputs: Iterable[PathLike] = ()) -> list[Path]:
    """Write PREFIX.power.tsv, .roc.tsv, .studies.tsv and .power.png, all or none, and return their paths."""
    tables = map(format_table, (result.table, result.roc(), result.studies))
    contents = [*tables, render(partial(plot_power_study, result))]
    return write_files(prefix, zip(POWER_ENDINGS, contents, strict=True), inputs)


def write_reproduction(result: Reproduction, prefix: PathLike, *, dpi: int = 300) -> list[Path]:
    """Write PREFIX.figure6.png, .figure7.png, .figure8.png, .table1.tsv and .roc.tsv, and return their paths."""
    drawings = [
        partial(plot_score_curves, result.curves),
        *(partial(plot_power_study, r) for r in result.rocs.values()),
    ]
    roc = pl.concat(r.roc().select(pl.lit(figure).alias("figure"), pl.all()) for figure, r in result.rocs.items())
    contents = [*(render(draw, dpi=dpi) for draw in drawings), format_table(result.table), format_table(roc)]
    return write_files(prefix, zip(PAPER_ENDINGS, contents, strict=True))
