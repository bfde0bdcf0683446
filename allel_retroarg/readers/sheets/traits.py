"""The choice of a sheet's trait column, and its coding."""

import re
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from allel_retroarg.errors import InputError, listing
from allel_retroarg.model.phenotype import TraitKind
from allel_retroarg.readers.options import Options
from allel_retroarg.readers.sheets.codes import doubt_about_zero, stray_status_code
from allel_retroarg.readers.sheets.columns import STATUS_WORDS, Column, canonical, is_number
from allel_retroarg.readers.sheets.sheet import Sheet, plain

# Columns that describe a person or a sample, which are the trait only when asked for by name.
_NOT_A_TRAIT = re.compile(
    r"(fid|[is]?id\d?|pat|mat|father|mother|sex|gender|missing|age|pc\d+|batch|plate|site|cent(er|re)|cohort|"
    r"(super)?pop(ulation)?|strat(a|um)|copies|index|redcap\w+|unnamed\d*)"
)
_PLINK_FILE = re.compile(r"\.(t?fam|psam|ped)(\.gz|\.zst)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Trait:
    """`values` has a row for each genotyped person, with NaN where it is missing; `coding` says how it was read."""

    name: str
    kind: TraitKind
    values: np.ndarray
    coding: str


def choose_trait(sheet: Sheet, options: Options, taken: list[str]) -> str:
    """The one plausible trait column, leaving out the `taken` ones."""
    plausible = [
        name
        for name in sheet.columns
        if name not in taken
        and not _NOT_A_TRAIT.fullmatch(plain(name))
        and _could_be_trait(sheet.column(name, strict=False), options)
    ]
    rest = [name for name in sheet.columns if name not in taken and not _NOT_A_TRAIT.fullmatch(plain(name))]
    if len(plausible) == 1 or (not plausible and len(rest) == 1):
        return (plausible or rest)[0]
    if plausible:
        raise InputError(f"{sheet.name}: has several possible traits: {listing(plausible, 30)}. Choose with --trait.")
    raise InputError(
        f"{sheet.name}: has no column that looks like a trait. Besides the IDs, its columns are: "
        f"{listing(sheet.columns, 30)}. Name one with --trait, or give another sheet with --pheno."
    )


def _could_be_trait(column: Column, options: Options) -> bool:
    if wanted := options.case or options.levels:
        return any(canonical(label) in column.values for label in wanted)
    return len(column.values) > 1 and (_has_numbers(column) or any(value in STATUS_WORDS for value in column.values))


def _has_numbers(column: Column) -> bool:
    return column.is_numeric or sum(map(is_number, column.values)) > 3


def code_trait(columns: list[Column], options: Options) -> Trait:
    """Read one column as a status, ordered categories or measurements, or three columns as ψ."""
    kind, column = options.trait_type, columns[0]
    if column.missing is None and "none" in map(canonical, (*options.case, *options.control)):
        column = replace(column, missing=("-9",))
    if kind not in (None, *get_args(TraitKind)):
        raise InputError(f"--trait-type must be one of {listing(get_args(TraitKind))}, not {kind!r}.")
    if len(columns) != (3 if kind == "psi" else 1):
        raise InputError(
            "--trait takes one column; or, with --trait-type psi, the three columns of ψ for 0, 1 and 2 copies."
        )
    implied = {"binary"} if options.case or options.control else set()
    if len(implied | ({"ordinal"} if options.levels else set()) | ({kind} if kind else set())) > 1:
        raise InputError("--case and --control are for a binary trait, and --levels for an ordinal one. Give one kind.")
    if kind == "psi":
        values = np.column_stack([column.numbers() for column in columns])
        return Trait(",".join(column.name for column in columns), "psi", values, "ψ for 0, 1 and 2 copies")
    if options.levels:
        return _ordered(column, options.levels)
    if not column.values:
        raise InputError(
            f"{column.source}: {column.name} is missing for every genotyped sample. "
            "Give a sheet with --pheno, or choose another column with --trait."
        )
    if kind in ("ordinal", "quantitative"):
        hint = "; for ordered labels, give --levels" if kind == "ordinal" else ""
        return Trait(column.name, kind, column.measurements(hint), "numbers as they are")
    if set(column.values) == {"0", "1", "2"} and not (options.case and options.control):
        _refuse_doubtful_zeros(column)
    if implied:
        return _status(column, *_named_codes(column, options))
    if codes := _usual_codes(column):
        return _status(column, *codes)
    if kind == "binary" or len(column.values) <= 2 or not _has_numbers(column):
        known = [value for value in column.values if value in STATUS_WORDS or value in ("0", "1", "2")]
        odd = next((value for value in column.values if value not in known), column.values[-1])
        raise column.fault(
            odd,
            f"which is no known code for a case or a control; the column holds {listing(column.present, 8)}. "
            "Name the cases with --case, list codes for missing with --missing, or order categories with --levels.",
        )
    if (stray := stray_status_code(column.numbers())) is not None:
        raise column.fault(
            repr(stray),
            "among what look like codes for case and control. Correct it, list it with --missing, "
            "or give --trait-type ordinal or quantitative.",
        )
    return Trait(column.name, "quantitative", column.measurements(), "numbers as they are")


def _refuse_doubtful_zeros(column: Column) -> None:
    values = column.numbers()
    if doubt := doubt_about_zero(values, _PLINK_FILE.search(column.source) is not None):
        raise column.fault(
            min("210", key=lambda code: (values == int(code)).sum()),
            f"and the column has {doubt}, so 0 could mean a control or, as in PLINK, a missing value. Correct it, "
            "give both --case and --control, or give --trait-type ordinal or quantitative.",
        )


def _usual_codes(column: Column) -> tuple[list[str], list[str]] | None:
    """The values of cases and of controls, if the column keeps to a convention."""
    values = set(column.values)
    if values <= {"0", "1", "2"}:
        # Rows without genotypes count too: controls and missing values alone must not pass for 0 and 1.
        plink = "2" in values or "2" in replace(column, cells=list(column.spare)).values
        return (["2"], ["1"]) if plink else (["1"], ["0"])
    words = values - {"0"}  # PLINK's missing code also appears among words
    if words <= set(STATUS_WORDS):
        cases = [word for word in column.values if STATUS_WORDS.get(word) == 1]
        controls = [word for word in column.values if STATUS_WORDS.get(word) == 0]
        return (cases, controls) if "0" not in values or (cases and controls) else None
    return None


def _named_codes(column: Column, options: Options) -> tuple[list[str], list[str]]:
    cases, controls = ([canonical(label) for label in labels] for labels in (options.case, options.control))
    for label in (*options.case, *options.control):
        if canonical(label) not in column.values or canonical(label) in set(cases) & set(controls):
            raise InputError(
                f"{column.source}: {label!r} is not the label of one group in {column.name}, which holds "
                f"{listing(column.present, 12)}. Correct --case or --control."
            )
    others = [value for value in column.values if value not in cases + controls]
    if set(column.values) == {"0", "1", "2"} and "0" in others:
        others.remove("0")
    if len(others) > 1 and not (cases and controls):
        raise InputError(
            f"{column.source}: {column.name} also holds {listing(others, 12)}. "
            "Give both --case and --control; samples with any other label are then left out."
        )
    return cases or others, controls or others


def _status(column: Column, cases: list[str], controls: list[str]) -> Trait:
    values = column.lookup(dict.fromkeys(cases, 1.0) | dict.fromkeys(controls, 0.0))
    coding = f"{' or '.join(cases) or 'nothing'} = case, {' or '.join(controls) or 'nothing'} = control"
    if unused := [value for value in column.values if value not in cases + controls]:
        coding += f", {listing(unused)} = missing"
    return Trait(column.name, "binary", values, coding)


def _ordered(column: Column, levels: tuple[str, ...]) -> Trait:
    ranks = {canonical(level): float(rank) for rank, level in enumerate(levels)}
    if len(ranks) < max(len(levels), 2):
        raise InputError(f"--levels takes two or more different labels, lowest first, not {listing(levels, 12)}.")
    for value in column.values:
        if value not in ranks:
            raise column.fault(value, "which is not among --levels. Add it there, or list it with --missing.")
    values = np.array([ranks.get(canonical(cell), np.nan) for cell in column.cells])
    return Trait(column.name, "ordinal", values, " < ".join(levels))
