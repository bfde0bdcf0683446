"""The options that `retroarg simulate` and `retroarg power` share: the disease, the markers and the history."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from allel_retroarg.cli.options import numbers, option
from allel_retroarg.errors import InputError, LimitError, listing

if TYPE_CHECKING:
    from allel_retroarg.model.genetic_map import GeneticMap
    from allel_retroarg.model.penetrance import Model
    from allel_retroarg.simulation import History, Markers

DEFAULT_CASES = 500
DEFAULT_MARKERS = 200
MOST_PANEL_CALLS = 500_000_000


class Inheritance(StrEnum):
    """Each is a constructor of `Model`."""

    multiplicative = "multiplicative"
    additive = "additive"
    dominant = "dominant"
    recessive = "recessive"


@dataclass(frozen=True)
class Design:
    """The options as typed. None stands for one that was not given, so that a clash can be refused."""

    disease_frequency: Annotated[float, option("P", "The mutation's allele frequency.")] = 0.05
    relative_risk: Annotated[float | None, option("R", "Of one copy, or of two if recessive. Default: 3.")] = None
    prevalence: Annotated[float | None, option("K", "The population's share of cases. Default: 0.01.")] = None
    inheritance: Annotated[
        Inheritance | None, option("MODE", "multiplicative (the default), additive, dominant or recessive.")
    ] = None
    penetrance: Annotated[str | None, option("A,B,C", "The risks with 0, 1 and 2 copies, instead.")] = None
    variance_explained: Annotated[
        float | None, option("V", "The locus's share of a quantitative trait, or with --prevalence of a liability.")
    ] = None
    tails: Annotated[float | None, option("F", "Take --people from this share at each end of the trait.")] = None
    generations: Annotated[float, option("G", "The mutation's age.")] = 150
    mutation_probability: Annotated[float, option("Q", "That a marker has mutated in that time.")] = 0.001
    markers: Annotated[int | None, option("K", "Default: 200 even markers, or all of a panel's.")] = None
    length: Annotated[float | None, option("BP", "Of the region. Default: 1 Mb, or 5 kb a marker if more.")] = None
    allele_frequency: Annotated[float | None, option("F", "Of ALT among the founders. Default: 0.5.")] = None
    panel: Annotated[Path | None, option("FILE", "Phased genotypes, for real markers and founder haplotypes.")] = None
    region: Annotated[str | None, option("CHR:A-B", "The stretch of the panel or the map to use.")] = None
    genetic_map: Annotated[Path | None, option("FILE", "A genetic map, in any form that scan reads.", "--map")] = None
    cm_per_mb: Annotated[float | None, option("RATE", "A constant rate instead. Default: 1.")] = None
    locus: Annotated[
        str | None, option("PLACE", "A fraction of the region, a position in bp, random, or none. Default: 0.36.")
    ] = None
    simplified: Annotated[bool, typer.Option("--simplified", help="Use the paper's assumptions i-iv.")] = False
    population_size: Annotated[float | None, option("N", "People today. Default: 1,000,000.")] = None
    ancestral_size: Annotated[float | None, option("N", "People before growth began. Default: 10,000.")] = None
    growth_rate: Annotated[float | None, option("RATE", "Per generation. Default: growth since the mutation.")] = None
    founder_generation: Annotated[float | None, option("G", "Default: the mutation's. inf for no founders.")] = None
    random_trajectory: Annotated[
        bool, typer.Option("--random-trajectory", help="Let the mutation's frequency drift at random.")
    ] = False

    def paths(self) -> list[Path]:
        """The input files, the companions of PLINK's included."""
        if not (self.panel or self.genetic_map):
            return []
        from allel_retroarg.readers.genotypes.formats import genotype_paths
        from allel_retroarg.readers.paths import expand_paths

        maps = expand_paths(self.genetic_map, "--map") if self.genetic_map else []
        return [*(genotype_paths(self.panel) if self.panel else ()), *maps]

    def model(self) -> "Model":
        """The genetic model."""
        from allel_retroarg.model.penetrance import Model

        common: dict[str, Any] = self._given("disease_frequency", "generations", "mutation_probability")
        self._refuse("penetrance", "relative_risk", "prevalence", "inheritance", "variance_explained")
        self._refuse("variance_explained", "relative_risk", "inheritance")
        if self.penetrance is not None:
            risks: Any = tuple(self.penetrance.split(","))
            return Model(penetrance=risks, **common)
        if self.variance_explained is not None:
            make: Any = Model.quantitative if self.prevalence is None else Model.liability
            return make(**self._given("variance_explained", "prevalence"), **common)
        effect = {"relative_risk": 3.0, "prevalence": 0.01} | self._given("relative_risk", "prevalence")
        return getattr(Model, self.inheritance or Inheritance.multiplicative)(**effect, **common)

    def keywords(self) -> dict[str, Any]:
        """The rest, as `simulate` and `power` take it."""
        keywords: dict[str, Any] = {"history": self._history(), "simplified": self.simplified, "tails": self.tails}
        if self.locus is not None:
            words = {"none": None, "random": "random"}
            word = self.locus.lower()
            if "," in word and not re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", word):
                raise InputError(f"--locus: {self.locus!r} is not one number. Write a fraction with a point, as 0.36.")
            keywords["locus"] = words[word] if word in words else numbers("locus", word.replace(",", ""))[0]
        return keywords | {"markers": self._markers()}

    def _history(self) -> "History | None":
        from allel_retroarg.simulation import History

        names = ("population_size", "ancestral_size", "growth_rate", "founder_generation", "random_trajectory")
        self._refuse("simplified", *names)
        return None if self.simplified else History(**self._given(*names))

    def _markers(self) -> "Markers":
        from allel_retroarg.model.contigs import LAST_POSITION, Interval, parse_region
        from allel_retroarg.simulation import Markers

        self._refuse("panel", "length", "allele_frequency")
        self._refuse("genetic_map", "cm_per_mb")
        if self.panel is not None:
            markers = self._panel(self.panel)
            return markers if self.markers is None else markers.thinned(self.markers)
        if self.genetic_map is not None and self.region is None:
            raise InputError("--map needs a stretch to put the markers on. Add --region CHR:A-B, or --panel.")
        chrom, start, end = parse_region(self.region) if self.region else Interval("1")
        if end != LAST_POSITION:
            self._refuse("region", "length")
        count = DEFAULT_MARKERS if self.markers is None else self.markers
        length = self.length if end == LAST_POSITION else end - start
        more = {"chrom": chrom, "genetic_map": self._map(chrom), **self._given("allele_frequency")}
        return Markers.even(count, length=length, start=start, **more)

    def _panel(self, path: Path) -> "Markers":
        from allel_retroarg.readers.genotypes.load import read_genotypes
        from allel_retroarg.simulation import Markers

        table, source, samples, _ = read_genotypes(path, self.region)
        contigs = table["chrom"].unique(maintain_order=True).to_list()
        if len(contigs) != 1:
            found = f"has the contigs {listing(contigs)}" if contigs else "has no markers there"
            raise InputError(f"{path}: {found}. Choose one stretch with markers by --region CHR:A-B.")
        if len(table) * len(samples) > MOST_PANEL_CALLS:
            raise LimitError(f"{path}: a panel holds at most {MOST_PANEL_CALLS:,} calls. Choose a shorter --region.")
        genetic_map, calls = self._map(contigs[0]), source.read(0, len(table))
        alleles = [[*letters, "."][:2] for letters in table["alleles"].to_list()]
        more = {"phased": calls.phased, "alleles": alleles, "chrom": contigs[0], "genetic_map": genetic_map}
        try:
            return Markers.from_panel(calls.alleles, table["pos"], **more)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def _map(self, chrom: str) -> "GeneticMap":
        from allel_retroarg.model.genetic_map import GeneticMap

        if self.genetic_map is None:
            return GeneticMap.constant(**self._given("cm_per_mb"))
        from allel_retroarg.readers.map_choice import read_map

        return read_map(self.genetic_map, chrom)

    def _given(self, *names: str) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in names}
        return {name: value for name, value in values.items() if value is not None and value is not False}

    def _refuse(self, name: str, *others: str) -> None:
        if self._given(name) and (clash := self._given(*others)):
            first, second = (key.replace("genetic_", "").replace("_", "-") for key in (name, next(iter(clash))))
            raise InputError(f"--{first} cannot be used with --{second}. Leave one of them out.")
