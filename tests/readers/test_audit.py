"""Filters, X, relatives, and what the audit and `retroarg check` say of them."""

import json
import zlib

import numpy as np
import pytest

import allel_retroarg as ra
from allel_retroarg.cli.main import run
from allel_retroarg.qc import relatives
from allel_retroarg.readers import paths
from tests.readers.naive import kinship, toy, write
from tests.support import OUTSIDE, ROOT, needs_outside

EXAMPLE = [str(ROOT / "data/example.vcf.gz"), "--pheno", str(ROOT / "data/example.pheno.tsv")]


def ids(study):
    return [int(name[2:]) for name in study.markers["id"]]


def test_the_call_rate_filter_is_the_same_for_a_chromosome_or_a_region(tmp_path):
    data = toy(markers=200, people=400, missing=0.002)
    data.calls[[5, 150], np.flatnonzero(data.status)[:30, None]] = -1
    bed = data.bed(tmp_path / "x.bed")
    study = ra.read_study(bed)
    assert ids(study) == [k for k in range(200) if k not in (5, 150)]
    assert study.audit["markers"]["min_call_rate"] == {"1": 0.98, "2": 0.98}
    assert ids(ra.read_study(bed, region="2")) == ids(study)[99:]
    assert ids(ra.read_study(bed, region="1:1-20000")) == ids(study)[:19]
    assert ids(ra.read_study(bed, {"id": data.samples, "y": [0, 1] * 200})) == ids(study)
    assert ids(ra.read_study(bed, min_call_rate=0.9)) == ids(study)
    lenient = ra.read_study(bed, min_call_rate=0, cm_per_mb=1)
    assert lenient.markers.height == 200 and lenient.audit["calls"]["examples"] == ["1:6000", "2:51000"]
    assert "missing unevenly" in lenient.audit["warnings"][0]


@needs_outside
@pytest.mark.parametrize(
    ("name", "kept", "differs"),
    [("cf/cf.haploid", 22, False), ("cf/cf.paired_unphased", 23, False), ("crohn/crohn.pseudocontrol", 101, True)],
)
def test_old_studies_with_many_missing_calls_stay_usable(name, kept, differs):
    study = ra.read_study(OUTSIDE / f"{name}.vcf.gz", OUTSIDE / f"{name.split('_')[0]}.pheno.tsv")
    assert (study.markers.height, study.audit["calls"]["differs"]) == (kept, differs)
    assert not study.audit["people"]["dropped"]


def test_people_are_dropped_for_their_call_rate_only_on_request(tmp_path):
    data = toy(missing=0)
    data.calls[3] = 0
    data.calls[3, 4], data.calls[10:, 4] = 1, -1
    vcf = data.vcf(tmp_path / "x.vcf")
    assert ra.read_study(vcf, data.sheet()).audit["calls"]["mostly_missing"] == ["s4"]
    study = ra.read_study(vcf, data.sheet(), min_sample_call_rate=0.9)
    assert study.audit["people"]["dropped"] == {"low call rate": ["s4"]} and 3 not in ids(study)
    assert np.array_equal(study.genotypes.read(0, 1).alleles[0], np.sort(np.delete(data.calls[0], 4, axis=0)))
    assert study.phenotype.values.tolist() == np.delete(data.status, 4).tolist()


def test_lists_regions_and_frequency(tmp_path):
    data = toy(missing=0)
    bed = data.bed(tmp_path / "x.bed")
    keep = write(tmp_path / "keep", "".join(f"s{k} s{k}\n" for k in range(12)))
    study = ra.read_study(bed, keep=keep, remove=write(tmp_path / "remove", "s3\nnobody\n"))
    assert study.samples == tuple(f"s{k}" for k in range(12) if k != 3) and "nobody" in study.audit["warnings"][0]
    assert len(ra.read_study(bed, remove=["s0", "s1"]).samples) == 20
    extract = write(tmp_path / "extract", "rs1\nrs2\nchr2:3000\n")
    assert ids(ra.read_study(bed, extract=extract, exclude=["rs2"])) == [1, 22]
    regions = write(tmp_path / "r.bed", "track name=x\nchr1\t1000\t3000\tgene\nchr1\t1500\t1600\n2 999 1000\n9 0 5\n")
    assert ids(ra.read_study(bed, regions_file=regions)) == [1, 2, 20]
    frequency = data.calls.mean(axis=(1, 2))
    assert ids(ra.read_study(bed, min_maf=0.3)) == np.flatnonzero(abs(frequency - 0.5) <= 0.2).tolist()
    for options, message in (
        ({"region": "1:1-5"}, "no marker is left .outside the regions: 40"),
        ({"keep": ["nobody"]}, "no ID matches"),
        ({"min_call_rate": 95}, "from 0 to 1"),
        ({"phased": True}, "cannot hold phase"),
        ({"species": "dog", "build": "hg38"}, "is human"),
    ):
        with pytest.raises(ra.InputError, match=message):
            ra.read_study(bed, **options)


