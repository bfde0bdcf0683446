"""Lists of input files, and their checksums."""

import glob
import os
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from allel_retroarg.errors import InputError
from allel_retroarg.readers.options import is_path
from allel_retroarg.readers.text import reading

SAMPLED_FROM = 2**32  # bytes; past this, hashing would undo what an index saves
_PIECE, _PIECES = 2**20, 1024


def expand_paths(source: Any, role: str) -> list[Path]:
    """The files of a path, a pattern such as `chr*.bcf`, or a list of these, with chr2 before chr10."""
    entries = [source] if is_path(source) or not isinstance(source, Iterable) else list(source)
    if not entries or not all(map(is_path, entries)):
        raise InputError(f"{role} must be a path, a pattern or a list of paths, not a {type(source).__name__}.")
    paths = []
    for entry in map(os.path.expanduser, entries):
        paths += [entry] if os.path.exists(entry) else glob.glob(entry) or [entry]
    return sorted(dict.fromkeys(map(Path, paths)), key=natural)


def natural(path: Path | str) -> list[Any]:
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"([0-9]+)", str(path)))]


def checksum(path: Path) -> str | None:
    """The CRC-32 and size of a file, or of a folder's files; None for a pipe, which cannot be read again."""
    if not (path.is_file() or path.is_dir()):
        return None
    with reading(path):
        files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
        size = sum(file.stat().st_size for file in files)
        stride = max(size // _PIECES, _PIECE) if size > SAMPLED_FROM else _PIECE
        crc = offset = 0
        for file in files:
            length = file.stat().st_size
            with file.open("rb") as stream:
                while offset < length:
                    stream.seek(offset)
                    crc = zlib.crc32(stream.read(_PIECE), crc)
                    offset += stride
            offset = offset - length if stride > _PIECE else 0
    return f"crc32{'-sampled' * (size > SAMPLED_FROM)}:{crc:08x}:{size}"
