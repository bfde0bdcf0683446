"""Genotypes in named arrays: a VCF Zarr store, or scikit-allel's callset in memory, Zarr or HDF5."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, RetroargError, require
from allel_retroarg.model.contigs import contig_key
from allel_retroarg.model.genotypes import MISSING, ArraySource, Calls, pairs, unpair
from allel_retroarg.qc.tally import BlockTally, tally_calls
from allel_retroarg.readers.genotypes.store import (
    FAILED_FILTER,
    GenotypeFile,
    Part,
    Request,
    Store,
    block_rows,
)
from allel_retroarg.readers.genotypes.zarr_chunks import check_chunks
from allel_retroarg.readers.sheets.sheet import People

UNPLACED = "unplaced"
_VCF_ZARR = ["call_genotype", "sample_id", "variant_contig", "variant_position", "contig_id"]
_CALLSET = ["calldata/GT", "samples", "variants/CHROM", "variants/POS"]


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        yield
    except (RetroargError, MemoryError):
        raise
    except Exception as error:  # each back end and codec has its own
        raise InputError(f"{name}: is corrupt or incomplete ({error!r:.200}). Make or copy it again.") from error


def _texts(values: np.ndarray) -> pl.Series:
    cells = values.tolist()
    return pl.Series(cells if not cells or isinstance(cells[0], str | bytes) else list(map(str, cells))).cast(pl.String)


class ArrayFile(GenotypeFile):
    def __init__(self, source: Any) -> None:
        self.name, self.paths = (str(source), [source]) if isinstance(source, Path) else ("the callset", [])
        self._warnings: list[str] = []
        with _decoding(self.name):
            if isinstance(source, Path):
                zarr = require("zarr", "zarr", f"{source}: reading a Zarr store")
                if not any((source / name).exists() for name in (".zgroup", "zarr.json")):
                    raise InputError(f"{source}: is a folder, but not a whole Zarr store. Name a genotype file.")
                source = zarr.open_group(source.absolute(), mode="r", use_consolidated=False)
            self._arrays = source
            self._is_callset = "call_genotype" not in source and any(key in source for key in _CALLSET)
            self.format = "scikit-allel callset" if self._is_callset else "VCF Zarr"
            if absent := [key for key in (_CALLSET if self._is_callset else _VCF_ZARR) if key not in source]:
                raise InputError(f"{self.name}: lacks {', '.join(absent)}. Make it again with these fields.")
            names = _texts(self._get("samples" if self._is_callset else "sample_id")).to_list()
            self.people = People(self.name, [""] * len(names), names)
            self._prefix = "calldata/" if self._is_callset else "call_"
            self.mask_fields = frozenset(field for field in ("GQ", "DP") if self._prefix + field in source)
            self.contig_lengths = {}
            if "contig_length" in source:
                lengths = zip(_texts(self._get("contig_id")), self._get("contig_length").tolist(), strict=True)
                self.contig_lengths = {name: length for name, length in lengths if length > 0}

    def _array(self, key: str) -> Any:
        seldom_zero = key in ("call_genotype", "variant_position", "calldata/GT", "variants/POS")
        array = self._arrays[key]
        if self.paths and not check_chunks(self.paths[0] / key, array, seldom_zero=seldom_zero) and seldom_zero:
            self._warnings.append(f"{self.name}: some chunks of {key} are absent, and are read as 0. Is it whole?")
        return array

    def _get(self, key: str) -> np.ndarray:
        return np.asarray(self._array(key)[:])

    def load(self, request: Request) -> Part:
        with _decoding(self.name):
            genotypes = self._array("calldata/GT" if self._is_callset else "call_genotype")
            variants, failed = self._callset_variants() if self._is_callset else self._zarr_variants()
            if tuple(genotypes.shape[:2]) != (variants.height, len(self.people.ids)):
                raise InputError(
                    f"{self.name}: has genotypes of the shape {genotypes.shape} for {variants.height:,} variants and "
                    f"{len(self.people.ids):,} samples. Subset all its arrays alike."
                )
            phased: Any = None
            if "call_genotype_phased" in self._arrays:
                local = request.options.phased is None and any(f"call_{f}" in self._arrays for f in ("PS", "PID"))
                phased = False if local else self._array("call_genotype_phased")
            masks = [(self._array(self._prefix + field), least) for field, least in request.options.masks.items()]
        request.warnings.extend(self._warnings)
        variants = variants.with_columns(
            id=pl.when(~pl.col("id").is_in([".", ""])).then("id"),
            row=pl.int_range(pl.len(), dtype=pl.Int64),
            reason=pl.when(pl.Series(failed & (not request.options.keep_filtered))).then(pl.lit(FAILED_FILTER)),
        )
        source = ArraySource(genotypes, phased=phased, haplotypes=True)
        store = ArrayStore(self.name, source, masks, padded_rows(variants["chrom"]) if self._is_callset else None)
        return Part(self.name, variants, store, request.people)

    def _frame(self, chrom: pl.Series, pos: str, ids: str, alleles: list[np.ndarray]) -> pl.DataFrame:
        """Alleles come as columns, padded with empty text. Without them, they are named by their numbers."""
        columns = [_texts(column).replace("", None) for column in alleles]
        joined = pl.concat_str(columns, separator="\t", ignore_nulls=True) if columns else pl.lit(None, pl.String)
        names = _texts(self._get(ids)) if ids in self._arrays else pl.lit(None, pl.String)
        return pl.DataFrame({"chrom": chrom, "pos": self._get(pos).astype(np.int64)}).with_columns(
            id=names, alleles=joined
        )

    def _zarr_variants(self) -> tuple[pl.DataFrame, np.ndarray]:
        chrom = _texts(self._get("contig_id")).gather(self._get("variant_contig").astype(np.int64))
        alleles = list(self._get("variant_allele").T) if "variant_allele" in self._arrays else []
        failed: Any = np.zeros(len(chrom), bool)
        if "variant_filter" in self._arrays:
            failed = self._get("variant_filter")[:, (_texts(self._get("filter_id")) != "PASS").to_numpy()].any(axis=1)
        return self._frame(chrom, "variant_position", "variant_id", alleles), failed

    def _callset_variants(self) -> tuple[pl.DataFrame, np.ndarray]:
        arrays, chrom, alleles = self._arrays, _texts(self._get("variants/CHROM")), []
        if "variants/REF" in arrays and "variants/ALT" in arrays:
            alleles = [self._get("variants/REF"), *self._get("variants/ALT").reshape(len(chrom), -1).T]
        keys = [f"variants/{key}" for key in arrays["variants"]] if "variants" in arrays else list(arrays)
        filters = [key for key in keys if key.startswith("variants/FILTER_") and key != "variants/FILTER_PASS"]
        failed = np.zeros(len(chrom), bool)
        for key in filters:
            failed |= self._get(key)
        # FILTER_PASS is also false for ".", so it decides only where nothing better does and some record passes.
        if not filters and "variants/FILTER_PASS" in arrays and (passed := self._get("variants/FILTER_PASS")).any():
            failed = ~passed
        return self._frame(chrom, "variants/POS", "variants/ID", alleles), failed


def padded_rows(chrom: pl.Series) -> np.ndarray:
    """scikit-allel pads a haploid call with -1, as it does a half call; on X and Z the haploid is far likelier."""
    return chrom.is_in([name for name in chrom.unique() if contig_key(name) in ("x", "z")]).to_numpy()


class BareArray(GenotypeFile):
    """An array of genotypes. `variants` has chrom, pos, id, alleles and perhaps sex_linked."""

    name, format = "The genotype array", "array"

    def __init__(self, source: ArraySource, people: People, variants: pl.DataFrame) -> None:
        self.people, self.paths, self.contig_lengths, self._source = people, [], {}, source
        self._variants = variants.with_columns(row=pl.int_range(pl.len()), reason=pl.lit(None, pl.String))

    def load(self, request: Request) -> Part:
        variants = self._variants
        padded = variants["sex_linked"].to_numpy() if "sex_linked" in variants else padded_rows(variants["chrom"])
        return Part(self.name, variants, ArrayStore(self.name, self._source, [], padded), request.people)


class UnplacedArray(BareArray):
    """Genome-wide genotypes without positions. They are spread evenly over one contig of a mammal's length."""

    name = "`kinship`"

    def __init__(self, genotypes: Any, people: People) -> None:
        source, nothing = ArraySource(genotypes), pl.lit(None, pl.String)
        if source.shape[1] != len(people.ids):
            raise InputError(f"`kinship` has {source.shape[1]} samples, but the genotypes have {len(people.ids)}.")
        variants = pl.DataFrame({"pos": np.linspace(1, 3e9, source.shape[0]).astype(np.int64)})
        variants = variants.with_columns(chrom=pl.lit(UNPLACED), id=nothing, alleles=nothing, sex_linked=False)
        super().__init__(source, people, variants)


