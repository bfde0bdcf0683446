"""PLINK's text format, a .ped with a line for each person and its .map, turned into a spool."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.model.genotypes import MISSING, MOST_ALLELES, tidy_calls
from allel_retroarg.readers.genotypes.bed import fam_people, plink_variants
from allel_retroarg.readers.genotypes.spool import Spool
from allel_retroarg.readers.genotypes.store import GenotypeFile, Part, Request
from allel_retroarg.readers.genotypes.vcf_checks import open_bytes
from allel_retroarg.readers.sheets.table import fam_table
from allel_retroarg.readers.text import read_text, reading, require_width, split_blanks

_NO_CALL = 2**16 - 1
_WINDOWS_AT_ONCE = 16  # of the spool's; each costs a read for every person


class _Spellings(dict[bytes, int]):
    """A number for each allele's text: a letter's own code, or the next free one."""

    def __init__(self) -> None:
        super().__init__({bytes([code]): code for code in range(256)})
        self.update(dict.fromkeys([b"0", b".", b"N"], _NO_CALL))
        self.by_letter = np.array(list(self.values()), np.uint16)

    def __missing__(self, text: bytes) -> int:
        if len(self) == _NO_CALL:
            raise LimitError(f"A .ped may spell its alleles in {_NO_CALL:,} ways at most. Convert it with PLINK.")
        self[text] = len(self)
        return self[text]


def _clear_dashes(codes: np.ndarray) -> None:
    """Illumina's `- -` is no call, unless a heterozygote shows that the marker has `-` as the allele of a deletion."""
    dashes = codes == ord("-")
    codes[dashes & (dashes[:, ::2] == dashes[:, 1::2]).all(axis=1, keepdims=True)] = _NO_CALL


class PedFile(GenotypeFile):
    format = "PLINK .ped"

    def __init__(self, path: Path) -> None:
        stem = Path(str(path).removesuffix(".gz"))
        maps = [stem.with_suffix(".map"), stem.with_suffix(".map.gz")]
        self.name, self.paths = str(path), [path, next(filter(Path.exists, maps), maps[0])]
        try:
            self.table = fam_table(self.name, [(n, [cell.decode() for cell in row[:6]]) for n, row in self._lines()])
        except UnicodeDecodeError as error:
            raise InputError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from error
        self.people, self.contig_lengths = fam_people(self.table), {}

    def _lines(self) -> Iterator[tuple[int, list[bytes]]]:
        """Each person's line number, six fields, and the rest of the line."""
        with reading(self.name), open_bytes(self.paths[0]) as file:
            for number, line in enumerate(file, 1):
                if (row := line.removeprefix(b"\xef\xbb\xbf").split(None, 6)) and not row[0].startswith(b"#"):
                    yield number, row

    def load(self, request: Request) -> Part:
        frame = split_blanks(read_text(self.paths[1]), 4).filter(~pl.col("0").str.starts_with("#"))
        cm, pos = (None, "2") if frame["3"].is_null().all() else ("2", "3")
        require_width(frame, int(pos) + 1, self.paths[1], "contig, ID, cM and bp")
        variants = plink_variants(frame, self.paths[1], pos, cm)
        markers, people = variants.height, len(request.people)
        spool, spellings = Spool(people, request.work_dir), _Spellings()
        place = {person: k for k, person in enumerate(request.people.tolist())}
        alleles: list[str] = []
        half_calls = 0
        # The file has a row a person and the spool a row a marker; a scratch file turns one into the other.
        with spool.writing(), (spool.folder / "by_person").open("w+b") as scratch:
            for person, (number, row) in enumerate(self._lines()):
                codes = self._codes(number, row[6].rstrip() if len(row) > 6 else b"", markers, spellings)
                if person in place:
                    scratch.seek(4 * markers * place[person])
                    scratch.write(codes.data)
            texts = {code: text.decode(errors="replace") for text, code in spellings.items()}
            for start in range(0, markers, _WINDOWS_AT_ONCE * spool.window):
                stripe = np.empty((people, min(_WINDOWS_AT_ONCE * spool.window, markers - start)), np.uint32)
                for k, cells in enumerate(stripe):
                    scratch.seek(4 * (markers * k + start))
                    scratch.readinto(cells.data)
                for first in range(0, stripe.shape[1], spool.window):
                    block = np.ascontiguousarray(stripe[:, first : first + spool.window].T).view(np.uint16)
                    _clear_dashes(block)
                    indices, found = self._number_alleles(block)
                    calls, half = tidy_calls(indices.reshape(len(block), people, 2))
                    spool.append(calls)
                    half_calls += int(np.count_nonzero(half))
                    alleles += ["\t".join(texts[code] for code in row if code != _NO_CALL) for row in found.tolist()]
                    request.progress(len(block))
        (spool.folder / "by_person").unlink()
        variants = variants.with_columns(alleles=pl.Series(alleles, dtype=pl.String))
        return Part(self.name, variants, spool, np.arange(people), half_calls=half_calls, streamed=True)

    def _codes(self, line: int, text: bytes, markers: int, spellings: _Spellings) -> np.ndarray:
        """uint16 (2 × markers,) for one person."""
        if len(text) == 4 * markers - 1 and not text[1::2].strip() and len(text[::2].split()) == 1:
            return spellings.by_letter.take(np.frombuffer(text[::2], np.uint8))
        cells = text.split()
        if len(cells) == markers and set(map(len, cells)) == {2} and not b"".join(cells).strip(b"ACGTIDBN01234-."):
            return spellings.by_letter.take(np.frombuffer(b"".join(cells), np.uint8))  # two letters to a call, as in AG
        if len(cells) < 2 * markers and not b"".join(cells).strip(b"ACGTIDBN01234-."):  # a missing call may be one word
            cells = [allele for cell in cells for allele in ([b"0"] * 2 if cell in (b"--", b"00") else [cell])]
        if len(cells) != 2 * markers:
            raise InputError(
                f"{self.name}, line {line}: has {len(cells):,} alleles after its six columns, but "
                f"{self.paths[1].name} asks for {2 * markers:,}. One of the two is cut short: copy both again."
            )
        return np.fromiter(map(spellings.__getitem__, cells), np.uint16, len(cells))

    def _number_alleles(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each marker's alleles numbered from 0, and their codes (markers, most alleles). `codes` is used up."""
        indices, found = np.full(codes.shape, MISSING, np.int8), [np.full(len(codes), _NO_CALL, np.uint16)]
        while ((lowest := codes.min(axis=1)) != _NO_CALL).any():
            if len(found) > MOST_ALLELES:
                raise LimitError(f"{self.name}: a marker has more than {MOST_ALLELES} alleles, the limit. Remove it.")
            indices += (codes != _NO_CALL).view(np.int8)
            codes |= (codes == lowest[:, None]) * np.uint16(_NO_CALL)
            found.append(lowest)
        return indices, np.column_stack(found)
