"""A phased reference panel, whose haplotypes go with a study's calls and lend it their phase."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, listing
from allel_retroarg.model.cohort import Cohort
from allel_retroarg.model.contigs import Interval, contig_key
from allel_retroarg.model.genotypes import MISSING, ArraySource, Calls, GenotypeSource, heterozygous
from allel_retroarg.qc.species import Species
from allel_retroarg.readers.genotypes.formats import open_genotypes
from allel_retroarg.readers.genotypes.load import join_files, load_files
from allel_retroarg.readers.genotypes.source import Stores
from allel_retroarg.readers.genotypes.store import Request
from allel_retroarg.readers.options import Options
from allel_retroarg.readers.regions import Regions

LEAST_SHARED = 0.5  # of the study's markers
PROBE = 200  # markers that tell whether the panel is phased
_OTHER_STRAND = ["A", "C", "G", "T"], ["T", "G", "C", "A"]


@dataclass(frozen=True)
class WithPanel:
    """A GenotypeSource whose calls have a `panel`. `rows` are each marker's in that, or -1; where it is `swapped`,
    the panel numbers the two alleles the other way round."""

    source: GenotypeSource
    panel: "Stores | _Array"
    rows: np.ndarray
    swapped: np.ndarray

    def read(self, start: int, stop: int) -> Calls:
        calls, shared = self.source.read(start, stop), np.flatnonzero(self.rows[start:stop] >= 0)
        if not len(shared):
            return calls
        rows, back = np.unique(self.rows[start + shared], return_inverse=True)
        theirs = self.panel.read(rows)
        alleles = np.where(_unphased(theirs)[:, :, None], np.int8(MISSING), theirs.alleles)[back]
        panel = np.full((len(calls.alleles), *alleles.shape[1:]), MISSING, np.int8)
        panel[shared] = alleles ^ ((alleles >= 0) & self.swapped[start + shared, None, None])
        return replace(calls, panel=panel)


@dataclass(frozen=True)
class _Array:
    """The calls of an array, read as those of files are."""

    source: ArraySource

    def read(self, rows: np.ndarray) -> Calls:
        return Calls((alleles := self.source.read(rows[0], rows[-1] + 1).alleles[rows - rows[0]]), alleles[..., 0] >= 0)


def with_panel(cohort: Cohort, source: Any, species: Species, request: Request) -> Cohort:
    """The cohort with a panel: genotype files, or for arrays a phased array of the same variants."""
    if source is None:
        return cohort
    markers = cohort.markers
    calls: Stores | _Array
    if hasattr(source, "shape"):
        array = ArraySource(source)
        if cohort.given is None or array.shape[0] != cohort.given[0] or len(source.shape) != 3 or source.shape[2] != 2:
            raise InputError(
                "An array as `panel` goes with arrays, and is (variants, samples, 2) for the same variants."
            )
        name, count, calls = "`panel`", array.shape[1], _Array(array)
        rows, swapped = cohort.given[1], np.zeros(len(markers), bool)
    else:
        files, options = open_genotypes(source), Options()
        samples, columns = join_files(files, options, [])
        spans = markers.group_by("chrom", maintain_order=True).agg(first=pl.col("pos").min(), last=pl.col("pos").max())
        regions = Regions([Interval(*span) for span in spans.rows()], species.autosomes)
        request = replace(request, options=options, regions=regions, warnings=[])
        loaded = load_files(files, [own[samples.kept] for own in columns], request, species)
        name, count, calls = listing((file.name for file in files), 2), len(samples.names), loaded.calls
        rows, swapped = _match(markers, loaded.markers.frame)
    shared = np.unique(rows[rows >= 0])
    if len(shared) < LEAST_SHARED * len(markers):
        raise InputError(
            f"{name}: has only {len(shared):,} of the study's {len(markers):,} markers, by position and alleles. Give "
            "a panel of the same genome build and contigs (with arrays, give `chrom` and `alleles`), or leave it out."
        )
    probe = calls.read(shared[len(shared) // 2 :][:PROBE])
    if 2 * _unphased(probe).sum() > heterozygous(probe.alleles).sum():
        raise InputError(f"{name}: is not phased, so it has no phase to lend. Give a phased VCF, BCF or .pgen.")
    audit = cohort.audit | {"panel": {"name": name, "samples": count, "markers": len(shared)}}
    return replace(cohort, genotypes=WithPanel(cohort.genotypes, calls, rows, swapped), audit=audit)


def _unphased(calls: Calls) -> np.ndarray:
    return heterozygous(calls.alleles) & (True if calls.phased is None else ~calls.phased)


def _match(markers: pl.DataFrame, theirs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each marker's row among `theirs`, or -1, and whether its two alleles are swapped there.

    A SNP may be on the other strand. So A/T and C/G SNPs, whose strand cannot be seen, are left out.
    """

    def keyed(frame: pl.DataFrame) -> pl.DataFrame:
        keys = {chrom: contig_key(chrom) for chrom in frame["chrom"].unique()}
        return frame.with_columns(pl.col("chrom").cast(pl.String).replace(keys), pl.col("alleles").str.to_uppercase())

    own = keyed(markers.select("chrom", "pos", pl.col("alleles").list.join("\t"))).with_row_index()
    own = own.filter(~pl.col("alleles").is_in(["A\tT", "T\tA", "C\tG", "G\tC"]))
    two, snp = (own.filter(pl.col("alleles").str.contains(form)) for form in ("^[^\t]+\t[^\t]+$", "^[ACGT]\t[ACGT]$"))
    turned = snp.with_columns(pl.col("alleles").str.replace_many(*_OTHER_STRAND))
    swap = pl.col("alleles").str.replace("^(.+)\t(.+)$", "${2}\t${1}")
    theirs = keyed(theirs.select("chrom", "pos", "alleles", "row"))
    rows, swapped = np.full(len(markers), -1), np.zeros(len(markers), bool)
    # The plainest reading comes last, and so prevails.
    for frame, other in (
        (turned.with_columns(swap), True),
        (turned, False),
        (two.with_columns(swap), True),
        (own, False),
    ):
        found = frame.join(theirs, on=["chrom", "pos", "alleles"]).sort("row")
        rows[found["index"]], swapped[found["index"]] = found["row"], other
    return rows, swapped
