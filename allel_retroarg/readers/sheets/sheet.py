"""A sheet's header and ID columns, and the join of its rows to the genotyped people."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

import numpy as np

from allel_retroarg.errors import InputError, listing
from allel_retroarg.readers.sheets.columns import STATUS_WORDS, Column, canonical, decimal_commas, is_missing, is_number
from allel_retroarg.readers.sheets.table import Table

_PERSON = re.compile(
    r"(iid|id2|id1|id|f?eid|name|"
    r"(sample|subject|individual|indiv|ind|person|patient|participant|animal)s?(id|name)?)"
)
_FAMILY = re.compile(r"fid|id1|familyid|famid")
_BOOKKEEPING = re.compile(r"PHENO(\d*|TYPE)|AFF|[PM]AT|FA|MO|SID|SOL|\w*ALLELE_(CT|DOSAGE_SUM)|DENOM|CNT2?")
_HEADER_DEPTH = 50


def plain(name: str) -> str:
    """A column's name without case or punctuation."""
    return re.sub(r"[\W_]", "", name).lower()


@dataclass(frozen=True)
class People:
    """The people of a genotype file, in its order. A family is "" where the format has none."""

    source: str
    families: list[str]
    ids: list[str]

    @cached_property
    def repeats(self) -> Counter[str]:
        return Counter(self.ids)

    @cached_property
    def names(self) -> list[str]:
        """The IID if no one else has it, and otherwise FID_IID."""
        pairs = zip(self.families, self.ids, strict=True)
        names = [iid if self.repeats[iid] == 1 or fid in ("", "0", iid) else f"{fid}_{iid}" for fid, iid in pairs]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"{self.source}: has more than one sample named {listing(twice)}. Give each its own ID.")
        return names


@dataclass(frozen=True)
class Sheet:
    """A table joined to the people. `row_of` is each person's row, or -1; `again` pairs people with further rows."""

    table: Table
    columns: dict[str, list[int]]
    people: People
    row_of: np.ndarray
    again: list[tuple[int, int]]
    strangers: dict[int, str]

    @property
    def name(self) -> str:
        return self.table.name

    @cached_property
    def _cells(self) -> list[Sequence[str]]:
        return list(zip_longest(*self.table.rows, fillvalue=""))

    def find(self, name: str) -> str | None:
        """The sheet's spelling of a column's name."""
        alike = [other for other in self.columns if name.lower() in (other.lower(), other.lower().removesuffix("_avg"))]
        return name if name in self.columns else alike[0] if len(alike) == 1 else None

    @property
    def covariates(self) -> list[str]:
        """All the columns, but for the pedigree, trait and counts that programs write beside their components."""
        names = {name.upper() for name in self.columns}
        beside = {name.replace("_AVG", "_SUM") for name in names if name.endswith("_AVG")}
        beside |= {"SEX"} if {"FA", "AFF"} <= names else set()  # as KING writes it, with 0 for unknown
        return [name for name in self.columns if name.upper() not in beside and not _BOOKKEEPING.fullmatch(name)]

    def column(self, name: str, *, strict: bool = True) -> Column:
        """A cell for each person, empty for those without a row. If `strict`, repeats must not conflict."""
        place, *others = self.columns[name]
        if others and strict:
            raise InputError(f"{self.name}: has more than one column named {name!r}. Rename all but one.")
        cells = self._cells[place] if place < len(self._cells) else [""] * len(self.table.rows)
        lines, rows = self.table.lines, self.row_of.tolist()
        for person, row in self.again:  # a sample's further rows, as for visits, may leave the cell empty
            first = rows[person]
            if is_missing(cells[first]):
                rows[person] = row
            elif strict and not is_missing(cells[row]) and canonical(cells[first]) != canonical(cells[row]):
                raise InputError(
                    f"{self.name}, lines {lines[first]} and {lines[row]}: {self.people.names[person]} is listed twice, "
                    f"with {cells[first]!r} and {cells[row]!r} for {name}. Remove the wrong row."
                )
        return Column(
            self.name,
            name,
            [cells[row] if row >= 0 else "" for row in rows],
            [lines[row] if row >= 0 else 0 for row in rows],
            frozenset(cells[row] for row in self.strangers),
            decimal_comma=decimal_commas(self.table.rows, self.table.delimiter),
        )

    def examples(self) -> str:
        """IDs from both sides that found no match, with a hint if they nearly do."""
        ours = [name for name, row in zip(self.people.names, self.row_of, strict=True) if row < 0]
        theirs = list(self.strangers.values())
        if not theirs:
            return f"They include {listing(ours, 3)}."
        text = f"The sheet has {listing(theirs, 3)}; {self.people.source} has {listing(ours, 3)}."
        for cause, loosen in (
            ("leading zeros, which spreadsheets remove", lambda name: name.lstrip("0")),
            ("letter case or punctuation", plain),
        ):
            if {loosen(name) for name in ours} & {loosen(name) for name in theirs}:
                return f"{text} Some differ only by {cause}."
        return text


