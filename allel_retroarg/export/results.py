"""The set of files that a run leaves under one prefix."""

import json
import logging
import math
import os
import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from importlib import metadata
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from allel_retroarg import __version__
from allel_retroarg.engine.result import ScanResult
from allel_retroarg.errors import InputError
from allel_retroarg.export import tracks
from allel_retroarg.export.summary import input_paths
from allel_retroarg.export.tables import column_types, format_table, parse_table
from allel_retroarg.files import Content, PathLike, check_targets, checksum, prefixed, write_files

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2  # version 1 has no table of relatedness

_RECORD = "run.json"
_TABLES = {
    "table": "scan.tsv",
    "peaks": "peaks.tsv",
    "single_marker": "single_marker.tsv",
    "carriers": "carriers.tsv",
    "founders": "founders.tsv",
    "samples": "relatedness.tsv",
    "maxima": "maxima.tsv",
}
_MAXIMA = {"maxima": "lod", "single_marker_maxima": "single_marker"}
_TRACKS = ("lod.bedgraph", "peaks.bed", "carriers.bed")
_FIGURES = ("png", "html")
_BIGWIG = "lod.bw"
_GWAS = ("gwas", "scan.gwas")
_RESTORE = "Restore it, or scan again under another prefix."
_PACKAGES = ("numpy", "numba", "scipy", "polars", "scikit-allel", "cyvcf2", "bed-reader", "matplotlib")


class _Record(msgspec.Struct):
    """What `read_results` needs of PREFIX.run.json."""

    versions: dict[str, str]
    p_value: float | None
    settings: dict[str, Any]
    audit: dict[str, Any]
    contig_lengths: dict[str, int]
    columns: dict[str, dict[str, str]]
    outputs: dict[str, str]


class _Version(msgspec.Struct):
    format_version: int


def output_paths(prefix: PathLike, *, figures: bool = True, bigwig: bool = False, gwas: bool = False) -> list[Path]:
    """The files that `write_results` writes with these options."""
    endings = [*_TABLES.values(), *_TRACKS, *_FIGURES * figures, *[_BIGWIG] * bigwig, *_GWAS * gwas, _RECORD]
    return [prefixed(prefix, ending) for ending in endings]


def check_outputs(
    prefix: PathLike, inputs: Iterable[PathLike] = (), *, figures: bool = True, bigwig: bool = False, gwas: bool = False
) -> None:
    """Raise now what `write_results` would raise after the scan. Nothing is left on disk."""
    check_targets(output_paths(prefix, figures=figures, bigwig=bigwig, gwas=gwas), inputs)
    if bigwig:
        tracks.require_bigwig()


def _views(
    result: ScanResult, name: str, genes: pl.DataFrame | None, figures: bool, bigwig: bool, gwas: bool, version: str
) -> Iterator[tuple[str, Content]]:
    """(ending, content) of the files that can be made again from the tables."""
    texts = tracks.bedgraph(result, f"{name} LOD"), tracks.peaks_bed(result), tracks.carriers_bed(result)
    yield from zip(_TRACKS, texts, strict=True)
    if gwas:
        yield from zip(_GWAS, (tracks.gwas(result), tracks.gwas(result, "scan")), strict=True)
    if figures:
        from allel_retroarg.export.page import overview_and_page  # matplotlib loads only when needed

        yield from zip(_FIGURES, overview_and_page(result, name, genes, version), strict=True)
    if bigwig:
        yield _BIGWIG, partial(tracks.store_bigwig, result)


