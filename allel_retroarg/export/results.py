"""The set of files that a run leaves under one prefix."""

import hashlib
import json
import logging
import math
import os
import platform
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg import __version__
from allel_retroarg.engine.result import ScanResult
from allel_retroarg.errors import InputError, OutputError
from allel_retroarg.export import tracks
from allel_retroarg.export.summary import input_paths
from allel_retroarg.export.tables import column_types, format_table, parse_table
from allel_retroarg.files import PathLike, refuse_overwrite, staged

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1

_RECORD = "run.json"
_TABLES = {
    "table": "scan.tsv",
    "peaks": "peaks.tsv",
    "single_marker": "single_marker.tsv",
    "carriers": "carriers.tsv",
    "founders": "founders.tsv",
    "maxima": "maxima.tsv",
}
_MAXIMA = {"maxima": "lod", "single_marker_maxima": "single_marker"}
_TRACKS = ("lod.bedgraph", "peaks.bed", "carriers.bed")
_FIGURES = ("png", "html")
_BIGWIG = "lod.bw"
_GWAS = ("gwas", "scan.gwas")
_SECTIONS = ("versions", "settings", "audit", "contig_lengths", "columns", "outputs")
_PACKAGES = ("numpy", "numba", "scipy", "polars", "scikit-allel", "cyvcf2", "bed-reader", "matplotlib")

Stage = Callable[[PathLike], Path]


def prefixed(prefix: PathLike, ending: str) -> Path:
    """PREFIX.ending. The prefix may hold dots, but must end in a name."""
    text = os.path.expanduser(prefix)
    if os.path.basename(text) in ("", ".", ".."):
        example = os.path.join(text, "study")
        raise InputError(f"{text!r} is a folder, not a prefix of file names. Add a name, as in {example}.")
    return Path(f"{text}.{ending}")


def output_paths(prefix: PathLike, *, figures: bool = True, bigwig: bool = False, gwas: bool = False) -> list[Path]:
    """The files that `write_results` writes with these options."""
    endings = [*_TABLES.values(), *_TRACKS, *_FIGURES * figures, *[_BIGWIG] * bigwig, *_GWAS * gwas, _RECORD]
    return [prefixed(prefix, ending) for ending in endings]


def check_outputs(
    prefix: PathLike, inputs: Iterable[PathLike] = (), *, figures: bool = True, bigwig: bool = False, gwas: bool = False
) -> None:
    """Raise now what `write_results` would raise after the scan. Nothing is left on disk."""
    targets = output_paths(prefix, figures=figures, bigwig=bigwig, gwas=gwas)
    refuse_overwrite(targets, inputs)
    if bigwig:
        tracks.require_bigwig()
    folder = next(parent for parent in targets[0].absolute().parents if os.path.exists(parent))
    try:
        with tempfile.TemporaryDirectory(prefix=".retroarg-", dir=folder) as scratch:
            Path(scratch, max((target.name for target in targets), key=len)).touch()
    except OSError as error:
        raise OutputError(f"{prefix}: cannot write in {folder} ({error.strerror}). Choose another prefix.") from error


