"""Genetic maps in the layouts of HapMap, Eagle, IMPUTE, SHAPEIT, PLINK, deCODE, pyrho and bedGraph."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError
from allel_retroarg.readers.sheets.columns import is_number
from allel_retroarg.readers.sheets.table import EXCEL_SUFFIXES, read_table
from allel_retroarg.readers.text import numbers, read_text, require_width, split_blanks

MAP_UNITS = {"cm": 1.0, "morgans": 100.0}
# Species lie at about 0.1-20 cM/Mb, so a map in Morgans seems to lie a hundred times lower.
_MORGANS_BELOW, _CM_FROM, _ABSURD_FROM = 0.04, 0.1, 1000.0
_SHORT_BP = 5e6
_TITLE_DEPTH = 200
_NO_MAP = "Give a genetic map, or a constant rate with --cm-per-mb."
_ROLES = [
    ("rate", r"rate|cm.?(per)?.?mb|^rho$"),
    ("cm", r"cm|morgan|^gen(etic)?.?(pos|map|dist)|^gpos|^map|\(m\)"),
    ("end", r"end|stop"),
    ("pos", r"pos|bp|begin|start|coord|phys"),
    ("chrom", r"chr|contig|scaffold|^lg$"),
    ("id", r"id|snp|marker|name|locus"),
]


@dataclass(frozen=True)
class MapPoints:
    """Each contig's points (bp, cM), in order. The contig is "" if the file names none; no contig means no map."""

    contigs: dict[str, tuple[np.ndarray, np.ndarray]]
    reading: str


def read_points(path: Path, units: str | None = None) -> MapPoints:
    """Read a map file of one contig or many."""
    frame, header = _fields(path)
    roles = _header_roles(header, frame.width - 1, path) or _shape_roles(frame, path)
    if "pos" not in roles:
        raise InputError(f"{path}: has no column of positions in bp. Name the columns chr, pos and cM in a header.")
    place = {role: str(k) for k, role in enumerate(roles)}
    if (grouped := frame.filter(pl.col(place["pos"]).str.contains(r"^\d{1,3}([.,_]\d{3})+$"))).height:
        raise InputError(f"{path}, line {grouped['line'][0]}: the position is not plain bp. Write it in digits alone.")
    contig = frame[place["chrom"]] if "chrom" in place else pl.repeat("", frame.height, eager=True)
    columns = {"chrom": contig.str.replace(r"^(\d+)\.0$", "$1")}  # as pandas writes a column with a gap
    for role, what in (("pos", "position in bp"), ("end", "end"), ("rate", "rate"), ("cm", "genetic position")):
        if role in place:
            columns[role] = numbers(frame, place[role], path, what, whole=role in ("pos", "end"))
    points = pl.DataFrame(columns).with_columns(line=frame["line"])
    words = " ".join(header).lower()
    if "rate" in place and not ("cm" in place and points["cm"].abs().sum()):
        return _integrate(points, path, preceding="combined_rate" in words and "chrom" in place)
    if "cm" not in place:
        return MapPoints({}, "")
    if units is None and ("cm" in words or "centimorgan" in words):
        units = "cm"
    elif units is None and ("morgan" in words or "(m)" in words):
        units = "morgans"
    if "end" in place:  # cM is at each interval's end, so the first interval's start is added
        length = (pl.col("end") - pl.col("pos")) * (pl.col("rate") if "rate" in place else 0) / 1e6
        starts = points.sort("pos").unique("chrom", keep="first").with_columns(cm=pl.col("cm") - length)
        points = pl.concat([starts, points.with_columns(pos="end")])
    return cumulative_points(points, str(path), units)