def join_sheet(table: Table, people: People, id_column: str | None = None, *, ids_only: bool = False) -> Sheet:
    """Find the header and the IDs, and match rows to people. A table that is `ids_only` needs no other column."""
    if not table.rows:
        raise InputError(f"{table.name}: has no rows. Check the path, or save it again.")
    known = {*people.ids, *(f"{fid}_{iid}" for fid, iid in zip(people.families, people.ids, strict=True) if fid)}
    width = Counter(map(len, table.rows[::-1])).most_common(1)[0][0]
    hits = _hits(table.rows, known, width)
    if table.header is None:
        table = _find_header(table, known, hits, width, id_column)
    person, family = _id_columns(table, hits, width, id_column, ids_only)
    ids = [row[person] if person < len(row) else "" for row in table.rows]
    families = [row[family] if family < len(row) else "" for row in table.rows] if family is not None else None
    matches = _match(table.name, ids, families, people)
    used = {row for rows in matches for row in rows}

    header = table.header or _numbered_header(table, max(len(table.rows[row]) for row in used or [0]), person)
    for row in () if ids_only else sorted(used):
        _check_width(table, row, len(header), max(person, family or 0) + 1)
    columns = defaultdict(list)
    for place, name in enumerate(header):
        if place not in (person, family) and name:
            columns[name].append(place)
    strangers = {
        row: iid for row, iid in enumerate(ids) if row not in used and iid and not table.rows[row][0].startswith("#")
    }
    row_of = np.array([rows[0] if rows else -1 for rows in matches], np.intp)
    again = [(k, row) for k, rows in enumerate(matches) for row in rows[1:]]
    return Sheet(table, dict(columns), people, row_of, again, strangers)


def _hits(rows: list[list[str]], known: set[str], width: int) -> list[int]:
    """How many people each column names. Codes such as 1 and 2 are not IDs, even if people are numbered."""
    hits = []
    for place in range(max(width, *map(len, rows[:_HEADER_DEPTH]))):
        cells = {row[place] for row in rows if place < len(row)}
        if place == 1:
            pairs = {f"{row[0]}_{row[1]}" for row in rows if len(row) > 1}
            cells = max(cells, pairs, key=lambda names: len(names & known))
        found = len(cells & known)
        hits.append(found if 5 * len(cells) >= len(rows) or 2 * found > len(known) else 0)
    return hits


def _find_header(table: Table, known: set[str], hits: list[int], width: int, id_column: str | None) -> Table:
    """Look upwards from the first genotyped person, so that no one is lost to a header or a title."""
    rows, best = table.rows, int(np.argmax(hits))
    first = next(
        (
            k
            for k, row in enumerate(rows)
            if hits[best]
            and len(row) > best
            and (row[best] in known or "_".join(row[:2]) in known)
            and (k >= _HEADER_DEPTH or table.delimiter != " " or len(row) == width or not _names_below(rows, k))
        ),
        min(len(rows) - 1, _HEADER_DEPTH),
    )
    first = min(first, _HEADER_DEPTH)
    below = [{row[place] for row in rows[first : first + 5000] if place < len(row)} for place in range(width)]

    def names_ids(row: list[str]) -> bool:
        return any(
            (cell == id_column or _PERSON.fullmatch(plain(cell))) and not (place < width and cell in below[place])
            for place, cell in enumerate(row)
        )

    def is_data(row: list[str]) -> bool:
        cells = [(cell, below[place]) for place, cell in enumerate(row[:width]) if place != best and cell]
        return width == 1 or any(
            is_number(cell) or is_missing(cell) or cell in column or (cell.lower() in STATUS_WORDS and len(column) < 2)
            for cell, column in cells
        )

    named = [k for k in range(first) if len(rows[k]) >= min(width, 2) and names_ids(rows[k])]
    at = named[-1] if named else next((k for k in reversed(range(first)) if not is_data(rows[k])), None)
    if at is None:
        return table
    header, start = list(rows[at]), at + 1
    if len(header) > 1 and header[0] == "#":
        header = header[1:]
    if len(header) == width - 1:  # R leaves its row names without a heading
        name_places = [place for place, cell in enumerate(header) if _PERSON.fullmatch(plain(cell))]
        if best - 1 in name_places or (best == 0 and not name_places and len(header) > (table.delimiter != " ")):
            header.insert(0, "")
    fits = named or len(header) == width or (table.delimiter != " " and len(header) > width)
    if rows[start][0] == "0" and set(rows[start]) <= set("0DCPB") and plain(header[0]) in ("id1", "id"):
        start += 1  # an Oxford .sample's row of types
    return replace(table, rows=rows[start:], lines=table.lines[start:], header=header if fits else None)


