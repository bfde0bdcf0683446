"""Genotyped samples, who need not have a phenotype."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.model.audit import Audit
from allel_retroarg.model.contigs import match_contig, parse_region
from allel_retroarg.model.genetic_map import GeneticMap
from allel_retroarg.model.genotypes import GenotypeSource, SampleSubset
from allel_retroarg.model.penetrance import Model


@dataclass(frozen=True, eq=False)
class Cohort:
    """What `read_cohort` returns: checked genotypes with their maps.

    markers  chrom (text), pos (1-based, Int64), cm, id (text or null), alleles (list of text, REF first, or null) and
             sex_linked (on X or Z outside the pseudo-autosomal regions, where one sex has haploid calls). Each contig's
             rows are together and in order of position
    genome   all the markers given for the same samples, or None if `markers` are everything
    kinship  True to estimate it, False to do without, or float32 (samples, samples) genomic relationships
    given    for arrays: their number of variants, and the index among these of each marker
    """

    markers: pl.DataFrame
    genotypes: GenotypeSource
    samples: tuple[str, ...]
    maps: Mapping[str, GeneticMap]
    contig_lengths: Mapping[str, int] = field(default_factory=dict)
    audit: Audit = field(default_factory=Audit)
    genome: "Cohort | None" = None
    kinship: bool | np.ndarray = True
    given: tuple[int, np.ndarray] | None = None

    def take(self, people: np.ndarray) -> "Cohort":
        """The same markers for some of the samples, given by their indices."""
        if np.array_equal(people, np.arange(len(self.samples))):
            genotypes, kinship = self.genotypes, self.kinship
        else:
            genotypes = SampleSubset(self.genotypes, people)
            kinship = self.kinship if isinstance(self.kinship, bool) else self.kinship[np.ix_(people, people)]
        samples, genome = tuple(self.samples[k] for k in people), self.genome and self.genome.take(people)
        return Cohort(
            self.markers, genotypes, samples, self.maps, self.contig_lengths, self.audit, genome, kinship, self.given
        )

    def per_marker(self, values: Any) -> Any:
        """Values for each variant of the arrays given, cut down to the markers. Anything else is returned as it is."""
        if self.given is None or not np.ndim(values) or len(values) != self.given[0]:
            return values
        return np.asarray(values)[self.given[1]]

    def model_for(self, model: Model | None) -> Model | None:
        """The model, with its mutation probabilities `per_marker`."""
        if not (isinstance(model, Model) and np.ndim(model.mutation_probability)):
            return model
        return replace(model, mutation_probability=self.per_marker(model.mutation_probability))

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
