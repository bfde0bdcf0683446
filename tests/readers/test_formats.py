"""One study gives the same calls from every format."""

import gc
import gzip
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import allel_retroarg as ra
from allel_retroarg.readers.genotypes import store
from allel_retroarg.readers.genotypes.load import read_genotypes
from tests.readers.naive import letters, needs, read_vcf, tool, toy, vcf_text, write
from tests.support import OUTSIDE, ROOT, needs_outside

FORMATS = {"x.vcf": "vcf", "x.vcf.gz": "vcf", **{f"x.{name}": name for name in ("bcf", "bed", "pgen", "ped", "vcz")}}
PUBLIC = OUTSIDE / "formats"
MIXED = [
    "1 100 a A C,G PASS GT 0|2 2|1 1/0 2|2",
    "1 200 b CA CAA,CAAA,C . GT 3|0 0/1 ./. 2|2",
    "1 300 c A C q10 GT 0|1 0|1 1|1 0|0",
    "1 400 d A C PASS GT 1|0 0|1 1|1 0/1",
]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(store, "BLOCK_CALLS", 150)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_study(tmp_path, name):
    data = toy()
    data.calls[7] = 0
    path = getattr(data, FORMATS[name])(tmp_path / name)
    sheet = {key: values[:2:-1] for key, values in data.sheet().items()}
    study = ra.read_study(path, sheet)
    assert study.samples == tuple(data.samples[3:])
    assert study.phenotype.values.tolist() == data.status[3:].tolist()
    assert study.markers["pos"].to_list() == data.pos[:7] + data.pos[8:]
    assert letters(study.markers, study.genotypes) == [row[3:] for k, row in enumerate(data.letters()) if k != 7]
    assert study.audit["markers"]["dropped"] == {"monomorphic": 1}
    assert json.loads(json.dumps(study.audit, allow_nan=False)) == study.audit

    whole = study.genotypes.read(0, 39)
    assert whole.phased is None and (whole.alleles[..., 0] <= whole.alleles[..., 1]).all()
    copy = pickle.loads(pickle.dumps(study.genotypes))
    with ThreadPoolExecutor(3) as pool:
        pieces = list(pool.map(lambda at: copy.read(at, at + 5).alleles, range(0, 45, 5)))
    assert np.array_equal(np.concatenate(pieces), whole.alleles)

    region = ra.read_study(path, sheet, region="chr2:3,000-9kb")
    assert letters(region.markers, region.genotypes) == [row[3:] for row in data.letters()[22:29]]
    assert region.audit["markers"]["dropped"] == {"outside the regions": 33}


@needs("plink1.9", "plink2", "bcftools")
def test_files_made_by_other_programs_give_the_same_scores_and_counts(tmp_path):
    vcf, sheet = tmp_path / "x.vcf.gz", ROOT / "data/example.pheno.tsv"
    tool("bcftools", "view", ROOT / "data/example.vcf.gz", "-t", "20:2300000-2400000", "-Oz", "-o", vcf)
    tool("bcftools", "index", vcf)
    tool("bcftools", "view", vcf, "-Ob", "-o", tmp_path / "x.bcf")
    for program, made, name in (
        ("plink1.9", "--make-bed", "one"),
        ("plink1.9", "--recode", "text"),
        ("plink2", "--make-bed", "two"),
        ("plink2", "--make-pgen", "three"),
    ):
        tool(program, "--vcf", vcf, made, "--memory", 640, "--threads", 1, "--out", tmp_path / name)
    paths = [vcf, *(tmp_path / name for name in ("x.bcf", "one.bed", "text.ped", "two.bed", "three.pgen"))]
    pytest.importorskip("bio2zarr.vcf").convert([vcf], tmp_path / "x.vcz", worker_processes=0)

    tool("plink1.9", "--bfile", tmp_path / "one", "--freq", "counts", "--memory", 640, "--out", tmp_path / "one")
    rows = [line.split() for line in (tmp_path / "one.frq.counts").read_text().splitlines()[1:]]
    by_plink = [{row[2]: int(row[4]), row[3]: int(row[5])} for row in rows]
    rows = [line.split("\t") for line in tool("bcftools", "view", "-H", "-c", "0", vcf).splitlines()]
    info = [dict(entry.split("=") for entry in row[7].split(";")) for row in rows]
    assert by_plink == [
        {row[3]: int(n["AN"]) - int(n["AC"]), row[4]: int(n["AC"])} for row, n in zip(rows, info, strict=True)
    ]
    tables = []
    for path in [*paths, tmp_path / "x.vcz"]:
        study = ra.read_study(path, sheet)
        ((markers, genotypes),) = study.blocks()
        counts = zip(markers["alleles"], genotypes.count_alleles().tolist(), strict=True)
        assert [dict(zip(*pair, strict=True)) for pair in counts] == by_plink, path
        tables.append(ra.scan(study, method="clod", window=4, permutations=20, seed=1, threads=1).table)
    assert all(table.equals(tables[0]) for table in tables)


