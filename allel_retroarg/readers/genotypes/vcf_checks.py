"""What htslib does not check or cannot name: a VCF's header, the width of its lines, its end and its index."""

import gzip
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from allel_retroarg.errors import InputError
from allel_retroarg.model.contigs import LAST_POSITION
from allel_retroarg.readers.text import GZIP_MAGIC, reading

END_MARKER = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
INDEXED_FROM = 2**20  # bytes; a smaller file is read in no time
_BUFFER = 2**17
FIXED_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]


@dataclass(frozen=True)
class Header:
    """`contigs` gives 0 where there is no length, `fields` are the keys of FORMAT, and `lines` counts the header's."""

    is_text: bool
    samples: list[str]
    contigs: dict[str, int]
    fields: frozenset[str]
    info: frozenset[str]
    from_plink: bool
    autosomes: int | None
    version: str
    lines: int


def open_bytes(path: Path) -> BinaryIO:
    """A file's content, unpacked if it is gzipped."""
    with path.open("rb") as file:
        packed = file.read(2) == GZIP_MAGIC
    return io.BufferedReader(gzip.GzipFile(path), _BUFFER) if packed else path.open("rb", _BUFFER)


def declared_contigs(text: str) -> tuple[dict[str, int], int | None]:
    """The contigs of a VCF's or .pvar's header with their lengths or 0, and plink2's number of autosomes."""
    contigs, autosomes = {}, re.search(r"^##chrSet=<[^>]*autosomePairCt=([1-9][0-9]{0,2})", text, re.MULTILINE)
    for entry in re.findall(r"^##contig=<(.*)>", text, re.MULTILINE):
        name, length = re.search(r"(?:^|,)ID=([^,]*)", entry), re.search(r"(?:^|,)length=([0-9]{1,15})\b", entry)
        if name:
            contigs[name[1]] = int(length[1]) if length else 0
    return contigs, int(autosomes[1]) if autosomes else None


def read_header(path: Path) -> Header:
    with reading(path), open_bytes(path) as file:
        start = file.read(9)
        is_text = not start.startswith(b"BCF\2")
        if start.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")):
            raise InputError(f"{path}: starts with a byte-order mark, which VCF forbids. Save it as plain UTF-8.")
        if is_text and start != b"##filefor":
            raise InputError(
                f"{path}: is not a VCF or BCF: it does not start with ##fileformat. "
                "Genotypes may also be a .bed, .pgen, .bgen, .ped, Zarr store, .h5 or .npz."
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
    contigs, autosomes = declared_contigs(text)
    fields, info = (
        frozenset(re.findall(rf"^##{kind}=<ID=([^,>]*)", text, re.MULTILINE)) for kind in ("FORMAT", "INFO")
    )
    if _is_bgzf(path):
        with path.open("rb") as file:
            file.seek(-len(END_MARKER), io.SEEK_END)
            if file.read() != END_MARKER:  # cut between two blocks, it would read as a shorter file
                raise InputError(f"{path}: is cut short: it lacks BGZF's end marker. Copy or download it again.")
    version = text.partition("VCFv")[2][:3]
    return Header(
        is_text, columns[9:], contigs, fields, info, "##source=PLINK" in text, autosomes, version, len(meta) + 1
    )


def _is_bgzf(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(14)
    return start[:4] == END_MARKER[:4] and start[12:] == b"BC"


def check_lines(path: Path, header: Header) -> list[str]:
    """Refuse the lines that htslib would take in silence, or crash on. Return the contigs."""
    contigs, wanted = dict[bytes, None](), len(header.samples) + len(FIXED_COLUMNS)
    for number, line in records(path, header):
        (chrom, pos, *_), found = (line[:1000] + b"\t").split(b"\t", 2), line.rstrip().count(b"\t") + 1
        if not line.endswith(b"\n"):
            cause = "seems cut short: it has no line end"
        elif found != wanted:
            cause = f"has {found:,} columns divided by tabs, where the header has {wanted:,}"
        elif not pos.isdigit() or len(pos) > 16 or int(pos) >= LAST_POSITION:
            cause = f"has the POS {pos[:20].decode(errors='replace')!r}"
        elif not chrom or b"\0" in line:
            cause = "is not text" if chrom else "has no contig"
        else:
            contigs[chrom] = None
            continue
        raise InputError(f"{path}, line {number}: {cause}. Correct the line, or copy or export the file again.")
    return [chrom.decode(errors="replace") for chrom in contigs]


def records(path: Path, header: Header) -> Iterator[tuple[int, bytes]]:
    """The lines after the header that are not blank, with their numbers."""
    with reading(path), open_bytes(path) as file:
        yield from (
            each for each in enumerate(islice(file, header.lines, None), header.lines + 1) if not each[1].isspace()
        )


def without_leading_phase(path: Path, header: Header, folder: Path) -> Path:
    """VCF 4.4 may mark the first allele's phase too, which cyvcf2's htslib cannot read. Such a file is copied."""
    mark = re.compile(rb"\t[|/]")
    if not any(mark.search(line) for _, line in records(path, header)):
        return path
    with open_bytes(path) as file, (folder / "copy.vcf").open("wb") as copy:
        copy.writelines(mark.sub(b"\t", line) for line in file)
    return folder / "copy.vcf"


def find_index(path: Path, header: Header, warnings: list[str]) -> bool:
    """Whether htslib has an index to use that is no older than the file."""
    kinds = (".csi", ".tbi") if header.is_text else (".csi",) if path.suffix == ".bcf" else ()
    index = next((name for kind in kinds if (name := Path(f"{path}{kind}")).is_file()), None)
    if index is None or not _is_bgzf(path) or path.stat().st_size < INDEXED_FROM:
        return False
    if stale := index.stat().st_mtime < path.stat().st_mtime:
        warnings.append(f"{index}: is stale, being older than {path.name}, so all is read. Run bcftools index -f.")
    return not stale
