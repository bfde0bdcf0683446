"""Genes from GFF3, GTF or BED, for drawing under a region."""

import os
import re
from urllib.parse import unquote

import polars as pl

from allel_retroarg.errors import InputError
from allel_retroarg.files import PathLike
from allel_retroarg.model.contigs import contig_key
from allel_retroarg.readers.text import read_text

_GFF = ("chrom", "source", "type", "start", "end", "score", "strand", "phase", "attributes")
_BED = (
    "chrom",
    "start",
    "end",
    "name",
    "score",
    "strand",
    "thick_start",
    "thick_end",
    "rgb",
    "count",
    "sizes",
    "starts",
)
_NUMBER = r'[" ]*-?\d[\d,.eE+]*[" ]*'
_LOOKS_LIKE_GFF = re.compile(rf"(?:[^\t]*\t){{3}}{_NUMBER}\t{_NUMBER}(?:\t[^\t]*){{2}}\t[\" ]*[.012][\" ]*(?:\t|$)")
_LOOKS_LIKE_BED = re.compile(rf"\S+\s+{_NUMBER}\s+{_NUMBER}(?:\s|$)")
_HEADER = re.compile(r"(?i)\W*(?:chr|seq|contig)\w*\W+(?:\w*start\W+\w*(?:end|stop)|source\W)")
_NOT_DATA = r'^[\s"]*(?:$|#|(?:track|browser)(?:\s|$))'
_DEEPEST = 4  # an exon of a microRNA of a primary transcript of a gene, with one to spare


def read_genes(path: PathLike) -> pl.DataFrame:
    """A row a gene: chrom, start, end (1-based, closed), name, strand, coding, exon_starts, exon_ends and alias.

    The format is told from the content. Overlapping transcripts of one name are one gene, with their exons merged.
    `alias` is the chromosome's plain name where, as in RefSeq's GFF3, the file gives one beside an accession.
    """
    text = read_text(os.path.expanduser(path))
    lines = (line for line in re.finditer(r"(?m)^.*$", text) if not re.match(_NOT_DATA, line[0]))
    if (found := next(lines, None)) and _HEADER.match(found[0]):
        found = next(lines, None)
    if found is None:
        raise InputError(f"{path}: has no genes. Give a GFF3, GTF or BED file.")
    first, number = found[0].strip(), text.count("\n", 0, found.start()) + 1
    if _LOOKS_LIKE_GFF.match(first) and not first.split("\t")[2].isdigit():
        parts = _gff_parts(path, _fields(path, text, number, _GFF, least=8))
    elif _LOOKS_LIKE_BED.match(first):
        if "\t" not in first:  # BED allows spaces between fields, but in a file with tabs a space is part of a name
            text = re.sub(r"(?<=\S) +", "\t", text)
        parts = _bed_parts(path, _fields(path, text, number, _BED, least=3))
    else:
        raise InputError(
            f"{path}, line {number}: {first[:60]!r} is not GFF3, GTF or BED. Give one of these, with tabs between its "
            "columns and # before any title; BED's columns are contig, start, end and name."
        )
    if parts.is_empty():
        raise InputError(f"{path}: has no gene, transcript, exon or CDS. Give a file that annotates genes.")
    return _join_parts(parts)


def genes_within(genes: pl.DataFrame, chrom: str, start: int, end: int) -> pl.DataFrame | None:
    """The genes that reach into a stretch; None if `genes` lacks the contig."""
    if missing := [name for name in ("chrom", "start", "end", "name") if name not in getattr(genes, "columns", ())]:
        raise InputError(f"genes: has no column {', '.join(missing)}. Pass the frame that read_genes returns.")
    for column in ("chrom", "alias"):
        names = genes.get_column(column, default=pl.Series()).cast(pl.String)
        keys = {name: contig_key(name) for name in names.drop_nulls().unique()}
        wanted = _as_in(contig_key(chrom), set(keys.values()))
        if same := [name for name, key in keys.items() if key == wanted]:
            return genes.filter(names.is_in(same), pl.col("start") <= end, pl.col("end") >= start)
    return None


def _as_in(key: str, present: set[str]) -> str:
    """A contig's key in a gene file, which has X (or Z) where PLINK has a number after the autosomes, XY or PAR1."""
    last = max((int(other) for other in present if other.isdecimal()), default=22)
    if key not in present and key in ("xy", "par1", "par2", "23", "25", str(last + 1), str(last + 3)):
        return "x" if "x" in present else "z"
    return key