def cumulative_points(points: pl.DataFrame, name: str, units: str | None) -> MapPoints:
    """The map in columns chrom, pos and cm, whose unit is judged from the implied rate unless `units` gives it."""
    points = points.select("chrom", "pos", "cm").filter(pl.col("pos") >= 0).sort("pos", "cm")
    contigs = {}
    for (chrom,), rows in points.partition_by("chrom", as_dict=True).items():
        pos, cm = rows["pos"].to_numpy().astype(np.float64), rows["cm"].to_numpy()
        known = (cm != 0) | (np.maximum.accumulate(cm) <= 0)  # PLINK writes 0 where it has no value
        if cm.any():
            contigs[chrom] = (pos[known], cm[known])
    if not contigs:
        return MapPoints({}, "")
    bp = sum(pos[-1] - pos[0] for pos, _ in contigs.values())
    rate = 1e6 * sum(np.ptp(cm) for _, cm in contigs.values()) / max(bp, 1)
    if rate > _ABSURD_FROM:
        raise InputError(f"{name}: implies {rate:,.0f} cM/Mb, which no species has. Check that positions are in bp.")
    if units is None:
        if bp < _SHORT_BP:  # a cold stretch says little, but its distance from the chromosome's start says more
            rate = max(rate, *(1e6 * cm[-1] / max(pos[-1], 1) for pos, cm in contigs.values()))
        if _MORGANS_BELOW <= rate < _CM_FROM:
            raise InputError(
                f"{name}: implies {rate:.2g} cM/Mb if it is in cM, or {100 * rate:.2g} if it is in Morgans, "
                "and either is possible. Give --map-units cM or --map-units Morgans."
            )
        units = "morgans" if rate < _MORGANS_BELOW else "cm"
    scaled = {chrom: (pos, cm * MAP_UNITS[units]) for chrom, (pos, cm) in contigs.items()}
    return MapPoints(scaled, "positions in cM" if units == "cm" else "positions in Morgans")


def _integrate(points: pl.DataFrame, path: Path, preceding: bool) -> MapPoints:
    """Sum rates, which hold over each interval, or else from each point to the next (Eagle: from the one before)."""
    if (negative := points.filter(pl.col("rate") < 0)).height:
        raise InputError(f"{path}, line {negative['line'][0]}: the rate is negative. Correct or remove the line.")
    per_bp = 0 < points["rate"].to_numpy().max() < 1e-4
    contigs = {}
    for (chrom,), rows in points.sort("pos").partition_by("chrom", as_dict=True).items():
        pos, rate = rows["pos"].to_numpy().astype(np.float64), rows["rate"].to_numpy() * (100 if per_bp else 1e-6)
        if "end" in rows:
            end = np.minimum(rows["end"].to_numpy(), np.r_[pos[1:], np.inf])
            pos, rate = np.column_stack([pos, end]).ravel(), np.column_stack([rate, 0 * rate]).ravel()
        cm = np.r_[0, np.cumsum(np.diff(pos) * (rate[1:] if preceding else rate[:-1]))]
        if cm.any():
            contigs[chrom] = (pos, cm)
    return MapPoints(contigs, f"rates {'per bp and generation' if per_bp else 'in cM/Mb'}, summed")


