"""Every variant of one stretch, unfiltered, with how sure each call is and what annotators said of it."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, LimitError, listing
from allel_retroarg.model.contigs import Interval
from allel_retroarg.model.genotypes import ABSENT
from allel_retroarg.qc.species import Species
from allel_retroarg.readers.genotypes.formats import open_genotypes
from allel_retroarg.readers.genotypes.load import Loaded, join_files, load_files, match_samples
from allel_retroarg.readers.genotypes.store import Request, block_rows
from allel_retroarg.readers.options import Options
from allel_retroarg.readers.regions import Regions
from allel_retroarg.readers.sheets.sheet import People

logger = logging.getLogger(__name__)

READ_ERROR = 0.01
MOST_DEPTHS = 2**27  # calls whose read evidence is held: 1.6 GB
STRUCTURAL_BP = 50
IMPACTS = ("HIGH", "MODERATE", "LOW", "MODIFIER")
_NOTES = {"end": pl.Int64} | dict.fromkeys(("filter", "gene", "consequence", "impact"), pl.String)
# The names of an annotation's parts, in SnpEff's ANN and in VEP's CSQ.
_PARTS = {
    "gene": ("Gene_Name", "SYMBOL", "Gene"),
    "consequence": ("Annotation", "Consequence"),
    "impact": ("Annotation_Impact", "IMPACT"),
}


@dataclass(frozen=True)
class Variants:
    """The variants of the file `name` in its `people`.

    `table` has a row for each ALT allele: chrom, pos, id, ref, alt, type (snv, indel or structural), end, filter, gene,
    consequence and impact. `people` are places among the samples that were asked for, or else the file's own names.
    """

    name: str
    table: pl.DataFrame
    people: np.ndarray
    _loaded: Loaded
    _rows: np.ndarray
    _alleles: np.ndarray
    _reads: list[np.ndarray | None]

    def likelihoods(self) -> Iterator[np.ndarray]:
        """For successive rows, float32 (rows, people, 3): of 0, 1 and 2 copies, with 1 for the likeliest.

        A missing call has all three alike, and a haploid call counts as two copies.
        """
        step = block_rows(len(self.people))
        for first in range(0, len(self._rows), step):
            part = slice(first, first + step)
            rows, back = np.unique(self._rows[part], return_inverse=True)
            calls = self._loaded.calls.read(rows).alleles[back]
            calls[..., 1] = np.where(calls[..., 1] == ABSENT, calls[..., 0], calls[..., 1])
            copies = (calls == self._alleles[part, None, None]).sum(axis=2)
            found = np.eye(4, 3, dtype=np.float32)[np.where(calls[..., 0] < 0, 3, copies)]
            found[calls[..., 0] < 0] = 1
            for row, reads in zip(found, self._reads[part], strict=True):
                if reads is not None:
                    np.copyto(row, reads, where=~np.isnan(reads))
            yield found


def read_variants(source: Any, stretch: Interval, samples: Sequence[str] | None = None) -> Variants:
    """The variants of the `samples` that the file has, joined by ID; or of all its people, by calls alone."""
    files, options = open_genotypes(source), Options(keep_filtered=True)
    name, warnings = listing((file.name for file in files), 2), list[str]()
    joined, columns = join_files(files, options, warnings)
    own, people = np.flatnonzero(joined.kept), np.array(joined.names)
    if samples is not None:
        places = _places(files[0].people, People("the study", [""] * len(samples), list(samples)))
        people = np.flatnonzero((places >= 0) & joined.kept[places])
        own = places[people]
        if strangers := len(joined.names) - len(own):
            warnings.append(f"{name}: {strangers:,} of its samples are not in the study, and are not used.")
    notes = _Notes(name, samples is not None)
    request = Request(options, Regions([stretch]), warnings=warnings, watch=notes.add)
    loaded = load_files(files, [each[own] for each in columns], request, Species())
    for warning in warnings:
        if "phase" not in warning:
            logger.warning("%s", warning)

    records = loaded.markers.frame.select("pos", "id", "row", key="alleles", alleles=pl.col("alleles").str.split("\t"))
    table = (
        records.with_columns(ref=pl.col("alleles").list.first(), allele=pl.int_ranges(1, pl.col("alleles").list.len()))
        .filter(pl.col("alleles").list.len() > 1)
        .explode("allele")
        .with_columns(alt=pl.col("alleles").list.get("allele"))
        .filter(~pl.col("alt").is_in(["*", ".", "0", "<*>", "<NON_REF>"]))
    )
    if table.is_empty():
        raise InputError(f"{name}: has no variant in {stretch.chrom}:{stretch.start}-{stretch.end}. Check its build.")
    keys = table.select("pos", "key", "allele").rows()
    said = [notes.said.get(key, (None,) * len(_NOTES)) for key in keys]
    table = table.hstack(pl.DataFrame(said, _NOTES, orient="row"))
    change = (pl.col("alt").str.len_bytes().cast(pl.Int64) - pl.col("ref").str.len_bytes()).abs()
    structural = pl.col("alt").str.contains(r"[<\[\].]") | (change >= STRUCTURAL_BP)
    shown = table.select(
        pl.lit(stretch.chrom).alias("chrom"),
        *("pos", "id", "ref", "alt"),
        pl.when(structural)
        .then(pl.lit("structural"))
        .when(change > 0)
        .then(pl.lit("indel"))
        .otherwise(pl.lit("snv"))
        .alias("type"),
        pl.coalesce("end", pl.col("pos") + pl.col("ref").str.len_bytes() - 1),
        *list(_NOTES)[1:],
    )
    rows, alleles = table["row"].to_numpy(), table["allele"].to_numpy()
    return Variants(name, shown, people, loaded, rows, alleles, [notes.reads.get(key) for key in keys])


def _places(sequenced: People, study: People) -> np.ndarray:
    """Each of the study's samples among those `sequenced`, or -1."""
    place = {name: k for names in (sequenced.ids, sequenced.names) for k, name in enumerate(names)}
    places = np.array([place.get(name, -1) for name in study.ids])
    if (places < 0).all() and any(sequenced.families):
        places = match_samples(study, sequenced)
    if (places < 0).all():
        raise InputError(
            f"{sequenced.source}: none of its samples is in the study. It has {listing(sequenced.names, 3)}, and the "
            f"study has {listing(study.ids, 3)}. Rename them, or give a file of strangers with --panel."
        )
    return places


