"""The rules that the tracks, pictures and report share, so that they show the same things."""

from collections.abc import Iterable

import polars as pl

from allel_retroarg.engine.result import ScanResult
from allel_retroarg.files import PathLike

CARRIER_PROBABILITY = 0.5


def called_carriers(result: ScanResult, peak: int | None = None) -> pl.DataFrame:
    """The rows of `carriers` for people who more likely than not carry the founder haplotype."""
    if result.carriers.is_empty():
        return result.carriers
    likely = result.carriers.filter(pl.col("probability") >= CARRIER_PROBABILITY)
    return likely if peak is None else likely.filter(peak=peak)


def widest_step(table: pl.DataFrame) -> float:
    """Neighbouring positions further apart than this have a gap between them, such as a centromere, not a curve."""
    chrom = pl.col("chrom")
    usual = table.select(pl.col("pos").diff().filter(chrom == chrom.shift()).abs().median()).item()
    return max(1e6, 10 * (usual or 0))


def has_cases(result: ScanResult) -> bool:
    """Whether the trait is binary, so that a carrier's phenotype is 1 for a case and 0 for a control."""
    return result.settings.get("trait_kind", "binary") == "binary"


def is_control(result: ScanResult) -> pl.Expr:
    """Of a row of `carriers`; false for every row unless the trait is binary."""
    return (pl.col("phenotype") == 0).fill_null(False) & has_cases(result)


def input_paths(result: ScanResult, others: Iterable[PathLike] = ()) -> list[PathLike]:
    """The files that the scan read, and `others`: none may be overwritten."""
    return [*(entry["path"] for entry in result.audit.get("inputs", ()) if entry.get("path")), *others]
