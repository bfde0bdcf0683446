"""What htslib does not check: that a compressed file is whole, and that its index is its own."""

import gzip
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from allel_retroarg.errors import InputError
from allel_retroarg.readers.text import GZIP_MAGIC, reading

END_MARKER = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_BLOCK_START = END_MARKER[:4]
_LARGEST_BLOCK = 2**16


def compression(path: Path) -> str:
    """One of "bgzf", "gzip" and "none"."""
    with reading(path), path.open("rb") as file:
        start = file.read(16)
    if start.startswith(_BLOCK_START) and start[12:14] == b"BC":
        return "bgzf"
    return "gzip" if start.startswith(GZIP_MAGIC) else "none"


def open_bytes(path: Path) -> BinaryIO:
    """The file's content, unpacked if need be."""
    return path.open("rb") if compression(path) == "none" else gzip.open(path)  # type: ignore[return-value]


def require_whole(path: Path, is_text: bool) -> None:
    """Refuse a file without BGZF's end marker, or text without a last line end: both read as shorter files."""
    kind = compression(path)
    with reading(path):
        if kind == "gzip":
            tail = b""
            with gzip.open(path) as unpacked:
                while piece := unpacked.read(2**20):
                    tail = piece
        else:
            tail = _tail(path)
        if kind == "bgzf" and not tail.endswith(END_MARKER):
            raise InputError(f"{path}: is cut short: it lacks BGZF's end marker. Copy or download it again.")
        if kind == "bgzf" and is_text:
            tail = _last_block(tail)[1] or b"\n"
    if is_text and not tail.endswith(b"\n"):
        raise InputError(
            f"{path}: seems cut short: its last line has no line end. Copy it again or, if it is whole, add one."
        )


def _tail(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2 * _LARGEST_BLOCK, 0))
        return file.read()


def _last_block(tail: bytes) -> tuple[int, bytes]:
    """The start, counted back from the file's end, and the content of the last block that has any."""
    end = start = len(tail)
    while (start := tail.rfind(_BLOCK_START, 0, start)) >= 0:
        if start + int.from_bytes(tail[start + 16 : start + 18], "little") + 1 == end:
            if content := gzip.decompress(tail[start:end]):
                return len(tail) - start, content
            end = start
    return 0, b""


@dataclass(frozen=True)
class Index:
    """A .tbi or .csi: the number of records on each contig that has any."""

    path: Path
    counts: dict[str, int]


def find_index(path: Path, header_contigs: list[str], warnings: list[str]) -> Index | None:
    """The index that htslib would use, unless it is damaged or was made for another version of the file."""
    candidates = [name for kind in (".csi", ".tbi") for name in (Path(f"{path}{kind}"), path.with_suffix(kind))]
    index = next((name for name in candidates if name.is_file()), None)
    if index is None or compression(path) != "bgzf":
        return None
    try:
        counts, end = _parse_index(gzip.decompress(index.read_bytes()), header_contigs)
        size, (back, content) = path.stat().st_size, _last_block(_tail(path))
        # Records end at the close of the last block, which is also the start of what follows it.
        fresh = end == (size - back) << 16 | len(content) or (end & 0xFFFF == 0 and size - back < end >> 16 <= size)
    except (OSError, EOFError, zlib.error, struct.error, ValueError, IndexError):
        fresh = False
    if not fresh:
        warnings.append(f"{index}: is stale or damaged, so the whole of {path.name} is read. Run bcftools index -f.")
    return Index(index, counts) if fresh else None


def _parse_index(data: bytes, names: list[str]) -> tuple[dict[str, int], int]:
    """The counts, and the virtual offset of the records' end, from each contig's pseudo-bin (tabix and CSI specs)."""
    is_csi = data.startswith(b"CSI\1")
    if is_csi:
        depth, extra = struct.unpack_from("<ii", data, 8)
        name_table, at = data[44 : 16 + extra], 16 + extra
        (contigs,), at = struct.unpack_from("<I", data, at), at + 4
    elif data.startswith(b"TBI\1"):
        depth, (contigs, length) = 5, struct.unpack_from("<I24xI", data, 4)
        name_table, at = data[36 : 36 + length], 36 + length
    else:
        raise ValueError("not an index")
    names = name_table.decode().split("\0") if name_table else names
    pseudo_bin = (8 ** (min(depth, 20) + 1) - 1) // 7 + 1
    bin_header = struct.Struct("<I8xI" if is_csi else "<II")
    counts, end = {}, 0
    for contig in range(contigs):
        (bins,), at = struct.unpack_from("<I", data, at), at + 4
        for _ in range(bins):
            (number, chunks), at = bin_header.unpack_from(data, at), at + bin_header.size
            if number == pseudo_bin:
                last, counts[names[contig]] = struct.unpack_from("<8xQQ", data, at)
                end = max(end, last)
            at += 16 * chunks
        if not is_csi:
            at += 4 + 8 * struct.unpack_from("<I", data, at)[0]
    return counts, end