def x_study(name, markers=300):
    """Males (the first half) coded as homozygous, but for ten markers at each end and one stray call."""
    data = toy(markers=markers, people=40, contigs=(name,), missing=0)
    inner = np.linspace(2_800_000, 154_900_000, markers - 20).astype(int).tolist()
    data.pos = [*range(100_000, 1_100_000, 100_000), *inner, *range(155_000_000, 155_100_000, 10_000)]
    data.calls[10:-10, :20, 1] = data.calls[10:-10, :20, 0]
    data.calls[50, 0] = [0, 1]
    return data


def check_x(study, data):
    assert study.markers["sex_linked"].to_list() == [False] * 10 + [True] * 280 + [False] * 10
    expected = np.sort(data.calls, axis=2)
    expected[10:-10, :20, 1], expected[50, 0] = -2, -1
    assert np.array_equal(study.genotypes.read(0, 300).alleles, expected)
    assert np.array_equal(study.genotypes.read(5, 15).alleles, expected[5:15])
    assert (study.audit["x"]["males"], study.audit["x"]["male_heterozygous_calls"]) == (20, 1)


@pytest.mark.parametrize("build", [None, "hg19"])
@pytest.mark.parametrize("sex", [[1] * 20 + [2] * 20, None])
def test_males_are_haploid_outside_the_pars(tmp_path, build, sex):
    data = x_study("23")
    study = ra.read_study(data.bed(tmp_path / "x.bed", sex), species="human", build=build, cm_per_mb=1)
    check_x(study, data)
    assert not study.audit["warnings"]


def test_the_build_from_the_header_and_sex_from_the_sheet(tmp_path):
    data = x_study("chrX")
    vcf = data.vcf(tmp_path / "x.vcf", meta="##contig=<ID=chrX,length=155270560>\n")
    sheet = data.sheet() | {"Gender": ["M"] * 20 + ["female"] * 20}
    study = ra.read_study(vcf, sheet)
    check_x(study, data)
    assert study.audit["x"]["par_from"] == "GRCh37" and study.contig_lengths == {"chrX": 155270560}
    short = ra.read_study(vcf, sheet, region="X:30000000-35000000")
    assert (short.genotypes.read(0, 1).alleles[0, :, 1] == -2).tolist() == [True] * 20 + [False] * 20
    assert ra.read_study(vcf, data.sheet(), region="X:30-35Mb").audit["x"]["sex_from_calls"] == 40
    with pytest.raises(ra.InputError, match=r"sex of 40 samples is not stated.*false peaks"):
        ra.read_study(vcf, data.sheet(), region="X:30-35Mb", kinship=False)
    one_unknown = ra.read_study(
        vcf, sheet | {"Gender": ["NA", *sheet["Gender"][1:]]}, region="X:30-35Mb", kinship=False
    )
    assert "sex of 1 sample is not stated" in one_unknown.audit["warnings"][0]
    sheet["Gender"][39] = "M"
    swapped = ra.read_study(vcf, sheet)
    check_x(swapped, data)
    assert swapped.audit["x"]["sex_conflicts"] == ["s39"]


def test_numbers_are_sex_chromosomes_only_in_a_known_species(tmp_path):
    bed = toy(contigs=("23", "24", "25", "26"), missing=0).bed(tmp_path / "x.bed")
    unknown, dog, human = (ra.read_study(bed, species=species) for species in (None, "dog", "human"))
    assert unknown.markers.equals(dog.markers) and dog.markers.height == 40 and not dog.markers["sex_linked"].any()
    assert human.audit["markers"]["dropped"] == {"on Y": 10, "mitochondrial": 10}
    assert human.markers.filter("sex_linked")["chrom"].unique().to_list() == ["23"]


