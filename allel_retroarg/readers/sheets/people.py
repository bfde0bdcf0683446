"""Who is in the study: sheets and lists joined to the genotyped people."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from allel_retroarg.errors import InputError, listing
from allel_retroarg.model.audit import PeopleAudit
from allel_retroarg.model.phenotype import Phenotype, has_values, make_phenotype
from allel_retroarg.qc.sex_chromosomes import SEXES, UNKNOWN
from allel_retroarg.readers.options import Options, is_path
from allel_retroarg.readers.sheets.columns import Column
from allel_retroarg.readers.sheets.sheet import People, Sheet, join_sheet, plain
from allel_retroarg.readers.sheets.table import Table, read_table
from allel_retroarg.readers.sheets.traits import Trait, choose_trait, code_trait


@dataclass
class SampleFilter:
    """The genotyped people, with the reason why each one who is left out is left out."""

    people: People
    kept: np.ndarray
    dropped: dict[str, list[str]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """Of those who are kept."""
        return [name for name, kept in zip(self.people.names, self.kept.tolist(), strict=True) if kept]

    def drop(self, who: np.ndarray, reason: str) -> None:
        """Leave out those of the mask `who` who are still in."""
        if (gone := np.flatnonzero(who & self.kept)).size:
            self.dropped.setdefault(reason, []).extend(self.people.names[k] for k in gone)
            self.kept = self.kept & ~who
        if not self.kept.any():
            reasons = "; ".join(f"{reason}: {len(names):,}" for reason, names in self.dropped.items())
            raise InputError(f"{self.people.source}: no sample is left ({reasons}). Check the sheet and the filters.")

    def audit(self) -> PeopleAudit:
        return {"genotyped": len(self.kept), "kept": int(self.kept.sum()), "dropped": self.dropped}

    def apply_lists(self, keep: Any, remove: Any, warnings: list[str]) -> None:
        """Each list is a file with an ID, or FID and IID, on each line, or the IDs themselves."""
        for option, source in (("--keep", keep), ("--remove", remove)):
            if source is None:
                continue
            if is_path(source):
                table = read_table(source)
            else:
                rows = [[str(name)] for name in source]
                table = Table(option, rows, list(range(1, len(rows) + 1)), header=["IID"])
            if option == "--remove" and not table.rows:
                continue
            sheet = join_sheet(table, self.people, ids_only=True)
            if option == "--keep":
                _require_matches(sheet)
            if sheet.strangers:
                warnings.append(
                    f"{sheet.name}: lists samples that are not genotyped: {listing(sheet.strangers.values())}."
                )
            listed = sheet.row_of >= 0
            self.drop(~listed if option == "--keep" else listed, f"left out by {option}")


class Records:
    """The sheets of a study: the phenotype sheet, a second file of covariates, and the genotype file's own."""

    def __init__(
        self, samples: SampleFilter, own: Table | None, options: Options, warnings: list[str], phenotyped: bool = True
    ) -> None:
        people, self._samples, self._options = samples.people, samples, options
        own_sheet, pheno, second = join_sheet(own, people) if own else None, options.pheno, options.covariate_file
        self.traits: list[Trait] = []
        self._sheets = [own_sheet] if own_sheet else []
        if not phenotyped:
            return
        sheet = own_sheet if pheno is None else join_sheet(read_table(pheno, "pheno"), people, options.id_column)
        if sheet is None:
            raise InputError(f"{people.source}: holds no phenotypes. Give a sheet with --pheno.")
        self.sheet = sheet
        self.second = None if second is None else join_sheet(read_table(second, "covariate_file"), people)
        self._sheets = [other for other in (self.second, sheet, own_sheet) if other]
        for other in filter(None, (sheet, self.second)):
            _require_matches(other)
            absent = int(((other.row_of < 0) & samples.kept).sum())
            if absent and (other.strangers or other is not sheet):  # a sheet of only some of the samples is routine
                warnings.append(
                    f"{other.name}: has no row for {absent:,} of the {samples.kept.sum():,} genotyped samples, "
                    f"which are left out. {other.examples()}"
                )
            samples.drop(other.row_of < 0, "not in the sheet" if other is sheet else "not in the covariate file")

        covariates = self._expand(options.covariates) or (self.second.covariates if self.second else [])
        categorical = self._expand(options.categorical)
        covariates = list(dict.fromkeys(covariates + categorical))
        strata = self._expand(options.strata)
        taken = [found for name in (*covariates, *strata, options.sex or "") if (found := sheet.find(name))]
        traits = list(options.trait) or [choose_trait(sheet, options, taken)]
        columns = [self._column(name, [sheet]) for name in traits]
        each = [columns] if options.trait_type == "psi" else [[one] for one in {c.name: c for c in columns}.values()]
        self.traits = [code_trait(own_columns, options) for own_columns in each]
        named = {trait.name for trait in self.traits}
        if not options.covariates:  # the second file may be the sheet again
            covariates = [name for name in covariates if name not in named or name.isdecimal()]
        for name in covariates + strata:
            if name in named and self._column(name).cells == self._column(name, [sheet]).cells:
                raise InputError(f"{name} is the trait, so it cannot also be a covariate or a stratum. Leave it out.")
        self.covariates = {name: _covariate(self._column(name), name in categorical) for name in covariates}
        self.strata = {name: self._column(name).labels() for name in strata}

        samples.drop(~np.any([has_values(trait.values) for trait in self.traits], axis=0), "trait missing")
        for name, values in (self.covariates | self.strata).items():
            samples.drop(~has_values(np.zeros(len(values)), {name: values}), f"{name} missing")
        for trait in self.traits:
            self.phenotype(trait)  # so that a trait without cases is refused before any genotype is read

    def people(self, trait: Trait) -> np.ndarray:
        """The places, among the samples that are kept, of those that have a trait."""
        return np.flatnonzero(has_values(trait.values)[self._samples.kept])

    def phenotype(self, trait: Trait) -> Phenotype:
        """The values of those samples."""
        keep = self._samples.kept & has_values(trait.values)
        try:
            return make_phenotype(
                trait.values, self.covariates or None, self.strata or None, kind=trait.kind, keep=keep
            )
        except InputError as error:
            raise type(error)(f"{self.sheet.name}, {trait.name} ({trait.coding}): {error}") from error

    def sexes(self) -> np.ndarray:
        """MALE, FEMALE or UNKNOWN for each genotyped person, from the first sheet that states it."""
        if self._options.sex:
            columns = [self._column(self._options.sex)]
        else:
            named = [(name, sheet) for sheet in self._sheets for name in sheet.columns]
            columns = [self._column(name, [sheet]) for name, sheet in named if plain(name) in ("sex", "gender")]
        sexes = np.full(len(self._samples.kept), UNKNOWN)
        for column in columns:
            for value in column.values if self._options.sex else ():
                if value not in SEXES and value != "0":
                    raise column.fault(value, "which is not a sex. Write 1, M or male, and 2, F or female.")
            sexes = np.where(sexes == UNKNOWN, np.nan_to_num(column.lookup(dict(SEXES))), sexes)
        return sexes

    def audit(self, coded: Trait) -> dict[str, Any]:
        """The audit's entries on the sheet, the trait and what it is adjusted for."""
        phenotype, sheet = self.phenotype(coded), self.sheet
        trait: dict[str, Any] = {"column": coded.name, "kind": phenotype.kind, "coding": coded.coding}
        if phenotype.kind == "binary":
            trait |= {"cases": int(phenotype.values.sum()), "controls": int((phenotype.values == 0).sum())}
        elif phenotype.kind == "ordinal":
            trait["counts"] = np.unique(phenotype.values, return_counts=True)[1].tolist()
        elif phenotype.kind == "quantitative":
            trait |= {"lowest": float(phenotype.values.min()), "highest": float(phenotype.values.max())}
        return {
            "sheet": {
                "name": sheet.name,
                "matched": int((sheet.row_of >= 0).sum()),
                "not_genotyped": sorted(set(sheet.strangers.values())),
            },
            "trait": trait,
            "covariates": {name: "category" if v.dtype == object else "number" for name, v in self.covariates.items()},
            "strata": {
                "columns": list(self.strata),
                "count": 0 if phenotype.strata is None else int(phenotype.strata.max()) + 1,
            },
        }

    def _column(self, name: str, sheets: list[Sheet] | None = None) -> Column:
        sheets = sheets or self._sheets
        for sheet in sheets:
            if found := sheet.find(name):
                return replace(sheet.column(found), missing=self._options.missing).only(self._samples.kept)
        offered = dict.fromkeys(name for sheet in sheets for name in sheet.columns)
        raise InputError(
            f"{' and '.join(dict.fromkeys(sheet.name for sheet in sheets))}: no column is named {name!r}. "
            f"Choose from {listing(offered, 30)}."
        )

    def _expand(self, names: tuple[str, ...]) -> list[str]:
        """Names as the sheets spell them, with ranges such as PC1-PC10 written out."""
        expanded: list[str] = []
        for name in names:
            span = re.fullmatch(r"(\D*)(\d{1,4})(\D*?)[-:](?:\1)?(\d{1,4})\3", name)
            if span and int(span[2]) < int(span[4]) and not any(sheet.find(name) for sheet in self._sheets):
                expanded += [f"{span[1]}{k}{span[3]}" for k in range(int(span[2]), int(span[4]) + 1)]
            else:
                expanded.append(name)
        found = (next(filter(None, (sheet.find(name) for sheet in self._sheets)), None) for name in expanded)
        return [spelt or self._column(name).name for spelt, name in zip(found, expanded, strict=True)]


def _covariate(column: Column, categorical: bool) -> np.ndarray:
    if column.is_numeric and not categorical:
        return column.measurements("; if the column holds categories, name it with --categorical")
    return column.labels()


def _require_matches(sheet: Sheet) -> None:
    if not (sheet.row_of >= 0).any():
        raise InputError(
            f"{sheet.name}: no ID matches a genotyped sample. {sheet.examples()} "
            "Correct the IDs, or name their column with --id-column."
        )
