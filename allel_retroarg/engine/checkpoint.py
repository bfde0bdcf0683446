"""Finished chunks on disk, so that an interrupted scan can go on.

A run keeps them in a subfolder named after its options, people and seed. A chunk's file is named after the digest of
its own markers and calls, which are read again on resuming, so no chunk is ever used for other inputs.
"""

import logging
import re
import shutil
import zipfile
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from allel_retroarg.engine.chunks import Scores
from allel_retroarg.errors import OutputError
from allel_retroarg.files import PathLike, staged

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2
_RUN = re.compile(r"v\d+-[0-9a-f]{32}-seed(\d+)")
_CHUNK = re.compile(r"(\d+)-([0-9a-f]{32})\.npz")


def saved_seed(folder: PathLike, key: str) -> int | None:
    """The seed of the latest unfinished run with these options and people."""
    runs = [path for path in Path(folder).glob(f"v{FORMAT_VERSION}-{key}-seed*") if _RUN.fullmatch(path.name)]
    return int(max(runs, key=lambda path: path.stat().st_mtime).name.rpartition("seed")[2]) if runs else None


def remove_checkpoints(folder: PathLike) -> None:
    """Delete the runs saved in `folder`, and the folder too unless it holds something else."""
    for path in Path(folder).glob("v*"):
        if _RUN.fullmatch(path.name):
            shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        Path(folder).rmdir()


class Checkpoint:
    """The saved chunks of one run. `digests` has the digest of each, by its number in the plan."""

    def __init__(self, folder: PathLike, key: str, seed: int) -> None:
        self._folder = Path(folder) / f"v{FORMAT_VERSION}-{key}-seed{seed}"
        found = (_CHUNK.fullmatch(path.name) for path in self._folder.glob("*.npz"))
        self.digests = {int(match[1]): match[2] for match in found if match and self._is_whole(match[0])}
        if not self._folder.exists() and any(_RUN.fullmatch(path.name) for path in Path(folder).glob("v*")):
            logger.warning("%s holds chunks of a run with other samples or options. They are not used.", folder)

    def save(self, index: int, digest: str, scores: list[Scores]) -> None:
        arrays: Any = {f"{name}.{k}": array for k, one in enumerate(scores) for name, array in vars(one).items()}
        with staged(guarded=False) as stage:
            np.savez(stage(self._path(index, digest)), **arrays)
        if self.digests.get(index, digest) != digest:
            self._path(index, self.digests[index]).unlink(missing_ok=True)
        self.digests[index] = digest

    def load(self, index: int) -> list[Scores]:
        return _read(self._path(index, self.digests[index]))

    def _path(self, index: int, digest: str) -> Path:
        return self._folder / f"{index}-{digest}.npz"

    def _is_whole(self, name: str) -> bool:
        """A loss of power can leave a file empty or damaged. Its chunk is then scanned again."""
        with suppress(OutputError):
            _read(self._folder / name)
            return True
        return False


def _read(path: Path) -> list[Scores]:
    try:
        with path.open("rb") as file, np.load(file) as saved:
            traits = range(max(len(saved) // len(fields(Scores)), 1))
            return [Scores(*(saved[f"{field.name}.{k}"] for field in fields(Scores))) for k in traits]
    except (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile) as error:
        raise OutputError(f"{path}: this saved chunk cannot be read ({error}). Run the scan again.") from error
