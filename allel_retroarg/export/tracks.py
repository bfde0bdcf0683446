"""Tracks for genome browsers: bedGraph, BED, bigWig and IGV's .gwas.

BED, bedGraph and bigWig are 0-based and half-open, so the closed positions a..b become a-1, b. Rows are in the order of
`LC_ALL=C sort -k1,1 -k2,2n`, which bedtools, tabix and UCSC's converters all accept.
"""

import logging
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Literal
from urllib.parse import quote

import polars as pl

from allel_retroarg.engine.result import ScanResult
from allel_retroarg.errors import InputError, OutputError, require
from allel_retroarg.export.summary import called_carriers, input_paths, is_control, widest_step
from allel_retroarg.files import MARK, PathLike, staged

logger = logging.getLogger(__name__)

_FLOAT32_MAX = 3.4e38
_BIGWIG_MAX_LENGTH = 2**32 - 1
_BED_MAX_NAME = 255
_BREAKING = re.compile(r'^[=+@#"-]|[\s\x00-\x1f]')
_UNSAFE = [*map(chr, range(33)), *"\"'<>&=;%\x7f\x85\xa0\u2028\u2029"]


def _encoded(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in text.encode())


def _plain(text: pl.Expr) -> pl.Expr:
    """Percent-encode whatever could end a field, or be read by a browser as markup or attributes."""
    text = text.str.replace_many({character: _encoded(character) for character in _UNSAFE})
    for sign in "+-@":  # a spreadsheet would run what follows
        text = text.str.replace(rf"^\{sign}(.)", f"{_encoded(sign)}${{1}}")
    return text


def _inside_contigs(rows: pl.DataFrame, lengths: Mapping[str, int]) -> pl.DataFrame:
    """Clip `start` and `end` to the contig, drop what is then empty, and sort."""
    length = pl.col("chrom").replace_strict(dict(lengths), default=None, return_dtype=pl.Int64) if lengths else None
    return (
        rows.drop_nulls(["start", "end"])
        .with_columns(start=pl.col("start").cast(pl.Int64).clip(0), end=pl.min_horizontal(pl.col("end"), length))
        .cast({"end": pl.Int64})
        .filter(pl.col("start") < pl.col("end"))
        .sort("chrom", "start", "end", maintain_order=True)
    )


def _text(rows: pl.DataFrame, header: bool = False) -> str:
    """Contig names stay as they are, unless they would break a row, hide it as a comment or run as a formula."""
    contig = rows.columns[0]
    names = rows[contig].cast(pl.String).unique()
    safe = {name: _BREAKING.sub(lambda found: _encoded(found[0]), name) for name in names}
    return rows.with_columns(pl.col(contig).cast(pl.String).replace(safe)).write_csv(
        separator="\t", include_header=header, quote_style="never"
    )


