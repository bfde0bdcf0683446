"""The files that a replication leaves under a prefix."""

from collections.abc import Iterable
from pathlib import Path

from allel_retroarg import __version__
from allel_retroarg.export.tables import format_table
from allel_retroarg.files import PathLike, prefixed, write_files
from allel_retroarg.finemap.replication.result import Replication

FORMAT_VERSION = 1
_TABLES, _RECORD = ("replication.tsv", "replication.carriers.tsv", "replication.markers.tsv"), "replication.json"


def replication_paths(prefix: PathLike) -> list[Path]:
    """The summary, the carriers, the markers and the record. None has the name of a scan's file."""
    return [prefixed(prefix, ending) for ending in (*_TABLES, _RECORD)]


def write_replication(result: Replication, prefix: PathLike, *, inputs: Iterable[PathLike] = ()) -> list[Path]:
    """Write PREFIX.replication.*, all or nothing. The cohort's files and `inputs` are never overwritten."""
    record = {
        "format_version": FORMAT_VERSION,
        "versions": {"allel_retroarg": __version__},
        "founder": result.founder.hypothesis(),
        "summary": result.summary.row(0, named=True),
        "settings": dict(result.settings),
        "audit": dict(result.audit),
    }
    tables = map(format_table, (result.summary, result.carriers, result.markers))
    inputs = [*(entry["path"] for entry in result.audit.get("inputs", ())), *inputs]
    return write_files(prefix, zip(_TABLES, tables, strict=True), inputs, (_RECORD, record))
