"""VCF and BCF, parsed once into a spool."""

from pathlib import Path

import numpy as np
import polars as pl

from allel_retroarg.readers.genotypes.bcf import parse_bcf
from allel_retroarg.readers.genotypes.bgzf import find_index, require_end_marker
from allel_retroarg.readers.genotypes.store import GenotypeFile, Part, Request
from allel_retroarg.readers.genotypes.vcf_header import read_header
from allel_retroarg.readers.genotypes.vcf_records import Collector
from allel_retroarg.readers.genotypes.vcf_text import TextParser
from allel_retroarg.readers.sheets.sheet import People


class VcfFile(GenotypeFile):
    def __init__(self, path: Path) -> None:
        self.name, self.paths = str(path), [path]
        self._header = header = read_header(path)
        require_end_marker(path)
        self.format = "VCF" if header.is_text else "BCF"
        self.people = People(self.name, [""] * len(header.samples), header.samples)
        self.contig_lengths = {name: length for name, length in header.contigs.items() if length}
        self.mask_fields = header.fields

    def load(self, request: Request) -> Part:
        path, header, index = self.paths[0], self._header, None
        if request.regions and (header.is_text or path.suffix == ".bcf"):  # cyvcf2 tells a BCF's index by the name
            index = find_index(path, list(header.contigs), request.warnings)
        found = Collector(self.name, request)
        if header.is_text:
            TextParser(path, header, found).run(index)
        else:
            parse_bcf(path, header, found, index)
        if found.phase_sets:
            request.warnings.append(
                f"{self.name}: {found.phase_sets:,} records are phased only within phase sets (PS or PID), and are "
                "read as unphased. Give --phased if each set spans its chromosome."
            )
        variants = found.variants()
        if header.from_plink:
            variants = variants.with_columns(pos=pl.when(pl.col("chrom") == "0").then(0).otherwise("pos"))
        return Part(
            self.name,
            variants,
            found.spool,
            np.arange(len(request.people)),
            list(index.counts if index else found.contigs),
            (sum(index.counts.values()) if index else found.seen) - variants.height,
            found.half_calls,
            found.masked_calls,
            streamed=True,
        )
