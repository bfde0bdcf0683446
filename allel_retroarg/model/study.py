"""Genotypes, phenotypes and maps, aligned and ready to scan."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from allel_retroarg.model.contigs import match_contig, parse_region
from allel_retroarg.model.genetic_map import GeneticMap
from allel_retroarg.model.genotypes import GenotypeSource
from allel_retroarg.model.phenotype import Phenotype


@dataclass(frozen=True)
class Study:
    """What `read_study` returns and `scan` takes.

    `markers` has the columns chrom (text), pos (1-based, Int64), cm, id (text or null), alleles (list of text, REF
    first) and sex_linked (bool: on X outside the pseudo-autosomal regions). Each contig's rows are together and in
    order of position. `audit` holds only JSON values. On sex-linked markers the calls of males are haploid.
    """

    markers: pl.DataFrame
    genotypes: GenotypeSource
    samples: tuple[str, ...]
    phenotype: Phenotype
    maps: Mapping[str, GeneticMap]
    contig_lengths: Mapping[str, int] = field(default_factory=dict)
    audit: Mapping[str, Any] = field(default_factory=dict)

    def blocks(self, region: str | None = None, rows: int = 10_000) -> Iterator[tuple[pl.DataFrame, Any]]:
        """Yield up to `rows` markers at a time, of a region or of all, with their scikit-allel GenotypeArray.

        A haploid call has -2 in its second place, as in VCF Zarr.
        """
        import allel

        start, stop = 0, self.markers.height
        if region is not None:
            chrom, first, last = parse_region(region)
            on_contig = self.markers["chrom"] == match_contig(chrom, self.maps, "The study")
            inside = (on_contig & self.markers["pos"].is_between(first, last)).arg_true()
            start, stop = (inside[0], inside[-1] + 1) if len(inside) else (0, 0)
        for at in range(start, stop, rows):
            calls = self.genotypes.read(at, min(at + rows, stop))
            genotypes = allel.GenotypeArray(calls.alleles)
            genotypes.is_phased = calls.phased
            yield self.markers.slice(at, len(genotypes)), genotypes
