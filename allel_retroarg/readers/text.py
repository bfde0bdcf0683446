"""Files to text, and text to columns."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet
import polars as pl

from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.files import PathLike

GZIP_MAGIC = b"\x1f\x8b"
LARGEST_TEXT = 2**31  # bytes of a sheet, map or list, which are read whole
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_CONTROL = [chr(code) for code in (*range(9), *range(14, 26))]


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turn a failure to open or unpack `path` into an InputError."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: is cut short or corrupt ({error}). Copy or download it again.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error}). Check the path.") from error


def read_text(path: PathLike) -> str:
    """The text of a file, gzipped or not, with every line end as a line feed."""
    with reading(path), Path(path).open("rb") as file:
        data = (gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MAGIC) else file).read(LARGEST_TEXT + 1)
    if len(data) > LARGEST_TEXT:
        raise LimitError(f"{path}: holds more than 2 GiB of text, which is the limit. Cut it down to what is needed.")
    data = data.removesuffix(b"\x1a")  # the end of a file under DOS
    encoding = chardet.detect(data, include_encodings=ENCODINGS, max_bytes=len(data) or 1)["encoding"]
    text = data.decode(encoding, "replace") if encoding else "\0"
    if any(character in text for character in _CONTROL):
        raise InputError(f"{path}: is not text in UTF-8, UTF-16 or Windows-1252. Check the path, or save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")


def split_blanks(text: str, width: int, first_line: int = 1) -> pl.DataFrame:
    """The first `width` fields of each line, split at any run of blanks, as text columns "0", "1", ... and "line".

    Empty lines are left out, and a short line ends in nulls.
    """
    text = "\n" + text.replace("\t", " ").replace("\xa0", " ")
    if "  " in text:
        text = re.sub("  +", " ", text)
    names = [str(k) for k in range(width)]
    frame = pl.read_csv(
        (" ".join(names) + text.replace("\n ", "\n")).encode(),
        separator=" ",
        quote_char=None,
        infer_schema=False,
        truncate_ragged_lines=True,
    )
    return frame.with_row_index("line", first_line).filter(pl.col("0").is_not_null()).select(*names, "line")


def numbers(frame: pl.DataFrame, column: str, path: PathLike, what: str, *, whole: bool = False) -> pl.Series:
    """A column of `split_blanks` as finite numbers, or an error that names the first line without one."""
    values = frame[column].cast(pl.Float64, strict=False)
    good = values.is_finite() & ((values % 1 == 0) & (values.abs() < 2**53) if whole else True)
    if not good.fill_null(False).all():
        row = frame.filter(~good.fill_null(False)).row(0, named=True)
        found = "missing" if row[column] is None else f"{row[column][:40]!r}, not a {'whole ' * whole}number"
        raise InputError(f"{path}, line {row['line']}: the {what} is {found}. Correct or remove the line.")
    return values.cast(pl.Int64) if whole else values


def require_width(frame: pl.DataFrame, width: int, path: PathLike, layout: str) -> None:
    """Refuse an empty file, or a line with fewer than `width` fields."""
    if frame.is_empty():
        raise InputError(f"{path}: is empty. Copy or export it again.")
    short = frame.filter(pl.col(str(width - 1)).is_null())
    if short.height:
        raise InputError(
            f"{path}, line {short['line'][0]}: has fewer than {width} columns ({layout}). "
            "If the file was cut short, copy or export it again."
        )
