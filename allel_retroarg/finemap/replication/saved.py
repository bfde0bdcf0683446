"""A peak's founder haplotype as a value of its own, and its file."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import msgspec
import numpy as np
import polars as pl
from msgspec import Meta

from allel_retroarg import __version__
from allel_retroarg.engine.result import ScanResult
from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.files import PathLike, staged
from allel_retroarg.model.contigs import LAST_POSITION
from allel_retroarg.model.genetic_map import GeneticMap
from allel_retroarg.model.phenotype import TraitKind

FORMAT, FORMAT_VERSION = "allel_retroarg founder", 1
LARGEST_FILE = 2**25  # bytes; a scan's founder takes under a megabyte
DIRECTIONS: tuple[Any, ...] = ("raises", "lowers")
SURE_MODE = 0.9  # a mode that is less probable gives way to the additive one, which loses least when it is wrong
FLANK_BP = 500_000  # read on each side of the founder's markers, for the phasing
_REMAKE = "Restore it, or make it again with `retroarg founder`."


_Position = Annotated[int, Meta(ge=1, le=LAST_POSITION)]
_Number = Annotated[float, Meta(gt=-1e300, lt=1e300)]
_Share = Annotated[float, Meta(ge=0, le=1 + 1e-6)]  # one that is computed may pass 1 by its rounding
_Text = Annotated[str, Meta(pattern=r"\S")]


class Marker(NamedTuple):
    """One row of a result's `founders`."""

    pos: _Position
    cm: _Number
    id: str | None
    allele: _Text
    other_allele: _Text
    allele_frequency: _Share
    confidence: _Share
    sharing: _Share