def _refuse(path: PathLike, rows: pl.DataFrame, wrong: pl.Expr, cause: str) -> None:
    """Raise for the first of `rows` that is `wrong`; `cause` may name its columns in braces."""
    if (found := rows.filter(wrong).head(1)).height:
        row = found.row(0, named=True)
        raise InputError(f"{path}, line {row['line']}: {cause.format(**row)}")


def _whole(text: pl.Expr) -> pl.Expr:
    """A coordinate, or null. R writes 1e+05 only when it is exact; a spreadsheet's 1.23E+06 has lost digits."""
    plain = pl.when(text.str.contains(r"^\d{1,3}(?:,\d{3})+$")).then(text.str.replace_all(",", "", literal=True))
    exact = text.str.contains(r"^\d+(?:\.0{1,2}|(?:\.\d+)?e\+\d+)?$")
    return plain.when(exact).then(text).cast(pl.Float64, strict=False).cast(pl.Int64, strict=False)


def _fields(path: PathLike, text: str, first_line: int, names: tuple[str, ...], least: int) -> pl.DataFrame:
    """`line` and the columns `names`, with `start` and `end` as checked numbers, up to any FASTA at the end."""
    content = "\t".join(names).encode() + b"\n" + text.encode()
    rows = pl.read_csv(content, separator="\t", quote_char=None, infer_schema=False, truncate_ragged_lines=True)
    rows = rows.with_row_index("line", 1)[first_line - 1 :]
    rows = rows.with_columns(pl.exclude("line", "attributes").str.strip_chars(' "').replace("", None))
    chrom = pl.col("chrom")
    rows = rows.filter(
        ~chrom.str.contains(_NOT_DATA).fill_null(pl.col("start").is_null()),
        chrom.str.starts_with(">").fill_null(False).cum_sum() == 0,
    )
    _refuse(path, rows, chrom.is_null(), "has no contig in its first column. Fill it in.")
    _refuse(path, rows, pl.col(names[least - 1]).is_null(), f"has fewer than {least} columns. Is the file cut short?")
    rows = rows.with_columns(first=_whole(pl.col("start")), last=_whole(pl.col("end")))
    first, last = pl.col("first"), pl.col("last")
    fix = "Write positions as whole numbers, in full."
    _refuse(path, rows, first.is_null() | last.is_null(), "{start!r} to {end!r} is not a range of positions. " + fix)
    _refuse(path, rows, first > last, "the start, {start}, is after the end, {end}. Put the lower one first.")
    return rows.with_columns(start=first, end=last)


def _attribute(*names: str) -> pl.Expr:
    """The first of `names` that column 9 has, in GFF3's name=value or GTF's name "value"."""
    text = pl.col("attributes")
    return pl.coalesce(text.str.extract(rf'(?:^"?|;) *{name}[ =]+"*([^";]*[^"; ])') for name in names)


def _gff_parts(path: PathLike, rows: pl.DataFrame) -> pl.DataFrame:
    kind = pl.col("type").str.to_lowercase()
    chromosomes = rows.filter(kind == "region").filter(_attribute("genome") == "chromosome")
    aliases = chromosomes.select("chrom", alias=_attribute("chromosome")).unique("chrom")
    is_gtf = rows.head(1000).select(pl.col("attributes").str.contains(r'(?:^"?|;) *gene_id +[^ =]').any()).item()
    rows = _gtf_units(path, rows) if is_gtf else _gff3_units(rows)
    coding = (kind == "cds") | pl.col("attributes").str.contains(
        r'gene_(?:bio)?type[ ="]+protein_coding|;biotype=protein_c'
    )
    parts = rows.select(
        "chrom", "start", "end", "strand", "unit", "name", coding=coding, exon=kind.is_in(["exon", "cds"])
    )
    return parts.join(aliases, on="chrom", how="left", maintain_order="left")


def _gtf_units(path: PathLike, rows: pl.DataFrame) -> pl.DataFrame:
    """A unit is a transcript: UCSC gives distant copies of a gene one gene_id."""
    rows = rows.with_columns(gene=_attribute("gene_id"))
    _refuse(path, rows, pl.col("attributes").is_null(), "has no gene_id in column 9. Is the file cut short?")
    return rows.drop_nulls("gene").with_columns(
        unit=pl.concat_str("gene", _attribute("transcript_id"), separator="\t", ignore_nulls=True),
        name=pl.coalesce(_attribute("gene_name", "gene").first(ignore_nulls=True).over("chrom", "gene"), "gene"),
    )


