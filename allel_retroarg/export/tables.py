"""Frames as tab-separated text, and back without loss."""

from collections.abc import Mapping
from io import BytesIO

import polars as pl

# Text that a spreadsheet would run, with any apostrophes already before it so that adding one can be undone.
# A lone sign, as in the allele "-", and a signed whole number are no formulas.
_FORMULA = r"'*(?:[=@\t\r]|[+-]\d*\D)"


def column_types(frame: pl.DataFrame) -> dict[str, str]:
    """Each column's type by its Polars name. Categories are stored as their text."""
    return {
        name: "String" if dtype in (pl.Categorical, pl.Enum) else dtype.base_type().__name__
        for name, dtype in frame.schema.items()
    }


def format_table(frame: pl.DataFrame) -> bytes:
    """The frame with its header. A null is an empty cell, and floats keep every digit."""
    text = [name for name, kind in column_types(frame).items() if kind == "String"]
    buffer = BytesIO()
    frame.with_columns(pl.col(name).cast(pl.String).str.replace(f"^({_FORMULA})", "'$1") for name in text).write_csv(
        buffer, separator="\t"
    )
    return buffer.getvalue()


def parse_table(content: bytes, types: Mapping[str, str]) -> pl.DataFrame:
    """The inverse of `format_table`. Types are given, not inferred, so that IDs such as 007 and NA stay as they are."""
    if not types:
        return pl.DataFrame()
    schema = {name: getattr(pl, "String" if kind == "Null" else kind) for name, kind in types.items()}
    frame = pl.read_csv(content, separator="\t", schema=schema)
    frame = frame.with_columns(pl.lit(None).alias(name) for name, kind in types.items() if kind == "Null")
    return frame.with_columns(pl.col(pl.String).str.replace(f"^'({_FORMULA})", "$1"))
