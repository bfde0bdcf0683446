"""What htslib does not check: that a compressed file is whole, and that its index is its own."""

import gzip
import io
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from allel_retroarg.errors import InputError
from allel_retroarg.readers.text import GZIP_MAGIC, reading

END_MARKER = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_BLOCK_START = END_MARKER[:4]
_LARGEST_BLOCK = 2**16
_BUFFER = 2**17
INDEXED_FROM = 2**20  # bytes; a smaller file is read in no time, and a stale index may fit it by chance


def compression(path: Path) -> str:
    """One of "bgzf", "gzip" and "none"."""
    with reading(path), path.open("rb") as file:
        start = file.read(16)
    if start.startswith(_BLOCK_START) and start[12:14] == b"BC":
        return "bgzf"
    return "gzip" if start.startswith(GZIP_MAGIC) else "none"


@contextmanager
def open_bytes(path: Path, virtual_offset: int = 0) -> Iterator[BinaryIO]:
    """The file's content, unpacked if need be; of BGZF, from an offset that its index gave."""
    with path.open("rb", _BUFFER) as file:
        if compression(path) == "none":
            yield file
            return
        file.seek(virtual_offset >> 16)
        with io.BufferedReader(gzip.GzipFile(fileobj=file), _BUFFER) as unpacked:
            unpacked.read(virtual_offset & 0xFFFF)
            yield unpacked


def require_end_marker(path: Path) -> None:
    """Refuse BGZF that is cut between two blocks, which would read as a shorter file."""
    with reading(path):
        if compression(path) == "bgzf" and not _tail(path).endswith(END_MARKER):
            raise InputError(f"{path}: is cut short: it lacks BGZF's end marker. Copy or download it again.")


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
    """A .tbi or .csi: for each contig that has records, their number and some (position, virtual offset) `marks`.

    The record at a mark's offset starts no later than its position.
    """

    path: Path
    counts: dict[str, int]
    marks: dict[str, list[tuple[int, int]]]

    def offset(self, chrom: str, start: int) -> int:
        """Where to read from, so as to miss no record from `start` on."""
        return max(offset for pos, offset in self.marks[chrom] if pos < start)


def find_index(path: Path, header_contigs: list[str], warnings: list[str]) -> Index | None:
    """The index that htslib would use, unless it is damaged or was made for another version of the file."""
    candidates = [name for kind in (".csi", ".tbi") for name in (Path(f"{path}{kind}"), path.with_suffix(kind))]
    index = next((name for name in candidates if name.is_file()), None)
    if index is None or compression(path) != "bgzf" or path.stat().st_size < INDEXED_FROM:
        return None
    try:
        counts, marks, end = _parse_index(gzip.decompress(index.read_bytes()), header_contigs)
        size, (back, content) = path.stat().st_size, _last_block(_tail(path))
        # Records end at the close of the last block, which is also the start of what follows it.
        fresh = end in ((size - back) << 16 | len(content), (size - len(END_MARKER)) << 16, size << 16)
    except (OSError, EOFError, zlib.error, struct.error, ValueError, IndexError):
        fresh = False
    if not fresh:
        warnings.append(f"{index}: is stale or damaged, so the whole of {path.name} is read. Run bcftools index -f.")
    return Index(index, counts, marks) if fresh else None


def _parse_index(data: bytes, names: list[str]) -> tuple[dict[str, int], dict[str, list[tuple[int, int]]], int]:
    """The counts, the marks and the virtual offset of the records' end, by the tabix and CSI specifications."""
    is_csi = data.startswith(b"CSI\1")
    if is_csi:
        shift, depth, extra = struct.unpack_from("<III", data, 4)
        name_table, at = data[44 : 16 + extra], 16 + extra
        (contigs,), at = struct.unpack_from("<I", data, at), at + 4
    else:
        shift, depth, (contigs, length) = 14, 5, struct.unpack_from("<I24xI", data, 4)
        name_table, at = data[36 : 36 + length], 36 + length
    if not (is_csi or data.startswith(b"TBI\1")) or shift + 3 * depth > 62 or depth > 9:
        raise ValueError("not an index")
    names = name_table.decode().split("\0") if name_table else names
    first_leaf, pseudo_bin = (8**depth - 1) // 7, (8 ** (depth + 1) - 1) // 7 + 1
    bin_header = struct.Struct("<I8xIQ" if is_csi else "<IIQ")
    counts, marks, end = {}, defaultdict(list), 0
    for name in names[:contigs]:
        (bins,), at = struct.unpack_from("<I", data, at), at + 4
        for _ in range(bins):
            number, chunks, first = bin_header.unpack_from(data, at)
            if number == pseudo_bin:
                last, counts[name] = struct.unpack_from("<QQ", data, at + bin_header.size)
                marks[name].append((0, first))
                end = max(end, last)
            elif number < pseudo_bin:
                while number < first_leaf:  # a bin ends where its last leaf does
                    number = 8 * number + 8
                marks[name].append(((number - first_leaf + 1) << shift, first))
            at += bin_header.size - 8 + 16 * chunks
        if not is_csi:
            at += 4 + 8 * struct.unpack_from("<I", data, at)[0]
    if len(data) - at not in (0, 8) or any(offset > end for own in marks.values() for _, offset in own):
        raise ValueError("not a whole index")
    return counts, marks, end
