"""The one route from genotypes, in files or arrays, to a checked Cohort."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError
from allel_retroarg.model.audit import Audit, CallsAudit, ImputationAudit, SexAudit
from allel_retroarg.model.cohort import Cohort
from allel_retroarg.model.contigs import contig_key, match_contig
from allel_retroarg.model.genetic_map import GeneticMap
from allel_retroarg.qc.groups import Groups
from allel_retroarg.qc.markers import runs
from allel_retroarg.qc.missingness import UNEVEN, compare_missingness, describe_missingness, uneven
from allel_retroarg.qc.relatives import find_relatives
from allel_retroarg.qc.sex import SexCheck
from allel_retroarg.qc.species import Species
from allel_retroarg.qc.tally import Tally, tally
from allel_retroarg.readers.genotypes.load import Loaded
from allel_retroarg.readers.genotypes.source import StudySource
from allel_retroarg.readers.map_choice import MapChoice
from allel_retroarg.readers.options import Options

WELL_IMPUTED = 0.8  # the quality from which a marker's calls may shape the haplotypes


class _Checked(NamedTuple):
    """`rates` are the samples' shares of missing calls."""

    counts: Tally
    rates: np.ndarray
    imputation: ImputationAudit | None
    haploid: np.ndarray | None
    x: SexAudit | None
    call_rates: dict[str, float]
    autosomes: int | None
    phased: bool


