"""The options of `read_study`, `read_cohort` and the commands that read genotypes, each declared once."""

# ruff: noqa: RUF009  # `_option` makes a field

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

from allel_retroarg.errors import InputError

Names = str | int | Iterable[str | int] | None


def names(value: Names) -> tuple[str, ...]:
    """A list of names from a list, or from text with commas."""
    if value is None:
        return ()
    parts = value.split(",") if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
    return tuple(name for part in parts if (name := str(part).strip()))


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def flag(name: str) -> str:
    """An option as the command line spells it."""
    return f"--{name.replace('_', '-')}"


def _option(metavar: str, text: str, default: Any = None, *, typed: Any = str, **more: Any) -> Any:
    """`typed` is its type on the command line. It may be a `listed` set of names, a `file`'s role in the audit, a
    number up to `most`, or only for a `trait`."""
    return field(default=default, metadata={"metavar": metavar, "help": text, "typed": typed, **more})


def _names(metavar: str, text: str, default: Any = (), **more: Any) -> Any:
    return _option(metavar, text, default, listed=True, **{"trait": True} | more)


def _number(metavar: str, text: str, most: float, default: float | None = 0.0) -> Any:
    return _option(metavar, text, default, typed=float, most=most)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The user's choices, checked. Lists of columns or labels may be given as text with commas."""

    pheno: Any = _option("SHEET", "Phenotypes by sample ID. Default: the .fam or .psam.", file="pheno", trait=True)
    trait: tuple[str, ...] = _names("COLUMN", "The trait, if the sheet has several; may be repeated.", typed=list[str])
    case: tuple[str, ...] = _names("LABEL", "The cases' label, if it is not 1, 2, case, yes and so on.")
    control: tuple[str, ...] = _names("LABEL", "The controls' label; any others are then left out.")
    levels: tuple[str, ...] = _names("A,B,C", "The categories of an ordinal trait, lowest first.")
    trait_type: Any = _option("TYPE", "binary, ordinal, quantitative, or psi (three columns).", trait=True)
    missing: tuple[str, ...] | None = _names("CODES", "Codes for a missing value, in place of -9.", None)
    id_column: str | None = _option("COLUMN", "The sheet's sample IDs. Default: found by matching.", trait=True)
    covariates: tuple[str, ...] = _names("A,B", "Columns to adjust for; PC1-PC10 is a range.")
    covariate_file: Any = _option("FILE", "A second sheet, such as PLINK's .eigenvec.", file="covariates", trait=True)
    categorical: tuple[str, ...] = _names("A,B", "Covariates whose numbers stand for categories.")
    strata: tuple[str, ...] = _names("COLUMN", "Compare samples only within these groups.")
    kinship: Any = _option("FILE", "A matrix of GCTA, PLINK or GEMMA, or genome-wide genotypes of these samples.", True)
    panel: Any = _option("FILE", "A phased reference panel, which lends the samples its phase.")
    map: Any = _option("FILE", "A genetic map. Repeat it, or quote a pattern.", typed=list[str])
    cm_per_mb: float | None = _option("RATE", "A constant rate instead of a map. Default: 1.", typed=float)
    map_units: str | None = _option("UNIT", "cM or Morgans. Default: told from the implied rate.")
    region: Any = _option("CHR:A-B", "Scan only this region or contig; may be repeated.", typed=list[str])
    regions_file: Any = _option("BED", "Scan only these regions.", file="regions")
    keep: Any = _option("FILE", "Keep only the samples listed.", file="keep")
    remove: Any = _option("FILE", "Leave out the samples listed.", file="remove")
    extract: Any = _option("FILE", "Keep only the markers listed, by ID or CHR:POS.", file="extract")
    exclude: Any = _option("FILE", "Leave out the markers listed.", file="exclude")
    min_call_rate: float | None = _number("SHARE", "Of a marker. Default: 0.98, less in a poor file.", 1, None)
    min_sample_call_rate: float = _number("SHARE", "Of a sample. Default: all are kept.", 1)
    min_maf: float = _number("SHARE", "Leave out markers with a rarer minor allele.", 0.5)
    min_info: float = _number("R2", "Leave out imputed markers of lower quality. Default: 0.3.", 1, 0.3)
    min_gq: float = _number("N", "Set calls with a lower GQ to missing.", 1e6)
    min_dp: float = _number("N", "Set calls with a lower DP to missing.", 1e6)
    keep_filtered: bool = _option("", "Keep markers that failed FILTER.", False, typed=bool)
    phased: bool | None = _option("", "Override what the file says of phase.", typed=bool, negated="--unphased")
    sex: str | None = _option("COLUMN", "The column of sex, if it is not named sex.")
    sex_chromosome: tuple[str, ...] = _names("CHR", "X or Z, or none. Default: told from the calls.", trait=False)
    species: str | int | None = _option("NAME", "human, dog, ... or a number of autosomes, for PLINK's numbers.")
    build: str | None = _option("NAME", "GRCh37, GRCh38 or T2T, for X's pseudo-autosomal regions.")

    def __post_init__(self) -> None:
        for option in fields(Options):
            value, most = getattr(self, option.name), option.metadata.get("most")
            if value is None:
                object.__setattr__(self, option.name, option.default)
            elif "listed" in option.metadata:
                object.__setattr__(self, option.name, names(value))
            elif most and not (isinstance(value, Real) and 0 <= float(value) <= most):
                raise InputError(f"{flag(option.name)} must be a number from 0 to {most:,}, not {value!r}.")

    def marked(self, key: str) -> dict[str, Any]:
        """The options that were given, of those whose declaration has `key`."""
        values = ((option, getattr(self, option.name)) for option in fields(Options) if option.metadata.get(key))
        return {
            option.name: value
            for option, value in values
            if type(value) is not type(option.default) or value != option.default
        }

    @property
    def files(self) -> dict[str, Any]:
        """The paths of sheets and lists, by their role."""
        roles = {option.name: option.metadata.get("file", "") for option in fields(Options)}
        return {roles[name]: value for name, value in self.marked("file").items() if is_path(value)}

    @property
    def masks(self) -> dict[str, float]:
        """The least value that a call may have in each FORMAT field."""
        return {field: least for field, least in (("GQ", self.min_gq), ("DP", self.min_dp)) if least}
