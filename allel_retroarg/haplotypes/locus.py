"""The phased chromosomes of a cohort around one place. Blind to phenotype."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from allel_retroarg.errors import InputError
from allel_retroarg.haplotypes.haplotypes import Haplotypes, merits, phase_sites, thin
from allel_retroarg.haplotypes.sites import Sites, code_sites, fixed_shuffle
from allel_retroarg.model.call_rate import failing
from allel_retroarg.model.cohort import Cohort
from allel_retroarg.model.genotypes import Calls, pairs, unpair

BLOCK_CALLS = 2**22


def same_ploidy(cohort: Cohort, chrom: str, position: int) -> np.ndarray:
    """The rows of a contig, or of the part of X around `position` that is pseudo-autosomal or is not."""
    rows = (cohort.markers["chrom"] == chrom).arg_true().to_numpy().astype(np.int64)
    pos, linked = (cohort.markers[name].to_numpy()[rows] for name in ("pos", "sex_linked"))
    part = np.r_[0, np.cumsum(linked[1:] != linked[:-1])]
    return rows[part == part[np.abs(pos - position).argmin()]]


def read_sites(cohort: Cohort, rows: np.ndarray, cm: np.ndarray, wanted: np.ndarray | None = None) -> Sites:
    """One site for each usable marker of `rows`, which rise and lie at `cm`; dense markers are thinned as in a scan.

    `wanted` (rows,) holds the number of an allele, or -1. A marker that has one is not thinned, and is kept even if it
    does not vary; that allele is numbered 1 in the region and all others 0.
    """
    wanted = np.full(len(rows), -1) if wanted is None else wanted
    chrom, pos = cohort.markers["chrom"][int(rows[0])], cohort.markers["pos"].to_numpy()[rows]
    merit, missing, count = np.empty(len(rows)), np.empty(len(rows)), len(cohort.samples)
    for part, calls in _blocks(cohort, rows, wanted):
        block = _first_sites(code_sites(calls, chrom, pos[part], cm[part]))
        merit[part], missing[part] = merits(block), np.rint(count * (1 - block.call_rate))
    usable = ~failing(missing, count)[0] & (missing < count)
    kept = usable & (wanted >= 0)
    kept[thin(pos, cm, (merit + kept) * usable, missing, count)] = True
    if not kept.any():
        raise InputError(f"No marker at {chrom}:{pos[0]:,}-{pos[-1]:,} varies and is called in enough samples.")
    parts, people = [calls for _, calls in _blocks(cohort, rows[kept], wanted[kept])], _order(cohort.samples)
    phased = [np.zeros(part.alleles.shape[:2], bool) if part.phased is None else part.phased for part in parts]
    # The coding breaks ties by the order of people, so it is given the fixed one.
    calls = Calls(*_take(np.concatenate([part.alleles for part in parts]), np.concatenate(phased), people))
    if all(part.panel is not None for part in parts):
        calls = replace(calls, panel=np.concatenate([np.asarray(part.panel) for part in parts]))
    region = _first_sites(code_sites(calls, chrom, pos[kept], cm[kept]))
    alleles, known = _take(region.calls, region.phased, np.argsort(people))
    return replace(region, calls=alleles, phased=known, marker=rows[kept])


def phase_all(region: Sites, samples: tuple[str, ...]) -> Haplotypes:
    """Phase every site of what `read_sites` gave."""
    return phase_sites(region, np.arange(len(region.pos)), _order(samples))


def called(haplotypes: Haplotypes) -> np.ndarray:
    """bool (sites, chromosomes): which alleles were observed, and not filled in by the phasing."""
    observed = haplotypes.region.calls[haplotypes.sites, :, 0] >= 0
    return np.repeat(observed[:, haplotypes.people], 2, axis=1)


def _order(samples: tuple[str, ...]) -> np.ndarray:
    """A fixed shuffle of the sorted names, in which the file's order is lost."""
    return np.argsort(np.array(samples), kind="stable")[fixed_shuffle(len(samples))]


def _take(calls: np.ndarray, phased: np.ndarray | None, people: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    return unpair(pairs(calls).take(people, axis=1)), None if phased is None else phased.take(people, axis=1)


def _blocks(cohort: Cohort, rows: np.ndarray, wanted: np.ndarray) -> Iterator[tuple[slice, Calls]]:
    """Successive parts of `rows`, with their calls."""
    step, done = max(BLOCK_CALLS // len(cohort.samples), 1), 0
    while done < len(rows):
        part = slice(done, int(np.searchsorted(rows, rows[done] + step)))
        calls = cohort.genotypes.read(int(rows[done]), int(rows[part.stop - 1]) + 1)
        chosen = rows[part] - rows[done]
        each = calls.alleles, calls.phased, calls.reliable, calls.panel
        alleles, phased, reliable, panel = (None if values is None else values[chosen] for values in each)
        named = np.flatnonzero(wanted[part] >= 0)
        for coded in (alleles, panel):
            if coded is not None:
                own = coded[named]
                coded[named] = np.where(own < 0, own, own == wanted[part][named, None, None].astype(np.int8))
        yield part, Calls(np.asarray(alleles), phased, None, reliable, panel)
        done = part.stop


def _first_sites(region: Sites) -> Sites:
    """Each marker as its second commonest allele against all the others."""
    first = np.unique(region.marker, return_index=True)[1]
    return region if len(first) == len(region.marker) else region[first]
