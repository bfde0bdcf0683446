"""Small studies, written and read again in plain Python. Nothing here imports the package."""

import gzip
import shutil
import struct
import subprocess
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

META = (
    "##fileformat=VCFv4.2\n"
    '##FILTER=<ID=q10,Description="Low quality">\n'
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
)


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)}")


def tool(*words):
    return subprocess.run([str(word) for word in words], check=True, capture_output=True, text=True).stdout


def write(path, text):
    Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(path)


def bgzf(data, block=2000):
    """BGZF in small blocks, with its end marker."""
    packed = bytearray()
    for piece in [data[at : at + block] for at in range(0, len(data), block)] + [b""]:
        body = zlib.compress(piece, wbits=-15)
        packed += bytes.fromhex("1f8b08040000000000ff060042430200") + struct.pack("<H", len(body) + 25)
        packed += body + struct.pack("<II", zlib.crc32(piece), len(piece))
    return bytes(packed)


def vcf_text(samples, records, meta=""):
    """Records are `CHROM POS ID REF ALT FILTER FORMAT CALL...`, divided by spaces."""
    lines = ["\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples])]
    for record in records:
        cells = record.split()
        lines.append("\t".join([*cells[:5], ".", cells[5], ".", *cells[6:]]))
    return META + meta + "\n".join(lines) + "\n"


def to_bcf(vcf, path):
    import cyvcf2

    source = cyvcf2.VCF(vcf)
    writer = cyvcf2.Writer(str(path), source, mode="wb")
    for record in source:
        writer.write_record(record)
    writer.close()
    return path


@dataclass
class Toy:
    """Two-allele markers; `calls` is (markers, people, 2) with -1 for missing."""

    chrom: list
    pos: list
    samples: list
    calls: np.ndarray
    status: np.ndarray

    def sheet(self):
        return {"sample": self.samples, "status": self.status.tolist()}

    def sheet_text(self):
        return "sample\tstatus\n" + "".join(f"{name}\t{y}\n" for name, y in zip(*self.sheet().values(), strict=True))

    def records(self, mark="/"):
        spell = np.array(["0", "1", "."])
        return [
            f"{chrom} {pos} rs{k} A C PASS GT " + " ".join(map(mark.join, spell[self.calls[k]].tolist()))
            for k, (chrom, pos) in enumerate(zip(self.chrom, self.pos, strict=True))
        ]

    def text(self, mark="/", meta=""):
        contigs = "".join(f"##contig=<ID={name}>\n" for name in dict.fromkeys(self.chrom) if f"ID={name}," not in meta)
        return vcf_text(self.samples, self.records(mark), meta + contigs)

    def vcf(self, path, mark="/", meta=""):
        data = self.text(mark, meta).encode()
        return write(path, bgzf(data) if str(path).endswith(".gz") else data)

    def fam(self, sex=None):
        sex = np.zeros(len(self.samples), int) if sex is None else sex
        return [f"{name} {name} 0 0 {s} {y + 1}" for name, s, y in zip(self.samples, sex, self.status, strict=True)]

    def map_lines(self):
        return [f"{chrom}\trs{k}\t0\t{pos}" for k, (chrom, pos) in enumerate(zip(self.chrom, self.pos, strict=True))]

    def bed(self, path, sex=None):
        codes = np.where(self.calls[..., 0] < 0, 1, np.array([3, 2, 0])[self.calls.clip(0).sum(axis=2)])
        codes = np.pad(codes, ((0, 0), (0, -len(self.samples) % 4))).reshape(len(codes), -1, 4)
        write(path.with_suffix(".fam"), "\n".join(self.fam(sex)) + "\n")
        write(path.with_suffix(".bim"), "".join(f"{line}\tC\tA\n" for line in self.map_lines()))
        return write(path, b"\x6c\x1b\x01" + (codes @ [1, 4, 16, 64]).astype(np.uint8).tobytes())

    def ped(self, path):
        letters = np.array(["A", "C", "0"])[self.calls]
        write(path.with_suffix(".map"), "\n".join(self.map_lines()) + "\n")
        return write(path, "".join(f"{who} {' '.join(letters[:, k].ravel())}\n" for k, who in enumerate(self.fam())))

    def pgen(self, path):
        pgenlib = pytest.importorskip("pgenlib")
        with pgenlib.PgenWriter(bytes(path), len(self.samples), variant_ct=len(self.pos), nonref_flags=False) as file:
            file.append_biallelic_batch(np.where(self.calls[..., 0] < 0, -9, self.calls.sum(axis=2)).astype(np.int8))
        rows = [f"{c}\t{p}\trs{k}\tA\tC\n" for k, (c, p) in enumerate(zip(self.chrom, self.pos, strict=True))]
        write(path.with_suffix(".pvar"), "#CHROM\tPOS\tID\tREF\tALT\n" + "".join(rows))
        people = [f"{name}\tNA\t{y + 1}\n" for name, y in zip(self.samples, self.status, strict=True)]
        write(path.with_suffix(".psam"), "#IID\tSEX\tPHENO1\n" + "".join(people))
        return path

    def bcf(self, path):
        return to_bcf(self.vcf(path.with_suffix(".source.vcf")), path)

    def vcz(self, path, rows=24):
        group = pytest.importorskip("zarr").open_group(path, mode="w", zarr_format=2)
        contigs = list(dict.fromkeys(self.chrom))
        arrays = {
            "call_genotype": self.calls,
            "sample_id": np.array(self.samples),
            "contig_id": np.array(contigs),
            "variant_contig": np.array([contigs.index(name) for name in self.chrom]),
            "variant_position": np.array(self.pos),
            "variant_allele": np.array([["A", "C", ""]] * len(self.pos)),
        }
        for name, data in arrays.items():
            chunks, config = (rows, *data.shape[1:]), {"write_empty_chunks": True}
            group.create_array(name, data=data, chunks=chunks, fill_value=None, config=config)
        return path

    def letters(self):
        return np.sort(np.array(["A", "C", "."])[self.calls], axis=2).tolist()


def toy(markers=40, people=22, contigs=("1", "2"), missing=0.02, seed=0, step=1000):
    rng = np.random.default_rng(seed)
    calls = (rng.random((markers, people, 2)) < rng.uniform(0.2, 0.8, (markers, 1, 1))).astype(np.int8)
    calls[rng.random((markers, people)) < missing] = -1
    each = markers // len(contigs)
    chrom, pos = [contigs[k // each] for k in range(markers)], [step * (k % each + 1) for k in range(markers)]
    return Toy(chrom, pos, [f"s{k}" for k in range(people)], calls, rng.permutation(people) % 2)


def letters(markers, source):
    """Each call as its sorted alleles, with "." for missing and "" for the place that a haploid lacks."""
    calls = source.read(0, markers.height).alleles.tolist()
    names = [[*alleles, "", "."] for alleles in markers["alleles"].to_list()]
    return [[sorted(name[k] for k in call) for call in row] for name, row in zip(names, calls, strict=True)]


def read_vcf(path):
    """(chrom, pos, calls as `letters` gives them) for each placed, passing record of one or two alleles a call."""
    data = Path(path).read_bytes()
    for line in (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data).decode().splitlines():
        cells = line.split("\t")
        if line.startswith("#") or cells[6] not in ("PASS", ".") or not cells[8].startswith("GT") or cells[1] == "0":
            continue
        alleles = [cells[3], *cells[4].split(",")]
        calls = [cell.split(":")[0].replace("|", "/").lstrip("/").split("/") for cell in cells[9:]]
        if all(set(call[2:]) <= {"."} for call in calls):
            named = [[".", "."] if "." in call else [*(alleles[int(k)] for k in call), ""][:2] for call in calls]
            yield cells[0], int(cells[1]), [sorted(call) for call in named]


def kinship(one, other):
    """KING-robust between families, from two lists of ALT counts with -1 for missing."""
    both = [(a, b) for a, b in zip(one, other, strict=True) if a >= 0 and b >= 0]
    hets = [sum(a == 1 for a, _ in both), sum(b == 1 for _, b in both)]
    shared, opposite = sum(a == b == 1 for a, b in both), sum(abs(a - b) == 2 for a, b in both)
    return (shared - 2 * opposite) / (2 * min(hets)) + 0.5 - sum(hets) / (4 * min(hets))