@dataclass(frozen=True)
class Assembly:
    """What is settled before the calls are seen: the samples' `names` and stated `sexes`, and each trait's `groups`.

    With `every_marker`, no filter applies.
    """

    names: list[str]
    sexes: np.ndarray
    groups: Sequence[Groups]
    species: Species
    maps: MapChoice
    options: Options
    warnings: list[str]
    every_marker: bool = False

    def run(self, loaded: Loaded, progress: Callable[[int], None] | None = None) -> tuple[Cohort, list[CallsAudit]]:
        """The cohort, and each trait's entry on the calls. Markers outside the regions make the cohort's `genome`."""
        markers, warnings, checked = loaded.markers, self.warnings, self._check(loaded, progress)
        frame, counts, imputation = markers.frame, checked.counts, checked.imputation
        inside = frame.filter("inside")
        maps, map_audit = self.maps.assign(inside.select("chrom", "pos"), checked.autosomes)
        cohort = whole = self._cohort(loaded, inside, maps, checked)
        if inside.height < frame.height:
            whole = self._cohort(loaded, frame, self._lenient_maps(frame, checked.autosomes) | maps, checked)
        length = whole.markers.group_by("chrom").agg(pl.col("cm").max() - pl.col("cm").min())["cm"].sum()
        calls: CallsAudit = {
            "phased": checked.phased,
            "half_calls": counts.half_calls + sum(part.half_calls for part in loaded.parts),
            "masked": counts.masked_calls + sum(part.masked_calls for part in loaded.parts),
        }
        calls |= describe_missingness(checked.rates, self.names, warnings)
        audit: Audit = {
            "markers": {
                "read": markers.total,
                "kept": inside.height,
                "dropped": markers.dropped,
                "examples": markers.examples,
                "multiallelic": int((inside["highest"] > 1).sum()),
                "min_call_rate": checked.call_rates,
            },
            "calls": calls,
            "imputation": imputation and imputation | {"reliable": int(inside["reliable"].sum())},
            "x": checked.x,
            "map": map_audit,
            "relatives": find_relatives(loaded.calls, frame, float(length), self.names),
        }
        by_trait = [
            calls | compare_missingness(checked.rates, inside, k, each, warnings) for k, each in enumerate(self.groups)
        ]
        return replace(cohort, audit=audit, genome=None if whole is cohort else whole), by_trait

    def genome(self, loaded: Loaded) -> Cohort:
        """Genotypes that serve only to judge relatedness, for which a faulty map is no error."""
        checked, frame = self._check(loaded, None), loaded.markers.frame
        return self._cohort(loaded, frame, self._lenient_maps(frame, checked.autosomes), checked)

    def _check(self, loaded: Loaded, progress: Callable[[int], None] | None) -> _Checked:
        """Tally the calls, and apply every filter that needs them."""
        markers, autosomes, phased = loaded.markers, self.species.autosomes, self.options.phased
        sides = np.array([side for each in self.groups for side in (each.upper, each.lower)], bool)
        counts = tally(loaded.calls, markers["row"], sides.reshape(-1, len(self.names)), progress)
        rates = counts.missing_by_sample / markers.frame.height
        markers.add(**counts.markers)
        markers.refuse_unlisted_alleles()
        if not self.every_marker or not markers["varies"].any():
            markers.drop(pl.col("highest") < 0, "no calls")
            markers.drop(~pl.col("varies"), "monomorphic")
        imputation = self._drop_poorly_imputed(loaded)
        check = SexCheck(loaded.calls, markers, self.names, self.sexes, self.groups, self.species.build, self.warnings)
        haploid, x = check.run(*self._sex_chromosomes(loaded))
        call_rates = {} if self.every_marker else self._filter(loaded)
        if autosomes is None and x and len(x["contigs"]) == 1 and (key := contig_key(x["contigs"][0])).isdecimal():
            autosomes = int(key) - 1  # so that a map's X is found
        phased = bool(markers["phased"].any() if phased is None else phased)
        return _Checked(counts, rates, imputation, haploid, x, call_rates, autosomes, phased)

    def _drop_poorly_imputed(self, loaded: Loaded) -> ImputationAudit | None:
        """The quality is the file's own figure, or else that which the dosages imply."""
        markers, least = loaded.markers, self.options.min_info
        markers.add(quality=pl.coalesce("quality", pl.col("info").fill_nan(None)))
        fractional, imputed = np.isfinite(markers["info"]).any(), markers.frame["quality"].is_not_null().any()
        markers.drop(pl.col("quality") < least - 1e-6, "poorly imputed")
        markers.add(reliable=(pl.col("quality") >= WELL_IMPUTED - 1e-6).fill_null(True))
        dosage = next((part.dosage for part in loaded.parts if part.dosage and fractional), None)
        quality = next((part.quality for part in loaded.parts if part.quality), "estimated from the dosages")
        return {"dosage": dosage, "quality": quality, "min_info": least, "reliable": 0} if imputed else None

    def _sex_chromosomes(self, loaded: Loaded) -> tuple[dict[str, str], bool]:
        """The contigs that are known to be X or Z, and whether the calls may show others."""
        named = self.options.sex_chromosome
        if "sex_linked" in loaded.markers.frame or [name.lower() for name in named] == ["none"]:
            return {}, False
        found = [match_contig(name, loaded.contigs, loaded.markers.source, self.species.autosomes) for name in named]
        roles = {chrom: loaded.roles.get(chrom, "x") for chrom in found}
        return roles or loaded.roles, not (named or self.every_marker)

    def _filter(self, loaded: Loaded) -> dict[str, float]:
        """Uneven failures go first, so that they cannot loosen the limit on the call rate."""
        markers, options = loaded.markers, self.options
        for k, groups in enumerate(self.groups if options.min_call_rate != 0 else ()):
            markers.drop(uneven(markers.frame, k, groups), UNEVEN)
        markers.add(missing=pl.col("missing") + pl.col("lost"))
        call_rates = markers.drop_by_call_rate(options.min_call_rate, len(self.names))
        if options.min_maf:
            markers.drop_rare(loaded.calls, options.min_maf)
        markers.drop_repeats()
        return call_rates

    def _lenient_maps(self, frame: pl.DataFrame, autosomes: int | None) -> dict[str, GeneticMap]:
        """A map for each contig, without a warning. One that cannot be had is 1 cM/Mb."""
        known, places = len(self.warnings), frame.select("chrom", "pos")

        def assign(markers: pl.DataFrame) -> dict[str, GeneticMap] | None:
            try:
                return self.maps.assign(markers, autosomes)[0]
            except InputError:
                return None

        if (maps := assign(places)) is None:
            # Each is tried beside the region, lest a map that names no contig be taken for every one.
            region, constant, maps = places.filter(frame["inside"]).head(1), GeneticMap.constant(), {}
            for chrom, rows in runs(places["chrom"]):
                maps[chrom] = (assign(pl.concat([region, places[rows]])) or {}).get(chrom, constant)
        del self.warnings[known:]
        return maps

    def _cohort(self, loaded: Loaded, frame: pl.DataFrame, maps: dict[str, GeneticMap], checked: _Checked) -> Cohort:
        pos, rows, linked, reliable = (frame[name].to_numpy() for name in ("pos", "row", "sex_linked", "reliable"))
        cm = pl.Series("cm", np.concatenate([maps[chrom].to_cm(pos[part]) for chrom, part in runs(frame["chrom"])]))
        source = StudySource(
            loaded.calls,
            rows,
            phased=checked.phased,
            all_phased=bool(self.options.phased),
            sex_linked=linked,
            haploid=checked.haploid,
            reliable=reliable,
        )
        markers = frame.select("chrom", "pos", cm, "id", pl.col("alleles").str.split("\t"), "sex_linked")
        return Cohort(markers, source, tuple(self.names), maps)
