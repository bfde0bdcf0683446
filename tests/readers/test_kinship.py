"""The genome around a region, kinship given by the user, uneven failures, and several traits."""

import gzip
import json

import numpy as np
import pytest

import allel_retroarg as ra
from allel_retroarg.cli.main import run
from allel_retroarg.readers.arrays import as_study
from tests.readers.naive import kinship, letters, needs, tool, toy, write


def calls(cohort):
    return letters(cohort.markers, cohort.genotypes)


@pytest.mark.parametrize("kind", ["vcf", "bed"])
def test_a_region_has_the_rows_of_the_whole_run_and_the_rest_as_its_genome(tmp_path, kind):
    data = toy(markers=200, people=200, missing=0)
    data.calls[100:120, :12], data.calls[5] = -1, 0  # the region alone would loosen the limit for these
    path, maps = getattr(data, kind)(tmp_path / f"x.{kind}"), {name: ra.GeneticMap.constant(int(name)) for name in "12"}
    whole, part = (ra.read_study(path, data.sheet(), map=maps, region=region) for region in (None, "2:1-30000"))
    assert whole.genome is None and whole.kinship is True and part.kinship is True
    assert part.genome.markers.equals(whole.markers) and calls(part.genome) == calls(whole)
    assert part.markers.equals(whole.markers[99:109]) and calls(part) == calls(whole)[99:109]
    assert part.audit["markers"]["dropped"] == {"outside the regions": 170, "low call rate": 20}
    alone = ra.read_study(path, data.sheet(), region="2:1-30000", kinship=False)
    assert alone.genome is None and alone.kinship is False and alone.markers.height == 30


def test_faults_outside_the_region_do_not_stop_it(tmp_path):
    data = toy(markers=120, people=40, contigs=("1", "2", "X"), missing=0)
    data.calls[80:, :8, 1] = data.calls[80:, :8, 0]
    vcf = write(tmp_path / "x.vcf", data.text().replace("rs41\tA\tC", "rs41\tA\t."))
    one = write(tmp_path / "map.txt", "position cM\n1 0\n1000000 3\n")
    study = ra.read_study(vcf, data.sheet(), region="1", map=one)
    assert study.genome.markers["chrom"].unique_counts().to_list() == [40, 39] and not study.audit["warnings"]
    assert study.genome.markers["cm"][[39, -1]].to_list() == pytest.approx([0.12, 0.04], abs=1e-4)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("kinship"), toy(markers=600, people=24, missing=0)
    bed = data.bed(folder / "x.bed")
    copies = data.calls.sum(axis=2).astype(float)
    p = copies.mean(axis=1, keepdims=True) / 2
    z = (copies - 2 * p) / np.sqrt(2 * p * (1 - p))
    return bed, data, z.T @ z / 600


@needs("plink1.9", "plink2")
@pytest.mark.parametrize(
    ("program", "flags", "name"),
    [
        ("plink2", "--make-grm-bin", "k"),
        ("plink2", "--make-grm-bin", "k.grm.bin"),
        ("plink1.9", "--make-grm-gz", "k.grm.gz"),
        ("plink1.9", "--make-rel square", "k.rel"),
        ("plink1.9", "--make-rel square0 gz", "k.rel.gz"),
        ("plink2", "--make-rel", "k.rel"),
        ("plink2", "--make-rel bin", "k.rel.id"),
        ("plink2", "--make-rel bin4 triangle", "k.rel.bin"),
        ("plink2", "--make-king", "k.king"),
        ("plink2", "--make-king square bin", "k.king.bin"),
    ],
)
def test_matrices_are_joined_by_id(made, tmp_path, program, flags, name):
    bed, data, expected = made
    order = write(tmp_path / "order", "".join(f"{each} {each}\n" for each in data.samples[::-1]))
    common = ["--memory", 640, "--threads", 1, "--out", tmp_path / "k"]
    tool("plink2", "--bfile", bed.with_suffix(""), "--indiv-sort", "f", order, "--make-bed", *common)
    tool(program, "--bfile", tmp_path / "k", *flags.split(), *["--bad-freqs"] * (program == "plink2"), *common)
    for each in (".bed", ".bim", ".fam"):
        (tmp_path / f"k{each}").unlink()
    if "king" in name:
        counts = data.calls.sum(axis=2).T.tolist()
        expected = 2 * np.array([[kinship(one, other) for one in counts] for other in counts])
    study = ra.read_study(bed, kinship=tmp_path / name, remove=["s3"])
    assert study.kinship.dtype == np.float32 and study.genome is None
    np.testing.assert_allclose(study.kinship, np.delete(np.delete(expected, 3, 0), 3, 1), atol=1e-4)


def test_matrices_without_ids_and_their_scale(made, tmp_path):
    bed, data, matrix = made
    np.savetxt(tmp_path / "k.cXX.txt", 0.3 * matrix, delimiter="\t")
    np.save(tmp_path / "k.npy", matrix / 2)
    for source in (tmp_path / "k.cXX.txt", tmp_path / "k.npy", matrix / 2):
        found = ra.read_study(bed, kinship=source, remove=["s0"]).kinship
        np.testing.assert_allclose(found, (matrix / np.diagonal(matrix).mean())[1:, 1:], atol=1e-5)
    y = np.r_[np.nan, data.status[1:]]
    study = as_study(data.calls, data.pos, y, {"chrom": data.chrom, "kinship": matrix})
    np.testing.assert_allclose(study.kinship, matrix[1:, 1:], atol=1e-6)


