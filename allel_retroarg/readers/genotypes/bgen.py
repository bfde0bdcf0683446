"""Oxford's BGEN, with its .sample file if it has one, through the package bgen."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, require
from allel_retroarg.model.genotypes import ABSENT, MISSING, Calls
from allel_retroarg.readers.genotypes.dosage import field_dosage, with_dosage
from allel_retroarg.readers.genotypes.store import GenotypeFile, Handle, Part, Request, Store, block_rows
from allel_retroarg.readers.sheets.sheet import People
from allel_retroarg.readers.sheets.table import read_table


def _open(path: Path) -> Any:
    return require("bgen", "bgen", f"{path}: reading BGEN").BgenReader(path, delay_parsing=True)


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    # The package logs through the root logger, which would otherwise set itself up to print.
    logging.root.addHandler(silence := logging.NullHandler())
    try:
        yield
    except InputError:
        raise
    except (ValueError, IndexError, RuntimeError, OSError) as error:
        raise InputError(f"{path}: is cut short, corrupt or not BGEN ({error}). Copy it again.") from error
    finally:
        logging.root.removeHandler(silence)


class BgenFile(GenotypeFile):
    format = "BGEN"

    def __init__(self, path: Path) -> None:
        self.name, self.paths, self.contig_lengths = str(path), [path], {}
        with _decoding(path), closing(_open(path)) as file:
            ids, named = list(file.samples), file.header.has_sample_ids
        families = [""] * len(ids)
        if (sheet := path.with_suffix(".sample")).exists():
            self.table, self.paths = read_table(sheet), [path, sheet]
            rows = self.table.rows[0 if self.table.header else 2 :]
            if len(rows) != len(ids):
                raise InputError(f"{sheet}: lists {len(rows):,} samples, but {path.name} has {len(ids):,}. Copy both.")
            if not named or set(ids) != {row[0] for row in rows}:
                paired = "ID_2" in (self.table.header or self.table.rows[0])
                families, ids = [row[0] if paired else "" for row in rows], [row[paired] for row in rows]
        elif not named:
            raise InputError(f"{path}: does not name its samples. Put its .sample file beside it, as {sheet.name}.")
        self.people = People(self.name, families, ids)

    def load(self, request: Request) -> Part:
        path = self.paths[0]
        with _decoding(path), closing(_open(path)) as file:
            rows = [(one.chrom, one.pos, one.rsid or one.varid, "\t".join(one.alleles)) for one in file]
            if len(rows) != file.header.nvariants:
                raise ValueError(f"it has {len(rows):,} of {file.header.nvariants:,} variants")
        schema = {"chrom": pl.String, "pos": pl.Int64, "id": pl.String, "alleles": pl.String}
        variants = pl.DataFrame(rows, schema, orient="row").with_columns(
            pos=pl.when(pl.col("chrom").is_in(["", "0", "NA"])).then(0).otherwise("pos"),
            id=pl.when(~pl.col("id").is_in(["", "."])).then("id"),
            row=pl.int_range(pl.len(), dtype=pl.Int64),
            reason=pl.when(pl.col("alleles").str.count_matches("\t") != 1).then(pl.lit("BGEN without two alleles")),
        )
        store = BgenStore(path.absolute(), len(self.people.ids))
        return Part(self.name, variants, store, request.people, dosage="BGEN's probabilities")


class BgenStore(Store):
    def __init__(self, path: Path, people: int) -> None:
        self.window, self._path, self._file = block_rows(people), path, Handle(_open, path)

    def read(self, rows: np.ndarray, columns: np.ndarray) -> Calls:
        shape = len(rows), len(columns)
        alleles, phased, dosage = np.empty((*shape, 2), np.int8), np.zeros(shape, bool), np.empty(shape, np.float32)
        with _decoding(self._path):
            for k, row in enumerate(rows.tolist()):
                variant = self._file()[row]
                chances, ploidy = variant.probabilities.take(columns, axis=0), variant.ploidy[columns]
                if ploidy.max() > 2:
                    raise InputError(f"{self._path}, at {variant.pos}: has calls of more than two alleles. Remove it.")
                haploid = ploidy == 1
                if variant.is_phased:  # the chances of each allele on one chromosome, then on the other
                    first, second = chances[:, 1], np.where(haploid, chances[:, 1], chances[:, -1])
                    dosage[k], phased[k] = first + second, True
                    alleles[k, :, 0], alleles[k, :, 1] = first > 0.5, second > 0.5
                else:
                    dosage[k] = field_dosage("GP", chances, haploid)
                    alleles[k, :, 0], alleles[k, :, 1] = dosage[k] > np.where(haploid, 1, 1.5), dosage[k] > 0.5
                alleles[k, haploid, 1] = ABSENT
        alleles[np.isnan(dosage)] = MISSING
        return with_dosage(Calls(alleles, phased if phased.any() else None), dosage)
