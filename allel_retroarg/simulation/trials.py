"""The tests of a power study, applied to one simulated study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from allel_retroarg.errors import InputError
from allel_retroarg.haplotypes.sites import code_sites
from allel_retroarg.methods.trend import trend_scores
from allel_retroarg.methods.windows import WINDOW_METHODS
from allel_retroarg.model.genotypes import Calls
from allel_retroarg.model.penetrance import OrdinalPenetrance
from allel_retroarg.model.phenotype import TraitKind, make_phenotype
from allel_retroarg.null.protocol import Relabellings
from allel_retroarg.null.relabellings import relabellings
from allel_retroarg.null.significance import p_adjusted
from allel_retroarg.scan import scan
from allel_retroarg.simulation.study import Simulation

METHODS = ("founder", *WINDOW_METHODS, "single_marker", "golden")
PUBLISHED = ("lod", "plod")
ROWS = 256  # of relabellings gathered at a time

Outcome = tuple[float, float, int | None]  # the region-wide p-value, the highest score, and the estimate of the locus


@dataclass(frozen=True)
class Trial:
    """How each study is analysed; `power` describes the fields."""

    methods: Sequence[str]
    permutations: int
    window: int | None = None
    at: Any = None
    phased: bool = False
    oracle: bool = False

    def __post_init__(self) -> None:
        unknown = [name for name in self.methods if name not in METHODS]
        if unknown or not self.methods:
            raise InputError(
                f"methods must be among {', '.join(METHODS)}, not {', '.join(map(repr, unknown)) or 'none'}."
            )
        if self.window is not None and not {*WINDOW_METHODS} & {*self.methods}:
            raise InputError("window applies only to the methods clod, lod and plod. Add one of them, or leave it out.")

    def outcomes(self, study: Simulation) -> list[Outcome]:
        """One outcome a method. All use the same relabellings."""
        if np.ptp(study.phenotype) == 0:  # a random sample may hold no case, and then shows nothing
            return [(1.0, 0.0, None)] * len(self.methods)
        null = relabellings(make_phenotype(study.phenotype, kind=_kind(study)), self.permutations, study.seed)
        own = {"single_marker": single_marker, "golden": golden_standard}
        return [own[name](study, null) if name in own else self._scan(name, study) for name in self.methods]

    def scan_options(self, method: str, study: Simulation) -> dict[str, Any]:
        """The keywords with which `scan` applies one of its methods to a study."""
        options: dict[str, Any] = {"method": method, "cm": study.markers.genetic_map, "at": self.at}
        options |= {"permutations": self.permutations, "seed": study.seed, "phased": self.phased, "kind": _kind(study)}
        if self.oracle or method in PUBLISHED:
            options["model"] = study.model
        if method != "founder":
            options |= {
                "window": self.window,
                "allele_frequency": study.markers.allele_frequency if self.oracle else None,
            }
        return options

    def _scan(self, method: str, study: Simulation) -> Outcome:
        options = self.scan_options(method, study)
        result = scan(study.haplotypes, study.pos, study.phenotype, missing=[], fine_map=False, threads=1, **options)
        estimate = result.peaks["top_pos" if method in PUBLISHED else "pos"][0]  # the paper's is the highest point
        return result.p_value, float(result.table["lod"].to_numpy().max()), estimate


def _kind(study: Simulation) -> TraitKind | None:
    return "ordinal" if isinstance(study.model.penetrance, OrdinalPenetrance) else None


def single_marker(study: Simulation, null: Relabellings) -> Outcome:
    """The scan's own trend test, with the highest χ² of the markers as its score."""
    region = code_sites(Calls(study.haplotypes), study.markers.chrom, study.pos, study.cm)
    sites = np.flatnonzero(region.frequency > 0)
    if not len(sites):
        return 1.0, 0.0, None
    observed, maxima = [], np.zeros(null.count + 1)
    for block in trend_scores(region, sites, null):
        observed.append(block[:, 0].copy())
        np.maximum(maxima, block.max(axis=0), out=maxima)
    return _outcome(maxima, int(region.pos[sites[np.concatenate(observed).argmax()]]))


def golden_standard(study: Simulation, null: Relabellings) -> Outcome:
    """The test that sees who carries the mutation: log10 of Π P(M_v | Y_v) / P(M_v), from section 7.2."""
    binary = isinstance(study.model.penetrance, tuple)
    values, index = (np.arange(2), null.labels) if binary else (study.phenotype, null.donors)
    # A floor keeps a relabelling that the model forbids comparable with the others.
    logs = np.log10(np.maximum(study.model.copies_given(values), 1e-300))
    logs -= np.log10(np.maximum(study.model.genotype_probabilities, 1e-300))
    scores = np.full(null.count + 1, logs[index[:, 0], 0].sum())
    for copies in (1, 2):
        people, gain = np.flatnonzero(study.copies == copies), logs[:, copies] - logs[:, 0]
        for first in range(0, len(people), ROWS):
            rows = index[people[first : first + ROWS]]
            scores += len(rows) * gain[0] + rows.sum(axis=0) * (gain[1] - gain[0]) if binary else gain[rows].sum(axis=0)
    return _outcome(scores, None)


def _outcome(scores: np.ndarray, estimate: int | None) -> Outcome:
    return float(p_adjusted(scores[:1], scores[1:])[0]), float(scores[0]), estimate
