"""The files that a list of candidate variants leaves under a prefix."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import polars as pl

from allel_retroarg import __version__
from allel_retroarg.engine.result import ScanResult
from allel_retroarg.export.summary import input_paths
from allel_retroarg.export.tables import format_table
from allel_retroarg.files import Content, PathLike, prefixed, write_files

FORMAT_VERSION = 1
_TABLE, _FIGURES, _RECORD = "candidates.tsv", ("candidates.png", "candidates.html"), "candidates.json"


def candidate_paths(prefix: PathLike, figures: bool = True) -> list[Path]:
    """The table, the figure, the report and the record. None has the name of a scan's file."""
    return [prefixed(prefix, ending) for ending in (_TABLE, *_FIGURES * figures, _RECORD)]


def write_candidates(
    result: ScanResult,
    candidates: pl.DataFrame,
    prefix: PathLike,
    *,
    peak: int = 1,
    genes: pl.DataFrame | None = None,
    figures: bool = True,
    inputs: Iterable[PathLike] = (),
    name: str | None = None,
) -> list[Path]:
    """Write PREFIX.candidates.*, all or nothing. The report is the scan's, under its `name`, with the candidates."""
    inputs = list(inputs)
    files: dict[str, Content] = {_TABLE: format_table(candidates)}
    if figures:
        from allel_retroarg.export.figures.candidates import plot_candidates
        from allel_retroarg.export.figures.files import render
        from allel_retroarg.export.page import report

        picture = render(partial(plot_candidates, result, candidates, peak=peak, genes=genes))
        page = report(result, name or os.path.basename(prefix), genes=genes, candidates={peak: candidates})
        files |= zip(_FIGURES, (picture, page), strict=True)
    record = {
        "format_version": FORMAT_VERSION,
        "versions": {"allel_retroarg": __version__},
        "peak": result.peaks.filter(peak=peak).select("peak", "chrom", "pos", "ci_start", "ci_end").row(0, named=True),
        "absent_probability": 1 - candidates["probability"].sum(),
        "credible_set": candidates["in_credible_set"].sum(),
        "inputs": list(map(str, inputs)),
    }
    return write_files(prefix, files, input_paths(result, inputs), (_RECORD, record))