def _names_below(rows: list[list[str]], at: int) -> bool:
    return any(_PERSON.fullmatch(plain(cell)) for row in rows[at + 1 : _HEADER_DEPTH] for cell in row)


def _id_columns(
    table: Table, hits: list[int], width: int, id_column: str | None, ids_only: bool
) -> tuple[int, int | None]:
    """The places of the person's ID and of the family's."""
    if table.header is None and id_column is None:
        if width >= (2 if ids_only else 3) and hits[1] and hits[1] >= max(hits):
            return 1, 0
        return int(np.argmax(hits)), None
    header = table.header or [str(place + 1) for place in range(width)]
    names, hits = [plain(name) for name in header], hits + [0] * len(header)
    family = next((place for place, name in enumerate(names) if _FAMILY.fullmatch(name)), None)
    if id_column is not None:
        if plain(id_column) not in names:
            raise InputError(f"{table.name}: has no column {id_column!r}. Its columns are {listing(header, 30)}.")
        places = [names.index(plain(id_column))]
    elif "iid" in names:
        places = [names.index("iid")]
    else:
        named = [place for place, name in enumerate(names) if _PERSON.fullmatch(name)]
        places = [place for place in named if hits[place]] or [k for k in range(len(names)) if hits[k]] or named or [0]
    most = max(hits[place] for place in places)
    best = [place for place in places if hits[place] == most]
    person, *rivals = [place for place in best if place != family] or best
    for rival in rivals if most else ():
        if any(row[person : person + 1] != row[rival : rival + 1] for row in table.rows):
            raise InputError(
                f"{table.name}: the columns {header[person]!r} and {header[rival]!r} both match the sample IDs, "
                "in different orders. Name the right one with --id-column."
            )
    return person, None if family == person else family


def _match(name: str, ids: list[str], families: list[str] | None, people: People) -> list[list[int]]:
    """Each person's rows. No name is ever split at an underscore; FID and IID are joined instead."""
    by_id, by_pair, by_joined = defaultdict(list), defaultdict(list), defaultdict(list)
    for row, iid in enumerate(ids):
        by_id[iid].append(row)
        if families is not None:
            by_pair[families[row], iid].append(row)
            by_joined[f"{families[row]}_{iid}"].append(row)
    matches: list[list[int]] = []
    owner: dict[int, int] = {}
    for k, (fid, iid) in enumerate(zip(people.families, people.ids, strict=True)):
        rows = (by_pair.get((fid, iid)) or by_id.get(f"{fid}_{iid}")) if fid else None
        if not rows and (people.repeats[iid] == 1 or families is None):
            rows = by_id.get(iid) or by_joined.get(iid)
        matches.append(rows or [])
        if rows and (other := owner.setdefault(rows[0], k)) != k:
            raise InputError(
                f"{name}: the ID {ids[rows[0]]!r} could be {people.names[other]} or {people.names[k]} of "
                f"{people.source}. Give the columns FID and IID, or write the IDs as FID_IID."
            )
    return matches


def _numbered_header(table: Table, width: int, person: int) -> list[str]:
    if {".eigenvec", ".pcs", ".evec"} & set(Path(table.name).suffixes):
        return [f"PC{place - person}" for place in range(width)]
    return [str(place + 1) for place in range(width)]


def _check_width(table: Table, row: int, width: int, id_width: int) -> None:
    """Where blanks divide the cells, a missing one shifts the rest into the wrong columns."""
    found = len(table.rows[row])
    if found > width or (table.delimiter == " " and id_width < found < width):
        fix = "Write NA for a missing value" if table.delimiter == " " else "Give every column a heading"
        raise InputError(
            f"{table.name}, line {table.lines[row]}: has {found} cells, where {width} are expected. "
            f"{fix}, and put quotes round a cell that holds the separator."
        )