def _gff3_units(rows: pl.DataFrame) -> pl.DataFrame:
    """A unit is a gene with all that descends from it, or a transcript or CDS that has no gene."""
    kind, parent = pl.col("type").str.to_lowercase(), pl.col("parent")
    rows = rows.filter(kind.str.contains(r"gene$|gene_segment$|rna$|transcript$|^exon$|^cds$")).with_columns(
        id=pl.coalesce(_attribute("ID"), pl.format("line {}", "line")),
        parent=pl.when(~kind.str.ends_with("gene")).then(_attribute("Parent").str.extract("^([^,]+)")),
    )
    parents = rows.drop_nulls("parent").unique("id", keep="first").select(unit="id", above=parent)
    rows = rows.with_columns(unit=pl.coalesce(parent, "id"))
    for _ in range(_DEEPEST):
        rows = rows.join(parents, "unit", how="left").with_columns(unit=pl.coalesce("above", "unit")).drop("above")
    heads = rows.filter(pl.col("id") == pl.col("unit")).unique("unit")
    names = heads.select("unit", name=_attribute("gene_name", "Name", "gene", "gene_id", "locus_tag", "ID"))
    rows = rows.join(names, "unit", how="left").with_columns(name=pl.coalesce("name", "unit"))
    escaped = rows.select(pl.col("name").unique()).filter(pl.col("name").str.contains("%"))["name"]
    return rows.with_columns(pl.col("name").replace({name: unquote(name) for name in escaped}))


def _bed_parts(path: PathLike, rows: pl.DataFrame) -> pl.DataFrame:
    name, start = pl.col("name"), pl.col("start")
    rows = rows.with_columns(
        unit=pl.col("line"),
        name=pl.when(~name.is_in(["", "."])).then(name).otherwise(pl.format("{}-{}", start + 1, "end")),
        coding=_whole(pl.col("thick_start")) < _whole(pl.col("thick_end")),
        alias=pl.lit(None, pl.String),
    )
    lists = pl.col("sizes", "starts").str.strip_chars(",").str.split(",").cast(pl.List(pl.Int64), strict=False)
    blocks = rows.filter(pl.col("count").str.contains(r"^\d+$") & pl.col("starts").is_not_null()).with_columns(lists)
    uneven = pl.col("sizes").list.len() != pl.col("starts").list.len()
    _refuse(path, blocks, uneven, "has unequal numbers of block sizes and starts. Mend it, or keep six columns.")
    exons = blocks.explode("sizes", "starts").with_columns(start=start + pl.col("starts"), exon=True)
    exons = exons.with_columns(end=start + pl.col("sizes")).drop_nulls(["start", "end"])
    columns = (
        "chrom",
        start + 1,
        pl.max_horizontal("end", start + 1),
        "strand",
        "unit",
        "name",
        "coding",
        "alias",
        "exon",
    )
    return pl.concat([rows.with_columns(exon=False).select(columns), exons.select(columns)])


def _number_overlaps(rows: pl.DataFrame, *within: str) -> pl.DataFrame:
    """`rows` in order, with a `group` number shared by those that overlap and agree in `within`."""
    reach = pl.col("end").cum_max().shift().over(within)
    return rows.sort(*within, "start").with_columns(group=(pl.col("start") > reach).fill_null(True).cum_sum())


def _join_parts(parts: pl.DataFrame) -> pl.DataFrame:
    """Genes from rows of chrom, start, end, strand, unit, name, coding, alias and exon."""
    whole = pl.min("start"), pl.max("end"), pl.col("coding").any()
    parts = parts.with_columns(strand=pl.when(pl.col("strand").is_in(["+", "-"])).then("strand").otherwise(pl.lit(".")))
    units = parts.group_by("chrom", "unit").agg(*whole, pl.first("name", "strand", "alias"))
    units = _number_overlaps(units, "chrom", "name", "strand")
    genes = units.group_by("group").agg(*whole, pl.first("chrom", "name", "strand", "alias"))

    exons = parts.filter("exon").join(units.select("chrom", "unit", gene="group"), on=["chrom", "unit"])
    exons = _number_overlaps(exons.select("gene", "start", "end").unique(), "gene")
    exons = exons.group_by("group", maintain_order=True).agg(pl.first("gene"), pl.min("start"), pl.max("end"))
    exons = exons.group_by(group="gene").agg(exon_starts="start", exon_ends="end")
    # A file that marks nothing as coding does not say, so none of its genes is drawn as lesser.
    coding = pl.col("coding") | ~pl.col("coding").any()
    return (
        genes.join(exons, on="group", how="left")
        .select(
            "chrom", "start", "end", "name", "strand", coding, pl.col("exon_starts", "exon_ends").fill_null([]), "alias"
        )
        .sort("chrom", "start", "end", "name", "strand")
    )