def check_mixed(found):
    calls = found.source.read(0, 3)
    assert found.dropped == {"failed FILTER": 1}
    assert found.markers["alleles"].to_list() == [["A", "C", "G"], ["CA", "CAA", "CAAA", "C"], ["A", "C"]]
    assert calls.alleles.tolist() == [
        [[0, 2], [2, 1], [0, 1], [2, 2]],
        [[3, 0], [0, 1], [-1, -1], [2, 2]],
        [[1, 0], [0, 1], [1, 1], [0, 1]],
    ]
    assert np.argwhere(~calls.phased).tolist() == [[0, 2], [1, 1], [2, 3]]


def test_a_vcf_keeps_phase_and_every_allele(tmp_path):
    check_mixed(read_genotypes(write(tmp_path / "x.vcf", vcf_text(list("wxyz"), MIXED))))


@needs("plink2")
@pytest.mark.parametrize("flags", [[], ["vzs"]])
def test_a_pgen_keeps_phase_and_every_allele(tmp_path, flags):
    pytest.importorskip("pgenlib")
    vcf = write(tmp_path / "x.vcf", vcf_text(list("wxyz"), MIXED))
    tool("plink2", "--vcf", vcf, "--make-pgen", *flags, "--memory", 640, "--out", tmp_path / "x")
    check_mixed(read_genotypes(tmp_path / "x.pgen"))


def test_vcf_zarr_keeps_phase_and_every_allele(tmp_path):
    vcf = write(tmp_path / "x.vcf", vcf_text(list("wxyz"), MIXED, "##contig=<ID=1>\n"))
    pytest.importorskip("bio2zarr.vcf").convert([vcf], tmp_path / "x.vcz", worker_processes=0)
    check_mixed(read_genotypes(tmp_path / "x.vcz"))


def test_one_file_a_chromosome_is_joined_by_id(tmp_path):
    data = toy(contigs=("2", "10"))
    first = replace(data, chrom=data.chrom[:20], pos=data.pos[:20], calls=data.calls[:20])
    second = replace(data, chrom=data.chrom[20:], pos=data.pos[20:], calls=data.calls[20:, :0:-1])
    replace(second, samples=data.samples[:0:-1], status=data.status[:0:-1]).bed(tmp_path / "chr10.bed")
    first.vcf(tmp_path / "chr2.vcf.gz")
    for source in (tmp_path / "chr*", [tmp_path / "chr10", tmp_path / "chr2.vcf.gz"]):
        study = ra.read_study(source, data.sheet())
        assert letters(study.markers, study.genotypes) == [row[1:] for row in data.letters()]
        assert study.audit["people"]["dropped"] == {"not in every genotype file": ["s0"]}
    with pytest.raises(ra.InputError, match="not sorted"):
        ra.read_study([tmp_path / "chr2.vcf.gz", first.vcf(tmp_path / "again.vcf")], data.sheet())


@pytest.mark.parametrize("kind", ["numpy", "dask", "chunked"])
def test_a_callset_with_its_padding_and_its_filter_flags(tmp_path, kind):
    import allel

    records = [
        "1 100 a A C,G . GT:GQ 0/2:30 ./1:30 0/1:5 2/2:30",
        "1 300 c A C q10 GT 0/1 0/1 1/1 0/0",
        "X 400 d A C PASS GT 1 0/1 0 0/1",
    ]
    path = write(
        tmp_path / "x.vcf", vcf_text(list("wxyz"), records, '##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="">\n')
    )
    callset = allel.read_vcf(str(path), fields="*")
    if kind == "dask":
        callset["calldata/GT"] = allel.GenotypeDaskArray(callset["calldata/GT"], chunks=(2, 4, 2))
    if kind == "chunked":
        callset["calldata/GT"] = allel.GenotypeChunkedArray(pytest.importorskip("zarr").array(callset["calldata/GT"]))
    sheet = {"id": list("wxyz"), "y": [0, 1, 0, 1]}
    ours, theirs = (ra.read_study(source, sheet, min_gq=10) for source in (path, callset))
    assert theirs.markers.equals(ours.markers) and theirs.audit["calls"] == ours.audit["calls"]
    assert theirs.genotypes.read(0, 2).alleles.tolist() == [
        [[0, 2], [-1, -1], [-1, -1], [2, 2]],
        [[1, -2], [0, 1], [0, -2], [0, 1]],
    ]