@dataclass(frozen=True, repr=False)
class Founder:
    """A founder haplotype, and the hypothesis about it that `replicate` tests. It holds no one's name or genotypes.

    `pos`, `ci_start`, `ci_end`, `lod`, `age` and `frequency` are the peak's. The haplotype `direction` ("raises" or
    "lowers") a trait of the `trait_kind`, under the `mode`. Use `dataclasses.replace` to change any of them.
    """

    chrom: _Text
    pos: _Position
    ci_start: _Position
    ci_end: _Position
    lod: _Number
    age: Annotated[float, Meta(ge=0.01, le=1e6)]
    frequency: _Share
    mode: Literal["additive", "dominant", "recessive"]
    direction: Literal["raises", "lowers"]
    trait_kind: TraitKind
    markers: tuple[Marker, ...]

    def __post_init__(self) -> None:
        rows = [dict(zip(Marker._fields, row, strict=True)) for row in self.markers]
        for name, value in _checked(self.hypothesis() | {"markers": rows}).items():
            object.__setattr__(self, name, value)
        for marker in self.markers:
            if marker.allele.upper() == marker.other_allele.upper():
                raise InputError(f"allele and other_allele must differ; at {marker.pos} both are {marker.allele!r}.")
        if not self.ci_start <= self.pos <= self.ci_end:
            raise InputError(f"pos, {self.pos}, must lie from ci_start to ci_end, {self.ci_start} to {self.ci_end}.")
        if not self.markers:
            raise InputError("markers is empty, but a founder needs at least one.")
        self.genetic_map()  # refuses markers that are out of order

    @classmethod
    def from_result(cls, result: ScanResult, peak: int = 1) -> Self:
        """The founder behind a peak of a founder scan."""
        if peak not in result.peaks["peak"].to_list():
            raise InputError(f"There is no peak {peak}. The scan's peaks are numbered from 1 to {len(result.peaks)}.")
        rows = result.founders.filter(peak=peak) if len(result.founders) else result.founders
        if rows.is_empty():
            raise InputError(f"Peak {peak} has no founder haplotype. Scan with the founder method and fine mapping.")
        if rows["allele"].has_nulls() or rows["other_allele"].has_nulls():
            raise InputError("The scan's alleles have no names, so they could not be matched. Give `alleles` to scan.")
        found = result.peaks.filter(peak=peak).row(0, named=True)
        return cls(
            **{name: found[name] for name in ("chrom", "pos", "ci_start", "ci_end", "lod", "age", "frequency")},
            mode=found["mode"] if (found["mode_probability"] or 0) >= SURE_MODE else "additive",
            direction=DIRECTIONS[found["effect"] < 0],
            trait_kind=result.settings["trait_kind"],
            markers=tuple(map(Marker._make, rows.select(Marker._fields).iter_rows())),
        )

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` wrote."""
        record = _read_record(path)
        try:
            return cls(**_checked(record))
        except InputError as error:
            raise InputError(f"{path}: {error} {_REMAKE}") from error

    def save(self, path: PathLike, *, inputs: Iterable[PathLike] = ()) -> Path:
        """Write JSON, with a line for each marker, unless that would overwrite one of `inputs`."""
        head = {"format": FORMAT, "format_version": FORMAT_VERSION, **self.hypothesis()}
        lines = [f"  {json.dumps(name)}: {json.dumps(value)},\n" for name, value in head.items()]
        markers = ",\n".join(f"    {json.dumps(marker._asdict())}" for marker in self.markers)
        target = Path(path).expanduser()
        with staged(inputs) as stage:
            stage(target).write_text(f'{{\n{"".join(lines)}  "markers": [\n{markers}\n  ]\n}}\n', encoding="ascii")
        return target

    def hypothesis(self) -> dict[str, Any]:
        """Every field but the markers."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "markers"}

    def frame(self) -> pl.DataFrame:
        """The markers, with the columns of `Marker`."""
        return pl.DataFrame(self.markers, Marker._fields, schema_overrides={"id": pl.String}, orient="row")

    def genetic_map(self) -> GeneticMap:
        """The map on which the founder was found, and its age estimated."""
        return GeneticMap([marker.pos for marker in self.markers], [marker.cm for marker in self.markers])

    @property
    def span(self) -> tuple[int, int]:
        """The first and last bp that `replicate` reads."""
        return max(self.markers[0].pos - FLANK_BP, 1), self.markers[-1].pos + FLANK_BP

    @property
    def region(self) -> str:
        """The same, as the `region` of `read_study`."""
        return f"{self.chrom}:{self.span[0]}-{self.span[1]}"

    def __repr__(self) -> str:
        return (
            f"Founder at {self.chrom}:{self.pos:,} ({self.ci_start:,}-{self.ci_end:,}): {len(self.markers):,} markers, "
            f"{self.age:,.0f} generations, {self.direction} the trait, {self.mode}"
        )


# The same fields as JSON holds them, in which a marker is an object.
_Row = msgspec.defstruct("Marker", list(Marker.__annotations__.items()))
_Record = msgspec.defstruct("Founder", list((Founder.__annotations__ | {"markers": list[_Row]}).items()))  # type: ignore[valid-type]


def _read_record(path: PathLike) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    if len(content) > LARGEST_FILE:
        raise LimitError(f"{path}: is over {LARGEST_FILE >> 20} MiB, so it is no founder file. Check the path.")
    try:
        record = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not a founder file, which is JSON ({error}). {_REMAKE}") from error
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f'{path}: is JSON, but not a founder file, whose "format" is "{FORMAT}". {_REMAKE}')
    if not isinstance(record.get("format_version"), int | float):
        raise InputError(f"{path}: its format_version is {record.get('format_version')!r}, not a number. {_REMAKE}")
    if record.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path}: has format version {record.get('format_version')!r}, and allel_retroarg {__version__} reads "
            f"version {FORMAT_VERSION}. Upgrade allel_retroarg."
        )
    return record


def _checked(values: dict[str, Any]) -> dict[str, Any]:
    """A founder's fields as plain values of the right types, from a file or from the user."""
    try:
        plain = msgspec.to_builtins(values, enc_hook=np.generic.item)
        checked = msgspec.structs.asdict(msgspec.convert(plain, _Record))
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f"A field of the founder is wrong: {error}.") from error
    return checked | {"markers": tuple(Marker(*msgspec.structs.astuple(row)) for row in checked["markers"])}
