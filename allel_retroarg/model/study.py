"""Genotypes, phenotypes and maps, aligned and ready to scan."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from allel_retroarg.model.genetic_map import GeneticMap
from allel_retroarg.model.genotypes import GenotypeSource
from allel_retroarg.model.phenotype import Phenotype


@dataclass(frozen=True)
class Study:
    """What `read_study` returns and `scan` takes.

    `markers` has the columns chrom (text), pos (1-based, Int64), cm, id (text or null), alleles (list of text, REF
    first) and sex_linked (bool: on X outside the pseudo-autosomal regions). Each contig's rows are together and in
    order of position. `audit` holds only JSON values.
    """

    markers: pl.DataFrame
    genotypes: GenotypeSource
    samples: tuple[str, ...]
    phenotype: Phenotype
    maps: Mapping[str, GeneticMap]
    contig_lengths: Mapping[str, int] = field(default_factory=dict)
    audit: Mapping[str, Any] = field(default_factory=dict)
