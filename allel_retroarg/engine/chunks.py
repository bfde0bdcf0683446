"""The scan of one chunk: a pure function of its markers, the phenotype and the seed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import reduce

import numpy as np

from allel_retroarg.digest import digest
from allel_retroarg.engine.plan import Chunk, MarkerRun
from allel_retroarg.haplotypes.sites import Sites, code_sites, haploid_people
from allel_retroarg.methods.protocol import Method
from allel_retroarg.methods.trend import trend_scores
from allel_retroarg.model.contigs import between
from allel_retroarg.model.genotypes import GenotypeSource
from allel_retroarg.null.relabellings import Relabellings
from allel_retroarg.null.significance import tie_floor


@dataclass(frozen=True)
class Job:
    """What all the tasks of a scan share."""

    genotypes: GenotypeSource
    method: Method
    null: Relabellings
    _by_ploidy: dict[bytes, Relabellings] = field(default_factory=dict, repr=False)

    def read(self, markers: MarkerRun) -> Sites:
        """The sites of a block of markers."""
        calls = self.genotypes.read(markers.first_row, markers.first_row + len(markers.pos))
        return code_sites(calls, markers.chrom, markers.pos, markers.cm, markers.first_row)

    def null_for(self, region: Sites, sex_linked: bool) -> Relabellings:
        """The relabellings for a region, with ploidy as a stratum if it differs between people."""
        ploidy = haploid_people(region).astype(np.int8)
        if sex_linked:  # scikit-allel pads a male's call to a half call, which is missing
            ploidy[(region.calls[..., 0] < 0).all(axis=0)] = 2
        if (ploidy == ploidy[0]).all():
            return self.null
        key = ploidy.tobytes()
        null = self._by_ploidy.get(key) or self.null.within(ploidy)
        self._by_ploidy.clear()  # the next chunk nearly always has the same groups, so one set is kept drawn
        self._by_ploidy[key] = null
        return null


@dataclass(frozen=True)
class Scores:
    """What is kept of some chunks' scores, which is far less than a score for each position and relabelling.

    By position: `lod`, `reached` (the relabellings that reach it), and `null_mean` and `null_sd` if asked for.
    By site tested singly: `marker`, `allele`, `chi2` and `chi2_reached`. By relabelling: `maxima` and `chi2_maxima`.
    """

    lod: np.ndarray
    reached: np.ndarray
    maxima: np.ndarray
    null_mean: np.ndarray
    null_sd: np.ndarray
    marker: np.ndarray
    allele: np.ndarray
    chi2: np.ndarray
    chi2_reached: np.ndarray
    chi2_maxima: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Scores"]) -> "Scores":
        """The scores of consecutive chunks as one."""
        columns = {column.name: [getattr(part, column.name) for part in parts] for column in fields(cls)}
        return cls(
            **{name: reduce(np.maximum, a) if "maxima" in name else np.concatenate(a) for name, a in columns.items()}
        )


def scan_chunk(chunk: Chunk, job: Job) -> Scores:
    """Read and score a chunk."""
    return _score(chunk, job, job.read(chunk.markers))


def rescan_chunk(chunk: Chunk, saved: str | None, job: Job) -> tuple[str, Scores | None]:
    """The digest of a chunk's inputs, and its scores unless the digest is the one that was `saved`."""
    region = job.read(chunk.markers)
    place = [chunk.markers.sex_linked, int(chunk.first), int(chunk.last), chunk.at, chunk.at_cm]
    found = digest(*place, *vars(region).values())
    return found, None if found == saved else _score(chunk, job, region)


def _score(chunk: Chunk, job: Job, region: Sites) -> Scores:
    null = job.null_for(region, chunk.markers.sex_linked)
    blocks = job.method.prepare(region).scores(chunk.at, chunk.at_cm, null) if chunk.at.size else ()
    lod, reached, maxima, mean, deviation = _reduce(blocks, null.count, job.method.moments)

    core = between(region.pos, chunk.first, chunk.last)
    sites = core.start + np.flatnonzero(region.frequency[core] > 0)
    chi2, chi2_reached, chi2_maxima, *_ = _reduce(trend_scores(region, sites, null), null.count)
    tested = region.marker[sites], region.allele[sites], chi2, chi2_reached
    return Scores(lod, reached, maxima, mean, deviation, *tested, chi2_maxima)


def count_reaching(block: np.ndarray) -> np.ndarray:
    """In each row of scores (positions, relabellings + 1), how many relabellings reach the observed column 0."""
    return (block[:, 1:] >= tie_floor(block[:, :1])).sum(axis=1, dtype=np.int32)


def _reduce(blocks: Iterable[np.ndarray], count: int, moments: bool = False) -> tuple[np.ndarray, ...]:
    observed, reached = [np.empty(0)], [np.empty(0, np.int32)]
    maxima = np.full(count, -np.inf)
    mean, deviation = [], []
    for block in blocks:
        observed.append(block[:, 0].copy())  # a view would keep the whole block alive
        reached.append(count_reaching(block))
        np.maximum(maxima, block[:, 1:].max(axis=0, initial=-np.inf), out=maxima)
        for row in block[:, 1:] if moments and count else ():  # a row at a time stays in the cache
            mean.append(row.sum() / count)
            centred = row - mean[-1]
            deviation.append(np.sqrt(centred @ centred / max(count - 1, 1)))
    return np.concatenate(observed), np.concatenate(reached), maxima, np.array(mean), np.array(deviation)
