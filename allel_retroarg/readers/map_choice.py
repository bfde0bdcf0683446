"""Which map each contig of a study gets."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, overload

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, counted, listing
from allel_retroarg.model.contigs import contig_key
from allel_retroarg.model.genetic_map import DEFAULT_CM_PER_MB, GeneticMap
from allel_retroarg.readers.maps import MAP_UNITS, cumulative_points, read_points
from allel_retroarg.readers.paths import expand_paths

_CONTIG_IN_NAME = re.compile(r"chr(?:om(?:osome)?)?[_-]?(\d+[a-z]?|xy|x|y)(?![a-z\d])", re.IGNORECASE)
_PARTS_OF_X = ("xy", "par1", "par2")
_USUAL_RATES = (0.02, 50.0)


@overload
def read_map(source: Any, chrom: None = None, units: str | None = None) -> dict[str, GeneticMap]: ...
@overload
def read_map(source: Any, chrom: str, units: str | None = None) -> GeneticMap: ...
def read_map(source: Any, chrom: str | None = None, units: str | None = None) -> Any:
    """A dictionary of maps by contig, or with `chrom` that contig's GeneticMap. Either serves as `cm=` of `scan`.

    `source` is a file, or a list or pattern of files, in any layout that `read_study` takes. `units` is cM or Morgans.
    """
    warnings: list[str] = []
    choice = MapChoice(source, None, units, warnings)
    if not choice.contigs:
        raise InputError(f"{warnings[0] if warnings else 'No map was given.'} Give another file.")
    contigs = choice.contigs if chrom is None else [str(chrom)]
    maps = choice.assign(pl.DataFrame({"chrom": contigs, "pos": 1}), None)[0]
    return maps if chrom is None else maps[str(chrom)]


class MapChoice:
    """The user's map files, maps or rate. They are read at once, so that a fault shows before the genotypes are."""

    def __init__(self, source: Any, cm_per_mb: float | None, units: str | None, warnings: list[str]) -> None:
        if source is not None and cm_per_mb is not None:
            raise InputError("--map and --cm-per-mb both give a genetic map. Leave one out.")
        self._units = None if units is None else {"morgan": "morgans"}.get(units.lower(), units.lower())
        if self._units not in (None, *MAP_UNITS):
            raise InputError(f"--map-units must be cM or Morgans, not {units!r}.")
        self._warnings, self._rate = warnings, cm_per_mb
        self._constant = GeneticMap.constant(DEFAULT_CM_PER_MB if cm_per_mb is None else cm_per_mb)
        self._given = source is not None or cm_per_mb is not None
        self._points: dict[str, tuple[str, np.ndarray, np.ndarray]] = {}
        self._name, self._reading = "the map", "as given"
        self.paths: list[Path] = []
        if isinstance(source, GeneticMap | Mapping):
            for chrom, one in source.items() if isinstance(source, Mapping) else [("", source)]:
                if not isinstance(one, GeneticMap):
                    raise InputError(f"map[{chrom!r}] must be a GeneticMap, not a {type(one).__name__}.")
                self._points[str(chrom)] = (self._name, one.pos, one.cm)
        elif source is not None:
            self.paths = expand_paths(source, "--map")
            self._name = listing(self.paths, 2)
            for path in self.paths:
                self._add(path)

    @property
    def contigs(self) -> list[str]:
        return list(self._points)

    def _add(self, path: Path) -> None:
        points = read_points(path, self._units)
        self._reading = points.reading or self._reading
        if not points.contigs:
            self._warnings.append(f"{path}: its genetic positions are all 0 or absent, so it is no map.")
        for chrom, (pos, cm) in points.contigs.items():
            in_name = _CONTIG_IN_NAME.search(path.name)
            chrom = chrom or (in_name[1] if in_name else "")
            if chrom in self._points:  # as X comes in three files, each counted from 0
                other, *earlier = self._points[chrom]
                (first_pos, first_cm), (pos, cm) = sorted([tuple(earlier), (pos, cm)], key=lambda part: part[0][0])
                if not chrom or pos[0] < first_pos[-1]:
                    raise InputError(
                        f"{other} and {path}: cover the same positions. Give one map for each contig, "
                        "with the contig in a column or in the file's name, as in chr1."
                    )
                pos, cm = np.r_[first_pos, pos], np.r_[first_cm, cm + max(first_cm[-1] - cm[0], 0)]
            self._points[chrom] = (str(path), pos, cm)

    def offer(self, variants: pl.DataFrame, name: str) -> None:
        """Take the genotype file's own map, in the column cm, unless the user gave one."""
        if self._given or "cm" not in variants or not variants["cm"].abs().sum():
            return
        try:
            points = cumulative_points(variants.filter(pl.col("pos") > 0).drop_nulls("cm"), name, self._units)
        except InputError as error:
            self._warnings.append(f"{name}: its own genetic positions are not used. {error}")
            return
        self._name, self._reading = name, points.reading
        for chrom, (pos, cm) in points.contigs.items():
            try:
                GeneticMap(pos, cm)
                self._points[chrom] = (name, pos, cm)
            except InputError as error:
                self._warnings.append(f"{name}: its own genetic positions are not used on contig {chrom}. {error}")

    def assign(self, markers: pl.DataFrame, autosomes: int | None) -> tuple[dict[str, GeneticMap], dict[str, Any]]:
        """A map for each contig of the markers, and the audit's entry."""
        positions = {key[0]: rows["pos"].to_numpy() for key, rows in markers.group_by("chrom", maintain_order=True)}
        points = {contig_key(chrom, autosomes): value for chrom, value in self._points.items()}
        if "" in points and len(positions) > 1:
            raise InputError(
                f"{points[''][0]}: names no contig, but the genotypes have {listing(positions)}. Choose one with "
                "--region, or give a map for each, with the contig in a column or in the file's name, as in chr1."
            )
        contigs: dict[str, dict[str, Any]] = {}
        maps, bare = {}, []
        for chrom, pos in positions.items():
            key = contig_key(chrom, autosomes)
            found = points.get(key) or points.get("x" if key in _PARTS_OF_X else "") or points.get("")
            try:
                maps[chrom] = one = GeneticMap(*found[1:]) if found else self._constant
            except InputError as error:
                raise InputError(f"{found and found[0]}, contig {chrom}: {error}") from error
            bare += [] if found else [chrom]
            length = float(np.ptp(one.to_cm(pos[[0, -1]])))
            contigs[chrom] = {
                "map_span": [int(one.pos[0]), int(one.pos[-1])] if found else None,
                "marker_span": [int(pos[0]), int(pos[-1])],
                "cm": length,
                "cm_per_mb": 1e6 * length / float(pos[-1] - pos[0]) if pos[-1] > pos[0] else one.mean_rate,
                "markers_outside": int(((pos < one.pos[0]) | (pos > one.pos[-1])).sum()) if found else 0,
            }
            if found:
                self._judge(found[0], chrom, one, contigs[chrom]["markers_outside"], len(pos))
        self._report_bare(bare, len(maps))
        rate, levelled = self._constant.mean_rate, sum(one.levelled for one in maps.values())
        source = self._name if points else "a constant rate" if self._rate else "none given"
        reading = self._reading if points else f"{rate:g} cM/Mb{'' if self._rate else ' assumed'}"
        reading += f"; {counted(levelled, 'point')} out of order, levelled" * bool(levelled)
        return maps, {"source": source, "reading": reading, "levelled": levelled, "contigs": contigs}

    def _judge(self, name: str, chrom: str, one: GeneticMap, outside: int, markers: int) -> None:
        if outside > 0.1 * markers and self.paths:
            self._warnings.append(
                f"{name}: {outside:,} of the {markers:,} markers of contig {chrom} lie beyond the map's "
                f"{one.pos[0]:,.0f}-{one.pos[-1]:,.0f} bp, and get its mean rate. Is it whole, and on the same build?"
            )
        if not _USUAL_RATES[0] <= one.mean_rate <= _USUAL_RATES[1]:
            self._warnings.append(
                f"{name}: implies an unusual {one.mean_rate:.2g} cM/Mb on contig {chrom}. Check its units."
            )

    def _report_bare(self, bare: list[str], contigs: int) -> None:
        if not bare or self._rate:
            return
        has_x = any(contig_key(chrom) == "x" for chrom in bare)
        hint = " If its 23 is X, give --species human." if has_x and "23" in map(contig_key, self._points) else ""
        if not self._points:
            self._warnings.append(f"There is no genetic map, so {DEFAULT_CM_PER_MB:g} cM/Mb is assumed; see --map.")
        elif len(bare) == contigs and self._given:
            raise InputError(
                f"{self._name}: has no contig {listing(bare)}. Its contigs are {listing(self._points, 40)}. "
                f"Give the map that goes with the genotypes.{hint}"
            )
        else:
            self._warnings.append(
                f"{self._name}: lacks contig {listing(bare)}, where {DEFAULT_CM_PER_MB:g} cM/Mb is assumed.{hint}"
            )
