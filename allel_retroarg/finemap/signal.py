"""One signal, described: its row of the peaks, its carriers and its founder, as the frames of a ScanResult."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.engine.assemble import allele_names
from allel_retroarg.engine.result import NO_CARRIERS, NO_FOUNDERS
from allel_retroarg.finemap import carriers, penetrance, star
from allel_retroarg.finemap.carriers import CONFIDENT, LIKELY
from allel_retroarg.finemap.mutation import Mutation
from allel_retroarg.finemap.penetrance import CODINGS, Penetrance, as_counted, by_person
from allel_retroarg.fitted import fitted
from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.haplotypes.sites import haploid_people
from allel_retroarg.model.penetrance import MODES
from allel_retroarg.null.protocol import Relabellings

FADED = 0.02  # the founder is reported as far as this share of its carriers, and two chromosomes, stay on it
ALIKE_SITES = 40  # on each side: two chromosomes that match so far are one by descent
SEARCH_LOD = 2.0  # what the scan's LOD pays for its search among haplotypes: with it added, a LOD is about χ² / 4.6
COUNTS = tuple(f"{group}_with_{copies}" for group in ("cases", "controls") for copies in range(3))
_TYPES = dict.fromkeys(("mode", "lead_marker"), pl.String) | dict.fromkeys(
    (*COUNTS, "homozygous_start", "homozygous_end"), pl.Int64
)


@dataclass(frozen=True)
class Signal:
    """A mutation under the `null` that holds the other signals fixed, with the `lod` at `top_pos` of the scan under it.

    Arrays over people are in the haplotypes' order. `modes` is the prior of the mode.
    """

    haplotypes: Haplotypes
    mutation: Mutation
    null: Relabellings
    modes: Sequence[float]
    top_pos: int
    lod: float

    @cached_property
    def back(self) -> np.ndarray:
        """The order that turns an array over people into the study's."""
        return np.argsort(self.haplotypes.people)

    @cached_property
    def haploid(self) -> np.ndarray:
        return haploid_people(self.haplotypes.region)[self.haplotypes.people]

    @cached_property
    def chance(self) -> np.ndarray:
        return self.mutation.chance()

    @cached_property
    def expected(self) -> np.ndarray:
        """(people, 3): the chances of 0, 1 and 2 copies, before a person's own trait is known."""
        return self.by_person(self.chance)

    @cached_property
    def penetrance(self) -> Penetrance:
        modes = (0, 1, 0) if self.haploid.all() else self.modes  # then the effect is that of the one copy
        return penetrance.fit_penetrance(self.expected[self.back], self.null, modes)

    @cached_property
    def copies(self) -> np.ndarray:
        """The same once it is."""
        return self.penetrance.copies[self.haplotypes.people]

    def by_person(self, chance: np.ndarray, typed: bool = True) -> np.ndarray:
        """(people, 3) from the chromosomes' chances, and from the `typed` markers that may have the same carriers."""
        gap = int(np.searchsorted(self.haplotypes.pos, self.mutation.location.pos))
        near = self.haplotypes.alleles[max(gap - ALIKE_SITES, 0) : gap + ALIKE_SITES]
        alike = (near[:, ::2] == near[:, 1::2]).all(axis=0) & (typed and len(near) >= ALIKE_SITES)
        copies, tagging = by_person(chance, self.haploid | alike), self.mutation.location.tagging
        if not typed or not len(tagging):
            return copies
        calls = self.haplotypes.copies(self.mutation.markers).astype(np.int64)
        dose = copies @ CODINGS[0]
        calls = np.where((calls @ (dose - dose.mean()) < 0)[:, None], 2 - calls, calls)
        return (1 - tagging.sum()) * copies + np.column_stack([tagging @ (calls == count) for count in range(3)])

    @cached_property
    def _descent(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The chromosomes that may carry; and (sites, those) which alleles are the founder's, and which from it."""
        mutation, pairs = self.mutation, self.chance.reshape(-1, 2)
        informed = (self.copies[:, 2:] > 0.2) | ((self.copies[:, :1] < 0.8) & (pairs == pairs.max(axis=1)[:, None]))
        possible = np.flatnonzero(informed.ravel() | (self.chance == self.chance.max()))
        emission = np.take(mutation.emission, possible, axis=1).astype(np.float64)
        descent = star.Flanks(self.haplotypes, emission, mutation.age).descent(mutation.location.pos)
        return possible, self.haplotypes.alleles[:, possible] == mutation.founder[:, None], descent

    @cached_property
    def segments(self) -> np.ndarray:
        """(2, people), as `carriers.segments` gives them."""
        (possible, matches, descent), at = self._descent, self.mutation.location.pos
        ends = np.full((2, len(self.chance)), at)
        ends[:, possible] = star.segment_ends(self.haplotypes.pos, matches, descent, at)
        return carriers.segments(ends, self.chance, self.copies)

    def margin(self, level: float) -> float:
        """By how much, in z, it passed the LOD `level`; infinite if it did not, as it then was not chosen for that."""
        found, needed = np.sqrt(2 * np.log(10) * (np.array([self.lod, level]).clip(min=0) + SEARCH_LOD))
        return found - needed if found > needed else np.inf

    def peak_frame(self, number: int, markers: pl.DataFrame, level: float) -> pl.DataFrame:
        """Its row. `level` is the LOD that is significant, and the region's sites point to the rows of `markers`."""
        mutation, region = self.mutation, self.haplotypes.region
        place, binary = mutation.location, self.null.phenotype.kind == "binary"
        cm = np.interp([place.pos, place.start, place.end], region.pos, region.cm).tolist()
        row: dict[str, Any] = {"peak": number, "chrom": region.chrom, "pos": place.pos, "lod": self.lod}
        row |= {"ci_start": place.start, "ci_end": place.end, "cm": cm[0], "ci_start_cm": cm[1], "ci_end_cm": cm[2]}
        row |= {"at_edge": place.at_edge, "top_pos": self.top_pos}

        status = self.null.scores[self.haplotypes.people] if binary else None
        counted, modes = as_counted(self.copies, self.haploid), self.penetrance.modes
        estimates = penetrance.frequencies(self.copies, self.haploid, status, self.lod)
        estimates |= penetrance.effect_columns(self.penetrance.effect(self.margin(level)), binary)
        mode = None if self.haploid.all() else MODES[modes.argmax()]
        estimates |= {"mode": mode, "mode_probability": mode and float(modes.max())}
        age, variance = star.log_age(self.haplotypes, mutation.emission, mutation.members, place.places)
        spread = fitted("finemap")["age_spread"]
        estimates |= penetrance.with_interval("age", np.exp(penetrance.around(age, variance + spread**2)))
        estimates |= self._lead_marker(markers) | self._by_status(status, counted, mode == "recessive")
        return pl.DataFrame([row | estimates], schema_overrides=dict.fromkeys(estimates, pl.Float64) | _TYPES)

    def _lead_marker(self, markers: pl.DataFrame) -> dict[str, Any]:
        typed, region = self.mutation.location.typed, self.haplotypes.region
        name = None
        if len(typed):
            lead = markers.row(int(region.marker[self.mutation.markers[typed.round(9).argmax()]]), named=True)
            name = lead["id"] or f"{lead['chrom']}:{lead['pos']}"
        chances = {"lead_marker_probability": float(typed.max(initial=0)), "typed_probability": float(typed.sum())}
        return {"lead_marker": name} | chances

    def _by_status(self, status: np.ndarray | None, counted: np.ndarray, recessive: bool) -> dict[str, Any]:
        """The cases and controls by their likeliest copies, and what all the cases with two copies share."""
        found: dict[str, Any] = dict.fromkeys((*COUNTS, "homozygous_start", "homozygous_end"))
        if status is not None:
            cells = np.bincount(3 * (status == 0) + counted.argmax(axis=1), minlength=len(COUNTS))
            found |= dict(zip(COUNTS, cells.tolist(), strict=True))
            if recessive and (homozygous := (status == 1) & (self.copies[:, 2] >= LIKELY)).any():
                start, end = self.segments[:, homozygous]
                found |= {"homozygous_start": int(start.max()), "homozygous_end": int(end.min())}
        return found

    def carriers_frame(self, number: int, samples: Sequence[str], blind: np.ndarray) -> pl.DataFrame:
        """A row a person, in the study's order. `blind` is (people, 3)."""
        copies, expected, blind = (as_counted(a, self.haploid)[self.back] for a in (self.copies, self.expected, blind))
        side, rank = self._shortlist()
        phenotype = self.null.phenotype
        columns = {
            "peak": np.full(len(samples), number),
            "sample": samples,
            "probability": copies[:, 1:].sum(axis=1).clip(max=1),
            "copies": copies @ CODINGS[0],
            "segment_start": self.segments[0, self.back],
            "segment_end": self.segments[1, self.back],
            **{f"p{count}": copies[:, count] for count in range(3)},
            "probability_blind": blind[:, 1:].sum(axis=1).clip(max=1),
            "copies_blind": blind @ CODINGS[0],
            "phenotype": phenotype.values if phenotype.values.ndim == 1 else [None] * len(samples),
            "recombinant": pl.Series([None, "left", "right", "both"]).gather(side[self.back]),
            "sequence_rank": rank[self.back],
            "copies_haplotype": expected @ CODINGS[0],
        }
        frame = pl.DataFrame(columns, schema=NO_CARRIERS.schema)
        return frame.with_columns(pl.col("segment_start", "segment_end", "sequence_rank").replace(0, None))

    def _shortlist(self) -> tuple[np.ndarray, np.ndarray]:
        """By person, 1 for a recombinant on the left plus 2 for one on the right, and the place on the shortlist."""
        mutation, alleles, people = self.mutation, self.haplotypes.alleles, np.arange(len(self.copies))
        carrying, alone = 1 - self.copies[:, 0], 1 - self.expected[:, 0]
        high = mutation.trait > min(mutation.trait.max(), 1) / 3
        # A case can look like a carrier from its trait. To be sure, its genotypes must agree.
        sure = (carrying >= CONFIDENT) & (alone >= LIKELY) & high
        left, right = carriers.recombinants(self.segments, sure, self.haplotypes.pos)
        merit = (carrying >= LIKELY) * carrying * (1 + alone + self.copies[:, 2] / 4) * (1 + high)
        nearest = [*left[:1].tolist(), *right[:1].tolist()]
        chosen = carriers.carriers_to_sequence(merit, sure, nearest, alleles[:, ::2] + alleles[:, 1::2])
        log_odds = mutation.sharing_by_place.reshape(-1, len(people), 2).max(axis=2)
        others = carriers.non_carriers_to_sequence(log_odds, self.copies[:, 0] * np.where(high, 0.93, 1))
        return np.isin(people, left) + 2 * np.isin(people, right), carriers.ranks(chosen, others, len(people))

    def founder_frame(self, number: int, markers: pl.DataFrame) -> pl.DataFrame:
        """A row a marker. Of the sites of a marker with several alleles, the one with the founder's allele speaks."""
        (possible, matches, descent), region = self._descent, self.haplotypes.region
        carrying = (self.mutation.members / (1 + np.repeat(self.haploid, 2)))[possible]
        staying = descent @ carrying
        # One chromosome's worth of doubt keeps an allele that only a few vouch for from being certain.
        confidence = ((descent * matches) @ carrying + 0.5) / (staying + 1)
        kept = np.flatnonzero(staying >= min(max(FADED * carrying.sum(), 2), staying.max()))
        kept = np.arange(kept[0], kept[-1] + 1)
        marker = region.marker[self.haplotypes.sites]
        kept = kept[np.lexsort((self.mutation.founder[kept] == 0, marker[kept]))]
        kept = kept[np.unique(marker[kept], return_index=True)[1]]

        sites, minor, rows = self.haplotypes.sites[kept], self.mutation.founder[kept] > 0, markers[marker[kept]]
        rest = 1 - np.bincount(region.marker, region.frequency * ~region.commonest)[marker[kept]]
        pair = region.allele[sites], region.major[sites]
        columns = {
            "peak": np.full(len(sites), number),
            **{name: rows[name] for name in ("chrom", "pos", "cm", "id")},
            "allele": allele_names(rows, np.where(minor, *pair)),
            "other_allele": allele_names(rows, np.where(minor, *pair[::-1])),
            "allele_frequency": np.where(minor, region.frequency[sites], rest),
            "confidence": confidence[kept],
            "sharing": staying[kept] / max(carrying.sum(), 1e-300),
        }
        return pl.DataFrame(columns, schema=NO_FOUNDERS.schema)
