"""BCF records, through cyvcf2."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from allel_retroarg.errors import InputError, LimitError, RetroargError
from allel_retroarg.model.genotypes import MOST_ALLELES, pairs, unpair
from allel_retroarg.readers.genotypes.bgzf import Index
from allel_retroarg.readers.genotypes.vcf_header import Header
from allel_retroarg.readers.genotypes.vcf_records import Collector, htslib
from allel_retroarg.readers.regions import Regions

LAST_BCF_POSITION = 2**31 - 1


def parse_bcf(path: Path, header: Header, found: Collector, index: Index | None) -> None:
    """Give `found` the file's records; with an `index`, only those near the regions."""
    people, regions = found.request.people, found.request.regions
    wanted, places = np.unique(people, return_inverse=True)
    names = [header.samples[k] for k in wanted]
    # htslib saves time by skipping samples, but takes their names as one list with commas.
    subset = 2 * len(names) <= len(header.samples) and not any("," in name or name[0] in "^-" for name in names)
    columns = places if subset else None if np.array_equal(people, np.arange(len(header.samples))) else people
    block = np.empty((found.spool.window, len(people), 3), np.int16)
    chrom, pos = None, 0
    with htslib() as cyvcf2:
        opener = partial(cyvcf2.VCF, str(path.absolute()))
        try:
            with closing(opener(samples=names if subset else None)) as file:
                for record in _query(file, opener, index, regions) if index and regions else file:
                    chrom, pos = record.CHROM, record.POS
                    if pos < 0:
                        raise LimitError(
                            f"{path}: contig {chrom} has a position outside 0 to {LAST_BCF_POSITION:,}, "
                            "the limit for BCF. Use a VCF."
                        )
                    if not found.wants(chrom, pos):
                        continue
                    fields = record.FORMAT  # first, since cyvcf2 crashes on the alleles of a record that is a stub
                    name, alleles = (record.ID, [record.REF, *record.ALT]) if fields else (None, [])
                    if found.add(chrom, pos, name, alleles, record.FILTER is None, fields):
                        found.decode(-1, record, columns, block[len(found.held) - 1])
                        if len(found.held) == len(block):
                            _write(block, found)
        except (RetroargError, MemoryError):
            raise
        except Exception as error:  # cyvcf2 raises a bare Exception
            place = f"after {chrom}:{pos}" if chrom else "in its header or first record"
            blame = f", or {index.path} is not its index" if index else ""
            raise InputError(f"{path}: is cut short or corrupt {place}{blame}. Copy or export it again.") from error
    if found.held:
        _write(block[: len(found.held)], found)


def _write(block: np.ndarray, found: Collector) -> None:
    narrow = (block.clip(max=MOST_ALLELES) if block.max() > MOST_ALLELES else block).astype(np.int8)
    found.write(unpair(pairs(narrow[..., :2])), narrow[..., 2].astype(bool))


def _query(file: Any, opener: Callable[..., Any], index: Index, regions: Regions) -> Iterator[Any]:
    """A query that meets damage ends quietly, so each must reach a later record, or else the index's count."""
    for chrom, total in index.counts.items():
        if not (span := regions.span(chrom)):
            continue
        name, count = f"{{{chrom}}}" if ":" in chrom else chrom, 0
        for count, record in enumerate(file(f"{name}:{min(span[0], LAST_BCF_POSITION)}-"), 1):  # noqa: B007
            if span[1] < record.POS:
                break
            yield record
        else:
            if count != total:
                with closing(opener(samples=[])) as sites:
                    if sum(1 for _ in sites(name)) != total:
                        raise ValueError("fewer records than the index has")
