"""What `kinship=` names, a matrix or genome-wide genotypes, joined to the samples by ID."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from allel_retroarg.errors import InputError, counted, listing
from allel_retroarg.model.audit import KinshipAudit
from allel_retroarg.model.cohort import Cohort
from allel_retroarg.readers.assemble import Assembly
from allel_retroarg.readers.cost import estimate_cost
from allel_retroarg.readers.genotypes.callset import UnplacedArray
from allel_retroarg.readers.genotypes.formats import open_genotypes
from allel_retroarg.readers.genotypes.load import load_files, match_samples
from allel_retroarg.readers.genotypes.store import GenotypeFile, Request, copies_to_calls
from allel_retroarg.readers.map_choice import MapChoice
from allel_retroarg.readers.matrices import matrix_paths, read_matrix, relationships
from allel_retroarg.readers.options import Options, is_path
from allel_retroarg.readers.sheets.people import SampleFilter
from allel_retroarg.readers.sheets.sheet import People


class Kinship:
    """Opens the source at once, and leaves out the `samples` that it lacks.

    What has no IDs is in the order of the genotyped samples; so is everything, if these are not `named`.
    """

    def __init__(self, source: Any, samples: SampleFilter, warnings: list[str], named: bool = True) -> None:
        self._samples, people = samples, samples.people
        self._value: bool | np.ndarray | Cohort = True
        self._files: list[GenotypeFile] = []
        self._name, self.paths = str(source) if is_path(source) else "`kinship`", list[Path]()
        others: list[People | None] = []
        if source is None or isinstance(source, bool | np.bool_):
            self._value = source is None or bool(source)
        elif isinstance(source, Cohort):
            self._value = source.genome or source
            others = [People(self._name, [""] * len(source.samples), list(source.samples))]
        elif is_path(source) and (paths := matrix_paths(Path(source).expanduser())):
            self._value, ids = read_matrix(paths, len(people.ids))
            self.paths, others = paths, [ids]
        elif len(getattr(source, "shape", ())) == 3 or "Haplotype" in type(source).__name__:
            self._files, others = [UnplacedArray(source, people)], [None]
        elif isinstance(source, np.ndarray) and source.dtype.kind in "iu" and len(set(source.shape)) == 2:
            if source.max() > 2:
                raise InputError("`kinship` is not square, nor does it hold 0, 1 or 2 copies. Give one or the other.")
            self._files, others = [UnplacedArray(copies_to_calls(source).alleles, people)], [None]
        elif hasattr(source, "shape") or (isinstance(source, list) and source and not is_path(source[0])):
            labels = [str(label) for label in getattr(source, "columns", ())]  # a frame's are its IDs
            ids = People(self._name, [""] * len(labels), labels) if set(labels) & set(people.names) else None
            self._value, others = relationships(source, len(labels if ids else people.ids), self._name), [ids]
        else:
            self._files = open_genotypes(source)
            self.paths, others = [p for file in self._files for p in file.paths], [file.people for file in self._files]
        self._columns = [self._join(other, named, warnings) for other in others]

    def _join(self, other: People | None, named: bool, warnings: list[str]) -> np.ndarray:
        samples, people = self._samples, self._samples.people
        if other is None or (not named and len(other.ids) == len(people.ids)):
            return np.arange(len(people.ids))
        columns = match_samples(people, other) if named else np.full(len(people.ids), -1)
        if (columns[samples.kept] < 0).all():
            raise InputError(
                f"{other.source}: no ID matches a genotyped sample. It has {listing(other.names, 3)}; {people.source} "
                f"has {listing(people.names, 3)}. Give the kinship of the same samples; with arrays, give `samples`."
            )
        if absent := int((columns[samples.kept] < 0).sum()):
            warnings.append(f"{other.source}: lacks {counted(absent, 'genotyped sample')}, which the scan leaves out.")
        samples.drop(columns < 0, "not in the kinship file")
        return columns

    @property
    def needs_whole_input(self) -> bool:
        """Whether the study's own markers, those outside its regions too, are its genome."""
        return not (self._files or self._value is False or isinstance(self._value, Cohort))

    def attach(self, cohort: Cohort, assembly: Assembly, request: Request) -> Cohort:
        """The cohort with its kinship or its genome, and the audit's entries on these and on the cost."""
        value, columns = self._value, [own[self._samples.kept] for own in self._columns]
        entry: KinshipAudit = {"source": "not used" if value is False else "estimated from the genotypes"}
        genome, kinship = cohort.genome, value if isinstance(value, bool | np.ndarray) else True
        if isinstance(value, np.ndarray):
            kinship, entry = value[np.ix_(columns[0], columns[0])], {"source": f"the matrix of {self._name}"}
        elif isinstance(value, Cohort):
            genome = replace(value, kinship=True).take(columns[0])
            genome = replace(genome, samples=cohort.samples)
        elif self._files:
            genome = self._read(columns, assembly, request)
        if kinship is True:
            entry = {"source": f"estimated from {self._name}"} if self._columns else entry
            entry["markers"] = (genome or cohort).markers.height
        own = cohort.markers.height
        others = 0 if genome is None else genome.markers.height - own * (genome is cohort.genome)
        audit = cohort.audit | {"kinship": entry, "estimate": estimate_cost(own, len(cohort.samples), others)}
        return replace(cohort, genome=genome, kinship=kinship, audit=audit)

    def _read(self, columns: list[np.ndarray], assembly: Assembly, request: Request) -> Cohort:
        """With the default filters, and the user's map or else the file's own."""
        quiet, given = list[str](), assembly.options
        loaded = load_files(
            self._files, columns, replace(request, options=Options(), regions=None, warnings=quiet), assembly.species
        )
        maps = MapChoice(given.map, given.cm_per_mb, given.map_units, quiet)
        for part in loaded.parts:
            maps.offer(part.variants, part.name)
        return replace(assembly, maps=maps, options=Options(), warnings=quiet, every_marker=False).genome(loaded)