def test_a_ped_with_microsatellites_half_calls_and_joined_letters(tmp_path):
    write(tmp_path / "x.map", "1 m1 100\n1 m2 200\n")
    lines = "f a 0 0 1 2 151 149\tA A\nf b 0 0 1 1 149 0\tG A\n\nf c 0 0 2 1 153 153\t0 0\n"
    study = ra.read_study(write(tmp_path / "x.ped.gz", gzip.compress(lines.encode())))
    assert letters(study.markers, study.genotypes) == [
        [["149", "151"], [".", "."], ["153", "153"]],
        [["A", "A"], ["A", "G"], [".", "."]],
    ]
    assert study.audit["calls"]["half_calls"] == 1
    study = ra.read_study(write(tmp_path / "x.ped", "f a 0 0 1 2 AG CC\nf b 0 0 1 1 00 CT\n"))
    assert letters(study.markers, study.genotypes) == [[["A", "G"], [".", "."]], [["C", "C"], ["C", "T"]]]


def test_a_bim_and_fam_as_people_write_them(tmp_path):
    data = toy(contigs=("1",), missing=0)
    bed = data.bed(tmp_path / "x.bed")
    lines = [f"  {line.replace(chr(9), '   ')} \t C A extra" for line in data.map_lines()]
    lines[0], lines[1], lines[2] = "0 rs0 0 5 C A", "1 rs1 0 0 C A", "1 rs2 0 -9 C A"
    write(tmp_path / "x.bim", "\r\n".join(lines) + "\r\n\r\n")
    fam = data.fam()
    fam[0], fam[1] = "#1\ts0  0 0 NA NA", "s1 s1 0 0 0 -9 spare"
    write(tmp_path / "x.fam", "\ufeff" + "\n".join(fam) + "\n\n")
    study = ra.read_study(bed)
    assert study.audit["markers"]["dropped"] == {"unplaced": 3}
    assert study.audit["people"]["dropped"] == {"trait missing": ["s0", "s1"]}
    assert letters(study.markers, study.genotypes) == [row[2:] for row in data.letters()[3:]]


def test_the_spool_lives_in_work_dir_as_long_as_the_study(tmp_path):
    data, counts = toy(), []
    study = ra.read_study(data.vcf(tmp_path / "x.vcf"), data.sheet(), work_dir=tmp_path / "w", progress=counts.append)
    copy = pickle.loads(pickle.dumps(study.genotypes))
    assert counts == sorted(counts) and counts[-1] == 40 and len(list((tmp_path / "w").iterdir())) == 1
    del study
    gc.collect()
    assert not list((tmp_path / "w").iterdir())
    with pytest.raises(ra.InputError, match="scratch copy"):
        copy.read(0, 1)


def test_blocks_are_genotype_arrays_by_region(tmp_path):
    data = toy()
    blocks = list(ra.read_study(data.vcf(tmp_path / "x.vcf", "|"), data.sheet()).blocks("chr2:2000-6000", rows=3))
    assert [markers["pos"].to_list() for markers, _ in blocks] == [[2000, 3000, 4000], [5000, 6000]]
    assert np.array_equal(blocks[1][1].values, data.calls[24:26]) and blocks[1][1].is_phased.all()


# What is wrong with each public file that is refused.
REFUSED = {
    "no samples": ("passed_meta_", "header_000", "ann.vcf"),
    "one tab between": ("eff.vcf",),
    "no markers": ("header_001", "empty.vcf"),
    "but ALT lists": ("passed_body_alt",),
    "no line end": ("zero_length_LAA",),
    "failed FILTER: 11": ("test32",),
    "not a VCF": ("test48a",),
    "has 12 columns": ("test48b",),
}


@needs_outside
def test_public_genotype_files_are_read_or_refused_for_a_true_reason():
    from bed_reader import open_bed

    paths = [path for path in sorted(PUBLIC.rglob("*")) if path.name.endswith((".vcf", ".vcf.gz", ".bed"))]
    assert len(paths) > 100
    for path in paths:
        if reason := next((why for why, names in REFUSED.items() if any(name in path.name for name in names)), None):
            with pytest.raises(ra.InputError, match=reason):
                read_genotypes(path)
            continue
        markers, source, *_ = read_genotypes(path)
        if path.suffix == ".bed":
            bed = open_bed(path)
            expected = dict(zip(bed.sid, bed.read(dtype="int8").T.clip(-2).tolist(), strict=True))
            found = source.read(0, markers.height).alleles.sum(axis=2).tolist()
            assert found == [expected[name] for name in markers["id"]], path
        else:
            found = zip(markers["chrom"], markers["pos"], letters(markers, source), strict=True)
            assert sorted(found) == sorted(read_vcf(path)), path
