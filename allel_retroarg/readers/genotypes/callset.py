"""Genotypes in named arrays: a VCF Zarr store, or scikit-allel's callset in memory or in a file, or a bare array."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, RetroargError
from allel_retroarg.model.contigs import contig_key
from allel_retroarg.model.genotypes import ABSENT, MISSING, ArraySource, Calls, pairs, unpair
from allel_retroarg.qc.tally import BlockTally, tally_calls
from allel_retroarg.readers.genotypes.containers import check_chunks, open_arrays
from allel_retroarg.readers.genotypes.dosage import DOSAGE_FIELDS, QUALITY_KEYS, TYPED, field_dosage, with_dosage
from allel_retroarg.readers.genotypes.store import (
    FAILED_FILTER,
    PASSING,
    PHASE_SETS,
    GenotypeFile,
    Part,
    Request,
    Store,
    block_rows,
    has_values,
)
from allel_retroarg.readers.paths import natural
from allel_retroarg.readers.sheets.sheet import People

_ROWS = 1000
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


def open_callsets(source: Any) -> list["ArrayFile"]:
    """From a path or a mapping. scikit-allel's users often keep a group for each contig, with the samples above."""
    name, paths = (str(source), [source]) if isinstance(source, Path) else ("the callset", [])
    with _decoding(name):
        root = open_arrays(source) if paths else source
        if "call_genotype" in root or "calldata/GT" in root:
            return [ArrayFile(root, name, paths)]
        groups = [key for key in sorted(root, key=natural) if hasattr(root[key], "keys") and "calldata" in root[key]]
        files = [
            ArrayFile(root[key], f"{name}/{key}", paths[: k == 0], key, root.get("samples"))
            for k, key in enumerate(groups)
        ]
        return files or [ArrayFile(root, name, paths)]


