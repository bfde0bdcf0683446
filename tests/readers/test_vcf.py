"""VCF's own rules, and the traps of cyvcf2."""

import gzip
import random

import pytest

import allel_retroarg as ra
from allel_retroarg.readers.genotypes.load import read_genotypes
from tests.readers.naive import bgzf, letters, needs, read_vcf, to_bcf, tool, toy, vcf_text, write

SHEET = {"id": list("wxyz"), "y": [0, 1, 0, 1]}
GOOD = "1 50 g A C PASS GT 0/1 0/0 1/1 0/1"
FIELDS = "".join(f'##FORMAT=<ID={name},Number=1,Type=Integer,Description="">\n' for name in ("GQ", "DP", "PS"))


@pytest.fixture
def read(tmp_path):
    def read(*records, edit=lambda text: text, **options):
        return ra.read_study(write(tmp_path / "x.vcf", edit(vcf_text(list("wxyz"), records, FIELDS))), SHEET, **options)

    return read


@pytest.fixture(autouse=True)
def index_small_files(monkeypatch):
    monkeypatch.setattr("allel_retroarg.readers.genotypes.vcf_checks.INDEXED_FROM", 0)


def calls(study):
    return study.genotypes.read(0, study.markers.height).alleles.tolist()


def test_half_calls_are_missing_and_counted(read):
    study = read("1 100 . A C . GT ./1 0|. 0/1 1/1")
    assert calls(study) == [[[-1, -1], [-1, -1], [0, 1], [1, 1]]]
    assert study.audit["calls"]["half_calls"] == 2


def test_ploidy_is_kept_for_each_call(read):
    study = read("1 100 . A C . GT 0 1 . 1", "1 200 . A C . GT 1 0|1 . 1/1")
    assert calls(study) == [[[0, -2], [1, -2], [-1, -1], [1, -2]], [[1, -2], [0, 1], [-1, -1], [1, 1]]]
    assert study.audit["calls"]["half_calls"] == 0


def test_what_informs_is_kept_and_the_rest_is_counted(read):
    many = ",".join("A" + "C" * k for k in range(1, 201))
    study = read(
        "1 0 telomere A C . GT 0/1 0/0 0/0 0/0",
        "1 100 star A C,* . GT 0/2 0/1 0/0 0/0",
        "1 100 symbolic A <DEL> . GT 0/1 0/0 0/0 0/0",
        "1 100 repeat A *,C . GT 0/1 0/2 0/0 0/0",
        "1 200 indel AT A PASS GT 0/1 0/0 0/0 0/0",
        "1 300 failed A C q10 GT 0/1 0/0 0/0 0/0",
        "1 400 block A <NON_REF> . GT 0/0 0/0 0/0 ./.",
        "1 500 depth A C . DP 1 2 3 4",
        "1 600 late A C . DP:GT 1 2 3 4",
        "1 700 triploid A C . GT 0/1/1 0/0 0/0 0/0",
        f"1 800 many A {many} . GT 0/200 0/0 0/0 0/0",
        "1 900 empty A C . GT . . . .",
        "chrY 100 y A C . GT 0 1 . .",
        "chrM 100 m A C . GT 0 1 0 0",
    )
    assert study.markers["id"].to_list() == ["star", "symbolic", "indel"]
    reasons = ["unplaced", "repeats an earlier marker", "failed FILTER", "monomorphic", "no GT", "no calls", "on Y"]
    reasons += ["GT is not the first field", "calls of more than two alleles", "more than 127 alleles", "mitochondrial"]
    assert study.audit["markers"]["dropped"] == dict.fromkeys(reasons, 1)
    assert read(GOOD, "1 300 . A C q10 GT 0/1 0/0 0/0 0/0", keep_filtered=True).markers.height == 2


def test_masks_by_quality_and_depth(read, tmp_path):
    record = "1 100 . A C . GT:GQ:DP 0/1:5:30 0/1:50:2 1/1:.:. 0/0:20:10"
    assert calls(read(record, min_gq=20)) == [[[-1, -1], [0, 1], [1, 1], [0, 0]]]
    study = read(GOOD, record, min_gq=20, min_dp=10)
    assert calls(study)[1] == [[-1, -1], [-1, -1], [1, 1], [0, 0]] and study.audit["calls"]["masked"] == 2
    for odd in ("1/1:19:120", "1/1:19.5:120", "1/1:19:1200"):
        record = f"1 100 . A C . GT:GQ:DP {odd} 0/1 1:99:100 0/1:100:99"
        assert calls(read(record, min_gq=20, min_dp=100)) == [[[-1, -1], [0, 1], [1, -2], [-1, -1]]]
    with pytest.raises(ra.InputError, match="has no GQ"):
        ra.read_study(toy().bed(tmp_path / "x.bed"), min_gq=20)


