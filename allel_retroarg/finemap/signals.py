"""The fine pass around a top: tell its signals apart by conditioning, and describe each."""

from dataclasses import dataclass, replace

import numpy as np

from allel_retroarg.finemap import carriers, estimates
from allel_retroarg.finemap.lineage import Lineage, find_lineage
from allel_retroarg.finemap.locate import Location, curves, gap_edges, locate
from allel_retroarg.finemap.star import AGES, Star
from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.haplotypes.sites import haploid_people
from allel_retroarg.methods.founder.evidence import Evidence
from allel_retroarg.methods.founder.survey import Survey
from allel_retroarg.null.relabellings import Relabellings

MOST_ROUNDS = 6
MARGIN = 0.7  # of LOD above the threshold, for a signal beside a stronger one
REMNANT = 0.03  # and this share of the stronger one's LOD: its missed carriers leave a signal in proportion
OVERLAP = 0.3  # of the narrower interval: two signals that share more are one
FADED = 0.02  # the founder is reported as far as this share of its carriers, and two chromosomes, stay on it


@dataclass(frozen=True)
class Signal:
    """One peak. `first` and `last` are the bp of the stretch in which no other signal is left to find.

    `founder`, `confidence` and `sharing` are over the haplotypes' `sites`.
    """

    haplotypes: Haplotypes
    top_pos: int
    lod: float
    first: int
    last: int
    location: Location
    carriers: carriers.Carriers
    estimates: estimates.Estimates
    sites: slice
    founder: np.ndarray
    confidence: np.ndarray
    sharing: np.ndarray


def dissect(
    survey: Survey, stretch: tuple[int, int], at: np.ndarray, lod: np.ndarray, threshold: float, null: Relabellings
) -> list[Signal]:
    """The signals in `stretch`, strongest first, but for those of a higher top than that of the table's `at` and `lod`.

    After each signal, the scan is repeated within its groups of carriers. What is left in the same place is taken for
    carriers that were missed; it is conditioned on, but is no peak.
    """
    haplotypes = survey.haplotypes
    edges = gap_edges(haplotypes)
    middles = (edges[1:] + edges[:-1]) // 2
    middle_cm = np.interp(middles, haplotypes.pos, haplotypes.cm)
    batches = list(survey.batches(slice(0, len(survey.anchors))))
    null, table_top, table_lod = replace(null, count=0), int(at[lod.argmax()]), float(lod.max())
    # A higher point outside the table's rows belongs to another top, which this one may be the shoulder of.
    own = (middles >= at[0]) & (middles <= at[-1])
    searched = (middles >= stretch[0]) & (middles <= stretch[1])
    signals: list[Signal] = []
    found: list[tuple[Location, float]] = []
    for _ in range(MOST_ROUNDS):
        evidence = Evidence(null, haplotypes.people, survey.prior)
        weighed = [survey.weigh(batch, evidence) for batch in batches]
        curve = survey.smooth(np.concatenate([part.logs for part in weighed]), 0, middles, middle_cm)[:, 0]
        best = int(curve.argmax())
        top, height = int(middles[best]), float(curve[best])
        if found and height < threshold + MARGIN:
            break
        foreign = not found and not own[best] and height > max(table_lod + MARGIN, threshold) and len(at) > 2
        if not found and not foreign:
            top, height = table_top, table_lod
        lineage = find_lineage(survey, weighed, top, null)
        signal = _describe(haplotypes, lineage, curve, null, top, height, stretch)
        place = signal.location
        remnant = any(_overlap(place, other) or height < threshold + MARGIN + REMNANT * size for other, size in found)
        if not foreign and not remnant and (not found or searched[best]):
            signals.append(signal)
        found.append((place, height))
        if height < threshold + MARGIN:
            break
        groups = np.empty(len(haplotypes.people), np.int64)
        groups[haplotypes.people] = lineage.members.reshape(-1, 2).sum(axis=1) * 3 + signal.carriers.blind.argmax(1)
        null = null.within(groups)
    return signals


def _overlap(one: Location, other: Location) -> bool:
    shared = min(one.end, other.end) - max(one.start, other.start)
    return shared >= OVERLAP * min(one.end - one.start, other.end - other.start)


def _describe(
    haplotypes: Haplotypes,
    lineage: Lineage,
    curve: np.ndarray,
    null: Relabellings,
    top: int,
    lod: float,
    stretch: tuple[int, int],
) -> Signal:
    star = Star(haplotypes, lineage.founder, ~lineage.members)
    age_curves = star.age_curves(lineage.core)
    age = float(AGES[np.logaddexp.reduce(age_curves, axis=1).argmax()])
    ratios = star.ratios(age)
    location = locate(curves(star, lineage, ratios, age, curve), gap_edges(haplotypes))
    chance, blind = carriers.chances(haplotypes, lineage, ratios, location)

    gap = int(np.searchsorted(location.posterior.cumsum(), 0.5))
    possible = np.flatnonzero(chance >= min(0.2, chance.max()))
    descent = star.descent(age, gap, possible)
    ends = np.full((2, len(chance)), [[gap - 1], [gap]])
    ends[:, possible] = star.segments(descent, gap, possible)
    haploid = haploid_people(haplotypes.region)[haplotypes.people]
    people = carriers.describe(chance, blind, ends, haplotypes.pos, location.pos, haploid, lineage.residual)

    carrying = (chance / (1 + np.repeat(haploid, 2)))[possible]
    weights, total = descent * carrying, carrying.sum()
    staying = weights.sum(axis=1)
    # One chromosome's worth of doubt keeps an allele that only a few vouch for from being certain.
    confidence = ((weights * star.matches[:, possible]).sum(axis=1) + 0.5) / (staying + 1)
    kept = np.flatnonzero(staying >= min(max(FADED * total, 2), staying.max()))
    sites = slice(kept[0], kept[-1] + 1)

    status = null.scores[haplotypes.people] if null.phenotype.kind == "binary" else None
    numbers = (
        estimates.frequencies(people.copies, haploid, status, lod)
        | estimates.effects(people.blind, haploid, null, haplotypes.people, lod)
        | estimates.age(age_curves, location.posterior)
    )
    founder = lineage.founder[sites], confidence[sites], staying[sites] / max(total, 1e-300)
    return Signal(haplotypes, top, lod, *stretch, location, people, numbers, sites, *founder)