class ArrayFile(GenotypeFile):
    """A group of arrays. `chrom` and `samples` stand in for arrays that a contig's own group may lack."""

    def __init__(
        self, arrays: Any, name: str, paths: list[Path], chrom: str | None = None, samples: Any = None
    ) -> None:
        self.name, self.paths, self._arrays, self._chrom = name, paths, arrays, chrom
        self._warnings: list[str] = []
        self._is_callset = "call_genotype" not in arrays and any(key in arrays for key in _CALLSET)
        self.format = "scikit-allel callset" if self._is_callset else "VCF Zarr"
        needed = {"samples": samples is None, "variants/CHROM": chrom is None}
        keys = [key for key in (_CALLSET if self._is_callset else _VCF_ZARR) if needed.get(key, True)]
        if absent := [key for key in keys if key not in arrays]:
            raise InputError(f"{name}: lacks {', '.join(absent)}. Make it again with these fields.")
        ids = "samples" if self._is_callset else "sample_id"
        names = _texts(self._get(ids) if ids in arrays else np.asarray(samples[:])).to_list()
        self.people = People(name, [""] * len(names), names)
        self._call, self._variant = ("calldata/", "variants/") if self._is_callset else ("call_", "variant_")
        self.mask_fields = frozenset(field for field in ("GQ", "DP") if self._call + field in arrays)
        self.contig_lengths = {}
        if "contig_length" in arrays:
            lengths = zip(_texts(self._get("contig_id")), self._get("contig_length").tolist(), strict=True)
            self.contig_lengths = {name: length for name, length in lengths if length > 0}

    def _array(self, key: str) -> Any:
        seldom_zero = key in ("call_genotype", "variant_position", "calldata/GT", "variants/POS")
        array = self._arrays[key]
        if self.paths and not check_chunks(array, seldom_zero=seldom_zero) and seldom_zero:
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
                local = request.options.phased is None and self._has_phase_sets()
                phased = False if local else self._array("call_genotype_phased")
            masks = [(self._array(self._call + field), least) for field, least in request.options.masks.items()]
            field = next((field for field in DOSAGE_FIELDS if self._call + field in self._arrays), None)
            dosage = (field, self._array(self._call + field)) if field else None
            key = next((key for key in QUALITY_KEYS if self._variant + key in self._arrays), None)
            if key:
                variants = variants.with_columns(quality=pl.Series(self._quality(key), nan_to_null=True))
        request.warnings.extend(self._warnings)
        variants = variants.with_columns(
            id=pl.when(~pl.col("id").is_in([".", ""])).then("id"),
            row=pl.int_range(pl.len(), dtype=pl.Int64),
            reason=pl.when(pl.Series(failed & (not request.options.keep_filtered))).then(pl.lit(FAILED_FILTER)),
        )
        source = ArraySource(genotypes, phased=phased, haplotypes=True)
        padded = padded_rows(variants["chrom"]) if self._is_callset else None
        store = ArrayStore(self.name, source, padded, masks, dosage)
        return Part(self.name, variants, store, request.people, dosage=field, quality=key)

    def _has_phase_sets(self) -> bool:
        arrays = [self._arrays[f"call_{field}"] for field in PHASE_SETS if f"call_{field}" in self._arrays]
        starts = ((array, at) for array in arrays for at in range(0, array.shape[0], _ROWS))
        return any(has_values(np.asarray(array[at : at + _ROWS])) for array, at in starts)

    def _quality(self, key: str) -> np.ndarray:
        values = self._get(self._variant + key).astype(np.float32)
        quality = np.fmax.reduce(values.reshape(len(values), -1), axis=1)
        for flag in (flag for flag in TYPED if self._variant + flag in self._arrays):
            quality[self._get(self._variant + flag).astype(bool)] = 1
        return quality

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
            failed = self._get("variant_filter")[:, ~np.isin(_texts(self._get("filter_id")), [*PASSING])].any(axis=1)
        return self._frame(chrom, "variant_position", "variant_id", alleles), failed

    def _callset_variants(self) -> tuple[pl.DataFrame, np.ndarray]:
        arrays, count, alleles = self._arrays, self._arrays["variants/POS"].shape[0], []
        chrom = _texts(self._get("variants/CHROM") if "variants/CHROM" in arrays else np.full(count, self._chrom))
        if "variants/REF" in arrays and "variants/ALT" in arrays:
            alleles = [self._get("variants/REF"), *self._get("variants/ALT").reshape(len(chrom), -1).T]
        keys = [f"variants/{key}" for key in arrays["variants"]] if "variants" in arrays else list(arrays)
        filters = [key for key in keys if key.startswith("variants/FILTER_") and key != "variants/FILTER_PASS"]
        failed = np.zeros(len(chrom), bool)
        for key in (key for key in filters if key.removeprefix("variants/FILTER_") not in PASSING):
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
        return Part(self.name, variants, ArrayStore(self.name, self._source, padded), request.people)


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
    """`padded` marks the rows in which -1 pads a haploid call. `masks` pairs arrays with their least values, and
    `dosage` is a field with its array."""

    chunked = True

    def __init__(
        self,
        name: str,
        source: ArraySource,
        padded: np.ndarray | None,
        masks: Sequence[tuple[Any, float]] = (),
        dosage: tuple[str, Any] | None = None,
    ) -> None:
        self._name, self._source, self._masks, self._dosage = name, source, masks, dosage
        self._padded = padded if padded is not None and padded.any() else None
        self.window = max(source.chunk_rows, block_rows(source.shape[1]) // source.chunk_rows * source.chunk_rows)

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
            cells, masked, dosage = choose(pairs(calls.alleles)), 0, None
            if self._dosage:
                values = np.atleast_3d(choose(np.asarray(self._dosage[1][start:stop], np.float32)))
                dosage = field_dosage(self._dosage[0], values[..., :3], cells >> 8 == ABSENT)
            if dosage is not None:
                dosage[unpair(cells).max(axis=(1, 2)) > 1] = np.nan
            for array, least in self._masks:
                values = choose(np.asarray(array[start:stop]))
                low = (values >= 0) & (values < least)
                masked += int((low & (cells != MISSING)).sum())
                cells[low], dosage = MISSING, None if dosage is None else np.where(low, np.nan, dosage)
        calls = Calls(unpair(cells), None if calls.phased is None else choose(calls.phased))
        return calls if dosage is None else with_dosage(calls, dosage), int(np.count_nonzero(choose(half))), masked