def test_phase_within_sets_is_not_taken_for_the_chromosomes(read):
    record = "1 100 . A C . GT:PS 1|0:100 0|1:100 0/0:. 0/1:."
    assert read(record).genotypes.read(0, 1).phased is None
    assert calls(read(record, phased=True))[0][0] == [1, 0]
    assert calls(read("1 100 . A C . GT 1|0 0|1 0|0 0|1", phased=False))[0][0] == [0, 1]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text + "\n",
        lambda text: text.replace("\n1\t100", "\n\n1\t100"),
        lambda text: text.replace("\n", "\r\n") + "\r\n",
        lambda text: gzip.compress(text.encode()),
        lambda text: bgzf(text.encode(), 50),
    ],
)
def test_harmless_differences(read, edit):
    records = (GOOD, "1 100 . A C . GT 0/1 0/1 0/0 1/1")
    study = read(*records, edit=edit)
    assert calls(study) == calls(read(*records)) and study.audit["markers"]["read"] == 2


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text + "junk\n", "line 9: has 1 columns"),
        (lambda text: text + "1 60 . A C . . . GT 0/1 0/1 0/1 0/1\n", "line 9.*divided by tabs"),
        (lambda text: text + "1\t60\t.\tA\tC\t.\t.\t.\tGT\t0/1\n", "has 10 columns.*has 13"),
        (lambda text: text[:-1] + "\t0/1\n", "line 8: has 14 columns"),
        (lambda text: text.replace("\t50\t", "\t2e+05\t"), "line 8: has the POS '2e.05'"),
        (lambda text: text + text.splitlines()[-1] + "\t0/1\n", "line 9: has 14 columns"),
        (lambda text: text.replace("1/1", "A/C"), "line 8: has a call that is not valid"),
        (lambda text: text.replace("1/1", "0/3"), "1:50: a call has allele 3"),
        (lambda text: text[:-3], "no line end"),
        (lambda text: gzip.compress(text[:-3].encode()), "no line end"),
        (lambda text: bgzf(text[:-3].encode()), "no line end"),
        (lambda text: bgzf(text.encode())[:-28], "end marker"),
        (lambda text: gzip.compress(text.encode())[:-5], "cut short"),
        (lambda text: "\ufeff" + text, "byte-order mark"),
        (lambda text: text.split("\n", 1)[1], "##fileformat"),
        (lambda text: text.replace("\tw\t", "\tSøren\t").encode("cp1252"), "not UTF-8"),
        (lambda text: text.replace("\tw\t", "\tx\t"), "more than one sample named x"),
        (lambda text: text.replace("\tGT\t0/1\t0/0\t1/1\t0/1", "\tDP\t1\t2\t3\t4"), "no GT: 1"),
    ],
)
def test_damage_is_named(read, edit, message, capfd):
    with pytest.raises(ra.InputError, match=f"x.vcf.*{message}"):
        read(GOOD, edit=edit)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("seed", range(4))
def test_vcf_and_bcf_agree_with_plain_splitting(tmp_path, seed):
    rng, alt = random.Random(seed), ",".join("A" + "C" * k for k in range(1, 12))
    forms = ["0/1", "1|0", "./.", "0", ".", "2|.", "9/9", "1", "10/2", "1|11", "10", "0/1:7", "1:7", ".:."]
    records = []
    for pos in range(1, 400):
        choice = rng.sample(forms, rng.randint(1, 3))
        records.append(f"1 {pos} . A {alt} . GT:DP 0/1 " + " ".join(rng.choices(choice, k=3)))
    rng.shuffle(order := list("wxyz"))
    path = write(tmp_path / "x.vcf", vcf_text(order, records, FIELDS + "##contig=<ID=1>\n"))
    expected = [row[2] for row in read_vcf(path)]
    ours, htslibs = read_genotypes(path), read_genotypes(to_bcf(path, tmp_path / "x.bcf"))
    assert letters(ours.markers, ours.source) == expected == letters(htslibs.markers, htslibs.source)
    assert (ours.source.read(0, 399).phased == htslibs.source.read(0, 399).phased).all()
    for last in (2, 3):
        study = ra.read_study(path, {"id": [order[0], order[last]], "y": [0, 1]}, min_call_rate=0)
        assert letters(study.markers, study.genotypes) == [[row[0], row[last]] for row in expected]


def test_long_contigs_and_leading_phase_marks(read):
    study = read("1 5000000000 . A C . GT |1|0 /0/1 |1 0/0", edit=lambda text: text.replace("v4.2", "v4.4"))
    assert study.markers["pos"].to_list() == [5 * 10**9] and calls(study) == [[[1, 0], [0, 1], [1, -2], [0, 0]]]