def _fields(path: Path) -> tuple[pl.DataFrame, list[str]]:
    """The body as text columns, and the words of the line above it."""
    text = "" if path.suffix.lower() in EXCEL_SUFFIXES else read_text(path)
    if not text or re.search(r'[,;"]', text[-300:].split("#")[0] + text[len(text) // 2 :][:300]):
        # Saved from a spreadsheet: slower, but then such a map is small.
        table = read_table(path)
        by_line = dict(zip(table.lines, table.rows, strict=True))
        rows = (by_line.get(line, []) for line in range(1, max(table.lines, default=0) + 1))
        text = "\n".join(" ".join(map(_as_field, row)) for row in rows)
    lines = text.split("\n", _TITLE_DEPTH)[:_TITLE_DEPTH]
    top = [line.split() for line in lines]
    data = [k for k, row in enumerate(top) if _is_point(row)]
    if not data:
        raise InputError(f"{path}: has no rows of positions and genetic distances. Check that it is a genetic map.")
    widths = [len(top[k]) for k in data]
    width = max(dict.fromkeys(widths), key=widths.count)
    first = data[widths.index(width)]
    while first - 1 in data and (top[first - 1][0] == top[first][0] or is_number(top[first - 1][0])):
        first -= 1  # a damaged first row, not a title
    above = next((line for line in reversed(lines[:first]) if line.strip()), "")
    header = above.split()
    frame = split_blanks(text.split("\n", first)[-1], width + 1, first + 1)
    frame = frame.filter(~pl.col("0").str.starts_with("#"))
    if header[1:] and not _is_point(header):  # files that were joined end to end repeat it
        frame = frame.filter((pl.col("0") != header[0]) | pl.col("1").ne_missing(header[1]))
    require_width(frame, width, path, "as the lines before it have")
    if (long := frame.filter(pl.col(str(width)).is_not_null())).height:
        raise InputError(f"{path}, line {long['line'][0]}: has more columns than the lines before it. Correct it.")
    above = re.sub(r" +(?=[(\[])", "", above.strip().lstrip("#\t "))
    return frame.drop(str(width)), above.split("\t") if above.count("\t") == width - 1 else above.split()


def _as_field(cell: str) -> str:
    return cell.replace(",", ".") if is_number(cell) else "_".join(cell.split()) or "."


def _is_point(row: list[str]) -> bool:
    count = sum(map(is_number, row))
    return not (row and row[0].startswith("#")) and (count >= 2 or (len(row) == 3 and is_number(row[2])))


def _header_roles(header: list[str], width: int, path: Path) -> list[str] | None:
    roles = [next((role for role, words in _ROLES if re.search(words, name.lower())), "") for name in header]
    if len(roles) == width - 1 and "chrom" not in roles:
        roles.insert(0, "chrom")
    named = [role for role in roles if role]
    if len(named) == len(roles) == width and "pos" in named and not {"cm", "rate"} & set(named):
        raise InputError(f"{path}: has the columns {', '.join(header)}, but none of cM or rates. {_NO_MAP}")
    if len(roles) != width or "pos" not in named or not {"cm", "rate"} & set(named):
        return None
    if len(set(named)) < len(named):
        raise InputError(f"{path}: the columns {', '.join(header)} hold more than one map. Keep those of one.")
    return roles


def _shape_roles(frame: pl.DataFrame, path: Path) -> list[str]:
    """Tell the columns by their values. Rows are sorted first, since their order must not matter."""
    width = frame.width - 1
    value = [frame[str(k)].cast(pl.Float64, strict=False).to_numpy() for k in range(width)]

    def mostly(test: np.ndarray) -> bool:
        return bool(test.mean() > 0.9)

    def is_bp(k: int) -> bool:
        if not mostly(np.isfinite(value[k]) & (value[k] == np.round(value[k]))):
            return False
        return np.nanmax(value[k]) >= 1000 or frame[str(k)].n_unique() > max(frame.height // 2, 1)

    def distance(pos: int, k: int, chrom: int | None = None) -> str:
        contig = frame[str(chrom)].rank("dense").to_numpy() if chrom is not None else np.zeros(frame.height)
        order = np.lexsort((value[pos], contig))
        steps = np.diff(value[k][order])[np.diff(contig[order]) == 0]
        return "rate" if (steps < 0).sum() > 0.1 * (steps > 0).sum() else "cm"

    def is_contig(k: int) -> bool:
        return frame[str(k)].n_unique() <= max(frame.height // 2, 1) and frame[str(k)][0] != "."

    if width == 2:
        if is_contig(1) and mostly((value[1] % 1 == 0) & (value[1] > 0)) and frame.height > 2:
            raise InputError(f"{path}: seems to hold positions and contigs, but no cM. {_NO_MAP}")
        return ["pos", distance(0, 1)]
    if width == 3 and is_bp(0) and is_bp(1) and mostly(value[1] > value[0]) and not is_bp(2):
        return ["pos", "end", "rate"]
    if width == 3 and is_bp(0) and not is_bp(1) and not is_bp(2):
        if not mostly(np.isfinite(value[1])):
            return ["pos", "chrom", "cm"]
        numbered = bool(np.all((value[1] >= 1) & (value[1] == np.round(value[1]))))
        if numbered and _explains(*value):
            return ["pos", "rate", "cm"]
        return ["pos", "chrom" if numbered else "rate", "cm"]
    if width == 3 and is_bp(1) and not is_contig(0) and not np.isfinite(value[0]).any():
        return ["id", "pos", distance(1, 2)]
    if width == 3:
        return ["chrom", "pos", distance(1, 2, 0)] if is_bp(1) else ["chrom", "id", "pos"]
    if width == 4 and is_bp(1) and not mostly(value[3] > value[1]):
        return ["chrom", "pos", "end", "rate"] if mostly(value[2] > value[1]) else ["chrom", "pos", "rate", "cm"]
    if width == 4 and is_bp(2) and not is_bp(3):
        return ["chrom", "id", "pos", "cm"]
    if width in (4, 6):
        return ["chrom", "id", "cm", "pos"]
    if width == 5:
        return ["chrom", "pos", "end", "rate", "cm"]
    raise InputError(f"{path}: has {width} columns, which fits no known map. Name the columns chr, pos and cM.")


def _explains(pos: np.ndarray, rate: np.ndarray, cm: np.ndarray) -> bool:
    """Whether a column of whole numbers is the rate behind `cm`, rather than a chromosome."""
    return bool(np.allclose(np.diff(cm), np.diff(pos) * rate[:-1] / 1e6, rtol=0.01, atol=1e-6))