class ArrayStore(Store):
    def __init__(
        self, name: str, source: ArraySource, masks: list[tuple[Any, float]], padded: np.ndarray | None
    ) -> None:
        self._name, self._source, self._masks = name, source, masks
        self._padded = padded if padded is not None and padded.any() else None
        self.window = source.chunk_rows or block_rows(source.shape[1])  # a chunk is unpacked whole, so read whole

    def read(self, rows: np.ndarray, columns: np.ndarray) -> Calls:
        return self._read(rows, columns)[0]

    def tally(self, rows: np.ndarray, columns: np.ndarray) -> BlockTally:
        return tally_calls(*self._read(rows, columns))

    def _read(self, rows: np.ndarray, columns: np.ndarray) -> tuple[Calls, int, int]:
        """The calls, with the numbers of half and of masked calls."""
        start, stop = int(rows[0]), int(rows[-1]) + 1
        everyone = np.array_equal(columns, np.arange(self._source.shape[1]))

        def choose(block: np.ndarray) -> np.ndarray:
            block = block if len(rows) == stop - start else block[rows - start]
            return block if everyone else block.take(columns, axis=1)

        with _decoding(self._name):
            padded = slice(0) if self._padded is None else self._padded[start:stop]
            calls, half = self._source.read_with_half_calls(start, stop, padded)
            cells, masked = choose(pairs(calls.alleles)), 0
            for array, least in self._masks:
                values = choose(np.asarray(array[start:stop]))
                low = (values >= 0) & (values < least) & (cells != MISSING)
                masked += int(low.sum())
                cells[low] = MISSING
        phased = None if calls.phased is None else choose(calls.phased)
        return Calls(unpair(cells), phased), int(np.count_nonzero(choose(half))), masked