@dataclass
class _Notes:
    """What VCF records hold beside their calls, by position, alleles and the allele's number."""

    name: str
    with_reads: bool
    said: dict[tuple[int, str, int], tuple[Any, ...]] = field(default_factory=dict)
    reads: dict[tuple[int, str, int], np.ndarray] = field(default_factory=dict)
    _layouts: dict[str, list[str]] = field(default_factory=dict)

    def add(self, file: Any, record: Any, columns: Any) -> None:
        alleles = [record.REF, *record.ALT]
        for number in range(1, len(alleles)):
            key = record.start + 1, "\t".join(alleles), number
            self.said[key] = (record.end, record.FILTER, *self._annotation(file, record, number))
            if self.with_reads and (reads := _read_evidence(record, number)) is not None:
                self.reads[key] = reads[columns]
                if len(self.reads) * len(self.reads[key]) > MOST_DEPTHS:
                    raise LimitError(
                        f"{self.name}: has read depths for over {MOST_DEPTHS:,} calls around the peak, which is the "
                        "limit. Keep GT alone, with bcftools annotate -x FORMAT, or fewer samples."
                    )

    def _annotation(self, file: Any, record: Any, number: int) -> tuple[str | None, ...]:
        """The gene, consequence and impact of an allele's worst effect."""
        effects = []
        for key in ("ANN", "CSQ"):
            if not isinstance(text := record.INFO.get(key), str):
                continue
            if key not in self._layouts:
                # The header's description ends with the names of the parts.
                listed = file.get_header_type(key).get("Description", "").rpartition(":")[2]
                self._layouts[key] = re.findall(r"[^|]+", re.sub(r"""[\s'"]""", "", listed))
            effects += [dict(zip(self._layouts[key], each.split("|"), strict=False)) for each in text.split(",")]
        if len(alts := record.ALT) > 1:
            # VEP leaves out the first base where all the alleles have it.
            trimmed = all(alt[0] == record.REF[0] for alt in alts) and len({len(record.REF), *map(len, alts)}) > 1
            spelt = {"Annotation": alts[number - 1], "Consequence": alts[number - 1][trimmed:] or "-"}
            effects = [e for e in effects if any(key in e and e.get("Allele") == name for key, name in spelt.items())]
        found = [{k: next(filter(None, map(e.get, names)), None) for k, names in _PARTS.items()} for e in effects]
        worst = min(found, key=lambda e: (*IMPACTS, e["impact"]).index(e["impact"]), default={})
        return worst.get("gene"), worst.get("consequence"), worst.get("impact")


def _read_evidence(record: Any, number: int) -> np.ndarray | None:
    """(samples, 3), as `Variants.likelihoods`, from PL, GL, AD or DP; NaN where they say nothing."""
    count, fields = len(record.ALT) + 1, record.FORMAT

    def values(name: str, width: int) -> np.ndarray | None:
        found = record.format(name) if name in fields else None
        if found is None or found.dtype.kind not in "if" or found.shape[1] != width:
            return None
        return np.where(found < -1e9, np.nan, found)  # htslib's codes for missing and for the end of a short list

    # The order of genotypes is that of the VCF specification: 0/0, 0/1, 1/1, 0/2 and so on.
    copies = np.array([(a == number) + (b == number) for b in range(count) for a in range(b + 1)])
    scaled = values("PL", len(copies))
    logs = values("GL", len(copies)) if scaled is None else scaled / -10
    if logs is not None:
        logs = np.column_stack([logs[:, copies == k].max(axis=1) for k in range(3)])
    elif (depths := values("AD", count)) is not None:
        shares = np.array([READ_ERROR, 0.5, 1 - READ_ERROR])
        own = depths[:, [number]]
        logs = own * np.log10(shares) + (depths.sum(axis=1, keepdims=True) - own) * np.log10(1 - shares)
    elif (depth := values("DP", 1)) is not None and fields[0] == "GT":
        # All the reads of a heterozygote may show one allele.
        calls = record.genotype.array()[:, :-1]
        own = np.where((calls >= 0).all(axis=1), (calls == number).mean(axis=1), np.nan)[:, None]
        logs = np.where(own % 1 == 0, depth * np.log10(np.maximum(1 - np.abs(own - [0, 0.5, 1]), READ_ERROR)), np.nan)
    else:
        return None
    return (10 ** (logs - logs.max(axis=1, keepdims=True))).astype(np.float32)