def test_matrices_that_cannot_be_used(made, tmp_path):
    bed, _, matrix = made
    np.savetxt(tmp_path / "short.sXX.txt", matrix[1:, 1:])
    write(tmp_path / "other.rel", "1\n0 1\n"), write(tmp_path / "other.rel.id", "a a\nb b\n")
    write(tmp_path / "cut.grm.gz", gzip.compress(b"1 1 9 1\n2 1")), write(tmp_path / "cut.grm.id", "s0 s0\ns1 s1\n")
    for source, message in (
        (matrix[1:, 1:], "shape"),
        (np.triu(matrix), "symmetric"),
        (1 - np.eye(24), "positive diagonal"),
        (matrix * np.nan, "missing values"),
        (tmp_path / "short.sXX.txt", "23 samples if square, but the genotypes have 24"),
        (write(tmp_path / "words.txt", "a b\n1 0\n"), "numbers alone"),
        (tmp_path / "other.rel", "no ID matches"),
        (tmp_path / "cut.grm.gz", "numbers alone"),
        (tmp_path / "absent.rel", "cannot be read"),
    ):
        with pytest.raises(ra.InputError, match=message):
            ra.read_study(bed, kinship=source)


def test_other_genotypes_become_the_genome(made, tmp_path):
    bed, data, _ = made
    region = toy(people=26, contigs=("7",), seed=1)
    region.samples = region.samples[::-1]
    vcf = region.vcf(tmp_path / "region.vcf")
    for source in (bed, ra.read_cohort(bed), ra.read_study(bed, region="1:1-9000")):
        study = ra.read_study(vcf, region.sheet(), kinship=source)
        assert study.kinship is True and study.samples == study.genome.samples == tuple(data.samples[::-1])
        assert calls(study.genome) == [row[::-1] for row in data.letters()] and study.markers.height == 40
        assert study.audit["people"]["dropped"] == {"not in the kinship file": ["s25", "s24"]}
    mapped = ra.read_study(vcf, region.sheet(), kinship=bed, map=dict.fromkeys("27", ra.GeneticMap.constant(3)))
    assert mapped.genome.markers["cm"][[299, 599]].to_list() == pytest.approx([0.3, 0.9])
    for array in (data.calls, data.calls.sum(axis=2)):
        study = as_study(region.calls[:, :24], region.pos, data.status, {"kinship": array})
        assert np.array_equal(study.genome.genotypes.read(0, 600).alleles, np.sort(data.calls))


@pytest.mark.parametrize("share", [0.3, 0.95])
@pytest.mark.parametrize("trait", ["binary", "quantitative"])
def test_markers_that_one_group_lacks_are_dropped_and_do_not_loosen_the_limit(share, trait):
    data, rng = toy(markers=200, people=200, contigs=("1",), missing=0.002), np.random.default_rng(0)
    absent, y = np.flatnonzero(rng.random(199) < share), data.status + (trait != "binary") * rng.normal(0, 0.4, 200)
    data.calls[np.ix_(absent, data.status == 1)], data.calls[199, :16] = -1, -1
    study = as_study(data.calls, data.pos, y, {})
    assert study.audit["markers"]["dropped"] == {"missing unevenly by trait": len(absent), "low call rate": 1}
    assert not set(study.markers["pos"]) & {data.pos[k] for k in absent}


def test_poorer_dna_in_one_group_is_no_markers_fault():
    data = toy(markers=200, people=1000, contigs=("1",), missing=0)
    data.calls[np.random.default_rng(0).random((200, 1000)) < 0.06 * data.status] = -1
    audit = as_study(data.calls, data.pos, data.status, {}).audit
    assert audit["markers"]["kept"] == 200 and audit["calls"]["differs"]


def test_several_traits_share_one_reading(made, tmp_path, capsys):
    bed, data, matrix = made
    level = [None, None, *np.linspace(1, 2, 22)]
    sheet = data.sheet() | {"status": [None, *data.status[1:-1], None], "level": level}
    options = {"region": "2", "kinship": matrix}
    studies = ra.read_study(bed, sheet, trait=["status", "level"], **options)
    assert list(studies) == ["status", "level"] and studies.cohort.samples == tuple(data.samples[1:])
    assert [people.tolist() for people in studies.people.values()] == [list(range(22)), list(range(1, 23))]
    for name, study in studies.items():
        alone = ra.read_study(bed, sheet, trait=name, **options)
        assert study.samples == alone.samples and np.array_equal(study.phenotype.values, alone.phenotype.values)
        assert calls(study) == calls(alone) and calls(study.genome) == calls(alone.genome)
        assert np.array_equal(study.kinship, alone.kinship)
        assert [study.audit[key] for key in ("trait", "people")] == [alone.audit[key] for key in ("trait", "people")]
    rows = "".join(f"s{k} {k % 2} {k / 7}\n" for k in range(24))
    command = [
        "check",
        str(bed),
        "--pheno",
        str(write(tmp_path / "p", f"id A B\n{rows}")),
        "--trait",
        "A",
        "--trait",
        "B",
    ]
    assert run([*command, "--no-kinship", "--json"]) == 0
    audits = json.loads(capsys.readouterr().out)
    assert [audits[name]["trait"]["kind"] for name in "AB"] == ["binary", "quantitative"]
    assert audits["A"]["kinship"] == {"source": "not used"}
    assert run([*command, "--no-kinship", "--kinship", str(bed)]) == 1 and "contradict" in capsys.readouterr().err
