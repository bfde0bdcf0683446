"""PLINK 1's .bed, through bed-reader, with our own reading of the .bim and .fam."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError
from allel_retroarg.model.genotypes import Calls
from allel_retroarg.qc.tally import BlockTally, tally_copies
from allel_retroarg.readers.genotypes.store import (
    GenotypeFile,
    Handle,
    Part,
    Request,
    Store,
    block_rows,
    copies_to_calls,
)
from allel_retroarg.readers.sheets.sheet import People
from allel_retroarg.readers.sheets.table import Table, read_fam
from allel_retroarg.readers.text import numbers, read_text, reading, require_width, split_blanks

BY_MARKER, BY_PERSON = b"\x6c\x1b\x01", b"\x6c\x1b\x00"
_PADDING_PROBES = 200


def fam_people(table: Table) -> People:
    return People(table.name, [row[0] for row in table.rows], [row[1] for row in table.rows])


def plink_variants(frame: pl.DataFrame, path: Path, pos: str, cm: str | None, ids: str = "1") -> pl.DataFrame:
    """The marker table of a .bim, .map or .pvar, from the columns of `split_blanks` that are named."""
    chrom, name = pl.col("0"), pl.col(ids)
    return frame.select(
        chrom=chrom,
        pos=pl.when(chrom == "0").then(0).otherwise(numbers(frame, pos, path, "position", whole=True)),
        id=pl.when(name != ".").then(name),
        row=pl.int_range(pl.len(), dtype=pl.Int64),
        reason=pl.lit(None, pl.String),
        cm=(pl.col(cm) if cm else pl.lit(None)).cast(pl.Float64, strict=False).fill_nan(None),
    )


def read_bim(path: Path) -> pl.DataFrame:
    frame = split_blanks(read_text(path), 6)
    cm, pos, first, second = (None, "2", "3", "4") if frame["5"].is_null().all() else ("2", "3", "4", "5")
    require_width(frame, int(second) + 1, path, "contig, ID, cM, bp and two alleles")
    variants = plink_variants(frame, path, pos, cm)
    return variants.with_columns(alleles=frame[second] + "\t" + frame[first])  # the first is the one that is counted


class BedFile(GenotypeFile):
    format = "PLINK .bed"
    keeps_order = False

    def __init__(self, path: Path) -> None:
        self.name, self.paths = str(path), [path, path.with_suffix(".bim"), path.with_suffix(".fam")]
        with reading(path), path.open("rb") as file:
            self._layout = file.read(3)
        if self._layout not in (BY_MARKER, BY_PERSON):
            raise InputError(f"{path}: is not a PLINK .bed. If it lists intervals, give it with --regions-file.")
        self.table = read_fam(self.paths[2])
        self.people, self.contig_lengths = fam_people(self.table), {}

    def load(self, request: Request) -> Part:
        bed, bim, fam = self.paths
        variants, people = read_bim(bim), len(self.people.ids)
        rows, width = (variants.height, people) if self._layout == BY_MARKER else (people, variants.height)
        row_bytes = -(-width // 4)
        if (size := bed.stat().st_size) != 3 + rows * row_bytes:
            raise InputError(
                f"{bed}: has {size:,} bytes, but the {variants.height:,} markers of {bim.name} and the {people:,} "
                f"samples of {fam.name} need {3 + rows * row_bytes:,}. One of the files is cut short or from another "
                "set: copy all three again."
            )
        if width % 4:  # a list that is a line or two short fits the same size, and shifts every later name
            with bed.open("rb") as file:
                padding = set()
                for row in range(0, rows, -(-rows // _PADDING_PROBES)):
                    file.seek(2 + (row + 1) * row_bytes)
                    padding.add(file.read(1)[0] >> 2 * (width % 4))
            if len(padding) > 1:
                short = fam if self._layout == BY_MARKER else bim
                raise InputError(f"{short}: has fewer lines than {bed.name} has genotypes for. Copy all three again.")
            if padding != {0}:
                request.warnings.append(f"{bed}: its spare bits are not 0. Check that {fam.name} lacks no line.")
        return Part(self.name, variants, BedStore(bed.absolute(), people, variants.height), request.people)


def _open(path: Path, people: int, markers: int) -> Any:
    from bed_reader import open_bed

    return open_bed(path, iid_count=people, sid_count=markers, num_threads=1, skip_format_check=True)


class BedStore(Store):
    def __init__(self, path: Path, people: int, markers: int) -> None:
        self.window, self._path, self._file = 4 * block_rows(people), path, Handle(_open, path, people, markers)

    def read(self, rows: np.ndarray, columns: np.ndarray) -> Calls:
        return copies_to_calls(self._copies(rows, columns))

    def tally(self, rows: np.ndarray, columns: np.ndarray) -> BlockTally:
        return tally_copies(self._copies(rows, columns))

    def _copies(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        try:
            return self._file().read((columns, rows), dtype="int8").T
        except (OSError, ValueError) as error:
            raise InputError(
                f"{self._path}: has changed or gone since it was opened ({error}). Start again."
            ) from error
