"""The scan of one chunk: a pure function of its markers, the null and the seed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from allel_retroarg.digest import digest
from allel_retroarg.engine.plan import Chunk, MarkerRun
from allel_retroarg.haplotypes.assays import failed_assays
from allel_retroarg.haplotypes.sites import Sites, code_sites, haploid_people
from allel_retroarg.methods.protocol import Method, Scorer
from allel_retroarg.methods.trend import trend_scores
from allel_retroarg.model.contigs import between
from allel_retroarg.model.genotypes import GenotypeSource
from allel_retroarg.null.protocol import Relabellings
from allel_retroarg.null.yardstick import FACTORS, LOD_ORIGIN, count_reaching


@dataclass(frozen=True)
class Job:
    """What all the tasks of one trait share.

    `unadjusted` is the trait as it would be tested with no thought of kinship, if that is otherwise. `judged` says
    that the rest of the genome will be a yardstick.
    """

    genotypes: GenotypeSource
    method: Method
    null: Relabellings
    unadjusted: Relabellings | None = None
    judged: bool = False
    _by_ploidy: dict[tuple[int, bytes], tuple[Relabellings, Relabellings]] = field(default_factory=dict, repr=False)
    _failed: dict[tuple[int, int], np.ndarray] = field(default_factory=dict, repr=False)

    @property
    def origin(self) -> float:
        """The score from which the yardstick scales."""
        return LOD_ORIGIN / self.method.gain(len(self.null.strata))

    def read(self, markers: MarkerRun) -> Sites:
        """The sites of some markers, without those whose assays failed."""
        sites = _read(self.genotypes, markers.with_margins())
        return _own(sites, markers, self.failed(sites, markers))

    def failed(self, sites: Sites, markers: MarkerRun) -> np.ndarray:
        """The failed assays among the `sites` that were read for `markers`. The fine pass often asks again."""
        key = (-1 - markers.first_row if markers.elsewhere else markers.first_row), len(markers.pos)
        if key not in self._failed:
            self._failed[key] = failed_assays(sites, self.null_for(sites, markers.sex_linked).residual)
        return self._failed[key]

    def null_for(self, region: Sites, sex_linked: bool) -> Relabellings:
        """The relabellings for some sites, with ploidy as a stratum if it differs between people."""
        null, ploidy = self.null.on(region.chrom), _ploidy(region, sex_linked)
        if (ploidy == ploidy[0]).all():
            return null
        key = id(null), ploidy.tobytes()
        found = self._by_ploidy.get(key) or (null, null.within(ploidy))  # holding `null` keeps its id its own
        self._by_ploidy.clear()  # the next chunk nearly always has the same groups, so one set is kept drawn
        self._by_ploidy[key] = found
        return found[1]


@dataclass(frozen=True)
class Pass:
    """The jobs that share one reading of the genotypes. `people` has each one's columns, or None for all of them.

    `genome` holds the markers that lie elsewhere: outside the region, and read only as the yardstick.
    """

    genotypes: GenotypeSource
    genome: GenotypeSource
    jobs: Sequence[Job]
    people: Sequence[np.ndarray | None]


@dataclass(frozen=True)
class Scores:
    """What is kept of some chunks' scores, which is far less than a score for each position and relabelling.

    By position: `lod`, `reached` (the relabellings that reach it, by the yardstick's factors until that is applied),
    and `null_mean` and `null_sd` if asked for. By site tested singly: `marker`, `allele`, `chi2`, `chi2_unadjusted` and
    `chi2_reached`. By relabelling: `maxima` and `chi2_maxima`. By block of the yardstick, and for the observed trait
    too: `blocks` and `chi2_blocks`, the highest scores. `failed` has the markers whose assays failed.
    """

    lod: np.ndarray
    reached: np.ndarray
    maxima: np.ndarray
    blocks: np.ndarray
    null_mean: np.ndarray
    null_sd: np.ndarray
    chi2: np.ndarray
    chi2_reached: np.ndarray
    chi2_maxima: np.ndarray
    chi2_blocks: np.ndarray
    marker: np.ndarray
    allele: np.ndarray
    chi2_unadjusted: np.ndarray
    failed: np.ndarray

    @classmethod
    def join(cls, parts: Sequence["Scores"]) -> "Scores":
        """The scores of consecutive chunks as one."""
        if len(parts) == 1:
            return parts[0]
        columns = {column.name: [getattr(part, column.name) for part in parts] for column in fields(cls)}
        return cls(
            **{name: reduce(np.maximum, a) if "maxima" in name else np.concatenate(a) for name, a in columns.items()}
        )


def scan_chunk(chunk: Chunk, saved: str | None, work: Pass) -> tuple[str, list[Scores] | None]:
    """Read a chunk and score it for each job.

    With a `saved` digest, which may be empty, the chunk's own is returned too, and if they agree it is not scored.
    """
    markers = chunk.markers
    sites = _read(work.genome if markers.elsewhere else work.genotypes, markers.with_margins())
    place = [markers.sex_linked, int(chunk.first), int(chunk.last), chunk.at, chunk.at_cm, chunk.blocks]
    found = "" if saved is None else digest(*place, *vars(sites).values())
    if found == saved:
        return found, None
    prepared: dict[bytes, Scorer] = {}
    scores = []
    for job, people in zip(work.jobs, work.people, strict=True):
        theirs = sites if people is None else sites.among(people)
        failed, scorer = job.failed(theirs, markers), None
        if chunk.at.size:
            if (key := failed.tobytes()) not in prepared:
                prepared[key] = job.method.prepare(_own(sites, markers, failed))
            scorer = prepared[key] if people is None else prepared[key].among(people)
        scores.append(_score(chunk, job, theirs, scorer, failed))
    return found, scores


def _read(genotypes: GenotypeSource, markers: MarkerRun) -> Sites:
    calls = genotypes.read(markers.first_row, markers.first_row + len(markers.pos))
    return code_sites(calls, markers.chrom, markers.pos, markers.cm, markers.first_row)


def _own(sites: Sites, markers: MarkerRun, failed: np.ndarray) -> Sites:
    """Without the margins and the `failed` markers, unless nothing else would be left."""
    sites = sites[between(sites.marker, markers.first_row, markers.first_row + len(markers.pos) - 1)]
    lost = np.isin(sites.marker, failed)
    return sites[~lost] if lost.any() and not lost.all() else sites


def _ploidy(sites: Sites, sex_linked: bool) -> np.ndarray:
    ploidy = haploid_people(sites).astype(np.int8)
    if sex_linked:  # scikit-allel pads a male's call to a half call, which is missing
        ploidy[(sites.calls[..., 0] < 0).all(axis=0)] = 2
    return ploidy


def _score(chunk: Chunk, job: Job, sites: Sites, scorer: Scorer | None, failed: np.ndarray) -> Scores:
    null, sex_linked = job.null_for(sites, chunk.markers.sex_linked), chunk.markers.sex_linked
    factors = FACTORS if job.judged else FACTORS[:1]
    rows = scorer.scores(chunk.at, chunk.at_cm, null) if scorer else ()
    lod = _reduce(rows, len(chunk.at), null.count, chunk.blocks, factors, job.origin, job.method.moments)

    core = between(sites.pos, chunk.first, chunk.last)
    lost = np.isin(sites.marker[core], failed)
    tested = core.start + np.flatnonzero((sites.frequency[core] > 0) & ~lost)
    chi2 = _reduce(trend_scores(sites, tested, null), len(tested), null.count, chunk.blocks, factors, 0.0)
    before = chi2.observed
    if job.unadjusted is not None:
        plain = replace(job.unadjusted.within(_ploidy(sites, sex_linked)), count=0)
        before = np.concatenate([np.empty(0), *(block[:, 0] for block in trend_scores(sites, tested, plain))])
    markers = sites.marker[tested], sites.allele[tested], before, np.unique(sites.marker[core][lost])
    return Scores(*lod, *chi2[:4], *markers)


class _Reduced(NamedTuple):
    observed: np.ndarray
    reached: np.ndarray
    maxima: np.ndarray
    blocks: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


def _reduce(
    runs: Iterable[np.ndarray],
    rows: int,
    count: int,
    blocks: int,
    factors: np.ndarray,
    origin: float,
    moments: bool = False,
) -> _Reduced:
    """Sum up successive runs of `rows` scores, which the yardstick divides into equal `blocks`."""
    observed, reached = np.empty(rows), np.empty((rows, len(factors)), np.int32)
    highest = np.full((max(min(blocks, rows), 1), count + 1), -np.inf)
    mean, deviation, done = [], [], 0
    for run in runs:
        here, done = slice(done, done + len(run)), done + len(run)
        observed[here], reached[here] = run[:, 0], count_reaching(run, factors, origin)
        block = np.arange(here.start, here.stop) * len(highest) // rows
        for k in np.unique(block):
            np.maximum(highest[k], run[between(block, k, k)].max(axis=0), out=highest[k])
        for row in run[:, 1:] if moments and count else ():  # a row at a time stays in the cache
            mean.append(row.sum() / count)
            centred = row - mean[-1]
            deviation.append(np.sqrt(centred @ centred / max(count - 1, 1)))
    by_block = highest[: min(blocks, rows)].copy()
    return _Reduced(observed, reached, highest[:, 1:].max(axis=0), by_block, np.array(mean), np.array(deviation))