def lod_cells(result: ScanResult) -> pl.DataFrame:
    """Disjoint cells (chrom, start, end, lod), one around each scored position.

    A cell reaches halfway to the next position, but not across a gap in the scan or past its ends.
    """
    table = result.table.select(pl.col("chrom").cast(pl.String), pl.col("pos").cast(pl.Int64), "lod")
    chrom, pos, gap = pl.col("chrom"), pl.col("pos"), widest_step(table)

    def halfway(shift: int, otherwise: pl.Expr) -> pl.Expr:
        other = pos.shift(shift)
        return (
            pl.when(chrom.shift(shift) == chrom, (other - pos).abs() <= gap)
            .then((pos + other) // 2)
            .otherwise(otherwise)
        )

    cells = (
        table.sort("chrom", "pos")
        .filter((chrom.ne_missing(chrom.shift())) | (pos != pos.shift()))
        .select("chrom", start=halfway(1, pos - 1), end=halfway(-1, pos), lod="lod")
        .filter(pl.col("lod").is_finite())
    )
    inside = _inside_contigs(cells, result.contig_lengths)
    if lost := cells.height - inside.height:
        logger.warning("%d scored positions lie past their contig's stated length, and are not in the tracks.", lost)
    return inside


def bedgraph(result: ScanResult, name: str | None = "LOD") -> str:
    """The LOD curve as bedGraph. `name=None` leaves out the track line, which only browsers want."""
    rows = _text(lod_cells(result).with_columns(pl.col("lod").round(6)))
    if name is None:
        return rows
    name = quote(name, safe=" +,:()", errors="replace")
    return (
        f'track type=bedGraph name="{name}" description="retroarg LOD" visibility=full '
        f"color=0,114,178 altColor=153,153,153 windowingFunction=maximum\n{rows}"
    )


def peaks_bed(result: ScanResult) -> str:
    """BED8: each peak's interval, thick at the estimate. The score is 100 times the LOD, held to 0-1000."""
    pos, start, end = pl.col("pos"), pl.col("start"), pl.col("end")
    rows = result.peaks.with_columns(start=pl.coalesce("ci_start", pos) - 1, end=pl.coalesce("ci_end", pos))
    return _text(
        _inside_contigs(rows, result.contig_lengths).select(
            "chrom",
            "start",
            "end",
            name=pl.format("peak{}_LOD{}", "peak", pl.col("lod").round_sig_figs(3)),
            score=(pl.col("lod").fill_nan(0) * 100).clip(0, 1000).round().cast(pl.Int64),
            strand=pl.lit("."),
            thick_start=(pos - 1).clip(start, end - 1),
            thick_end=pos.clip(start + 1, end),
        )
    )


def carriers_bed(result: ScanResult) -> str:
    """BED9: each carrier's shared segment, named peakN:SAMPLE, blue for a control and otherwise vermilion.

    The score is 1000 times the carrier probability.
    """
    carriers = called_carriers(result)
    if carriers.is_empty():
        return ""
    rows = carriers.join(result.peaks.select("peak", "chrom"), on="peak", maintain_order="left")
    rows = rows.with_columns(start=pl.col("segment_start") - 1, end="segment_end")
    return _text(
        _inside_contigs(rows, result.contig_lengths).select(
            "chrom",
            "start",
            "end",
            name=pl.format("peak{}:{}", "peak", _plain(pl.col("sample").cast(pl.String))).str.head(_BED_MAX_NAME),
            score=(pl.col("probability") * 1000).clip(0, 1000).round().cast(pl.Int64),
            strand=pl.lit("."),
            thick_start="start",
            thick_end="end",
            colour=pl.when(is_control(result)).then(pl.lit("86,180,233")).otherwise(pl.lit("213,94,0")),
        )
    )


def gwas(result: ScanResult, table: Literal["single_marker", "scan"] = "single_marker") -> str:
    """IGV's .gwas: the trend test's asymptotic p-values, or the scan's pointwise ones."""
    place = pl.format("{}:{}", "chrom", "pos")
    if table == "single_marker":
        rows = result.single_marker.with_columns(SNP=pl.coalesce(pl.col("id").cast(pl.String), place), P="p_asymptotic")
    elif table == "scan":
        rows = result.table.with_columns(SNP=place, P="p_pointwise")
    else:
        raise InputError(f"table: {table!r} has no p-values for a .gwas file. Use 'single_marker' or 'scan'.")
    # IGV takes the logarithm, so a p-value that underflowed must stay above 0.
    p = pl.col("P").cast(pl.Float64)
    rows = rows.filter(p.is_finite()).sort("chrom", "pos", maintain_order=True)
    return _text(rows.select(CHR="chrom", BP="pos", SNP=_plain(pl.col("SNP")), P=p.clip(sys.float_info.min, 1)), True)


def require_bigwig() -> ModuleType:
    """pybigtools, or the error that names its extra."""
    return require("pybigtools", "pybigtools", "Writing bigWig")


def store_bigwig(result: ScanResult, path: Path) -> None:
    """Write the LOD curve to `path`, which ends in .bw, and read it back.

    pybigtools reports a failure only by printing, and leaves a broken file, so the rows are made valid first and the
    file is believed only when it returns them.
    """
    pybigtools = require_bigwig()
    cells = lod_cells(result).with_columns(pl.col("lod").cast(pl.Float64).clip(-_FLOAT32_MAX, _FLOAT32_MAX))
    ends = dict(cells.group_by("chrom", maintain_order=True).agg(pl.col("end").max()).iter_rows())
    if not ends:
        raise OutputError(f"{path.name}: the scan has no finite score, and a bigWig cannot be empty. Leave bigWig out.")
    if max(ends.values()) > _BIGWIG_MAX_LENGTH:
        raise OutputError(f"{path.name}: bigWig holds positions up to {_BIGWIG_MAX_LENGTH:,}. Use the bedGraph.")
    sizes = {name: min(int(result.contig_lengths.get(name, end)), _BIGWIG_MAX_LENGTH) for name, end in ends.items()}
    pybigtools.open(str(path), "w").write(sizes, cells.iter_rows())
    with path.open("ab") as file:  # readers go by offsets, and some also want the magic number at the very end
        file.write(MARK.encode() + b"\x26\xfc\x8f\x88")
    try:
        with pybigtools.open(str(path)) as stored:
            whole = stored.chroms() == sizes and sum(1 for name in sizes for _ in stored.records(name)) == cells.height
    except Exception:  # its errors share no narrower class
        whole = False
    if not whole:
        raise OutputError(f"{path.name}: could not be read back after writing. Free some space or use another folder.")


def write_bigwig(result: ScanResult, path: PathLike) -> None:
    """Write the LOD curve as bigWig, to a name that ends in .bw or .bigWig."""
    if Path(path).suffix not in (".bw", ".bigWig", ".bigwig"):
        raise InputError(f"{path}: the ending does not name a bigWig. End it in .bw or .bigWig.")
    with staged(input_paths(result)) as stage:
        store_bigwig(result, stage(path))