def _versions() -> dict[str, str]:
    versions = {"allel_retroarg": __version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def write_results(
    result: ScanResult,
    prefix: PathLike,
    *,
    genes: pl.DataFrame | None = None,
    figures: bool = True,
    bigwig: bool = False,
    gwas: bool = False,
    inputs: Iterable[PathLike] = (),
) -> list[Path]:
    """Write the tables, tracks, figure, report and run record as PREFIX.*, all or nothing, and return their paths.

    `genes` (from `read_genes`) are drawn under each region. The scan's inputs and `inputs` are never overwritten.
    Optional files that an earlier run left under this prefix, and this one does not write, are removed.
    """
    inputs = input_paths(result, inputs)
    check_outputs(prefix, inputs, figures=figures, bigwig=bigwig, gwas=gwas)
    frames = {field: getattr(result, field) for field in _TABLES}
    frames["maxima"] = pl.DataFrame(
        {column: np.asarray(getattr(result, field), np.float64) for field, column in _MAXIMA.items()}
    )
    record = {
        "format_version": FORMAT_VERSION,
        "versions": _versions(),
        "seed": result.settings.get("seed"),
        "p_value": result.p_value,
        "settings": dict(result.settings),
        "audit": dict(result.audit),
        "contig_lengths": dict(result.contig_lengths),
        "columns": {_TABLES[field]: column_types(frame) for field, frame in frames.items()},
    }
    tables = ((_TABLES[field], format_table(frame)) for field, frame in frames.items())
    views = _views(result, os.path.basename(prefix), genes, figures, bigwig, gwas, __version__)
    written = write_files(prefix, chain(tables, views), inputs, (_RECORD, record))
    for path in output_paths(prefix, bigwig=True, gwas=True):
        if path not in written and path.is_file():
            logger.warning("%s is not from this run, and was left as it is.", path)
    return written


def redraw(
    prefix: PathLike,
    *,
    genes: pl.DataFrame | None = None,
    bigwig: bool = False,
    gwas: bool = False,
    inputs: Iterable[PathLike] = (),
) -> list[Path]:
    """Make the report, figure and tracks again from saved results. The tables stay as they are."""
    prefix = prefix_of(prefix)
    result = read_results(prefix)
    inputs = input_paths(result, inputs)
    record = _read_record(prefix)
    version = record["versions"].get("allel_retroarg", "")
    views = _views(result, os.path.basename(prefix), genes, True, bigwig, gwas, version)
    return write_files(prefix, views, inputs, (_RECORD, record))


def prefix_of(name: PathLike) -> str:
    """The prefix, given either it or, as tab completion leaves it, one of the run's files."""
    name = os.fspath(name)
    endings = ("", *(path.name[1:] for path in output_paths("x", bigwig=True, gwas=True)), ".")
    prefixes = [name.removesuffix(ending) for ending in endings]
    return next((prefix for prefix in prefixes if os.path.isfile(f"{os.path.expanduser(prefix)}.{_RECORD}")), name)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror}). Give the prefix that the scan's --out had, "
            "and keep a run's files together."
        ) from error


def _read_record(prefix: PathLike) -> dict[str, Any]:
    path = prefixed(prefix, _RECORD)
    content = _read(path)
    try:
        record = json.loads(content)
        version = msgspec.convert(record, _Version).format_version
        if 1 <= version <= FORMAT_VERSION:
            msgspec.convert(record, _Record)
            return record
    except ValueError as error:
        raise InputError(f"{path}: is not a whole record of a scan ({error}). {_RESTORE}") from error
    raise InputError(
        f"{path}: has format version {version}, and allel_retroarg {__version__} reads up to version {FORMAT_VERSION}. "
        "Upgrade allel_retroarg."
    )


def _read_table(prefix: PathLike, ending: str, record: Mapping[str, Any]) -> pl.DataFrame:
    path = prefixed(prefix, ending)
    content = _read(path)
    with suppress(pl.exceptions.PolarsError, KeyError, AttributeError, TypeError):
        frame = parse_table(content, record["columns"][ending])
        # The second test lets through a copy whose line ends or quotes changed, but not its values.
        if (listed := record["outputs"][ending]) == checksum(content) or listed == checksum(format_table(frame)):
            return frame
    raise InputError(
        f"{path}: is not the table that {prefixed(prefix, _RECORD).name} records: it was cut, edited, saved by a "
        f"spreadsheet or written by another run. {_RESTORE}"
    )


def read_results(prefix: PathLike) -> ScanResult:
    """The result that `write_results` saved under `prefix`. A table that has changed since is refused."""
    prefix = prefix_of(prefix)
    record = _read_record(prefix)
    saved = {field: end for field, end in _TABLES.items() if field != "samples" or record["format_version"] > 1}
    frames = {field: _read_table(prefix, ending, record) for field, ending in saved.items()}
    maxima = {field: frames["maxima"][column].to_numpy(writable=True) for field, column in _MAXIMA.items()}
    values: dict[str, Any] = {key: record[key] for key in ("settings", "audit", "contig_lengths")}
    values["p_value"] = math.nan if record["p_value"] is None else float(record["p_value"])
    return ScanResult(**dict(values, **(frames | maxima)))
