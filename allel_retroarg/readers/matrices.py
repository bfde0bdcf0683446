"""Matrices of relationship, as GCTA, PLINK and GEMMA write them."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.readers.sheets.sheet import People
from allel_retroarg.readers.text import read_text, reading

MOST_SAMPLES = 30_000
_NAMED = re.compile(r"(.*\.(grm|rel|king))(\.id|\.N\.bin|\.bin|\.gz|\.zst|\.sp)?")
_WITHOUT_IDS = (".txt", ".txt.gz", ".tsv", ".csv", ".npy")


def matrix_paths(path: Path) -> list[Path]:
    """The matrix that a path or GCTA's prefix names, and its IDs if it has any. Empty for any other kind of file."""
    for name in [str(path)] if path.exists() else [str(path), f"{path}.grm"]:
        if found := _NAMED.fullmatch(name):
            ends = ("", ".bin", ".gz", ".zst", ".sp")
            choices = [Path(found[1] + end) for end in ([found[3]] if found[3] in ends else ends)]
            if (main := next(filter(Path.exists, choices), None)) or name == str(path):
                return [main or choices[0], Path(f"{found[1]}.id")]
    if path.name.endswith((".kin0", ".genome")):
        raise InputError(f"{path}: lists pairs. Give the whole matrix, as from plink2 --make-rel, or the genotypes.")
    return [path] if path.name.endswith(_WITHOUT_IDS) else []


def read_matrix(paths: list[Path], genotyped: int) -> tuple[np.ndarray, People | None]:
    """The matrix of `matrix_paths`, and its samples. Without IDs, it must have a row for each that is `genotyped`."""
    path, people = paths[0], _read_ids(paths[1]) if len(paths) > 1 else None
    size = len(people.ids) if people else genotyped
    _check_size(size, str(path))
    kind = found[2] if (found := _NAMED.fullmatch(str(path))) else ""
    try:
        with reading(path):
            if path.suffix == ".npy":
                values = np.load(path).ravel()
            elif path.suffix == ".bin":
                cells, length = {size * size, size * (size + 1) // 2, size * (size - 1) // 2}, path.stat().st_size
                values = np.fromfile(path, "<f8" if kind != "grm" and length / 8 in cells else "<f4")
            else:
                values = np.fromstring(read_text(path).replace(",", " "), np.float32, sep=" ")
        matrix = _from_pairs(values, size, path.suffix == ".sp") if kind == "grm" and path.suffix != ".bin" else None
    except InputError:
        raise
    except (ValueError, IndexError) as error:
        raise InputError(f"{path}: is not a matrix of numbers alone, without a header. Export it again.") from error
    if matrix is None and len(values) == size * size:
        matrix = values.astype(np.float32).reshape(size, size)
    elif matrix is None and len(values) == size * (size + (-1 if kind == "king" else 1)) // 2:
        matrix = np.eye(size, dtype=np.float32) / 2
        matrix[np.tri(size, k=-(kind == "king"), dtype=bool)] = values
    elif matrix is None:
        wanted = f"{paths[1].name} lists {size:,} samples" if people else f"the genotypes have {size:,} samples"
        raise InputError(
            f"{path}: holds {len(values):,} numbers, as for {math.isqrt(len(values)):,} samples if square, but "
            f"{wanted}. Give the matrix that goes with them."
        )
    if not np.triu(matrix, 1).any():
        matrix += np.tril(matrix, -1).T
    return relationships(matrix, size, str(path), rescale=".cXX" in path.name), people


def _read_ids(path: Path) -> People:
    rows = [line.split() for line in read_text(path).splitlines() if line.strip()]
    header = rows.pop(0) if rows and rows[0][0] in ("#FID", "#IID") else []
    if not rows:
        raise InputError(f"{path}: lists no samples. Copy or export it again.")
    pairs = [("", row[0]) if len(row) == 1 or header[:1] == ["#IID"] else row for row in rows]
    return People(str(path), [pair[0] for pair in pairs], [pair[1] for pair in pairs])


def _from_pairs(values: np.ndarray, size: int, sparse: bool) -> np.ndarray:
    """GCTA's text has two indices, a count of markers and a value on each line; its sparse form has no count."""
    lines = values.reshape(-1, 3) if sparse else values.reshape(size * (size + 1) // 2, 4)
    first, second = lines[:, :2].T.astype(np.intp) - (not sparse)
    matrix = np.zeros((size, size), np.float32)
    matrix[first, second] = matrix[second, first] = lines[:, -1]
    return matrix


def _check_size(size: int, name: str) -> None:
    if size > MOST_SAMPLES:
        raise LimitError(f"{name}: a matrix may have {MOST_SAMPLES:,} samples, not {size:,}. Give genotypes instead.")


def relationships(values: Any, size: int, name: str, *, rescale: bool = False) -> np.ndarray:
    """A checked float32 matrix with about 1 on its diagonal, or 2 for inbred lines. Other scales are brought to 1."""
    _check_size(size, name)
    try:
        matrix = np.array(values, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: must be True, False, a path, genotypes or a matrix of numbers.") from error
    if matrix.shape != (size, size):
        raise InputError(f"{name}: has the shape {matrix.shape}, but needs a row and a column for {size:,} samples.")
    if not np.isfinite(matrix).all():
        raise InputError(f"{name}: has missing values. Make it again, without the samples that have no calls.")
    diagonal = float(np.diagonal(matrix).mean())
    if diagonal <= 0 or np.abs(matrix - matrix.T).max() > 1e-3 * diagonal:
        raise InputError(f"{name}: must be symmetric with a positive diagonal, as relationships are and distances not.")
    return matrix / np.float32(diagonal) if rescale or not 0.8 <= diagonal <= 2.2 else matrix
