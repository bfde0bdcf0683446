"""A scratch file of packed calls, so that a format that can only be streamed is parsed once."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from allel_retroarg.errors import InputError, OutputError
from allel_retroarg.model.genotypes import ABSENT, Calls
from allel_retroarg.readers.genotypes.store import Store, block_rows

_STEPS, _NO_DOSAGE = 30_000, 2**16 - 1  # for a copy: four decimals are kept


class Spool(Store):
    """Blocks of `window` rows, each row as bit planes: two for two alleles, and one more for phase.

    Dosages follow in each row, as 16-bit numbers.

    The folder goes when this object does; copies made by pickling leave it alone.
    """

    chunked = True

    def __init__(self, people: int, work_dir: Path | None) -> None:
        self.window, self._people = block_rows(people), people
        self._blocks: list[tuple[int, int, bool, bool]] = []  # offset, planes, phased, with dosages
        self.folder = Path(work_dir or tempfile.gettempdir()).absolute()
        with self.writing():
            self.folder.mkdir(parents=True, exist_ok=True)
            self.folder = Path(tempfile.mkdtemp(prefix="retroarg-", dir=self.folder))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_blocks": np.array(self._blocks, np.int64)}

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError(
                f"{self.folder}: the scratch copy of the genotypes could not be written ({error.strerror or error}). "
                "Free some space or choose another folder."
            ) from error

    def append(self, calls: Calls) -> None:
        """Add a block, which has `window` rows unless it is the last."""
        codes = calls.alleles.reshape(len(calls.alleles), -1).view(np.uint8) + np.uint8(-ABSENT)
        planes = int(codes.max()).bit_length()
        packed = [np.packbits(codes & (1 << plane), axis=1) for plane in range(planes)]
        if calls.phased is not None:
            packed.append(np.packbits(calls.phased, axis=1))
        if calls.dosage is not None:
            packed.append(np.nan_to_num(np.rint(calls.dosage * _STEPS), nan=_NO_DOSAGE).astype("<u2").view(np.uint8))
        with self.writing(), (self.folder / "calls").open("ab") as file:
            self._blocks.append((file.tell(), planes, calls.phased is not None, calls.dosage is not None))
            file.write(np.hstack(packed).data)

    def read(self, rows: np.ndarray, columns: np.ndarray) -> Calls:
        offset, planes, has_phase, has_dosage = map(int, self._blocks[rows[0] // self.window])
        people, rows = self._people, rows % self.window
        plane_bytes = -(-2 * people // 8)
        row_bytes = planes * plane_bytes + has_phase * -(-people // 8) + has_dosage * 2 * people
        first, count = int(rows[0]), int(rows[-1] - rows[0]) + 1
        try:
            data = np.fromfile(self.folder / "calls", np.uint8, count * row_bytes, offset=offset + first * row_bytes)
            data = data.reshape(count, row_bytes)[rows - first]
        except (OSError, ValueError) as error:
            raise InputError(
                f"{self.folder}: the scratch copy of the genotypes is gone, or out of this worker's reach. "
                "Read the study again, with work_dir on a disk that all workers share."
            ) from error
        codes = np.zeros((len(rows), 2 * people), np.uint8)
        for plane in reversed(range(planes)):
            codes += codes
            codes += np.unpackbits(data[:, plane * plane_bytes : (plane + 1) * plane_bytes], axis=1, count=2 * people)
        codes -= np.uint8(-ABSENT)
        alleles = codes.view(np.int8).reshape(len(rows), people, 2)
        phased = np.unpackbits(data[:, planes * plane_bytes :], axis=1, count=people).view(bool) if has_phase else None
        dosage = None
        if has_dosage:
            steps = np.ascontiguousarray(data[:, -2 * people :]).view("<u2")
            dosage = np.where(steps == _NO_DOSAGE, np.float32("nan"), steps / np.float32(_STEPS))
        return Calls(alleles, phased, dosage).take(columns)
