"""`read_study`, with its filters and audit, beside the bare library of each format, on one thread.

The rows marked "pass" leave out what a library does not do at all: the sheet, the map, relatives and checksums.
"""

import logging
import tempfile
import time
from pathlib import Path

import numpy as np

import allel_retroarg as ra
from allel_retroarg.readers.genotypes.load import read_genotypes
from tests.readers.naive import bgzf, to_bcf, toy, write

BLOCK = 1000


def best(function, *arguments, rounds=3):
    times = []
    for _ in range(rounds):
        began = time.process_time()
        function(*arguments)
        times.append(time.process_time() - began)
    return min(times)


def cyvcf2_pairs(path, field=None):
    import cyvcf2

    file = cyvcf2.VCF(path)
    block = np.empty((BLOCK, len(file.samples), 2), np.int8)
    for k, record in enumerate(file):
        calls = record.genotype.array()
        block[k % BLOCK, :, 0], block[k % BLOCK, :, 1] = calls[:, 0], calls[:, 1]
        if field:
            record.format(field)


def bed_reader_dosages(path):
    from bed_reader import open_bed

    file = open_bed(path, num_threads=1, skip_format_check=True)
    assert len(file.bp_position) == file.sid_count
    for start in range(0, file.sid_count, BLOCK):
        file.read(np.s_[:, start : start + BLOCK], dtype="int8")


def pgenlib_pairs(path):
    import pgenlib

    file = pgenlib.PgenReader(bytes(path), pvar=pgenlib.PvarReader(bytes(path.with_suffix(".pvar"))))
    block = np.empty((BLOCK, 2 * file.get_raw_sample_ct()), np.int32)
    for start in range(0, file.get_variant_ct(), BLOCK):
        file.read_alleles_range(start, start + BLOCK, block)


def zarr_calls(path):
    import zarr

    calls = zarr.open_group(path, mode="r")["call_genotype"]
    for start in range(0, calls.shape[0], BLOCK):
        calls[start : start + BLOCK]


def with_depths(data, path):
    """As a variant caller writes it."""
    fields = {"AD": "R", "DP": 1, "GQ": 1, "PL": "G"}
    meta = "".join(f'##FORMAT=<ID={k},Number={n},Type=Integer,Description="">\n' for k, n in fields.items())
    rng = np.random.default_rng(0)
    tails = np.array([f":{a},{b}:{a + b}:{q}:0,{q},{9 * q}" for a, b, q in rng.integers(5, 60, (500, 3))])
    head, body = data.text(meta=meta).split(f"\t{data.samples[-1]}\n")
    lines = []
    for cells in map(str.split, body.splitlines()):
        calls = np.char.add(cells[9:], rng.choice(tails, len(data.samples))).tolist()
        lines.append("\t".join([*cells[:8], ":".join(["GT", *fields]), *calls]) + "\n")
    return write(path, bgzf(f"{head}\t{data.samples[-1]}\n{''.join(lines)}".encode(), 65280))


def measure():
    logging.getLogger("allel_retroarg").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small, medium, large = (toy(markers, 1000, missing=0.003) for markers in (1000, 8000, 24_000))
        sheet = write(folder / "sheet.tsv", large.sheet_text())
        plain = write(folder / "x.vcf.gz", bgzf(medium.text().encode(), 65280))
        rich = with_depths(small, folder / "rich.vcf.gz")
        for label, path, peer, function in (
            (".vcf.gz, 1,000 x 8,000", plain, "cyvcf2", cyvcf2_pairs),
            (".vcf.gz with depths, 1,000 x 1,000", rich, "cyvcf2", cyvcf2_pairs),
            (".bcf, 1,000 x 8,000", to_bcf(plain, folder / "x.bcf"), "cyvcf2", cyvcf2_pairs),
            (".bed, 1,000 x 24,000", large.bed(folder / "x.bed"), "bed-reader", bed_reader_dosages),
            (".pgen, 1,000 x 24,000", large.pgen(folder / "x.pgen"), "pgenlib", pgenlib_pairs),
            ("VCF Zarr, 1,000 x 24,000", large.vcz(folder / "x.vcz", BLOCK), "zarr", zarr_calls),
        ):
            theirs = best(function, path)
            yield f"read {label}, pass", best(read_genotypes, path), peer, theirs
            yield f"read {label}, with audit", best(ra.read_study, path, sheet), peer, theirs
        masked = best(lambda: ra.read_study(rich, sheet, min_gq=6))
        yield "read .vcf.gz with depths, masked by GQ", masked, "cyvcf2", best(cyvcf2_pairs, rich, "GQ")
        yield "read .ped, 1,000 x 8,000, with audit", best(ra.read_study, medium.ped(folder / "x.ped")), None, None


if __name__ == "__main__":
    for row in measure():
        print(
            "{:52} {:7.3f} s".format(*row), f"  {row[2]} {row[3]:.3f} s, ratio {row[3] / row[1]:.2f}" if row[2] else ""
        )
