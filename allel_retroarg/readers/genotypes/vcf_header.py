"""A VCF's or BCF's header, read as text so that its faults can be named."""

import re
from dataclasses import dataclass
from pathlib import Path

from allel_retroarg.errors import InputError
from allel_retroarg.readers.genotypes.bgzf import open_bytes
from allel_retroarg.readers.text import reading

FIXED_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]


@dataclass(frozen=True)
class Header:
    """`contigs` gives 0 where there is no length, `fields` are those of FORMAT, and `lines` counts the header's."""

    is_text: bool
    samples: list[str]
    contigs: dict[str, int]
    fields: frozenset[str]
    from_plink: bool
    lines: int


def read_header(path: Path) -> Header:
    with reading(path), open_bytes(path) as file:
        start = file.read(9)
        is_text = not start.startswith(b"BCF\2")
        if start.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
            raise InputError(f"{path}: starts with a byte-order mark, which VCF forbids. Save it as plain UTF-8.")
        if is_text and start != b"##filefor":
            raise InputError(
                f"{path}: is not a VCF or BCF: it does not start with ##fileformat. "
                "Genotypes may also be a .bed, .pgen, .ped or VCF Zarr store."
            )
        meta: list[bytes] = []
        line = b""
        for line in file:
            if meta and not line.startswith(b"##") and line.strip():
                break
            meta.append(line)
    if not line.startswith(b"#CHROM"):
        raise InputError(f"{path}: its header is cut short, or has no #CHROM line. Copy or export it again.")
    try:
        columns = line.decode().rstrip().split("\t")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: its sample names are not UTF-8, which VCF requires. Rename them.") from error
    if columns[:9] != FIXED_COLUMNS[: max(len(columns), 8)] or "" in columns:
        raise InputError(
            f"{path}, line {len(meta) + 1}: must hold {' '.join(FIXED_COLUMNS)} and the samples, with one tab between."
        )
    if len(columns) <= 9:
        raise InputError(f"{path}: has no samples, only sites. Give a file with genotypes.")
    text = b"".join(meta).decode(errors="replace")
    contigs = {}
    for entry in re.findall(r"^##contig=<(.*)>", text, re.MULTILINE):
        name, length = re.search(r"(?:^|,)ID=([^,]*)", entry), re.search(r"(?:^|,)length=([0-9]{1,15})\b", entry)
        if name:
            contigs[name[1]] = int(length[1]) if length else 0
    fields = frozenset(re.findall(r"^##FORMAT=<ID=([^,>]*)", text, re.MULTILINE))
    return Header(is_text, columns[9:], contigs, fields, "##source=PLINK" in text, len(meta) + 1)