def _checksum(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _views(
    result: ScanResult, name: str, genes: pl.DataFrame | None, figures: bool, gwas: bool, version: str = __version__
) -> Iterator[tuple[str, str | bytes]]:
    """(ending, content) of the files that can be made again from the tables."""
    texts = tracks.bedgraph(result, f"{name} LOD"), tracks.peaks_bed(result), tracks.carriers_bed(result)
    yield from zip(_TRACKS, texts, strict=True)
    if gwas:
        yield from zip(_GWAS, (tracks.gwas(result), tracks.gwas(result, "scan")), strict=True)
    if figures:
        from allel_retroarg.export.page import overview_and_page  # matplotlib loads only when needed

        yield from zip(_FIGURES, overview_and_page(result, name, genes, version), strict=True)


def _store(stage: Stage, prefix: PathLike, files: Iterable[tuple[str, str | bytes]]) -> dict[str, str]:
    """Stage each (ending, content), and return the checksums by ending."""
    checksums = {}
    for ending, content in files:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        stage(prefixed(prefix, ending)).write_bytes(data)
        checksums[ending] = _checksum(data)
    return checksums


def _publish(
    result: ScanResult,
    prefix: PathLike,
    record: dict[str, Any],
    files: Iterable[tuple[str, str | bytes]],
    bigwig: bool,
    inputs: list[PathLike],
) -> list[str]:
    """Write `files`, the bigWig and last the record, all or nothing. Returns their endings."""
    with staged(inputs) as stage:
        checksums = _store(stage, prefix, files)
        if bigwig:
            temporary = stage(prefixed(prefix, _BIGWIG))
            tracks.store_bigwig(result, temporary)
            checksums[_BIGWIG] = _checksum(temporary.read_bytes())
        _store(stage, prefix, [(_RECORD, _json(record | {"outputs": record["outputs"] | checksums}))])
    return [*checksums, _RECORD]


def _json(record: Mapping[str, Any]) -> str:
    """Strict JSON, which has no NaN or infinity: they become null."""
    loose = json.dumps(record, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))
    return json.dumps(json.loads(loose, parse_constant=lambda _: None), indent=2) + "\n"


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
    earlier: Mapping[str, str] = {}
    with suppress(InputError):
        earlier = _read_record(prefix)["outputs"]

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
        "outputs": {},
    }

    def files() -> Iterator[tuple[str, str | bytes]]:
        yield from ((_TABLES[field], format_table(frame)) for field, frame in frames.items())
        yield from _views(result, os.path.basename(prefix), genes, figures, gwas)

    written = _publish(result, prefix, record, files(), bigwig, inputs)
    for ending in (*_FIGURES, _BIGWIG, *_GWAS):
        if ending not in written:
            _remove_stale(prefixed(prefix, ending), earlier.get(ending), inputs)
    return [prefixed(prefix, ending) for ending in written]


def _remove_stale(path: Path, checksum: str | None, inputs: list[PathLike]) -> None:
    """Remove a file only if it is, byte for byte, the earlier run's: any other may be the user's own work."""
    if path.is_file():
        with suppress(OSError):
            refuse_overwrite([path], inputs)
            if _checksum(path.read_bytes()) == checksum:
                path.unlink()
                return
        logger.warning("%s is not from this run, and was left as it is.", path)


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
    check_outputs(prefix, inputs, bigwig=bigwig, gwas=gwas)
    record = _read_record(prefix)
    views = _views(result, os.path.basename(prefix), genes, True, gwas, record["versions"].get("allel_retroarg", ""))
    return [prefixed(prefix, ending) for ending in _publish(result, prefix, record, views, bigwig, inputs)]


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
        version = record["format_version"]
        if version == FORMAT_VERSION:
            parts = {key: dict(record[key]) for key in _SECTIONS}
            return record | parts | {"p_value": math.nan if record["p_value"] is None else float(record["p_value"])}
    except (ValueError, KeyError, TypeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: is not a whole record of a scan ({cause}). Restore it, or scan again.") from error
    raise InputError(
        f"{path}: has format version {version}, and allel_retroarg {__version__} reads version {FORMAT_VERSION}. "
        "Upgrade allel_retroarg."
    )


def _read_table(prefix: PathLike, ending: str, record: Mapping[str, Any]) -> pl.DataFrame:
    path = prefixed(prefix, ending)
    content = _read(path)
    with suppress(pl.exceptions.PolarsError, KeyError, AttributeError, TypeError):
        frame = parse_table(content, record["columns"][ending])
        checksum = record["outputs"][ending]
        # The second test lets through a copy whose line ends or quotes changed, but not its values.
        if _checksum(content) == checksum or _checksum(format_table(frame)) == checksum:
            return frame
    raise InputError(
        f"{path}: is not the table that {prefixed(prefix, _RECORD).name} records: it was cut, edited, saved by a "
        "spreadsheet or written by another run. Restore it, or scan again."
    )


def read_results(prefix: PathLike) -> ScanResult:
    """The result that `write_results` saved under `prefix`. A table that has changed since is refused."""
    prefix = prefix_of(prefix)
    record = _read_record(prefix)
    frames = {field: _read_table(prefix, ending, record) for field, ending in _TABLES.items()}
    maxima = {field: frames["maxima"][column].to_numpy(writable=True) for field, column in _MAXIMA.items()}
    values: dict[str, Any] = {key: record[key] for key in ("p_value", "settings", "audit", "contig_lengths")}
    return ScanResult(**dict(values, **(frames | maxima)))