def test_contig_names_are_opaque(read):
    records = [GOOD.replace("1", name, 1) for name in ("gi|5|NC_0.1|", "23", "25", "38", "HLA-A*01:01")]
    study = read(*records)
    assert study.markers.height == 5 and not study.markers["sex_linked"].any() and study.audit["x"] is None
    assert read(*records, region="gi|5|NC_0.1|:1-60").markers["chrom"].to_list() == ["gi|5|NC_0.1|"]
    assert read(*records, region="HLA-A*01:01:1-60").markers["chrom"].to_list() == ["HLA-A*01:01"]
    assert read(*records, region="chr23").markers["chrom"].to_list() == ["23"]
    with pytest.raises(ra.InputError, match=r"no contig '7'.*23, 25, 38"):
        read(*records, region="7")


@pytest.mark.parametrize("kind", ["vcf", "bcf"])
def test_few_of_many_samples_with_awkward_names(tmp_path, kind):
    data = toy(missing=0)
    data.status[[3, 5, 8, 9]] = [0, 1, 0, 1]
    for odd in ("s3", "Smith, J", "^s3", "Søren"):
        data.samples[3] = odd
        sheet = {key: [values[k] for k in (9, 3, 5, 8)] for key, values in data.sheet().items()}
        study = ra.read_study(getattr(data, kind)(tmp_path / f"x.{kind}"), sheet)
        expected = [[data.letters()[int(name[2:])][k] for k in (3, 5, 8, 9)] for name in study.markers["id"]]
        assert letters(study.markers, study.genotypes) == expected


@needs("bcftools")
@pytest.mark.parametrize(("name", "flag"), [("x.vcf.gz", "-t"), ("x.vcf.gz", "-c"), ("x.bcf", "-c")])
def test_an_index_changes_nothing(tmp_path, name, flag):
    data = toy(markers=200, step=4096)
    save = data.bcf if name.endswith("bcf") else data.vcf
    path = save(tmp_path / name)
    regions = ["1", "2:16384-90000", "2:16385-32768", "1:300000-", ["2:1-9000", "1:3000-9000", "1:50000-61000"]]
    few = {key: values[:8] for key, values in data.sheet().items()}
    plain = [ra.read_study(path, few, region=region, kinship=False) for region in regions]
    tool("bcftools", "index", flag, path)
    for region, expected in zip(regions, plain, strict=True):
        study = ra.read_study(path, few, region=region, kinship=False)
        assert study.markers.equals(expected.markers) and calls(study) == calls(expected)
        assert study.audit["summary"] == expected.audit["summary"] and len(study.audit["warnings"]) == 1
        assert study.audit["genotypes"]["contigs"] == ["1", "2"]

    data.pos[150:] = [pos + 10**6 for pos in data.pos[150:]]
    save(path)
    study = ra.read_study(path, data.sheet(), region="2:1000000-", kinship=False)
    assert (
        study.markers.height == 50
        and f"{name}.{'tbi' if flag == '-t' else 'csi'}: is stale" in study.audit["warnings"][0]
    )
    for index in tmp_path.glob(f"{name}.*i"):
        index.touch()
    assert ra.read_study(path, data.sheet(), region="2:1000000-", kinship=False).markers.equals(study.markers)


@needs("bcftools")
@pytest.mark.parametrize("kind", ["vcf.gz", "bcf"])
def test_damage_under_an_index_is_not_a_shorter_region(tmp_path, kind):
    data = toy(markers=400, people=800)
    path = getattr(data, kind[:3])(tmp_path / f"x.{kind}")
    write(path, bgzf(gzip.decompress(path.read_bytes())))
    tool("bcftools", "index", path)
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) * 2 // 5] ^= 255
    write(path, bytes(damaged))
    (tmp_path / f"x.{kind}.csi").touch()
    for region in ("1", "1:5000-190000"):
        with pytest.raises(ra.InputError, match="corrupt"):
            ra.read_study(path, data.sheet(), region=region)
    beyond = ra.read_study(path, data.sheet(), region="2")
    assert beyond.markers.height == 200 and beyond.genome is None and "Only the regions" in beyond.audit["warnings"][0]


@needs("tabix")
@pytest.mark.parametrize("fault", ["\tGT\t0/1\n", "\tGT\tA/C" + "\t0/1" * 21 + "\n", "\n"])
def test_a_bad_record_under_an_index(tmp_path, fault):
    data = toy()
    lines = data.text().splitlines(keepends=True)
    lines[12] = lines[12].split("\tGT")[0] + fault
    path = write(tmp_path / "x.vcf.gz", bgzf("".join(lines).encode()))
    tool("tabix", path)
    with pytest.raises(ra.InputError, match="line 13: has"):
        ra.read_study(path, data.sheet(), region="1")