def test_duplicates_and_relatives(tmp_path, monkeypatch):
    data = toy(markers=1500, people=60, missing=0, step=10**6)
    calls = data.calls
    calls[:, 1], calls[:, 3, 0] = calls[:, 0], calls[:, 2, 1]
    calls[np.random.default_rng(1).random(calls.shape[:2]) < 0.08] = -1
    bed = data.bed(tmp_path / "x.bed")
    monkeypatch.setattr(relatives, "_ROWS_AT_ONCE", 2)
    monkeypatch.setattr(relatives, "_COMMON", 0)
    found = ra.read_study(bed, min_call_rate=0).audit["relatives"]
    counts = calls.sum(axis=2).T.tolist()
    assert found["duplicates"] == [["s0", "s1", 0.5]]
    assert found["first_degree"] == [["s2", "s3", round(kinship(counts[2], counts[3]), 3)]]
    short = ra.read_study(bed, cm_per_mb=0.01).audit["relatives"]
    assert short["duplicates"] == found["duplicates"] and short["first_degree"] is None
    monkeypatch.setattr(relatives, "MOST_PEOPLE", 50)
    assert "more than 50 samples" in ra.read_study(bed).audit["relatives"]["not_checked"]


@pytest.mark.parametrize(
    ("cm_per_mb", "noise", "reason"), [(1, 0, "less than 2 cM"), (10, 0, "by chance"), (10, 0.04, "by chance")]
)
def test_people_who_share_a_regions_haplotypes_are_no_duplicates(tmp_path, cm_per_mb, noise, reason):
    data, rng = toy(markers=400, people=60, contigs=("1",), missing=0, step=1000), np.random.default_rng(2)
    haplotypes = rng.random((400, 3)) < 0.5
    mutated = rng.random(data.calls.shape) < rng.uniform(0, noise, (60, 1))
    data.calls[:] = haplotypes[:, rng.integers(3, size=(60, 2))] ^ mutated
    audit = ra.read_study(data.bed(tmp_path / "x.bed"), cm_per_mb=cm_per_mb).audit
    assert reason in audit["relatives"]["not_checked"] and not audit["warnings"]


def test_one_person_without_calls_is_named(tmp_path):
    data = toy(missing=0)
    data.calls[:, 4] = -1
    warnings = ra.read_study(data.bed(tmp_path / "x.bed"), cm_per_mb=1, min_call_rate=0).audit["warnings"]
    assert "Most calls are missing for 1 sample (s4)" in warnings[0]


def test_check_takes_a_scans_command_line(tmp_path, capsys):
    options = ["--region", "20:2-2.1Mb", "--permutations", "9", "--seed", "1", "--out", str(tmp_path / "x")]
    assert run(["check", *EXAMPLE, *options]) == 0 and not list(tmp_path.iterdir())
    assert run(["check", *EXAMPLE, *options, "--method", "best"]) == 1 and "no method" in capsys.readouterr().err


def test_checksums(tmp_path, monkeypatch):
    data = np.random.default_rng(0).bytes(3_000_000)
    path = write(tmp_path / "file", data)
    assert paths.checksum(path) == paths.checksum(tmp_path) == f"crc32:{zlib.crc32(data):08x}:3000000"
    monkeypatch.setattr(paths, "SAMPLED_FROM", 1000)
    monkeypatch.setattr(paths, "_PIECES", 2)
    sampled = zlib.crc32(data[: 2**20] + data[1_500_000:][: 2**20])
    assert paths.checksum(path) == f"crc32-sampled:{sampled:08x}:3000000"


def test_check(capsys):
    assert run(["check", *EXAMPLE, "--map", str(ROOT / "data/example.map.gz"), "--region", "chr20:2-3Mb"]) == 0
    out, err = capsys.readouterr()
    assert "1 = case, 0 = control; 133 cases, 370 controls" in out and "outside the regions" in out and not err
    assert run(["check", *EXAMPLE, "--json", "--unphased", "--strata", "batch"]) == 0
    audit = json.loads(capsys.readouterr().out)
    assert [entry["role"] for entry in audit["inputs"]] == ["genotypes", "pheno"] and audit["strata"]["count"] == 3
    assert run(["check", *EXAMPLE, "--region", "7"]) == 1
    assert capsys.readouterr().err.endswith("has no contig '7'. Choose one of its contigs: 20.\n")
