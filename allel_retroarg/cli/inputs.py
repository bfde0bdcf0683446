"""The input options that `scan` and `check` share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from allel_retroarg.model.study import Study

_FILES = ("pheno", "covariate_file", "regions_file", "keep", "remove", "extract", "exclude")


def _option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False)


@dataclass(frozen=True)
class Inputs:
    """The arguments of `read_study`, under their own names."""

    genotypes: Annotated[
        list[str],
        Argument(metavar="GENOTYPES", help="A VCF, BCF, .bed, .pgen, .ped or VCF Zarr store, or one a chromosome."),
    ]
    pheno: Annotated[str | None, _option("SHEET", "Phenotypes by sample ID. Default: the .fam or .psam.")] = None
    trait: Annotated[str | None, _option("COLUMN", "The trait, if the sheet has several.")] = None
    case: Annotated[str | None, _option("LABEL", "The cases' label, if it is not 1, 2, case, yes and so on.")] = None
    control: Annotated[str | None, _option("LABEL", "The controls' label; any others are then left out.")] = None
    levels: Annotated[str | None, _option("A,B,C", "The categories of an ordinal trait, lowest first.")] = None
    trait_type: Annotated[str | None, _option("TYPE", "binary, ordinal, quantitative, or psi (three columns).")] = None
    missing: Annotated[str | None, _option("CODES", "Codes for a missing value, in place of -9.")] = None
    id_column: Annotated[str | None, _option("COLUMN", "The sheet's sample IDs. Default: found by matching.")] = None
    covariates: Annotated[str | None, _option("A,B", "Columns to adjust for; PC1-PC10 is a range.")] = None
    covariate_file: Annotated[str | None, _option("FILE", "A second sheet, such as PLINK's .eigenvec.")] = None
    categorical: Annotated[str | None, _option("A,B", "Covariates whose numbers stand for categories.")] = None
    strata: Annotated[str | None, _option("COLUMN", "Compare people only within these groups.")] = None
    map: Annotated[list[str] | None, _option("FILE", "A genetic map. Repeat it, or quote a pattern.", "--map")] = None
    cm_per_mb: Annotated[float | None, _option("RATE", "A constant rate instead of a map. Default: 1.")] = None
    map_units: Annotated[str | None, _option("UNIT", "cM or Morgans. Default: told from the implied rate.")] = None
    region: Annotated[list[str] | None, _option("CHR:A-B", "Read only this region or contig; may be repeated.")] = None
    regions_file: Annotated[str | None, _option("BED", "Read only these regions.")] = None
    keep: Annotated[str | None, _option("FILE", "Keep only the people listed.")] = None
    remove: Annotated[str | None, _option("FILE", "Leave out the people listed.")] = None
    extract: Annotated[str | None, _option("FILE", "Keep only the markers listed, by ID or CHR:POS.")] = None
    exclude: Annotated[str | None, _option("FILE", "Leave out the markers listed.")] = None
    min_call_rate: Annotated[float | None, _option("SHARE", "Of a marker. Default: 0.98, less in a poor file.")] = None
    min_sample_call_rate: Annotated[float, _option("SHARE", "Of a person. Default: everyone is kept.")] = 0.0
    min_maf: Annotated[float, _option("SHARE", "Leave out markers with a rarer minor allele.")] = 0.0
    min_gq: Annotated[float, _option("N", "Set calls with a lower GQ to missing.")] = 0.0
    min_dp: Annotated[float, _option("N", "Set calls with a lower DP to missing.")] = 0.0
    keep_filtered: Annotated[bool, Option("--keep-filtered", help="Keep markers that failed FILTER.")] = False
    phased: Annotated[bool | None, _option("", "Override what the file says of phase.", "--phased/--unphased")] = None
    sex: Annotated[str | None, _option("COLUMN", "The column of sex, if it is not named sex.", "--sex")] = None
    species: Annotated[str | None, _option("NAME", "human, dog, ... or a number of autosomes: tells X from 23.")] = None
    build: Annotated[str | None, _option("NAME", "GRCh37, GRCh38 or T2T, for X's pseudo-autosomal regions.")] = None

    @property
    def options(self) -> dict[str, Any]:
        """The options that were given, as JSON values."""
        return {field.name: value for field in fields(self) if (value := getattr(self, field.name)) != field.default}

    def paths(self) -> list[Path]:
        """Every file that may be read, the companions of PLINK's files included."""
        from allel_retroarg.readers.genotypes.formats import genotype_paths
        from allel_retroarg.readers.paths import expand_paths

        named = [Path(path) for name in _FILES if (path := getattr(self, name))]
        return [*genotype_paths(self.genotypes), *(expand_paths(self.map, "--map") if self.map else ()), *named]

    def read(self, work_dir: Path | None = None, progress: Callable[[int], None] | None = None) -> "Study":
        from allel_retroarg.readers.study import read_study

        return read_study(**self.options, work_dir=work_dir, progress=progress)


def with_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first parameter by the fields of its type, a dataclass of options such as Inputs."""
    first, *own = inspect.signature(command, eval_str=True).parameters.values()
    shared = list(inspect.signature(first.annotation).parameters.values())
    parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in (*shared, *own)]

    @wraps(command)
    def run(**given: Any) -> None:
        command(first.annotation(**{parameter.name: given.pop(parameter.name) for parameter in shared}), **given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
