"""Signals as the peaks, carriers and founders frames of a ScanResult."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from allel_retroarg.engine.assemble import allele_names
from allel_retroarg.engine.result import NO_CARRIERS, NO_FOUNDERS
from allel_retroarg.finemap.signals import Signal
from allel_retroarg.model.phenotype import Phenotype


def signal_frames(
    signals: Sequence[Signal], markers: pl.DataFrame, samples: Sequence[str], phenotype: Phenotype
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The three frames, for one or more signals. The rows of `markers` are those that the region's sites point to."""
    numbered = list(enumerate(signals, 1))
    return (
        pl.concat([_peak(signal, number) for number, signal in numbered]),
        pl.concat([_carriers(signal, number, samples, phenotype) for number, signal in numbered]),
        pl.concat([_founder(signal, number, markers) for number, signal in numbered]),
    )


def _peak(signal: Signal, number: int) -> pl.DataFrame:
    place, region = signal.location, signal.haplotypes.region
    cm = np.interp([place.pos, place.start, place.end], region.pos, region.cm).tolist()
    row = {"peak": number, "chrom": region.chrom, "pos": place.pos, "lod": signal.lod}
    row |= {"ci_start": place.start, "ci_end": place.end, "cm": cm[0], "ci_start_cm": cm[1], "ci_end_cm": cm[2]}
    row |= {"at_edge": place.at_edge, "top_pos": signal.top_pos}
    types = dict.fromkeys(signal.estimates, pl.Float64) | {"mode": pl.String}
    return pl.DataFrame([row | signal.estimates], schema_overrides=types)


def _carriers(signal: Signal, number: int, samples: Sequence[str], phenotype: Phenotype) -> pl.DataFrame:
    """A row a person, in the study's order."""
    found, back = signal.carriers, np.argsort(signal.haplotypes.people)
    copies, blind = found.copies[back], found.blind[back]
    columns = {
        "peak": np.full(len(back), number),
        "sample": samples,
        "probability": copies[:, 1:].sum(axis=1).clip(max=1),
        "copies": copies @ [0, 1, 2],
        "segment_start": found.start[back],
        "segment_end": found.end[back],
        **{f"p{count}": copies[:, count] for count in range(3)},
        "probability_blind": blind[:, 1:].sum(axis=1).clip(max=1),
        "copies_blind": blind @ [0, 1, 2],
        "phenotype": phenotype.values if phenotype.values.ndim == 1 else [None] * len(back),
        "recombinant": pl.Series([None, "left", "right", "both"]).gather((found.left + 2 * found.right)[back]),
        "sequence_rank": found.rank[back],
    }
    frame = pl.DataFrame(columns, schema=NO_CARRIERS.schema)
    return frame.with_columns(pl.col("segment_start", "segment_end", "sequence_rank").replace(0, None))


def _founder(signal: Signal, number: int, markers: pl.DataFrame) -> pl.DataFrame:
    """A row a marker. Of the sites of a marker with several alleles, the one with the founder's allele speaks."""
    region, sites = signal.haplotypes.region, signal.haplotypes.sites[signal.sites]
    order = np.lexsort((signal.founder == 0, region.marker[sites]))
    chosen = order[np.unique(region.marker[sites][order], return_index=True)[1]]
    sites, minor = sites[chosen], signal.founder[chosen] > 0
    rows = markers[region.marker[sites]]
    rest = 1 - np.bincount(region.marker, region.frequency)[region.marker[sites]]
    own, other = np.where(minor, *(pair := (region.allele[sites], region.major[sites]))), np.where(minor, *pair[::-1])
    columns = {
        "peak": np.full(len(sites), number),
        **{name: rows[name] for name in ("chrom", "pos", "cm", "id")},
        "allele": allele_names(rows, own),
        "other_allele": allele_names(rows, other),
        "allele_frequency": np.where(minor, region.frequency[sites], rest),
        "confidence": signal.confidence[chosen],
        "sharing": signal.sharing[chosen],
    }
    return pl.DataFrame(columns, schema=NO_FOUNDERS.schema)
